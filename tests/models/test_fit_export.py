"""`to_frame` against broom, and the plug-in interface of maketables."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

COUNTS = {"x": range(1, 11), "y": [1, 0, 2, 4, 3, 7, 5, 9, 8, 14], "z": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]}


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
def test_to_frame_matches_broom_with_an_aliased_column():
    table = rf.glm("y ~ x + I(2 * x)", COUNTS, family="poisson").to_frame(conf_int=True, exponentiate=True)
    assert table.pop("term").tolist() == ["(Intercept)", "x", "I(2 * x)"]
    assert table.columns.tolist() == ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    # tidy(glm(y ~ x + I(2 * x), poisson, d), conf.int = TRUE, exponentiate = TRUE). R interpolates the profile.
    expected = [
        [0.8650828131, 0.44963020066, -0.3223316377, 7.472014676e-01, 0.3341144204, 1.962042762],
        [1.3175718502, 0.05687003391, 4.8494877920, 1.237806870e-06, 1.1835775371, 1.480598820],
        [np.nan] * 6,
    ]
    assert_allclose(table, expected, rtol=1e-3)


def test_to_frame_omits_penalized_smooths():
    # tidy(mgcv::gam(y ~ z + s(x, k = 4), data = d), parametric = TRUE)
    table = rf.gam("y ~ z + s(x, k=4)", COUNTS).to_frame(conf_int=True)
    expected = [[4.7327462243, 1.1170385125], [0.1454496861, 0.2517741095]]
    assert_allclose(table[["estimate", "std_error"]], expected, rtol=1e-3)


def test_to_frame_uses_the_covariance_of_the_fit():
    fit = rf.glm("y ~ x", COUNTS, family="poisson")
    table = rf.Fit(fit._result.replace_covariance("HC0")).to_frame(conf_int=True)
    expected = fit.to_statsmodels().model.fit(cov_type="HC0")
    assert_allclose(table["std_error"], expected.bse, rtol=1e-4)
    assert_allclose(table[["conf_low", "conf_high"]], expected.conf_int(), rtol=1e-4)


@pytest.mark.parametrize("has_rows", [True, False])
def test_maketables_shows_fits_side_by_side(has_rows):
    maketables = pytest.importorskip("maketables")
    fits = [rf.lm("y ~ x", COUNTS), rf.glm("y ~ x", COUNTS, family="poisson"), rf.gam("y ~ z + s(x, k=4)", COUNTS)]
    if not has_rows:
        fits = [rf.Fit(replace(fit._result, training_data=None)) for fit in fits]
    table = maketables.ETable(fits).df.droplevel(0)
    assert [cell[:5] for cell in table.loc["x"]] == ["1.303", "0.276", ""]
    assert table.loc["Observations"].tolist() == ["10"] * 3
    assert table.loc["Smooth terms"].iloc[2] == "s(x)"
