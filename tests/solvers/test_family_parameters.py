"""Families with estimated parameters, through the public interface."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.linalg import block_matrix
from rformula_nl.solvers import irls

RESPONSES = {
    "nb": "round(3 * cost^2)",
    "tw": "I(count * cost)",
    "betar": "plogis(y - 1)",
    "scat": "I(y + log(skew)^3 / 5)",
}
parametrize_families = pytest.mark.parametrize("family", RESPONSES)


def fit_family(family, data, terms="s(u, bs = 'cr') + f", **arguments):
    return rf.gam(f"{RESPONSES[family]} ~ {terms}", data, family=family, **arguments)


@parametrize_families
def test_pilot_blocks_row_order_and_zero_weights_change_nothing(data, family, monkeypatch):
    expected = fit_family(family, data[data.w0 > 0], "u + f", weights="w0")
    monkeypatch.setattr(irls, "PILOT_MIN_ROWS", 300)
    monkeypatch.setattr(irls, "PILOT_SAMPLE_ROWS", 200)
    monkeypatch.setattr(block_matrix, "MAX_BLOCK_ROWS", 90)
    actual = fit_family(family, data.sort_values("y"), "u + f", weights="w0")
    assert_allclose(actual.family.theta, expected.family.theta, rtol=1e-4)
    assert_allclose(actual.summary().coefficients.iloc[:, :2], expected.summary().coefficients.iloc[:, :2], rtol=1e-4)


@parametrize_families
def test_fit_supports_the_other_features(data, family, tmp_path):
    fit, line = fit_family(family, data), fit_family(family, data, "u")
    assert fit.converged
    assert rf.anova(line, fit)["Deviance"].iloc[1] == pytest.approx(2 * (fit.loglik - line.loglik))
    assert line.aic == pytest.approx(-2 * line.loglik + 2 * {"nb": 3, "tw": 4, "betar": 3, "scat": 4}[family])
    assert (fit.residuals() ** 2).sum() == pytest.approx(fit.deviance)
    assert_allclose(line.summary("HC0").coefficients.iloc[:, 1], line.summary().coefficients.iloc[:, 1], rtol=0.3)
    assert_allclose(line.confint().mean(axis=1), line.coef, atol=0.02)
    assert rf.cv_glm(fit, K=3, seed=1).delta[0] < rf.cv_glm(line, K=3, seed=1).delta[0]
    assert_allclose(fit.update(family=str(fit.family)).fitted, fit.fitted, rtol=1e-3, atol=1e-3)
    rf.save_model(fit, tmp_path / "fit")
    for restored in (rf.load_model(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert (restored.family, restored.aic, str(restored.summary())) == (fit.family, fit.aic, str(fit.summary()))
        assert_allclose(restored.bands("u"), fit.bands("u"))


@pytest.mark.filterwarnings("ignore:Maximum Likelihood optimization")
def test_glm_nb_matches_statsmodels(data):
    fit = rf.glm_nb("round(3 * cost^2) ~ u + g", data)
    expected = sm.NegativeBinomial((3 * data.cost**2).round(), fit.model_matrix()).fit(
        gtol=1e-9, maxiter=200, disp=False
    )
    assert_allclose([*fit.coef, 1 / fit.family.theta, fit.loglik], [*expected.params, expected.llf], rtol=1e-4)
    assert f"Std. Err.:  {expected.bse.iloc[-1] * fit.family.theta**2:.3g}" in str(fit.summary())


@pytest.mark.parametrize(
    ("family", "text"),
    [
        (sm.families.NegativeBinomial(alpha=0.5), "negbin(theta = 2)"),
        (sm.families.Tweedie(var_power=1.5), "Tweedie(p = 1.5)"),
        (sm.families.InverseGaussian(), "inverse.gaussian"),
        ("Tweedie(1.5, power(0.5))", 'Tweedie(p = 1.5, link = "sqrt")'),
        ("quasi(log, mu^2)", 'quasi(variance = "mu^2", link = "log")'),
        ("scat(c(4, 1), min.df = 2.5)", "scat(theta = c(4, 1), min.df = 2.5)"),
    ],
)
def test_family_is_read_and_printed(data, family, text):
    assert rf.glm("cost ~ g", data, family=family).family == text


def test_start_leads_to_the_same_fit(data):
    expected = rf.glm("count ~ u + f", data, family="poisson")
    assert_allclose(expected.update(start=[1, 0, 0, 0]).coef, expected.coef, rtol=1e-6)
    assert "iterations: 1\n" in str(expected.update(start=expected.coef).summary())


@pytest.mark.parametrize(
    ("response", "family", "message"),
    [
        ("event", "nb", "infinity"),
        ("u", "scat", "infinity"),
        ("cost", "tw", "upper bound"),
        ("I(1 / v)", "scat", "lower bound"),
    ],
)
def test_estimate_at_its_bound_warns(data, response, family, message):
    with pytest.warns(rf.ModelWarning, match=message):
        assert rf.gam(f"{response} ~ s(hour)", data, family=family).converged


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("event ~ u", {"family": "betar"}, "strictly between 0 and 1"),
        ("y ~ u", {"family": "tw"}, "zero or more"),
        ("y ~ u", {"family": "ocat(R = 3)"}, "ocat family is not supported"),
        ("count ~ u", {"family": "negbin"}, "needs the argument theta"),
        ("count ~ u", {"family": "nb(size)"}, "theta"),
        ("count ~ u", {"family": "Tweedie(2)"}, "Gamma"),
        ("count ~ lo(u)", {"family": "nb"}, "cannot be combined"),
        ("count ~ s(u)", {"family": "poisson", "scale": -1, "method": "REML"}, "quasipoisson"),
        ("count ~ u", {"family": "poisson", "start": [1]}, "expected 2"),
        ("y ~ incomplete", {"na_action": "na.fail"}, "lack a value"),
    ],
)
def test_invalid_model_raises(data, formula, arguments, message):
    with pytest.raises(rf.DataError, match=message):
        rf.gam(formula, data, **arguments)


def test_theta_returns_from_an_underdispersed_iterate():
    """The first iterates overfit the random effect, which sends theta to its upper bound."""
    random = np.random.default_rng(46)
    g, x = random.integers(100, size=1000), random.random(1000)
    eta = 0.5 * np.sin(6 * x) + 0.3 * random.normal(size=100)[g] + 0.15 * random.normal(size=1000)
    data = pd.DataFrame({"x": x, "g": pd.Categorical(g), "y": random.poisson(np.exp(eta))})
    fit = rf.gam("y ~ s(x, bs = 'cr') + s(g, bs = 're')", data, family="nb")
    # mgcv's getTheta(TRUE), with control = list(epsilon = 1e-11, newton = list(conv.tol = 1e-10))
    assert fit._model.family.theta == pytest.approx(80.186, rel=1e-4)
