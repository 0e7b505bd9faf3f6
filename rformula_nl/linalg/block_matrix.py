"""A tall (n, p) matrix that is evaluated one block of rows at a time."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from rformula_nl.linalg.dense import compute_qr_r_factor
from rformula_nl.linalg.row_block import RowBlock, hstack_blocks
from rformula_nl.linalg.split_matrix import Root, SplitMatrix, check_dense_size, compute_row_norms, compute_row_products
from rformula_nl.utils.arrays import MAX_COLUMNS, Array
from rformula_nl.utils.parallel import map_ordered, split_range

Rows: TypeAlias = slice | Array
RowBlockFactory: TypeAlias = Callable[[Rows], RowBlock]
Result = TypeVar("Result")

# Enough rows to amortize interpreter overhead. Not a power of two, whose strides conflict in the CPU cache.
MAX_BLOCK_ROWS = 16_200
MAX_BLOCK_CELLS = 2_000_000
# Up to this many columns, or this many for each stored value, a banded block is faster in dense products.
MAX_DENSE_COLUMNS, MAX_DENSE_FILL_RATIO = 64, 10
MAX_CACHED_CELLS = 40_000_000
# Up to this size, passes over one dense array are faster than passes over each block.
MAX_STORED_CELLS = 150_000


def build_consecutive_slices(lengths: Sequence[int]) -> list[slice]:
    """Return adjacent slices of these lengths, starting at 0."""
    return [slice(start, stop) for start, stop in itertools.pairwise([0, *itertools.accumulate(lengths)])]


@dataclass(frozen=True)
class JoinedEvaluator:
    """Evaluates the consecutive blocks of columns `parts` as one banded block."""

    evaluate: RowBlockFactory
    parts: tuple[RowBlockFactory, ...]

    def __call__(self, rows: Rows) -> RowBlock:
        return self.evaluate(rows)


class BlockMatrix:
    """Blocks of columns side by side. Each of `evaluators` returns one of them for any rows.

    The row blocks of the first slice of rows are cached. If `is_cached`, so are the others, within a budget.
    """

    # The transpose (p, n), which `enable_block_cache` stores for a small matrix.
    dense_columns: Array | None = None

    def __init__(self, row_count: int, evaluators: Sequence[RowBlockFactory], *, is_cached: bool = False) -> None:
        self.row_count, self.evaluators = row_count, tuple(evaluators)
        min_block_rows = MAX_BLOCK_ROWS // 4
        sample = [evaluate(slice(0, row_count if row_count <= min_block_rows else 1)) for evaluate in evaluators]
        self.column_slices = build_consecutive_slices([block.column_count for block in sample])
        self.column_count = sum(block.column_count for block in sample)
        # Whether each block of columns is written out densely in matrix products.
        self.is_dense = [
            block.first_columns is None
            or block.column_count <= max(MAX_DENSE_COLUMNS, MAX_DENSE_FILL_RATIO * len(block.values))
            for block in sample
        ]
        dense_count = sum(block.column_count for block in itertools.compress(sample, self.is_dense))
        # Each slice of rows also costs time in proportion to the column count.
        max_block_rows = MAX_BLOCK_ROWS if self.column_count <= MAX_COLUMNS else 4 * MAX_BLOCK_ROWS
        block_rows = min(max_block_rows, max(MAX_BLOCK_CELLS // (dense_count + 1), min_block_rows))
        self.row_slices = split_range(row_count, block_rows)
        self._cache = {0: sample} if row_count <= min_block_rows else {}
        cells_per_row = sum(len(block.values) + (block.first_columns is not None) for block in sample) + 1
        self._cached_row_count = MAX_CACHED_CELLS // cells_per_row if is_cached else 1

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}, "dense_columns": None}

    def enable_block_cache(self) -> "BlockMatrix":
        """Return this matrix, prepared for several passes over its rows."""
        is_small = len(self.row_slices) == 1 and self.row_count * self.column_count <= MAX_STORED_CELLS
        if is_small and all(self.is_dense) and self.dense_columns is None:
            stored = copy.copy(self)
            stored._cache, stored.dense_columns = self._cache, self.build_dense_block(self.row_slices[0]).T
            return stored
        if len(self.row_slices) == 1 or self._cached_row_count > 1:
            return self
        return BlockMatrix(self.row_count, self.evaluators, is_cached=True)

    def select_rows(self, indices: Array) -> "BlockMatrix":
        return BlockMatrix(len(indices), [partial(_evaluate_subset, evaluate, indices) for evaluate in self.evaluators])

    def select_blocks(self, indices: Sequence[int]) -> "BlockMatrix":
        """Return some of the blocks of columns, counting each part of a joined one."""
        parts = [
            part for item in self.evaluators for part in (item.parts if isinstance(item, JoinedEvaluator) else [item])
        ]
        return BlockMatrix(self.row_count, [parts[index] for index in indices])

    def get_row_blocks(self, rows: slice) -> list[RowBlock]:
        """Return each block of columns at one of `row_slices`."""
        if (blocks := self._cache.get(rows.start)) is None:
            blocks = [evaluate(rows) for evaluate in self.evaluators]
            if rows.start < self._cached_row_count:
                self._cache[rows.start] = blocks
        return blocks

    def map_blocks(self, function: Callable[[slice], Result]) -> Iterator[Result]:
        """Yield `function` of each of `row_slices`, in order."""
        return map_ordered(function, self.row_slices)

    def stack_blocks(self, function: Callable[[slice], Array]) -> Array:
        """Concatenate `function` of each of `row_slices` into an array with n rows."""
        results = self.map_blocks(function)
        first = next(results)
        if len(self.row_slices) == 1:
            return first
        out = np.empty((self.row_count, *first.shape[1:]))
        for rows, result in zip(self.row_slices, itertools.chain([first], results), strict=True):
            out[rows] = result
        return out

    def build_dense_block(self, rows: slice) -> Array:
        """Return one of `row_slices` as a column-major array."""
        check_dense_size(rows.stop - rows.start, self.column_count)
        out = np.empty((self.column_count, rows.stop - rows.start))
        for block, columns in zip(self.get_row_blocks(rows), self.column_slices, strict=True):
            block.write_dense(out[columns])
        return out.T

    def multiply_block(self, rows: slice, coefficients: Root) -> Any:
        """Multiply one of `row_slices` by `coefficients` of shape (p,) or (p, m). The result has their form."""
        if self.dense_columns is not None and isinstance(coefficients, np.ndarray):
            return (coefficients.T @ self.dense_columns).T
        blocks = self.get_row_blocks(rows)
        if isinstance(coefficients, SplitMatrix):
            parts = (coefficients.sparse_columns[columns] for columns in self.column_slices)
            products = [hstack_blocks([block]) @ part for block, part in zip(blocks, parts, strict=True) if part.nnz]
            empty = sparse.csr_array((rows.stop - rows.start, coefficients.sparse_columns.shape[1]))
            return SplitMatrix(sum(products, empty), self.multiply_block(rows, coefficients.dense_columns))
        if coefficients.ndim == 2 and blocks:
            return self._multiply_matrix(blocks, coefficients)
        total = np.zeros((rows.stop - rows.start, *coefficients.shape[1:]))
        for block, columns in zip(blocks, self.column_slices, strict=True):
            total += block.multiply_coefficients(coefficients[columns])
        return total

    def _multiply_matrix(self, blocks: list[RowBlock], coefficients: Array) -> Array:
        """Multiply the dense blocks in one product, and add the sparse products of the others."""
        dense_blocks = list(itertools.compress(blocks, self.is_dense))
        widths = [block.column_count for block in dense_blocks]
        dense = np.empty((sum(widths), blocks[0].values.shape[1]))
        for block, columns in zip(dense_blocks, build_consecutive_slices(widths), strict=True):
            block.write_dense(dense[columns])
        if all(self.is_dense):  # A column-major result makes later sums along its rows fast.
            return (coefficients.T @ dense).T
        parts = [coefficients[columns] for columns in self.column_slices]
        total = dense.T @ np.vstack([coefficients[:0], *itertools.compress(parts, self.is_dense)])
        for block, part, is_dense in zip(blocks, parts, self.is_dense, strict=True):
            if not is_dense:
                total += hstack_blocks([block]) @ part
        return total

    def multiply_block_transposed(self, rows: slice, vector: Array) -> Array:
        """Return the inner product (p,) of each column with `vector`, over one of `row_slices`."""
        if self.dense_columns is not None:
            return self.dense_columns @ vector
        return np.concatenate(
            [np.empty(0), *(block.multiply_transposed(vector) for block in self.get_row_blocks(rows))]
        )

    def multiply_coefficients(self, coefficients: Array) -> Array:
        return self.stack_blocks(lambda rows: self.multiply_block(rows, coefficients))

    def multiply_transposed(self, vector: Array) -> Array:
        products = self.map_blocks(lambda rows: self.multiply_block_transposed(rows, vector[rows]))
        return sum(products, np.zeros(self.column_count))

    def sum_rows_by_group(self, weights: Array, groups: Array, group_count: int) -> Array:
        """Return the sums (group_count, p) of the rows times `weights` (n,), by their codes in `groups` (n,)."""
        if group_count == 1:
            return self.multiply_transposed(weights)[None]

        def sum_block(rows: slice) -> Array:
            pointers = np.arange(rows.stop - rows.start + 1)
            membership = sparse.csc_array((weights[rows], groups[rows], pointers), (group_count, len(pointers) - 1))
            return (membership @ hstack_blocks(self.get_row_blocks(rows))).toarray()

        return sum(self.map_blocks(sum_block), np.zeros((1, 1)))

    def compute_r_factor(self, transform: Array) -> Array:
        """Return the square R factor of this matrix times `transform` (p, k)."""
        r_factor = np.zeros((transform.shape[1],) * 2)
        for rows in self.row_slices:
            r_factor = compute_qr_r_factor(np.vstack([r_factor, self.multiply_block(rows, transform)]))
        return r_factor

    def compute_block_products(self, rows: slice, left: Root, right: Root) -> Array:
        """Return (x left)(x right)' for each row x of one of `row_slices`. Both factors have shape (p, m)."""
        projected = self.multiply_block(rows, left)
        return compute_row_products(projected, projected if right is left else self.multiply_block(rows, right))

    def compute_row_norms(self, root: Root) -> Array:
        """Return the Euclidean norm (n,) of each row of this matrix times `root` (p, m)."""
        return self.stack_blocks(lambda rows: compute_row_norms(self.multiply_block(rows, root)))


def _evaluate_subset(evaluate: RowBlockFactory, indices: Array, rows: Rows) -> RowBlock:
    return evaluate(indices[rows])
