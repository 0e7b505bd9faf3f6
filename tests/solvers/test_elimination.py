"""Eliminating a factor's levels gives the results of the dense factorization."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.inference import variance_tests
from rformula_nl.linalg import block_matrix
from rformula_nl.linalg.split_matrix import SplitMatrix
from rformula_nl.solvers import elimination, penalized_fit, penalties
from rformula_nl.terms import factor_smooth

pytestmark = pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")


def simulate_groups(seed, row_count=900, level_count=80):
    """Sorted rows, Zipf-sized levels with a reference of one row, an outlier, skew, and a level of weight zero."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, level_count)
    codes = np.sort(
        np.r_[:level_count, 1 + random.choice(level_count - 1, row_count - level_count, p=shares / sum(shares))]
    )
    x, z, crossed = random.random(row_count), random.lognormal(size=row_count), random.integers(4, size=row_count)
    intercepts, slopes, covariate = random.normal(size=(3, level_count))[:, codes]
    eta = np.sin(5 * x) + 0.4 * intercepts + slopes * (x - 0.5) + 0.2 * crossed
    weights = random.choice([0, 1, 1, 1, 3], row_count) * (codes != 9)
    weights[0], z[50] = 1, 300
    columns = {"x": x, "z": z, "time": 1.7e9 + 1e5 * z, "covariate": covariate, "w": weights}
    factors = {"g": codes, "h": crossed, "parent": codes // 4}
    return pd.DataFrame(columns | {name: pd.Categorical(values) for name, values in factors.items()}).assign(
        y=eta + random.normal(size=row_count) / 2,
        count=1 + random.poisson(np.exp(eta)),
        cost=random.gamma(3, np.exp(eta)),
    )


def force_elimination(monkeypatch):
    for setting in [
        (elimination, "MIN_PENALIZED_COLUMNS", 10),
        (elimination, "MIN_UNPENALIZED_COLUMNS", 10),
        (block_matrix, "MAX_DENSE_COLUMNS", 8),
        (block_matrix, "MAX_DENSE_FILL_RATIO", 0),
        (block_matrix, "MAX_BLOCK_ROWS", 400),
        (factor_smooth, "MAX_DENSE_TRANSFORM_CELLS", 0),
        (penalties, "MAX_DENSE_FUNCTIONALS", 0),
        (penalized_fit, "MAX_UPDATE_RANK", 20),
    ]:
        monkeypatch.setattr(*setting)


def is_eliminated(fit):
    return isinstance(fit._model.solution.covariance_root, SplitMatrix)


def compute_outputs(fit, data):
    outputs = {
        "coef": fit.coef,
        "vcov": fit.vcov,
        "aic": fit.aic,
        "hatvalues": fit.hatvalues(),
        "predict": fit.predict(data[::7], se_fit=True),
        "terms": fit.predict(data[::30], type="terms", se_fit=True),
        "derivative": fit.bands("x", deriv=1, n=5)[["fit", "se_fit"]],
        "robust": fit.summary(cov="HC1").coefficients.iloc[:, :2],
        "anova": fit.anova(),
    }
    if fit._model.design.has_penalized_smooths:
        return outputs | {"smooths": fit.summary().smooth_terms, "edf": fit.edf, "anova": 0}
    return outputs | {"drop1": fit.drop1(), "robust anova": fit.update(cov="HC0").anova().iloc[:1]}


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("y ~ ns(x, 3) + time + g + h", {}),
        ("y ~ 0 + g + x", {}),
        ("y ~ z + I(2 * z) + g:x + h:z", {}),
        ("y ~ x + g + covariate + z", {}),
        ("y ~ s(x, 4) + g", {}),
        ("y ~ lo(x) + g", {}),
        ("count ~ poly(x, 3) + g", {"family": "poisson"}),
        ("y ~ g + s(x)", {"method": "ML"}),
        ("cost ~ g + s(x, bs = 'cs')", {"family": "Gamma('log')", "method": "GCV.Cp"}),
        ("y ~ time + s(x) + s(g, bs = 're')", {"method": "REML"}),
        ("y ~ s(x) + I(z > 1) + I(z <= 1) + s(g, bs = 're')", {"method": "GCV.Cp"}),
        ("y ~ s(x) + s(g, bs = 're') + s(g, x, bs = 're') + s(h, bs = 're')", {"method": "ML"}),
        ("y ~ te(x, covariate, k = 3, bs = 'cs') + s(g, bs = 're') + s(parent, bs = 're')", {"method": "REML"}),
        ("y ~ s(x) + s(x, parent, bs = 'fs', k = 4)", {"method": "REML"}),
        ("count ~ s(x) + s(g, bs = 're')", {"family": "poisson", "method": "GCV.Cp"}),
        ("cost ~ s(x) + s(g, bs = 're')", {"family": "gaussian('log')", "method": "REML"}),
        ("y ~ x + s(g, bs = 're')", {"family": "scat", "method": "REML"}),
    ],
)
def test_elimination_matches_dense_fit(formula, arguments, monkeypatch):
    data = simulate_groups(len(formula))
    fit = rf.glm(formula, data, weights="w", **arguments)
    expected = compute_outputs(fit, data)
    assert not is_eliminated(fit)
    force_elimination(monkeypatch)
    fit = rf.glm(formula, data, weights="w", **arguments)
    assert is_eliminated(fit)
    for name, values in compute_outputs(fit, data).items():
        assert_allclose(values, expected[name], rtol=1e-6, atol=1e-7, err_msg=name)


