"""Convert the left side of a formula to the numbers that a family models."""

from typing import Any, NamedTuple

import numpy as np

from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.data.quality import check_not_numeric_text
from rformula_nl.data.values import Factor, Matrix
from rformula_nl.design.frame import ModelFrame
from rformula_nl.exceptions import DataError, FormulaError
from rformula_nl.families.base import Family
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.warnings import emit_warning

_INTEGER_TOLERANCE = 1e-3


class ResponseLabels(NamedTuple):
    """The labels of the response and of its mean. For a proportion, `event` says whose probability is modelled."""

    response: str
    mean: str
    event: str | None = None


class Response(NamedTuple):
    """`y`, its prior `weights`, and for ``cbind(successes, failures)`` the number of `trials`, each of shape (n,)."""

    labels: ResponseLabels
    y: Array
    weights: Array | None
    trials: Array | None = None


def read_response(frame: ModelFrame, family: Family) -> Response:
    """Read the response, and raise if it is outside the family's support."""
    formula, value = frame.formula, frame.response
    if formula.response is None:
        raise FormulaError.from_span('A model needs a response before the ~, as in "y ~ x".', formula.source, (0, 1))
    label = formula.response.text
    if not family.is_proportion:
        response = Response(
            ResponseLabels(label, label), family.truncate_response(_read_numbers(value, label, family)), frame.weights
        )
    elif isinstance(value, Factor):
        response = _read_two_outcomes(value, label, frame.weights)
    elif isinstance(value, Matrix) and value.values.shape[1] == 2:
        response = _read_trials(value.values, label, frame.weights)
    else:
        labels = ResponseLabels(label, f"P({label})", f"{label} is 1 rather than 0")
        response = Response(labels, to_numeric_vector(value, label), frame.weights)
    if np.isfinite(family.bounds[0]):
        _check_support(response, family)
    if family.quasi_family_name:
        _warn_of_fractional_counts(response, family)
    return response


def _read_numbers(value: Any, label: str, family: Family) -> Array:
    if isinstance(value, Factor) and value.kind != "logical":
        check_not_numeric_text(value, label)
        raise DataError(
            f"The response {label} holds labels ({format_list(map(repr, value.levels), 3)}), but the {family.name} "
            "family needs numbers. For two outcomes, use glm() with family='binomial'."
        )
    if isinstance(value, Matrix) and value.values.shape[1] > 1:
        raise DataError(
            f"The response {label} has {value.values.shape[1]} columns. Fit one at a time, or, "
            "for successes and failures, use glm() with family='binomial'."
        )
    return to_numeric_vector(value, label)


def _read_two_outcomes(factor: Factor, label: str, weights: Array | None) -> Response:
    if len(levels := factor.find_used_levels()) != 2:
        remedy = f' Correct any typo, or choose the event, as in I({label} == "{levels[1]}").' if levels[2:] else ""
        raise DataError(
            f"A binomial response needs two outcomes, but {label} has {len(levels)}: "
            f"{format_list(map(repr, levels))}.{remedy}"
        )
    condition = label[2:-1] if label.startswith("I(") and label.count("(") == 1 else label
    mean_label = f"P({condition})" if factor.kind == "logical" else f"P({label} = {levels[1]})"
    labels = ResponseLabels(label, mean_label, f"{label} is {levels[1]} rather than {levels[0]}")
    return Response(labels, (factor.codes == factor.levels.index(levels[1])).astype(float), weights)


def _read_trials(counts: Array, label: str, weights: Array | None) -> Response:
    """`counts` (n, 2) holds successes and failures."""
    if (minimum := counts.min()) < 0:
        raise DataError(f"{label} holds a count of {minimum:g}. Its columns must be successes and failures.")
    trials = counts.sum(axis=1)
    labels = ResponseLabels(label, "P(success)", f"a trial counts in the first column of {label}")
    return Response(
        labels, counts[:, 0] / np.where(trials > 0, trials, 1), trials if weights is None else trials * weights, trials
    )


def _check_support(response: Response, family: Family) -> None:
    label, y, (lower, upper) = response.labels.response, response.y, family.bounds
    for value in (y.max(), y.min()):
        if not (lower <= value <= upper if family.has_boundary_mass else lower < value < upper):
            raise DataError(f"{label} holds {value:g}, but for the {family.name} family it must be {family.support}.")
    observed = y if response.weights is None else y[response.weights > 0]
    if not len(observed) or observed.max() == lower or observed.min() == upper:
        raise DataError(f"{label} has the same outcome in every row, so a {family.name} model has nothing to fit.")


def _warn_of_fractional_counts(response: Response, family: Family) -> None:
    counts, trials = response.y, response.weights if response.trials is None else response.trials
    if family.is_proportion and trials is not None:
        counts = counts * trials
    if (is_fractional := np.abs(counts - np.rint(counts)) > _INTEGER_TOLERANCE).any():
        remedy = (
            "Give the numbers of trials as weights" if family.is_proportion else "For rates, use counts and an offset"
        )
        emit_warning(
            f"{response.labels.response} implies counts that are not whole, such as {counts[is_fractional][0]:g}, so "
            f"standard errors and AIC may be invalid. {remedy}, or use family='{family.quasi_family_name}'."
        )
