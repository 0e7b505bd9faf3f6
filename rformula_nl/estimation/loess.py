"""Fit a local regression to a model frame."""

from typing import NamedTuple

import numpy as np

from rformula_nl.data.quality import check_not_numeric_text
from rformula_nl.data.values import Factor
from rformula_nl.design.builder import build_design
from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.frame import ModelFrame
from rformula_nl.design.response import Response, read_response
from rformula_nl.exceptions import DataError, FormulaError
from rformula_nl.expressions.compiler import EvaluatedExpression
from rformula_nl.families.exponential import LEAST_SQUARES
from rformula_nl.smoothers.local_regression import LocalRegression
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.warnings import emit_warning

_MAX_PREDICTOR_COUNT = 4


class LoessSettings(NamedTuple):
    span: float
    degree: int
    family: str
    surface: str
    normalize: bool


def fit_loess(frame: ModelFrame, settings: LoessSettings) -> tuple[Design, DesignInputs, Response, LocalRegression]:
    response = read_response(frame, LEAST_SQUARES)
    _check_terms(frame)
    design, inputs = build_design(frame)
    points = np.column_stack(inputs.arrays)
    if points.shape[1] > _MAX_PREDICTOR_COUNT:
        raise DataError(f"loess takes at most {_MAX_PREDICTOR_COUNT} predictors, not {points.shape[1]}. Use gam().")
    regression = LocalRegression(
        points,
        response.y,
        response.weights,
        settings.span,
        settings.degree,
        interpolate=settings.surface == "interpolate",
        normalize=settings.normalize,
        robust=settings.family == "symmetric",
    )
    if singular_count := regression.surface.local_fits.singular_count:
        emit_warning(
            f"{format_count(singular_count, 'neighbourhood')} held too few distinct points for degree "
            f"{settings.degree}, so the surface may be erratic there. Raise span, or lower degree."
        )
    return design, inputs, response, regression


def _check_terms(frame: ModelFrame) -> None:
    formula = frame.formula
    if not formula.terms or formula.offsets:
        raise FormulaError.from_span(
            "loess takes one to four predictors, and no offset.", formula.source, (0, len(formula.source))
        )
    for label in (label for term in formula.terms for label in term):
        variable = frame.variables[label]
        if not isinstance(variable, EvaluatedExpression) or isinstance(variable.value, Factor):
            if isinstance(variable, EvaluatedExpression) and isinstance(variable.value, Factor):
                check_not_numeric_text(variable.value, label)
            raise DataError(f"loess takes numeric predictors, which {label} is not. Use gam() with lo() beside it.")
