"""Linear models, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.linalg import block_matrix


def solve_least_squares_exactly(columns, y):
    """Solve the normal equations in rational arithmetic."""
    rows = np.array([[Fraction(value) for value in row] for row in np.column_stack([columns, y])])
    system = rows.T[:-1] @ rows
    for j in range(len(system)):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    return system[:, -1].astype(float)


@pytest.mark.parametrize(
    ("formula", "digits"),
    [
        ("y ~ poly(age, 7, raw=TRUE)", 7),
        ("y ~ I(1.7e9 + age) + u", 9),
        ("y ~ u + I(u + v / 1e6)", 8),
        ("y ~ I(u * 1e150) + I(v / 1e150)", 11),
    ],
)
def test_lm_matches_exact_arithmetic_on_ill_conditioned_designs(data, formula, digits):
    fit = rf.lm(formula, data.iloc[:80])
    assert_allclose(fit.coef, solve_least_squares_exactly(fit.model_matrix(), data.y[:80]), rtol=10.0**-digits)


def test_lm_sets_aliased_coefficients_to_nan_and_warns_of_nonestimable_predictions(data):
    with pytest.warns(rf.ModelWarning, match="twice"):
        fit = rf.lm("y ~ u + twice", data.assign(twice=2 * data.u))
    assert fit.coef.isna().tolist() == [False, False, True]
    assert_allclose(fit.predict({"u": [3], "twice": [6]}), rf.lm("y ~ u", data).predict({"u": [3]}))
    with pytest.warns(rf.ModelWarning, match="cannot determine"):
        fit.predict({"u": [3], "twice": [5]})


def test_lm_interpolates_when_columns_exceed_rows(data):
    with pytest.warns(rf.ModelWarning):
        fit = rf.lm("y ~ u + v + w + hour + skew", data.iloc[:4])
    assert fit.coef.notna().sum() == 4
    assert_allclose(fit.fitted, data.y[:4])


@pytest.mark.parametrize("block_rows", [7, 50])
def test_lm_streaming_qr_matches_exact_arithmetic_over_several_blocks(data, monkeypatch, block_rows):
    monkeypatch.setattr(block_matrix, "MAX_BLOCK_ROWS", block_rows)
    fit = rf.lm("y ~ f + u + I(u + v / 1e6)", data.iloc[:120])
    assert_allclose(fit.coef, solve_least_squares_exactly(fit.model_matrix(), data.y[:120]), rtol=1e-8)
