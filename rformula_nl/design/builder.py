"""Build the design of a model frame."""

from collections.abc import Mapping
from typing import Any

from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.frame import ModelFrame
from rformula_nl.exceptions import FormulaError
from rformula_nl.terms.base import Term, evaluate_margins
from rformula_nl.terms.inputs import BasisInputRegistry
from rformula_nl.terms.local_regression import build_local_regression_term
from rformula_nl.terms.parametric import ParametricTermBuilder
from rformula_nl.terms.smooth_call import SmoothCall
from rformula_nl.terms.smooth_set import SmoothOptions, build_penalized_smooths
from rformula_nl.terms.smoothing_spline import build_smoothing_spline_term
from rformula_nl.utils.warnings import add_error_context

_FIXED_SMOOTH_BUILDERS = {"s": build_smoothing_spline_term, "lo": build_local_regression_term}


def build_design(
    frame: ModelFrame,
    contrasts: Mapping[str, Any] | None = None,
    *,
    prefers_mgcv: bool = False,
    smooth_options: SmoothOptions | None = None,
) -> tuple[Design, DesignInputs]:
    """Return the design and its inputs on the training rows. If `prefers_mgcv`, a bare ``s(x)`` is mgcv's."""
    formula, registry = frame.formula, BasisInputRegistry(len(frame), frame.rows)
    builder = ParametricTermBuilder(frame.variables, contrasts, registry, has_intercept=formula.has_intercept)
    smooth_calls = _find_smooth_calls(frame)
    penalized_calls = _select_penalized_calls(list(smooth_calls.values()), formula.source, prefers_mgcv=prefers_mgcv)
    terms: list[Term] = []
    for labels in formula.terms:
        if (call := smooth_calls.get(labels[0])) is None:
            terms.append(builder.build_term(labels))
        elif call not in penalized_calls:
            terms.append(_build_fixed_smooth(call, builder))
    if penalized_calls or prefers_mgcv:
        terms += build_penalized_smooths(penalized_calls, builder, smooth_options or SmoothOptions())
    design = Design(formula.has_intercept, tuple(terms), tuple(registry.inputs), frame.offsets)
    return design, DesignInputs(registry.arrays, frame.offset, len(frame), None, registry.instruments)


def _find_smooth_calls(frame: ModelFrame) -> dict[str, SmoothCall]:
    calls = {}
    for labels in frame.formula.terms:
        for label in labels:
            if isinstance(call := frame.variables[label], SmoothCall):
                if len(labels) > 1:
                    raise FormulaError.from_span(
                        f"{call.node.function}() cannot be part of an interaction. For a curve for each level, "
                        "write s(x, by = g) + g, or ns(x, 4) * g.",
                        frame.formula.source,
                        call.node.span,
                    )
                calls[label] = call
    return calls


def _select_penalized_calls(calls: list[SmoothCall], source: str, *, prefers_mgcv: bool) -> list[SmoothCall]:
    prefers_mgcv = prefers_mgcv or any(call.is_mgcv for call in calls)
    penalized_calls = [call for call in calls if call.is_mgcv or (call.is_bare and prefers_mgcv)]
    if penalized_calls and (local_calls := [call for call in calls if call.node.function == "lo"]):
        raise FormulaError.from_span(
            f"lo() cannot be combined with {penalized_calls[0].node.text}, whose smoothing parameter is estimated. "
            "Replace lo() by s(), or give every s() a df.",
            source,
            local_calls[0].node.span,
        )
    return penalized_calls


def _build_fixed_smooth(call: SmoothCall, builder: ParametricTermBuilder) -> Term:
    with add_error_context(call.node.text):
        term = _FIXED_SMOOTH_BUILDERS[call.node.function](call, builder.registry)
    samples = (evaluate_margins(block.margins, builder.registry.arrays, slice(0, 1)) for block in term.blocks)
    builder.counter.add_columns(term.label, sum(sample.column_count for sample in samples))
    return term
