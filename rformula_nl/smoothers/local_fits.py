"""Local polynomial regression with tricube weights.

At a target t with neighbourhood radius r, let z_i = (x_i - t) / r and let m(z) hold the monomials up to the degree.
The local coefficients b minimize

    sum_i w_i K(|z_i|) (y_i - m(z_i)'b)^2,    K(u) = max(1 - u^3, 0)^3.

The fitted value at t is b_0, and the gradient is (b_1, ..., b_d) / r. A rank-deficient fit takes the solution of
minimum norm after the columns of its design matrix are scaled to unit length.

Reference: Cleveland, Devlin and Grosse (1988), Regression by local fitting, Journal of Econometrics 37, 87-114.
"""

import functools
import math

import numpy as np

from rformula_nl.bases.polynomials import list_monomial_exponents
from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import map_ordered, split_range

# A tile is a block of targets by a block of points, small enough for its arrays to stay in the CPU cache.
_TILE_SIZE, _MAX_TILE_POINTS = 30_000, 20_000
# Below this eigenvalue ratio the normal equations lose too many digits, and the fit is repeated by SVD.
_MIN_GRAM_RCOND = 1e-7
# The operator follows from the inverse Gram matrix with relative error eps * condition**2. Above this, it is stored.
_MAX_IMPLICIT_CONDITION = 1e5
_RANK_TOLERANCE = 100 * np.finfo(float).eps
# A point at distance r must have weight zero however its distance was rounded.
_BOUNDARY_TOLERANCE = 1e-12