def test_covariate_before_its_factor_keeps_its_coefficient(monkeypatch):
    data = simulate_groups(0)
    expected = rf.lm("y ~ covariate + g", data).coef
    force_elimination(monkeypatch)
    assert_allclose(rf.lm("y ~ covariate + g", data).coef, expected, rtol=1e-9)
    assert expected.isna().tolist() == [False] * 80 + [True]


@pytest.mark.parametrize(
    "terms",
    [
        "s(x) + s(g, bs = 're')",
        "covariate + s(x, k = 5) + s(g, bs = 're') + s(h, bs = 're')",
        "x + s(g, bs = 're') + s(g, x, bs = 're')",
        "x + s(g, bs = 're') + s(parent, bs = 're')",
        "x + s(x, parent, bs = 'fs', k = 4) + s(parent, z, bs = 're')",
    ],
)
@pytest.mark.parametrize("signal", [0.0, 0.25])
def test_block_spectrum_matches_all_eigenvalues(terms, signal, monkeypatch):
    data = simulate_groups(1, 2500, 300)
    data["y"] = signal * data.y + np.random.default_rng(2).normal(size=len(data)) / 2
    force_elimination(monkeypatch)
    tables = []
    for order in (np.inf, 0):
        monkeypatch.setattr(variance_tests, "MAX_DENSE_ORDER", order)
        tables.append(rf.gam(f"y ~ {terms}", data, weights="w", method="REML").summary().smooth_terms)
    assert_allclose(*(table.assign(**{"p-value": np.log(table["p-value"])}) for table in tables), rtol=1e-4)


def test_random_effect_beyond_the_column_limit_matches_anova_estimates(tmp_path):
    """In a balanced one-way layout, REML's variances and predictions have closed forms."""
    level_count, size, random = 12_000, 3, np.random.default_rng(0)
    y = random.normal(size=(level_count, 1)) + random.normal(size=(level_count, size))
    data = pd.DataFrame({"y": y.ravel(), "g": pd.Categorical(np.repeat(np.arange(level_count), size))})
    fit = rf.gam("y ~ s(g, bs = 're')", data, method="REML")
    means, within = y.mean(axis=1), y.var(axis=1, ddof=1).mean()
    between = means.var(ddof=1) - within / size
    assert_allclose(fit.gam_vcomp()["std.dev"] ** 2, [between, within], rtol=1e-6)
    assert_allclose(fit.coef.iloc[1:], between / means.var(ddof=1) * (means - y.mean()), atol=1e-6)
    assert fit.summary().coefficients.iloc[0, 1] == pytest.approx(means.std(ddof=1) / np.sqrt(level_count))
    assert fit.summary().smooth_terms["Ref.df"].iloc[0] == level_count - 1
    rf.save_model(fit, tmp_path / "model.zip")
    assert_allclose(
        rf.load_model(tmp_path / "model.zip").predict(data[:9], se_fit=True), fit.predict(data[:9], se_fit=True)
    )
    with pytest.raises(rf.DataError, match="limited to models of 10,000 columns"):
        _ = fit.vcov


def test_factor_beyond_the_column_limit_matches_within_regression():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(60_000, 2)), columns=["x", "y"]).assign(g=np.arange(60_000) % 20_000)
    data["covariate"] = np.sqrt(data.g + 1)
    x, y = (data[["x", "y"]] - data.groupby("g")[["x", "y"]].transform("mean")).to_numpy().T
    slope = x @ y / (x @ x)
    error = np.sqrt(np.sum((y - slope * x) ** 2) / (60_000 - 20_001) / (x @ x))
    fit = rf.lm("y ~ x + factor(g) + covariate", data)
    assert_allclose(fit.summary().coefficients.loc["x"].iloc[:2], [slope, error], rtol=1e-9)
    assert fit.coef.index[fit.coef.isna()].tolist() == ["covariate"]
    assert fit.test_hypothesis("x = 0")["F value"].iloc[0] == pytest.approx((slope / error) ** 2)
    for needs_square_matrix in (lambda: fit.contrasts, lambda: rf.regsubsets("y ~ factor(g)", data)):
        with pytest.raises(rf.DataError, match="limited to models of 10,000 columns"):
            needs_square_matrix()
    with pytest.raises(rf.DataError, match="constant within its levels"):
        rf.lm("y ~ x + covariate + factor(g)", data)
