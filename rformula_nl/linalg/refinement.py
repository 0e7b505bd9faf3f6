"""Factorize a Gram matrix of which a few columns are nearly, or exactly, combinations of the earlier ones.

A rare reference level, a B-spline in a tail and an aliased column each lose the digits of one small residual, and no
others. Those collinear columns are replaced by their residuals on the earlier well-conditioned ones,

    E = X M,    M unit upper triangular,

whose products are recomputed from the rows. The new Gram matrix is well conditioned, and its Cholesky factor times
M^-1 is that of X. Reference: Yamamoto et al. (2015), of which this is the second pass on a subset of the columns.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from rformula_nl.linalg.factorization import ALIASING_TOLERANCE, ColumnFactor, factorize_columns, invert_triangular
from rformula_nl.utils.arrays import Array

# A column is collinear if it adds more than this to the variance inflation factors.
MAX_COLUMN_INFLATION = 1e4
# Below this ratio of a residual's norm to its column's, products with the other columns need the QR factorization.
MIN_RESIDUAL_RATIO = 1e-6
# Added to a correlation matrix's diagonal, so that it has a Cholesky factor even if it is singular.
_DIAGONAL_SHIFT = 1e-11
# A second pass finds the aliased columns that depend on a collinear one.
_MAX_PASS_COUNT = 2


def refine_factor(gram: Array, squared_norms: Array, compute_products: Callable[[Array], Array]) -> ColumnFactor | None:
    """Factorize `gram` (r, r), whose rounding error is relative to `squared_norms` (r,).

    `compute_products` maps C (r, k) to X'W(XC), evaluated in that order.
    Return None if the column space itself is ill conditioned.
    """
    gram, error_norms, transform = gram.copy(), squared_norms.copy(), np.eye(len(gram))
    independent = np.flatnonzero(squared_norms)
    for pass_count in range(_MAX_PASS_COUNT + 1):
        current_gram, current_norms = gram[independent][:, independent], error_norms[independent]
        if (factor := factorize_columns(current_gram, current_norms)) is not None:
            return _undo_transform(factor, transform, independent)
        if pass_count == _MAX_PASS_COUNT:
            break
        if (is_collinear := _find_collinear_columns(current_gram, current_norms)) is None:
            break
        collinear, regressors = independent[is_collinear], independent[~is_collinear]
        if (factor := factorize_columns(gram[regressors][:, regressors], error_norms[regressors])) is None:
            break
        # Zeroing the later effects leaves the regression on the earlier columns.
        effects = factor.r_inverse.T @ gram[regressors][:, collinear] * (regressors[:, None] < collinear)
        transform[:, collinear] -= transform[:, regressors] @ (factor.r_inverse @ effects)
        products = transform.T @ compute_products(transform[:, collinear])
        gram[collinear], gram[:, collinear] = products.T, products
        error_norms[collinear] = np.abs(gram.diagonal()[collinear])
        ratios = np.sqrt(error_norms[collinear] / squared_norms[collinear])
        if ((ratios > ALIASING_TOLERANCE) & (ratios < MIN_RESIDUAL_RATIO)).any():
            break
        independent = np.setdiff1d(independent, collinear[ratios <= ALIASING_TOLERANCE])
    return None


def _undo_transform(factor: ColumnFactor, transform: Array, independent: Array) -> ColumnFactor:
    aliased, rows = np.setdiff1d(np.arange(len(transform)), independent), transform[independent]
    square = rows[:, independent]
    r_factor = factor.r @ invert_triangular(square)
    return ColumnFactor(r_factor, square @ factor.r_inverse, independent, aliased, -rows[:, aliased])


def _find_collinear_columns(gram: Array, squared_norms: Array) -> Array | None:
    """Return a mask (r,), or None if `gram` is indefinite or not finite."""
    scales = np.sqrt(squared_norms)
    correlations = gram / scales / scales[:, None]
    correlations.flat[:: len(gram) + 1] += _DIAGONAL_SHIFT
    r_factor, has_failed = lapack.dpotrf(correlations.T, overwrite_a=True)
    if has_failed or not np.isfinite(r_factor.diagonal()).all():
        return None
    inverse = invert_triangular(r_factor)
    return np.einsum("ij,ij->j", inverse, inverse) > MAX_COLUMN_INFLATION
