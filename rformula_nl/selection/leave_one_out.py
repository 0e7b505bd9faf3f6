"""Leave-one-out least-squares fits by a rank-one downdate instead of a refit.

With V = (X'WX)^-1, leverage h_i, weight w_i and residual e_i, deleting row i gives

    beta_(i) = beta - V x_i d_i,    d_i = w_i e_i / (1 - h_i)
    y_i - x_i' beta_(i) = e_i / (1 - h_i)

The residual sum of squares of that fit over all rows is e'e + 2 d_i x_i' V X'e + d_i^2 x_i' V X'X V x_i.
These equal a refit only if deleting the row leaves the column space of X unchanged: see `column_space`.

Reference: Cook and Weisberg (1982), Residuals and Influence in Regression.
"""

from functools import cached_property

import numpy as np

from rformula_nl.inference.diagnostics import compute_leverages
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.inference.result import TrainingResult
from rformula_nl.linalg.dense import factor_psd_matrix
from rformula_nl.selection.column_space import is_column_space_invariant, mark_rows_that_define_columns
from rformula_nl.selection.glm_leave_one_out import GLMDowndates, supports_glm_downdates
from rformula_nl.utils.arrays import Array

# The downdate divides by 1 - h, so rows with a higher leverage are refitted.
_MAX_LEVERAGE = 1 - 1e-6


class Downdates:
    """The leave-one-out fits of a least-squares model.

    `predictions`, `multipliers` (d_i) and `is_exact` have shape (n,). A row that is not exact must be refitted.
    """

    def __init__(self, result: TrainingResult) -> None:
        self.result, leverages = result, compute_leverages(result.training)
        self.residuals = result.training.problem.y - result.mu
        self.predictions = result.training.problem.y - self.residuals / (1 - leverages)
        self.multipliers = result.training.working_weights * self.residuals / (1 - leverages)
        self.is_exact = (leverages < _MAX_LEVERAGE) & ~mark_rows_that_define_columns(result)

    @cached_property
    def _raw_root(self) -> Array:
        solution = self.result.model.solution
        return solution.to_raw(solution.covariance_root)

    def predict_all_rows(self, deleted_row: int) -> Array:
        """Return the predictions, of shape (n,), of the fit without `deleted_row`."""
        matrix, covariance_factor = self.result.training.problem.matrix, self._raw_root
        projected_row = matrix.select_rows(np.array([deleted_row])).multiply_coefficients(covariance_factor)[0]
        coefficient_change = covariance_factor @ projected_row * self.multipliers[deleted_row]
        return self.result.mu - matrix.multiply_coefficients(coefficient_change)

    def compute_mean_squared_errors(self, is_scored: Array) -> Array:
        """Return the mean squared error over the rows in the mask `is_scored` of each of the n leave-one-out fits."""
        matrix, covariance_factor = self.result.training.problem.matrix, self._raw_root
        blocks = matrix.map_blocks(lambda rows: matrix.multiply_block(rows, covariance_factor)[is_scored[rows]])
        gram = sum((block.T @ block for block in blocks), np.zeros((covariance_factor.shape[1],) * 2))
        residuals = np.where(is_scored, self.residuals, 0)
        projected_residuals = covariance_factor.T @ matrix.multiply_transposed(residuals)
        linear_terms = matrix.multiply_coefficients(covariance_factor @ projected_residuals)
        quadratic_terms = matrix.compute_row_norms(covariance_factor @ factor_psd_matrix(gram)) ** 2
        rss = residuals @ residuals + 2 * self.multipliers * linear_terms + self.multipliers**2 * quadratic_terms
        return rss / np.count_nonzero(is_scored)


def build_downdates(model: RegressionResult, *, progress: bool) -> Downdates | GLMDowndates | None:
    """Return the downdates, or None if this kind of `model` has none or its column space depends on every row."""
    if not (isinstance(model, TrainingResult) and is_column_space_invariant(model)):
        return None
    if model.model.is_least_squares:
        return Downdates(model)
    return GLMDowndates(model, progress=progress) if supports_glm_downdates(model) else None
