"""The elastic net path of R's glmnet.

With weights w that sum to 1, unit deviances d and penalty factors v, it minimizes

    sum_i w_i d(y_i, mu_i) / 2 + lambda sum_j v_j (alpha |b_j| + (1 - alpha) b_j^2 / (2 s))

over the coefficients b of the standardized columns. s is the standard deviation of a Gaussian response, or else 1.
Other families take proximal Newton steps, each a lasso on the Gram matrix of the working model.
Reference: Friedman, Hastie and Tibshirani (2010).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.families.base import Family
from rformula_nl.solvers.lasso import solve_lasso
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.warnings import emit_warning

# Ridge has no largest lambda, so its path starts at that of this alpha.
_MIN_ALPHA = 1e-3
# A default path has at least this many values, and ends once this fraction of the deviance is explained.
_MIN_PATH_LENGTH, _MAX_DEVIANCE_RATIO = 5, 0.999
# It also ends when the last explained fractions r have stopped growing, by R's rule for each family.
STOPPING_RULES: dict[str, Callable[[list[float]], bool]] = {
    "gaussian": lambda r: r[-1] - r[-2] < 1e-5 * r[-1],
    "binomial": lambda r: r[-1] - r[-2] < 1e-5,
    "poisson": lambda r: r[-1] - r[-5] < 1e-4 * r[-1],
}
_MAX_NEWTON_ITERATIONS, _MAX_STEP_HALVINGS = 100, 30
# Newton's method has converged after a step that changes the deviance by this fraction of the null deviance.
_NEWTON_TOLERANCE = 1e-8
# From this many columns, several steps with an old Gram matrix cost less than a new one. They converge only linearly,
# so their tolerance is lower, and the matrix is replaced once a decrement exceeds this ratio to the one before it.
MIN_REUSED_GRAM_ORDER, _REUSED_GRAM_TOLERANCE, _MAX_DECREMENT_RATIO = 30, 1e-14, 0.003
# The relative increase in the objective that a step may cause by rounding.
_ROUNDING_ERROR = 1e-14
# On a coarser grid of lambda, an extrapolated start can be worse than the previous solution.
MIN_EXTRAPOLATED_RATIO = 0.7


@dataclass(frozen=True, eq=False)
class ElasticNetProblem:
    """`x` (n, p) has no intercept column. `y`, `weights` and `offset` have shape (n,), and `penalty_factors` (p,)."""

    x: Array
    y: Array
    weights: Array
    offset: Array
    family: Family
    has_intercept: bool
    alpha: float
    penalty_factors: Array
    standardize: bool

    def select_rows(self, rows: Array) -> "ElasticNetProblem":
        return replace(self, x=self.x[rows], y=self.y[rows], weights=self.weights[rows], offset=self.offset[rows])


class Path(NamedTuple):
    """Decreasing `lam` (L,), the `coefficients` (L, 1 + p) with the intercept first, and `dev_ratio` (L,)."""

    lam: Array
    coefficients: Array
    dev_ratio: Array

    def interpolate(self, lam: Array) -> Array:
        """Return coefficients (len(lam), 1 + p) that are linear in lambda, and constant beyond the path."""
        positions = np.interp(-lam, -self.lam, np.arange(len(self.lam)))
        lower = positions.astype(int)
        fractions = (positions - lower)[:, None]
        upper = np.minimum(lower + 1, len(self.lam) - 1)
        return (1 - fractions) * self.coefficients[lower] + fractions * self.coefficients[upper]


class _PathSolver:
    """It works on `columns` (k, n): a constant if there is an intercept, and the usable columns, standardized."""

    def __init__(self, problem: ElasticNetProblem) -> None:
        self.problem, self.weights, x = problem, problem.weights / problem.weights.sum(), problem.x
        self.indices = np.flatnonzero((x != x[0]).any(axis=0) & np.isfinite(problem.penalty_factors))
        self.columns = np.ones((problem.has_intercept + len(self.indices), len(x)))
        variables, means = self.columns[int(problem.has_intercept) :], (self.weights @ x)[self.indices]
        np.subtract((x if len(self.indices) == x.shape[1] else x[:, self.indices]).T, means[:, None], out=variables)
        self.scales = np.sqrt(np.einsum("jn,jn,n->j", variables, variables, self.weights))
        self.centres = means * problem.has_intercept
        if not problem.has_intercept:
            variables += means[:, None]
        variables /= self.scales[:, None]
        factors = np.where(np.isfinite(problem.penalty_factors), problem.penalty_factors, 1.0)
        factors = (factors / factors.mean())[self.indices]
        # The columns are always standardized, for their conditioning, so the penalties carry any other scale.
        units = np.ones(len(factors)) if problem.standardize else 1 / self.scales
        self.l1_factors, self.l2_factors = (
            np.pad(factors * units**power, (int(problem.has_intercept), 0)) for power in (1, 2)
        )
        if not self.l1_factors.any():
            raise DataError(
                "There is nothing to shrink: every column is constant, or has a penalty_factor of 0 or inf."
            )

    def restore_coefficients(self, coefficients: Array) -> Array:
        """Convert from shape (L, k) to (L, 1 + p), in the columns' own units."""
        slopes = coefficients[:, int(self.problem.has_intercept) :] / self.scales
        restored = np.zeros((len(coefficients), 1 + self.problem.x.shape[1]))
        restored[:, 1 + self.indices] = slopes
        restored[:, 0] = coefficients[:, 0] * self.problem.has_intercept - slopes @ self.centres
        return restored

    def compute_penalties(self, lam: float) -> tuple[Array, Array]:
        return lam * self.problem.alpha * self.l1_factors, lam * (1 - self.problem.alpha) * self.l2_factors

    def compute_gram(self, weights: Array, indices: Array | slice = slice(None)) -> Array:
        scaled = self.columns[indices] * np.sqrt(weights)
        return scaled @ scaled.T


