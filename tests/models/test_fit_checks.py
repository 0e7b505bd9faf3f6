"""Properties of the checks. Their values are compared with mgcv's in tests/against_r/cases/checks.py."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import rformula_nl as rf


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
@pytest.mark.parametrize("subsample", [300, 5000])
def test_k_check_detects_small_basis(subsample):
    generator = np.random.default_rng(1)
    data = pd.DataFrame({"x": generator.random(800), "g": generator.choice(list("abcde"), 800)})
    data["y"] = np.sin(25 * data.x) + generator.normal(0, 0.3, 800)
    small, large = (
        rf.gam(f"y ~ s(x, k={k}) + s(g, bs='re')", data, method="REML").k_check(subsample=subsample) for k in (4, 30)
    )
    assert small.loc["s(x)", "p-value"] == 0
    assert large.loc["s(x)", "p-value"] > 0.05
    assert large.loc["s(g)"].isna().tolist() == [False, False, True, True]


def test_concurvity_of_rank_deficient_model_matches_principal_angles(data):
    fit = rf.gam("y ~ I(age + 1e6) + s(u) + s(v) + s(site, bs='re')", data, method="REML")
    matrix = fit.model_matrix()
    matrix.iloc[:, 1] -= 1e6
    is_term = matrix.columns.str.startswith("s(u)")
    expected = np.cos(linalg.subspace_angles(matrix.loc[:, is_term], matrix.loc[:, ~is_term]).min()) ** 2
    assert_allclose(fit.concurvity().loc["worst", ["s(u)", "s(site)"]], [expected, 1], rtol=1e-6)


def test_variance_components_of_balanced_design_match_anova():
    generator = np.random.default_rng(2)
    y = generator.normal(size=(12, 5)) + generator.normal(0, 2, (12, 1))
    data = pd.DataFrame({"y": y.ravel(), "g": np.repeat(list("abcdefghijkl"), 5)})
    within = y.var(axis=1, ddof=1).mean()
    between = y.mean(axis=1).var(ddof=1) - within / 5
    actual = rf.gam("y ~ s(g, bs='re')", data, method="REML").gam_vcomp()
    assert_allclose(actual["std.dev"] ** 2, [between, within], rtol=1e-4)


@pytest.mark.parametrize("method", ["k_check", "concurvity", "gam_vcomp"])
def test_checks_need_penalized_smooth(data, method):
    with pytest.raises(rf.DataError, match="needs one of mgcv's smooths"):
        getattr(rf.lm("y ~ u", data), method)()
