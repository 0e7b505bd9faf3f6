"""Tests of smooth terms under a sandwich covariance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.datasets import load


@pytest.mark.parametrize("cov", ["HC0", "HC3"])
@pytest.mark.parametrize("family", ["gaussian", "quasipoisson"])
def test_unpenalized_smooth_test_is_the_sandwich_wald_test(family, cov):
    data = load()
    knots = np.quantile(np.unique(data.u), [1 / 3, 2 / 3])
    smooth = rf.gam("count ~ f + s(u, bs = 'cr', k = 4, fx = TRUE)", data, family=family, epsilon=1e-12)
    spline = rf.glm("count ~ f + ns(u, knots = knots)", data, family=family, env={"knots": knots}, epsilon=1e-12)
    expected = spline.summary(cov=cov).term_tests.iloc[-1, 1:]
    assert_allclose(smooth.summary(cov=cov).smooth_terms.iloc[0, 2:], expected, rtol=1e-5)


def test_last_sequential_test_is_the_sandwich_wald_test():
    summary = rf.gam("y ~ u + v + f", load(), weights="w0").summary(cov="HC1")
    assert_allclose(summary.parametric.loc["f", ["F value", "Pr(>F)"]], summary.term_tests.loc["f"].iloc[1:])


@pytest.mark.slow
@pytest.mark.parametrize("term", ["s(x, bs = 'cr')", "s(g, bs = 're')", "s(x, 4)", "lo(x)"])
def test_sandwich_tests_keep_their_size_under_heteroskedasticity(term):
    generator, replicate_count, p_values = np.random.default_rng(0), 120, []
    x = np.linspace(-2, 2, 400)
    data = {"x": x, "g": pd.Categorical(np.digitize(x, [-1.8, -1.3, -0.6, 0, 0.6, 1.3, 1.8]))}
    for _ in range(replicate_count):
        fit = rf.gam(f"y ~ {term}", data | {"y": generator.normal(0, 0.2 + x**2)})
        summary = fit.summary(cov="HC3")
        table = summary.nonparametric if summary.smooth_terms is None else summary.smooth_terms
        p_values.append([table.iloc[-1, -1], summary.fstatistic.pvalue if summary.fstatistic else 1])
    assert np.mean(np.less(p_values, 0.05), axis=0).max() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / replicate_count)


def test_sandwich_tests_detect_effects():
    data = load()
    assert rf.gam("y ~ s(u, 4) + lo(v)", data).summary(cov="HC3").nonparametric["Pr(F)"].max() < 1e-4
    assert rf.gam("y ~ s(u) + s(site, bs = 're')", data).summary(cov="HC3").smooth_terms["p-value"].max() < 1e-4
