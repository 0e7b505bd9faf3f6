"""``exclude`` and ``unconditional`` in predictions, bands and plots."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.plotting.artists import get_curves


@pytest.fixture
def fit(data):
    return rf.gam("count ~ f + s(u) + s(site, bs='re') + offset(log(w))", data, family="poisson", method="REML")


@pytest.mark.parametrize("exclude", ["s(site)", ["f", "s( u )"], ["(Intercept)", "f", "s(u)", "s(site)"], []])
def test_exclude_zeroes_model_matrix_columns(fit, data, exclude):
    matrix = fit.model_matrix()
    prefixes = tuple(label.replace(" ", "") for label in ([exclude] if isinstance(exclude, str) else exclude))
    matrix.loc[:, [name.startswith(prefixes) for name in matrix]] = 0.0
    for newdata in (None, data):
        actual = fit.predict(newdata, se_fit=True, exclude=exclude)
        assert_allclose(actual.fit, matrix @ fit.coef + np.log(data.w), atol=1e-12)
        assert_allclose(actual.se_fit**2, np.einsum("ij,jk,ik->i", matrix, fit.vcov, matrix), atol=1e-12)


def test_excluded_variables_are_not_read(fit, data):
    expected = fit.predict(data, exclude="s(site)")
    for newdata in (data.drop(columns="site"), data.assign(site=None), data.assign(site="unseen")):
        assert_allclose(fit.predict(newdata, exclude="s(site)"), expected)
    terms = fit.predict(data.drop(columns="f"), type="terms", exclude="f")
    assert_allclose(terms, fit.predict(type="terms")[["s(u)", "s(site)"]], atol=1e-12)


def test_bands_and_plot_match_predict(fit):
    arguments, fixed = {"exclude": "s(site)", "unconditional": True}, {"f": "mid", "w": 1}
    bands = fit.bands("u", n=400, fixed=fixed, **arguments)
    expected = fit.predict({"u": bands.u, **fixed}, type="response", se_fit=True, interval="confidence", **arguments)
    assert_allclose(bands.iloc[:, 1:], expected)
    assert_allclose(get_curves(fit.plot("u", fixed=fixed, **arguments))[0].get_ydata(), bands.fit)
    assert (fit.bands("u", deriv=1, unconditional=True).se_fit > fit.bands("u", deriv=1).se_fit).all()


def test_loaded_model_excludes_terms_and_needs_rows_for_unconditional(fit, data, tmp_path):
    rf.save_model(fit, tmp_path / "model.rfm")
    loaded, newdata = rf.load_model(tmp_path / "model.rfm"), data.drop(columns="site")
    assert_allclose(*(model.predict(newdata, se_fit=True, exclude="s(site)") for model in (loaded, fit)))
    assert_allclose(*(model.bands("u", exclude="s(site)") for model in (loaded, fit)))
    with pytest.raises(rf.DataError, match="training rows"):
        loaded.bands("u", unconditional=True)


def test_invalid_requests_are_reported(fit, data):
    with pytest.raises(rf.DataError, match=r"exclude has 'site'.*s\(site\)"):
        fit.predict(exclude="site")
    with pytest.raises(rf.DataError, match="need a fit by lm"):
        rf.loess("y ~ u", data).bands(unconditional=True)
    with pytest.warns(rf.ModelWarning, match="no effect with method='GCV.Cp'"):
        rf.gam("y ~ s(u, k=10)", data).bands(unconditional=True)
