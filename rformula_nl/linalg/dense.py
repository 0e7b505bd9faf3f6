"""Dense matrix factorizations and products."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack

from rformula_nl.utils.arrays import EPSILON, Array


def to_dense(matrix: Any) -> Array:
    """Convert a SciPy sparse array, and return a NumPy array as it is."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def compute_qr_r_factor(matrix: Array) -> Array:
    """Return the R of a QR factorization, such that R'R is the cross product of `matrix`."""
    if not matrix.size:
        return matrix[:0]
    return np.triu(lapack.dgeqrt(min(8, *matrix.shape), matrix)[0][: matrix.shape[1]])


def compute_null_space(columns: Array) -> Array:
    """Return an orthonormal basis of the complement of `columns`, by Householder's QR, which gives R's signs."""
    square = np.zeros((len(columns), len(columns)), order="F")
    square[:, : columns.shape[1]], scales, *_ = lapack.dgeqrf(columns)
    return lapack.dorgqr(square, scales, overwrite_a=True)[0][:, columns.shape[1] :]


def compute_kronecker_product(matrices: Sequence[Any], product: Callable[[Any, Any], Any] = np.kron) -> Any:
    """Multiply matrices so that the first one's index varies fastest, as columns do in R's interactions."""
    return functools.reduce(product, reversed(matrices))


def compute_norms(matrix: Array, axis: int) -> Array:
    """Return Euclidean norms, without overflow or underflow."""
    norms = np.sqrt(np.einsum("ij,ij->j" if axis == 0 else "ij,ij->i", matrix, matrix))
    squares_are_safe = norms.size == 0 or (norms.min() > 1e-140 and norms.max() < 1e140)
    return norms if squares_are_safe else np.hypot.reduce(matrix, axis=axis, initial=0.0)


def factor_psd_matrix(matrix: Array) -> Array:
    """Return Q such that QQ' is a symmetric matrix that may be singular, whatever the units of its rows."""
    scale = np.sqrt(np.abs(matrix.diagonal())) + 1e-150
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    return scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))


def factor_by_pivoting(matrix: Array, tolerance: float) -> Array:
    """Return Q (k, rank) such that QQ' is `matrix`, without the pivots below `tolerance` times the largest.

    The rows must have comparable units. This takes a fraction of the time of an eigendecomposition.
    """
    if not len(matrix):
        return matrix
    r_factor, pivots, rank, _ = lapack.dpstrf(matrix, tol=max(tolerance, EPSILON) * matrix.diagonal().max())
    return np.triu(r_factor[:rank]).T[np.argsort(pivots)]
