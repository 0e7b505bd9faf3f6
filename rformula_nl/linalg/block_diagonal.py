"""Symmetric matrices of which a large part is block diagonal, because each row of the data has one level of a factor.

The L blocks are stacked in arrays of shape (L, b, ...). A block of fewer than b columns is padded with zeros.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from rformula_nl.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class BlockLayout:
    """Where `mask` (L, b) is true, `indices` (L, b) holds a column of a matrix of this `order`."""

    indices: Array
    mask: Array
    order: int

    @classmethod
    def from_labels(cls, columns: Array, labels: Array, order: int) -> "BlockLayout":
        """Group `columns` (k,) by their `labels` (k,), which are all of 0 to L - 1."""
        sizes = np.bincount(labels)
        mask = np.arange(sizes.max()) < sizes[:, None]
        indices = np.zeros(mask.shape, dtype=np.intp)
        indices[mask] = columns[np.argsort(labels, kind="stable")]
        return cls(indices, mask, order)

    @cached_property
    def border_indices(self) -> Array:
        """The columns that are in no block."""
        return np.delete(np.arange(self.order), self.indices[self.mask])

    @cached_property
    def _entries(self) -> tuple[Array, Array, Array]:
        """The mask (L, b, b) of the blocks' entries, and the row and the column of each."""
        mask = self.mask[:, :, None] & self.mask[:, None]
        rows, columns = np.broadcast_arrays(self.indices[:, :, None], self.indices[:, None])
        return mask, rows[mask], columns[mask]

    def gather_rows(self, matrix: Array) -> Array:
        """Convert shape (order, k) to (L, b, k)."""
        return matrix[self.indices] * self.mask[:, :, None]

    def scatter_rows(self, stacked: Array) -> Array:
        """Convert shape (L, b, k) to (order, k), with zeros in the border."""
        matrix = np.zeros((self.order, stacked.shape[2]))
        matrix[self.indices[self.mask]] = stacked[self.mask]
        return matrix

    def gather_blocks(self, matrix: Any) -> Array:
        """Return the blocks (L, b, b) of a sparse `matrix`."""
        mask, rows, columns = self._entries
        blocks = np.zeros(mask.shape)
        blocks[mask] = matrix[rows, columns]
        return blocks

    def build_sparse(self, blocks: Array) -> Any:
        """Return the sparse matrix of this order that consists of `blocks` (L, b, b)."""
        mask, rows, columns = self._entries
        return sparse.csr_array((blocks[mask], (rows, columns)), (self.order, self.order))


def build_diagonal_blocks(diagonals: Array) -> Array:
    """Convert shape (L, b) to (L, b, b)."""
    return diagonals[:, :, None] * np.eye(diagonals.shape[1])


@dataclass(frozen=True, eq=False)
class BlockSchurComplement:
    """`gram` (q + 1, q + 1) less the cross product of `r12` (r, q + 1). The subtraction would fill in its zeros.

    `gram` is sparse, and `layout` gives the blocks among its first q columns.
    """

    gram: Any
    r12: Array
    layout: BlockLayout

    def __matmul__(self, right: Array) -> Array:
        return self.gram @ right - self.r12.T @ (self.r12 @ right)

    def diagonal(self) -> Array:
        return self.gram.diagonal() - np.einsum("ij,ij->j", self.r12, self.r12)

    def add_cross_product(self, rows: Array) -> "BlockSchurComplement":
        """Add the cross product of `rows` (r, q + 1), which equal `r12` in the columns of the blocks."""
        change = sparse.csr_array(rows - self.r12)
        update = change.T @ sparse.csr_array(rows) + sparse.csr_array(self.r12.T) @ change
        return BlockSchurComplement(self.gram + update, rows[:0], self.layout)

    @cached_property
    def last_row(self) -> Array:
        return self @ np.eye(1, self.gram.shape[0], self.layout.order)[0]

    @cached_property
    def arrow_parts(self) -> tuple[Array, Array, Array]:
        """The blocks (L, b, b), border (L, b, d) and corner (d, d) of the matrix [[gram, r12'], [r12, I]].

        It has no row for the response. The border is the columns outside the blocks, followed by the r further ones.
        """
        indices, count = self.layout.border_indices, len(self.r12)
        columns = np.hstack([self.gram[indices].toarray().T, self.r12.T])
        corner = np.vstack([columns[indices], np.hstack([self.r12[:, indices], np.eye(count)])])
        return self.layout.gather_blocks(self.gram), self.layout.gather_rows(columns), corner
