"""`plot` draws the model's values."""

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.plotting.artists import get_curves, get_data_artists


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda data: rf.lm("y ~ bs(u, 5)", data),
        lambda data: rf.glm("count ~ s(u, 3)", data, family="poisson"),
        lambda data: rf.loess("y ~ u", data),
        lambda data: rf.smooth_spline(data.u, data.y),
    ],
)
def test_plot_matches_bands_and_observations(data, fit_model):
    fit = fit_model(data)
    ax = fit.plot(multiplier=2)
    x, y = get_curves(ax)[0].get_data()
    band = fit.bands(at=x, multiplier=2)
    assert_allclose(y, band.fit)
    band_limits = pd.DataFrame(next(c for c in ax.collections if c.get_gid() is None).get_paths()[0].vertices).groupby(
        0
    )[1]
    assert_allclose([band_limits.min(), band_limits.max()], [band.lwr, band.upr])
    assert_allclose(get_data_artists(ax)[0].get_offsets()[:, 0], data.u)


def test_plot_draws_discontinuities_as_vertical_lines(data):
    x, y = get_curves(rf.lm("y ~ cut(u, 4) + I(u > 0.6)", data).plot())[0].get_data()
    is_discontinuity = np.abs(np.diff(y)) > 1e-9
    assert is_discontinuity.sum() == 4
    assert np.diff(x)[is_discontinuity].max() < 1e-12


def test_plot_marks_knots(data):
    ax = rf.lm("y ~ ns(u, 3)", data).plot(knots=True)
    assert_allclose([line.get_xdata()[0] for line in ax.lines if line.get_gid() == "knot"], rf.ns(data.u, 3).knots)


def test_plot_draws_rugs_for_binary_response(data):
    ax = rf.glm("g ~ u", data, family="binomial").plot()
    for rug, level in zip(get_data_artists(ax), ["no", "yes"], strict=True):
        assert_allclose(rug.get_xdata(), data.u[data.g == level])
    assert ax.get_ylabel() == "P(g = yes)"


def test_plot_by_draws_predictions_for_each_level(data):
    fit = rf.lm("y ~ ns(u, 3) * f", data)
    lines = get_curves(fit.plot(by="f"))
    assert [line.get_label() for line in lines] == ["low", "mid", "high"]
    for line in lines:
        assert_allclose(line.get_ydata(), fit.predict({"u": line.get_xdata(), "f": line.get_label()}))


def test_plot_overlay_draws_observations_once_and_preserves_rcparams(data):
    with mpl.rc_context({"axes.prop_cycle": mpl.cycler(color=["red", "green"])}):
        original_params, ax = dict(mpl.rcParams), plt.subplots()[1]
        assert rf.loess("y ~ u", data).plot(ax=rf.lm("y ~ u", data).plot(ax=ax), label="local") is ax
        assert dict(mpl.rcParams) == original_params
    assert [(line.get_label(), line.get_color()) for line in get_curves(ax)] == [("u", "red"), ("local", "green")]
    assert len(get_data_artists(ax)) == 1


def test_plot_subsamples_points_and_retains_outliers():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    y[123] = 40
    drawn_points = get_data_artists(rf.lm("y ~ x").plot())[0].get_offsets()
    assert len(drawn_points) < 20_000
    assert [x[123], 40] in drawn_points.tolist()


def test_plot_escapes_mathtext_in_labels(data):
    labelled_data = pd.DataFrame({"$y^$": data.y, "a_b $\\x$": data.u, "k": np.where(data.flag, "_low", "$\\bad$")})
    fit = rf.lm("`$y^$` ~ .", labelled_data)
    ax = fit.plot(by="k")
    for figure in (ax.figure, fit.plot_terms()[0].figure):
        figure.canvas.draw()
    assert [text.get_text().strip().replace("\\$", "$") for text in ax.get_legend().get_texts()] == ["_low", "$\\bad$"]


def test_plot_draws_durations_in_days(data):
    data = data.assign(t=pd.to_timedelta(data.age, "D"))
    for model in (rf.lm("y ~ t", data), rf.smooth_spline(data.t, data.y, df=3)):
        assert_allclose(model.plot().lines[0].get_xdata()[[0, -1]], [data.age.min(), data.age.max()])
