"""A matrix [P, Z] of many sparse columns and a few dense ones.

It is the form of a covariance root once a factor's levels are eliminated: V = PP' + ZZ', with PP' block diagonal.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from rformula_nl.exceptions import DataError
from rformula_nl.linalg.dense import compute_norms
from rformula_nl.utils.arrays import MAX_COLUMNS, Array


def check_dense_size(row_count: int, column_count: int) -> None:
    """Raise before a matrix that is quadratic in the number of levels is allocated."""
    if min(row_count, column_count) > MAX_COLUMNS + 1 or row_count * column_count > 2 * MAX_COLUMNS**2:
        raise DataError(
            f"This needs a dense matrix of {row_count:,} by {column_count:,}, so it is limited to models of "
            f"{MAX_COLUMNS:,} columns, the levels of factors and random effects included."
        )


@dataclass(frozen=True, eq=False)
class SplitMatrix:
    """`sparse_columns` (m, k1) is a SciPy sparse array, and `dense_columns` has shape (m, k2).

    Selecting rows and scaling keep this form. NumPy's functions get the equivalent dense array.
    """

    sparse_columns: sparse.sparray
    dense_columns: Array

    ndim = 2
    __array_ufunc__ = None  # So that `array @ split` calls `__rmatmul__`.

    def __post_init__(self) -> None:
        if self.dense_columns.ndim != 2 or self.sparse_columns.shape[0] != len(self.dense_columns):
            raise DataError("The sparse and the dense columns must have the same number of rows.")
        object.__setattr__(self, "sparse_columns", self.sparse_columns.tocsr())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.sparse_columns.shape[1] + self.dense_columns.shape[1]

    @property
    def T(self) -> Array:
        return np.asarray(self).T

    def __len__(self) -> int:
        return len(self.dense_columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        check_dense_size(*self.shape)
        return np.hstack([self.sparse_columns.toarray(), self.dense_columns])

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, tuple):
            return np.asarray(self)[rows]
        if isinstance(rows, int | np.integer):
            return np.asarray(self[rows : rows + 1])[0]
        return SplitMatrix(self.sparse_columns[rows], self.dense_columns[rows])

    def __add__(self, other: "SplitMatrix") -> "SplitMatrix":
        return SplitMatrix(self.sparse_columns + other.sparse_columns, self.dense_columns + other.dense_columns)

    def __mul__(self, factor: float | Array) -> "SplitMatrix":
        """Multiply by a number, or each row by one of `factor` (m, 1)."""
        return SplitMatrix(self.sparse_columns * factor, self.dense_columns * factor)

    def __matmul__(self, right: Array) -> Array:
        count = self.sparse_columns.shape[1]
        return self.sparse_columns @ right[:count] + self.dense_columns @ right[count:]

    def __rmatmul__(self, left: Array) -> Array:
        return np.concatenate([left @ self.sparse_columns, left @ self.dense_columns], axis=-1)


# Q (p, k) such that QQ' is a covariance matrix.
Root: TypeAlias = Array | SplitMatrix


def get_dense_columns(root: Root) -> Array:
    return root.dense_columns if isinstance(root, SplitMatrix) else root


def append_columns(root: Root, columns: Array) -> Root:
    if isinstance(root, SplitMatrix):
        return SplitMatrix(root.sparse_columns, np.hstack([root.dense_columns, columns]))
    return np.hstack([root, columns])


def scatter_rows(root: Root, indices: Array, row_count: int) -> Root:
    """Return a matrix of `row_count` rows that has `root` in the rows `indices`, which increase, and 0 elsewhere."""
    dense = np.zeros((row_count, get_dense_columns(root).shape[1]))
    dense[indices] = get_dense_columns(root)
    if not isinstance(root, SplitMatrix):
        return dense
    entries = root.sparse_columns.tocoo()
    shape = row_count, entries.shape[1]
    return SplitMatrix(sparse.csr_array((entries.data, (indices[entries.row], entries.col)), shape), dense)


def multiply_sparse(left: Any, right: Root) -> Array:
    """Return the dense product of a SciPy sparse array `left` and `right`."""
    if not isinstance(right, SplitMatrix):
        return left @ right
    return np.asarray(SplitMatrix(left @ right.sparse_columns, left @ right.dense_columns))


def compute_gram(matrix: Root) -> Array:
    """Return the dense cross product (k, k) of the columns."""
    dense = get_dense_columns(matrix)
    if not isinstance(matrix, SplitMatrix):
        return dense.T @ dense
    leading_rows = multiply_sparse(matrix.sparse_columns.T, matrix)
    return np.vstack([leading_rows, np.hstack([leading_rows[:, len(leading_rows) :].T, dense.T @ dense])])


def compute_row_products(left: Root, right: Root) -> Array:
    """Return the diagonal (m,) of `left` times the transpose of `right`, which have the same form."""
    products = np.einsum("ij,ij->i", get_dense_columns(left), get_dense_columns(right))
    if isinstance(left, SplitMatrix) and isinstance(right, SplitMatrix):
        products += (left.sparse_columns * right.sparse_columns).sum(axis=1)
    return products


def compute_row_norms(root: Root, origin: Array | None = None) -> Array:
    """Return the Euclidean norm (m,) of each row less `origin` (k,)."""
    count = root.shape[1] - get_dense_columns(root).shape[1]
    norms = compute_norms(get_dense_columns(root) if origin is None else get_dense_columns(root) - origin[count:], 1)
    if not isinstance(root, SplitMatrix):
        return norms
    squares = (root.sparse_columns**2).sum(axis=1)
    if origin is not None:
        squares = np.maximum(squares - 2 * (root.sparse_columns @ origin[:count]) + origin[:count] @ origin[:count], 0)
    return np.hypot(norms, np.sqrt(squares))


def compact_root(root: Root) -> Array:
    """Return a dense matrix with the same QQ', without the sparse columns that are zero."""
    if not isinstance(root, SplitMatrix):
        return root
    return np.asarray(SplitMatrix(root.sparse_columns[:, np.unique(root.sparse_columns.indices)], root.dense_columns))
