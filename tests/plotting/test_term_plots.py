"""`plot_terms` draws each term's partial effect."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.plotting.artists import get_curves, get_data_artists


def test_plot_terms_matches_centered_term_predictions(data):
    fit = rf.gam("y ~ s(u, 4) + f + lo(v, hour)", data)
    smooth, levels, surface = fit.plot_terms(residuals=True)
    x, y = get_curves(smooth)[0].get_data()
    terms = fit.predict(type="terms")
    assert_allclose(y, fit.predict({"u": x, "f": "low", "v": 0, "hour": 9}, type="terms").iloc[:, 0])
    assert_allclose(smooth.collections[-1].get_offsets()[:, 1], terms.iloc[:, 0] + fit.residuals())
    assert_allclose(get_curves(levels)[0].get_ydata(), terms["f"].groupby(data.f, observed=True).mean())
    contours = surface.collections[0].levels
    assert contours[0] <= terms.iloc[:, 2].min() < terms.iloc[:, 2].max() <= contours[-1]
    assert len(fit.plot()) == 3


def test_random_effect_has_qq_plot(data):
    fit = rf.gam("y ~ s(site, bs='re')", data, method="REML")
    (ax,) = fit.plot_terms()
    assert_allclose(get_data_artists(ax)[0].get_offsets()[:, 1], np.sort(fit.coef.iloc[1:]))
    assert "s01" in [text.get_text() for text in ax.texts]


def test_surface_has_panel_for_each_level_and_column(data):
    fit = rf.gam("y ~ g + te(u, v, by=g, k=4)", data, method="REML")
    axes = fit.plot_terms("u", surface=["fit", "se_fit"])
    assert [ax.get_title() for ax in axes] == ["g = no", "g = no", "g = yes", "g = yes"]
    assert len(get_data_artists(axes[2])[0].get_offsets()) == (data.g == "yes").sum()
    u, v = np.meshgrid(*(np.linspace(data[name].min(), data[name].max(), 40) for name in "uv"))
    expected = fit.predict({"u": u.ravel(), "v": v.ravel(), "g": "yes"}, type="terms", se_fit=True)
    for ax, column in zip(axes[2:], ["fit", "se_fit"], strict=True):
        assert_allclose(ax.collections[0].zmax, expected[column, "te(u,v):gyes"].max())
    with pytest.raises(rf.DataError, match="surface"):
        fit.plot_terms(surface="se")


def test_third_variable_is_sliced_with_and_without_rows(data, tmp_path):
    fit = rf.gam("y ~ te(u, v, age, k=3)", data, method="REML")
    quantiles = data.age.quantile([0.1, 0.5, 0.9], interpolation="nearest")
    axes = fit.plot_terms()
    assert [ax.get_title() for ax in axes] == [f"age = {value}" for value in quantiles]
    assert_allclose(axes[0].collections[0].levels, axes[2].collections[0].levels)
    rf.save_model(fit, tmp_path / "model.rfm")
    assert (
        rf.load_model(tmp_path / "model.rfm").plot_terms()[1].get_title()
        == f"age = {(data.age.min() + data.age.max()) / 2:g}"
    )


@pytest.mark.parametrize(
    ("term", "factor"),
    [("s(u, site, bs='fs', k=5)", "site"), ("s(f, u, bs='sz', k=5)", "f"), ("te(f, u, bs=c('re', 'cr'))", "f")],
)
def test_factor_smooth_has_curve_for_each_level(data, term, factor):
    fit = rf.gam(f"y ~ {term}", data, method="REML")
    (ax,) = fit.plot_terms()
    levels = data[factor].cat.categories
    for curve, level in zip(get_curves(ax), levels, strict=True):
        x, y = curve.get_data()
        assert_allclose(y, fit.predict({"u": x, factor: level}, type="terms").iloc[:, 0], atol=1e-12)
    assert (ax.get_legend() is None) == (len(levels) > 10)


def test_rug_is_below_estimates():
    axes = rf.glm("bikers ~ mnth + hr", rf.load_dataset("Bikeshare"), family="poisson").plot_terms()
    axes[0].figure.canvas.draw()
    for ax in axes:
        (estimates,), (rug,) = get_curves(ax), get_data_artists(ax)
        height_in_points = (
            (ax.transData.transform(estimates.get_xydata())[:, 1].min() - ax.bbox.y0) * 72 / ax.figure.dpi
        )
        assert height_in_points - estimates.get_markersize() / 2 > rug.get_markersize()


def test_long_level_names_wrap_without_overlap():
    wage = rf.load_dataset("Wage")
    ax = rf.lm("wage ~ year + age + education", wage).plot_terms()[2]
    ax.figure.canvas.draw()
    labels = ax.get_xticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert [label.get_text().replace("\n", " ") for label in labels] == sorted(set(wage.education))
    assert {label.get_rotation() for label in labels} == {0}
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(
    ("arguments", "message"), [({"residuals": "no"}, "residuals must be"), ({"terms": 3}, "no term 3")]
)
def test_invalid_arguments_raise(data, arguments, message):
    with pytest.raises(rf.DataError, match=message):
        rf.lm("y ~ u + v", data).plot_terms(**arguments)
