"""Extrapolated starts and reused Gram matrices leave the elastic net path unchanged."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import rformula_nl as rf
from rformula_nl.solvers import elastic_net


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("min_reused_order", [0, np.inf])
def test_path_equals_full_newton_steps(monkeypatch, family, alpha, min_reused_order):
    random = np.random.default_rng(3)
    frame = pd.DataFrame(random.normal(size=(300, 4))).add_prefix("x").assign(skewed=random.lognormal(0, 1.5, 300))
    frame["g"], frame["w"] = random.choice(list("abc"), 300, p=[0.6, 0.38, 0.02]), random.integers(0, 3, 300)
    eta = frame.x0 - 0.5 * frame.x1 + 0.3 * np.log(frame.skewed)
    frame["y"] = random.binomial(1, expit(eta)) if family == "binomial" else random.poisson(np.exp(eta))

    def fit_path():
        return rf.glmnet("y ~ . - w + x0:x1", frame, family=family, alpha=alpha, weights="w")._model.path

    monkeypatch.setattr(elastic_net, "MIN_REUSED_GRAM_ORDER", min_reused_order)
    actual = fit_path()
    monkeypatch.setattr(elastic_net, "MIN_REUSED_GRAM_ORDER", np.inf)
    monkeypatch.setattr(elastic_net, "MIN_EXTRAPOLATED_RATIO", np.inf)
    monkeypatch.setattr(elastic_net, "_NEWTON_TOLERANCE", 1e-18)
    expected = fit_path()
    assert_allclose(actual.coefficients, expected.coefficients, atol=2e-6)
    assert_allclose(actual.dev_ratio, expected.dev_ratio, atol=1e-7)
