"""Cubic interpolation of values and gradients at the vertices of a k-d tree.

Along one axis of a cell, with length h and relative position u, the cubic Hermite basis is

    phi_0 = 1 - phi_1,  phi_1 = u^2 (3 - 2u),  psi_0 = h u (1 - u)^2,  psi_1 = -h u^2 (1 - u).

The tensor-product interpolant P sums over the corners c of the cell, with mixed derivatives taken as zero:

    P(x) = sum_c [ g(c) prod_j phi_{c_j}(x_j) + sum_k dg/dx_k(c) psi_{c_k}(x_k) prod_{j != k} phi_{c_j}(x_j) ].

P is the surface in one, three and four dimensions. In two, the surface is the blend P_1 + P_2 - P, where P_j
interpolates across the cell along axis j between two opposite edges. Each edge is itself interpolated through all
vertices on it, those of smaller adjacent cells included, which makes the surface continuously differentiable.

Reference: Cleveland and Grosse (1991), Computational methods for local regression, Statistics and Computing 1, 47-62.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rformula_nl.smoothers.kd_tree import KDTree
from rformula_nl.utils.arrays import Array

# A matrix is stored densely if it has few entries in all, or few per stored entry.
_MAX_DENSE_SIZE, _MAX_DENSE_RATIO = 30_000, 5


class InterpolationMatrix(NamedTuple):
    """A sparse (n, column_count) matrix whose row i is the sum over k of ``values[k, i]`` at ``columns[k, i]``.

    It has d + 1 consecutive columns for each vertex: the value, then the gradient.
    """

    values: Array
    columns: Array
    column_count: int

    def multiply(self, coefficients: Array) -> Array:
        """Return the (n,) product with (column_count,) `coefficients`."""
        return np.einsum("kn,kn->n", coefficients.take(self.columns), self.values)

    def to_dense(self) -> Array:
        row_count = self.values.shape[1]
        flat_indices = self.columns * row_count + np.arange(row_count)
        sums = np.bincount(flat_indices.ravel(), self.values.ravel(), self.column_count * row_count)
        return sums.reshape(self.column_count, row_count).T

    def to_matrix(self) -> Array | sparse.csr_array:
        """Return whichever of the dense and the CSR form is faster to build and multiply."""
        entries_per_row, row_count = self.values.shape
        if row_count * self.column_count <= _MAX_DENSE_SIZE or self.column_count <= _MAX_DENSE_RATIO * entries_per_row:
            return self.to_dense()
        row_starts = np.arange(row_count + 1) * entries_per_row
        return sparse.csr_array(
            (self.values.T.ravel(), self.columns.T.ravel(), row_starts), shape=(row_count, self.column_count)
        )


def build_interpolation_matrix(tree: KDTree, points: Array) -> InterpolationMatrix:
    """Return the map from vertex values and gradients to the surface at (n, d) `points`."""
    dimension = points.shape[1]
    corners = tree.corners.take(tree.find_leaves(points), axis=1)
    axis_bases = [
        _evaluate_hermite_basis(x, coordinates.take(corners[0]), coordinates.take(corners[-1]))
        for x, coordinates in zip(points.T, tree.vertices.T, strict=True)
    ]
    values = functools.reduce(_compute_tensor_product, axis_bases)
    if dimension == 2:
        edge_values, edge_vertices = zip(
            *(_interpolate_edges(tree, points, corners, axis, axis_bases[axis]) for axis in (0, 1)), strict=True
        )
        values, corners = np.concatenate([-values, *edge_values]), np.concatenate([corners, *edge_vertices])
    columns = corners[:, None] * (dimension + 1) + np.arange(dimension + 1)[:, None]
    shape = (len(corners) * (dimension + 1), len(points))
    return InterpolationMatrix(values.reshape(shape), columns.reshape(shape), len(tree.vertices) * (dimension + 1))


def _evaluate_hermite_basis(x: Array, lower: Array, upper: Array) -> Array:
    """Return the (2, 2, n) array [[phi_0, psi_0], [phi_1, psi_1]], extended linearly outside [lower, upper]."""
    length = upper - lower
    position = (x - lower) / length
    u = position.clip(0, 1)
    complement, excess = 1 - u, position - u
    basis = np.empty((2, 2, len(x)))
    np.multiply(u * u, 3 - 2 * u, out=basis[1, 0])
    np.subtract(1, basis[1, 0], out=basis[0, 0])
    np.multiply(u * complement * complement + np.minimum(excess, 0), length, out=basis[0, 1])
    np.multiply(np.maximum(excess, 0) - u * u * complement, length, out=basis[1, 1])
    return basis


def _compute_tensor_product(basis: Array, axis_basis: Array) -> Array:
    """Extend a (corners, 1 + axes, n) `basis` by the (sides, 2, n) Hermite basis of one more axis."""
    corner_count, output_count, point_count = basis.shape
    product = np.empty((len(axis_basis), corner_count, output_count + 1, point_count))
    np.multiply(basis, axis_basis[:, None, :1], out=product[:, :, :-1])
    np.multiply(basis[:, 0], axis_basis[:, None, 1], out=product[:, :, -1])
    return product.reshape(len(axis_basis) * corner_count, output_count + 1, point_count)


def _interpolate_edges(
    tree: KDTree, points: Array, corners: Array, normal_axis: int, normal_basis: Array
) -> tuple[Array, Array]:
    """Return the (4, 3, n) weights and (4, n) vertex indices of P_j, for j = `normal_axis`."""
    tangent_axis = 1 - normal_axis
    x, coordinates = points[:, tangent_axis], tree.vertices[:, tangent_axis]
    # Integer keys order the vertices by line and then along it, so one binary search finds a segment of an edge.
    grid = np.sort(coordinates)
    lines = tree.vertices[:, normal_axis]
    line_keys = np.sort(lines).searchsorted(lines) * len(grid)
    ranks = grid.searchsorted(coordinates)
    order = np.argsort(line_keys + ranks)
    sorted_keys = (line_keys + ranks)[order]
    point_ranks = grid.searchsorted(x).clip(ranks.take(corners[0]) + 1, ranks.take(corners[-1]))
    weights, vertex_indices = [], []
    for side, corner in enumerate((corners[0], corners[-1])):
        segment_stops = sorted_keys.searchsorted(line_keys.take(corner) + point_ranks)
        endpoints = order.take([segment_stops - 1, segment_stops])
        tangent_basis = _evaluate_hermite_basis(x, *coordinates.take(endpoints))
        bases = (normal_basis[side : side + 1], tangent_basis)
        weights.append(_compute_tensor_product(bases[normal_axis], bases[tangent_axis]))
        vertex_indices.append(endpoints)
    return np.concatenate(weights), np.concatenate(vertex_indices)
