"""Penalized iteratively reweighted least squares (IRLS), the one fitting loop.

It minimizes D(beta) + beta' S beta, for deviance D and penalty S, by repeatedly solving

    (X'WX + S) beta = X'Wz

with the weights W and the response z of the working model. A linear model needs one solve.
Reference: Wood (2017), sections 3.1.2 and 6.1.1.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.families.base import Family
from rformula_nl.solvers.backfitting import solve_system
from rformula_nl.solvers.criteria import create_criterion
from rformula_nl.solvers.linearization import solve_with_expected_information
from rformula_nl.solvers.outer_iteration import OuterIteration
from rformula_nl.solvers.problem import Problem
from rformula_nl.solvers.separation import detect_separation
from rformula_nl.solvers.smoothing_selection import MIN_IMPROVEMENT, SmoothingSearch
from rformula_nl.solvers.solution import Solution
from rformula_nl.solvers.step_control import Iterate, StepRule, has_converged, take_step
from rformula_nl.solvers.system import factorize_system
from rformula_nl.solvers.working_model import linearize_at_coefficients, linearize_at_eta, linearize_at_response
from rformula_nl.utils.arrays import Array

# Below this many rows IRLS takes R's steps from R's start, since R's standard errors come from its last step.
PILOT_MIN_ROWS = 120_000
PILOT_SAMPLE_ROWS = 30_000
_PILOT_EPSILON, _PILOT_MAX_ITERATIONS, _PILOT_MIN_ROWS_PER_COLUMN = 1e-5, 15, 10
# A residual sum of squares below this fraction of the total has lost too many digits in the Gram matrix.
MIN_RSS_FRACTION = 1e-3


@dataclass(frozen=True, eq=False)
class IRLSResult:
    """A fitted problem. `weights` (n,) are those of the last solve; a linear model does not compute `eta` (n,).

    `separation_direction` (p,) is the direction in which the coefficients diverge, if the data are separated.
    IRLS also returns the `family` and the criterion's `dispersion`, as `Problem` defines them.
    """

    solution: Solution
    coefficients: Array
    raw_coefficients: Array
    deviance: float
    weights: Array | None
    eta: Array | None = None
    iteration_count: int = 1
    converged: bool = True
    is_at_boundary: bool = False
    separation_direction: Array | None = None
    family: Family | None = None
    dispersion: float | None = None

    @property
    def has_minimal_deviance(self) -> bool:
        """Whether a test can use the deviance. Under separation it converges although the coefficients do not."""
        return self.converged or (self.separation_direction is not None and self.deviance < 1e-4)


def solve_problem(problem: Problem, start: Array | None = None) -> IRLSResult:
    """Fit a problem. `start` (n,) is a linear predictor near the optimum, which can only save iterations."""
    if problem.family.is_linear:
        return _solve_least_squares(problem)
    problem = replace(problem, matrix=problem.matrix.enable_block_cache())
    if problem.estimates_family and (family := problem.family).free_parameter_count:
        family = family.replace_free_parameters(family.estimate_initial_parameters(problem.observed_y))
        problem = problem.replace_family(family, None)
    result, outer = _run_until_converged(problem, start)
    if result.converged and problem.estimates_smoothing:
        result = _search_other_minima(problem, result, outer)
    assert result.eta is not None
    problem, family = outer.problem, outer.problem.family
    if not family.is_exponential:  # IRLS minimized an objective that can differ from the deviance by a constant.
        mu = family.link.compute_mean(problem.select_observed(result.eta)[0])
        result = replace(
            result, deviance=float(problem.observed_weights @ family.compute_unit_deviances(problem.observed_y, mu))
        )
    if family.is_canonical or not problem.minimizes_criterion:
        return result
    # mgcv reports the covariance under the expected information.
    assert result.eta is not None
    parameters = result.solution.smoothing_parameters
    solution, weights = solve_with_expected_information(problem, result.eta, parameters)
    return replace(result, solution=solution, weights=weights)


def _run_until_converged(problem: Problem, start: Array | None) -> tuple[IRLSResult, OuterIteration]:
    """Try each start in turn, and return the first run that converges, or else the last."""
    outcome: tuple[IRLSResult, OuterIteration] | DataError
    for initial, outer, rule in _generate_starts(problem, start):
        try:
            outcome = result, _ = _run_irls(problem, initial, outer, rule), outer
        except DataError as error:  # A lenient run can diverge until it overflows.
            outcome = error
            continue
        # Step halving can stall at the boundary, so a pilot start that ends there is not trusted.
        if result.has_minimal_deviance and not (result.is_at_boundary and initial.coefficients is not None):
            break
    if isinstance(outcome, DataError):
        raise outcome
    return outcome


def _run_irls(problem: Problem, current: Iterate, outer: OuterIteration, rule: StepRule) -> IRLSResult:
    iteration, converged = 0, False
    while not converged and iteration < problem.max_iterations and current.step_length:
        iteration += 1
        solution = outer.solve(current)
        previous, current = current, take_step(outer.problem, current, solution, rule)
        converged = outer.has_converged and has_converged(problem, previous, current)
        if problem.estimates_family and not converged:
            current = outer.update_family(current, solution)
    assert current.coefficients is not None and current.raw_coefficients is not None
    separation_direction = None
    if previous.coefficients is not None and detect_separation(problem, previous.working.eta, current.working.eta):
        separation_direction = current.coefficients - previous.coefficients
    return IRLSResult(
        solution,
        current.coefficients,
        current.raw_coefficients,
        current.working.deviance,
        previous.working.weights,
        current.working.eta,
        iteration,
        converged,
        current.is_at_boundary,
        separation_direction,
        outer.problem.family,
        outer.problem.dispersion,
    )


def _generate_starts(problem: Problem, eta: Array | None) -> Iterator[tuple[Iterate, OuterIteration, StepRule]]:
    """Yield the ways to start, fastest first. Each is tried only if the one before it fails to converge."""
    use_observed_information = problem.minimizes_criterion
    strictest_rule = _select_strictest_rule(problem)
    if eta is not None:
        if np.isfinite(
            (working := linearize_at_eta(problem, eta, use_observed_information=use_observed_information)).deviance
        ):
            yield Iterate(working), OuterIteration(problem), strictest_rule
    elif pilot := _fit_pilot(problem):
        pilot_problem = problem.replace_family(pilot.family or problem.family, pilot.dispersion)
        working = linearize_at_coefficients(
            pilot_problem, pilot.raw_coefficients, use_observed_information=use_observed_information
        )
        # A row that is far outside the sample can make the pilot fit a worse start than none.
        if working.deviance / problem.observation_count < 2 * pilot.deviance / _get_pilot_size(problem):
            outer = OuterIteration(pilot_problem, np.log(pilot.solution.smoothing_parameters))
            yield Iterate(working, pilot.coefficients, pilot.raw_coefficients), outer, strictest_rule
    for rule in [strictest_rule] if use_observed_information else dict.fromkeys([StepRule.LENIENT, strictest_rule]):
        yield (
            Iterate(linearize_at_response(problem, use_observed_information=use_observed_information)),
            OuterIteration(problem),
            rule,
        )


def _get_pilot_size(problem: Problem) -> int:
    return max(PILOT_SAMPLE_ROWS, problem.observation_count // 30)


def _select_strictest_rule(problem: Problem) -> StepRule:
    """A smoother that changes with the working weights leaves no objective that every step decreases."""
    return StepRule.MONOTONE if problem.fixed_parameterization else StepRule.LENIENT


def _fit_pilot(problem: Problem) -> IRLSResult | None:
    """Fit a sample of a long problem, as a start that saves passes over all rows."""
    if problem.observation_count < PILOT_MIN_ROWS or problem.instruments:
        return None
    if problem.matrix.column_count * _PILOT_MIN_ROWS_PER_COLUMN > _get_pilot_size(problem):
        return None
    rows = np.sort(np.random.default_rng(0).integers(problem.observation_count, size=_get_pilot_size(problem)))
    sample = problem.select_rows(rows if problem.weights is None else np.flatnonzero(problem.weights)[rows])
    try:
        pilot = solve_problem(
            sample.replace_options(epsilon=_PILOT_EPSILON, maxit=min(_PILOT_MAX_ITERATIONS, problem.max_iterations))
        )
    except DataError:
        return None
    return pilot if pilot.converged and pilot.separation_direction is None else None


def _search_other_minima(problem: Problem, best: IRLSResult, best_outer: OuterIteration) -> IRLSResult:
    """Restart from the other local minima of the working model's criterion, and return the best fit."""
    for rho in best_outer.propose_restarts():
        outer = OuterIteration(problem, rho, is_restart=True)
        initial = Iterate(
            linearize_at_coefficients(problem, best.raw_coefficients, use_observed_information=True),
            best.coefficients,
            best.raw_coefficients,
        )
        result = _run_irls(problem, initial, outer, _select_strictest_rule(problem))
        assert best_outer.accepted is not None
        if (
            result.converged
            and outer.accepted
            and outer.accepted.objective < best_outer.accepted.objective - MIN_IMPROVEMENT
        ):
            return _search_other_minima(problem, result, outer)
    return best


def _solve_least_squares(problem: Problem) -> IRLSResult:
    response = problem.y if problem.offset is None else problem.y - problem.offset
    system, smoothing_parameters = factorize_system(problem, problem.weights, response), None
    if problem.estimates_smoothing:
        smoothing_parameters = SmoothingSearch(system).find_minimum(create_criterion(problem)).fit.smoothing_parameters
    solution = solve_system(system, smoothing_parameters)
    raw, rss = solution.to_raw(solution.coefficients), solution.rss
    effects = solution.ordered_effects[int(problem.has_intercept) :]
    if rss < MIN_RSS_FRACTION * (effects @ effects + system.factorization.response_products[-1]):
        (residuals,) = problem.select_observed(response - problem.matrix.multiply_coefficients(raw))
        rss = float(problem.observed_weights @ residuals**2)
    return IRLSResult(solution, solution.coefficients, raw, rss, problem.weights)
