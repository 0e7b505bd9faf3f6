"""Confidence bands along one predictor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rformula_nl as rf


def test_bands_fix_other_variables_at_reference_values(data):
    fit = rf.glm("count ~ ns(u, 3) + v + f + factor(size)", data, family="poisson")
    reference_grid = {"u": [0.2, 0.7], "v": data.v.median(), "f": "high", "size": data["size"].mode()[0]}
    expected = fit.predict(reference_grid, type="response", se_fit=True, interval="confidence")
    assert_allclose(fit.bands("u", at=[0.2, 0.7], fixed={"f": "high"}).iloc[:, 1:], expected)
    assert fit.bands("f")["f"].tolist() == ["low", "mid", "high"]


def test_bands_are_ordered_under_decreasing_link(data):
    band = rf.glm("cost ~ u", data, family="Gamma").bands()
    assert ((band.lwr < band.fit) & (band.fit < band.upr)).all()


def test_bands_are_nan_in_empty_bin(data):
    band = rf.lm("y ~ cut(u, 5)", data[(data.u - 0.5).abs() > 0.15]).bands()
    assert band.fit.isna().equals((band.u - 0.5).abs() < 0.1)


def test_simultaneous_band_of_line_matches_scheffe_band(data):
    # A line's band over a wide range approaches Scheffe's, with multiplier sqrt(2 F).
    fit = rf.lm("y ~ u", data.iloc[:8])
    band = fit.bands("u", at=data.u[:8].mean() + np.tan(np.linspace(-1.57, 1.57, 200)), simultaneous=True)
    # The multiplier is simulated, with a standard error of about 1%.
    assert_allclose((band.upr - band.fit) / band.se_fit, np.sqrt(2 * stats.f.ppf(0.95, 2, 6)), rtol=0.03)


@pytest.mark.parametrize(
    ("formula", "family", "column", "expected"),
    [("cost ~ u", "Gamma", "upr", np.inf), ("count ~ u", "poisson('sqrt')", "lwr", 0)],
)
def test_bands_end_at_singularity_of_link(data, formula, family, column, expected):
    band = rf.glm(formula, data, family=family).bands("u", n=5, multiplier=1000)
    assert (band[column] == expected).all()
