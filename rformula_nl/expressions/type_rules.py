"""Type rules for built-in calls with a `TypedVector` argument: convert the arguments, then type the result."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rformula_nl.data.calendar_steps import count_steps, generate_times, parse_step
from rformula_nl.data.columns import convert_to_vector_type, read_column, to_numeric_vector
from rformula_nl.data.times import rescale_times
from rformula_nl.data.typed import (
    DURATIONS,
    NUMBERS,
    TypedVector,
    VectorType,
    attach_type,
    get_type,
    has_exact_integers,
    read_integers,
    round_to_storage,
    to_python_numbers,
)
from rformula_nl.data.values import Factor, Value, is_kind
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.operators import COMPARISONS, align_times
from rformula_nl.expressions.registry import FUNCTIONS
from rformula_nl.utils.arrays import MAX_COLUMNS, Array, drop_nan
from rformula_nl.utils.validation import validate_integer

_EXACT_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "%%": operator.mod,
    "%/%": operator.floordiv,
    "unary -": operator.neg,
    "abs": operator.abs,
    "pmin": np.minimum,
    "pmax": np.maximum,
}

Invoke = Callable[[list[Any]], Any]


def call_typed(name: str, invoke: Invoke, values: list[Any], is_constant: Sequence[bool]) -> Any:
    """Return ``invoke(values)`` for the built-in function `name`, with units aligned and the result typed."""
    if name in COMPARISONS:
        return invoke(_round_compared_constants(values, is_constant))
    if any(get_type(value).is_temporal for value in values):
        return _call_temporal(name, invoke, values)
    if any(map(has_exact_integers, values)) and (exact := _evaluate_integer_operation(name, values)) is not None:
        return exact
    source, type_rule = _find_common_type(values, is_constant), FUNCTIONS[name].type_rule
    keeps_type = type_rule == "selection" or (source.is_low_precision and type_rule == "scaling")
    return _attach_result_type(invoke(values), source if keeps_type else NUMBERS)


def _round_compared_constants(values: list[Any], is_constant: Sequence[bool]) -> list[Any]:
    """Round a constant to the precision of the float32 or float16 column with which it is compared."""
    for vector_type, is_other_constant in zip(list(map(get_type, values)), reversed(is_constant), strict=True):
        if vector_type.is_low_precision and is_other_constant:
            values = [round_to_storage(v, vector_type) if isinstance(v, np.ndarray) else v for v in values]
    return values


def _find_common_type(values: list[Any], is_constant: Sequence[bool]) -> VectorType:
    """As in pandas, a column of another type widens the result to float64, and a constant does not."""
    source = next((vector_type for vector_type in map(get_type, values) if vector_type != NUMBERS), NUMBERS)
    columns = (value for value, constant in zip(values, is_constant, strict=True) if not constant)
    return NUMBERS if any(isinstance(value, np.ndarray) and get_type(value) != source for value in columns) else source


def call_summary(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Value:
    """Call a built-in function of whole vectors, and return its typed result."""
    function = FUNCTIONS[name].implementation

    def invoke(values: list[Any]) -> Value:
        result = function(*values[: len(arguments)], **dict(zip(keywords, values[len(arguments) :], strict=True)))
        return read_column(result, f"{name}()").value

    if name == "seq" and is_kind(keywords.get("by"), "text"):
        return _generate_calendar_sequence(keywords)
    values = [*arguments, *keywords.values()]
    if TypedVector not in map(type, values):
        return invoke(values)
    return call_typed(name, invoke, values, [True] * len(values))  # type: ignore[no-any-return]


def _attach_result_type(result: Any, vector_type: VectorType) -> Any:
    is_untyped = isinstance(result, np.ndarray) and get_type(result) == NUMBERS
    return attach_type(result, vector_type) if is_untyped else result


def _call_temporal(name: str, invoke: Invoke, values: list[Any]) -> Any:
    if name in ("+", "-"):
        return _add_times(name, invoke, values)
    if (type_rule := FUNCTIONS[name].type_rule) is None:
        return invoke(values)
    if name == "seq":
        return _generate_time_sequence(invoke, values)
    is_ratio = name in ("/", "%/%") and get_type(values[1]).is_temporal
    values, source = align_times(values, parses_text=name in ("c", "pmin", "pmax"))
    result = invoke(values)
    if name == "diff":
        return _convert_to_durations(result, source)
    keeps_type = type_rule in ("selection", "location") or not (source.is_instant or is_ratio)
    return _attach_result_type(result, source if keeps_type else NUMBERS)


def _generate_time_sequence(invoke: Invoke, values: list[Any]) -> Any:
    """Evaluate ``seq`` in the unit of its first temporal argument; ``by`` may be a duration."""
    source = next(get_type(value) for value in values if get_type(value).is_temporal)
    values = [rescale_times(v, source.unit_seconds) if get_type(v).kind == "durations" else v for v in values]
    return _attach_result_type(
        invoke([convert_to_vector_type(v, source, "to") if get_type(v).is_instant else v for v in values]), source
    )


def _add_times(name: str, invoke: Invoke, values: list[Any]) -> Any:
    left_type, right_type = map(get_type, values)
    if left_type.is_temporal and right_type.is_temporal and left_type.is_instant != right_type.is_instant:
        instant = left_type if left_type.is_instant else right_type
        return _attach_result_type(invoke([rescale_times(value, instant.unit_seconds) for value in values]), instant)
    values, source = align_times(values, parses_text=name == "-")
    result = invoke(values)
    if name == "-" and left_type.kind == right_type.kind == "times of day":
        return _convert_to_durations(result, source)
    if not (source.is_instant and all(get_type(value).is_instant for value in values)):
        return _attach_result_type(result, source)
    if name == "+":
        raise DataError(f"two {source.kind} cannot be added. Add a number or a time difference.")
    return _convert_to_durations(result, source)


def _convert_to_durations(differences: Array, source: VectorType) -> Array:
    if source.kind == "durations":
        return attach_type(differences, source)
    return attach_type(differences / (DURATIONS.unit_seconds / source.unit_seconds), DURATIONS)


def _is_integer_valued(value: object) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    numbers = drop_nan(np.asarray(value))
    return bool((np.isfinite(numbers) & (numbers == np.floor(numbers))).all())


def _evaluate_integer_operation(name: str, values: list[Any]) -> Array | None:
    """Evaluate on Python integers. Return None if `name` has no exact form or an argument is not integer-valued."""
    if name == "ifelse" and is_kind(values[0], "logical"):
        values = [to_numeric_vector(values[0], "test"), *values[1:]]
    if not all(map(_is_integer_valued, values)):
        return None
    integers, missing = [to_python_numbers(value) for value in values], [np.isnan(value) for value in values]
    if name == "c":
        return read_integers(np.concatenate(integers), np.concatenate(missing))
    if name == "ifelse":
        is_true = integers[0] != 0
        return read_integers(np.where(is_true, *integers[1:]), missing[0] | np.where(is_true, *missing[1:]))
    if name in ("min", "max") and not np.concatenate(missing).any():
        return read_integers(getattr(np.concatenate(integers), name)(keepdims=True))
    if name not in _EXACT_OPERATORS or len(values) > 2 or (name in ("%%", "%/%") and not integers[1].all()):
        return None
    return read_integers(_EXACT_OPERATORS[name](*integers), missing[0] | missing[-1])


def _generate_calendar_sequence(arguments: Mapping[str, Any]) -> Array:
    """Evaluate ``seq(from, to, by = "month")`` or ``seq(from, by = "month", length.out = n)``."""
    start, stop, by, length = (arguments.get(key) for key in ("from_", "to", "by", "length_out"))
    vector_type = get_type(start)
    supplied = [value for value in (start, stop, by, length) if value is not None]
    if not vector_type.is_instant or len(supplied) != 3 or any(len(value) != 1 for value in supplied):
        raise DataError("a text by= needs one date or timestamp as from=, and one value for either to= or length.out=.")
    assert isinstance(by, Factor) and start is not None
    step, first = parse_step(str(by.get_labels()[0]), vector_type, "by"), float(start[0])
    if stop is None:
        count = validate_integer("length.out", to_numeric_vector(length, "length.out")[0], 1, MAX_COLUMNS)
        return generate_times(first, count, vector_type, step)
    last = float(convert_to_vector_type(stop, vector_type, "to")[0])
    times = generate_times(first, count_steps(first, last, vector_type, step), vector_type, step)
    return times[times <= last]
