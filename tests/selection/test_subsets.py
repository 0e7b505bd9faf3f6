"""`regsubsets` against enumeration and `lm`."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


@pytest.mark.parametrize("seed", range(6))
def test_regsubsets_exhaustive_matches_enumeration(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(30, 9)) @ random.normal(size=(9, 9))
    x[:, 8] = x[:, 0] + x[:, 1] if seed % 2 else x[:, 8]
    x -= x.mean(axis=0)
    y = x @ random.normal(size=9) / 9 + random.normal(size=30)

    def compute_rss(columns):
        return np.sum((y - y.mean() - x[:, columns] @ np.linalg.lstsq(x[:, columns], y, rcond=None)[0]) ** 2)

    expected = [min(map(compute_rss, map(list, itertools.combinations(range(9), size)))) for size in range(1, 8)]
    assert_allclose(rf.regsubsets("y ~ .", pd.DataFrame(x).assign(y=y), nvmax=7).summary()["rss"], expected)


def test_subsets_predict_matches_lm(data):
    search = rf.regsubsets("y ~ u + v + cp + hour", data.assign(cp=data.v**2), weights="w")
    fit = rf.lm("y ~ u + I(v^2)", data, weights="w")
    assert_allclose(search.predict(data.assign(cp=data.v**2), 2), fit.fitted)
    assert search.summary().loc[2, "`cp`"]


def test_regsubsets_requires_forward_search_above_column_limit():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 60))).add_prefix("x")
    wide["y"] = wide.x55 - wide.x3 + wide.x9 / 9
    assert rf.regsubsets("y ~ .", wide, method="forward", nvmax=2).coef(2).index.tolist() == [
        "(Intercept)",
        "x3",
        "x55",
    ]
    with pytest.raises(rf.DataError, match="at most 50 candidate columns"):
        rf.regsubsets("y ~ .", wide)


@pytest.mark.parametrize(
    ("formula", "n_rows"), [("y ~ poly(skew, 8, raw = TRUE)", 400), ("y ~ u + v + w + f * hour", 7)]
)
def test_regsubsets_matches_enumeration_on_ill_conditioned_and_wide_designs(data, formula, n_rows):
    data = data.iloc[:n_rows]
    columns = rf.model_matrix(formula, data).to_numpy()[:, 1:]
    columns, y = (columns - columns.mean(axis=0)) / columns.std(axis=0), (data.y - data.y.mean()).to_numpy()
    for size, actual in rf.regsubsets(formula, data, nvmax=4).summary()["rss"].items():
        subsets = (columns[:, indices] for indices in itertools.combinations(range(columns.shape[1]), size))
        assert actual == pytest.approx(min(np.sum((y - x @ np.linalg.lstsq(x, y, None)[0]) ** 2) for x in subsets))
