"""Products and Gram matrices of block matrices, against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rformula_nl.linalg.gram import accumulate_normal_equations, compute_column_centres
from tests.linalg.matrices import LAYOUTS, ROW_COUNT, sample_matrix

pytestmark = [pytest.mark.parametrize("layout", LAYOUTS), pytest.mark.usefixtures("block_rows")]


def test_stack_blocks_restores_the_matrix(random, layout, block_rows):
    matrix, dense = sample_matrix(random, layout)
    assert (len(matrix.row_slices) > 1) == (block_rows < ROW_COUNT)
    cached = matrix.enable_block_cache()
    for candidate in (matrix, cached, cached):
        assert_array_equal(candidate.stack_blocks(candidate.build_dense_block), dense)


def test_products_match_dense_products(random, layout):
    matrix, dense = sample_matrix(random, layout)
    coefficients, vector = random.normal(size=(dense.shape[1], 3)), random.normal(size=ROW_COUNT)
    assert_allclose(matrix.multiply_coefficients(coefficients), dense @ coefficients, rtol=1e-10)
    assert_allclose(matrix.multiply_coefficients(coefficients[:, 0]), dense @ coefficients[:, 0], rtol=1e-10)
    assert_allclose(matrix.multiply_transposed(vector), vector @ dense, rtol=1e-10)
    assert_allclose(matrix.compute_row_norms(coefficients), np.linalg.norm(dense @ coefficients, axis=1), rtol=1e-10)


def test_select_rows_matches_indexing(random, layout):
    matrix, dense = sample_matrix(random, layout)
    indices = random.integers(ROW_COUNT, size=50)
    subset = matrix.select_rows(indices)
    assert_array_equal(subset.stack_blocks(subset.build_dense_block), dense[indices])


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("is_centred", [False, True])
def test_accumulate_normal_equations_matches_dense_gram_matrix(random, layout, is_weighted, is_centred):
    matrix, dense = sample_matrix(random, layout)
    response, rows = random.normal(size=ROW_COUNT), matrix.row_slices[0]
    weights = random.lognormal(size=ROW_COUNT) * (np.arange(ROW_COUNT) % 7 > 0) if is_weighted else np.ones(ROW_COUNT)
    centres = is_centred * np.append(compute_column_centres(matrix, rows, weights[rows]), 0.3)
    augmented = np.column_stack([dense, response]) - centres
    actual = accumulate_normal_equations(matrix, weights if is_weighted else None, response, centres)
    assert_allclose(actual, augmented.T @ (weights[:, None] * augmented), rtol=1e-11, atol=1e-11)


def test_accumulate_normal_equations_is_additive_over_rows(random, layout):
    matrix, _ = sample_matrix(random, layout)
    response, weights = random.lognormal(size=(2, ROW_COUNT))
    centres = np.zeros(matrix.column_count + 1)
    parts = [
        accumulate_normal_equations(matrix.select_rows(indices), weights[indices], response[indices], centres)
        for indices in np.split(random.permutation(ROW_COUNT), [1, 50])
    ]
    assert_allclose(sum(parts), accumulate_normal_equations(matrix, weights, response, centres), rtol=1e-12)
