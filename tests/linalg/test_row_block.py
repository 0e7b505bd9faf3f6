"""Row blocks, against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rformula_nl.linalg.row_block import RowBlock, hstack_blocks
from tests.linalg.matrices import sample_columns


@pytest.mark.parametrize("width", [2, 16, 17, 200])
@pytest.mark.parametrize("row_count", [0, 1, 30])
def test_row_block_products_match_dense_products(width, row_count):
    random = np.random.default_rng(width)
    values, starts = random.lognormal(size=(2, row_count)), np.sort(random.integers(width - 1, size=row_count))
    dense = np.zeros((row_count, width))
    dense[np.arange(row_count), starts], dense[np.arange(row_count), starts + 1] = values
    coefficients, vector = random.normal(size=(width, 3)), random.normal(size=row_count)
    for block in (RowBlock.from_band(values, starts, width), RowBlock.from_dense(dense.T)):
        assert_allclose(block.multiply_coefficients(coefficients), dense @ coefficients)
        assert_allclose(block.multiply_coefficients(coefficients[:, 0]), dense @ coefficients[:, 0])
        assert_allclose(block.multiply_transposed(vector), vector @ dense)


@pytest.mark.parametrize("left_band_width", [None, 1, 3])
@pytest.mark.parametrize("right_band_width", [None, 1, 2])
def test_compute_row_kronecker_matches_numpy_kron(random, left_band_width, right_band_width):
    evaluate_left, left = sample_columns(random, 5, left_band_width)
    evaluate_right, right = sample_columns(random, 4, right_band_width)
    product = evaluate_left(slice(None)).compute_row_kronecker(evaluate_right(slice(None)))
    expected = np.array(list(map(np.kron, right, left)))
    assert_allclose(product.to_array(), expected)
    assert_allclose(hstack_blocks([product, evaluate_left(slice(None))]).toarray(), np.hstack([expected, left]))
