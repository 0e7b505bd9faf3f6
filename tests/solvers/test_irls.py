"""IRLS reaches one optimum from every start, and says so when it does not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rformula_nl as rf
from rformula_nl.solvers import irls, problem


def simulate_awkward_data(seed, row_count=3000):
    """Rare levels, a predictor outlier, skew, sorted rows and zero weights."""
    generator = np.random.default_rng(seed)
    x, skewed = generator.normal(size=row_count), np.sort(generator.lognormal(size=row_count))
    data = pd.DataFrame({"x": x, "skewed": skewed, "level": "common", "w": 1.0 * (generator.random(row_count) > 0.1)})
    data["event"] = 1 * (generator.logistic(size=row_count) < 0.3 * x - 3.5)
    data["count"] = generator.poisson(np.exp(0.3 * x + 0.4 * np.sin(skewed)))
    data["cost"] = generator.gamma(2, np.exp(0.2 * x))
    rare = generator.choice(row_count, 5, replace=False)
    data.loc[rare[:4], ["level", "event", "count", "w"]] = [["rare", j % 2, 40 * j, 1.0] for j in range(4)]
    data.loc[rare[4], "x"] = [0, 60, 999][seed % 3]
    return data


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("formula", "family", "method"),
    [
        ("event ~ x + skewed + level", "binomial", None),
        ("event ~ skewed + level", "binomial('cloglog')", None),
        ("count ~ x + level", "poisson", None),
        ("cost ~ ns(skewed, 3) + level", "Gamma('log')", None),
        ("event ~ s(skewed, 3) + level", "binomial", None),
        ("count ~ s(skewed, bs = 'cr', k = 6) + x + level", "poisson", "REML"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Raise k")
def test_pilot_start_reaches_cold_start_optimum(formula, family, method, seed, monkeypatch):
    data = simulate_awkward_data(seed)
    arguments = {"family": family, "method": method, "weights": "w", "epsilon": 1e-11, "maxit": 100}
    expected = rf.glm(formula, data, **arguments)
    monkeypatch.setattr(irls, "PILOT_MIN_ROWS", 2000)
    monkeypatch.setattr(irls, "PILOT_SAMPLE_ROWS", 600)
    actual = rf.glm(formula, data, **arguments)
    assert actual.converged
    assert actual.deviance == pytest.approx(expected.deviance, rel=1e-6)
    assert_allclose(actual.predict(), expected.predict(), atol=2e-3)
    assert_allclose(actual.summary().term_tests, expected.summary().term_tests, rtol=1e-3, atol=1e-4)


def test_rare_level_in_long_data_has_closed_form_coefficients():
    y = (np.random.default_rng(0).random(irls.PILOT_MIN_ROWS) < 0.03).astype(int)
    y[:4] = 1, 1, 0, 0
    fit = rf.glm("y ~ rare", {"y": y, "rare": np.arange(len(y)) < 4}, family="binomial")
    baseline = np.log(y[4:].mean() / (1 - y[4:].mean()))
    assert_allclose(fit.coef, [baseline, -baseline], atol=1e-4)


@pytest.mark.parametrize("formula", ["event ~ u + f", "event ~ s(u, 4)", "event ~ s(u, k = 8)"])
@pytest.mark.parametrize("maxit", [1, 2])
def test_maxit_bounds_iteration_count(data, formula, maxit):
    with pytest.warns(rf.ModelWarning, match=f"did not converge in {maxit} iteration"):
        assert not rf.glm(formula, data, family="binomial", maxit=maxit).converged


def test_tables_do_not_use_unconverged_fit(data):
    with pytest.warns(rf.ModelWarning):
        fit = rf.glm("event ~ u + f", data, family="binomial", maxit=2)
    with pytest.warns(rf.ModelWarning, match="tests are NaN"):
        assert fit.drop1("Chisq")["Pr(>Chi)"].isna().all()
    with pytest.warns(rf.ModelWarning, match="Model 2 did not converge"):
        assert rf.anova(rf.glm("event ~ u", data, family="binomial"), fit)["Pr(>Chi)"].isna().all()
    with pytest.raises(rf.DataError, match="did not converge"):
        fit.confint()


def test_tables_do_not_use_unconverged_refit(data, monkeypatch):
    fit = rf.glm("event ~ u + f", data, family="binomial")
    monkeypatch.setattr(problem, "DEFAULT_MAX_ITERATIONS", 1)
    monkeypatch.setattr(problem, "MIN_REFIT_ITERATIONS", 1)
    for make_table in (fit.anova, lambda: fit.drop1("Chisq")):
        with pytest.warns(rf.ModelWarning, match="did not converge"):
            assert make_table()["Pr(>Chi)"].isna().all()


def test_zero_weight_row_may_have_invalid_mean(data):
    modified_data = data.assign(u=data.u.where(data.w0 > 0, 1e9))
    actual = rf.glm("cost ~ u", modified_data, family="Gamma", weights="w0")
    expected = rf.glm("cost ~ u", data[data.w0 > 0], family="Gamma", weights="w0")
    assert_allclose(actual.summary().coefficients, expected.summary().coefficients)
    assert_allclose(actual.confint(), expected.confint())


@pytest.mark.parametrize("method", ["REML", "GCV.Cp"])
@pytest.mark.parametrize(("weight_scale", "response_scale"), [(1e6, 1), (1e-6, 1), (1, 1e6), (1, 1e-6)])
@pytest.mark.parametrize("family", ["quasipoisson", "Gamma"])
def test_smoothing_selection_is_invariant_to_units(data, family, weight_scale, response_scale, method):
    scaled = data.assign(w=data.w * weight_scale, cost=data.cost * response_scale)
    actual, expected = (
        rf.gam("cost ~ s(u)", rows, family=family, weights="w", method=method) for rows in (scaled, data)
    )
    assert actual.df_residual == pytest.approx(expected.df_residual, abs=5e-3)


def test_intercept_profile_stays_inside_the_parameter_space():
    x = np.linspace(0, 1, 150)
    y = np.random.default_rng(1).poisson(0.15 + 6 * x)  # The Wald interval of the intercept extends below 0.
    fit = rf.glm("y ~ x", {"x": x, "y": y}, family="poisson('identity')", maxit=100)
    for endpoint in fit.confint().iloc[0]:
        held = optimize.minimize_scalar(
            lambda slope, b=endpoint: -2 * stats.poisson.logpmf(y, b + slope * x).sum(), bounds=(1, 9)
        )
        assert held.fun + 2 * fit.loglik == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-2)


def test_next_start_is_tried_after_an_overflow(monkeypatch):
    data, run_irls = simulate_awkward_data(0, 300), irls._run_irls
    expected = rf.glm("cost ~ skewed", data, family="Gamma('log')").coef

    def overflow_unless_monotone(problem, current, outer, rule):
        if rule is irls.StepRule.LENIENT:
            raise rf.DataError("overflow")
        return run_irls(problem, current, outer, rule)

    monkeypatch.setattr(irls, "_run_irls", overflow_unless_monotone)
    assert rf.glm("cost ~ skewed", data, family="Gamma('log')").coef.tolist() == pytest.approx(expected.tolist(), 1e-4)