class _LeastSquaresSolver(_PathSolver):
    def __init__(self, problem: ElasticNetProblem) -> None:
        super().__init__(problem)
        response = problem.y - problem.offset
        self.centre = self.weights @ response * problem.has_intercept
        response = response - self.centre
        self.null_deviance = float(self.weights @ response**2)
        if not self.null_deviance > 0 or (problem.has_intercept and not np.ptp(response)):
            raise DataError("The response is constant, so there is nothing to fit.")
        self.gram, self.right_side = self.compute_gram(self.weights), self.columns @ (self.weights * response)
        self.l2_factors = self.l2_factors / np.sqrt(self.null_deviance)

    def fit_unpenalized(self) -> tuple[Array, Array, float]:
        """Return the coefficients at infinite lambda, the gradient of the fit there, and its deviance."""
        coefficients, is_free = np.zeros(len(self.gram)), self.l1_factors == 0
        coefficients[is_free] = np.linalg.lstsq(
            self.gram[np.ix_(is_free, is_free)], self.right_side[is_free], rcond=None
        )[0]
        gradient = self.right_side - self.gram @ coefficients
        return coefficients, gradient, self.null_deviance - coefficients @ self.right_side

    def fit_penalized(self, lam: float, start: Array) -> tuple[Array, float] | None:
        coefficients = solve_lasso(self.gram, self.right_side, *self.compute_penalties(lam), start)
        return coefficients, self.null_deviance - coefficients @ (2 * self.right_side - self.gram @ coefficients)

    def restore_coefficients(self, coefficients: Array) -> Array:
        restored = super().restore_coefficients(coefficients)
        restored[:, 0] += self.centre
        return restored


