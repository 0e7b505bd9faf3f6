"""Refit a model to a training set, and predict the held-out rows."""

from functools import cached_property

import numpy as np

from rformula_nl.design.frame import ModelFrame
from rformula_nl.exceptions import DataError
from rformula_nl.formula.ast import Call, Node
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.inference.result import TrainingResult
from rformula_nl.selection.weighted_refits import WeightedRefits, build_weighted_refits
from rformula_nl.utils.arrays import Array


def check_converged(model: RegressionResult) -> None:
    """Raise unless `model` converged. Under separation the fitted means converge, although the coefficients do not."""
    if isinstance(model, TrainingResult) and not model.model.convergence.has_minimal_deviance:
        raise DataError(
            f"IRLS did not converge with maxit={model.training.problem.max_iterations}, so the "
            "cross-validation error is unknown. Increase maxit, or simplify the model."
        )


def check_user_functions(model: RegressionResult) -> None:
    """Raise if a user-defined function has changed since the fit, or computes a predictor from all rows together."""
    frame, design = model.frame, model.design
    for expression in (*(basis_input.expression for basis_input in design.basis_inputs), *design.offsets):
        for user_call in expression.find_user_calls():
            user_call.check_unchanged()
    derived_labels = {label for label, node in design.inputs.items() if node.is_derived}
    for node in (node for root in frame.get_expressions() for node in root.walk() if node.text in derived_labels):
        if _passes_input_to_user_function(node, frame):
            raise DataError(
                f"{node.text} is not computed row by row, so cross-validation would leak the held-out rows into "
                "each refit. Make it a column of the data if that is intended."
            )


def _passes_input_to_user_function(node: Node, frame: ModelFrame) -> bool:
    calls = (child for child in node.walk() if isinstance(child, Call) and child.function in frame.captured)
    return any(child.text in frame.inputs for call in calls for argument in call.arguments for child in argument.walk())


class FoldRefits:
    """Fits `model` without each fold, and counts the fits whose training rows are separated.

    It predicts the held-out rows in the mask `is_scored` (n,), and the others too if `predicts_training_rows`.
    """

    def __init__(self, model: RegressionResult, is_scored: Array, *, predicts_training_rows: bool) -> None:
        self._model, self._is_scored, self._predicts_training_rows = model, is_scored, predicts_training_rows
        self.separated_count = 0

    @cached_property
    def _weighted_refits(self) -> WeightedRefits | None:
        return build_weighted_refits(self._model)

    def predict_rows(self, fold: Array) -> Array:
        """Return the means (n,) under the fit without the rows in `fold`. Those of unrequested rows may be NaN."""
        if self._weighted_refits and (predictions := self._weighted_refits.predict_all_rows(fold)) is not None:
            return predictions
        frame = self._model.frame
        is_training, predictions = np.ones(len(frame), dtype=bool), np.full(len(frame), np.nan)
        is_training[fold] = False
        training_rows, new_rows = np.flatnonzero(is_training), fold[self._is_scored[fold]]
        refitted = self._model.refit(frame.rebuild_frame(training_rows))
        check_converged(refitted)
        self.separated_count += isinstance(refitted, TrainingResult) and refitted.model.convergence.is_separated
        if self._predicts_training_rows and len(refitted.frame) == len(training_rows):
            predictions[training_rows] = refitted.mu
        elif self._predicts_training_rows:  # A relearned transform has made some training rows missing.
            new_rows = np.flatnonzero(self._is_scored)
        inputs = refitted.design.evaluate_inputs(frame.select_inputs(new_rows), len(new_rows))
        if inputs.is_complete is not None:
            raise DataError("the model fitted without this fold predicts NaN for some rows.")
        predictions[new_rows] = refitted.predict_mean(inputs)
        return predictions
