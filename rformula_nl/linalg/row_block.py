"""Rows of a matrix in ELLPACK format: the form in which bases pass rows to solvers."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rformula_nl.utils.arrays import Array

# Up to this ratio of columns to stored values, a dense product with a matrix is faster than a sparse one.
_MAX_DENSE_FILL_RATIO = 8


class RowBlock(NamedTuple):
    """n rows of a matrix with `column_count` columns, each with k stored `values` (k, n).

    Row i holds ``values[j, i]`` in column ``first_columns[i] + offsets[j]``. A factor has one value per row and a
    cubic spline four. A dense block has no `first_columns`, and a value for every column.
    """

    values: Array
    first_columns: Array | None
    offsets: Array
    column_count: int

    @classmethod
    def from_dense(cls, values: Array) -> "RowBlock":
        """Wrap an array of shape (column_count, n)."""
        return cls(values, None, np.arange(len(values)), len(values))

    @classmethod
    def from_band(cls, values: Array, first_columns: Array, column_count: int) -> "RowBlock":
        """Wrap `values` (k, n) that belong in k consecutive columns from `first_columns` (n,)."""
        return cls(values, first_columns, np.arange(len(values)), column_count)

    @property
    def column_indices(self) -> Array:
        """The column (k, n) of each value of a block that is not dense."""
        return self.offsets[:, None] + self.first_columns

    def compute_row_kronecker(self, other: "RowBlock") -> "RowBlock":
        """Multiply every column by each column of `other`. As in R, this block's index varies fastest."""
        offsets = (other.offsets[:, None] * self.column_count + self.offsets).ravel()
        values = (other.values[:, None] * self.values).reshape(len(offsets), self.values.shape[1])
        first_columns = self.first_columns
        if other.first_columns is not None:
            first_columns = other.first_columns * self.column_count + (0 if first_columns is None else first_columns)
        return RowBlock(values, first_columns, offsets, self.column_count * other.column_count)

    def scale_rows(self, factors: Array | None) -> "RowBlock":
        return self if factors is None else self._replace(values=self.values * factors)

    def write_dense(self, out: Array) -> Array:
        """Fill and return `out`, a contiguous array of shape (column_count, n)."""
        if self.first_columns is None:
            out[:] = self.values
            return out
        out[:] = 0.0
        row_count = out.shape[1]
        flat_indices, flat = self.first_columns * row_count + np.arange(row_count), out.ravel()
        for offset, values in zip(self.offsets.tolist(), self.values, strict=True):
            flat[offset * row_count :][flat_indices] = values
        return out

    def to_array(self) -> Array:
        """Return the matrix of shape (n, column_count)."""
        if self.first_columns is None:
            return self.values.T
        return self.write_dense(np.empty((self.column_count, len(self.first_columns)))).T

    def multiply_coefficients(self, coefficients: Array) -> Array:
        """Multiply by `coefficients` of shape (column_count,) or (column_count, m)."""
        if self.first_columns is None:
            return np.dot(self.values.T, coefficients)
        if coefficients.ndim == 2:
            is_dense_faster = self.column_count <= _MAX_DENSE_FILL_RATIO * len(self.values)
            return (self.to_array() if is_dense_faster else hstack_blocks([self])) @ coefficients
        return np.einsum("kn,kn->n", coefficients.take(self.column_indices), self.values)

    def sum_by_group(self, groups: Array) -> Array:
        """Return the sums (group count, column_count) of the rows, by their codes in `groups` (n,)."""
        columns = self.offsets[:, None] if self.first_columns is None else self.column_indices
        size = (groups.max() + 1) * self.column_count
        sums = np.bincount((groups * self.column_count + columns).ravel(), self.values.ravel(), size)
        return sums.reshape(-1, self.column_count)

    def multiply_transposed(self, vector: Array) -> Array:
        """Return the inner product (column_count,) of every column with `vector` (n,)."""
        if self.first_columns is None:
            return self.values @ vector
        return np.bincount(self.column_indices.ravel(), (self.values * vector).ravel(), self.column_count)


def hstack_blocks(blocks: list[RowBlock]) -> sparse.csr_array:
    """Join blocks of the same n rows into one sparse matrix."""
    shape = blocks[0].values.shape[1], sum(len(block.values) for block in blocks)
    values, columns = np.empty(shape), np.empty(shape, dtype=np.int32)
    slot = column_count = 0
    for block in blocks:
        first_columns = 0 if block.first_columns is None else block.first_columns
        for offset, slot_values in zip(block.offsets.tolist(), block.values, strict=True):
            values[:, slot], columns[:, slot] = slot_values, first_columns + (column_count + offset)
            slot += 1
        column_count += block.column_count
    row_pointers = np.arange(shape[0] + 1, dtype=np.int32) * shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), row_pointers), shape=(shape[0], column_count))
