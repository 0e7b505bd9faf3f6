"""Lazy frames are collected once, and only their used columns are computed."""

import pickle

import duckdb
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

FRAME = pl.DataFrame(dict(zip("xyzw", np.random.default_rng(0).uniform(size=(4, 60)), strict=True)))


@pytest.fixture(params=["polars", "duckdb"])
def query(request):
    """Computing the column `unused` raises."""
    if request.param == "polars":
        return FRAME.lazy().with_columns(unused=(pl.col("x").cast(pl.String) + "a").cast(pl.Int64))
    return duckdb.from_arrow(FRAME.to_arrow()).project("*, cast(x::varchar || 'a' as int) as unused")


def test_unused_columns_are_not_computed(query):
    fit, expected = (rf.lm("y ~ ns(x, 2)", data, weights="w", subset="z > 0.2") for data in (query, FRAME))
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(query), expected.predict(FRAME))


def test_update_with_new_column_requires_data(query):
    fit = rf.lm("y ~ x", query)
    with pytest.raises(rf.DataError, match="'z' was not collected"):
        fit.update("~ . + z")
    assert_allclose(fit.update("~ . + z", data=query).coef, rf.lm("y ~ x + z", FRAME).coef)


def test_query_runs_once():
    row_counts = []

    def shuffle_rows(frame):
        row_counts.append(len(frame))
        return frame.sample(fraction=1, shuffle=True, seed=len(row_counts))

    fit = rf.lm("y ~ .", FRAME.lazy().map_batches(shuffle_rows))
    assert_allclose(fit.update("~ . - z").coef, rf.lm("y ~ x + w", FRAME).coef)
    assert row_counts == [60]


def test_boot_runs_query_once():
    row_counts = []

    def count_rows(frame):
        row_counts.append(len(frame))
        return frame

    def compute_slope(data, indices):
        return rf.lm("y ~ x", data, subset=indices).coef["x"]

    result = rf.boot(FRAME.lazy().map_batches(count_rows), compute_slope, 5, seed=1)
    assert_allclose(result.t, rf.boot(FRAME, compute_slope, 5, seed=1).t)
    assert row_counts == [60]


def test_cv_grid_collects_columns_of_all_candidates(query):
    grid = {"k": [1, 2], "weights": ["w", "z^2"]}
    result, expected = (rf.cv_grid("y ~ poly(x, k)", data, grid, K=3, seed=1) for data in (query, FRAME))
    assert_allclose(result.table.error, expected.table.error)


def test_formula_without_columns_counts_rows():
    assert rf.model_matrix("~ 1", FRAME.lazy()).shape == (60, 1)
