"""Comparisons of fits, and tests of terms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


@pytest.mark.parametrize(
    ("fit_other_model", "message"),
    [
        (lambda data: rf.lm("y ~ u + incomplete", data), "400 and"),
        (lambda data: rf.lm("cost ~ u", data), "different responses"),
        (lambda data: rf.lm("y ~ u", data[::-1]), "different rows"),
        (lambda data: rf.lm("y ~ u", data, weights="w"), "weights"),
    ],
)
def test_anova_rejects_incomparable_fits(data, fit_other_model, message):
    with pytest.raises(rf.DataError, match=message):
        rf.anova(rf.lm("y ~ u", data), fit_other_model(data))


@pytest.mark.parametrize(
    ("small", "large"), [("ns(u, 3)", "ns(u, 4)"), ("u + offset(v)", "u + w"), ("s(v, 2)", "s(u, 4)")]
)
def test_anova_warns_when_fits_are_not_nested(data, small, large):
    with pytest.warns(rf.ModelWarning, match="not nested"):
        rf.anova(rf.lm(f"y ~ {small}", data), rf.lm(f"y ~ {large}", data))


def test_anova_detects_nesting_from_column_spaces(data):
    table = rf.anova(rf.lm("y ~ u + I(u^2) + offset(v)", data), rf.lm("y ~ bs(u, 5) + v", data))
    assert table["Df"].iloc[1] == 4


def test_sandwich_term_tests_match_statsmodels_wald_test(data):
    fit = rf.lm("y ~ u + f", data)
    expected = fit.to_statsmodels().get_robustcov_results("HC3").f_test(np.eye(4)[2:])
    assert_allclose(fit.summary("HC3").term_tests.loc["f", ["F value", "Pr(>F)"]], [expected.fvalue, expected.pvalue])


@pytest.mark.parametrize(("small", "large"), [("negbin(0.1)", "negbin(1)"), ("Tweedie(1.1)", "Tweedie(1.8)")])
def test_anova_warns_when_fixed_family_parameters_differ(data, small, large):
    with pytest.warns(rf.ModelWarning, match="not nested"):
        rf.anova(rf.glm("count ~ 1", data, family=small), rf.glm("count ~ u", data, family=large))


def test_anova_tests_fixed_theta_against_estimated_in_either_order(wage):
    fits = [rf.glm("round(wage) ~ age", wage, family=family) for family in ("nb(5)", "nb")]
    for pair in (fits, fits[::-1]):
        assert abs(rf.anova(*pair)["Deviance"].iloc[1]) == pytest.approx(2 * (fits[1].loglik - fits[0].loglik))


def test_anova_rejects_different_quasi_variances(data):
    fits = [rf.glm("cost ~ u", data, family=f"quasi(log, {variance})") for variance in ("mu", "mu^2")]
    with pytest.raises(rf.DataError, match="different variance functions"):
        rf.anova(*fits)
