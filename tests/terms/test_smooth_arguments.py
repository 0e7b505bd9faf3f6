"""Smoothing parameters, constraints, factor smooths and the errors of unsupported terms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.terms import factor_smooth

FORMULAS = [
    "y ~ s(u) + s(v) + ti(u, v, k = 4)",
    "y ~ s(u) + s(u, site, bs = 'fs', k = 4)",
    "y ~ s(u) + s(f, g, u, bs = 'sz', k = 4, id = 1)",
    "y ~ f + s(u, by = f, id = 1) + s(site, v, bs = 're')",
    "y ~ te(u, v, bs = 'ts', k = 4) + s(hour, 4)",
]


@pytest.mark.parametrize("select", [False, True])
@pytest.mark.parametrize("formula", FORMULAS)
def test_fixing_sp_at_its_estimate_reproduces_the_fit(data, formula, select):
    fit = rf.gam(formula, data, method="REML", select=select)
    refit = fit.update(sp=fit.sp)
    assert refit.sp.empty
    assert_allclose(refit.fitted, fit.fitted, atol=1e-7)
    assert fit.edf.sum() == pytest.approx(fit.nobs - fit.df_residual)


@pytest.mark.parametrize("formula", FORMULAS)
def test_fit_is_invariant_to_row_order(data, formula):
    fits = [rf.gam(formula, rows, method="REML") for rows in (data, data.sample(frac=1, random_state=0))]
    assert_allclose(fits[0].predict(data), fits[1].predict(data), atol=1e-5)


def test_sp_has_mgcv_names(data):
    fit = rf.gam("y ~ f + s(u, by = f, id = 1) + te(v, hour, k = 4) + s(w, sp = c(1, -1))", data, select=True)
    assert fit.sp.index.tolist() == ["s(u):flow1", "s(u):flow2", "te(v,hour)1", "te(v,hour)2", "te(v,hour)3", "s(w)2"]


def test_zero_sp_is_the_limit_of_small_sp_for_dense_penalties(data):
    fits = [rf.gam("y ~ s(f, u, bs = 'sz', k = 4)", data, sp=[value, value, 1]) for value in (0, 1e-9)]
    assert_allclose(fits[0].fitted, fits[1].fitted, atol=1e-6)


def test_sparse_and_dense_factor_smooth_transforms_agree(data, monkeypatch):
    fits = []
    for limit in (0, np.inf):
        monkeypatch.setattr(factor_smooth, "MAX_DENSE_TRANSFORM_CELLS", limit)
        fits.append(rf.gam("y ~ s(u, site, bs = 'fs', k = 4, by = w)", data, weights="w0", method="REML"))
    assert_allclose(fits[0].vcov, fits[1].vcov, atol=1e-8)
    assert_allclose(fits[0].predict(data), fits[1].predict(data), atol=1e-8)


@pytest.mark.parametrize("term", ["s(u, pc = 0.3)", "s(u, bs = 'cs', pc = 0.3)", "te(u, v, pc = list(v = 1, u = 0.3))"])
def test_smooth_is_zero_at_its_point_constraint(data, term):
    fit = rf.gam(f"y ~ {term}", data, method="REML")
    assert_allclose(fit.predict({"u": [0.3], "v": [1.0]}), fit.coef.iloc[0])


def test_deviations_sum_to_zero_over_levels(data):
    fit = rf.gam("y ~ s(f, u, bs = 'sz', k = 5)", data, method="REML")
    assert np.mean(fit.predict(pd.DataFrame({"f": ["low", "mid", "high"], "u": 0.4}))) == pytest.approx(
        fit.coef.iloc[0]
    )
    with pytest.raises(rf.DataError, match="other"):
        fit.predict({"f": ["other"], "u": [0.4]})


@pytest.mark.parametrize("term", ["s(u, f, bs = 'fs', k = 5)", "te(u, f, bs = c('cr', 're'))"])
def test_unseen_level_has_no_random_curve(data, term):
    fit = rf.gam(f"y ~ {term}", data, method="REML")
    with pytest.warns(rf.ModelWarning, match="has not seen the level 'other'"):
        assert_allclose(fit.predict({"f": ["other"], "u": [0.4]}), fit.coef.iloc[0])


def test_ignored_settings_give_a_warning(data):
    with pytest.warns(rf.ModelWarning, match="knots names 'hours'"):
        rf.gam("y ~ s(hour, bs = 'cc')", data, knots={"hours": [0, 24]})
    with pytest.warns(rf.ModelWarning, match="takes k from"):
        rf.gam("y ~ s(u, id = 1) + s(w, k = 5, id = 1)", data, method="REML")


@pytest.mark.parametrize(
    ("terms", "arguments", "message"),
    [
        ("t2(u, v)", {}, r"t2\(\) is not supported"),
        ("s(u, v, bs = 'so')", {}, "soap film"),
        ("s(site, bs = 'mrf', xt = list(nb = neighbours))", {}, "Markov random field"),
        ("s(u, v, bs = 'so', xt = list(bnd = boundary))", {}, "soap film"),
        ("te(u, site, bs = c('cr', 'mrf'))", {}, "Markov random field"),
        ("s(site, bs = 'xx')", {}, "xx"),
        ("s(u, xt = list(max.knots = 100))", {}, "max.knots"),
        ("s(u, xt = 'cr')", {}, "xt = 'cr' is not supported"),
        ("s(cbind(u, v), k = 5)", {}, "matrix arguments"),
        ("s(u, v, bs = 'fs')", {}, "a numeric variable and a factor"),
        ("s(u, f, g, bs = 'fs')", {}, "one factor"),
        ("te(u, f, bs = c('cr', 'fs'))", {}, "cannot be a margin"),
        ("te(u, v, d = c(2, 1))", {}, "must sum to"),
        ("te(u, v, pc = 1)", {}, "pc needs"),
        ("s(f, bs = 're', id = 1)", {}, "id does not apply"),
        ("s(u, id = 1) + s(v, w, id = 1)", {}, "number of variables"),
        ("s(u) + s(v)", {"sp": [1]}, r"2 smoothing parameters \(s\(u\), s\(v\)\)"),
        ("s(u)", {"sp": [np.nan]}, "sp must be finite"),
        ("s(u, sp = 1)", {"select": True}, "adds a penalty"),
        ("s(u)", {"select": "yes"}, "select"),
        ("s(u)", {"knots": [0, 1]}, "knots must be a dict"),
        ("s(u)", {"knots": {"u": [0, np.inf]}}, "finite"),
    ],
)
def test_unsupported_or_invalid_terms_are_named(data, terms, arguments, message):
    with pytest.raises((rf.DataError, rf.FormulaError), match=message):
        rf.gam(f"y ~ {terms}", data, **arguments)


@pytest.mark.parametrize("method", ["REML", "GCV.Cp"])
def test_select_assigns_an_aliased_linear_part_to_the_parametric_term(data, method):
    fit = rf.gam("y ~ u + s(u) + s(hour)", data, method=method, select=True)
    reference = fit.update(sp=[-1, 1e12, -1, -1])
    assert_allclose(fit.vcov.iloc[:2, :2], reference.vcov.iloc[:2, :2], rtol=1e-3)
    assert fit.aic == pytest.approx(reference.aic, abs=0.01)
