"""R's functions that construct or rearrange a vector. Their results become constants of the model."""

import math
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.columns import read_column, to_numeric_vector
from rformula_nl.data.values import Factor, Matrix, Value, is_kind, make_logical, make_text, mark_missing_rows
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.arguments import read_choice, read_flag, read_scalar, reject_arguments, require_vector
from rformula_nl.expressions.limits import reserve_elements
from rformula_nl.expressions.operators import is_categorical, to_factor
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_integer

_MAX_DIFFERENCES = 100
# Added to a step count before it is truncated, so that rounding error does not drop the last element.
_SEQ_FUZZ, _COLON_FUZZ = 1e-10, float(np.finfo(np.float32).eps)


def concatenate_values(*items: Value | None) -> Value:
    """Join values end to end, as ``c()`` does."""
    values = [item for item in items if item is not None]
    reserve_elements(sum(map(len, values)))
    if any(is_kind(value, "factor", "ordered") for value in values):
        return _concatenate_factors(values)
    if any(map(is_categorical, values)):
        return read_column(np.concatenate([to_factor(value).get_labels() for value in values]), "c()").value
    numbers = np.concatenate([np.empty(0), *(to_numeric_vector(value, "an item") for value in values)])
    all_logical = values and all(is_kind(value, "logical") for value in values)
    return make_logical(numbers == 1, np.isnan(numbers)) if all_logical else numbers


def _concatenate_factors(values: list[Value]) -> Factor:
    if not all(is_kind(value, "factor", "ordered") for value in values):
        raise DataError("a factor can be combined only with factors. Convert it with as.character() or as.integer().")
    factors = [to_factor(value) for value in values]
    levels = tuple(dict.fromkeys(level for factor in factors for level in factor.levels))
    is_ordered = all(factor.kind == "ordered" and factor.levels == levels for factor in factors)
    codes = np.concatenate([factor.recode_levels(levels).codes for factor in factors])
    return Factor(codes, levels, "ordered" if is_ordered else "factor")


def count_elements(x: Value) -> int:
    return x.values.size if isinstance(x, Matrix) else len(x)


def _make_indices(count: float, name: str) -> Array:
    """Return 0, 1, ..., count - 1 as floats."""
    reserve_elements(count)
    return np.arange(validate_integer(name, count, 0), dtype=float)


def _read_finite(value: Any, name: str, default: float | None = None) -> float:
    if not math.isfinite(number := read_scalar(value, name, default)):
        raise DataError(f"{name} must be finite; got {number}.")
    return number


def generate_range(start: Any, stop: Any) -> Array:
    if is_categorical(start) or is_categorical(stop):
        raise DataError("inside a call, : makes a range of numbers. To cross factors, write interaction(a, b).")
    return _make_range(_read_finite(start, "the start of a range"), _read_finite(stop, "the end of a range"))


def _make_range(start: float, stop: float) -> Array:
    offsets = _make_indices(np.floor(abs(stop - start) + _COLON_FUZZ) + 1, "the length")
    return start + offsets if start <= stop else start - offsets


def generate_indices(length_out: Any) -> Array:
    return 1 + _make_indices(np.floor(read_scalar(length_out, "length.out")), "length.out")


def enumerate_elements(along_with: Value) -> Array:
    return np.arange(1.0, count_elements(along_with) + 1)


def generate_sequence(
    from_: Any = None, to: Any = None, by: Any = None, length_out: Any = None, along_with: Any = None
) -> Array:
    if along_with is not None:
        length_out = np.array([float(count_elements(along_with))])
    if length_out is not None:
        return _generate_by_length(from_, to, by, np.ceil(read_scalar(length_out, "length.out")))
    if from_ is not None and to is None and by is None:
        is_number = isinstance(from_, np.ndarray) and len(from_) == 1
        return _make_range(1, _read_finite(from_, "from")) if is_number else enumerate_elements(from_)
    start, stop = _read_finite(from_, "from", 1), _read_finite(to, "to", 1)
    return _make_range(start, stop) if by is None else _generate_by_step(start, stop, _read_finite(by, "by"))


def _generate_by_step(start: float, stop: float, step: float) -> Array:
    if start == stop:
        return np.array([start], dtype=float)
    if step == 0 or (stop - start) / step < 0:
        raise DataError(f"steps of by = {step:g} do not lead from {start:g} to {stop:g}.")
    values = start + _make_indices(np.floor((stop - start) / step + _SEQ_FUZZ) + 1, "the length") * step
    return np.minimum(values, stop) if step > 0 else np.maximum(values, stop)


