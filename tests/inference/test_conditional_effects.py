"""Reference curves, derivatives and prediction bands, against calculus."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import rformula_nl as rf

FORMULAS = ["ns(u, 4) * g", "bs(u, 5) + g", "s(u, 4) + g", "lo(u) + g", "s(u, by = g) + g", "te(u, v) + g"]


def differentiate_predictions(fit, rows, scale, step=1e-6):
    lower, upper = (fit.predict(rows.assign(u=rows.u + shift), type=scale) for shift in (-step, step))
    return (upper - lower) / (2 * step)


@pytest.mark.parametrize("scale", ["link", "response"])
@pytest.mark.parametrize("terms", FORMULAS)
def test_differences_and_derivatives_agree_with_predictions(data, terms, scale, tmp_path):
    fit = rf.glm(f"event ~ {terms}", data, family="binomial")
    rf.save_model(fit, tmp_path / "fit")
    rows = pd.DataFrame({"u": [0.1, 0.45, 0.8], "g": "yes", "v": data.v.median()})
    for model in (fit, rf.load_model(tmp_path / "fit")):
        arguments = {"at": rows.u, "fixed": {"g": "yes"}, "type": scale}
        for reference in ({"u": 0.45}, {"g": "no"}):
            expected = fit.predict(rows, type=scale) - fit.predict(rows.assign(**reference), type=scale)
            assert_allclose(model.bands("u", reference=reference, **arguments).fit, expected, atol=1e-12)
        assert_allclose(model.bands("u", deriv=1, **arguments).fit, differentiate_predictions(fit, rows, scale), 1e-6)


def test_ratio_of_linear_term_is_the_exponentiated_wald_interval(data):
    fit = rf.glm("event ~ u + v", data, family="binomial", cluster="site")
    band = fit.bands("v", at=[1, 0], reference={"v": 0}, type="ratio")
    assert_allclose(band[["fit", "lwr", "upr"]], np.exp([[fit.coef["v"], *fit.confint().loc["v"]], [0, 0, 0]]))


def test_difference_of_probabilities_has_delta_method_error(data):
    fit = rf.glm("event ~ v", data, family="binomial")
    rows = np.array([[1, 2.0], [1, 0.0]])
    probabilities = special.expit(rows @ fit.coef)
    gradient = np.array([1, -1]) * probabilities * (1 - probabilities) @ rows
    assert fit.bands(at=[2], reference={"v": 0}).se_fit[0] == pytest.approx(np.sqrt(gradient @ fit.vcov @ gradient))


@pytest.mark.parametrize("order", [1, 2])
def test_derivative_of_transforms_holds_over_nine_decades(order):
    x = np.geomspace(1e-3, 1e6, 200)
    y = np.log(x) + np.random.default_rng(0).normal(size=200)
    fit = rf.lm("y ~ log(x) + offset(sqrt(x) / 1000)", {"x": x, "y": y})
    at = np.array([0.1, 10, 1e3, 1e6])
    band, log_derivative = fit.bands(at=at, deriv=order), [1 / at, -1 / at**2][order - 1]
    root_derivative = [at**-0.5 / 2, -(at**-1.5) / 4][order - 1] / 1000
    assert_allclose(band.fit, fit.coef.iloc[1] * log_derivative + root_derivative, rtol=1e-4)
    assert_allclose(band.se_fit, np.sqrt(fit.vcov.iloc[1, 1]) * np.abs(log_derivative), rtol=1e-4)


def test_derivative_along_dates_is_per_day_up_to_the_boundaries():
    days = np.arange(100.0)
    rows = {"t": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "y": days**2 + np.cos(days)}
    assert_allclose(rf.lm("y ~ bs(t, 3)", rows).bands(deriv=1, n=3).fit, [0, 99, 198], atol=0.05)


def test_derivative_is_nan_where_it_does_not_exist(data):
    band = rf.lm("y ~ sqrt(u) + I(u * (u > 0.5))", data).bands(at=[0, 0.3, 0.5], deriv=1)
    assert band.fit.isna().tolist() == [True, False, True]


def test_derivative_of_difference_is_difference_of_derivatives(data):
    fit = rf.lm("y ~ ns(u, 3) * g", data)
    no, yes = (fit.bands("u", deriv=1, fixed={"g": level}).fit for level in ("no", "yes"))
    assert_allclose(fit.bands("u", deriv=1, fixed={"g": "yes"}, reference={"g": "no"}).fit, yes - no, atol=1e-8)


@pytest.mark.parametrize("function", [rf.lm, rf.loess])
def test_prediction_band_equals_predict(data, function):
    fit = function("y ~ u", data)
    expected = fit.predict({"u": [0.2, 0.7]}, interval="prediction", level=0.8)
    assert_allclose(fit.bands(at=[0.2, 0.7], interval="prediction", level=0.8)[expected.columns], expected)


@pytest.mark.parametrize(
    ("terms", "arguments", "message"),
    [
        ("u", {"reference": {"u": 0.5}, "type": "ratio"}, "identity link"),
        ("u", {"type": "ratio"}, "needs a reference"),
        ("u", {"reference": 0.5}, "reference must be a dict"),
        ("u", {"reference": {"u": [0.1, 0.2]}}, "reference takes one value"),
        ("u", {"deriv": 3}, "deriv"),
        ("u", {"deriv": 1, "interval": "prediction"}, "cannot be combined"),
        ("cut(u, 3)", {"deriv": 1}, "step function"),
        ("u + I(u > 0.5)", {"deriv": 1}, "step function"),
        ("floor(5 * u)", {"deriv": 1}, "step function"),
        ("f", {"deriv": 1}, "is a factor"),
        ("factor(size)", {"deriv": 1}, "is a factor"),
    ],
)
def test_invalid_curve_raises(data, terms, arguments, message):
    with pytest.raises(rf.DataError, match=message):
        rf.lm(f"y ~ {terms}", data).bands(**arguments)


@pytest.mark.parametrize("arguments", [{"deriv": 1}, {"reference": {"u": 0.5}}])
def test_contrast_of_aliased_variable_raises(data, arguments):
    with pytest.warns(rf.ModelWarning, match="Aliased"):
        fit = rf.lm("y ~ u + twice + v", data.assign(twice=2 * data.u))
    with pytest.raises(rf.DataError, match="not estimable"):
        fit.bands("u", **arguments)
    assert_allclose(fit.bands("v", deriv=1).fit, fit.coef["v"])


def test_ratio_plot_has_log_axis_and_marks_the_reference(data):
    fit = rf.glm("event ~ ns(u, 3) * f", data, family="binomial")
    ax = fit.plot("u", reference={"u": 0.5}, type="ratio")
    assert ax.get_yscale() == "log"
    assert ax.get_ylabel() == "Odds ratio of event\nagainst u = 0.5"
    assert [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "D"] == [[[0.5, 1.0]]]
    legend = fit.plot("u", by="f", reference={"f": "low"}).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["mid", "high"]


@pytest.mark.slow
@pytest.mark.parametrize("simultaneous", [False, True])
@pytest.mark.parametrize("arguments", [{"reference": {"x": 0.0}}, {"deriv": 1}], ids=str)
def test_bands_cover_the_true_curve(arguments, simultaneous):
    generator, at, covered = np.random.default_rng(0), np.linspace(-0.9, 0.9, 10), []
    truth = at**2 + at if "reference" in arguments else 2 * at + 1
    for _ in range(300):
        x = generator.uniform(-1, 1, 400)
        fit = rf.glm("y ~ bs(x, 4)", {"x": x, "y": generator.poisson(np.exp(x**2 + x))}, family="poisson")
        band = fit.bands(at=at, type="link", simultaneous=simultaneous, **arguments)
        is_inside = (band.lwr < truth) & (truth < band.upr)
        covered.append(is_inside.all() if simultaneous else is_inside.mean())
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("term", ["ns(u, 5)", "rcs(u)", "s(u, bs = 'cr')", "s(u, 6)", "lo(u, span = 0.3)"])
@pytest.mark.filterwarnings("ignore:.*(k may be too small|extrapolated)")
def test_derivative_resolves_close_knots_of_skewed_variable(term):
    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"u": np.exp(3 * generator.normal(size=1500))})
    fit = rf.glm(f"y ~ {term}", rows.assign(y=np.log(rows.u) + generator.normal(size=1500)))
    at = pd.DataFrame({"u": [0.05, 0.3, 1.2, 50]})
    assert_allclose(fit.bands(at=at.u, deriv=1).fit, differentiate_predictions(fit, at, "link", at.u * 1e-3), rtol=1e-4)
    expected = differentiate_predictions(fit, rows, "link", rows.u * 1e-3).mean()
    assert fit.estimate_slopes().estimate[0] == pytest.approx(expected, rel=1e-4)


def test_second_derivative_at_one_point_of_a_transform_that_is_zero_at_the_medians(data):
    fit = rf.lm("y ~ I(u^3 * z)", data.assign(z=1.0 * (data.v > 1)))
    assert fit.bands("u", at=[0.3], fixed={"z": 1}, deriv=2).fit[0] == pytest.approx(1.8 * fit.coef.iloc[1], rel=1e-4)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("terms", ["poly(year, 3, raw = TRUE)", "year + I(year^2) + I(year^3)"])
@pytest.mark.filterwarnings("ignore:Nearly aliased")
def test_derivative_of_raw_powers_equals_that_of_orthogonal_polynomial(wage, terms, order):
    actual, expected = (rf.lm(f"wage ~ {text}", wage).bands(n=5, deriv=order) for text in (terms, "poly(year, 3)"))
    assert_allclose(actual, expected, atol=1e-3)
