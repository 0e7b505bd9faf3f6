"""Alignment of rows by index."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

ALIGNED_CALLS = {
    "variables": lambda x, y: rf.lm("y ~ x").coef,
    "dict": lambda x, y: rf.lm("y ~ x", {"y": y, "x": x}).coef,
    "beside data": lambda x, y: rf.lm("y ~ x", y.to_frame()).coef,
    "dollar": lambda x, y: rf.lm("y ~ other$u", y.to_frame(), env={"other": x.to_frame()}).coef,
    "weights": lambda x, y: rf.lm("y ~ 1", y.to_frame(), weights=x.to_frame()).coef,
    "spline": lambda x, y: rf.smooth_spline(y, x, df=4).fitted,
    "basis": lambda x, y: np.asarray(rf.poly(y, x, degree=2)),
}


@pytest.mark.parametrize("call", ALIGNED_CALLS.values(), ids=ALIGNED_CALLS)
def test_rows_are_aligned_by_label_or_raise(data, call):
    assert_allclose(call(data.u.iloc[::-1], data.y), call(data.u, data.y))
    with pytest.raises(rf.DataError, match="reindex"):
        call(data.u.drop(3), data.y.drop(50))


def test_cached_labels_follow_renamed_columns_and_levels():
    frame = pd.DataFrame({"y": [1.0, 3, 2, 5], "a": [1, 2, 3, 4], "g": pd.Categorical(list("pqpq"))})
    assert rf.model_matrix("y ~ .", frame).columns.tolist() == ["(Intercept)", "a", "gq"]
    frame.columns = ["y", "b", "g"]
    frame["g"] = frame.g.cat.rename_categories(["r", "s"])
    assert rf.model_matrix("y ~ .", frame).columns.tolist() == ["(Intercept)", "b", "gs"]
    with contextlib.suppress(ValueError):  # Some versions of pandas allow this assignment.
        frame.columns.array[1] = "c"
    assert rf.model_matrix("y ~ .", frame).columns[1] == frame.columns[1]
