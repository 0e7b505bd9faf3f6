"""Accumulate the normal equations of weighted least squares, one block of rows at a time.

For A = [X, y] - 1 c', with columns shifted by the centres c, the result is the Gram matrix A'WA of order p + 1. It
is additive: the Gram matrix of a union of rows is the sum of those of its parts, given the same centres.
"""

import functools
import operator
from typing import Any

import numpy as np
from scipy import sparse

from rformula_nl.linalg.block_matrix import BlockMatrix, build_consecutive_slices
from rformula_nl.linalg.row_block import hstack_blocks
from rformula_nl.linalg.split_matrix import check_dense_size
from rformula_nl.utils.arrays import Array


def compute_column_centres(matrix: BlockMatrix, rows: slice, weights: Array) -> Array:
    """Return (p,) weighted means over `rows` for the fully stored blocks after the first, and 0 for the others."""
    centres, weights = np.zeros(matrix.column_count), weights / (weights.sum() or 1.0)
    for block, columns in zip(matrix.get_row_blocks(rows)[1:], matrix.column_slices[1:], strict=True):
        if block.first_columns is None:
            centres[columns] = block.values @ weights
    return centres


def accumulate_normal_equations(
    matrix: BlockMatrix,
    weights: Array | None,
    response: Array,
    centres: Array,
    *,
    is_sparse: bool = False,
    has_banded_products: bool = True,
) -> Any:
    """Return A'WA. `weights` and `response` have shape (n,), and `centres` (p + 1,) is 0 for banded blocks.

    The result is a sparse array if `is_sparse`, which needs a block that is not dense. Unless
    `has_banded_products`, the products of two different such blocks are left zero.
    """
    if matrix.dense_columns is not None:
        stacked = np.concatenate([matrix.dense_columns, response[None]])
        _write_centred(stacked, stacked, centres[:, None], None if weights is None else np.sqrt(weights))
        return stacked @ stacked.T
    if not is_sparse:
        check_dense_size(matrix.column_count, matrix.column_count)
    widths = [columns.stop - columns.start for columns in matrix.column_slices]
    dense_widths = [width * is_dense for width, is_dense in zip(widths, matrix.is_dense, strict=True)]
    layout = list(zip(matrix.column_slices, build_consecutive_slices(dense_widths), matrix.is_dense, strict=True))

    def compute_block_products(rows: slice) -> tuple[Any, ...]:
        """Return D'D, and also B'D and B'B if there are sparse columns B beside the dense ones D."""
        root_weights = None if weights is None else np.sqrt(weights[rows])
        dense, sparse_blocks = np.empty((sum(dense_widths) + 1, rows.stop - rows.start)), []
        for block, (columns, dense_columns, is_dense) in zip(matrix.get_row_blocks(rows), layout, strict=True):
            if block.first_columns is None:
                _write_centred(dense[dense_columns], block.values, centres[columns, None], root_weights)
            elif is_dense:
                block.scale_rows(root_weights).write_dense(dense[dense_columns])
            else:
                sparse_blocks.append(block.scale_rows(root_weights))
        _write_centred(dense[-1], response[rows], centres[-1], root_weights)
        if not sparse_blocks:
            return (dense @ dense.T,)
        banded = hstack_blocks(sparse_blocks)
        parts = [banded] if has_banded_products else [hstack_blocks([block]) for block in sparse_blocks]
        squares = [part.T.tocsr() @ part for part in parts]
        return dense @ dense.T, banded.T @ dense.T, squares[0] if len(parts) == 1 else sparse.block_diag(squares, "csr")

    totals = functools.reduce(lambda *pair: tuple(map(operator.iadd, *pair)), matrix.map_blocks(compute_block_products))
    if len(totals) == 1:
        return totals[0]
    corner, border, square = totals
    is_banded = ~np.repeat([*matrix.is_dense, True], [*widths, 1])
    return assemble_gram(corner, border, square if is_sparse else square.toarray(), is_banded)


def assemble_gram(corner: Array, border: Array, square: Any, is_in_square: Array) -> Any:
    """Interleave the columns of [[corner, border'], [border, square]]. The result is sparse if `square` is."""
    order = np.argsort(np.argsort(is_in_square, kind="stable"))
    if isinstance(square, np.ndarray):
        return np.block([[corner, border.T], [border, square]]).take(order, axis=0).take(order, axis=1)
    top, bottom = sparse.csr_array(np.hstack([corner, border.T])), sparse.hstack([sparse.csr_array(border), square])
    return sparse.vstack([top, bottom])[order][:, order]


def accumulate_combination_products(
    matrix: BlockMatrix, weights: Array | None, centres: Array, combinations: Array
) -> Array:
    """Return X'W(XC), where X is `matrix` less `centres`, and C is `combinations` (p, k)."""

    def compute_block_products(rows: slice) -> Array:
        blocks = [
            block._replace(values=block.values - centres[columns, None]) if block.first_columns is None else block
            for block, columns in zip(matrix.get_row_blocks(rows), matrix.column_slices, strict=True)
        ]
        row_weights = 1.0 if weights is None else weights[rows]
        if combinations.shape[1] > 1:
            centred = hstack_blocks(blocks)
            return centred.T @ ((centred @ combinations).T * row_weights).T
        pairs = zip(blocks, matrix.column_slices, strict=True)
        combined = row_weights * np.sum(
            [block.multiply_coefficients(combinations[own, 0]) for block, own in pairs], axis=0
        )
        return np.concatenate([block.multiply_transposed(combined) for block in blocks])[:, None]

    return sum(matrix.map_blocks(compute_block_products), np.zeros((1, 1)))


def _write_centred(out: Array, values: Array, centres: Array, root_weights: Array | None) -> None:
    np.subtract(values, centres, out=out)
    if root_weights is not None:
        out *= root_weights
