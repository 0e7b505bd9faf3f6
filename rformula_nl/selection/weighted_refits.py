"""Fit without a fold by giving its rows weight zero, so that the formula is evaluated once for all folds.

This equals a refit if the training rows give the same column space as all rows do: see `column_space`. IRLS does not
depend on the parameterization of that space, so it even takes the same steps. Splines with knots at quantiles are
relearned from each training set; where the variable has ties, many sets give the same knots, and so share a matrix.
"""

import pickle
from dataclasses import replace

import numpy as np

from rformula_nl.bases.protocol import create_block_evaluator
from rformula_nl.design.builder import build_design
from rformula_nl.estimation.fitting import build_problem
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.inference.result import TrainingResult
from rformula_nl.selection.column_space import collect_defining_groups, find_quantile_splines, is_column_space_invariant
from rformula_nl.solvers.irls import solve_problem
from rformula_nl.solvers.problem import Problem
from rformula_nl.utils.arrays import Array

# These bound the memory of the cached matrices. With more rows, the fixed cost of a full refit is negligible.
_MAX_RELEARNED_ROWS, _MAX_CACHED_PROBLEMS = 16_000, 8


class WeightedRefits:
    """The fits to subsets of the rows of an unpenalized model. The splines in `relearned_labels` vary with them."""

    def __init__(self, result: TrainingResult, relearned_labels: list[str]) -> None:
        self._training, self._relearned_labels = result.training, relearned_labels
        self._problems: dict[bytes, Problem] = {}
        self._groups = [(codes, np.bincount(codes)) for codes in collect_defining_groups(result)]

    def predict_all_rows(self, fold: Array) -> Array | None:
        """Return the predictions (n,) of the fit without the rows in `fold`, or None if it needs a full refit.

        A full refit also reports whatever is wrong with a fit, such as aliasing or separation.
        """
        for codes, sizes in self._groups:
            if (np.bincount(codes[fold])[codes[fold]] == sizes[codes[fold]]).any():
                return None
        is_training = np.ones(len(self._training.frame), dtype=bool)
        is_training[fold] = False
        problem = self._get_problem(is_training)
        fit = solve_problem(replace(problem, weights=problem.get_prior_weights() * is_training))
        factorization = fit.solution.factorization
        is_singular = len(factorization.aliased_indices) or factorization.nearly_aliased_indices
        if is_singular or not fit.converged or fit.is_at_boundary or fit.separation_direction is not None:
            return None
        eta = problem.compute_eta(fit.raw_coefficients) if fit.eta is None else fit.eta
        return problem.family.link.compute_mean(eta)

    def _get_problem(self, is_training: Array) -> Problem:
        """Return the problem on all rows, with the splines that the rows in the mask `is_training` (n,) give."""
        training, labels = self._training, self._relearned_labels
        calls = training.frame.relearn_bases(labels, np.flatnonzero(is_training)) if labels else {}
        key = pickle.dumps([create_block_evaluator(call.basis).get_state() for call in calls.values()])
        if key not in self._problems:
            if len(self._problems) == _MAX_CACHED_PROBLEMS:
                self._problems.clear()
            problem = training.problem
            if calls:
                frame = replace(training.frame, variables={**training.frame.variables, **calls})
                design, inputs = build_design(frame, training.spec.select_contrasts(frame))
                problem = build_problem(training.spec, design, inputs, training.response)
            self._problems[key] = replace(problem, matrix=problem.matrix.enable_block_cache())
        return self._problems[key]


def build_weighted_refits(model: RegressionResult) -> WeightedRefits | None:
    """Return None if `model` learns more than coefficients and knots from the rows, or has starting values."""
    if not isinstance(model, TrainingResult):
        return None
    fitted = model.model
    estimates_family = fitted.family.free_parameter_count or fitted.family.requires_likelihood
    if estimates_family or fitted.is_penalized or fitted.has_aliased_columns or model.training.spec.start is not None:
        return None
    labels = find_quantile_splines(model) if len(model.frame) <= _MAX_RELEARNED_ROWS else []
    return WeightedRefits(model, labels) if is_column_space_invariant(model, labels) else None
