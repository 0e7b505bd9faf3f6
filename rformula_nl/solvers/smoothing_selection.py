"""Minimize a criterion over the log smoothing parameters rho, by Newton's method with bounds.

Only the normal equations are used, so the cost does not depend on the number of rows.
Reference: Wood (2017), section 6.5.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from rformula_nl.linalg.factorization import PartitionedFactorization
from rformula_nl.solvers.criteria import Criterion, PredictionErrorCriterion
from rformula_nl.solvers.jet import Jet
from rformula_nl.solvers.newton import MAX_BACKTRACKS, MAX_STEP, compute_newton_step
from rformula_nl.solvers.penalized_fit import PenalizedFit
from rformula_nl.solvers.system import FactorizedSystem, IndefiniteSystemError
from rformula_nl.utils.arrays import Array

MAX_ITERATIONS = 200
# Beyond this ratio of penalty to data, or its reciprocal, the fit no longer changes.
LOG_LAMBDA_MARGIN = np.log(1e9)
# A column with less than this fraction of its squared norm outside the unpenalized columns is aliased with them.
_ALIASED_FRACTION = 1e-11
# The grid of a scan for local minima: its spacing in rho, and its extent beyond the range where the edf changes most.
_SCAN_SPACING, _SCAN_MARGIN = 0.75, 6.0
# A local minimum of a scan is refined if it is at most this many log-likelihood units above the current one.
RESTART_MARGIN = 1.0
# A restart must lower the criterion by more than this to count as another minimum.
MIN_IMPROVEMENT = 1e-4


class Minimum(NamedTuple):
    fit: PenalizedFit
    objective: Jet


class SmoothingSearch:
    """The search for a system's smoothing parameters. `lower`, `initial` and `upper` (m,) are values of rho."""

    def __init__(self, system: FactorizedSystem) -> None:
        parameterization, factorization = system.parameterization, system.factorization
        self.factorization, self.penalties = factorization, parameterization.penalties
        self.is_estimated = parameterization.is_estimated
        ranges = np.array([_compute_log_ratio_range(factorization, row) for row in self.penalties.diagonals])
        ranges = ranges.reshape(-1, 3)
        self.lower, self.initial, self.upper = np.where(
            self.is_estimated, ranges.T, np.log(parameterization.fixed_smoothing_parameters)
        )

    def find_local_minimum(self, criterion: Criterion, start: Array, radius: Array | float = np.inf) -> Minimum:
        """Descend from rho = `start`, changing no entry by more than `radius`."""
        start = np.clip(start, self.lower, self.upper)
        bounds = np.maximum(self.lower, start - radius), np.minimum(self.upper, start + radius)
        current = self._evaluate(criterion, start)
        for _ in range(MAX_ITERATIONS):
            step = _compute_step(current, *bounds)
            if step is None or (following := self._search_line(criterion, current, step, bounds)) is None:
                break
            current = following
        return current

    def find_minimum(self, criterion: Criterion) -> Minimum:
        """Descend from the initial values, and restart for as long as that finds a lower minimum."""
        best = self.find_local_minimum(criterion, self.initial)
        while True:
            restarts = (self.find_local_minimum(criterion, rho) for rho in self.propose_restarts(criterion, best.fit))
            threshold = best.objective.value - MIN_IMPROVEMENT
            if (lower := next((found for found in restarts if found.objective.value < threshold), None)) is None:
                return best
            best = lower

    def propose_restarts(self, criterion: Criterion, fit: PenalizedFit) -> list[Array]:
        """Return the other local minima along each axis through `fit`, lowest first."""
        if not isinstance(criterion, PredictionErrorCriterion):
            return []
        proposals = [
            proposal
            for index in np.flatnonzero(self.is_estimated).tolist()
            for proposal in self._scan_axis(criterion, fit, index)
        ]
        return [rho for _, rho in sorted(proposals, key=lambda proposal: proposal[0])]

    def _scan_axis(
        self, criterion: PredictionErrorCriterion, fit: PenalizedFit, index: int
    ) -> Iterator[tuple[float, Array]]:
        margin = LOG_LAMBDA_MARGIN - _SCAN_MARGIN
        grid = np.arange(self.lower[index] + margin, self.upper[index] - margin, _SCAN_SPACING)
        grid = np.sort(np.append(grid, fit.rho[index]))
        position = grid.searchsorted(fit.rho[index])
        # A low-rank update is accurate only from a point at which the penalty is neither negligible nor dominant.
        centre = fit.rho.copy()
        centre[index] = self.initial[index]
        values = criterion.scan_parameter(
            PenalizedFit(self.factorization, self.penalties, centre), index, grid - centre[index]
        )
        increases = np.nan_to_num(values - values[position], nan=np.inf)
        padded = np.pad(increases, 1, constant_values=np.inf)
        is_minimum = (increases < padded[:-2]) & (increases <= padded[2:]) & (increases < RESTART_MARGIN)
        for point in np.flatnonzero(is_minimum).tolist():
            if abs(point - position) > 1:
                yield increases[point], np.where(np.arange(len(centre)) == index, grid[point], centre)

    def _evaluate(self, criterion: Criterion, rho: Array) -> Minimum:
        fit = PenalizedFit(self.factorization, self.penalties, rho)
        return Minimum(fit, criterion.evaluate(fit))

    def _search_line(
        self, criterion: Criterion, current: Minimum, step: Array, bounds: tuple[Array, Array]
    ) -> Minimum | None:
        for backtrack in range(MAX_BACKTRACKS):
            # Under negative weights, a small penalty can leave the system indefinite.
            with contextlib.suppress(IndefiniteSystemError):
                trial = self._evaluate(criterion, np.clip(current.fit.rho + step / 3**backtrack, *bounds))
                if trial.objective.value < current.objective.value or not np.isfinite(current.objective.value):
                    return trial
        return None


def _compute_log_ratio_range(factorization: PartitionedFactorization, penalty_diagonal: Array) -> Array:
    """Return the lower bound, start and upper bound of rho, from the range of log(diag(G) / diag(S_j))."""
    is_penalized = penalty_diagonal > 0
    gram_diagonal = cast(Any, factorization.schur_complement).diagonal()[:-1][is_penalized]
    squared_norms = gram_diagonal + np.einsum("ij,ij->j", factorization.r12, factorization.r12)[:-1][is_penalized]
    if (gram_diagonal < _ALIASED_FRACTION * squared_norms).all():
        # The unpenalized columns span these, so the criterion is flat, and a search would follow rounding error.
        return np.full(3, np.log((squared_norms / penalty_diagonal[is_penalized]).max()) + LOG_LAMBDA_MARGIN)
    gram_diagonal = np.maximum(gram_diagonal, 1e-6 * squared_norms.max() + 1e-300)
    log_ratios = np.sort(np.log(gram_diagonal / penalty_diagonal[is_penalized]))
    return log_ratios[[0, len(log_ratios) // 2, -1]] + [-LOG_LAMBDA_MARGIN, 0.0, LOG_LAMBDA_MARGIN]


def _compute_step(current: Minimum, lower: Array, upper: Array) -> Array | None:
    if not np.isfinite(current.objective.value):  # The edf exceeds the row count, so GCV is undefined.
        return np.full(len(lower), MAX_STEP) if (current.fit.rho < upper).any() else None
    return compute_newton_step(current.fit.rho, current.objective, lower, upper)
