"""Nested and redundant smooths."""

import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.datasets import load


@pytest.mark.parametrize("terms", ["s(u) + s(v) + te(u, v)", "s(u, by = w) + te(u, v, by = w)", "s(u) + s(u, v)"])
def test_nested_terms_are_invariant_to_row_order(terms):
    data = load()
    fits = [rf.gam(f"y ~ {terms}", data.sample(frac=1, random_state=seed), method="REML") for seed in range(4)]
    for fit in fits:
        assert fit.coef.notna().all()
        assert_allclose(fit.predict(data, type="terms"), fits[0].predict(data, type="terms"), atol=1e-5)


def test_nested_unpenalized_smooths_span_the_tensor_product():
    nested = rf.gam("y ~ s(u, bs = 'cr', k = 5, fx = TRUE) + te(u, v, fx = TRUE)", load())
    assert len(nested.coef) == 25
    assert_allclose(nested.fitted, rf.gam("y ~ te(u, v, fx = TRUE)", load()).fitted, atol=1e-8)


def test_redundant_smooth_is_rejected():
    with pytest.raises(rf.DataError, match=r"s\(u\) is a linear combination of s\(u\)"):
        rf.gam("y ~ s(u, fx = TRUE) + s(u, k = 10, fx = TRUE)", load())
