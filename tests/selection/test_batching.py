"""Results do not depend on the batch size of the bootstrap or the subset search."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rformula_nl as rf
from rformula_nl.selection import bootstrap, subset_search


@pytest.mark.parametrize("row_count", [255, 256, 257])
def test_bootstrap_draws_do_not_depend_on_batch_size_or_integer_type(monkeypatch, row_count):
    monkeypatch.setattr(bootstrap, "_DRAW_BATCH_SIZE", 100)
    expected = rf.RRandom(1).sample(row_count, 5 * row_count, replace=True).reshape(row_count, 5).T
    assert_array_equal(rf.boot(np.arange(row_count), lambda x, rows: x[rows], 5, seed=1).t, expected)


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
@pytest.mark.parametrize("batch_elements", [1, 100_000])
@pytest.mark.parametrize("collinearity", [0, 1e-5, 1])
def test_exhaustive_search_matches_enumeration(data, monkeypatch, batch_elements, collinearity):
    candidates = pd.DataFrame(
        {"y": data.y, "u": data.u, "v": data.v, "skew": data["skew"] ** 3, "rare": 1.0 * (data.index == 5)}
    )
    candidates["sum"] = data.u + data.v + collinearity * data.hour
    expected = [
        min(rf.lm(f"y ~ {'+'.join(names)}", candidates, weights=data.w0).deviance for names in subsets)
        for subsets in (itertools.combinations(candidates.columns[1:], size) for size in range(1, 5))
    ]
    monkeypatch.setattr(subset_search, "_BATCH_ELEMENTS", batch_elements)
    assert_allclose(rf.regsubsets("y ~ .", candidates, weights=data.w0, nvmax=4).summary()["rss"], expected)
