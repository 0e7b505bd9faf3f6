"""Thin plate splines: row order, outliers, and both sides of each branch on size or conditioning."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.bases import eigenbasis, thin_plate

pytestmark = pytest.mark.filterwarnings("ignore:.*Raise k")
PREDICTORS = {
    "sorted": lambda generator, count: np.sort(generator.uniform(size=count)),
    "skewed": lambda generator, count: generator.lognormal(size=count),
    "tied": lambda generator, count: generator.normal(size=count).round(2),
    "outlier": lambda generator, count: np.append(generator.uniform(size=count - 1), 8.0),
}


def simulate_data(kind, row_count):
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"x": PREDICTORS[kind](generator, row_count), "z": generator.integers(0, 9, row_count) / 8})
    data["y"] = np.sin(6 * data.x.rank() / row_count) + data.z + generator.normal(0, 0.3, row_count)
    return data.assign(weight=generator.integers(0, 4, row_count))


@pytest.mark.parametrize("kind", PREDICTORS)
def test_cubic_kernel_operator_matches_dense_product(kind):
    knots, vectors = np.sort(simulate_data(kind, 200).x), np.random.default_rng(1).normal(size=(200, 3))
    multiply, expected = thin_plate.build_cubic_kernel_operator(knots), abs(knots[:, None] - knots) ** 3 / 12 @ vectors
    assert_allclose(multiply(vectors), expected, rtol=1e-9)
    assert_allclose(multiply(vectors[:, 0]), expected[:, 0], rtol=1e-9)


@pytest.mark.parametrize("kind", PREDICTORS)
@pytest.mark.parametrize("term", ["s(x, sp = 0.01)", "s(x, z, k = 12, sp = 0.01)"])
@pytest.mark.parametrize(
    ("constant", "values"),
    [("MAX_DENSE_EIGEN_ORDER", (0, 10**6)), ("MIN_EIGENVALUE_RATIO", (0, 1)), ("MAX_GRAM_CONDITION", (0, 1e300))],
)
def test_branches_give_the_same_fit(constant, values, term, kind, monkeypatch):
    data, predictions = simulate_data(kind, 150), []
    for value in values:
        monkeypatch.setattr(eigenbasis if hasattr(eigenbasis, constant) else thin_plate, constant, value)
        predictions.append(rf.gam(f"y ~ {term}", data, weights="weight").predict(se_fit=True))
    assert_allclose(*predictions, atol=1e-6)


@pytest.mark.parametrize("kind", PREDICTORS)
@pytest.mark.parametrize("term", ["s(x)", "s(x, sp = 1)", "s(z, x)", "te(x, z, bs = 'tp')"])
@pytest.mark.parametrize("max_knot_count", [60, 2000])
def test_fit_is_invariant_to_row_order(max_knot_count, term, kind, monkeypatch):
    monkeypatch.setattr(eigenbasis, "MAX_KNOT_COUNT", max_knot_count)
    data = simulate_data(kind, 150)
    original, shuffled = (
        rf.gam(f"y ~ {term}", rows, method="REML") for rows in (data, data.sample(frac=1, random_state=0))
    )
    assert_allclose(shuffled.fitted.sort_index(), original.fitted, atol=1e-5)


@pytest.mark.parametrize("row_count", [80, 500, 2500])
@pytest.mark.parametrize("outliers", [[1e4], [-1e4], [1e7], [-1e4, 1e4]])
@pytest.mark.parametrize("basis", ["tp", "cr", "cc"])
def test_predictor_outliers_do_not_degrade_fit(basis, outliers, row_count):
    generator = np.random.default_rng(1)
    x = np.append(generator.uniform(size=row_count), outliers)
    expected = np.sin(6 * x.clip(0, 1))
    fit = rf.gam(f"y ~ s(x, bs = '{basis}')", {"x": x, "y": generator.normal(expected, 0.3)}, method="REML")
    # Ten unpenalized columns have an expected squared error of 10 * 0.3**2 in total; a straight line has 0.15 a row.
    assert np.sum((fit.fitted - expected) ** 2) < 3 * 10 * 0.3**2


@pytest.mark.parametrize("kind", PREDICTORS)
def test_stable_transform_preserves_nested_terms(kind, monkeypatch):
    data, effects = simulate_data(kind, 150), []
    for limit in (0, 1e300):
        monkeypatch.setattr(thin_plate, "MAX_GRAM_CONDITION", limit)
        effects.append(rf.gam("y ~ s(x, sp = 1) + s(x, z, sp = 1)", data).predict(type="terms"))
    assert_allclose(*effects, atol=1e-6)


@pytest.mark.parametrize("term", ["s(x, bs = 'ps')", "te(x, z, bs = 'tp')"])
def test_evenly_spaced_knots_warn_of_outlier(term):
    data = simulate_data("sorted", 100)
    data.loc[0, "x"] = 1e4
    with pytest.warns(rf.ModelWarning, match="evenly spaced knots"):
        rf.gam(f"y ~ {term}", data, method="REML")
