"""The map from the raw columns that bases evaluate to the model's p columns, and the penalties on those.

Contrasts and identifiability constraints are a linear transform of each block of raw columns. They are applied to the
Gram matrix, never to the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from rformula_nl.linalg.block_matrix import build_consecutive_slices
from rformula_nl.linalg.gram import assemble_gram
from rformula_nl.linalg.split_matrix import Root, SplitMatrix
from rformula_nl.solvers.penalties import Penalty, PenaltySet, decompose_penalties, join_penalties
from rformula_nl.utils.arrays import Array


class ParameterizationFactory(Protocol):
    """Creates one block's parameterization, which may depend on the working weights."""

    @property
    def raw_column_count(self) -> int: ...

    def build_parameterization(self, gram: Array) -> "BlockParameterization":
        """`gram` is the weighted Gram matrix of the block's raw columns."""


@dataclass(frozen=True, eq=False)
class BlockParameterization:
    """A block's k = `column_count` columns: its raw columns times `transform` (raw count, k), if there is one.

    The sum of `penalties` is positive definite on the columns that it involves. `df` is the block's degrees of freedom,
    if they are set in advance. `reference_coordinates` (k, k) maps the block's coefficients to mgcv's, on which the
    corrected AIC depends. A block with a `trend` is fitted by a local smoother and not by least squares; the trend
    (k, t) holds the coefficients of the polynomials that the smoother reproduces. If `sums_to_one`, the raw columns
    add up to 1 in every row.
    """

    column_count: int
    transform: Any = None
    penalties: tuple[Penalty, ...] = ()
    df: float | None = None
    trend: Array | None = None
    reference_coordinates: Array | None = None
    sums_to_one: bool = False

    def build_parameterization(self, gram: Array) -> "BlockParameterization":
        return self

    @property
    def raw_column_count(self) -> int:
        return self.column_count if self.transform is None else self.transform.shape[0]

    @property
    def is_grouped(self) -> bool:
        """Whether its columns can be those of separate levels, which a dense transform would mix."""
        return self.transform is None or sparse.issparse(self.transform)

    @property
    def estimates_smoothing(self) -> bool:
        return any(penalty.smoothing_parameter is None for penalty in self.penalties)

    @cached_property
    def penalized_part(self) -> tuple[Array, PenaltySet]:
        """The mask (k,) of the columns that are penalized or locally smoothed, and the penalties over those."""
        if self.trend is not None:
            return np.full(self.column_count, True), PenaltySet(np.empty((0, self.column_count)))
        matrices = np.array([penalty.matrix for penalty in self.penalties])
        mask = np.asarray(matrices.reshape(-1, self.column_count).any(axis=0))
        return mask, decompose_penalties(matrices[:, mask] if matrices.ndim == 2 else matrices[:, mask][:, :, mask])


