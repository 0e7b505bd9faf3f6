"""Cross-validate an elastic net path, as R's ``cv.glmnet`` does.

Each fold gets its own path, which is interpolated at the values of lambda of the whole data. With m_k the mean loss and
W_k the weight of fold k, the error is the W-weighted mean of m, and its variance is that of m over K - 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.families.base import Family
from rformula_nl.solvers.elastic_net import ElasticNetProblem, Path
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.progress import track_progress
from rformula_nl.utils.warnings import annotate_exceptions, summarize_warnings

MEASURES = {
    "deviance": "Deviance",
    "mse": "Mean squared error",
    "mae": "Mean absolute error",
    "class": "Misclassification error",
    "auc": "Area under the ROC curve",
}
_MIN_PROBABILITY = 1e-5
# With fewer rows in a fold than this, the standard error is computed over rows instead of folds.
_MIN_GROUPED_ROWS = 3


class ValidationCurve(NamedTuple):
    """The error `cvm` (L,) by `measure` at each lambda, and its standard error `cvsd` (L,)."""

    measure: str
    cvm: Array
    cvsd: Array

    def find_best_indices(self) -> tuple[int, int]:
        """Return the index of the best lambda, and of the largest within one standard error of it."""
        losses = -self.cvm if self.measure == "auc" else self.cvm
        best = int(losses.argmin())
        return best, int((losses <= losses[best] + self.cvsd[best]).argmax())


def _compute_losses(measure: str, family: Family, y: Array, mu: Array) -> Array:
    """Return the loss (rows, L) for the means `mu` (rows, L). As in R, a binomial error counts both outcomes."""
    if measure == "class":
        return np.where(mu > 0.5, 1 - y[:, None], y[:, None])
    if measure != "deviance":
        return np.abs(y[:, None] - mu) ** (2 if measure == "mse" else 1) * (1 + family.is_proportion)
    mu = np.clip(mu, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY) if family.is_proportion else mu
    return family.compute_unit_deviances(np.repeat(y, mu.shape[1]), mu.ravel()).reshape(mu.shape)


def _compute_areas(y: Array, mu: Array, weights: Array) -> Array:
    from sklearn.metrics import roc_auc_score  # noqa: PLC0415 - slow to import

    if set(y.tolist()) != {0, 1}:
        raise DataError("type_measure='auc' needs a binary response, with both outcomes in each fold. Use fewer folds.")
    return np.array([roc_auc_score(y, column, sample_weight=weights) for column in mu.T])


def validate_path(
    problem: ElasticNetProblem, lam: Array, fold_ids: Array, measure: str, solve: Callable[[ElasticNetProblem], Path]
) -> ValidationCurve:
    """`fold_ids` (n,) labels the rows, and `solve` fits the path of a training set."""
    folds, losses, weights = np.unique(fold_ids).tolist(), [], []
    is_grouped = len(fold_ids) >= _MIN_GROUPED_ROWS * len(folds)
    with summarize_warnings():
        for number, fold in enumerate(track_progress(folds, "Folds"), 1):
            with annotate_exceptions(f"fold {number} of {len(folds)}"):
                coefficients, test = (
                    solve(problem.select_rows(fold_ids != fold)).interpolate(lam),
                    problem.select_rows(fold_ids == fold),
                )
                mu = problem.family.link.compute_mean(
                    test.x @ coefficients[:, 1:].T + coefficients[:, 0] + test.offset[:, None]
                )
                if measure == "auc":
                    fold_losses, fold_weights = (
                        _compute_areas(test.y, mu, test.weights)[None],
                        test.weights.sum(keepdims=True),
                    )
                else:
                    fold_losses, fold_weights = _compute_losses(measure, problem.family, test.y, mu), test.weights
            losses.append(np.average(fold_losses, 0, fold_weights)[None] if is_grouped else fold_losses)
            weights.append(fold_weights.sum(keepdims=True) if is_grouped else fold_weights)
    values, totals = np.vstack(losses), np.concatenate(weights)
    means = np.average(values, 0, totals)
    return ValidationCurve(measure, means, np.sqrt(np.average((values - means) ** 2, 0, totals) / (len(totals) - 1)))
