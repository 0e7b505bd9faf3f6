"""Factorize a sparse Gram matrix by eliminating the levels of its largest factor.

A row has one level of a factor, so the Gram matrix of the factor's indicators is diagonal, and that of its random
effects and per-level smooths is block diagonal. With D that part, C its products with the other columns and E theirs,

    R = [[D^1/2, D^-1/2 C], [0, chol(E - C' D^-1 C)]],

which takes time linear in the number of levels. Penalized levels are eliminated later, once D includes their penalty.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from rformula_nl.linalg.block_diagonal import BlockLayout, BlockSchurComplement
from rformula_nl.linalg.factorization import NEAR_ALIASING_TOLERANCE, PartitionedFactorization, factorize_leading_rows
from rformula_nl.linalg.refinement import refine_factor
from rformula_nl.linalg.split_matrix import SplitMatrix
from rformula_nl.solvers.parameterization import BlockParameterization, Parameterization, ParameterizationFactory
from rformula_nl.solvers.weighted_columns import WeightedColumns
from rformula_nl.utils.arrays import Array

# With fewer columns to eliminate, dense factorizations are faster. Penalized columns are factorized more often.
MIN_PENALIZED_COLUMNS, MIN_UNPENALIZED_COLUMNS = 160, 400
# Terms are eliminated together while each block holds at most this many columns.
MAX_BLOCK_SIZE = 128


def has_many_levels(factories: Sequence[ParameterizationFactory]) -> bool:
    """Return whether a block may have enough columns to eliminate."""
    blocks = (block for block in factories if isinstance(block, BlockParameterization))
    return any(
        block.is_grouped
        and block.column_count >= (MIN_PENALIZED_COLUMNS if block.penalties else MIN_UNPENALIZED_COLUMNS)
        for block in blocks
    )


def factorize_sparse_gram(columns: WeightedColumns, gram: Any) -> PartitionedFactorization | None:
    """Factorize `gram` (p + 1, p + 1) of the model's columns, and undo their centring.

    Return None if there is too little to eliminate, or if only the dense factorization is accurate.
    """
    parameterization = columns.parameterization
    levels, layout = _select_factor_levels(parameterization, gram), _select_penalized_blocks(parameterization, gram)
    penalized_count = np.count_nonzero(layout.mask) if layout else 0
    if layout and penalized_count >= max(len(levels), MIN_PENALIZED_COLUMNS):
        return _factorize_beside_blocks(columns, gram, layout)
    return _absorb_factor(columns, gram, levels) if len(levels) else None


def _select_factor_levels(parameterization: Parameterization, gram: Any) -> Array:
    """Return the nonzero columns of the largest unpenalized block whose Gram matrix is diagonal."""
    selected, diagonal, indices = np.empty(0, dtype=np.intp), gram.diagonal(), parameterization.unpenalized_indices
    for block, columns in zip(parameterization.blocks, parameterization.column_slices, strict=True):
        if block.penalties or block.column_count < max(MIN_UNPENALIZED_COLUMNS, len(selected)):
            continue
        if gram[columns, columns].count_nonzero() == np.count_nonzero(diagonal[columns] > 0):
            own = indices[(indices >= columns.start) & (indices < columns.stop)]
            selected = max(selected, own[diagonal[own] > 0], key=len)
    return selected


def _select_penalized_blocks(parameterization: Parameterization, gram: Any) -> BlockLayout | None:
    """Group the penalized columns of as many terms as possible, largest first, into small unconnected blocks."""
    from scipy.sparse.csgraph import connected_components  # noqa: PLC0415 - slow to import

    indices, layout, selected = parameterization.penalized_indices, None, np.empty(0, dtype=np.intp)
    candidates = [
        parameterization.get_penalized_slice(index)
        for index, block in enumerate(parameterization.blocks)
        if block.is_grouped and block.penalties and block.penalized_part[1].functionals is None
    ]
    for candidate in sorted(candidates, key=lambda columns: columns.start - columns.stop):
        trial = np.append(selected, np.arange(candidate.start, candidate.stop))
        labels = connected_components(gram[indices[trial]][:, indices[trial]], directed=False)[1]
        sizes = np.bincount(labels)
        # Padding to the largest block must not multiply the storage.
        if sizes.max() <= MAX_BLOCK_SIZE and sizes.max() * len(sizes) <= 8 * len(trial):
            layout, selected = BlockLayout.from_labels(trial, labels, len(indices)), trial
    return layout


def _factorize_beside_blocks(
    columns: WeightedColumns, gram: Any, layout: BlockLayout
) -> PartitionedFactorization | None:
    indices, other_indices = columns.parameterization.unpenalized_indices, columns.other_indices
    order, refine = np.append(indices, other_indices), columns.bind_refinement(indices)
    leading = factorize_leading_rows(gram[indices].toarray()[:, order], indices, gram.diagonal()[order], refine)
    if leading is None:
        return None
    schur_complement = BlockSchurComplement(gram[other_indices][:, other_indices], leading.r12.copy(), layout)
    return columns.undo_centring(leading._replace(schur_complement=schur_complement))


def _absorb_factor(columns: WeightedColumns, gram: Any, levels: Array) -> PartitionedFactorization | None:
    """The rows of R are those of the `levels`, followed by those of the other columns within the levels."""
    indices = np.setdiff1d(columns.parameterization.unpenalized_indices, levels, assume_unique=True)
    order, count, diagonal = np.append(indices, columns.other_indices), len(indices), gram.diagonal()
    rows, pivots = gram[order], np.sqrt(diagonal[levels])
    level_rows = rows[:, levels].toarray().T / pivots[:, None]
    within, means = rows[:, order].toarray() - level_rows.T @ level_rows, level_rows[:, :count] / pivots[:, None]

    def compute_within_products(combinations: Array) -> Array:
        products = columns.compute_products(
            np.append(indices, levels), np.vstack([combinations, -means @ combinations])
        )
        return products[:count] - means.T @ products[count:]

    refine = partial(refine_factor, compute_products=compute_within_products)
    inner = factorize_leading_rows(within[:count], indices, diagonal[order], refine)
    if inner is None:
        return None
    inner = inner._replace(schur_complement=within[count:, count:] - inner.r12.T @ inner.r12)
    is_independent = np.isin(indices, inner.independent_indices)
    level_inverse = -means[:, is_independent] @ inner.r11_inverse
    aliases = inner.alias_coefficients.reshape(len(inner.r11), len(inner.aliased_indices))
    level_aliases = means[:, ~is_independent] - means[:, is_independent] @ aliases
    # Where an earlier column is constant within the levels, R keeps it and drops the last level instead.
    is_level_constant = pivots**2 @ level_aliases**2 > NEAR_ALIASING_TOLERANCE**2 * diagonal[inner.aliased_indices]
    if (is_level_constant & (inner.aliased_indices < levels[0])).any():
        return None
    if columns.is_centred:
        level_rows += np.outer(level_rows[:, 0], columns.centres[order])
    inner = columns.undo_centring(inner._replace(alias_coefficients=aliases))
    independent = np.append(levels, inner.independent_indices)
    permutation, rank, start = (
        np.argsort(independent),
        len(independent),
        inner.independent_indices.searchsorted(levels[0]),
    )
    r11 = sparse.hstack(
        [
            sparse.diags_array(pivots, shape=(rank, len(levels)), format="csc"),
            sparse.csc_array(np.vstack([level_rows[:, :count][:, is_independent], inner.r11])),
        ]
    )
    inverse = SplitMatrix(
        sparse.diags_array(1 / pivots, shape=(rank, len(levels))), np.vstack([level_inverse, inner.r11_inverse])
    )
    return inner._replace(
        independent_indices=independent[permutation],
        r11=r11[:, permutation],
        r11_inverse=inverse[permutation],
        r12=np.vstack([level_rows[:, count:], inner.r12]),
        alias_coefficients=np.vstack([level_aliases, inner.alias_coefficients])[permutation],
        absorbed=slice(start, start + len(levels)),
    )
