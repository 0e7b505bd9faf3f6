"""Resolution of a formula's names in the Python environment."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


def test_columns_shadow_variables_but_not_functions(data):
    u = ns = np.zeros(len(data))  # noqa: F841
    assert_allclose(rf.lm("y ~ ns(u, 2)", data.assign(ns=1)).coef, rf.lm("y ~ ns(u, 2)", data, env={}).coef)


def test_comprehension_resolves_enclosing_variables(data):
    extra = 1  # noqa: F841
    assert [len(rf.lm("y ~ poly(u, k + extra)", data).coef) for k in (1, 2)] == [3, 4]


def test_env_replaces_caller_variables(data):
    k = 2  # noqa: F841
    assert len(rf.lm("y ~ poly(u, k)", data, env={"k": 4}).coef) == 5
    with pytest.raises(rf.FormulaError, match="'k'"):
        rf.lm("y ~ poly(u, k)", data, env={})


def test_private_attribute_access_raises(data):
    with pytest.raises(rf.FormulaError, match="private"):
        rf.lm("y ~ np._result.log(skew)", data)


def test_series_are_aligned_without_data(data):
    labelled = data.set_axis([f"r{j}" for j in data.index])
    fit = rf.lm("y ~ u", env={"y": labelled.y, "u": labelled.u[::-1]})
    assert_allclose(fit.coef, rf.lm("y ~ u", data).coef)
    assert fit.fitted.index.equals(labelled.index)
