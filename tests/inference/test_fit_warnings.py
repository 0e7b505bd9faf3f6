"""Warnings about unreliable fits."""

import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.datasets import load


@pytest.mark.parametrize(
    ("formula", "family", "term"),
    [
        ("I(u > 0.5) ~ u + v", "binomial", "by u"),
        ("I(event * (f != 'mid')) ~ u + f", "binomial", "by f:"),
        ("I(count * (f != 'mid')) ~ u + f", "poisson", "by f:"),
        ("I(event * (f != 'mid')) ~ s(u, 3) + f", "binomial('probit')", "by f:"),
    ],
)
def test_glm_separation_warning_names_the_term(data, formula, family, term):
    with pytest.warns(rf.ModelWarning, match=f"separated {term}"):
        rf.glm(formula, data, family=family)


@pytest.mark.parametrize(
    ("fit_model", "message"),
    [
        (lambda data: rf.glm("event ~ u", data, family="binomial", maxit=1), "did not converge"),
        (lambda data: rf.lm("I(2 * u + 1) ~ u", data), "perfectly"),
        (lambda data: rf.lm("y ~ u + v", data.iloc[:3]), "as many coefficients"),
        (lambda data: rf.lm("y ~ u + I(u + v / 1e9)", data), "Nearly aliased"),
        (lambda data: rf.glm("cost ~ u", data, family="poisson"), "not whole"),
        (lambda data: rf.glm("hits / size ~ u", data, family="binomial"), "trials as weights"),
        (lambda data: rf.gam("sin(12 * u) + y / 9 ~ s(u, k=5)", data), "Raise k"),
    ],
)
def test_unreliable_fit_warns_and_formats_summary(data, fit_model, message):
    with pytest.warns(rf.ModelWarning, match=message):
        fit = fit_model(data)
    assert "(Intercept)" in str(fit.summary())


def test_gam_warns_when_linear_term_is_aliased_with_smooth(data):
    with pytest.warns(rf.ModelWarning, match=r"linear part of s\(u\)"):
        fit = rf.gam("y ~ u + s(u)", data, method="REML")
    assert_allclose(fit.fitted, rf.gam("y ~ s(u)", data, method="REML").fitted, atol=1e-5)


def test_gam_warns_only_of_ambiguous_smooths():
    data = load()
    with pytest.warns(rf.ModelWarning, match=r"s\(u, df = 4\).*mgcv"):
        fit = rf.gam("y ~ s(u) + s(v)", data)
    # The test configuration turns any further ModelWarning into an error.
    rf.cv_glm(fit, K=2, seed=1)
    for silent in (fit.update(". ~ ."), rf.glm("y ~ s(u) + s(v)", data), rf.gam("y ~ s(u) + s(v, 4)", data)):
        assert silent.df_residual == pytest.approx(391)
