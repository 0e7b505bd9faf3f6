"""Absorb a smooth's constraint c'b = 0, which makes it sum to zero over the data, or vanish at the point ``pc``.

If the null space of the penalties has a vector v with c'v = 1, each penalized column b becomes b - v c'b, and the
penalties stay diagonal. Otherwise the columns are restricted to the orthogonal complement of c. That makes several
penalties dense; a single one is diagonalized again. Reference: Wood (2017), section 5.4.1.
"""

import numpy as np

from rformula_nl.linalg.dense import compute_null_space
from rformula_nl.utils.arrays import Array

# A component below this fraction of its vector's norm is rounding error.
_COMPONENT_TOLERANCE = 1e-7


def absorb_constraint(
    rotation: Array, diagonals: Array, constraint: Array | None, constant: Array | None
) -> tuple[Array, Array]:
    """Return the constrained columns (k, j), penalized ones first, and their penalties (m, j) or (m, j, j).

    The penalties are `diagonals` (m, k) in the columns `rotation` (k, k). `constant` (k,) represents the function 1.
    """
    is_penalized = diagonals.any(axis=0)
    range_basis, null_basis, penalties = (
        rotation[:, is_penalized],
        rotation[:, ~is_penalized],
        diagonals[:, is_penalized],
    )
    if constraint is not None:
        if (pivot := _find_pivot(null_basis, constraint, constant)) is None:
            complement, penalties = _restrict_penalties(penalties, constraint @ range_basis)
            range_basis = range_basis @ complement
        else:
            range_basis = range_basis - np.outer(pivot, constraint @ range_basis)
            null_basis = null_basis @ compute_null_space((constraint @ null_basis)[:, None])
    padding = [(0, 0), *[(0, null_basis.shape[1])] * (penalties.ndim - 1)]
    return np.hstack([range_basis, null_basis]), np.pad(penalties, padding)


def _find_pivot(null_basis: Array, constraint: Array, constant: Array | None) -> Array | None:
    """Return v (k,), preferably the constant function, or None if the null space satisfies the constraint."""
    if constant is not None:
        residual = constant - null_basis @ (constant @ null_basis)
        if np.linalg.norm(residual) < _COMPONENT_TOLERANCE * np.linalg.norm(constant):
            return constant
    components = constraint @ null_basis
    if np.linalg.norm(components) <= _COMPONENT_TOLERANCE * np.linalg.norm(constraint):
        return None
    return null_basis @ components / (components @ components)


def _restrict_penalties(diagonals: Array, constraint: Array) -> tuple[Array, Array]:
    """Return an orthonormal basis (r, r - 1) of the complement of `constraint` (r,), and the penalties in it."""
    complement = compute_null_space(constraint[:, None])
    if len(diagonals) > 1:
        return complement, complement.T * diagonals[:, None, :] @ complement
    _, singular_values, right_vectors = np.linalg.svd(np.sqrt(diagonals.T) * complement, full_matrices=False)
    return complement @ right_vectors.T, singular_values[None] ** 2
