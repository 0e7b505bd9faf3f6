"""Merge the R factors of blocks of rows, and partition the result, testing columns for aliasing in R's order."""

from collections.abc import Iterator

import numpy as np

from rformula_nl.linalg.dense import compute_norms, compute_qr_r_factor
from rformula_nl.linalg.factorization import (
    ALIASING_TOLERANCE,
    NEAR_ALIASING_TOLERANCE,
    PartitionedFactorization,
    invert_triangular,
)
from rformula_nl.utils.arrays import Array

# The residual of an exact linear combination of columns, relative to their norms, that rounding can leave.
_ROUNDING_TOLERANCE = 1e-14


def merge_r_factors(r_factors: Iterator[Array]) -> Array:
    """Return the R factor of stacked blocks of rows, given the R factor of each block."""
    merged = next(r_factors)
    for r_factor in r_factors:
        merged = compute_qr_r_factor(np.vstack([merged, r_factor]))
    return merged


def partition_r_factor(
    r_factor: Array, unpenalized_indices: Array, centres: Array, *, is_centred: bool
) -> PartitionedFactorization:
    """Partition and overwrite the R factor of [F, A]. If `is_centred`, F is an intercept and columns less `centres`."""
    count = len(unpenalized_indices)
    uncentred = r_factor[:, :count].copy()
    uncentred[0] += r_factor[0, 0] * centres
    norms = compute_norms(uncentred, axis=0)
    centred_norms = compute_norms(r_factor[1:, :count], axis=0) if is_centred else norms
    independent, nearly_aliased = _select_independent_columns(r_factor, norms, centred_norms)
    rank, aliased = len(independent), np.setdiff1d(np.arange(count), independent)
    r11, r22 = np.triu(r_factor[:rank, independent]), r_factor[rank:, count:]
    r11_inverse = invert_triangular(r11)
    return PartitionedFactorization(
        unpenalized_indices[independent],
        r11,
        r11_inverse,
        r_factor[:rank, count:],
        r22.T @ r22,
        unpenalized_indices[aliased],
        r11_inverse @ r_factor[:rank, aliased],
        tuple(unpenalized_indices[nearly_aliased].tolist()),
    )


def _select_independent_columns(r_factor: Array, norms: Array, centred_norms: Array) -> tuple[list[int], list[int]]:
    """Return the independent and the nearly aliased columns, testing them in order as R does.

    Householder reflections overwrite `r_factor`, so that the independent columns stay upper triangular.
    """
    independent: list[int] = []
    nearly_aliased: list[int] = []
    inverse = np.zeros((len(norms), len(norms)))
    for column in range(len(norms)):
        rank = len(independent)
        residual = r_factor[rank : column + 1, column]
        residual_norm = np.hypot.reduce(residual, initial=0.0)
        coefficients = inverse[:rank, :rank] @ r_factor[:rank, column]
        rounding_error = _ROUNDING_TOLERANCE * (np.abs(coefficients) @ norms[independent])
        if residual_norm <= max(ALIASING_TOLERANCE * centred_norms[column], rounding_error):
            continue
        if len(residual) > 1:
            householder_vector = residual / residual_norm
            householder_vector[0] += np.copysign(1.0, householder_vector[0])
            trailing = r_factor[rank : column + 1, column:]
            trailing -= np.outer(householder_vector / abs(householder_vector[0]), householder_vector @ trailing)
        inverse[: rank + 1, rank] = np.append(-coefficients, 1.0) / r_factor[rank, column]
        independent.append(column)
        if residual_norm < NEAR_ALIASING_TOLERANCE * centred_norms[column]:
            nearly_aliased.append(column)
    return independent, nearly_aliased
