"""R's argument names, contrast functions and matrix subscripts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

AUTO = rf.load_dataset("Auto").assign(origin=lambda frame: frame.origin.astype(str))


def test_subsets_accept_id_and_r_criteria():
    search = rf.regsubsets("mpg ~ weight + year + horsepower", AUTO)
    assert search.coef(id=2).equals(search.coef(2))
    assert search.predict(AUTO, id=2).equals(search.predict(AUTO, 2))
    assert [search.plot(scale=scale).get_ylabel() for scale in ("Cp", "r2")] == ["cp (size)", "rsq (size)"]
    for arguments in ({}, {"size": 1, "id": 2}):
        with pytest.raises(rf.DataError, match="exactly one of size and id"):
            search.coef(**arguments)


def test_se_abbreviates_se_fit():
    for fit in (rf.lm("mpg ~ weight", AUTO), rf.loess("mpg ~ weight", AUTO), rf.smooth_spline(AUTO.weight, AUTO.mpg)):
        pd.testing.assert_frame_equal(fit.predict(se=True), fit.predict(se_fit=True))


@pytest.mark.parametrize(
    ("text", "matrix", "expected"),
    [
        ("contr.sum(3)", rf.contr_sum(3), {"1": [1, 0, -1], "2": [0, 1, -1]}),
        ("contr.helmert(n = 3)", rf.contr_helmert(3), {"1": [-1, 1, 0], "2": [-1, -1, 2]}),
        ("contr.treatment(3, base = 2)", rf.contr_treatment(3, base=2), {"1": [1, 0, 0], "3": [0, 0, 1]}),
        ("contr.SAS(3)", rf.contr_sas(3), {"1": [1, 0, 0], "2": [0, 1, 0]}),
        ("contr.poly(3)", rf.contr_poly(3), {".L": np.array([-1, 0, 1]) / 2**0.5, ".Q": np.array([1, -2, 1]) / 6**0.5}),
    ],
)
def test_contrast_text_and_matrix_give_r_coding(text, matrix, expected, tmp_path):
    expected = pd.DataFrame(expected, ["1", "2", "3"], dtype=float)
    for contrast in (text, matrix):
        fit = rf.lm("mpg ~ origin", AUTO, contrasts={"origin": contrast})
        rf.save_model(fit, tmp_path / "model.rfm")
        for model in (fit, rf.load_model(tmp_path / "model.rfm")):
            pd.testing.assert_frame_equal(model.contrasts["origin"], expected)
        assert_allclose(fit.coef.iloc[0] + expected @ fit.coef.to_numpy()[1:], AUTO.groupby("origin").mpg.mean())


@pytest.mark.parametrize(
    ("text", "message"),
    [("contr.sum(24)", "for 24 levels.* have 3"), ("contr.sum(3, 2)", "must have the form"), ("sum(3)", "contr.sum")],
)
def test_invalid_contrast_call_raises(text, message):
    with pytest.raises(rf.DataError, match=message):
        rf.lm("mpg ~ origin", AUTO, contrasts={"origin": text})


def test_contrasts_list_parametric_factors():
    contrasts = rf.gam("mpg ~ 0 + origin + factor(cylinders) + s(weight, 4) + year", AUTO).contrasts
    assert list(contrasts) == ["origin", "factor(cylinders)"]
    assert_allclose(contrasts["origin"], np.eye(3))
    assert contrasts["factor(cylinders)"].equals(rf.contr_treatment([3, 4, 5, 6, 8]))


@pytest.mark.parametrize("subscript", ["[2:3]", "[, 2:3]", "[-c(1, 4:9)]", '[c("cylinders", "displacement")]'])
def test_as_matrix_of_column_subset_matches_columns(subscript):
    fit, expected = rf.lm(f"mpg ~ as.matrix(AUTO{subscript})", AUTO), rf.lm("mpg ~ cylinders + displacement", AUTO)
    assert_allclose(fit.coef, expected.coef)
    assert_allclose(fit.predict(AUTO.tail()), expected.predict(AUTO.tail()))
