"""Invariances of the smoothing spline, and agreement between its spectral and state-space solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.smoothers import smoothing_spline


def collect_spline_outputs(fit, x):
    return np.r_[fit.predict(x), fit.bands(n=9).se_fit, fit.df, fit.cv_crit]


@pytest.mark.parametrize("predictor", ["u", "skew", "age"])
def test_state_space_solver_matches_spectral_solver(data, monkeypatch, predictor):
    """The spectral solver follows R in using 0.333 for 1/3 in the penalty, which accounts for the tolerance."""
    x = data[predictor]
    expected = collect_spline_outputs(rf.smooth_spline(x, data.y, data.w0, df=7, all_knots=True), x)
    monkeypatch.setattr(smoothing_spline, "MAX_SPECTRAL_KNOTS", 4)
    actual = collect_spline_outputs(rf.smooth_spline(x, data.y, data.w0, df=7, all_knots=True), x)
    assert_allclose(actual, expected, atol=2e-3)


@pytest.mark.parametrize("max_spectral_knots", [4, 1000])
@pytest.mark.parametrize("cv", [False, True])
def test_spline_ignores_row_order_and_zero_weight_responses(data, monkeypatch, cv, max_spectral_knots):
    monkeypatch.setattr(smoothing_spline, "MAX_SPECTRAL_KNOTS", max_spectral_knots)
    modified = data.assign(y=data.y.where(data.w0 > 0, 1e200)).sample(frac=1, random_state=0)
    expected, actual = (
        collect_spline_outputs(
            rf.smooth_spline(modified_data.u, modified_data.y, modified_data.w0, cv=cv, all_knots=True), data.u
        )
        for modified_data in (data, modified)
    )
    assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("predictor", ["u", "skew", "age"])
@pytest.mark.parametrize("arguments", [{"cv": True}, {"df": 5, "all_knots": True}, {"spar": 0.2, "cv": True}])
def test_dense_products_match_banded_products(data, monkeypatch, predictor, arguments):
    x, outputs = data[predictor], []
    for max_dense_points in (0, len(data)):
        monkeypatch.setattr(smoothing_spline, "MAX_DENSE_POINTS", max_dense_points)
        outputs.append(collect_spline_outputs(rf.smooth_spline(x, data.y, data.w0, **arguments), x))
    assert_allclose(*outputs, rtol=1e-7, atol=1e-9)
