"""Expansion of formulas into terms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


def test_bare_power_warning_is_attributed_to_caller(data):
    with pytest.warns(rf.ModelWarning, match=r"I\(u\^2\)") as records:
        rf.lm("y ~ u + u^2", data)
    assert records[0].filename == __file__


def test_nonsyntactic_column_names_are_not_evaluated(data):
    renamed = pd.DataFrame(
        {"y": data.y, "a + b": data.u, "I(x)": data.v, "back`tick": data.w, 3: data.hour, "if": data["skew"]}
    )
    fit = rf.lm("y ~ .", renamed, weights="back`tick")
    assert_allclose(fit.coef, rf.lm("y ~ u + v + w + hour + skew", data, weights="w").coef)
    assert_allclose(fit.update(". ~ .").coef, fit.coef)


def test_sum_of_2000_terms_expands():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 2000))).add_prefix("x")
    assert rf.model_matrix("~ " + " + ".join(wide.columns), wide).shape == (5, 2001)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ .^30",
        "y ~ ns(x, df=1e9)",
        "y ~ id",
        "y ~ C(id, contr.sum)",
        "y ~ s(id, bs='re') + s(factor(x), bs='re')",
        "y ~ te(x, v0, v1, k=50)",
        "y ~ poly(x, v0, v1, degree=90)",
        "y ~ I(1:1e12)",
    ],
)
def test_oversized_model_raises(formula):
    wide = pd.DataFrame(
        np.random.default_rng(0).normal(size=(12_000, 22)), columns=["y", "x", *(f"v{j}" for j in range(20))]
    )
    with pytest.raises((rf.FormulaError, rf.DataError), match=r"10,000|1,000,000"):
        rf.lm(formula, wide.assign(id=[f"row {k}" for k in wide.index]))
