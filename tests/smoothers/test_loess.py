"""Properties of loess and lo(), and agreement between the branches of their implementation."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.smoothers import interpolation, kd_tree, local_fits, loess_surface
from rformula_nl.smoothers.interpolation import build_interpolation_matrix
from rformula_nl.terms import local_regression as local_term

FORMULAS = ["y ~ skew", "y ~ age + skew", "y ~ size + age + u", "y ~ u + v + hour + skew"]
SURFACES = ["interpolate", "direct"]


def collect_loess_outputs(fit, newdata):
    predictions = fit.predict(newdata, se_fit=True)
    return np.r_[fit.fitted.sort_index(), predictions.fit, predictions.se_fit, fit.sigma, fit.trace_hat, fit.enp]


def compute_smoother_matrix(fit, data):
    return np.column_stack([fit(data.assign(y=unit)).fitted for unit in np.eye(len(data))])


@pytest.mark.parametrize("family", ["gaussian", "symmetric"])
@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("formula", FORMULAS[:3])
def test_loess_ignores_row_order_and_zero_weight_responses(data, formula, surface, family):
    modified = data.assign(y=data.y.where(data.w0 > 0, 1e200)).sample(frac=1, random_state=0)
    expected, actual = (
        collect_loess_outputs(
            rf.loess(formula, modified_data, span=0.4, weights="w0", surface=surface, family=family), data[:20]
        )
        for modified_data in (data, modified)
    )
    assert_allclose(actual, expected, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("term", ["lo(age)", "lo(size, age, span = 0.3)", "lo(size, age, hour, degree = 2)"])
def test_lo_ignores_row_order_and_zero_weight_responses(data, term):
    modified = data.assign(y=data.y.where(data.w0 > 0, 1e6)).sample(frac=1, random_state=0)
    expected, actual = (rf.gam(f"y ~ {term} + f", modified_data, weights="w0") for modified_data in (data, modified))
    assert_allclose(actual.predict(data, se_fit=True), expected.predict(data, se_fit=True), atol=1e-8)


def test_zero_weight_rows_do_not_deflate_sigma():
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.normal(size=(4000, 3)), columns=["a", "b", "y"])
    assert rf.loess("y ~ a + b", data, weights=np.arange(4000) % 2).sigma == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "constants",
    [
        {"_TILE_SIZE": 900, "_MAX_TILE_POINTS": 150, "_BLOCK_ROWS": 200, "_BLOCK_SIZE": 5000},
        {"_MAX_DENSE_SIZE": 0, "_MAX_DENSE_RATIO": 0},
        {"_MAX_DENSE_SIZE": 10**9},
        {"_MIN_GRAM_RCOND": 2.0},
        {"_MIN_GRAM_RCOND": 2.0, "_MAX_IMPLICIT_CONDITION": 0.0},
    ],
    ids=["small blocks", "sparse", "dense", "SVD", "explicit operator"],
)
@pytest.mark.parametrize(("formula", "surface"), [*((f, "interpolate") for f in FORMULAS), (FORMULAS[1], "direct")])
def test_loess_branches_agree(data, monkeypatch, formula, surface, constants):
    modified_data = data.sort_values("skew")
    expected = collect_loess_outputs(rf.loess(formula, modified_data, weights="w0", surface=surface), data[:20])
    for name, value in constants.items():
        (owner,) = (module for module in (interpolation, local_fits, loess_surface) if hasattr(module, name))
        monkeypatch.setattr(owner, name, value)
    actual = collect_loess_outputs(rf.loess(formula, modified_data, weights="w0", surface=surface), data[:20])
    assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)


def test_lo_explicit_operator_matches_normal_equations(data, monkeypatch):
    expected = rf.gam("y ~ lo(u, skew) + f", data, weights="w0").predict(data, se_fit=True)
    monkeypatch.setattr(local_fits, "_MIN_GRAM_RCOND", 2.0)
    monkeypatch.setattr(local_fits, "_MAX_IMPLICIT_CONDITION", 0.0)
    assert_allclose(rf.gam("y ~ lo(u, skew) + f", data, weights="w0").predict(data, se_fit=True), expected, atol=1e-9)


# With 60 rows, two predictors have fewer vertex coefficients than points at span 1.5, and more at span 0.5.
@pytest.mark.parametrize(
    ("formula", "span", "surface"),
    [
        ("y ~ u + v", 1.5, "interpolate"),
        ("y ~ u + v", 0.5, "interpolate"),
        ("y ~ u + v + size", 0.9, "interpolate"),
        ("y ~ u + v", 0.5, "direct"),
        ("y ~ u + outlying", 0.5, "interpolate"),
        ("y ~ u + outlying", 0.5, "direct"),
    ],
)
def test_loess_statistics_match_smoother_matrix(data, formula, span, surface):
    modified_data = data[:60].assign(outlying=np.r_[1e5, data.v[1:60]])

    def fit_loess(table):
        return rf.loess(formula, table, span=span, surface=surface, weights="w")

    fit, matrix = fit_loess(modified_data), compute_smoother_matrix(fit_loess, modified_data)
    assert_allclose([fit.trace_hat, fit.enp], [np.trace(matrix), np.sum(matrix**2)], rtol=1e-7)
    assert_allclose(fit.predict(se_fit=True).se_fit, fit.sigma * np.sqrt(matrix**2 @ (1 / modified_data.w)), rtol=1e-6)


def test_singular_neighbourhoods_fit_group_means(data):
    """Every neighbourhood of span 2 holds both values of x, which a rank-deficient quadratic interpolates."""
    modified_data = data.assign(x=data.flag.astype(float))
    with pytest.warns(rf.ModelWarning, match="too few distinct points"):
        fit = rf.loess("y ~ x", modified_data, span=2, surface="direct")
    assert_allclose(fit.fitted, modified_data.groupby("x").y.transform("mean"))
    assert fit.trace_hat == pytest.approx(2)


@pytest.mark.parametrize("predictors", [["u"], ["u", "v"], ["u", "v", "hour"], ["u", "v", "hour", "skew"]])
def test_interpolation_reproduces_additive_quadratics(data, predictors):
    modified_data = data.assign(y=(data[predictors] ** 2 - data[predictors]).sum(axis=1))
    assert_allclose(
        rf.loess("y ~ " + " + ".join(predictors), modified_data, span=0.4).fitted, modified_data.y, atol=1e-9
    )


def test_lo_of_degree_two_reproduces_a_product(data):
    expected, actual = (rf.gam(f"{response} ~ lo(u, v, degree = 2)", data) for response in ("y", "I(y + u * v)"))
    assert_allclose(actual.fitted, expected.fitted + data.u * data.v, atol=1e-9)


def test_blended_surface_is_continuous_across_cells():
    generator = np.random.default_rng(1)
    points = np.unique(generator.exponential(size=(500, 2)), axis=0)
    tree = kd_tree.build_kd_tree(points, 0.2, "loess")
    coefficients = generator.normal(size=3 * len(tree.vertices))
    is_split = np.isfinite(tree.split_values)
    for axis, split_value in zip(tree.split_axes[is_split], tree.split_values[is_split], strict=True):
        below, above = (np.where(np.arange(2) == axis, split_value + offset, points) for offset in (0, 1e-10))
        expected, actual = (build_interpolation_matrix(tree, side).multiply(coefficients) for side in (below, above))
        assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("tie_rule", ["loess", "lo"])
@pytest.mark.parametrize("dimension", [1, 2, 4])
def test_leaves_contain_their_points(dimension, tie_rule):
    points = np.random.default_rng(2).poisson(9, size=(700, dimension)).astype(float)
    points = points[np.lexsort(points.T[::-1])]
    tree = kd_tree.build_kd_tree(points, 0.2, tie_rule)
    leaves = tree.find_leaves(points)
    assert np.isinf(tree.split_values[leaves]).all()
    assert (tree.vertices[tree.corners[0, leaves]] <= points).all()
    assert (points <= tree.vertices[tree.corners[-1, leaves]]).all()


def test_lo_of_discrete_predictors_matches_r():
    # summary(gam(wage ~ lo(year, age, span = 0.5) + education, data = Wage))
    fit = rf.gam("wage ~ lo(year, age, span = 0.5) + education", rf.load_dataset("Wage"))
    assert fit.df_residual == pytest.approx(2987.234978, abs=1e-5)
    assert fit.summary().nonparametric["Npar F"].dropna().round(2).tolist() == [23.23]


def test_lo_refuses_too_many_columns(data, monkeypatch):
    monkeypatch.setattr(local_term, "MAX_COLUMN_COUNT", 50)
    with pytest.raises(rf.DataError, match="the limit is 50"):
        rf.gam("y ~ lo(u, v, span = 0.2)", data)


def test_loess_bands_of_two_predictors_match_predictions(data):
    fit = rf.loess("y ~ u + v", data, family="sym", surface="int")
    bands = fit.bands("u", n=7, fixed={"v": 0.5}, simultaneous=True)
    expected = fit.predict({"u": bands.u, "v": [0.5] * 7}, interval="confidence")
    assert_allclose(bands.fit, expected.fit)
    assert (bands.upr.to_numpy() > expected.upr.to_numpy()).all()


@pytest.mark.parametrize("fit", [lambda data: rf.loess("y ~ u", data), lambda data: rf.smooth_spline(data.u, data.y)])
def test_simultaneous_bands_refuse_too_many_points(data, fit):
    with pytest.raises(rf.DataError, match="at most 5,000 points; got 5,001"):
        fit(data).bands(n=5001, simultaneous=True)


def test_loess_predicts_for_a_row_series(data):
    fit = rf.loess("y ~ u", data)
    assert_allclose(fit.predict(data[["u", "v"]].iloc[3]), [fit.fitted[3]])


def test_loess_plot_of_two_predictors_draws_the_surface(data):
    fit = rf.loess("y ~ u + v", data)
    x, y = fit.plot("u", fixed={"v": 0.5}, data=False, ax=Figure().subplots()).lines[0].get_data()
    assert_allclose(y, fit.predict({"u": x, "v": np.full(len(x), 0.5)}))
