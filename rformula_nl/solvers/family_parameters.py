"""Update a family's free parameters theta, and a dispersion phi that has no closed-form estimate.

At fixed means, they take Newton steps on

    ((D(theta) + beta'S beta) / (2 phi) - l_sat(theta, phi)) / gamma - M log(phi) / 2
        + sum_i w_i (h_i W_i(theta) + u_i s_i(theta)) / 2.

The sum is the effect of theta on the log determinant C of the criterion: directly through the working weights W, with
h = dC / dW, and through the coefficients, with scores s and u = X V dC / d beta. So the gradient is that of the true
criterion, and a fixed point is its minimum. Reference: Wood, Pya and Safken (2016), section 3.3.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rformula_nl.families.base import Family
from rformula_nl.solvers.jet import Jet
from rformula_nl.solvers.newton import MAX_BACKTRACKS, compute_newton_step
from rformula_nl.solvers.problem import Problem
from rformula_nl.utils.arrays import Array

_DIFFERENCE_STEP = 3e-3
# A step that is shorter than this needs no line search, and ends the update.
_MAX_TRUSTED_STEP = 0.3
_MAX_ITERATIONS = 10
_LOG_DISPERSION_BOUNDS = (-600.0, 600.0)


class WeightEffect(NamedTuple):
    """h and u, each of shape (n,)."""

    weight_derivatives: Array
    score_derivatives: Array


class FamilyObjective:
    """The objective at the linear predictor `eta` (n,), as a function of theta followed by any log(phi)."""

    def __init__(self, problem: Problem, eta: Array, penalty: float, rank: int, effect: WeightEffect | None) -> None:
        self.problem, self.eta, self.penalty, self.rank, self.effect = problem, eta, penalty, rank, effect
        self.theta_count = problem.family.free_parameter_count

    def unpack_parameters(self, point: Array) -> tuple[Family, float]:
        family, count = self.problem.family, self.theta_count
        dispersion = math.exp(point[count]) if len(point) > count else family.known_dispersion
        return family.replace_free_parameters(point[:count]) if count else family, dispersion

    def evaluate(self, points: Sequence[Array]) -> Array:
        """Return the objective at each of `points`, from one pass over the rows."""
        problem, candidates = self.problem, [self.unpack_parameters(point) for point in points]

        def evaluate_block(block: slice) -> Array:
            rows = problem.get_observed_rows(block)
            y, eta = problem.y[rows], self.eta[rows]
            weights = np.ones(len(y)) if problem.weights is None else problem.weights[rows]
            mu, values, sums = problem.family.link.compute_mean(eta), [], {}
            for family, dispersion in candidates:
                if family not in sums:
                    sums[family] = (
                        weights @ family.compute_unit_objectives(y, mu),
                        compute_effect(family, rows, weights),
                    )
                likelihood = (
                    family.compute_saturated_log_likelihood(weights, y, dispersion) - sums[family][0] / dispersion / 2
                )
                values.append(sums[family][1] / 2 - likelihood / problem.options.gamma)
            return np.array(values)

        def compute_effect(family: Family, rows: slice | Array, weights: Array) -> float:
            if self.effect is None or not self.theta_count:
                return 0.0
            terms = family.compute_working_terms(problem.y[rows], self.eta[rows], use_observed_information=True)
            return weights @ (terms[1] * (self.effect[0][rows] + self.effect[1][rows] * terms[2]))

        dispersions = np.array([dispersion for _, dispersion in candidates])
        prior = self.penalty / (dispersions * problem.options.gamma) - self.rank * np.log(dispersions)
        return sum(problem.matrix.map_blocks(evaluate_block), prior / 2)

    def differentiate(self, point: Array) -> Jet:
        """Use central differences, and forward ones for the mixed derivatives."""
        shifts, pairs = _DIFFERENCE_STEP * np.eye(len(point)), list(itertools.combinations(range(len(point)), 2))
        values = self.evaluate(
            [point, *(point + shifts), *(point - shifts), *(point + shifts[[*pair]].sum(0) for pair in pairs)]
        )
        upper, lower, mixed = np.split(values[1:] - values[0], [len(point), 2 * len(point)])
        hessian = np.diag(upper + lower)
        for (i, j), value in zip(pairs, mixed, strict=True):
            hessian[i, j] = hessian[j, i] = value - upper[i] - upper[j]
        return Jet(values[0], (upper - lower) / (2 * _DIFFERENCE_STEP), hessian / _DIFFERENCE_STEP**2)


def update_family_parameters(objective: FamilyObjective) -> tuple[Problem, float]:
    """Return the problem with new parameters, and the decrease in the objective that its gradient predicted."""
    problem, count = objective.problem, objective.theta_count
    point, bounds = np.empty(0), []
    if count:
        point, bounds = (
            problem.family.get_free_parameters(),
            list(problem.family.compute_search_bounds(problem.observed_y)),
        )
    if problem.dispersion is not None:
        point, bounds = np.append(point, math.log(problem.dispersion)), [*bounds, _LOG_DISPERSION_BOUNDS]
    (lower, upper), decrease = np.transpose(bounds), 0.0
    for _ in range(_MAX_ITERATIONS):
        jet = objective.differentiate(point)
        if not np.isfinite(jet.hessian).all() or (step := compute_newton_step(point, jet, lower, upper)) is None:
            break
        if np.abs(step).max() < _MAX_TRUSTED_STEP:
            point, decrease = np.clip(point + step, lower, upper), decrease - jet.gradient @ step
            break
        trials = (np.clip(point + step / 3**backtrack, lower, upper) for backtrack in range(MAX_BACKTRACKS))
        if (trial := next((trial for trial in trials if objective.evaluate([trial])[0] < jet.value), None)) is None:
            break
        point, decrease = trial, decrease + abs(jet.gradient @ (trial - point))
    family, dispersion = objective.unpack_parameters(point)
    return problem.replace_family(family, None if problem.dispersion is None else dispersion), decrease