class Parameterization:
    """The parameterizations of all blocks. Columns in `excluded_indices` take no part in the fit.

    There are m smoothing parameters: those that `is_estimated` marks, and `fixed_smoothing_parameters` (m,) elsewhere.
    """

    def __init__(self, blocks: Sequence[BlockParameterization], excluded_indices: Sequence[int] = ()) -> None:
        self.blocks = tuple(blocks)
        self.column_slices = build_consecutive_slices([block.column_count for block in blocks])
        self.raw_column_slices = build_consecutive_slices([block.raw_column_count for block in blocks])
        self.column_count = sum(block.column_count for block in blocks)
        self._is_identity = all(block.transform is None for block in blocks)
        is_penalized, penalty_sets = np.zeros(self.column_count, dtype=bool), []
        for block, columns in zip(blocks, self.column_slices, strict=True):
            if block.penalties or block.trend is not None:
                is_penalized[columns], penalty_set = block.penalized_part
                penalty_sets.append(penalty_set)
        penalties = [penalty for block in blocks for penalty in block.penalties]
        self.penalties, values = join_penalties(penalty_sets, penalties)
        self.is_estimated = np.array([value is None for value in values], dtype=bool)
        self.fixed_smoothing_parameters = np.array([1.0 if value is None else value for value in values])
        self.penalized_indices = is_penalized.nonzero()[0]
        is_penalized[list(excluded_indices)] = True
        self.unpenalized_indices = (~is_penalized).nonzero()[0]

    @cached_property
    def range_space_offsets(self) -> Any:
        """Z (p, q), sparse: minus the projection of each penalized column, in mgcv's coefficients, on the others."""
        offsets = sparse.lil_array((self.column_count, len(self.penalized_indices)))
        for index, (block, columns) in enumerate(zip(self.blocks, self.column_slices, strict=True)):
            if block.penalties and (coordinates := block.reference_coordinates) is not None:
                mask = block.penalized_part[0]
                projection = np.linalg.pinv(coordinates[:, ~mask]) @ coordinates[:, mask]
                offsets[columns.start + np.flatnonzero(~mask), self.get_penalized_slice(index)] = -projection
        return offsets.tocsr()

    @cached_property
    def _sparse_transform(self) -> Any:
        parts = [sparse.eye_array(b.column_count) if b.transform is None else b.transform for b in self.blocks]
        return sparse.csr_array(sparse.block_diag(list(map(sparse.coo_array, parts))))

    @cached_property
    def other_indices(self) -> Array:
        """The penalized columns, followed by the response."""
        return np.concatenate([self.penalized_indices, [self.column_count]])

    def to_raw(self, coefficients: Root) -> Any:
        """Convert `coefficients` of shape (p, ...) to those of the raw columns."""
        if self._is_identity:
            return coefficients
        if isinstance(coefficients, SplitMatrix):
            return SplitMatrix(
                self._sparse_transform @ coefficients.sparse_columns, self.to_raw(coefficients.dense_columns)
            )
        pairs = zip(self.blocks, self.column_slices, strict=True)
        return np.concatenate(
            [
                coefficients[rows] if block.transform is None else block.transform @ coefficients[rows]
                for block, rows in pairs
            ]
        )

    def to_raw_factors(self, left: Root, right: Root) -> tuple[Root, Root]:
        """Convert both factors of a product. If they are one object, so are the results."""
        raw_left = self.to_raw(left)
        return raw_left, raw_left if right is left else self.to_raw(right)

    def from_raw(self, raw: Array) -> Array:
        """Convert an array with a row for each raw column to one with p rows. Further rows pass through."""
        if self._is_identity:
            return raw
        pairs = zip(self.blocks, self.raw_column_slices, strict=True)
        parts = [raw[rows] if block.transform is None else block.transform.T @ raw[rows] for block, rows in pairs]
        return np.concatenate([*parts, raw[self.raw_column_slices[-1].stop :]])

    def from_raw_gram(self, raw_gram: Any) -> Any:
        """Convert both axes of a symmetric matrix, dense or sparse, whose last column is the response."""
        if self._is_identity:
            return raw_gram
        if isinstance(raw_gram, np.ndarray):
            return self.from_raw(self.from_raw(raw_gram).T)
        # Sparse products are slow for dense transforms, so those are applied to their own rows as arrays.
        is_grouped = [block.is_grouped for block in self.blocks]
        mask = np.repeat([*is_grouped, False], [*(block.column_count for block in self.blocks), 1])
        raw_mask = np.repeat([*is_grouped, False], [*(block.raw_column_count for block in self.blocks), 1])
        others = Parameterization(
            [BlockParameterization(b.column_count, b.transform) for b in self.blocks if not b.is_grouped]
        )
        columns = self.from_raw(others.from_raw(raw_gram[np.flatnonzero(~raw_mask)].toarray()).T)
        transform = self._sparse_transform[:, np.flatnonzero(mask)]
        square = transform.T.tocsr() @ raw_gram[:-1, :-1] @ transform
        return assemble_gram(columns[~mask], columns[mask], square, mask)

    def get_penalized_slice(self, block_index: int) -> slice:
        """Return the location of a block's columns within `penalized_indices`."""
        columns = self.column_slices[block_index]
        start, stop = self.penalized_indices.searchsorted([columns.start, columns.stop]).tolist()
        return slice(start, stop)
