"""Neither the row order nor the contents of zero-weight rows changes any public output."""

import contextlib
import functools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.datasets import load

pytestmark = pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
NEW_DATA = pd.DataFrame(
    {"u": [0.2, 0.5, 0.8], "v": [-1, 0, 1], "z": [0.5, 1, 2], "f": ["low", "mid", "high"], "shift": 0}
)
# `u` and `v` feed bases, which learn from all rows as in R. `z` is a plain predictor.
MODELS = {
    "lm": (rf.lm, "y ~ ns(u, 3) + f * z", {}),
    "binomial": (rf.glm, "event ~ poly(u, 2) + f + z", {"family": "binomial"}),
    "poisson": (rf.glm, "count ~ u + f + z", {"family": "poisson"}),
    "quasipoisson": (rf.glm, "count ~ bs(u, 4) + z", {"family": "quasipoisson"}),
    "gamma": (rf.glm, "cost ~ u + f + z", {"family": "Gamma"}),
    "fixed_smooths": (rf.gam, "y ~ s(u, 4) + lo(v) + z", {}),
    "fixed_binomial": (rf.gam, "event ~ s(u, 3) + f + z", {"family": "binomial"}),
    "gcv": (rf.gam, "y ~ s(u, k=7) + f + z", {}),
    "ubre": (rf.gam, "count ~ s(u, bs='cr', k=6) + z", {"family": "poisson"}),
    "reml_gamma": (rf.gam, "cost ~ s(u, k=6) + s(f, bs='re') + z", {"family": "Gamma('log')", "method": "REML"}),
    "tensor": (rf.gam, "y ~ te(u, v, k=3) + z", {"method": "REML"}),
    "loess": (rf.loess, "y ~ u", {}),
    "loess_robust": (rf.loess, "y ~ u", {"family": "symmetric"}),
    "loess_surface": (rf.loess, "y ~ u + v", {}),
    "smooth_spline": (rf.smooth_spline, None, {}),
    "smooth_spline_cv": (rf.smooth_spline, None, {"cv": True}),
    "regsubsets": (rf.regsubsets, "y ~ poly(u, 3) + f + z", {}),
}
ATTRIBUTES = (
    "coef vcov deviance null_deviance df_residual nobs sigma loglik aic bic converged trace_hat enp df lam spar "
    "cv_crit anova drop1 confint vif fitted residuals hatvalues rstandard rstudent cooks_distance __repr__"
).split()
SUMMARY_ATTRIBUTES = (
    "coefficients r_squared adj_r_squared deviance_explained dispersion fstatistic term_tests parametric "
    "nonparametric smooth_terms __repr__"
).split()


def make_data(variant):
    data = load().iloc[:150].rename(columns={"skew": "z"})
    data = data.assign(shift=data.hour / 500, fold=data.index % 3)
    if variant == "shuffled":
        return data.sample(frac=1, random_state=1)
    if variant == "sorted":
        return data.sort_values(["f", "y"])
    is_ignored = data.w0 == 0
    if variant in ("response", "extreme"):
        scale = 3 if variant == "response" else 10**9
        data.loc[is_ignored, ["y", "count", "cost"]] = (data[["y", "count", "cost"]] + 1) * scale
        data.loc[is_ignored, "event"] = 1 - data.event
        data.loc[is_ignored, "shift"] += scale
    if variant in ("predictor", "extreme"):
        data.loc[is_ignored, "z"] *= -2 if variant == "predictor" else -1e12
    return data


def get_output(owner, name):
    value = getattr(owner, name)
    return value() if callable(value) else value


def list_outputs(name, data):
    """Return a function that computes each output of the model `name`, by the output's label."""
    function, formula, options = MODELS[name]
    if function is rf.regsubsets:
        search = function(formula, data, weights="w0")
        return {"summary": search.summary, "coef": lambda: search.coef(3), "new": lambda: search.predict(NEW_DATA, 3)}
    if function is rf.smooth_spline:
        fit = function(data.u, data.y, data.w0, **options)
        outputs = {"new": lambda: fit.predict(NEW_DATA.u, se_fit=True), "bands": lambda: fit.bands(n=5)}
    else:
        fit = function(formula, data, weights="w0", **options, **({} if function is rf.loess else {"offset": "shift"}))
        outputs = {
            "new": lambda: fit.predict(NEW_DATA, se_fit=True, interval="confidence"),
            "bands": lambda: fit.bands("u", n=5, fixed={"z": 1, "shift": 0} if isinstance(fit, rf.Fit) else None),
            "default_bands": lambda: fit.bands("u", n=5),
            "cv": lambda: rf.cv_glm(fit, folds=data.fold).delta,
        }
    if isinstance(fit, rf.Fit):
        outputs["terms"] = lambda: fit.predict(NEW_DATA, type="terms", se_fit=True)
        outputs["robust"] = lambda: fit.summary("HC3").coefficients
        outputs["comparison"] = lambda: rf.anova(fit.update("~ . - z - f:z"), fit)
        summary = fit.summary()
        outputs |= {f"summary.{key}": functools.partial(get_output, summary, key) for key in SUMMARY_ATTRIBUTES}
    return outputs | {key: functools.partial(get_output, fit, key) for key in ATTRIBUTES if key in dir(fit)}


@functools.cache
def compute_outputs(name, variant):
    """Return the outputs that the model supports. Per-row outputs are sorted and limited to positive weights."""
    data, results = make_data(variant), {}
    for label, compute in list_outputs(name, data).items():
        with contextlib.suppress(rf.DataError):
            value = compute()
            is_per_row = isinstance(value, pd.Series) and len(value) == len(data)
            results[label] = value[data.w0 > 0].sort_index() if is_per_row else value
    return results


def find_difference(actual, expected):
    if isinstance(expected, str):
        actual, expected = (re.sub(r"Iterations: \d+", "", text, flags=re.IGNORECASE) for text in (actual, expected))
        pairs = zip(actual.splitlines(), expected.splitlines(), strict=False)
        return next((pair for pair in pairs if pair[0] != pair[1]), None)
    try:
        assert_allclose(np.asarray(actual, dtype=float), np.asarray(expected, dtype=float), rtol=1e-6, atol=1e-8)
    except AssertionError as error:
        return " ".join(str(error).split())[-150:]
    return None


@pytest.mark.parametrize("variant", ["shuffled", "sorted", "response", "predictor", "extreme"])
@pytest.mark.parametrize("name", MODELS)
def test_outputs_ignore_row_order_and_zero_weight_rows(name, variant):
    actual, expected = compute_outputs(name, variant), compute_outputs(name, "original")
    assert list_outputs(name, make_data(variant)).keys() - expected.keys() <= {"drop1", "vif"}
    assert actual.keys() == expected.keys()
    differences = {label: find_difference(actual[label], expected[label]) for label in expected}
    assert not {label: difference for label, difference in differences.items() if difference}
