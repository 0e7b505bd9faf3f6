"""The knots of a radial basis, and the dominant eigenvectors of its kernel matrix (Wood 2003)."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas, qr

from rformula_nl.bases.penalized import Knots
from rformula_nl.exceptions import DataError
from rformula_nl.rcompat.formatting import format_number
from rformula_nl.rcompat.random import RRandom
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import map_ordered, split_range

MAX_KNOT_COUNT = 2000
MAX_DENSE_EIGEN_ORDER = 100
# An eigenvalue below this fraction of the largest is not resolved by LAPACK or ARPACK.
MIN_EIGENVALUE_RATIO = 1e-12
ORTHOGONAL_ITERATION_COUNT = 30
# It bounds the residuals relative to each eigenvalue, and leaves an error of about 1e-13 in the eigenvectors.
_EIGEN_TOLERANCE = 1e-11
# The kernel is evaluated for this many pairs of a point and a knot at once, which fit in the CPU cache.
_TILE_SIZE = 64_000

# Maps squared distances to the kernel's values, and may overwrite them.
Kernel: TypeAlias = Callable[[Array], Array]


def read_knot_points(knots: Knots) -> Array | None:
    """Return the user's knots (count, variables), if any."""
    if knots is None or all(values is None for values in knots):
        return None
    columns = [np.ravel(values) for values in knots if values is not None]
    if len(columns) < len(knots) or len(set(map(len, columns))) > 1 or len(columns[0]) > MAX_KNOT_COUNT:
        raise DataError(f"knots must give each variable the same number of values, at most {MAX_KNOT_COUNT:,}.")
    return np.column_stack(columns).astype(float)


def compute_squared_distances(points: Array, knots: Array) -> Array:
    """Return the (points, knots) matrix."""
    from scipy.spatial.distance import cdist  # noqa: PLC0415 - slow to import

    return cdist(points, knots, "sqeuclidean")


def evaluate_kernel_sums(kernel: Kernel, points: Array, knots: Array, weights: Array) -> Array:
    """Return the (points, knots) kernel matrix times `weights` (knots, k)."""
    tiles = split_range(len(points), _TILE_SIZE // len(knots))
    return np.vstack([kernel(compute_squared_distances(points[rows], knots)) @ weights for rows in tiles])


def build_kernel_operator(kernel: Kernel, knots: Array) -> Callable[[Array], Array]:
    """Return the product with the kernel matrix of `knots`, of which only the lower triangle is evaluated and read."""
    matrix = np.zeros((len(knots), len(knots)))

    def fill_rows(rows: slice) -> None:
        matrix[rows, : rows.stop] = kernel(compute_squared_distances(knots[rows], knots[: rows.stop]))

    list(map_ordered(fill_rows, split_range(len(knots), 2 * _TILE_SIZE // len(knots))))
    return lambda right: (blas.dsymv if right.ndim == 1 else blas.dsymm)(1.0, matrix.T, right)


def select_knots(points: Array) -> Array:
    """Return mgcv's knots among the sorted, distinct, centered (count, variables) `points`.

    mgcv samples with seed 1. It orders one variable by value, and several by their text in R.
    """
    if len(points) <= MAX_KNOT_COUNT:
        return points
    indices = _sample_knot_indices(len(points))
    if points.shape[1] > 1:
        indices = np.lexsort([_rank_as_text(column) for column in points.T[::-1]])[indices]
    return points[indices]


@functools.lru_cache(maxsize=1)  # The smooths of one model often have equally many distinct values.
def _sample_knot_indices(count: int) -> Array:
    return RRandom(1).sample(count, MAX_KNOT_COUNT)


def _rank_as_text(values: Array) -> Array:
    """Rank `values` by their 15-digit text, in the C locale."""
    distinct_values, inverse = np.unique(values, return_inverse=True)
    # Between these magnitudes R writes fixed notation, as the much faster "g" format does.
    labels = [f"{x:.15g}" if 1e-3 <= abs(x) < 1e5 else format_number(x) for x in distinct_values.tolist()]
    return np.unique(np.array(labels, dtype=bytes), return_inverse=True)[1][inverse]


def compute_dominant_eigenvectors(multiply: Callable[[Array], Array], order: int, count: int) -> Array:
    """Return the (order, count) eigenvectors of largest absolute eigenvalue of a symmetric operator.

    They are in ascending order of eigenvalue, which gives mgcv's columns and hence its scale of ``sp``.
    """
    if order <= max(MAX_DENSE_EIGEN_ORDER, 4 * count):
        values, vectors = np.linalg.eigh(multiply(np.eye(order)))
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh  # noqa: PLC0415 - slow to import

        operator = LinearOperator((order, order), multiply, dtype=float)
        values, vectors = eigsh(operator, count, v0=np.random.default_rng(0).normal(size=order), tol=_EIGEN_TOLERANCE)
    dominant = np.argsort(-np.abs(values))[:count]
    values, vectors = values[dominant], vectors[:, dominant]
    if abs(values[-1]) < MIN_EIGENVALUE_RATIO * abs(values[0]):
        # An outlier grades the matrix. Orthogonal iteration deflates its large eigenvalues to second order.
        for _ in range(ORTHOGONAL_ITERATION_COUNT):
            vectors = qr(multiply(vectors), mode="economic", check_finite=False)[0]
        values = np.einsum("ij,ij->j", vectors, multiply(vectors))
    return vectors[:, np.argsort(values)]
