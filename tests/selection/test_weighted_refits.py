"""Folds that are fitted by zero weights equal folds whose formula is evaluated again."""

import warnings

import numpy as np
import pandas as pd
import pytest

import rformula_nl as rf
from rformula_nl.selection import refitting
from rformula_nl.selection.weighted_refits import build_weighted_refits


@pytest.fixture(scope="module")
def rows():
    random, row_count = np.random.default_rng(5), 80
    x = np.sort(random.normal(size=row_count))
    frame = pd.DataFrame({"x": x, "skewed": random.lognormal(0, 1.5, row_count), "w": random.integers(0, 4, row_count)})
    frame["g"], frame["h"] = random.choice(list("abc"), row_count), random.choice(list("pq"), row_count, p=[0.9, 0.1])
    frame["rare"], frame["spike"] = ["r", *"st" * 39, "r"], np.arange(row_count) == 9
    frame["y"], frame["count"] = x + random.normal(size=row_count), random.poisson(np.exp(1 + x / 2))
    return frame


def cross_validate(fit, **arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = rf.cv_glm(fit, **arguments)
        except rf.DataError as error:
            return [], [str(error)]
    return [*result.delta, result.se], [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    "terms",
    [
        "poly(x, 3) + log(skewed)",
        "ns(x, knots = 0) + g",
        "cut(skewed, 2) + x",
        "g + h:x",
        "rare",
        "I(1 * spike)",
        "ns(x, 3) + g",
        "bs(round(2 * x), df = 5) + ns(log(skewed), 2):g",
    ],
)
@pytest.mark.parametrize(
    ("response", "arguments"),
    [
        ("y", {}),
        ("y", {"weights": "w", "offset": "x"}),
        ("I(y > 0)", {"family": "binomial(link='probit')"}),
        ("count", {"family": "poisson", "weights": "w"}),
    ],
)
@pytest.mark.filterwarnings("ignore:The data are separated")
def test_weighted_refits_equal_full_refits(rows, monkeypatch, terms, response, arguments):
    fit = rf.glm(f"{response} ~ {terms}", rows, **arguments)
    assert build_weighted_refits(fit._result)
    settings = [{"K": 5, "seed": 1}, {"folds": np.arange(len(rows)) // 20}, {"folds": np.arange(len(rows)) % 79 % 4}]
    actual = [cross_validate(fit, **setting) for setting in settings]
    monkeypatch.setattr(refitting, "build_weighted_refits", lambda model: None)
    for (values, messages), setting in zip(actual, settings, strict=True):
        expected_values, expected_messages = cross_validate(fit, **setting)
        assert values == pytest.approx(expected_values, rel=1e-8)
        assert messages == expected_messages


@pytest.mark.parametrize(
    "terms",
    [
        "ns(x, knots = median(x))",
        "ns(x - mean(x), 3)",
        "scale(x)",
        "I(x > median(x))",
        "s(x, 3)",
        "as.numeric(factor(w))",
    ],
)
def test_state_that_depends_on_every_row_is_relearned(rows, terms):
    assert build_weighted_refits(rf.glm(f"y ~ {terms}", rows)._result) is None


@pytest.mark.parametrize(
    ("fit_model", "terms"), [(rf.lm, "ns(x, 3)"), (rf.lm, "ns(scale(x), 3)"), (rf.gam, "lo(x) + s(skewed, 3)")]
)
def test_adjusted_error_matches_predictions_of_explicit_refits(rows, fit_model, terms):
    labels = np.arange(len(rows)) % 4
    labels[[0, -1]] = 1, 2
    fit = fit_model(f"y ~ {terms}", rows, weights="w + 1")
    with warnings.catch_warnings(action="ignore"):
        errors = np.array([(fit.update(data=rows[labels != k]).predict(rows) - rows.y) ** 2 for k in range(4)])
        actual = rf.cv_glm(fit, folds=labels).delta[1]
    adjustment = ((fit.fitted - rows.y) ** 2).mean() - np.average(errors.mean(axis=1), weights=np.bincount(labels))
    assert actual == pytest.approx(errors[labels, np.arange(len(rows))].mean() + adjustment, rel=1e-9)


def test_cached_folds_depend_on_seed_and_fold_count(rows):
    fit = rf.lm("y ~ x", rows)
    for seed, fold_count in [(1, 4), (1, 4), (2, 4), (2, 5)]:
        assert rf.cv_glm(fit, fold_count, seed=seed).se == rf.cv_glm(fit, fold_count, seed=rf.RRandom(seed)).se
