"""R's operators on values: arithmetic, comparison, logic and membership."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rformula_nl.data.columns import convert_to_vector_type, to_numeric_vector
from rformula_nl.data.labels import format_labels
from rformula_nl.data.typed import (
    NUMBERS,
    VectorType,
    attach_type,
    get_exact_values,
    get_type,
    has_exact_integers,
    round_to_storage,
    to_python_numbers,
)
from rformula_nl.data.values import Factor, Value, is_kind, make_logical, mark_missing_rows
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.limits import check_label_count
from rformula_nl.rcompat.collation import compute_collation_key
from rformula_nl.rcompat.formatting import format_number
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list

_ROUND_NUMBER = re.compile(r"-?([1-9]\d{0,11}000|\d(\.\d+)?e\+[01]\d)")


def to_factor(value: Value) -> Factor:
    """Return a factor unchanged, and numbers as a factor of their distinct values."""
    if isinstance(value, Factor):
        return value
    numbers = value if isinstance(value, np.ndarray) else to_numeric_vector(value, "the variable")
    keys, missing = get_exact_values(numbers), np.isnan(numbers)
    values = np.unique(keys[~missing])
    check_label_count(len(values))
    typed = attach_type(values.astype(float), get_type(value), values if has_exact_integers(value) else None)
    return Factor(
        np.where(missing, -1, np.searchsorted(values, keys)), tuple(format_labels(typed))
    ).merge_duplicate_levels()


def match_number_labels(factor: Factor, levels: Sequence[str]) -> Factor:
    """Respell round numbers as `levels` spells them: R labels the integer 100000 "100000", and the double "1e+05"."""
    known_levels = set(levels)

    def respell_label(label: str) -> str:
        if label in known_levels or not _ROUND_NUMBER.fullmatch(label):
            return label
        alternative = f"{float(label):.0f}" if "e" in label else format_number(float(label))
        return alternative if alternative in known_levels else label

    labels = tuple(map(respell_label, factor.levels))
    return factor if labels == factor.levels else replace(factor, levels=labels).merge_duplicate_levels()


def format_as_levels(levels_argument: Value, variable: Value) -> Array:
    """Return the labels (None for NA) that the entries of `levels_argument` have as levels of `variable`."""
    vector_type = get_type(variable)
    if vector_type.is_temporal:
        levels_argument = convert_to_vector_type(levels_argument, vector_type, "levels")
    elif vector_type.is_low_precision and isinstance(levels_argument, np.ndarray):
        levels_argument = attach_type(round_to_storage(levels_argument, vector_type), vector_type)
    return match_number_labels(to_factor(levels_argument), to_factor(variable).levels).get_labels()


def is_categorical(value: object) -> bool:
    """Return whether `value` is text or a factor."""
    return isinstance(value, Factor) and value.kind != "logical"


def align_times(values: Sequence[Any], *, parses_text: bool) -> tuple[list[Any], VectorType]:
    """Convert the temporal values, and optionally text, to the finest temporal type among them. Also return it."""
    types = [vector_type for vector_type in map(get_type, values) if vector_type.is_temporal]
    if not types:
        return list(values), NUMBERS
    target = min(types, key=lambda vector_type: vector_type.unit_seconds if vector_type.is_instant else 0)
    return [
        convert_to_vector_type(value, target, "one operand")
        if get_type(value).is_temporal or (parses_text and is_categorical(value))
        else value
        for value in values
    ], target


def compare_values(comparison: Callable[[Array, Array], Array], left: Value, right: Value) -> Factor:
    """Compare numbers or labels; a missing value on either side gives NA."""
    (left, right), _ = align_times([left, right], parses_text=True)
    if is_categorical(left) or is_categorical(right):
        a, b = _rank_labels(left, right, is_ordering=comparison not in (np.equal, np.not_equal))
    else:
        a, b = to_numeric_vector(left, "the left side"), to_numeric_vector(right, "the right side")
    is_exact = (
        isinstance(left, np.ndarray) and isinstance(right, np.ndarray) and any(map(has_exact_integers, (left, right)))
    )
    is_true = comparison(to_python_numbers(left), to_python_numbers(right)) if is_exact else comparison(a, b)  # type: ignore[arg-type]
    return make_logical(is_true, np.isnan(a) | np.isnan(b))


def _to_common_factors(left: Value, right: Value) -> tuple[Factor, Factor]:
    """Convert both sides to factors. A side that holds numbers takes the other's spelling of them."""
    a, b = to_factor(left), to_factor(right)
    return (a, match_number_labels(b, a.levels)) if is_categorical(left) else (match_number_labels(a, b.levels), b)


