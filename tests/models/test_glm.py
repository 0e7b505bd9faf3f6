"""Generalized linear models: responses, score equations and convergence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


def test_glm_solves_score_equations_over_many_row_blocks():
    random = np.random.default_rng(0)
    x, level = random.normal(size=130_000), random.integers(100, size=130_000)
    data = pd.DataFrame({"x": x, "level": pd.Categorical(level), "y": random.logistic(np.sin(x) + level / 100) > 0})
    fit = rf.glm("y ~ ns(x, 4) + level", data, family="binomial")
    step = fit.vcov.to_numpy() @ (fit.model_matrix().to_numpy().T @ fit.residuals("response").to_numpy())
    assert np.abs(step / fit.summary().coefficients["Std. Error"]).max() < 1e-3


@pytest.mark.parametrize(
    ("encode_response", "event"),
    [
        (lambda event: event, "1 rather than 0"),
        (lambda event: event == 1, "TRUE"),
        (lambda event: event.map({0: "no", 1: "yes"}), "yes"),
        (lambda event: pd.Categorical.from_codes(event, ["well", "ill"]), "ill"),
    ],
)
def test_glm_treats_second_level_as_event(data, encode_response, event):
    fit = rf.glm("event ~ u", data.assign(event=encode_response(data.event)), family="binomial")
    assert_allclose(fit.coef, rf.glm("event ~ u", data, family="binomial").coef)
    assert f"event is {event}" in str(fit.summary())


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("f ~ u", "binomial", "two outcomes"),
        ("I(u > -1) ~ v", "binomial", "two outcomes"),
        ("hits ~ u", "binomial", "cbind"),
        ("cbind(hits, v) ~ u", "binomial", "count of -"),
        ("y ~ u", "poisson", "zero or more"),
        ("count ~ u", "Gamma", "above zero"),
        ("g ~ u", "gaussian", "binomial"),
        ("y ~ u", "binomal", "Did you mean"),
        ("count ~ u", "poisson('probit')", "no link"),
    ],
)
def test_glm_rejects_invalid_response_or_family(data, formula, family, message):
    with pytest.raises(rf.DataError, match=message):
        rf.glm(formula, data, family=family)


def test_glm_step_halving_reaches_maximum_under_log_link(data):
    fit = rf.glm("event ~ u + v", data, family="binomial('log')", epsilon=1e-14, maxit=200)
    assert_allclose(fit.model_matrix().T @ ((data.event - fit.fitted) / (1 - fit.fitted)), 0, atol=1e-3)


def test_glm_warns_when_irls_diverges():
    with pytest.warns(rf.ModelWarning, match="did not converge"):
        rf.glm("I(x > 2) ~ offset(170 * x)", {"x": range(10)}, family="binomial")


def test_glm_methods_accept_abbreviated_choices(data):
    fit = rf.glm("event ~ u + f", data, family="binomial")
    assert fit.anova("Chi").equals(fit.anova("Chisq"))
    assert fit.predict(type="resp", interval="conf").equals(fit.predict(type="response", interval="confidence"))
