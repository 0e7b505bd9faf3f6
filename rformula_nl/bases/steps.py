"""Step functions: R's `cut`."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.bases.host_protocols import make_stateful
from rformula_nl.data.calendar_steps import count_steps, generate_times, parse_step, truncate_time
from rformula_nl.data.columns import convert_to_vector_type, read_column, to_numeric_vector
from rformula_nl.data.labels import format_label, format_labels
from rformula_nl.data.quality import check_no_infinity
from rformula_nl.data.typed import VectorType, attach_type, get_type, round_to_storage
from rformula_nl.data.values import Factor
from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import MAX_COLUMNS, Array, count_at_or_below, drop_nan
from rformula_nl.utils.messages import format_count, format_list
from rformula_nl.utils.validation import validate_flags, validate_integer
from rformula_nl.utils.warnings import emit_warning

OUT_OF_RANGE_REMEDY = "Widen the breaks, or keep a value on the outer break with include.lowest = TRUE."


@dataclass(frozen=True, eq=False)
class Bins:
    """Intervals between `breaks`. Without `labels`, a value's interval is given by its number."""

    breaks: Array
    labels: tuple[str, ...] | None
    right: bool
    include_lowest: bool
    ordered: bool
    open_ended: bool = False

    def __call__(self, x: Any) -> Factor | Array:
        value = read_column(x, "the variable").value
        x, breaks = (
            round_to_storage(v, get_type(value)) for v in (to_numeric_vector(value, "the variable"), self.breaks)
        )
        edges = breaks.copy()
        if self.right:  # (a, b] is [a', b'), where ' marks the next float.
            edges[self.include_lowest :] = np.nextafter(edges[self.include_lowest :], np.inf)
        codes = count_at_or_below(edges[1:-1], x)
        is_inside = (x >= edges[0]) & (x <= breaks[-1] if self.right or self.include_lowest else x < edges[-1])
        codes[np.isnan(x) if self.open_ended else ~is_inside] = -1
        if self.labels is None:
            return np.where(codes < 0, np.nan, codes + 1)
        return Factor(codes, self.labels, "ordered" if self.ordered else "factor").merge_duplicate_levels()


def learn_bins(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool | None = None,
    dig_lab: int = 3,
    ordered_result: bool = False,
    *,
    start_on_monday: bool = True,
) -> Bins:
    """Determine the intervals for `cut`, whose arguments these are."""
    value = read_column(x, "the variable").value
    vector_type, values = get_type(value), drop_nan(to_numeric_vector(value, "the variable"))
    right = not vector_type.is_instant if right is None else right
    flags = {"include.lowest": include_lowest, "right": right, "ordered_result": ordered_result}
    validate_flags(**flags, **{"start.on.monday": start_on_monday})
    edges, has_equal_widths = _compute_breaks(values, vector_type, breaks, start_on_monday=start_on_monday)
    bins = Bins(edges, None, bool(right), bool(include_lowest), bool(ordered_result))
    if labels is False:
        return bins
    if labels is True:
        raise DataError("labels = TRUE is invalid; expected FALSE, or one label for each interval.")
    if labels is not None:
        if (label_count := np.size(labels)) != len(edges) - 1:
            raise DataError(
                f"there are {format_count(len(edges) - 1, 'interval')} but {format_count(label_count, 'label')}."
            )
        names = tuple(map(format_label, np.atleast_1d(labels).tolist()))
    elif vector_type.is_instant:
        starts = _find_first_values(bins, values) if has_equal_widths else edges[:-1]
        names = _format_time_labels(starts, vector_type)
    else:
        names = _format_interval_labels(edges, validate_integer("dig.lab", dig_lab, 1, 22), right, include_lowest)
    return replace(bins, labels=names)


class LearnedBins:
    """The state of `cut`, whose arguments these are, in a formula of formulaic or patsy."""

    def __init__(self, x: Any, *settings: Any, **keywords: Any) -> None:
        value = read_column(x, "x").value
        self.vector_type, self.bins = get_type(value), learn_bins(value, *settings, **keywords)

    def __call__(self, arguments: Sequence[Any]) -> Any:
        value = convert_to_vector_type(read_column(arguments[0], "x").value, self.vector_type, "x")
        binned = _apply_bins(self.bins, attach_type(to_numeric_vector(value, "x"), self.vector_type))
        return pd.Series(binned, index=arguments[0].index if isinstance(arguments[0], pd.Series) else None)


