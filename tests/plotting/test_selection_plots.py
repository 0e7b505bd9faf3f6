"""Plots of `cv_grid` and `regsubsets` results."""

from numpy.testing import assert_allclose

import rformula_nl as rf


def test_selection_plots_match_result_tables(data):
    grid = rf.cv_grid("y ~ poly(u, k)", data, {"k": range(1, 6)}, seed=1)
    line, best, one_se = grid.plot().lines
    assert_allclose(line.get_xydata(), grid.table[["k", "error"]])
    assert [best.get_xdata()[0], one_se.get_xdata()[0]] == [grid.best["k"], grid.one_se["k"]]
    search = rf.regsubsets("y ~ u + v + f + hour", data)
    assert_allclose(
        search.plot().collections[0].get_array(), search.summary().sort_values("bic").iloc[:, 5:].astype(float)
    )
