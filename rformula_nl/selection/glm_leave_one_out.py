"""Leave-one-out fits of logistic and Poisson models, many at a time, from the factorization of the full fit.

Let Z = XQ for a root Q of (X'WX)^-1, so that Z'WZ = I, and let h_i = W_i z_i'z_i. The fit without row i has the
linear predictor eta + Z s_i. Under the canonical link, with prior weights a, its score and its steps are

    g = sum_{j != i} a_j (y_j - mu_j) z_j,    s_i <- s_i + (I + W_i z_i z_i' / (1 - h_i)) g.

This is Newton's method with the Hessian held at the full fit's, less row i. The first step is the usual one-step
approximation; iterating until g = 0 makes it exact.

Reference: Pregibon (1981), Logistic regression diagnostics.
"""

import numpy as np

from rformula_nl.inference.result import TrainingResult
from rformula_nl.selection.column_space import mark_rows_that_define_columns
from rformula_nl.solvers.problem import SolverOptions
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import split_range
from rformula_nl.utils.progress import track_progress

# The size of a batch's arrays, which then stay in the CPU cache.
MAX_BATCH_CELLS = 16_000
_MAX_DENSE_CELLS = 20_000_000
_MAX_ITERATIONS = 30
# The decrease in deviance that a step predicts, relative to the deviance, at which the iteration stops.
_TOLERANCE = 1e-18
# A row that changes eta by more than this is refitted, since the score also vanishes where the data are separated.
_MAX_ETA_CHANGE = 3.0
_MAX_LEVERAGE = 0.99


def supports_glm_downdates(result: TrainingResult) -> bool:
    """Return whether a refit reaches the root of the score: IRLS converges quadratically, and is not stopped early."""
    model, problem = result.model, result.training.problem
    return (
        model.family.is_canonical
        and model.family.link.is_logarithmic
        and not (model.family.free_parameter_count or model.is_penalized or model.convergence.is_separated)
        and problem.options.maxit is None
        and problem.options.epsilon <= SolverOptions.epsilon
        and len(problem.y) * len(model.coefficients) <= _MAX_DENSE_CELLS
    )


class GLMDowndates:
    """The held-out `predictions` and the mask `is_exact`, both of shape (n,). Any other row must be refitted."""

    def __init__(self, result: TrainingResult, *, progress: bool) -> None:
        training, solution = result.training, result.model.solution
        self._problem, self._eta, self._weights = training.problem, training.eta, training.working_weights
        self._link, self._tolerance = result.model.family.link, _TOLERANCE * result.model.deviance
        self._whitened = training.problem.matrix.multiply_coefficients(solution.to_raw(solution.covariance_root))
        self._leverages = self._weights * np.einsum("ij,ij->i", self._whitened, self._whitened)
        self._shifts, self.is_exact = np.zeros(self._whitened.shape), np.zeros(len(self._eta), dtype=bool)
        rows = np.flatnonzero((self._leverages < _MAX_LEVERAGE) & ~mark_rows_that_define_columns(result))
        for batch in track_progress(split_range(len(rows), MAX_BATCH_CELLS // len(self._eta)), "Folds", show=progress):
            self._shifts[rows[batch]], self.is_exact[rows[batch]] = self._solve_batch(rows[batch])
        self.predictions = self._link.compute_mean(self._eta + np.einsum("ij,ij->i", self._whitened, self._shifts))

    def predict_all_rows(self, deleted_row: int) -> Array:
        """Return the predictions, of shape (n,), of the fit without `deleted_row`."""
        return self._link.compute_mean(self._eta + self._whitened @ self._shifts[deleted_row])

    def _solve_batch(self, rows: Array) -> tuple[Array, Array]:
        """Return the shifts s_i (b, rank) for the deleted `rows` (b,), and the mask (b,) of those that converged."""
        deleted = self._whitened[rows]
        updates = deleted * (self._weights[rows] / (1 - self._leverages[rows]))[:, None]
        shifts, changes = np.zeros(deleted.shape), np.zeros((1, len(self._eta)))
        for _ in range(_MAX_ITERATIONS):
            residuals = self._problem.y - self._link.compute_mean(self._eta + changes)
            if self._problem.weights is not None:
                residuals *= self._problem.weights
            own_residuals = np.take_along_axis(residuals, rows[:, None], axis=1)
            scores = residuals @ self._whitened - own_residuals * deleted
            steps = scores + updates * np.einsum("ij,ij->i", deleted, scores)[:, None]
            shifts += steps
            changes = shifts @ self._whitened.T
            if not (is_pending := np.einsum("ij,ij->i", steps, scores) > self._tolerance).any():
                break
        return shifts, ~is_pending & (np.abs(changes).max(axis=1) < _MAX_ETA_CHANGE)
