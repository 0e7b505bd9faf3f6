"""Conversion and validation of new data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


def test_new_data_are_matched_by_label(data):
    fit = rf.lm("y ~ f + o + factor(size)", data)
    new = data.assign(
        f=data.f.cat.reorder_categories(["high", "mid", "low"]), o=data.o.astype(str), size=data["size"].astype(float)
    )
    assert_allclose(fit.predict(new), fit.fitted)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"u": [1]}, "no column 'f'"),
        ({"u": [1], "f": ["huge"]}, "'huge'"),
        ({"u": ["1"], "f": ["low"]}, "held numbers"),
        ({"u": [np.inf], "f": ["low"]}, "infinite"),
        ({"u": [1, 2], "f": ["low"]}, "differ in length"),
    ],
)
def test_invalid_new_data_raise(data, new, message):
    f = ["low"]  # noqa: F841
    with pytest.raises(rf.DataError, match=message):
        rf.lm("y ~ u + f", data).predict(new)


@pytest.mark.parametrize("formula", ["y ~ bs(u, 4)", "y ~ s(u, 3)", "y ~ lo(u)", "y ~ s(u, k=12)", "y ~ I(u > 0.5)"])
@pytest.mark.parametrize("values", [[0.3, np.nan, 0.6], [np.nan] * 3, []])
def test_predictions_preserve_row_index(data, formula, values):
    new, fit = pd.DataFrame({"u": values}, index=["p", "q", "p"][: len(values)]), rf.lm(formula, data)
    for result in (fit.predict(new, interval="prediction"), fit.predict(new, type="terms", se_fit=True)):
        assert result.index.equals(new.index)
        assert result.isna().all(axis=1).tolist() == new.u.isna().tolist()


def test_predict_raises_for_same_column_name_in_two_frames(data):
    fit = rf.lm("y ~ u + other$u", data, env={"other": data.assign(u=data.v)})
    with pytest.raises(rf.DataError, match="both be the column 'u'"):
        fit.predict(data)