def _generate_by_length(from_: Any, to: Any, by: Any, count: float) -> Array:
    indices = _make_indices(count, "length.out")
    start, stop, step = _read_finite(from_, "from", 1), _read_finite(to, "to", 1), _read_finite(by, "by", 1)
    if to is None:
        return start + indices * step
    if from_ is None:
        return stop - indices[::-1] * step if by is not None else np.linspace(stop - (count - 1), stop, len(indices))
    if by is not None:
        raise DataError("give only three of from, to, by and length.out.")
    return np.linspace(start, stop, len(indices))


def _read_counts(value: Any, name: str) -> Array:
    counts = np.trunc(to_numeric_vector(value, name))
    if not (is_valid := np.isfinite(counts) & (counts >= 0)).all():
        raise DataError(f"{name} must be finite and not negative; got {counts[~is_valid][0]:g}.")
    return counts


def repeat_values(x: Value, times: Any = None, length_out: Any = None, each: Any = None) -> Value:
    x = require_vector(x)
    if not len(x):
        return x
    copy_count = 1 if each is None else read_scalar(_read_counts(each, "each"), "each")
    reserve_elements(len(x) * copy_count)
    indices = np.repeat(np.arange(len(x)), int(copy_count))
    if length_out is not None:
        reserve_elements(length := read_scalar(_read_counts(length_out, "length.out"), "length.out"))
        if length and not copy_count:
            raise DataError("each must be positive when length.out is.")
        return x[np.resize(indices, int(length))]
    if times is None or not copy_count:
        return x[indices]
    counts = _read_counts(times, "times")
    if len(counts) not in (1, len(indices)):
        raise DataError(f"times has length {len(counts):,}; expected 1 or {len(indices):,}.")
    reserve_elements(counts[0] * len(indices) if len(counts) == 1 else counts.sum())
    return x[np.tile(indices, int(counts[0])) if len(counts) == 1 else np.repeat(indices, counts.astype(np.intp))]


def _get_sort_keys(x: Value) -> Array:
    return x.map_levels(np.arange(len(x.levels)), np.nan) if isinstance(x, Factor) else to_numeric_vector(x, "x")


def _read_na_last(value: Any, default: bool | None) -> bool | None:
    """Return True or False, or None for NA, which removes missing values."""
    if value is None:
        return default
    return None if len(value) == 1 and mark_missing_rows(value)[0] else read_flag(value, "na.last")


def drop_duplicates(x: Value, incomparables: Any = None, fromLast: Any = None) -> Value:
    if read_flag(incomparables, "incomparables") or isinstance(incomparables, np.ndarray):
        reject_arguments(incomparables=incomparables)
    is_duplicate = pd.Series(_get_sort_keys(x)).duplicated("last" if read_flag(fromLast, "fromLast") else "first")
    return require_vector(x)[~is_duplicate.to_numpy()]


def sort_values(x: Value, decreasing: Any = None, na_last: Any = None) -> Value:
    keys = _get_sort_keys(x)
    order = np.argsort(-keys if read_flag(decreasing, "decreasing") else keys)
    missing_count, is_na_last = np.count_nonzero(np.isnan(keys)), _read_na_last(na_last, None)
    if is_na_last is None:
        order = order[: len(order) - missing_count]
    return require_vector(x)[np.roll(order, missing_count) if is_na_last is False else order]


def rank_values(x: Value, na_last: Any = None, ties_method: Any = None) -> Array:
    method: Any = read_choice(ties_method, "ties.method", ("average", "first", "last", "max", "min"))
    keys = _get_sort_keys(x)
    if method == "last":
        ranks = pd.Series(keys[::-1]).rank(method="first").to_numpy()[::-1]
    else:
        ranks = pd.Series(keys).rank(method=method).to_numpy()
    if is_kind(na_last, "text") and read_choice(na_last, "na.last", ("keep",)):
        return ranks
    is_missing, is_na_last = np.isnan(keys), _read_na_last(na_last, True)
    if is_na_last is None:
        return ranks[~is_missing]
    if is_na_last:
        return np.where(is_missing, np.count_nonzero(~is_missing) + is_missing.cumsum(), ranks)
    return np.where(is_missing, is_missing.cumsum(), np.count_nonzero(is_missing) + ranks)


def get_levels(x: Value) -> Factor:
    if not (isinstance(x, Factor) and is_categorical(x)):
        raise DataError("x is not a factor, so it has no levels. Write levels(factor(x)).")
    return make_text(np.arange(len(x.levels)), x.levels)


def compute_differences(x: Value, lag: Any = None, differences: Any = None) -> Array:
    values, offset = to_numeric_vector(x, "x"), validate_integer("lag", read_scalar(lag, "lag", 1))
    for _ in range(validate_integer("differences", read_scalar(differences, "differences", 1), 1, _MAX_DIFFERENCES)):
        values = values[offset:] - values[:-offset]
    return values


def compute_cumulative_sum(x: Value) -> Array:
    return np.cumsum(to_numeric_vector(x, "x"), dtype=np.longdouble).astype(float)
