"""The cost of each cross-validation fold, from a refit or a leave-one-out downdate."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.selection.leave_one_out import Downdates, build_downdates
from rformula_nl.selection.refitting import FoldRefits, check_user_functions
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.progress import track_progress
from rformula_nl.utils.warnings import annotate_exceptions, emit_warning

Cost: TypeAlias = Callable[[Array, Array], Any]


class FoldCosts(NamedTuple):
    """For each fold with a row of positive weight: the count of such rows, and the costs of the fit without the fold.

    `held_out` is the cost on the fold, and `all_rows` that on all rows. Each array has shape (folds,).
    """

    sizes: Array
    held_out: Array
    all_rows: Array
    separated_count: int

    def estimate_error(self) -> tuple[float, float]:
        """Return the mean of `held_out`, weighted by `sizes`, and its standard error."""
        mean = np.average(self.held_out, weights=self.sizes)
        variance = np.average((self.held_out - mean) ** 2, weights=self.sizes) / (len(self.sizes) - 1)
        return float(mean), float(np.sqrt(variance))


def get_scored_rows(model: RegressionResult) -> Array:
    """Return the mask, of shape (n,), of the rows that count in the cost: those of positive prior weight."""
    weights = model.response.weights
    return np.ones(len(model.frame), dtype=bool) if weights is None else weights > 0


def evaluate_cost(cost: Cost | None, y: Array, predictions: Array) -> float:
    """Return ``cost(y, predictions)``, or the mean squared error if `cost` is None."""
    if cost is None:
        residuals = y - predictions
        return float(residuals @ residuals) / len(residuals)
    if not callable(cost) or np.size(value := cost(y.copy(), predictions.copy())) != 1 or np.isnan(value):
        raise DataError("cost must be a function of y and predicted that returns one number, such as a mean.")
    return float(np.asarray(value).item())


def compute_fold_costs(
    model: RegressionResult, folds: list[Array], cost: Cost | None, *, scores_all_rows: bool, progress: bool
) -> FoldCosts:
    """Return the costs of the fit without each fold. `all_rows` is NaN unless `scores_all_rows` is true."""
    check_user_functions(model)
    y, is_scored = model.response.y, get_scored_rows(model)
    scored_rows, rows = slice(None) if is_scored.all() else np.flatnonzero(is_scored), np.concatenate(folds)
    sizes = np.add.reduceat(is_scored[rows], np.cumsum([0, *map(len, folds[:-1])]), dtype=np.intp)
    if np.count_nonzero(sizes) < 2:
        raise DataError("Cross-validation needs at least two folds that have a row of positive weight.")
    held_out, all_rows = np.full((2, len(folds)), np.nan)
    is_pending = sizes > 0
    downdates = build_downdates(model, progress=progress) if len(folds) == len(y) else None
    if isinstance(downdates, Downdates) and cost is None:  # The squared error has a closed form for all rows at once.
        held_out, is_pending = (y - downdates.predictions)[rows] ** 2, is_pending & ~downdates.is_exact[rows]
        all_rows = downdates.compute_mean_squared_errors(is_scored)[rows] if scores_all_rows else all_rows
    refits = FoldRefits(model, is_scored, predicts_training_rows=scores_all_rows)
    for index in track_progress(np.flatnonzero(is_pending).tolist(), "Folds", show=progress):
        fold = folds[index]
        test_rows = fold[is_scored[fold]]
        if downdates and downdates.is_exact[row := fold[0]]:
            predictions = downdates.predict_all_rows(row) if scores_all_rows else downdates.predictions
        else:
            with annotate_exceptions(f"fold {index + 1} of {len(folds)}"):
                predictions = refits.predict_rows(fold)
        if scores_all_rows:
            all_rows[index] = evaluate_cost(cost, y[scored_rows], predictions[scored_rows])
        held_out[index] = evaluate_cost(cost, y[test_rows], predictions[test_rows])
    return FoldCosts(sizes[sizes > 0], held_out[sizes > 0], all_rows[sizes > 0], refits.separated_count)


def warn_separated_refits(refit_count: int) -> None:
    if refit_count:
        emit_warning(
            f"The training rows are separated in {format_count(refit_count, 'cross-validation refit')}, so some "
            "held-out predictions may be at the boundary of the family's range. Simplify the model, or merge rare "
            "levels."
        )