@functools.partial(make_stateful, learn=LearnedBins)
def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool | None = None,
    dig_lab: int = 3,
    ordered_result: bool = False,
    *,
    start_on_monday: bool = True,
) -> Any:
    """Divide a variable into intervals, with R's breaks and labels.

    Parameters
    ----------
    x : array_like
        The variable.
    breaks : int, str or array_like
        The number of intervals of equal width, or the cut points. For dates and timestamps, also a calendar
        unit such as "week", "month" or "2 years".
    labels : sequence or False, optional
        A label for each interval, or False for their numbers, counted from 1.
    include_lowest : bool
        Whether the outer break on the open side belongs to its interval.
    right : bool, optional
        Whether intervals are closed on the right. By default they are, except for dates and timestamps.
    dig_lab : int
        The significant digits of the breaks in default labels.
    ordered_result : bool
        Whether the categories are ordered.
    start_on_monday : bool
        Whether a "week" starts on Monday rather than Sunday.

    Returns
    -------
    pandas.Categorical or ndarray
        A value outside the breaks is missing, with a warning.

    Examples
    --------
    >>> rf.cut(wage.age, 4).categories.tolist()
    ['(17.9,33.5]', '(33.5,49]', '(49,64.5]', '(64.5,80.1]']
    """
    value = read_column(x, "x").value
    values = attach_type(to_numeric_vector(value, "x"), get_type(value))
    settings = (labels, include_lowest, right, dig_lab, ordered_result)
    return _apply_bins(learn_bins(values, breaks, *settings, start_on_monday=start_on_monday), values)


def _apply_bins(bins: Bins, values: Array) -> Any:
    """Return the intervals of (n,) `values`, with a warning for those outside the breaks."""
    binned: Any = bins(values)
    if isinstance(binned, Factor):
        binned = binned.to_categorical()
    if len(out_of_range := values[pd.isna(binned) & ~np.isnan(values)]):
        example = format_labels(out_of_range[:1])[0]
        emit_warning(
            f"cut() turned {format_count(len(out_of_range), 'value')} into NA, such as {example}. {OUT_OF_RANGE_REMEDY}"
        )
    return binned


def _compute_breaks(x: Array, vector_type: VectorType, breaks: Any, *, start_on_monday: bool) -> tuple[Array, bool]:
    """Return the sorted breaks, and whether `breaks` was a number of intervals."""
    if isinstance(breaks, str) and vector_type.is_instant:
        step, (low, high) = parse_step(breaks, vector_type, "breaks"), _get_range(x)
        start = truncate_time(low, vector_type, step, start_on_monday=start_on_monday)
        edges = np.asarray(generate_times(start, count_steps(start, high, vector_type, step), vector_type, step))
        return edges[: np.searchsorted(edges, high, side="right") + 1], False
    given = read_column(breaks, "breaks")
    if len(given.value) == 1 and given.kind == "numbers":
        count = validate_integer(
            "the number of intervals", np.trunc(to_numeric_vector(given.value, "breaks")[0]), 2, MAX_COLUMNS
        )
        return _compute_equal_width_breaks(x, count), True
    if len(given.value) > MAX_COLUMNS + 1:
        raise DataError(f"breaks has {len(given.value):,} values; cut() supports at most {MAX_COLUMNS:,} intervals.")
    edges = np.sort(drop_nan(np.asarray(convert_to_vector_type(given.value, vector_type, "breaks"))))
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise DataError(
            f"the breaks must be two or more distinct numbers, but are {format_list(f'{edge:g}' for edge in edges)}. "
            "If they are tied quantiles, wrap them in unique()."
        )
    return edges, False


def _find_first_values(bins: Bins, x: Array) -> Array:
    """Return the least value in each interval, which R uses as its label; the lower break for an empty interval."""
    minima = pd.Series(x).groupby(np.asarray(bins(x)).astype(int) - 1).min()
    starts = bins.breaks[:-1].copy()
    starts[minima.index] = minima
    return starts


def _format_time_labels(starts: Array, vector_type: VectorType) -> tuple[str, ...]:
    """Label intervals by their start. Dates omit the time, unless that would merge intervals."""
    labels = format_labels(attach_type(starts, vector_type))
    dates = [label.split()[0] for label in labels]
    if vector_type.kind == "dates" and len(set(dates)) == len(dates):
        return tuple(dates)
    return tuple(labels)


def _get_range(x: Array) -> tuple[float, float]:
    check_no_infinity(x, "the variable")
    if not len(x):
        raise DataError("the variable has no values that are not missing.")
    return x.min(), x.max()


def _compute_equal_width_breaks(x: Array, count: int) -> Array:
    low, high = _get_range(x)
    margin = ((high - low) or abs(low) or 1.0) / 1000
    edges = np.linspace(low, high, count + 1) if low < high else np.linspace(low - margin, high + margin, count + 1)
    edges[[0, -1]] = low - margin, high + margin
    return edges


def _format_interval_labels(edges: Array, min_digits: int, right: bool, include_lowest: bool) -> tuple[str, ...]:
    infinite = {-np.inf: "-Inf", np.inf: " Inf" if edges[0] == -np.inf else "Inf"}
    for digits in range(min_digits, 23):
        ends = [infinite.get(edge, f"{edge + 0.0:.{digits}g}") for edge in edges.tolist()]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in itertools.pairwise(ends)]
    if include_lowest:
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return tuple(labels)
