"""A factorization whose Schur complement is multiplied by a pass over the rows, and is never stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rformula_nl.linalg.dense import to_dense
from rformula_nl.linalg.factorization import PartitionedFactorization, factorize_leading_rows
from rformula_nl.linalg.gram import accumulate_combination_products, accumulate_normal_equations
from rformula_nl.solvers.weighted_columns import WeightedColumns
from rformula_nl.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class ImplicitSchurComplement:
    """A'WA less the cross product of `r12`. The Gram matrix of `columns` lacks the products between banded blocks."""

    columns: WeightedColumns
    r12: Array
    last_row: Array

    def __matmul__(self, right: Array) -> Array:
        """`right` has shape (q + 1,) or (q + 1, k), and is zero for the response."""
        columns, parameterization = self.columns, self.columns.parameterization
        coefficients = np.zeros((parameterization.column_count, right[0].size))
        coefficients[parameterization.penalized_indices] = right[:-1].reshape(len(right) - 1, -1)
        raw = parameterization.to_raw(coefficients)
        raw_products = accumulate_combination_products(columns.matrix, columns.weights, columns.raw_centres, raw)
        products = parameterization.from_raw(raw_products)[parameterization.penalized_indices].reshape(right[:-1].shape)
        return np.concatenate([products - self.r12[:, :-1].T @ (self.r12 @ right), [self.last_row @ right]])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        columns, indices = self.columns, self.columns.other_indices
        gram = accumulate_normal_equations(columns.matrix, columns.weights, columns.response, columns.raw_centres)
        gram = columns.parameterization.from_raw_gram(gram)[np.ix_(indices, indices)]
        gram -= self.r12.T @ self.r12
        return gram

    def build_diagonal_blocks(self) -> Iterator[tuple[slice, Array]]:
        """Yield the location and the block of each term's penalized columns."""
        parameterization = self.columns.parameterization
        for index, (block, raw) in enumerate(
            zip(parameterization.blocks, parameterization.raw_column_slices, strict=True)
        ):
            if block.penalties:
                columns = parameterization.get_penalized_slice(index)
                gram = block.transform.T @ (self.columns.raw_gram[raw, raw] @ block.transform)
                yield columns, gram - self.r12[:, columns].T @ self.r12[:, columns]


def factorize_implicitly(columns: WeightedColumns) -> PartitionedFactorization | None:
    """All banded blocks must be penalized. Return None if only the dense factorization is accurate."""
    parameterization, other_indices = columns.parameterization, columns.other_indices
    indices, order = parameterization.unpenalized_indices, parameterization.column_count
    selection = np.zeros((order, len(indices)))
    selection[indices, np.arange(len(indices))] = 1.0
    raw_columns = np.hstack(
        [columns.raw_gram[:, :-1] @ parameterization.to_raw(selection), to_dense(columns.raw_gram[[-1]]).T]
    )
    rows = parameterization.from_raw(raw_columns).T[:, np.append(indices, other_indices)]
    refine = columns.bind_refinement(indices)
    squared_norms = np.append(rows.diagonal()[:-1], rows[-1, -1])
    if (leading := factorize_leading_rows(rows[:-1], indices, squared_norms, refine)) is None:
        return None
    last_row = rows[-1, len(indices) :] - leading.r12[:, -1] @ leading.r12
    gram = ImplicitSchurComplement(columns, leading.r12.copy(), last_row)
    return columns.undo_centring(leading._replace(schur_complement=gram))
