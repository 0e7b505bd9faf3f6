"""Every choice that the solver makes by size or conditioning gives the same fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.bases import penalized
from rformula_nl.linalg import block_matrix as matrix
from rformula_nl.linalg import factorization as reduction
from rformula_nl.linalg import refinement
from rformula_nl.solvers import irls, iterative, system, weighted_columns
from rformula_nl.terms import base
from rformula_nl.utils import arrays
from tests.solvers.test_irls import simulate_awkward_data

PATHS = {
    "streaming QR": [(reduction, "MAX_VARIANCE_INFLATION", 0), (matrix, "MAX_BLOCK_ROWS", 200)],
    "several blocks": [(matrix, "MAX_BLOCK_ROWS", 200)],
    "no block cache": [(matrix, "MAX_BLOCK_ROWS", 200), (matrix, "MAX_CACHED_CELLS", 0)],
    "sparse products": [
        (matrix, "MAX_DENSE_COLUMNS", 0),
        (matrix, "MAX_DENSE_FILL_RATIO", 0),
        (matrix, "MAX_BLOCK_ROWS", 200),
    ],
    "conjugate gradients": [(system, "MIN_IMPLICIT_COLUMNS", 1), (matrix, "MAX_BLOCK_ROWS", 200)],
    "conjugate gradients failing": [(system, "MIN_IMPLICIT_COLUMNS", 1), (iterative, "MAX_ITERATIONS", 1)],
    "joined levels": [(base, "MIN_JOINED_LEVELS", 2)],
    "columns evaluated again": [(penalized, "MAX_KEPT_CELLS", 0), (matrix, "MAX_BLOCK_ROWS", 200)],
    "no stored array": [(matrix, "MAX_STORED_CELLS", 0)],
    "search by cell": [(arrays, "MIN_CELL_SEARCH_LENGTH", 1)],
    "residuals from the rows": [(irls, "MIN_RSS_FRACTION", 2)],
}


def compute_outputs(formula, family, data):
    fit = rf.glm(formula, data, family=family, weights="w", maxit=200)
    return fit.deviance, fit.aic, fit.hatvalues(), fit.predict(se_fit=True), fit.summary("HC0").coefficients.iloc[:, :2]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("cost ~ bs(skewed, 6) + x * level", "gaussian"),
        ("count ~ ns(skewed, 4) + x + level", "poisson"),
        ("cost ~ s(skewed, 4) + x + level", "gaussian"),
        ("count ~ s(skewed, 3) + s(I(skewed + cost), 5) + s(round(cost), 2) + x", "poisson"),
        ("cost ~ s(skewed, k = 5, by = factor(count > 1)) + level", "gaussian"),
        ("cost ~ s(count, log(skewed), k = 8) + s(skewed, bs = 'gp', k = 5)", "gaussian"),
        ("cost ~ s(x, bs = 'cr') + level", "gaussian('log')"),
        ("cost ~ s(skewed, bs = 'cr', sp = 3) + x + level", "Gamma('log')"),
    ],
)
def test_path_matches_default(formula, family, seed, path, monkeypatch):
    data = simulate_awkward_data(seed, 700)
    expected = compute_outputs(formula, family, data)
    for setting in PATHS[path]:
        monkeypatch.setattr(*setting)
    for actual_values, expected_values in zip(compute_outputs(formula, family, data), expected, strict=True):
        assert_allclose(actual_values, expected_values, rtol=1e-6, atol=1e-8)


def simulate_collinear_columns(seed):
    """The reference level has one row of small weight, and `tail` has one far outlier below its first knot."""
    data, random = simulate_awkward_data(seed, 900), np.random.default_rng(seed)
    codes, tail = random.integers(1, 6, len(data)), random.normal(size=len(data))
    codes[5], tail[7], data.loc[data.index[5], "w"] = 0, -40, 1e-4
    data.loc[data.index[7], "w"] = 1e-6
    return data.assign(g=codes.astype(str), nested=(codes > 3).astype(str), tail=tail, time=1.7e9 + 1e4 * data.x)


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
@pytest.mark.parametrize("cancellation_ratio", [weighted_columns.MIN_CANCELLATION_RATIO, np.inf])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("cost ~ g", "gaussian"),
        ("cost ~ bs(tail, 8) + time", "gaussian"),
        ("cost ~ time + g + ns(tail, 5) + I(2 * time - 1)", "gaussian"),
        ("cost ~ g + s(x, bs = 'cr')", "gaussian"),
        ("cost ~ x + I(0 * x) + nested + I(nested == 'True')", "Gamma('log')"),
        ("cost ~ g + I(g == '2') + skewed", "Gamma('log')"),
        ("cost ~ g + I(g == '0') + nested", "gaussian"),
    ],
)
def test_refinement_matches_qr(formula, family, seed, cancellation_ratio, monkeypatch):
    data, factors = simulate_collinear_columns(seed), []

    def record_factor(*arguments, **keywords):
        factors.append(refinement.refine_factor(*arguments, **keywords))
        return factors[-1]

    monkeypatch.setattr(weighted_columns, "refine_factor", record_factor)
    expected = rf.glm(formula, data, family=family, weights="w")
    assert not factors
    monkeypatch.setattr(system, "MAX_QR_OPERATIONS", 0)
    monkeypatch.setattr(weighted_columns, "MIN_CANCELLATION_RATIO", cancellation_ratio)
    actual = rf.glm(formula, data, family=family, weights="w")
    assert factors and all(factors)
    assert_allclose(actual.coef, expected.coef, rtol=1e-7, atol=1e-11)
    assert_allclose(actual.summary().coefficients.iloc[:, 1], expected.summary().coefficients.iloc[:, 1], rtol=1e-9)
    assert_allclose(actual.predict(data, se_fit=True), expected.predict(data, se_fit=True), rtol=1e-7)


@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
@pytest.mark.parametrize("terms", ["poly(x + 30, 6, raw = TRUE)", "x + I(x + 1e-9 * skewed)", "I(1e-170 * x) + skewed"])
def test_ill_conditioned_column_space_uses_qr(terms, monkeypatch):
    data = simulate_awkward_data(0, 300)
    expected = rf.lm(f"cost ~ {terms}", data).coef
    monkeypatch.setattr(system, "MAX_QR_OPERATIONS", 0)
    assert rf.lm(f"cost ~ {terms}", data).coef.equals(expected)
