"""Loess surfaces and their exact statistics, without an n x n matrix.

The fitted values are L y. With W the diagonal matrix of weights, L = T W for the direct surface, where row i of T is
the local fit at point i per unit of weight. For the interpolated surface L = H T W, where T gives the vertex values
and gradients and the sparse H interpolates them. With t_i column i of T and h_i row i of H,

    tr(L) = sum_i w_i h_i t_i,    tr(L'L) = sum_i w_i^2 t_i' (H'H) t_i,    Cov(T W y) = sigma^2 T W T'.

Each is accumulated over blocks of points. Rows of weight zero are left out of tr(L'L).

Reference: Cleveland and Grosse (1991), Computational methods for local regression, Statistics and Computing 1, 47-62.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rformula_nl.linalg.dense import factor_psd_matrix
from rformula_nl.smoothers.interpolation import build_interpolation_matrix
from rformula_nl.smoothers.kd_tree import KDTree, build_kd_tree
from rformula_nl.smoothers.local_fits import LocalFits, compute_radii
from rformula_nl.utils.arrays import Array, find_unique_rows
from rformula_nl.utils.parallel import map_ordered, split_range

# The number of rows in a block of H for one predictor, and the number of entries in a dense block of T.
_BLOCK_ROWS, _BLOCK_SIZE = 16_200, 500_000


class Neighbourhoods:
    """The part of a loess that depends only on its (n, d) predictor `rows`.

    Attributes
    ----------
    points : (m, d) array
        The distinct rows, in lexicographic order, so that no result depends on the order of `rows`.
    point_indices : (n,) array
        The index in `points` of each row.
    """

    def __init__(self, rows: Array, span: float, degree: int) -> None:
        self.span, self.degree = span, degree
        points, self.point_indices = find_unique_rows(rows)
        self.points = np.asfortranarray(points)
        self.counts = np.bincount(self.point_indices)
        self.sorted_rows = self.points if len(points) == len(rows) else self.points.T.repeat(self.counts, axis=1).T

    def sum_by_point(self, values: Array) -> Array:
        """Return the (m,) sums of (n,) `values` over tied rows."""
        return np.bincount(self.point_indices, values, len(self.points))

    @cached_property
    def tree(self) -> KDTree:
        return build_kd_tree(self.sorted_rows, self.span, "loess")

    @cached_property
    def vertex_radii(self) -> Array:
        return compute_radii(self.sorted_rows, self.tree.vertices, self.span)

    @cached_property
    def point_radii(self) -> Array:
        return compute_radii(self.sorted_rows, self.points, self.span)


class Surface(ABC):
    """The fit of (n,) `y` under (n,) `weights`. Variances are relative to that of an error of weight 1."""

    def __init__(self, neighbourhoods: Neighbourhoods, y: Array, weights: Array | None) -> None:
        self.neighbourhoods, self._row_weights = neighbourhoods, weights
        # Centring keeps a large mean out of the rounding error of the local fits.
        if weights is None:
            self._weights, self._mean = neighbourhoods.counts.astype(float), y.mean()
            totals = neighbourhoods.sum_by_point(y - self._mean)
        else:
            self._weights, self._mean = neighbourhoods.sum_by_point(weights), weights @ y / weights.sum()
            totals = neighbourhoods.sum_by_point(weights * (y - self._mean))
        self._y = totals / np.where(self._weights > 0, self._weights, 1)

    @cached_property
    @abstractmethod
    def local_fits(self) -> LocalFits:
        """The local fits from which the fitted values follow."""

    @cached_property
    @abstractmethod
    def fitted(self) -> Array:
        """The (n,) fitted values."""

    @cached_property
    @abstractmethod
    def traces(self) -> tuple[float, float]:
        """tr(L) and tr(L'L)."""

    @abstractmethod
    def predict_values(self, targets: Array) -> Array:
        """Return the surface at (t, d) `targets`."""

    @abstractmethod
    def predict_variances(self, targets: Array) -> Array:
        """Return the variance of the surface at (t, d) `targets`."""

    @abstractmethod
    def compute_covariance_root(self, targets: Array) -> Array:
        """Return a matrix R for which RR' is the (t, t) covariance of the surface at `targets`."""

    def _fit_locally(self, targets: Array, radii: Array, *, with_gradient: bool = False) -> LocalFits:
        points, degree = self.neighbourhoods.points, self.neighbourhoods.degree
        return LocalFits(points, self._weights, self._y, targets, radii, degree, with_gradient=with_gradient)

    def _sum_weight_powers(self) -> tuple[Array, Array]:
        """Return, for each point, the number of rows of positive weight and the sum of squared weights."""
        if self._row_weights is None:
            return self._weights, self._weights
        sum_by_point = self.neighbourhoods.sum_by_point
        return sum_by_point(self._row_weights > 0), sum_by_point(self._row_weights**2)

    def _factor_covariance(self, fits: LocalFits) -> Array:
        """Return a root of T W T', the covariance of ``fits.estimates``, with at most min(T.shape) columns."""
        points, size = self.neighbourhoods.points, fits.estimates.size

        def compute_root(rows: slice) -> Array:
            return fits.compute_operator(rows) * np.sqrt(self._weights[rows])

        def compute_gram(rows: slice) -> Array:
            root = compute_root(rows)
            return root @ root.T

        if len(points) <= size:
            return compute_root(slice(None))
        blocks = split_range(len(points), max(_BLOCK_SIZE // size, size))
        return factor_psd_matrix(sum(map_ordered(compute_gram, blocks), np.zeros((size, size))))


class DirectSurface(Surface):
    """A local fit at every target, in time proportional to the number of targets times the number of points."""

    @cached_property
    def local_fits(self) -> LocalFits:
        return self._fit_locally(self.neighbourhoods.points, self.neighbourhoods.point_radii)

    @cached_property
    def fitted(self) -> Array:
        return self.local_fits.estimates[self.neighbourhoods.point_indices, 0] + self._mean

    @cached_property
    def traces(self) -> tuple[float, float]:
        counts, squared_weights = self._sum_weight_powers()
        trace = self.local_fits.compute_operator_diagonal() @ self._weights
        return float(trace), float(self._sum_operator_squares(self.local_fits, squared_weights) @ counts)

    def predict_values(self, targets: Array) -> Array:
        distinct_targets, indices = find_unique_rows(targets)
        return self._fit_targets(distinct_targets).estimates[indices, 0] + self._mean

    def predict_variances(self, targets: Array) -> Array:
        distinct_targets, indices = find_unique_rows(targets)
        return self._sum_operator_squares(self._fit_targets(distinct_targets), self._weights)[indices]

    def compute_covariance_root(self, targets: Array) -> Array:
        return self._factor_covariance(self._fit_targets(targets))

    def _fit_targets(self, targets: Array) -> LocalFits:
        neighbourhoods = self.neighbourhoods
        return self._fit_locally(targets, compute_radii(neighbourhoods.sorted_rows, targets, neighbourhoods.span))

    def _sum_operator_squares(self, fits: LocalFits, weights: Array) -> Array:
        """Return the diagonal of T diag(weights) T'."""
        totals = np.zeros(len(fits.targets))

        def sum_tile(tile: tuple[slice, slice]) -> Array:
            block, rows = tile
            return fits.compute_operator_tile(block, rows)[:, 0] ** 2 @ weights[rows]

        tiles = fits.list_tiles()
        for (block, _), subtotal in zip(tiles, map_ordered(sum_tile, tiles), strict=True):
            totals[block] += subtotal
        return totals


class Interpolant(NamedTuple):
    """An interpolated surface without its training rows. The fields and methods are as in `InterpolatedSurface`."""

    tree: KDTree
    vertex_values: Array
    vertex_covariance_root: Array

    def predict_values(self, targets: Array) -> Array:
        return _interpolate_values(self.tree, self.vertex_values, targets)

    def predict_variances(self, targets: Array) -> Array:
        blocks = split_range(len(targets), _BLOCK_SIZE // self.vertex_covariance_root.shape[1])
        variances = map_ordered(lambda rows: np.square(self.compute_covariance_root(targets[rows])).sum(axis=1), blocks)
        return np.concatenate(list(variances))

    def compute_covariance_root(self, targets: Array) -> Array:
        return build_interpolation_matrix(self.tree, targets).to_matrix() @ self.vertex_covariance_root


class InterpolatedSurface(Surface):
    """Local fits at the vertices of a k-d tree, interpolated in time linear in the number of points.

    Predictions use only the arrays in `tree`, `vertex_values` and `vertex_covariance_root`.
    """

    @property
    def tree(self) -> KDTree:
        return self.neighbourhoods.tree

    @cached_property
    def local_fits(self) -> LocalFits:
        return self._fit_locally(self.tree.vertices, self.neighbourhoods.vertex_radii, with_gradient=True)

    @cached_property
    def vertex_values(self) -> Array:
        """The (vertices, 1 + d) values and gradients."""
        values = self.local_fits.estimates.copy()
        values[:, 0] += self._mean
        return values

    @cached_property
    def vertex_covariance_root(self) -> Array:
        """A root of the covariance of ``vertex_values.ravel()``."""
        return self._factor_covariance(self.local_fits)

    @cached_property
    def fitted(self) -> Array:
        return self.predict_values(self.neighbourhoods.points).take(self.neighbourhoods.point_indices)

    @cached_property
    def traces(self) -> tuple[float, float]:
        points, fits = self.neighbourhoods.points, self.local_fits
        counts, squared_weights = self._sum_weight_powers()

        def compute_gram(rows: slice) -> Array:
            matrix = build_interpolation_matrix(self.tree, points[rows])
            root = matrix._replace(values=matrix.values * np.sqrt(counts[rows])).to_matrix()
            return root.T @ root

        def sum_traces(rows: slice) -> Array:
            operator, matrix = fits.compute_operator(rows), build_interpolation_matrix(self.tree, points[rows])
            leverages = np.einsum("kn,kn->n", np.take_along_axis(operator, matrix.columns, axis=0), matrix.values)
            squared_norms = np.einsum("kn,kn->n", gram @ operator, operator)
            return np.array([leverages @ self._weights[rows], squared_norms @ squared_weights[rows]])

        gram = sum(map_ordered(compute_gram, _list_blocks(self.tree, len(points))))
        blocks = split_range(len(points), _BLOCK_SIZE // fits.estimates.size)
        trace, squared_norm = sum(map_ordered(sum_traces, blocks), np.zeros(2)).tolist()
        return trace, squared_norm

    def predict_values(self, targets: Array) -> Array:
        return _interpolate_values(self.tree, self.vertex_values, targets)

    def predict_variances(self, targets: Array) -> Array:
        return self.create_interpolant().predict_variances(targets)

    def compute_covariance_root(self, targets: Array) -> Array:
        return self.create_interpolant().compute_covariance_root(targets)

    def create_interpolant(self) -> Interpolant:
        return Interpolant(self.tree, self.vertex_values, self.vertex_covariance_root)


def _interpolate_values(tree: KDTree, vertex_values: Array, targets: Array) -> Array:
    coefficients, blocks = vertex_values.ravel(), _list_blocks(tree, len(targets))
    values = map_ordered(lambda rows: build_interpolation_matrix(tree, targets[rows]).multiply(coefficients), blocks)
    return np.concatenate(list(values))


def _list_blocks(tree: KDTree, row_count: int) -> list[slice]:
    return split_range(row_count, _BLOCK_ROWS // tree.vertices.shape[1] ** 2)
