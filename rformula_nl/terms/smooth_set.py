"""Build all of a model's mgcv terms, which ``id``, ``sp`` and side constraints relate to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rformula_nl.exceptions import DataError
from rformula_nl.terms.factor_smooth import DeviationSmoothBuilder, FactorSmoothBuilder, RandomEffectBuilder
from rformula_nl.terms.identifiability import apply_side_constraints
from rformula_nl.terms.null_space import remove_zero_penalties
from rformula_nl.terms.parametric import ParametricTermBuilder
from rformula_nl.terms.penalized_smooth import PenalizedSmoothBuilder, PenalizedSmoothTerm
from rformula_nl.terms.smooth_call import SmoothCall
from rformula_nl.terms.smoothing_parameters import SmoothingParameterTable
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.warnings import add_error_context, emit_warning

_BUILDER_CLASSES: dict[str | None, type[PenalizedSmoothBuilder]] = {
    "re": RandomEffectBuilder,
    "fs": FactorSmoothBuilder,
    "sz": DeviationSmoothBuilder,
}


class SmoothOptions(NamedTuple):
    """The model arguments that the terms read. Each has the name and the meaning of a field of `ModelSpec`."""

    select: bool | None = None
    knots: Mapping[str, Array] | None = None
    sp: Sequence[float] | None = None


def build_penalized_smooths(
    calls: list[SmoothCall], parametric: ParametricTermBuilder, options: SmoothOptions
) -> list[PenalizedSmoothTerm]:
    """All their columns are counted before any basis is built."""
    registry, knots, builders, terms = parametric.registry, options.knots or {}, [], []
    if unused := [name for name in knots if not any(name in call.labels for call in calls)]:
        emit_warning(f"knots names {format_list(map(repr, unused))}, which no smooth of mgcv's uses. It is ignored.")
    for call in calls:
        with add_error_context(call.node.text):
            first = next(other for other in calls if _is_linked(call, other))
            builder_class = _BUILDER_CLASSES.get(first.basis_code, PenalizedSmoothBuilder)
            builder = builder_class(
                _inherit_settings(call, first), registry, [knots.get(name) for name in first.labels]
            )
        builders.append(builder)
        parametric.counter.add_columns(call.node.text, builder.column_count, builder.level_group)
    table = SmoothingParameterTable(registry.arrays, registry.row_count)
    for builder in builders:
        with add_error_context(builder.call.node.text):
            linked = [other for other in builders if _is_linked(builder.call, other.call)]
            terms += builder.build_terms(linked, table, select=bool(options.select))
    if options.sp is not None:
        table.set_model_values(options.sp)
    terms = [_resolve_penalties(term, table) for term in terms]
    return apply_side_constraints(terms, registry, spans_constant=parametric.spans_constant)


def _is_linked(call: SmoothCall, other: SmoothCall) -> bool:
    return call is other or (call.link_id is not None and call.link_id == other.link_id)


def _inherit_settings(call: SmoothCall, first: SmoothCall) -> SmoothCall:
    """As in mgcv, a smooth takes its basis from the `first` with its ``id``."""
    if call is first:
        return call
    if (call.node.function, len(call.variables)) != (first.node.function, len(first.variables)):
        raise DataError(
            f"it shares id = {call.link_id} with {first.node.text}, so it needs the same function "
            "and number of variables."
        )
    if ignored := [name for name, value in call.settings.items() if str(value) != str(first.settings.get(name))]:
        emit_warning(f"it takes {format_list(ignored)} from {first.node.text}, which has the same id.")
    return replace(call, settings=first.settings)


def _resolve_penalties(term: PenalizedSmoothTerm, table: SmoothingParameterTable) -> PenalizedSmoothTerm:
    penalties = tuple(map(table.resolve_penalty, term.parameterization.penalties))
    return term.replace_parameterization(remove_zero_penalties(replace(term.parameterization, penalties=penalties)))
