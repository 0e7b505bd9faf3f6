"""Cross-validation of one fit: R's `cv.glm`.

Let C(m, rows) be the mean cost of model m on some rows, m_k the fit without fold k, and p_k that fold's proportion
of the rows. The estimate of prediction error and its bias-adjusted form are

    delta[0] = sum_k p_k C(m_k, fold k)
    delta[1] = delta[0] + C(m, all rows) - sum_k p_k C(m_k, all rows)

Reference: Davison and Hinkley (1997), Bootstrap Methods and their Application, section 6.4.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.models.formula_model import FormulaModel
from rformula_nl.rcompat.formatting import format_numbers
from rformula_nl.rcompat.random import RRandom
from rformula_nl.reporting.report import Block, Report
from rformula_nl.selection.fold_costs import (
    Cost,
    compute_fold_costs,
    evaluate_cost,
    get_scored_rows,
    warn_separated_refits,
)
from rformula_nl.selection.folds import assign_folds
from rformula_nl.selection.refitting import check_converged
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.warnings import summarize_warnings


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Report):
    """The result of `cv_glm`.

    Attributes
    ----------
    delta : ndarray
        The estimate of the prediction error, and that estimate adjusted for the bias from fitting to fewer rows.
    se : float
        The standard error of ``delta[0]``, from the variance of the folds' costs.
    K : int
        The number of folds.

    Examples
    --------
    >>> rf.cv_glm(rf.lm("wage ~ age", wage), K=5, seed=1).K
    5
    """

    delta: Array
    se: float
    K: int

    def _build_blocks(self) -> list[Block]:
        raw, adjusted = format_numbers(self.delta)
        return [
            f"Cross-validation error over {self.K} folds: {raw} (adjusted {adjusted}, standard error {self.se:.3g})"
        ]


@enter_numeric_context()
def cv_glm(
    fit: FormulaModel[Any],
    K: int | None = None,
    *,
    cost: Cost | None = None,
    seed: int | RRandom | None = None,
    folds: Any = None,
    progress: bool = True,
) -> CrossValidation:
    """Estimate a model's prediction error by cross-validation, as R's ``boot::cv.glm`` does.

    Knots, breaks and all other data-dependent state of the formula are recomputed from each training set.

    Parameters
    ----------
    fit : Fit or Loess
        The rows that it used are assigned to folds. Rows of weight zero do not count in the cost.
    K : int, optional
        The number of folds; by default each row is left out in turn.
    cost : callable, optional
        ``cost(y, predicted)`` gives the mean loss of some rows; by default the squared error.
    seed : int or RRandom, optional
        Gives the folds that R draws after ``set.seed(seed)``.
    folds : array_like, optional
        A label for each row, instead of `K` and `seed`.
    progress : bool
        Whether a run of more than two seconds shows a progress bar.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> fit = rf.glm("mpg ~ horsepower", rf.load_dataset("Auto"))
    >>> rf.cv_glm(fit).delta.round(2), rf.cv_glm(fit, K=10, seed=17).delta[0].round(2).item()
    (array([24.23, 24.23]), 24.27)
    """
    if not isinstance(fit, FormulaModel):
        raise DataError(
            f"fit must be a result of lm(), glm(), gam() or loess(); got {type(fit).__name__}. Unlike R's cv.glm(), "
            "cv_glm() has no data argument."
        )
    if folds is not None and K is not None:
        raise DataError("Pass K or folds, not both.")
    model: RegressionResult = fit._result
    fold_rows = assign_folds(model.frame, K, seed, folds)
    check_converged(model)  # The adjusted estimate uses its fitted values.
    with summarize_warnings():
        costs = compute_fold_costs(model, fold_rows, cost, scores_all_rows=True, progress=progress)
    warn_separated_refits(costs.separated_count)
    (error, se), is_scored = costs.estimate_error(), get_scored_rows(model)
    training_cost = evaluate_cost(cost, model.response.y[is_scored], model.mu[is_scored])
    bias_adjustment = training_cost - np.average(costs.all_rows, weights=costs.sizes)
    return CrossValidation(np.array([error, error + bias_adjustment]), se, len(costs.sizes))
