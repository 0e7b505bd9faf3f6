"""The Cholesky and streaming QR factorizations, against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rformula_nl.linalg.dense import compute_qr_r_factor
from rformula_nl.linalg.factorization import factorize_gram, undo_centring
from rformula_nl.linalg.streaming_qr import merge_r_factors, partition_r_factor


@pytest.fixture
def columns(random):
    """An intercept, four more unpenalized columns, two penalized ones and a response."""
    return np.column_stack([np.ones(60), random.lognormal(size=(60, 7))])


def assert_factorizes(factorization, independent, others):
    r11, r12 = factorization.r11, factorization.r12
    residuals = others - independent @ np.linalg.lstsq(independent, others, rcond=None)[0]
    assert_array_equal(r11, np.triu(r11))
    assert_allclose(r11.T @ r11, independent.T @ independent, rtol=1e-11)
    assert_allclose(factorization.r11_inverse @ r11, np.eye(len(r11)), atol=1e-11)
    assert_allclose(r11.T @ r12, independent.T @ others, rtol=1e-11)
    assert_allclose(factorization.schur_complement, residuals.T @ residuals, rtol=1e-10)


def factorize_by_qr(columns, is_centred=False):
    centres = is_centred * np.append(0, columns[:, 1:].mean(axis=0))
    factorization = partition_r_factor(
        compute_qr_r_factor(columns - centres), np.arange(5), centres[:5], is_centred=is_centred
    )
    if is_centred:
        undo_centring(factorization, centres, np.arange(5, 8))
    return factorization


def test_factorize_gram_matches_dense_projection(columns):
    unpenalized, others = np.array([0, 2, 3, 6]), np.array([1, 4, 5, 7])
    factorization = factorize_gram(columns.T @ columns, unpenalized, others)
    assert_factorizes(factorization, columns[:, unpenalized], columns[:, others])


@pytest.mark.parametrize("perturbation", [0, 1e-7, 1e-3])
def test_factorize_gram_returns_none_when_ill_conditioned(columns, perturbation):
    columns[:, 2] = columns[:, 1] + perturbation * columns[:, 2]
    assert factorize_gram(columns.T @ columns, np.arange(5), np.arange(5, 8)) is None


@pytest.mark.parametrize("block_count", [1, 2, 7, 60])
def test_merge_r_factors_matches_dense_qr(columns, block_count):
    merged = merge_r_factors(map(compute_qr_r_factor, np.array_split(columns, block_count)))
    expected = np.linalg.qr(columns, mode="r")
    assert_allclose(np.sign(merged.diagonal() * expected.diagonal())[:, None] * merged, expected, atol=1e-11)


@pytest.mark.parametrize("is_centred", [False, True])
def test_partition_r_factor_matches_dense_projection(columns, is_centred):
    assert_factorizes(factorize_by_qr(columns, is_centred), columns[:, :5], columns[:, 5:])


@pytest.mark.parametrize("is_centred", [False, True])
def test_partition_r_factor_drops_the_later_aliased_column(columns, is_centred):
    columns[:, 2] = 3 - 2 * columns[:, 1]
    factorization = factorize_by_qr(columns, is_centred)
    assert factorization.aliased_indices.tolist() == [2]
    assert_allclose(factorization.alias_coefficients[:, 0], [3, -2, 0, 0], atol=1e-12)
    assert_factorizes(factorization, columns[:, [0, 1, 3, 4]], columns[:, 5:])


@pytest.mark.parametrize(
    ("perturbation", "aliased", "nearly_aliased"),
    [(1e-12, [2], ()), (1e-10, [], (2,)), (1e-8, [], (2,)), (1e-6, [], ())],
)
def test_partition_r_factor_applies_aliasing_tolerances(columns, perturbation, aliased, nearly_aliased):
    columns[:, 2] = columns[:, 1] + perturbation * columns[:, 2]
    factorization = factorize_by_qr(columns, is_centred=True)
    assert factorization.aliased_indices.tolist() == aliased
    assert factorization.nearly_aliased_indices == nearly_aliased
