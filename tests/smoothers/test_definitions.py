"""Smoothers, against their definitions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline

import rformula_nl as rf
from rformula_nl.smoothers.local_regression import LocalRegression
from rformula_nl.smoothers.spline_basis import SplineBasis


@pytest.mark.parametrize("count", [60, 1500])
def test_all_knots_spline_matches_scipy(count):
    """R's penalty has 0.333 for a third, which only the method for up to 1,000 knots follows."""
    x = np.linspace(0, 1, count) ** 1.2
    y = np.sin(7 * x) + np.random.default_rng(0).normal(size=count)
    fit, expected = rf.smooth_spline(x, y, lam=1e-3, all_knots=True), make_smoothing_spline(x, y, lam=1e-3)
    for order in (0, 1):
        assert_allclose(fit.predict(x[:-1] + 1e-4, order), expected(x[:-1] + 1e-4, order), atol=1e-3 * 10**order)


def test_all_knots_spline_matches_default_knots_on_large_data():
    random = np.random.default_rng(1)
    x = random.random(100_000)
    y = np.sin(6 * x) + random.normal(size=len(x))
    all_knots_fit, default_fit = (rf.smooth_spline(x, y, lam=0.05, all_knots=flag) for flag in (True, False))
    assert_allclose(all_knots_fit.bands(n=9), default_fit.bands(n=9), atol=1e-3)


@pytest.mark.parametrize("df", [2, 4, 30])
@pytest.mark.parametrize("count", [400, 1200])
def test_df_is_reached_on_skewed_data(df, count):
    x, y = np.random.default_rng(2).normal(size=(2, count))
    fit = rf.smooth_spline(np.exp(3 * x), y, df=df, all_knots=count > 1000)
    assert fit.hatvalues().sum() == pytest.approx(df, abs=1e-3)


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda data: rf.smooth_spline(data.age, data.y, df=46),
        lambda data: rf.smooth_spline(data.u, data.y, df=1),
        lambda data: rf.gam("y ~ s(size, 8)", data),
        lambda data: rf.gam("y ~ s(u, 0.5)", data),
    ],
)
def test_df_out_of_range_raises(data, fit_model):
    with pytest.raises(rf.DataError, match="df"):
        fit_model(data)


def test_one_smooth_in_a_model_is_the_smoothing_spline(data):
    spline, model = rf.smooth_spline(data.u, data.y, data.w, df=6), rf.lm("y ~ s(u, 5)", data, weights="w")
    assert_allclose(model.bands(), spline.bands(), atol=1e-7)
    assert_allclose(model.hatvalues(), spline.hatvalues(), atol=1e-8)


def test_spline_criterion_ignores_zero_weight_rows(data):
    actual, positive_rows = rf.smooth_spline(data.age, data.y, data.w0), data[data.w0 > 0]
    assert actual.cv_crit == pytest.approx(
        rf.smooth_spline(positive_rows.age, positive_rows.y, positive_rows.w0).cv_crit
    )


@pytest.mark.parametrize("formula", ["y ~ lo(u) + s(v, 3) + f", "y ~ lo(u, v)", "y ~ s(u, 4) + s(v, bs='cr', sp=2)"])
def test_hatvalues_match_response_perturbation(data, formula):
    fit, perturbed = rf.gam(formula, data, weights="w"), data.assign(y=data.y + (data.index == 7))
    assert fit.hatvalues()[7] == pytest.approx(fit.update(data=perturbed).fitted[7] - fit.fitted[7])


def test_standard_errors_of_lo_are_those_of_its_linear_map(data):
    small, new = data.iloc[:60], {"u": [0.2, 0.55], "v": [0, 1]}
    fit = rf.gam("y ~ lo(u, span=0.7) + v", small)
    operator = np.array([fit.update(data=small.assign(y=unit)).predict(new) for unit in np.eye(60)])
    assert_allclose(fit.predict(new, se_fit=True).se_fit, fit.sigma * np.linalg.norm(operator, axis=0))


@pytest.mark.parametrize("surface", ["interpolate", "direct"])
def test_loess_reproduces_a_quadratic(data, surface):
    assert_allclose(rf.loess("I(u^2 - u) ~ u", data, span=0.2, surface=surface).fitted, data.u**2 - data.u, atol=1e-12)


def test_loess_beyond_its_range_warns(data):
    with pytest.warns(rf.ModelWarning, match="NaN"):
        assert rf.loess("y ~ u", data).predict({"u": [0.5, 2]}).isna().tolist() == [False, True]
    with pytest.warns(rf.ModelWarning, match="extrapolated"):
        assert rf.loess("y ~ u", data, surface="direct").predict({"u": [2]}).notna().all()


def test_singular_neighbourhoods_warn_once(data):
    with pytest.warns(rf.ModelWarning, match="Raise span") as caught:
        rf.loess("y ~ size", data, span=0.3)
    assert len(caught) == 1
    with pytest.raises(rf.DataError, match="Raise span"):
        rf.loess("y ~ size", data, span=0.05)


@pytest.mark.filterwarnings("ignore:.*was fitted with 4 df")
def test_s_dispatches_on_arguments_and_method(data):
    def get_summary_sections(formula, **options):
        summary = rf.gam(formula, data, **options).summary()
        return summary.nonparametric is not None, summary.smooth_terms is not None

    assert get_summary_sections("y ~ s(u)") == get_summary_sections("y ~ s(u, 4)", method="REML") == (True, False)
    assert (
        get_summary_sections("y ~ s(u)", method="REML")
        == get_summary_sections("y ~ s(u) + s(v, k=9)")
        == get_summary_sections("y ~ mgcv::s(u)")
        == (False, True)
    )
    assert get_summary_sections("y ~ s(u, 4) + s(v, k=9)") == (True, True)


def test_penalized_smooth_shrinks_to_linear_fit(data):
    line = data.assign(y=data.u + np.resize([1, -1], len(data))[data.u.rank().astype(int) - 1])
    assert_allclose(rf.gam("y ~ s(u)", line, method="REML").fitted, rf.lm("y ~ u", line).fitted, atol=1e-5)


def test_binomial_counts_have_the_aic_of_a_glm(data):
    formula = "cbind(hits, size - hits) ~ {}"
    assert rf.gam(formula.format("s(u, 1)"), data, family="binomial").aic == pytest.approx(
        rf.glm(formula.format("u"), data, family="binomial").aic
    )


def test_spline_model_predicts_without_training_rows():
    x, y = np.random.default_rng(3).normal(size=(2, 20_000))
    fit = rf.smooth_spline(x, y, df=5, nknots=12)
    model, expected = fit._extract_result(), fit.predict(x[:9], se_fit=True)
    curve = model.curve._replace(basis=SplineBasis.from_state(model.curve.basis.get_state()))
    assert len(pickle.dumps(model)) < len(x)
    assert_allclose(curve.predict_values(x[:9]), expected.fit)
    assert_allclose(model.sigma * np.linalg.norm(curve.compute_covariance_root(x[:9]), axis=1), expected.se_fit)


def test_loess_interpolant_predicts_without_training_rows():
    x, y = np.random.default_rng(4).normal(size=(2, 20_000))
    regression = LocalRegression(x[:, None], y, None, 0.75, 2, interpolate=True, normalize=True, robust=True)
    interpolant = regression.create_interpolant()
    targets = regression.scaling.scale_points(x[:9, None])
    assert len(pickle.dumps(interpolant)) < len(x)
    assert_allclose(interpolant.predict_values(targets), regression.surface.fitted[:9])
    assert_allclose(interpolant.predict_variances(targets), regression.initial_surface.predict_variances(targets))
