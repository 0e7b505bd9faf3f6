"""Dense norms and factorizations."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rformula_nl.linalg import dense


@pytest.mark.parametrize("scale", [0, 1e-300, 1e-160, 1e-141, 1e-139, 1, 1e139, 1e141, 1e300])
@pytest.mark.parametrize("column_count", [1, 4])
def test_compute_norms_matches_hypot_at_any_scale(scale, column_count):
    values = np.random.default_rng(0).normal(size=(5, column_count))
    values[0] *= scale
    expected = [math.hypot(*row) for row in values]
    assert_allclose(dense.compute_norms(values, axis=1), expected, rtol=1e-14)
    assert_allclose(dense.compute_norms(values.T, axis=0), expected, rtol=1e-14)


@pytest.mark.parametrize("shape", [(0, 3), (2, 5), (7, 7), (40, 8), (40, 9)])
def test_compute_qr_r_factor_preserves_gram_matrix(shape):
    values = np.random.default_rng(0).lognormal(size=shape)
    r_factor = dense.compute_qr_r_factor(values)
    assert_allclose(r_factor.T @ r_factor, values.T @ values)


@pytest.mark.parametrize("constraint_count", [1, 3])
def test_compute_null_space_is_orthonormal_complement(random, constraint_count):
    columns = random.normal(size=(7, constraint_count))
    basis = dense.compute_null_space(columns)
    assert_allclose(basis.T @ basis, np.eye(7 - constraint_count), atol=1e-14)
    assert_allclose(basis.T @ columns, 0, atol=1e-14)


@pytest.mark.parametrize("rank", [2, 5])
def test_factor_psd_matrix_reproduces_badly_scaled_matrix(random, rank):
    factor = random.lognormal(size=(5, rank)) * np.logspace(-40, 40, 5)[:, None]
    root = dense.factor_psd_matrix(factor @ factor.T)
    assert_allclose(root @ root.T, factor @ factor.T, rtol=1e-12)
