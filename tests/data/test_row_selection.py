"""Weights, offsets, subsets and dropped rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


def test_zero_weight_rows_do_not_affect_the_grid_of_bands(data):
    weights = np.arange(len(data)) >= 50
    fit = rf.lm("y ~ u + v", data.assign(u=data.u.where(weights, 99), v=data.v.where(weights, 99)), weights=weights)
    pd.testing.assert_frame_equal(fit.bands("u"), rf.lm("y ~ u + v", data[weights]).bands("u"))


def test_weights_offset_and_subset_are_aligned_by_index(data):
    shuffled = data.sample(frac=1, random_state=0)
    fit = rf.lm("y ~ incomplete", data, weights=shuffled.w, offset=shuffled.v, subset=shuffled.flag)
    selected = data[data.flag].dropna()
    assert_allclose(fit.coef, rf.lm("I(y - v) ~ incomplete", selected, weights="w").coef)
    assert fit.fitted.index.equals(selected.index)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": "v"}, "negative"),
        ({"weights": "0 * w"}, "zero"),
        ({"weights": [1, 2]}, "length 2; expected 400"),
        ({"weights": pd.Series(1.0, range(1, 401))}, "index"),
        ({"subset": "1:10"}, "not a condition"),
        ({"subset": [-1]}, "row indices"),
        ({"subset": [400]}, "row indices"),
        ({"subset": [0, 1] * 200}, "True and False"),
        ({"subset": "u > 2"}, "no rows"),
        ({"subset": "f == 'low'"}, "one level"),
        ({"contrasts": {"ff": "contr.sum"}}, "Did you mean 'f'"),
    ],
)
def test_invalid_model_argument_raises(data, arguments, message):
    with pytest.raises(rf.DataError, match=message):
        rf.lm("y ~ u + f", data, **arguments)


@pytest.mark.parametrize(("term", "message"), [("log(v)", "v = -"), ("cut(age, c(20, 40, 70))", "include.lowest")])
def test_na_from_transform_warns(data, term, message):
    with pytest.warns(rf.ModelWarning, match=message):
        fit = rf.lm(f"y ~ {term}", data)
    assert f"({len(data) - fit.nobs} observations deleted" in str(fit.summary())