def _rank_labels(left: Value, right: Value, *, is_ordering: bool) -> tuple[Array, Array]:
    """Return the rank of each row's label on a scale common to both sides."""
    sides = _to_common_factors(left, right)
    labels = {*sides[0].find_used_levels(), *sides[1].find_used_levels()}
    level_orders = [side.levels for side in sides if side.kind == "ordered" or side.is_comparable]
    if is_ordering and level_orders and (unknown_labels := labels.difference(level_orders[0])):
        actual, expected = (format_list(map(repr, items)) for items in (sorted(unknown_labels), level_orders[0]))
        raise DataError(f"{actual} is not among the levels {expected}.")
    if is_ordering and not level_orders and not (is_kind(left, "text") and is_kind(right, "text")):
        raise DataError(
            "these labels have no order, so < and > are undefined. Compare numbers, make the factor ordered, "
            'or write a date as as.Date("2024-01-31").'
        )
    levels = level_orders[0] if is_ordering and level_orders else sorted(labels, key=compute_collation_key)
    a, b = (side.recode_levels(levels).map_levels(np.arange(len(levels)), np.nan) for side in sides)
    return a, b


def is_in(x: Value, table: Value) -> Factor:
    (x, table), _ = align_times([x, table], parses_text=True)
    if is_categorical(x) or is_categorical(table):
        factor, members = _to_common_factors(x, table)
        labels = set(members.find_used_levels())
        is_member = factor.map_levels([level in labels for level in factor.levels], False, bool)
    elif isinstance(x, np.ndarray) and isinstance(table, np.ndarray) and any(map(has_exact_integers, (x, table))):
        integers = set(to_python_numbers(table[~np.isnan(table)]))
        is_member = np.array([item in integers for item in to_python_numbers(x)], dtype=bool) & ~np.isnan(x)
    else:
        precision = get_type(x) if get_type(x).is_low_precision else get_type(table)
        items, members_as_numbers = to_numeric_vector(x, "the left side"), to_numeric_vector(table, "the right side")
        is_member = np.isin(round_to_storage(items, precision), round_to_storage(members_as_numbers, precision))
    return make_logical(is_member | (mark_missing_rows(x) & mark_missing_rows(table).any()))


def apply_logical_and(a: Array, b: Array) -> Factor:
    is_false = (a == 0) | (b == 0)
    return make_logical(~is_false, ~is_false & (np.isnan(a) | np.isnan(b)))


def apply_logical_or(a: Array, b: Array) -> Factor:
    is_true = (np.abs(a) > 0) | (np.abs(b) > 0)
    return make_logical(is_true, ~is_true & (np.isnan(a) | np.isnan(b)))


def apply_logical_not(x: Array) -> Factor:
    return make_logical(x == 0, np.isnan(x))


def raise_to_power(base: Array, exponent: Array) -> Array:
    return base ** (exponent.item() if exponent.size == 1 else exponent)  # A scalar enables NumPy's fast paths.


def floor_divide(a: Array, b: Array) -> Array:
    return np.where(b == 0, a / b, a // b)


COMPARISONS = {
    "==": partial(compare_values, np.equal),
    "!=": partial(compare_values, np.not_equal),
    "<": partial(compare_values, np.less),
    "<=": partial(compare_values, np.less_equal),
    ">": partial(compare_values, np.greater),
    ">=": partial(compare_values, np.greater_equal),
}