class _NewtonSolver(_PathSolver):
    _last_gram: Array | None = None

    def __init__(self, problem: ElasticNetProblem) -> None:
        super().__init__(problem)
        family, y = problem.family, problem.y
        if y.max() == family.bounds[0] or y.min() == family.bounds[1]:
            raise DataError("The response has the same outcome in every row, so there is nothing to fit.")
        self.null_fit = np.zeros(len(self.columns))
        if problem.has_intercept:
            self.null_fit[0] = family.link.transform(self.weights @ y) - self.weights @ problem.offset
        self.null_deviance = self._linearize(self.null_fit)[0]
        self.null_fit, self.null_deviance = self._fit_columns(np.arange(int(problem.has_intercept)))

    def _linearize(self, coefficients: Array) -> tuple[float, Array, Array]:
        """Return the mean deviance, the working weights and the residuals, each times the prior weights."""
        problem = self.problem
        mu, derivative = problem.family.link.invert(coefficients @ self.columns + problem.offset)
        deviance = float(self.weights @ problem.family.compute_unit_deviances(problem.y, mu))
        return deviance, self.weights * derivative, self.weights * (problem.y - mu)

    def _minimize(
        self, l1: Array, l2: Array, start: Array, indices: Array | slice, gram: Array | None = None
    ) -> tuple[Array, float, Array] | None:
        """Vary the coefficients at `indices`, and return them, the deviance and the last Gram matrix, or else None.

        The `gram` of a nearby point is reused while the step norms decrease quickly.
        """

        def compute_objective(coefficients: Array, deviance: float) -> float:
            return deviance / 2 + l1 @ np.abs(coefficients) + l2 @ coefficients**2 / 2

        current, (deviance, weights, residuals), last_decrement = start, self._linearize(start), np.inf
        for _ in range(_MAX_NEWTON_ITERATIONS):
            tolerance = _REUSED_GRAM_TOLERANCE
            if gram is None or len(gram) < MIN_REUSED_GRAM_ORDER:
                gram, tolerance = self.compute_gram(weights, indices), _NEWTON_TOLERANCE
            step, part, score = np.zeros(len(start)), current[indices], self.columns[indices] @ residuals
            step[indices] = change = solve_lasso(gram, gram @ part + score, l1[indices], l2[indices], part) - part
            if (decrement := change @ gram @ change) < tolerance * self.null_deviance:
                return current + step, deviance - 2 * score @ change + decrement, gram
            objective = compute_objective(current, deviance)
            for _ in range(_MAX_STEP_HALVINGS):
                deviance, weights, residuals = self._linearize(current + step)
                if compute_objective(current + step, deviance) <= objective + _ROUNDING_ERROR * self.null_deviance:
                    break
                step /= 2
            if decrement > _MAX_DECREMENT_RATIO * last_decrement:
                gram = None
            current, last_decrement = current + step, decrement
        return None

    def _fit_columns(self, indices: Array) -> tuple[Array, float]:
        zeros = np.zeros(len(self.columns))
        if (fit := self._minimize(zeros, zeros, self.null_fit, indices)) is None:
            raise DataError("The fit of the unpenalized columns did not converge. Give them a positive penalty_factor.")
        return fit[:2]

    def fit_unpenalized(self) -> tuple[Array, Array, float]:
        coefficients, deviance = self._fit_columns(np.flatnonzero(self.l1_factors == 0))
        return coefficients, self.columns @ self._linearize(coefficients)[2], deviance

    def fit_penalized(self, lam: float, start: Array) -> tuple[Array, float] | None:
        if (fit := self._minimize(*self.compute_penalties(lam), start, slice(None), self._last_gram)) is None:
            return None
        coefficients, deviance, self._last_gram = fit
        return coefficients, deviance


def _is_fine_geometric_grid(lam: Array) -> bool:
    ratios = lam[1:] / lam[:-1]
    return len(ratios) > 2 and bool(ratios.min() > MIN_EXTRAPOLATED_RATIO and np.ptp(ratios) < 1e-3)


def _extrapolate_path(first: Array, second: Array, third: Array) -> Array:
    """Predict the coefficients (k,) at the next of evenly spaced log lambdas. None of them changes its sign."""
    change = third - second
    predicted = third + np.where(first == 0, change, 2 * change - (second - first))
    return predicted * (predicted * third > 0)


def solve_path(problem: ElasticNetProblem, lam: Array | None, count: int, min_ratio: float | None) -> Path:
    """Solve at decreasing `lam`, or else at up to `count` values down to `min_ratio` times the largest useful one."""
    solver = _LeastSquaresSolver(problem) if problem.family.is_linear else _NewtonSolver(problem)
    current, gradient, deviance = solver.fit_unpenalized()
    coefficients, ratios, values = [], [], lam
    if values is None:
        is_penalized = solver.l1_factors > 0
        largest = (np.abs(gradient[is_penalized]) / solver.l1_factors[is_penalized]).max() / max(
            problem.alpha, _MIN_ALPHA
        )
        min_ratio = min_ratio or (0.01 if len(problem.x) < problem.x.shape[1] else 1e-4)
        values = largest * np.geomspace(1, min_ratio, count)
        coefficients, ratios = [current], [1 - deviance / solver.null_deviance]  # As in R, even for ridge.
    meets_stopping_rule = STOPPING_RULES[problem.family.name]
    is_extrapolated = not problem.family.is_linear and _is_fine_geometric_grid(values)
    for value in values[len(ratios) :].tolist():
        start = _extrapolate_path(*coefficients[-3:]) if is_extrapolated and len(coefficients) > 2 else current
        if (fit := solver.fit_penalized(value, start)) is None:
            if not ratios:
                raise DataError(f"The fit did not converge at lam={value:g}. Use a larger value.")
            emit_warning(f"The fit did not converge at lambda = {value:g}, so the path ends before it.")
            break
        coefficients.append(current := fit[0])
        ratios.append(1 - fit[1] / solver.null_deviance)
        if (
            lam is None
            and len(ratios) >= _MIN_PATH_LENGTH
            and (ratios[-1] > _MAX_DEVIANCE_RATIO or meets_stopping_rule(ratios))
        ):
            break
    return Path(values[: len(ratios)], solver.restore_coefficients(np.array(coefficients)), np.maximum(ratios, 0))
