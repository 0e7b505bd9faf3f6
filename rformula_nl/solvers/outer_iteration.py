"""Update the smoothing parameters, and the family's, between the steps of IRLS.

This is a trust-region method on rho (Nocedal and Wright 2006, chapter 4). Its model is the linearized criterion of the
working model. Once IRLS has nearly converged at a proposed rho, that model gives the true criterion there, and the
proposal is accepted or cut back.
"""

import math
from typing import NamedTuple

import numpy as np

from rformula_nl.solvers.backfitting import solve_system
from rformula_nl.solvers.criteria import Criterion, create_criterion
from rformula_nl.solvers.family_parameters import FamilyObjective, WeightEffect, update_family_parameters
from rformula_nl.solvers.linearization import linearize_criterion
from rformula_nl.solvers.newton import MAX_STEP
from rformula_nl.solvers.penalized_fit import PenalizedFit
from rformula_nl.solvers.problem import Problem
from rformula_nl.solvers.smoothing_selection import SmoothingSearch
from rformula_nl.solvers.solution import Solution
from rformula_nl.solvers.step_control import Iterate
from rformula_nl.solvers.system import IndefiniteSystemError, factorize_system
from rformula_nl.solvers.working_model import WorkingModel, linearize_at_eta
from rformula_nl.utils.arrays import Array

# The working model is trusted once its Newton decrement, in units of the dispersion, is below this.
MAX_DECREMENT = 1.0
# The iteration has converged when no term's edf changes by more than this.
EDF_TOLERANCE = 2e-3
# A trust region this small means that no descent is left to find.
MIN_RADIUS = 1e-2
_RADIUS_FACTOR = 3.0
# The family's parameters have converged when their step decreases the criterion by less than this.
FAMILY_TOLERANCE = 1e-6


class AcceptedPoint(NamedTuple):
    """The true criterion at `fit`, which is `objective` to within `tolerance`."""

    search: SmoothingSearch
    criterion: Criterion
    fit: PenalizedFit
    objective: float
    tolerance: float


class OuterIteration:
    """The state of the search. `rho` (m,) is the current proposal, or None before the first.

    Unless this `is_restart`, the first search begins at the default values, so that its
    result does not depend on `rho`.
    """

    def __init__(self, problem: Problem, rho: Array | None = None, *, is_restart: bool = False) -> None:
        self.is_restart = is_restart
        self.problem, self.rho, self.radius = problem, rho, 2 * MAX_STEP
        self.accepted: AcceptedPoint | None = None
        self.has_converged = not problem.minimizes_criterion
        self._weight_effect: WeightEffect | None = None
        self._family_decrease = math.inf if problem.estimates_family else 0.0

    def update_family(self, current: Iterate, solution: Solution) -> Iterate:
        """Update the family of `problem` at the fit `current`, and return that fit's new working model."""
        problem, eta, effect = self.problem, current.working.eta, self._weight_effect
        assert current.coefficients is not None
        penalty, family = solution.compute_penalty(current.coefficients), problem.family
        if problem.dispersion is None and family.estimates_dispersion and not family.has_profiled_dispersion:
            dispersion = (current.working.deviance + penalty) / problem.observation_count
            problem = problem.replace_family(family, max(dispersion, 1e-300))
        rank = create_criterion(problem).count_integrated_coefficients(solution.factorization)
        self.problem, decrease = update_family_parameters(FamilyObjective(problem, eta, penalty, rank, effect))
        if not family.free_parameter_count:
            self._family_decrease = decrease
            return current
        self._family_decrease = math.inf if effect is None else decrease
        return current._replace(working=linearize_at_eta(self.problem, eta, use_observed_information=True))

    def solve(self, current: Iterate) -> Solution:
        """Solve the working model, at updated smoothing parameters if any are estimated."""
        working = current.working
        if not self.problem.minimizes_criterion:
            return solve_system(factorize_system(self.problem, working.weights, working.response))
        self.has_converged = False
        try:
            return self._update_smoothing_parameters(current)
        except IndefiniteSystemError:  # Far from the optimum, only the expected information is positive definite.
            return self._solve_at_rho(linearize_at_eta(self.problem, working.eta, use_observed_information=False))[1]

    def _solve_at_rho(self, working: WorkingModel) -> tuple[SmoothingSearch, Solution]:
        system = factorize_system(self.problem, working.weights, working.response)
        search = SmoothingSearch(system)
        self.rho = np.where(search.is_estimated, search.initial if self.rho is None else self.rho, search.initial)
        return search, solve_system(system, np.exp(self.rho))

    def _update_smoothing_parameters(self, current: Iterate) -> Solution:
        search, solution = self._solve_at_rho(current.working)
        system = solution.system
        assert self.rho is not None
        if (decrement := self._compute_decrement(current, solution)) > MAX_DECREMENT:
            return solution
        criterion, self._weight_effect = linearize_criterion(self.problem, current.working, solution)
        if not self.problem.estimates_smoothing:
            self.has_converged = self._family_decrease < FAMILY_TOLERANCE
            return solution
        constant = criterion.compute_constant(system.factorization) if self.problem.estimates_family else 0.0
        fit = PenalizedFit(system.factorization, search.penalties, self.rho)
        point = AcceptedPoint(search, criterion, fit, criterion.evaluate(fit).value + constant, decrement + 1e-7)
        self.rho, is_interior = self._propose(point)
        updated = solve_system(system, np.exp(self.rho))
        is_stationary = (is_interior or self.radius < MIN_RADIUS) and self._family_decrease < FAMILY_TOLERANCE
        self.has_converged = is_stationary and np.abs(updated.block_df - solution.block_df).max() < EDF_TOLERANCE
        return updated

    def propose_restarts(self) -> list[Array]:
        """Return values of rho from which the search may reach a lower minimum."""
        if self.accepted is None:
            return []
        return self.accepted.search.propose_restarts(self.accepted.criterion, self.accepted.fit)

    def _compute_decrement(self, current: Iterate, solution: Solution) -> float:
        if current.coefficients is None:
            return np.inf
        problem, deviance = self.problem, current.working.deviance
        dispersion = max(deviance, 1e-8 * problem.deviance_scale) / problem.observation_count
        step = solution.coefficients - current.coefficients
        decrement = solution.compute_gram_trace(step) + solution.compute_penalty(step)
        return decrement / (dispersion if problem.family.estimates_dispersion else problem.family.known_dispersion)

    def _propose(self, point: AcceptedPoint) -> tuple[Array, bool]:
        """Return the next rho, and whether it minimizes the model inside the trust region."""
        if (last := self.accepted) and point.objective > last.objective + last.tolerance + point.tolerance:
            step = (point.fit.rho - last.fit.rho) / _RADIUS_FACTOR
            self.radius = np.abs(step).max()
            if self.radius >= MIN_RADIUS:
                return last.fit.rho + step, False
        self.accepted = point
        start = point.fit.rho if last or self.is_restart else point.search.initial
        rho = point.search.find_local_minimum(point.criterion, start, self.radius).fit.rho
        step, last_step = rho - point.fit.rho, point.fit.rho - (last or point).fit.rho
        # The model lacks the curvature that comes from the weights, so it can overshoot repeatedly.
        if step @ last_step < 0 and np.abs(step).max() > np.abs(last_step).max() / 2:
            self.radius = np.abs(last_step).max() / 2
            rho = point.fit.rho + np.clip(step, -self.radius, self.radius)
        is_interior = bool(np.abs(rho - start).max() < 0.99 * self.radius)
        self.radius *= 1.0 if is_interior else 1.5
        return rho, is_interior
