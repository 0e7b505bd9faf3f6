"""Changes to the null space of a smooth's penalties.

A block's columns are always penalized or in that null space, never a mixture. ``select=True`` adds the penalty UU',
where U is an orthonormal basis of the null space in mgcv's coefficients. Reference: Marra and Wood (2011).
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from rformula_nl.solvers.parameterization import BlockParameterization
from rformula_nl.solvers.penalties import PENALTY_RANK_TOLERANCE
from rformula_nl.terms.smoothing_parameters import create_penalty
from rformula_nl.utils.arrays import Array


def mark_penalized_columns(block: BlockParameterization) -> Array:
    return block.penalized_part[0] if block.penalties else np.zeros(block.column_count, dtype=bool)


def penalize_null_space(block: BlockParameterization) -> BlockParameterization:
    """Add the penalty of ``select=True``, unless the block is unpenalized or fully penalized."""
    if not block.penalties or (is_penalized := mark_penalized_columns(block)).all():
        return block
    assert block.reference_coordinates is not None
    # Adding null-space functions to the penalized columns changes no penalty, and makes the new one diagonal.
    q_factor, r_factor = np.linalg.qr(block.reference_coordinates[:, ~is_penalized])
    columns, null_basis = np.eye(block.column_count), np.eye(block.column_count)[:, ~is_penalized]
    columns[:, ~is_penalized] = null_basis = null_basis @ solve_triangular(r_factor, np.eye(len(r_factor)))
    columns[:, is_penalized] -= null_basis @ (q_factor.T @ block.reference_coordinates[:, is_penalized])
    diagonal = (~is_penalized).astype(float)
    penalty = create_penalty(diagonal if block.penalties[0].matrix.ndim == 1 else np.diag(diagonal))
    return replace(_transform_columns(block, columns), penalties=(*block.penalties, penalty))


def remove_zero_penalties(block: BlockParameterization) -> BlockParameterization:
    """Remove the penalties whose smoothing parameter is fixed at 0, which can enlarge the null space."""
    penalties = tuple(penalty for penalty in block.penalties if penalty.smoothing_parameter != 0)
    if len(penalties) in (0, len(block.penalties)) or penalties[0].matrix.ndim == 1:
        return replace(block, penalties=penalties)
    eigenvalues, eigenvectors = np.linalg.eigh(sum(penalty.matrix for penalty in penalties))
    range_basis = eigenvectors * (eigenvalues > PENALTY_RANK_TOLERANCE * eigenvalues[-1])
    penalties = tuple(replace(item, matrix=range_basis.T @ item.matrix @ range_basis) for item in penalties)
    return replace(_transform_columns(block, eigenvectors), penalties=penalties)


def _transform_columns(block: BlockParameterization, columns: Array) -> BlockParameterization:
    assert block.reference_coordinates is not None
    return replace(
        block, transform=block.transform @ columns, reference_coordinates=block.reference_coordinates @ columns
    )
