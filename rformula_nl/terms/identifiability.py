"""Identifiability constraints between nested smooths.

A function is unidentifiable if it is unpenalized in two smooths, as x is in ``s(x) + te(x, z)``. With the columns
V spanning such functions in the later smooth, mgcv sets as many of its coefficients J to zero. Here the
equivalent projection b - V inv(V[J]) b[J] is applied instead. V has no penalty, so the penalties stay diagonal.
Reference: Wood (2017), section 5.6.3.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, orth, qr

from rformula_nl.exceptions import DataError
from rformula_nl.linalg.block_matrix import build_consecutive_slices
from rformula_nl.linalg.dense import compute_norms, compute_null_space, compute_qr_r_factor, factor_psd_matrix
from rformula_nl.terms.base import build_block_matrix
from rformula_nl.terms.inputs import BasisInputRegistry
from rformula_nl.terms.null_space import mark_penalized_columns
from rformula_nl.terms.penalized_smooth import PenalizedSmoothTerm
from rformula_nl.utils.arrays import EPSILON, Array

# The sine of the principal angle below which two functions are the same.
DEPENDENCE_TOLERANCE = EPSILON**0.5
PIVOT_TIE_TOLERANCE = 1e-9


def apply_side_constraints(
    terms: Sequence[PenalizedSmoothTerm], registry: BasisInputRegistry, *, spans_constant: bool
) -> list[PenalizedSmoothTerm]:
    """Constrain each smooth against those that share a variable and have fewer variables, or come earlier."""
    constrained: dict[int, PenalizedSmoothTerm] = {}
    for index, term in sorted(enumerate(terms), key=lambda item: len(item[1].smooth_variables)):
        nested = [
            other for other in constrained.values() if not other.smooth_variables.isdisjoint(term.smooth_variables)
        ]
        constrained[index] = _constrain_smooth(term, nested, registry, spans_constant) if nested else term
    return [constrained[index] for index in range(len(terms))]


def _constrain_smooth(
    term: PenalizedSmoothTerm, nested: list[PenalizedSmoothTerm], registry: BasisInputRegistry, spans_constant: bool
) -> PenalizedSmoothTerm:
    terms, column_count = [*nested, term], term.parameterization.column_count
    null_vectors = _find_shared_functions(terms, registry, spans_constant)
    if not (dependent_count := null_vectors.shape[1]):
        return term
    if dependent_count == column_count:
        labels = ", ".join(other.label for other in nested)
        raise DataError(f"{term.label} is a linear combination of {labels}. Remove it, or raise its k.")
    # The constrained coefficients are the last pivots of mgcv's penalty-augmented columns, given the other smooths.
    augmented = np.vstack(_factorize_columns(terms, registry))
    others, own = slice(not spans_constant, -column_count), slice(-column_count, None)
    from_mgcv = np.linalg.inv(term.parameterization.reference_coordinates)
    residuals = _project_out(augmented[:, others], augmented[:, own]) @ from_mgcv
    # Symmetry can tie pivots exactly. The scaling breaks ties by index, so that the row order does not.
    pivots = qr(residuals * (1 - PIVOT_TIE_TOLERANCE * np.arange(column_count)), mode="r", pivoting=True)[1]
    return _constrain_coefficients(term, null_vectors, pivots[-dependent_count:])


def _find_shared_functions(
    terms: list[PenalizedSmoothTerm], registry: BasisInputRegistry, spans_constant: bool
) -> Array:
    """Return V, over the unpenalized columns of the last of `terms`."""
    transforms = [term.parameterization.transform[:, ~mark_penalized_columns(term.parameterization)] for term in terms]
    if not (own_count := transforms[-1].shape[1]):
        return np.empty((0, 0))
    matrix = build_block_matrix([(), *(term.blocks[0].margins for term in terms)], registry.arrays, registry.row_count)
    transform = block_diag(np.ones((1, int(spans_constant))), *transforms)
    r_factor = matrix.compute_r_factor(transform)
    return find_dependent_combinations(r_factor[:, :-own_count], r_factor[:, -own_count:])


def _factorize_columns(terms: list[PenalizedSmoothTerm], registry: BasisInputRegistry) -> tuple[Array, Array]:
    """Return the R factor of a constant and the columns of `terms`, and a square root of their penalties.

    Each penalty is scaled so that, in mgcv's coordinates, its mean absolute entry is the square of the columns'.
    """
    blocks = [term.parameterization for term in terms]
    matrix = build_block_matrix([term.blocks[0].margins for term in terms], registry.arrays, registry.row_count)
    transform = block_diag(*(block.transform for block in blocks))
    from_mgcv = block_diag(*(np.linalg.inv(block.reference_coordinates) for block in blocks))
    r_factor, absolute_means = np.zeros((len(from_mgcv) + 1,) * 2), np.zeros(len(from_mgcv))
    for rows in matrix.row_slices:
        values = matrix.multiply_block(rows, transform)
        r_factor = compute_qr_r_factor(np.vstack([r_factor, np.column_stack([np.ones(len(values)), values])]))
        absolute_means += np.abs(values @ from_mgcv).sum(axis=0) / registry.row_count
    roots = [np.zeros((0, 1))]
    for block, columns in zip(blocks, build_consecutive_slices([block.column_count for block in blocks]), strict=True):
        total = np.zeros((block.column_count,) * 2)
        for penalty in block.penalties:
            dense = np.diag(penalty.matrix) if penalty.matrix.ndim == 1 else penalty.matrix
            mgcv_penalty = from_mgcv[columns, columns].T @ dense @ from_mgcv[columns, columns]
            total += dense * absolute_means[columns].mean() ** 2 / np.abs(mgcv_penalty).mean()
        is_diagonal = all(penalty.matrix.ndim == 1 for penalty in block.penalties)
        roots.append(np.sqrt(total) if is_diagonal else factor_psd_matrix(total).T)
    return r_factor, block_diag(*roots)


def _project_out(reference: Array, columns: Array) -> Array:
    basis = orth(reference / (compute_norms(reference, axis=0) + 1e-300))
    return columns - basis @ (basis.T @ columns)


def find_dependent_combinations(reference: Array, columns: Array) -> Array:
    """Return a basis (k, count) of the vectors v for which `columns` (n, k) times v is in the span of `reference`."""
    if not reference.size or not columns.size:
        return np.empty((columns.shape[1], 0))
    norms = compute_norms(columns, axis=0) + 1e-300
    _, sines, right_vectors = np.linalg.svd(_project_out(reference, columns / norms), full_matrices=False)
    return right_vectors[sines < DEPENDENCE_TOLERANCE].T / norms[:, None]


def _constrain_coefficients(term: PenalizedSmoothTerm, null_vectors: Array, indices: Array) -> PenalizedSmoothTerm:
    """Constrain mgcv's coefficients `indices` to zero. `null_vectors` is V, over the unpenalized columns."""
    old = term.parameterization
    is_penalized, identity = mark_penalized_columns(old), np.eye(old.column_count)
    range_space_basis, null_space_basis = identity[:, is_penalized], identity[:, ~is_penalized]
    constraints, dependent = old.reference_coordinates[indices], null_space_basis @ null_vectors
    range_space_basis -= dependent @ np.linalg.solve(constraints @ dependent, constraints @ range_space_basis)
    null_space_basis = null_space_basis @ compute_null_space((constraints @ null_space_basis).T)
    columns, padding = np.hstack([range_space_basis, null_space_basis]), (0, null_space_basis.shape[1])
    new = replace(
        old,
        column_count=columns.shape[1],
        transform=old.transform @ columns,
        penalties=tuple(
            replace(item, matrix=np.pad(item.matrix[np.ix_(*[is_penalized] * item.matrix.ndim)], padding))
            for item in old.penalties
        ),
        reference_coordinates=np.delete(old.reference_coordinates @ columns, indices, axis=0),
    )
    return term.replace_parameterization(new)
