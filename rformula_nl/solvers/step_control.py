"""Step halving for IRLS, and the test of its convergence.

A step from coefficients b0 towards the working model's solution b1 is b0 + (b1 - b0) / 2^k, for the
smallest k at which the objective is acceptable. Reference: Marschner (2011).
"""

from enum import Enum
from typing import NamedTuple

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.solvers.problem import Problem
from rformula_nl.solvers.solution import Solution
from rformula_nl.solvers.working_model import WorkingModel, linearize_at_coefficients
from rformula_nl.utils.arrays import Array

MAX_STEP_HALVINGS = 30
# R adds this to the deviance in the denominator of its convergence test.
_DEVIANCE_FLOOR = 0.1
# Fisher scoring can predict a decrease this many times the true one, even at the optimum.
_MAX_DECREMENT_RATIO = 100.0


class StepRule(Enum):
    """The factor by which one step may increase the objective."""

    # R accepts any increase, and this does up to a factor of 2. R's standard errors depend on its iterates.
    LENIENT = 2.0
    MONOTONE = 1.0


class Iterate(NamedTuple):
    """A point of the iteration. A start that is given as a linear predictor has no coefficients."""

    working: WorkingModel
    coefficients: Array | None = None
    raw_coefficients: Array | None = None
    step_length: float = 1.0
    is_at_boundary: bool = False


def take_step(problem: Problem, current: Iterate, solution: Solution, rule: StepRule) -> Iterate:
    """Move from `current` towards `solution`, halving the step until `rule` accepts it."""
    coefficients, raw = solution.coefficients, solution.to_raw(solution.coefficients)
    max_objective, is_at_boundary = _compute_max_objective(problem, current, solution, rule), False
    for halving_count in range(MAX_STEP_HALVINGS + 1):
        working = linearize_at_coefficients(problem, raw, use_observed_information=problem.minimizes_criterion)
        trial = Iterate(working, coefficients, raw, 0.5**halving_count, is_at_boundary)
        if _compute_objective(trial, solution, rule) < max_objective:
            return trial
        is_at_boundary |= bool(np.isnan(working.deviance))
        origin, raw_origin = _get_halving_target(problem, current, solution)
        coefficients, raw = (coefficients + origin) / 2, (raw + raw_origin) / 2
    if current.coefficients is None:
        raise _create_range_error(problem)
    return current._replace(step_length=0.0, is_at_boundary=is_at_boundary)


def has_converged(problem: Problem, previous: Iterate, current: Iterate) -> bool:
    """Apply R's test of the relative change in deviance, and require that the full step predicted as little.

    The deviance alone is also constant after a heavily halved step, and where the means are clipped while eta diverges.
    """
    deviance = current.working.deviance
    tolerance = problem.options.epsilon * (abs(deviance) + _get_deviance_floor(problem))
    if not abs(deviance - previous.working.deviance) <= tolerance:
        return False
    if current.is_at_boundary:
        return True
    weights, after, before = problem.select_observed(
        previous.working.weights, current.working.eta, previous.working.eta
    )
    return bool(np.abs(weights) @ (after - before) ** 2 < _MAX_DECREMENT_RATIO * tolerance * current.step_length**2)


def _get_deviance_floor(problem: Problem) -> float:
    """R's constant would accept any change in a response of tiny units."""
    return min(_DEVIANCE_FLOOR, problem.deviance_scale)


def _compute_objective(iterate: Iterate, solution: Solution, rule: StepRule) -> float:
    assert iterate.coefficients is not None
    return iterate.working.deviance + (
        solution.compute_penalty(iterate.coefficients) if rule is StepRule.MONOTONE else 0
    )


def _compute_max_objective(problem: Problem, current: Iterate, solution: Solution, rule: StepRule) -> float:
    if current.coefficients is None:
        return np.inf
    objective = _compute_objective(current, solution, rule)
    allowed_increase = (abs(objective) + _get_deviance_floor(problem)) * (
        rule.value - 1 + max(problem.options.epsilon, 1e-13)
    )
    return objective + allowed_increase


def _get_halving_target(problem: Problem, current: Iterate, solution: Solution) -> tuple[Array, Array]:
    """Return the valid coefficients towards which to halve: the current ones, or else those of a constant mean."""
    if current.coefficients is not None and current.raw_coefficients is not None:
        return current.coefficients, current.raw_coefficients
    if not problem.has_intercept or 0 in problem.excluded_indices:
        raise _create_range_error(problem)
    coefficients = np.zeros(len(solution.coefficients))
    coefficients[0] = problem.family.link.transform(np.average(problem.y, weights=problem.weights))
    return coefficients, solution.to_raw(coefficients)


def _create_range_error(problem: Problem) -> DataError:
    family = problem.family
    return DataError(
        f"No coefficients were found that keep every mean within the range of the {family.name} family under the "
        f"{family.link.name} link. Try another link, or add an intercept."
    )
