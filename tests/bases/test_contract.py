"""The contract of every basis and block evaluator."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline

import rformula_nl as rf
from rformula_nl.bases.bsplines import BSplines
from rformula_nl.bases.coding import ContrastBasis, IdentityBasis, IndicatorBasis
from rformula_nl.bases.contrasts import build_helmert_contrast
from rformula_nl.bases.penalized import PENALIZED_BASES, PenalizedBasis
from rformula_nl.bases.protocol import create_block_evaluator


class Fourier(rf.Basis):
    def __init__(self, x):
        super().__init__(x)
        self.period, self.harmonics, self.names = np.ptp(self.inputs[0]), np.arange(1, 3), ("s1", "s2")

    def expand(self, x):
        return np.sin(np.outer(x, 2 * np.pi * self.harmonics / self.period))


class ReadsInputs(rf.Basis):
    def expand(self, x):
        return x if x.max() <= 10 else np.minimum(x, self.inputs[0].max())


BASES = {
    "bs": lambda x, z: rf.bs(x, df=6),
    "bs_intercept": lambda x, z: rf.bs(x, degree=2, intercept=True),
    "ns": lambda x, z: rf.ns(x, knots=[2, 4]),
    "rcs": lambda x, z: rf.rcs(x, 4),
    "poly": lambda x, z: rf.poly(x, 4),
    "poly_raw": lambda x, z: rf.poly(x, 3, raw=True),
    "poly_2d": lambda x, z: rf.poly(x, z, degree=2),
    "user": lambda x, z: Fourier(x),
}
EVALUATORS = {
    "identity": lambda x, z: (IdentityBasis(), [x]),
    "indicator": lambda x, z: (IndicatorBasis("abc", [2, 0]), [x.astype(int) % 3]),
    "contrast": lambda x, z: (ContrastBasis(build_helmert_contrast(3)), [x.astype(int) % 3]),
    "tp_2d": lambda x, z: (PENALIZED_BASES["tp"]([x, z], 8), [x, z]),
    **{code: lambda x, z, cls=cls: (cls([x], 7), [x]) for code, cls in PENALIZED_BASES.items()},
    **{
        name: lambda x, z, build=build: (create_block_evaluator(build(x, z)), build(x, z).inputs)
        for name, build in BASES.items()
    },
}
RESTORABLE = [name for name in EVALUATORS if name != "user"]


def simulate_variables(row_count=120):
    """Return rows from a fixed grid, because the knots of a thin plate spline are the distinct points."""
    grid = np.random.default_rng(0).uniform(0, 10, (2, 60))
    return np.tile(grid, row_count // 60)


def convert_through_json(state):
    return json.loads(json.dumps(state, default=np.ndarray.tolist))


@pytest.mark.parametrize("name", RESTORABLE)
def test_evaluator_state_round_trips_through_json(name):
    evaluator, variables = EVALUATORS[name](*simulate_variables())
    restored = type(evaluator).from_state(convert_through_json(evaluator.get_state()))
    assert restored.names == evaluator.names
    assert_allclose(restored.expand(*variables), evaluator.expand(*variables), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("name", RESTORABLE)
@pytest.mark.parametrize("invalid", [None, "text", [[1], [1, 2]], float("nan")])
def test_from_state_rejects_invalid_entries(name, invalid):
    evaluator, _ = EVALUATORS[name](*simulate_variables())
    for key in (state := evaluator.get_state()):
        with pytest.raises(rf.DataError, match="state is invalid"):
            type(evaluator).from_state(state | {key: invalid})


@pytest.mark.parametrize(("name", "key"), [("indicator", "level_count"), ("bs", "degree"), ("poly", "variable_count")])
def test_from_state_rejects_excessive_sizes(name, key):
    evaluator, _ = EVALUATORS[name](*simulate_variables())
    with pytest.raises(rf.DataError, match=key):
        type(evaluator).from_state(evaluator.get_state() | {key: 10**12})


@pytest.mark.parametrize("name", EVALUATORS)
def test_evaluator_size_is_independent_of_row_count(name):
    evaluators = [EVALUATORS[name](*simulate_variables(count))[0] for count in (120, 6000)]
    for evaluator in (evaluator for evaluator in evaluators if isinstance(evaluator, PenalizedBasis)):
        evaluator.pop_training_columns()  # As a term does.
    small, large = (len(pickle.dumps(evaluator)) for evaluator in evaluators)
    assert large < small + 100


@pytest.mark.parametrize("name", EVALUATORS)
def test_row_slices_match_dense_expansion(name):
    evaluator, variables = EVALUATORS[name](*simulate_variables())
    slices = (slice(1), slice(1, 50), slice(50, None))
    raw = np.vstack([evaluator.evaluate_block(*(x[rows] for x in variables)).to_array() for rows in slices])
    actual = raw if evaluator.transform is None else raw @ evaluator.transform
    assert actual.shape[1] == len(evaluator.names)
    assert_allclose(actual, evaluator.expand(*variables), atol=1e-10)


@pytest.mark.parametrize("name", BASES)
def test_basis_matches_its_evaluator_and_restored_state(name):
    basis = BASES[name](*simulate_variables())
    restored = type(basis).from_state(basis.get_state())
    assert restored.names == basis.names
    assert not hasattr(restored, "inputs")
    assert_array_equal(restored.predict(*basis.inputs), np.asarray(basis))
    assert_allclose(create_block_evaluator(basis).expand(*basis.inputs), np.asarray(basis), atol=1e-14)


@pytest.mark.parametrize("name", BASES)
def test_derivative_matches_finite_differences(name):
    basis = BASES[name](*simulate_variables())
    x, *others = basis.inputs
    expected = (basis.expand(x + 1e-6, *others) - basis.expand(x - 1e-6, *others)) / 2e-6
    assert_allclose(basis.compute_derivative(x, *others), expected, rtol=1e-6, atol=1e-7)


def test_restored_basis_reads_dates():
    dates = pd.Series(pd.date_range("2020-01-01", periods=30, tz="Europe/Paris"))
    basis = rf.ns(dates, df=3)
    restored = type(basis).from_state(convert_through_json(basis.get_state()))
    assert_array_equal(restored.predict(dates), np.asarray(basis))


def test_user_basis_may_read_inputs_in_any_branch():
    x = simulate_variables()[0]
    assert create_block_evaluator(ReadsInputs(x)).expand(np.array([50.0])).item() == x.max()
    with pytest.raises(rf.DataError, match="every training row"):
        ReadsInputs(x).get_state()


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
@pytest.mark.parametrize("order", [0, 1])
def test_bsplines_match_scipy(degree, order):
    splines = BSplines.from_clamped_knots(np.array([1.0, 2.5, 2.6, 7.0]), np.array([0.0, 10.0]), degree)
    x = np.linspace(-1, 11, 47)
    expected = BSpline(splines.knots, np.eye(splines.count), degree)(x, order)
    assert_allclose(splines.evaluate_block(x, order).to_array(), expected, atol=1e-11)


@pytest.mark.parametrize("code", ["cr", "cc", "tp"])
def test_penalty_matches_integrated_squared_curvature(code):
    x = simulate_variables()[0]
    basis = PENALIZED_BASES[code]([x], 7)
    grid, step = np.linspace(x.min(), x.max(), 20_001, retstep=True)
    curvatures = np.diff(basis.expand(grid), 2, axis=0) / step**2
    penalty = basis.penalty_root.T @ basis.penalty_root
    assert_allclose(step * curvatures.T @ curvatures, penalty, atol=1e-3 * penalty.max())


@pytest.mark.parametrize("code", sorted(PENALIZED_BASES.keys() - {"cs", "ts"}))
def test_constant_function_is_unpenalized(code):
    x = simulate_variables()[0]
    basis = PENALIZED_BASES[code]([x], 7)
    assert_allclose(basis.expand(x) @ basis.constant, 1)
    assert_allclose(basis.penalty_root @ basis.constant, 0, atol=1e-10)
