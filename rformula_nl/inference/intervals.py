"""Confidence intervals for coefficients.

A profile interval holds the values b of coefficient j at which the signed root deviance

    tau(b) = sqrt((D(beta_j = b) - D) / phi)

is below the normal quantile, where the other coefficients are refitted. Reference: Venables and Ripley (2002), 8.4.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.exceptions import DataError
from rformula_nl.inference.bands import compute_critical_value
from rformula_nl.inference.coefficients import compute_standard_errors
from rformula_nl.inference.covariance import Covariance
from rformula_nl.inference.result import TrainingResult
from rformula_nl.solvers.irls import solve_problem
from rformula_nl.solvers.problem import Problem
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.progress import track_progress
from rformula_nl.utils.warnings import emit_warning

_REFIT_EPSILON = 1e-7
_MAX_BRACKET_STEPS = 60
_MAX_STEP_GROWTH = 3.0
# An endpoint that would change the linear predictor by this multiple of its size counts as infinite.
_INFINITE_ETA_RATIO = 1e3
# Under separation Wald's standard error is meaningless, so the first step changes eta by at most this.
_MAX_FIRST_ETA_STEP = 5.0
# Within this relative distance of the quantile, one secant step gives the endpoint to about six digits.
_TAU_TOLERANCE = 3e-4


def format_interval_headings(level: float) -> pd.Index:
    return build_index(f"{50 * (1 + sign * level):.6g} %" for sign in (-1, 1))


def compute_wald_intervals(covariance: Covariance, multiplier: float) -> Array:
    half_widths = np.outer(compute_standard_errors(covariance), [-multiplier, multiplier])
    return covariance.model.named_coefficients[:, None] + half_widths


def compute_profile_intervals(result: TrainingResult, level: float) -> Array:
    """Return the endpoints (p, 2). One that no converged refit supports is NaN, with a warning."""
    model, quantile = result.model, compute_critical_value(level, math.inf)
    endpoints = compute_wald_intervals(result.covariance, quantile)
    if model.family.is_linear:
        return endpoints
    if not model.convergence.has_minimal_deviance:
        raise DataError(
            "confint() profiles the likelihood, but the fit did not converge to its maximum. Increase maxit."
        )
    problem = result.training.problem.increase_iteration_limit().replace_options(epsilon=_REFIT_EPSILON)
    problem = replace(problem, matrix=problem.matrix.enable_block_cache())
    for column in track_progress(np.flatnonzero(np.isfinite(endpoints[:, 0])).tolist(), "Profiling"):
        profile = _Profile(result, problem, column)
        wald_lower, wald_upper = endpoints[column].tolist()
        lower = profile.find_endpoint(wald_lower, quantile)
        # To first order, a skewed profile shifts both endpoints by the same amount.
        shift = lower - wald_lower if abs(lower - wald_lower) < (wald_upper - wald_lower) / 4 else 0.0
        endpoints[column] = lower, profile.find_endpoint(wald_upper + shift, quantile)
    if len(failed := np.flatnonzero(np.isnan(endpoints).any(axis=1) & ~np.isnan(model.named_coefficients))):
        names = format_list(model.design.coefficient_names[column] for column in failed)
        emit_warning(f"Refits along the profile of {names} did not converge, so an endpoint is NaN.")
    return endpoints


class _ProfilePoint(NamedTuple):
    """The refit with the coefficient at `value`. `slope` (n,) is the derivative of `eta` (n,) along the profile."""

    value: float
    tau: float
    eta: Array
    slope: Array


class _ConvergenceError(Exception):
    """A refit inside a bracket did not converge."""


class _Profile:
    """The fit as a function of one fixed coefficient."""

    def __init__(self, result: TrainingResult, problem: Problem, column: int) -> None:
        model, solution = result.model, result.model.solution
        self.model = model
        unit_vector = np.eye(1, len(model.coefficients), column)[0]
        self.column_values = problem.matrix.multiply_coefficients(solution.to_raw(unit_vector))
        self.problem = replace(problem, excluded_indices=(column, *solution.factorization.aliased_indices.tolist()))
        covariances = solution.covariance_root @ solution.covariance_root[column]
        slope = problem.matrix.multiply_coefficients(solution.to_raw(covariances / covariances[column]))
        self.optimum = _ProfilePoint(model.coefficients[column], 0.0, result.training.eta, slope)

    def find_endpoint(self, guess: float, quantile: float) -> float:
        """Step away from the estimate until tau reaches `quantile`. Return +-inf if it never does."""
        inner, step = self.optimum, guess - self.optimum.value
        eta, slope, column = self.problem.select_observed(inner.eta, inner.slope, self.column_values)
        if self.model.convergence.is_separated:
            step = math.copysign(min(abs(step), _MAX_FIRST_ETA_STEP / np.abs(slope).max()), step)
        max_distance = _INFINITE_ETA_RATIO * (1 + np.abs(eta).max()) / np.abs(column).max()
        for _ in range(_MAX_BRACKET_STEPS):
            if (point := self._refit(inner.value + step, inner)) is None:
                step /= 4
            elif point.tau > quantile * (1 - _TAU_TOLERANCE):
                return self._find_root(inner, point, quantile)
            elif abs(point.value - self.optimum.value) > max_distance:
                return math.copysign(math.inf, step)
            else:
                secant_ratio = (quantile - point.tau) / max(point.tau - inner.tau, 1e-300)
                inner, step = point, step * min(secant_ratio, _MAX_STEP_GROWTH)
        # Refits that stop converging at one value mark the boundary of the parameter space.
        is_at_boundary = (
            abs(step) < 1e-4 * abs(inner.value - self.optimum.value) and not self.model.convergence.is_separated
        )
        return inner.value if is_at_boundary and self._is_infeasible(inner.value + 16 * step) else math.nan

    def _find_root(self, inner: _ProfilePoint, outer: _ProfilePoint, quantile: float) -> float:
        from scipy.optimize import brentq  # noqa: PLC0415 - slow to import

        points = {inner.value: inner, outer.value: outer}

        def compute_excess(value: float) -> float:
            if value not in points:
                if (point := self._refit(value, inner)) is None:
                    raise _ConvergenceError
                points[value] = point
            excess = points[value].tau - quantile
            return excess if abs(excess) > _TAU_TOLERANCE * quantile else 0.0

        try:
            root = points[brentq(compute_excess, inner.value, outer.value, xtol=1e-7 * abs(outer.value - inner.value))]
        except _ConvergenceError:
            return math.nan
        other = min((p for p in points.values() if p.tau != root.tau), key=lambda p: abs(p.value - root.value))
        return root.value + (quantile - root.tau) * (other.value - root.value) / (other.tau - root.tau)

    def _fix_coefficient(self, value: float) -> Problem:
        offset = self.column_values * value
        return replace(self.problem, offset=offset if self.problem.offset is None else offset + self.problem.offset)

    def _is_infeasible(self, value: float) -> bool:
        try:
            return solve_problem(self._fix_coefficient(value)).is_at_boundary
        except DataError:
            return True

    def _refit(self, value: float, origin: _ProfilePoint) -> _ProfilePoint | None:
        """Return the point at `value`, or None if the refit fails."""
        step = value - origin.value
        try:
            result = solve_problem(self._fix_coefficient(value), origin.eta + origin.slope * step)
        except DataError:  # No valid mean exists this far from the estimate.
            return None
        if not result.has_minimal_deviance or result.eta is None:
            return None
        tau = math.sqrt(max(result.deviance - self.model.deviance, 0) / self.model.dispersion)
        return _ProfilePoint(value, tau, result.eta, (result.eta - origin.eta) / step)
