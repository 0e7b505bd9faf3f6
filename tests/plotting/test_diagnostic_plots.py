"""`plot_diagnostics` draws the model's residuals and leverages."""

import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats

import rformula_nl as rf
from rformula_nl.plotting.point_labels import PointLabel
from tests.plotting.artists import get_data_artists


def test_plot_diagnostics_matches_residuals_and_leverages(data):
    fit = rf.lm("y ~ u + v", data)
    errors, quantiles, scale, leverage = (
        np.asarray(get_data_artists(ax)[0].get_offsets()).T for ax in fit.plot_diagnostics()
    )
    assert_allclose(errors, [fit.fitted, fit.residuals()])
    assert_allclose(quantiles, [stats.norm.ppf((np.arange(400) + 0.5) / 400), np.sort(fit.rstandard())])
    assert_allclose(scale[1] ** 2, fit.rstandard().abs())
    assert_allclose(leverage, [fit.hatvalues(), fit.rstandard()])


def compute_envelope_coverage(ax):
    """Return the fraction of the Q-Q plot's points that lie inside its envelope."""
    (envelope,) = (artist for artist in ax.collections if artist.get_gid() == "envelope")
    return envelope.get_paths()[0].contains_points(get_data_artists(ax)[0].get_offsets()).mean()


def test_envelope_accepts_true_family_and_rejects_overdispersion(data):
    data["counts"] = np.random.default_rng(0).negative_binomial(1, 1 / (1 + np.exp(1 + np.sin(5 * data.u))))
    fits = [rf.gam("counts ~ s(u)", data, family=family, method="REML") for family in ("nb", "poisson")]
    correct, overdispersed = (fit.plot_diagnostics()[1] for fit in fits)
    assert_allclose(get_data_artists(correct)[0].get_offsets()[:, 1], np.sort(fits[0].residuals()))
    assert compute_envelope_coverage(correct) > 0.9
    assert compute_envelope_coverage(overdispersed) < 0.2


def test_quasi_family_has_no_envelope(data):
    fit = rf.gam("count ~ s(u)", data, family="quasipoisson", method="REML")
    assert fit.plot_diagnostics()[1].get_xlabel() == "Theoretical quantiles"
    with pytest.raises(rf.DataError, match="quasipoisson"):
        fit.plot_diagnostics(envelope=True)


def test_which_selects_cooks_distance_panels(data):
    fit = rf.lm("y ~ u + v", data)
    stem_ax, leverage_ax = fit.plot_diagnostics(which=[6, 4])
    stem_tops = np.array(get_data_artists(stem_ax)[0].get_segments())[:, 1].T
    assert_allclose(stem_tops, [np.arange(1, 401), fit.cooks_distance()])
    points = np.asarray(get_data_artists(leverage_ax)[0].get_offsets()).T
    assert_allclose(points, [fit.hatvalues() / (1 - fit.hatvalues()), fit.cooks_distance()])
    assert [ax.get_title() for ax in fit.plot_diagnostics(which=2)] == ["Q-Q Residuals"]


@pytest.mark.parametrize("which", [0, 7, [], 1.5, "qq"])
def test_invalid_which_raises(data, which):
    with pytest.raises(rf.DataError, match="which"):
        rf.lm("y ~ u", data).plot_diagnostics(which=which)


@pytest.mark.parametrize(("name", "formula"), [("Auto", "mpg ~ . - name"), ("Boston", "crim ~ medv * nox")])
def test_point_labels_avoid_frame_contours_and_other_labels(name, formula):
    axes = rf.lm(formula, rf.load_dataset(name)).plot_diagnostics(which=range(1, 7))
    axes[0].figure.canvas.draw()
    for ax in axes:
        boxes = [Text.get_window_extent(text) for text in ax.texts if isinstance(text, PointLabel)]
        contours = [ax.transData.transform_path(line.get_path()) for line in ax.lines if line.get_gid() == "cook"]
        assert len(boxes) == 3
        for box in boxes:
            assert ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
            assert box.count_overlaps(boxes) == 1
            assert not any(contour.intersects_bbox(box, filled=False) for contour in contours)
