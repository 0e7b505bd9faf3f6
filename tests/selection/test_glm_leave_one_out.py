"""The batched leave-one-out fits of logistic and Poisson models equal refits."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import rformula_nl as rf
from rformula_nl.selection import fold_costs, glm_leave_one_out, refitting
from rformula_nl.selection.leave_one_out import build_downdates


def simulate_rows(seed, row_count=50):
    random = np.random.default_rng(seed)
    x, skewed = np.sort(random.normal(size=row_count)), random.lognormal(sigma=1.5, size=row_count)
    frame = pd.DataFrame({"x": x, "skewed": skewed, "g": random.choice(list("abc"), row_count)})
    frame["w"] = random.integers(0, 4, row_count)
    frame["event"], frame["count"] = random.binomial(1, expit(x)), random.poisson(np.exp(1 + x / 2))
    # Deleting either row of the level "rare" separates the data.
    frame.loc[[3, 7], ["g", "event", "count", "w"]] = [["rare", 1, 2, 1000], ["rare", 0, 0, 1]]
    return frame


def cross_validate(fit, cost):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = rf.cv_glm(fit, cost=cost)
    return [*result.delta, result.se], [str(warning.message) for warning in caught]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("event ~ x + skewed", {"family": "binomial"}),
        ("event ~ poly(x, 2) + g", {"family": "binomial", "weights": "w"}),
        ("event ~ 0 + ns(x, knots = 0)", {"family": "quasibinomial"}),
        ("cbind(count, w + 1) ~ x + g", {"family": "binomial"}),
        ("count ~ x + g + offset(log(skewed) / 9)", {"family": "poisson", "weights": "w"}),
        ("count ~ skewed", {"family": "quasipoisson", "subset": "x > -1"}),
    ],
)
def test_downdates_equal_refits(monkeypatch, seed, formula, arguments):
    fit = rf.glm(formula, simulate_rows(seed), **arguments)
    cost = [None, lambda y, predicted: np.abs(y - predicted).mean()][seed]
    monkeypatch.setattr(glm_leave_one_out, "MAX_BATCH_CELLS", [10, 700][seed])
    assert build_downdates(fit._result, progress=False).is_exact.mean() > 0.8
    actual, actual_warnings = cross_validate(fit, cost)
    monkeypatch.setattr(fold_costs, "build_downdates", lambda model, progress: None)
    monkeypatch.setattr(refitting, "build_weighted_refits", lambda model: None)
    expected, expected_warnings = cross_validate(fit, cost)
    assert_allclose(actual, expected, rtol=1e-7)
    assert actual_warnings == expected_warnings


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("event ~ ns(x, 3)", {"family": "binomial"}),
        ("event ~ s(x, 3)", {"family": "binomial"}),
        ("event ~ x", {"family": "binomial(link='probit')"}),
        ("event ~ x", {"family": "binomial", "epsilon": 1e-2}),
        ("count ~ x", {"family": "negbin(2)"}),
    ],
)
def test_other_models_are_refitted(formula, arguments):
    assert build_downdates(rf.glm(formula, simulate_rows(0), **arguments)._result, progress=False) is None
