"""Random block matrices, with dense equivalents that do not rely on the code under test."""

import numpy as np

from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.linalg.row_block import RowBlock

ROW_COUNT = 120
# (column count, stored values per row), where None is a dense block. 70 columns use sparse products.
LAYOUTS = {
    "dense": [(1, None), (3, None)],
    "banded": [(2, None), (7, 4), (5, 1)],
    "sparse": [(70, 2), (2, None), (6, 3), (80, 1)],
}


def sample_columns(random, column_count, band_width):
    """Return a function from rows to a `RowBlock`, and the same columns as an array."""
    values = random.lognormal(size=(band_width or column_count, ROW_COUNT))
    if band_width is None:
        return lambda rows: RowBlock.from_dense(values[:, rows]), values.T
    first_columns, dense = (
        random.integers(column_count - band_width + 1, size=ROW_COUNT),
        np.zeros((ROW_COUNT, column_count)),
    )
    for row, first_column in enumerate(first_columns):
        dense[row, first_column : first_column + band_width] = values[:, row]
    return lambda rows: RowBlock.from_band(values[:, rows], first_columns[rows], column_count), dense


def sample_matrix(random, layout):
    evaluators, columns = zip(*(sample_columns(random, *shape) for shape in LAYOUTS[layout]), strict=True)
    return BlockMatrix(ROW_COUNT, evaluators), np.hstack(columns)
