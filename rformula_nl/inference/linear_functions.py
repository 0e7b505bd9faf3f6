"""Linear functions L beta of the coefficients, with their covariance L V L'.

Every prediction, term effect and band is computed here. With V = QQ', a standard error is the norm of a row of LQ.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.linalg.dense import compute_qr_r_factor
from rformula_nl.linalg.split_matrix import Root, compact_root, compute_row_norms
from rformula_nl.utils.arrays import Array

# A split root of more rows than this is cheaper to multiply than its triangular factor.
_MAX_COMPRESSED_ROWS = 200


class LinearEstimates(NamedTuple):
    """`estimates` and `standard_errors` (k,), which refer to Student's t on `df`.

    `compute_root` returns a matrix (k, r) proportional to a root of their covariance.
    """

    estimates: Array
    standard_errors: Array
    df: float
    compute_root: Callable[[], Array]


def estimate_linear_functions(
    matrix: BlockMatrix, coefficients: Array, root: Root, df: float, *, origin: Array | None = None
) -> LinearEstimates:
    """Estimate the functions whose rows are those of `matrix` (k, p) less `origin` (p,). `root` (p, r) is Q."""
    if root.shape[1] > len(root) and (isinstance(root, np.ndarray) or len(root) <= _MAX_COMPRESSED_ROWS):
        root = compute_qr_r_factor(compact_root(root).T).T
    root_origin = None if origin is None else origin @ root

    def multiply_block(rows: slice, right: Root) -> Array:
        product = np.asarray(matrix.multiply_block(rows, right))
        return product if origin is None else product - origin @ right

    return LinearEstimates(
        matrix.stack_blocks(lambda rows: multiply_block(rows, coefficients)),
        matrix.stack_blocks(lambda rows: compute_row_norms(matrix.multiply_block(rows, root), root_origin)),
        df,
        lambda: matrix.stack_blocks(lambda rows: multiply_block(rows, root)),
    )