def compute_radii(points: Array, targets: Array, span: float) -> Array:
    """Return the neighbourhood radius of each of (t, d) `targets` among (n, d) `points` sorted by first column."""
    neighbour_count = min(len(points), math.floor(len(points) * span + 1e-5))
    if neighbour_count < 1:
        raise DataError(f"span = {span:g} selects none of the {len(points)} points. Raise span.")
    if points.shape[1] == 1:
        x, centres = points[:, 0], targets[:, 0]
        starts = np.searchsorted(x[: len(x) - neighbour_count] + x[neighbour_count:], 2 * centres)
        radii = np.maximum(centres - x[starts], x[starts + neighbour_count - 1] - centres)
    else:

        def compute_block(block: slice) -> Array:
            squares = sum((points[:, j] - targets[block, j, None]) ** 2 for j in range(points.shape[1]))
            return np.sqrt(np.partition(squares, neighbour_count - 1, axis=1)[:, neighbour_count - 1])

        radii = np.concatenate(list(map_ordered(compute_block, split_range(len(targets), _TILE_SIZE // len(points)))))
    return radii * math.sqrt(max(span, 1.0))


class LocalFits:
    """The local fits at (t, d) `targets` to (n, d) `points` that are sorted by their first column.

    Attributes
    ----------
    estimates : (t, outputs) array
        The fitted value at each target, followed by the gradient if `with_gradient`.
    singular_count : int
        The number of rank-deficient fits.
    """

    def __init__(
        self, points: Array, weights: Array, y: Array, targets: Array, radii: Array, degree: int, *, with_gradient: bool
    ) -> None:
        self.points, self.targets, self.radii = points, targets, radii
        self._recurrence = _build_monomial_recurrence(points.shape[1], degree)
        # Maps coefficients to outputs. Degree 0 has no linear coefficients, so its gradient is zero.
        shape = (1 + with_gradient * points.shape[1], len(self._recurrence) + 1)
        self._selections = np.tile(np.eye(*shape), (len(targets), 1, 1))
        self._selections[:, 1:] /= radii[:, None, None]
        inverses, right_sides, is_ill_conditioned = self._invert_gram_matrices(weights, y)
        self._output_inverses = self._selections @ inverses
        self.estimates = (self._output_inverses @ right_sides)[..., 0]
        self.singular_count = 0
        self._explicit_operators: dict[int, Array] = {}
        for index in np.flatnonzero(is_ill_conditioned).tolist():
            self._refit_by_svd(index, weights, y)

    def _invert_gram_matrices(self, weights: Array, y: Array) -> tuple[Array, Array, Array]:
        """Return the (t, k, k) inverses, the (t, k, 1) right-hand sides, and a (t,) mask of unreliable inverses."""
        size = len(self._recurrence) + 1
        grams, right_sides = np.zeros((len(self.targets), size, size)), np.zeros((len(self.targets), size, 1))

        def compute_cross_products(tile: tuple[slice, slice]) -> tuple[Array, Array]:
            block, rows = tile
            kernel, monomials = self._evaluate_tile(block, rows)
            weighted = monomials * (kernel * weights[rows])[:, None]
            return weighted @ monomials.swapaxes(1, 2), weighted @ y[rows, None]

        tiles = self.list_tiles()
        for (block, _), (gram, right_side) in zip(tiles, map_ordered(compute_cross_products, tiles), strict=True):
            grams[block] += gram
            right_sides[block] += right_side
        if empty_count := np.count_nonzero(~(grams[:, 0, 0] > 0)):
            raise DataError(
                f"{empty_count} of {len(grams)} neighbourhoods contain no point of positive weight, because of tied "
                "predictor values or zero weights. Raise span."
            )
        scales = np.sqrt(np.einsum("tjj->tj", grams))
        scales[scales == 0] = 1.0
        eigenvalues, eigenvectors = np.linalg.eigh(grams / scales[:, :, None] / scales[:, None])
        is_ill_conditioned = eigenvalues[:, 0] < _MIN_GRAM_RCOND * eigenvalues[:, -1]
        eigenvalues[is_ill_conditioned] = 1.0
        roots = eigenvectors / scales[:, :, None] / np.sqrt(eigenvalues)[:, None]
        return roots @ roots.swapaxes(1, 2), right_sides, is_ill_conditioned

    def _refit_by_svd(self, index: int, weights: Array, y: Array) -> None:
        """Replace the fit at target `index` by one from the SVD of its weighted design matrix."""
        (kernel,), (monomials,) = self._evaluate_tile(slice(index, index + 1), slice(None))
        rows = np.flatnonzero(kernel * weights)
        root_weights = np.sqrt(kernel[rows] * weights[rows])
        design = monomials[:, rows] * root_weights
        scales = np.linalg.norm(design, axis=1, keepdims=True)
        scales[scales == 0] = 1.0
        left, singular_values, right = np.linalg.svd((design / scales).T, full_matrices=False)
        rank = int(np.count_nonzero(singular_values > _RANK_TOLERANCE * singular_values[0]))
        self.singular_count += rank < len(scales)
        root = right[:rank].T / singular_values[:rank] / scales
        output_root = self._selections[index] @ root
        operator = output_root @ (left[:, :rank].T * root_weights)
        self.estimates[index], self._output_inverses[index] = operator @ y[rows], output_root @ root.T
        if singular_values[0] > _MAX_IMPLICIT_CONDITION * singular_values[rank - 1]:
            self._explicit_operators[index] = np.zeros((len(operator), len(self.points)))
            self._explicit_operators[index][:, rows] = operator / weights[rows]

    def list_tiles(self) -> list[tuple[slice, slice]]:
        """Return pairs of a block of targets and a block of points, which cover every neighbourhood."""
        points = self.points
        starts = np.searchsorted(points[:, 0], self.targets[:, 0] - self.radii)
        stops = np.searchsorted(points[:, 0], self.targets[:, 0] + self.radii, side="right")
        tiles = []
        for block in split_range(len(self.targets), _TILE_SIZE // len(points)):
            start, stop = int(starts[block].min(initial=len(points))), int(stops[block].max(initial=0))
            offsets = range(start, stop, _MAX_TILE_POINTS)
            tiles += [(block, slice(offset, min(offset + _MAX_TILE_POINTS, stop))) for offset in offsets]
        return tiles

    def _evaluate_tile(self, block: slice, rows: slice | Array) -> tuple[Array, Array]:
        """Return the (targets, points) kernel K and the (targets, k, points) monomials m."""
        coordinates = np.ascontiguousarray(self.points.T[:, rows])
        z = (coordinates - self.targets[block, :, None]) * (1 / self.radii[block, None, None])
        distances = np.abs(z[:, 0]) if z.shape[1] == 1 else np.sqrt(np.einsum("tjp,tjp->tp", z, z))
        tricube_base = 1 - distances * distances * distances
        tricube_base *= tricube_base > _BOUNDARY_TOLERANCE
        monomials = np.empty((len(z), len(self._recurrence) + 1, z.shape[2]))
        monomials[:, 0] = 1.0
        for index, (factor_index, axis) in enumerate(self._recurrence, 1):
            np.multiply(monomials[:, factor_index], z[:, axis], out=monomials[:, index])
        return tricube_base * tricube_base * tricube_base, monomials

    def compute_operator_tile(self, block: slice, rows: slice | Array) -> Array:
        """Return the (targets, outputs, rows) derivatives of `estimates` in the response, per unit of weight."""
        kernel, monomials = self._evaluate_tile(block, rows)
        tile = (self._output_inverses[block] @ monomials) * kernel[:, None]
        for index in self._explicit_operators.keys() & range(block.start, block.stop):
            tile[index - block.start] = self._explicit_operators[index][:, rows]
        return tile

    def compute_operator(self, rows: slice | Array) -> Array:
        """Return `compute_operator_tile` for all targets, as a (targets * outputs, rows) matrix."""
        row_count = len(self.points[rows])
        operator = np.empty((*self.estimates.shape, row_count))
        for block in split_range(len(self.targets), _TILE_SIZE // max(row_count, 1)):
            operator[block] = self.compute_operator_tile(block, rows)
        return operator.reshape(self.estimates.size, row_count)

    def compute_operator_diagonal(self) -> Array:
        """Return the diagonal of the operator, given that the targets are the points."""
        diagonal = self._output_inverses[:, 0, 0].copy()
        for index, operator in self._explicit_operators.items():
            diagonal[index] = operator[0, index]
        return diagonal


@functools.cache
def _build_monomial_recurrence(dimension: int, degree: int) -> tuple[tuple[int, int], ...]:
    """Express each monomial after the constant as (index of an earlier monomial, axis to multiply it by)."""
    powers = list_monomial_exponents(dimension, degree)
    recurrence = []
    for power in powers[1:]:
        axis = int(np.flatnonzero(power)[0])
        recurrence.append((powers.index(tuple(p - (j == axis) for j, p in enumerate(power))), axis))
    return tuple(recurrence)
