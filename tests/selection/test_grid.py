"""`cv_grid` against `cv_glm`, and its validation of `grid`."""

import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


def test_cv_grid_matches_cv_glm_on_the_same_folds(data):
    search = rf.cv_grid(
        "y ~ u", data, {"span": [0.1, 0.6, 0.9], "degree": [1, 2]}, K=5, seed=rf.RRandom(2), model=rf.loess
    )
    results = [
        rf.cv_glm(rf.loess("y ~ u", data, span=s, degree=k), 5, seed=2)
        for s, k in search.table[["span", "degree"]].itertuples(index=False)
    ]
    assert_allclose(search.table[["error", "se"]], [[result.delta[0], result.se] for result in results])
    assert search.best == search.table.loc[search.table.error.idxmin(), ["span", "degree"]].to_dict()
    assert search.one_se == {"span": 0.6, "degree": 1}  # A span of 0.9 oversmooths the sine term.


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"u": [1]}, "is a column"),
        ({"kk": [1]}, "neither"),
        ({"k": 3}, "dict of lists"),
        ({"k": [2, 900]}, "In k = 900"),
    ],
)
def test_cv_grid_rejects_invalid_grid(data, grid, message):
    with pytest.raises(rf.DataError, match=message):
        rf.cv_grid("y ~ ns(u, df=k)", data, grid)


def test_grid_rejects_glmnet_and_names_cv_glmnet(data):
    with pytest.raises(rf.DataError, match="call cv_glmnet"):
        rf.cv_grid("y ~ u + v", data, {"alpha": [0, 1]}, model=rf.glmnet, K=3)
