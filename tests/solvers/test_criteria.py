"""The smoothness criteria and their derivatives, against finite differences and dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.inference.information_criteria import compute_smoothness_score
from rformula_nl.linalg.factorization import factorize_gram
from rformula_nl.solvers.penalized_fit import PenalizedFit
from rformula_nl.solvers.penalties import Penalty, decompose_penalties, join_penalties

RHO = np.array([0.3, -1.0, 2.0, 0.5])


def differentiate(function, point, step=1e-5):
    return np.array(
        [(function(point + shift) - function(point - shift)) / (2 * step) for shift in step * np.eye(len(point))]
    )


@pytest.fixture(params=["diagonal", "dense"])
def system(request):
    """Two unpenalized and nine penalized columns beside the response, with four overlapping penalties."""
    generator = np.random.default_rng(0)
    columns, roots = generator.normal(size=(40, 12)), generator.normal(size=(3, 6, 4))
    first = roots @ roots.swapaxes(1, 2) if request.param == "dense" else roots[..., 0] ** 2 * (1 - np.eye(3, 6))
    penalties = join_penalties(
        [decompose_penalties(first), decompose_penalties(np.array([[1.0, 2, 3]]))], [Penalty(first)] * 4
    )[0]
    matrices = np.zeros((4, 11, 11))
    matrices[:3, 2:8, 2:8] = first if first.ndim == 3 else [np.diag(row) for row in first]
    matrices[3, 8:, 8:] = np.diag([1, 2, 3])
    return columns, matrices, factorize_gram(columns.T @ columns, np.arange(2), np.arange(2, 12)), penalties


def test_values_match_dense_formulas(system):
    columns, matrices, factorization, penalties = system
    x, y, penalty = columns[:, :-1], columns[:, -1], np.tensordot(np.exp(RHO), matrices, 1)
    beta, fit = np.linalg.solve(x.T @ x + penalty, x.T @ y), PenalizedFit(factorization, penalties, RHO)
    assert fit.rss.value == pytest.approx(np.sum((y - x @ beta) ** 2))
    assert fit.penalized_rss.value == pytest.approx(fit.rss.value + beta @ penalty @ beta)
    assert fit.edf.value == pytest.approx(np.trace(np.linalg.solve(x.T @ x + penalty, x.T @ x)))
    expected = np.linalg.slogdet(x.T @ x + penalty)[1] - np.linalg.slogdet(penalty[2:, 2:])[1]
    assert fit.log_determinant_ratio.value == pytest.approx(expected)


@pytest.mark.parametrize("quantity", ["rss", "penalized_rss", "edf", "log_determinant_ratio"])
def test_derivatives_match_finite_differences(system, quantity):
    def evaluate(rho):
        return getattr(PenalizedFit(*system[2:], rho), quantity)

    assert_allclose(evaluate(RHO).gradient, differentiate(lambda rho: evaluate(rho).value, RHO), atol=1e-7)
    assert_allclose(evaluate(RHO).hessian, differentiate(lambda rho: evaluate(rho).gradient, RHO), atol=1e-7)


@pytest.mark.parametrize("index", range(4))
def test_scan_matches_refitting(system, index):
    steps = np.array([-6.0, -1, 0, 3, 9])
    refits = [PenalizedFit(*system[2:], RHO + step * np.eye(4)[index]) for step in steps]
    expected = [[fit.rss.value for fit in refits], [fit.edf.value for fit in refits]]
    assert_allclose(PenalizedFit(*system[2:], RHO).scan_parameter(index, steps), expected, rtol=1e-9)


@pytest.mark.parametrize("method", ["REML", "GCV.Cp"])
@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("y", "gaussian"),
        ("event", "binomial('probit')"),
        ("count", "poisson"),
        ("cost", "Gamma('log')"),
        ("cost", "gaussian('log')"),
    ],
)
def test_linearized_gradient_matches_score_of_refits(data, response, family, method):
    """Each refit runs IRLS to convergence, so its score includes the effect of rho on the weights."""

    def fit_at(log_sp):
        formula, env = (
            f"{response} ~ s(u, bs = 'cr', sp = a) + s(v, bs = 'cr', sp = b)",
            dict(zip("ab", np.exp(log_sp), strict=True)),
        )
        return rf.gam(
            formula, data, family=family, method=method, weights="size", env=env, epsilon=1e-14, maxit=99
        )._result.training

    log_sp = np.array([3.0, 5.0])
    criterion, fit = fit_at(log_sp).final_criterion
    label, score = compute_smoothness_score(fit_at(log_sp))
    slope = {"-REML": 1, "GCV": 2 * score / len(data), "UBRE": 2 / len(data)}[label]
    expected = differentiate(lambda point: compute_smoothness_score(fit_at(point))[1], log_sp, 1e-3)
    assert_allclose(slope * criterion.evaluate(fit).gradient, expected, rtol=1e-3)
