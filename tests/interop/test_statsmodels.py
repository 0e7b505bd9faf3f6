"""Export to statsmodels, and agreement with it."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import rformula_nl as rf


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ ns(u, 3) * g", None, {"weights": "w0", "offset": "v"}),
        ("cbind(hits, size - hits) ~ bs(u, 4)", "binomial('probit')", {}),
        ("count ~ u + f + offset(log(w))", "quasipoisson", {}),
        ("count ~ u", "poisson", {"scale": 4}),
        ("cost ~ poly(u, 2)", "Gamma", {"weights": "w"}),
    ],
)
def test_to_statsmodels_reproduces_coefficients_and_standard_errors(data, formula, family, options):
    fit = rf.glm(formula, data, family=family, epsilon=1e-13, **options) if family else rf.lm(formula, data, **options)
    exported, table = fit.to_statsmodels(), fit.summary().coefficients
    assert exported.params.index.equals(fit.coef.index)
    assert_allclose(table.iloc[:, :2], np.transpose([exported.params, exported.bse]), rtol=1e-6)


def test_glm_accepts_statsmodels_family(data):
    assert (
        rf.glm("event ~ u", data, family=sm.families.Binomial(sm.families.links.CLogLog())).family
        == 'binomial(link = "cloglog")'
    )
    with pytest.raises(rf.DataError, match="quasipoisson"):
        rf.glm("cost ~ u", data, family=sm.families.Tweedie())


def test_to_statsmodels_keeps_offsets_and_rejects_collinear_designs(data):
    fit = rf.lm("y ~ u + offset(v)", data)
    assert_allclose(fit.to_statsmodels().fittedvalues, fit.fitted)
    with pytest.raises(rf.DataError, match="collinear"), warnings.catch_warnings(action="ignore"):
        rf.lm("y ~ poly(2000 + 10 * u, 3, raw = TRUE)", data).to_statsmodels()
