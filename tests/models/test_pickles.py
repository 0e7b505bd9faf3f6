"""A pickle holds only the columns that its model uses, and loads only in the version that wrote it."""

import copy
import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

SECRET_NUMBER = 1234567.891


@pytest.fixture
def private_data(data):
    emails = [f"user{index}@example.invalid" for index in range(len(data))]
    return data[["y", "u", "v", "w", "f"]].assign(email=emails, salary=SECRET_NUMBER)


def pickle_and_load(value):
    return pickle.loads(pickle.dumps(value))


def assert_no_unused_column(result):
    payload = pickle.dumps(result)
    for secret in (b"example.invalid", np.float64(SECRET_NUMBER).tobytes()):
        assert secret not in payload


@pytest.mark.parametrize("convert", [lambda data: data, pl.from_pandas, pa.table, pa.RecordBatch.from_pandas, dict])
@pytest.mark.parametrize("formula", ["y ~ ns(u, 3) + f", "y ~ . - email - salary", "y ~ s(u, k=5)", "y ~ lo(u)"])
def test_fit_omits_unused_columns(private_data, convert, formula):
    fit = rf.gam(formula, convert(private_data), weights="w", subset="v > -1", offset="v / 2")
    for result in (fit, fit.summary(), fit.anova()):
        assert_no_unused_column(result)
        assert str(pickle_and_load(result)) == str(result)
    restored = pickle_and_load(pickle_and_load(fit))
    assert_allclose(restored.predict(private_data[private_data.v > -1]), fit.fitted)
    assert_allclose(restored.update("~ .", subset="u > 0.1").coef, fit.update("~ .", subset="u > 0.1").coef)


@pytest.mark.parametrize(
    "formula",
    ["d$y ~ d$u", "d[, 1] ~ d[, 2]", "d.y ~ d.u", "m$y ~ log(m[['u']])", "n$m$y ~ n$d$u", "d$y ~ I(d$u / nrow(d))"],
)
def test_fit_omits_unused_parts_of_caller_variables(private_data, formula):
    env = {"d": private_data, "m": dict(private_data), "n": {"m": dict(private_data), "d": private_data}}
    fit = rf.lm(
        formula,
        env=env,
        weights=private_data.w,
        subset=private_data.v > -1,
        offset=private_data[["v", "salary"]].to_numpy()[:, 0],
    )
    assert_no_unused_column(fit)
    restored = pickle_and_load(pickle_and_load(fit))
    assert_allclose(restored.update().coef, fit.coef)
    assert_allclose(rf.cv_glm(restored, 4, seed=1).delta, rf.cv_glm(fit, 4, seed=1).delta)


def test_other_results_omit_unused_columns(private_data):
    for result in (
        rf.loess("y ~ . - email - salary - f - w - v", private_data),
        rf.smooth_spline(private_data.u, private_data.y, df=4),
        rf.regsubsets("y ~ . - email - salary", private_data),
        rf.cv_grid("y ~ poly(u, k)", private_data, {"k": [1, 2]}, seed=1),
        rf.cv_glm(rf.lm("y ~ u", private_data)),
        rf.boot(private_data, lambda data, rows: data.y.iloc[rows].mean(), 5, seed=1),
    ):
        assert_no_unused_column(result)
        assert str(pickle_and_load(result)) == str(result)


def test_update_adds_no_columns_to_original_pickle(private_data):
    fit = rf.lm("y ~ u", private_data)
    larger = fit.update("~ . + I(salary * v)")
    assert_no_unused_column([fit, larger.update("y ~ u")])


def test_update_after_unpickling_requires_data(private_data):
    fit = rf.lm("y ~ u", private_data)
    expected = rf.lm("y ~ u + v", private_data).coef
    for candidate in (fit, copy.copy(fit), copy.deepcopy(fit)):
        assert_allclose(candidate.update("~ . + v").coef, expected)
    v = np.arange(len(private_data))  # noqa: F841 - must not replace the omitted column
    with pytest.raises(rf.DataError, match=r"'v' was not saved.*data="):
        pickle_and_load(fit).update("~ . + v")
    assert_allclose(pickle_and_load(fit).update("~ . + v", data=private_data).coef, expected)


def test_pickle_of_another_version_is_rejected(private_data, monkeypatch):
    fit = rf.lm("y ~ u", private_data)
    payloads = [pickle.dumps(result) for result in (fit, fit.summary(), rf.loess("y ~ u", private_data))]
    monkeypatch.setattr("rformula_nl._version.__version__", "9.0.0")
    for payload in payloads:
        with pytest.raises(rf.DataError, match=r"version 9\.0\.0 is installed"):
            pickle.loads(payload)


def test_pickle_without_a_version_is_rejected_before_its_internals_load():
    payload = b"\x80\x02crformula_nl.models.fit\nFit\n)\x81crformula_nl.removed_module\nCore\nb."
    with pytest.raises(rf.DataError, match=r"version 0\.1\.0"):
        pickle.loads(payload)
