"""The batches and comparisons that test whether a user's function treats rows independently."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.data.times import rescale_times
from rformula_nl.data.typed import get_type, has_exact_integers, read_integers, to_python_numbers
from rformula_nl.data.values import Factor, Matrix, Value, get_numeric_values, mark_missing_rows
from rformula_nl.utils.arrays import Array

# Vectorized kernels may round differently for different batch sizes.
_RELATIVE_TOLERANCE = 1e-10
_CANCELLATION_TOLERANCE = 1e-13


def generate_test_batches(arguments: Sequence[Value], result: Value) -> Iterator[Array | slice]:
    """Yield row indices on which a row-wise function must reproduce `result`; in all, about two passes over the rows.

    - Single rows, at the extremes and the first NA of each column, make every statistic degenerate.
    - The reversed even rows and odd rows change each row's neighbours, index and group.
    - The rows on each side of the first argument's mean shift its location, spread and quantiles.
    """
    keys = [_get_row_keys(value) for value in (*arguments, result)]
    single_rows = {0, len(result) - 1}
    for key in keys:
        is_missing = np.isnan(key)
        filled = np.where(is_missing, 0, key) if is_missing.any() else key
        single_rows.update(map(int, (filled.argmin(), filled.argmax(), is_missing.argmax())))
    yield from np.array(sorted(single_rows))[:, None]
    yield from (slice(-1, None, -2), slice(-2, None, -2))[: len(result)]
    is_high = keys[0] > np.nansum(keys[0]) / len(result)
    yield from filter(len, (np.flatnonzero(is_high), np.flatnonzero(~is_high)))


def _get_row_keys(value: Value) -> Array:
    """Return one number for each row, shape (n,)."""
    if isinstance(value, Factor):
        return np.where(value.codes < 0, np.nan, value.codes)
    return value.values.sum(axis=1) if isinstance(value, Matrix) else value


def concatenate_rows(first: Value, second: Value) -> Value:
    """Append the rows of `second` to those of `first`."""
    if isinstance(first, Factor) and isinstance(second, Factor):
        levels = tuple(dict.fromkeys(first.levels + second.levels))
        return replace(first, codes=np.concatenate([first.codes, second.recode_levels(levels).codes]), levels=levels)
    if isinstance(first, Matrix) and isinstance(second, Matrix):
        return replace(first, values=np.concatenate([first.values, second.values]))
    vectors = to_numeric_vector(first, "the argument"), to_numeric_vector(second, "the argument")
    numbers = np.concatenate(vectors)
    if (has_exact_integers(first) or has_exact_integers(second)) and (numbers == np.floor(numbers)).all():
        integers = [*to_python_numbers(np.asanyarray(first)), *to_python_numbers(np.asanyarray(second))]
        return read_integers(pd.Series(integers).to_numpy())  # pandas, unlike NumPy, never infers float64 here.
    return numbers


def is_same_value(actual: Value | None, expected: Value) -> bool:
    """Compare labels exactly and numbers up to rounding. None, for a failed call, equals nothing."""
    if actual is None or len(actual) != len(expected):
        return False
    if isinstance(actual, Factor) and isinstance(expected, Factor):
        is_same_label = np.array_equal(actual.recode_levels(expected.levels).codes, expected.codes)
        return is_same_label and np.array_equal(mark_missing_rows(actual), mark_missing_rows(expected))
    if isinstance(actual, Factor) or isinstance(expected, Factor):  # A column of only NA has no type.
        return bool(mark_missing_rows(actual).all() and mark_missing_rows(expected).all())
    left, right = get_numeric_values(actual), get_numeric_values(expected)
    if get_type(left).is_temporal and get_type(right).is_temporal:  # A batch of only midnights is read as dates.
        left = rescale_times(left, get_type(right).unit_seconds)
    if left.shape != right.shape:
        return False
    if (is_equal := left == right).all() or (is_equal | (np.isnan(left) & np.isnan(right))).all():
        return True
    median_magnitude = np.median(np.abs(np.nan_to_num(right)), axis=0)
    return np.allclose(left, right, _RELATIVE_TOLERANCE, _CANCELLATION_TOLERANCE * median_magnitude, equal_nan=True)
