"""glmnet and step: optimality conditions, awkward data, errors, plots and saving."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rformula_nl as rf
from rformula_nl.solvers import lasso
from tests.solvers.test_irls import simulate_awkward_data


def simulate_wide_data():
    x = np.random.default_rng(0).normal(size=(30, 80))
    x[:, 5], x[:, 6] = 2.0, x[:, 0]
    return pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] - x[:, 1] + x[:, 79] / 3)


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("I(y > 0)", "binomial")])
def test_wide_path_with_constant_and_repeated_columns_is_optimal(response, family, alpha):
    rows = simulate_wide_data()
    path = rf.glmnet(f"{response} ~ .", rows, family=family, alpha=alpha)
    y, lam = (rows.y, rows.y > 0)[family == "binomial"].astype(float), path.lam[-1]
    assert path.coef(lam)["x5"] == 0
    x = rows.drop(columns=["y", "x5"])
    slopes = path.coef(lam)[x.columns] * x.std(ddof=0)
    gradient = stats.zscore(x.to_numpy()).T @ (y - path.predict(s=lam, type="response")) / len(y)
    gradient -= lam * (1 - alpha) * slopes / (y.std(ddof=0) if family == "gaussian" else 1)
    assert_allclose(gradient[slopes != 0], lam * alpha * np.sign(slopes[slopes != 0]), atol=1e-6)
    assert (np.abs(gradient) <= lam * alpha + 1e-6).all()


@pytest.mark.parametrize(("response", "family"), [("cost", "gaussian"), ("count", "poisson")])
def test_coordinate_descent_alone_gives_the_same_path(response, family, monkeypatch):
    rows, arguments = simulate_awkward_data(0, 500), {"family": family, "alpha": 0.9, "penalty_factor": {"x": 0}}
    formula = f"{response} ~ bs(skewed, 4) + x + level"
    expected = rf.glmnet(formula, rows, weights="w", nlambda=20, **arguments)
    monkeypatch.setattr(lasso, "_solve_with_signs", lambda *_: None)
    actual = rf.glmnet(formula, rows[::-1], weights="w", nlambda=20, **arguments)
    assert_allclose(actual.predict(rows), expected.predict(rows), atol=1e-4)


def test_exact_fit_at_zero_is_least_squares(data):
    path, expected = rf.glmnet("y ~ u * f", data, alpha=0), rf.lm("y ~ u * f", data).coef
    assert_allclose(path.coef(0, exact=True), expected)
    with pytest.warns(rf.ModelWarning, match="below the path"):
        assert_allclose(path.coef(0), path.coef().iloc[:, -1])


def test_path_survives_saving_and_pickling(data, tmp_path):
    result = rf.cv_glmnet("g ~ ns(u, 3) + f + incomplete", data, family="binomial", seed=1, nlambda=20)
    rf.save_model(result, tmp_path / "path")
    for restored in (rf.load_model(tmp_path / "path"), pickle.loads(pickle.dumps(result))):
        assert repr(restored) == repr(result)
        assert_allclose(restored.predict(data, "lambda.min"), result.predict(data, "lambda.min"))
        assert restored.predict(data, type="class").isna().equals(data.incomplete.isna())
        assert [line.get_xdata()[0] for line in restored.plot().lines[1:]] == [result.lambda_min, result.lambda_1se]
        assert len(restored.glmnet_fit.plot("norm").lines) == result.df.max()
    with pytest.raises(rf.DataError, match="training rows"):
        rf.load_model(tmp_path / "path").predict()


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("I(u == max(u)) ~ v + f", {"family": "binomial"}, r"fold \d+ of 10: The response has the same outcome"),
        ("cost ~ v", {"family": "Gamma"}, "takes the families"),
        ("y ~ s(u, 4)", {}, "no smooths"),
        ("y ~ I(0 * u)", {}, "nothing to shrink"),
        ("y ~ u", {"alpha": 2}, "alpha"),
        ("y ~ u", {"lam": [-1]}, "at least 0"),
        ("y ~ u", {"penalty_factor": {"v": 0}}, "not among"),
        ("y ~ u", {"type_measure": "class"}, "binomial"),
        ("y ~ u", {"foldid": np.arange(400) % 2}, "at least 3 folds"),
    ],
)
def test_invalid_path_raises(data, formula, arguments, message):
    with pytest.raises(rf.DataError, match=message):
        rf.cv_glmnet(formula, data, seed=1, **arguments)


def test_step_keeps_the_rows_and_prints_its_candidates(data, capsys):
    start = rf.lm("y ~ ns(u, 3) + f + incomplete", data)
    chosen = rf.step(start, k=8)
    assert (chosen.formula, chosen.nobs) == ("y ~ ns(u, 3) + f", start.nobs)
    assert "- incomplete" in capsys.readouterr().out
    with pytest.raises(rf.DataError, match="lack a value in"):
        rf.step(rf.lm("y ~ u", data), "~ . + incomplete")


def test_bca_by_jackknife_matches_scipy(data):
    x = data["skew"].to_numpy()
    result = rf.boot(x, lambda x, rows: x[rows].mean(), 399, seed=1)
    replicates = type("Result", (), {"bootstrap_distribution": result.t})
    expected = stats.bootstrap([x], np.mean, n_resamples=0, bootstrap_result=replicates, confidence_level=0.8)
    assert_allclose(result.confint(0.8, "bca").iloc[0], expected.confidence_interval, rtol=2e-3)
    assert result.plot()[0].lines[0].get_xdata()[0] == result.t0


def test_penalty_factor_of_a_term_can_have_a_value_per_column():
    wage = rf.load_dataset("Wage")[:400]

    def fit_path(penalty_factor):
        return rf.glmnet("wage ~ education + age", wage, penalty_factor=penalty_factor).coef()

    assert fit_path({"education": [0, 1, 2, 1]}).equals(fit_path([0, 1, 2, 1, 1]))
    with pytest.raises(rf.DataError, match="2 values for 'education'; expected 1 or 4"):
        fit_path({"education": [0, 1]})


def test_saved_glmnet_fit_is_the_path_alone(tmp_path):
    path = rf.cv_glmnet("wage ~ year + age", rf.load_dataset("Wage")[:400], seed=1).glmnet_fit
    rf.save_model(path, tmp_path / "path")
    assert rf.load_model(tmp_path / "path").coef().equals(path.coef())
