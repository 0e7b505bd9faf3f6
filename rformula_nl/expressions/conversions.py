"""R's type conversions: ``as.numeric``, ``as.character``, ``as.Date`` and the like."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.data.time_zones import validate_zone_name
from rformula_nl.data.times import (
    convert_times,
    from_local_times,
    parse_times,
    read_datetimes,
    rescale_times,
    to_local_times,
)
from rformula_nl.data.typed import DATES, DURATIONS, INTEGERS, VectorType, attach_type, get_type
from rformula_nl.data.values import Factor, Value, is_kind, make_text
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.arguments import read_string
from rformula_nl.expressions.operators import align_times, is_categorical, to_factor
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count, format_list
from rformula_nl.utils.validation import match_choice_prefix
from rformula_nl.utils.warnings import emit_warning

_UNIT_SECONDS = {"secs": 1.0, "mins": 60.0, "hours": 3600.0, "days": 86_400.0, "weeks": 604_800.0}
_DECIMAL = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[-+]?0x[\da-f]{1,200}", re.ASCII | re.IGNORECASE)
_TIME_SUFFIX = re.compile(r"(?<=\d)[T ]+\d\d?:\d\d.*")


@dataclass(frozen=True)
class NumericCast:
    """Parses text, and maps a factor to its indices among the `levels` of the fit, counted from 1."""

    levels: tuple[str, ...] | None
    truncates: bool
    unit_seconds: float | None = None

    def __call__(self, x: Value) -> Array:
        if not (isinstance(x, Factor) and is_categorical(x)):
            numbers = to_numeric_vector(x, "the variable")
            if self.unit_seconds is not None:
                numbers = rescale_times(x, self.unit_seconds)  # type: ignore[arg-type]
        elif self.levels is None:
            numbers = _parse_numbers(x)
        else:
            numbers = x.restrict_levels(self.levels).map_levels(np.arange(1, len(self.levels) + 1), np.nan)
        if self.truncates:
            return attach_type(np.trunc(numbers), INTEGERS)
        return attach_type(numbers, get_type(x)) if get_type(x).is_low_precision else numbers

    def mark_unparsable_rows(self, x: Value) -> Array | bool:
        """Mark the rows about which a call on `x` warns."""
        return self.levels is None and isinstance(x, Factor) and is_categorical(x) and _parse_levels(x)[1]


def _parse_number(label: str) -> float:
    label = label.strip()
    if _DECIMAL.fullmatch(label):
        return float(label)
    return float.fromhex(label) if _HEXADECIMAL.fullmatch(label) else np.nan


def _parse_levels(x: Factor) -> tuple[Array, Array]:
    """Return the numbers (n,), and a mask of the rows whose text is neither a number nor a missing value."""
    numbers = x.map_levels([_parse_number(label) for label in x.levels], np.nan)
    has_text = x.map_levels([label.strip() not in ("", "NA") for label in x.levels], False, bool)
    return numbers, np.isnan(numbers) & has_text


def _parse_numbers(x: Factor) -> Array:
    numbers, is_unparsable = _parse_levels(x)
    if len(unparsed := x[is_unparsable]):
        examples = format_list(map(repr, unparsed.find_used_levels()), 3)
        emit_warning(
            f"{format_count(len(unparsed), 'value')} could not be parsed as numbers and became NA: {examples}. "
            "See thousands= and decimal= in pandas.read_csv; for level codes, write as.numeric(factor(x))."
        )
    return numbers


def _get_unit_seconds(units: Any) -> float:
    unit = match_choice_prefix("units", units, ["auto", *_UNIT_SECONDS])
    return _UNIT_SECONDS["days" if unit == "auto" else unit]


def learn_numeric_cast(x: Value, *, units: Any = None) -> NumericCast:
    if units is None:
        return NumericCast(
            x.levels if isinstance(x, Factor) and is_kind(x, "factor", "ordered") else None, truncates=False
        )
    if get_type(x).kind not in ("durations", "times of day"):
        raise DataError(f"units = {units!r} applies only to a time difference or a time of day.")
    return NumericCast(None, truncates=False, unit_seconds=None if units == "auto" else _get_unit_seconds(units))


def learn_integer_cast(x: Value) -> NumericCast:
    return replace(learn_numeric_cast(x), truncates=True)


def convert_to_text(x: Value) -> Factor:
    factor = to_factor(x)
    return make_text(factor.codes, factor.levels)


def convert_to_date(x: Value, format: Any = None, *, tz: Any = None, origin: Any = None) -> Array:
    """Convert to dates. As in R, a timestamp with a zone gives its date in UTC, unless `tz` names another zone."""
    time_format, source = read_string(format, "format"), get_type(x)
    if isinstance(x, Factor):
        if time_format is None:
            x = replace(x, levels=tuple(_TIME_SUFFIX.sub("", label) for label in x.levels)).merge_duplicate_levels()
        days = parse_times(x, DATES, time_format)
    elif source.is_instant:
        if time_format is not None:
            raise DataError(f"format = {time_format!r} applies only to text. Name a time zone with tz =.")
        zone_name = source.zone_name and (
            "UTC" if tz is None else validate_zone_name(read_string(tz, "tz")) or source.zone_name
        )
        local_times = to_local_times(to_numeric_vector(x, "x"), replace(source, zone_name=zone_name))
        days = convert_times(read_datetimes(local_times), DATES, "x")
    else:
        days = _read_elapsed(x, time_format) + (0 if origin is None else convert_to_date(origin))
    return attach_type(np.floor(days), DATES)


def _read_elapsed(x: Value, time_format: str | None) -> Array:
    """Read numbers that count days or seconds from an origin."""
    if get_type(x).is_temporal:
        raise DataError(f"x holds {get_type(x).kind}; expected text, numbers, dates or timestamps.")
    if time_format is not None:
        raise DataError("format applies only to text. Use as.character(x), or name the argument origin =.")
    return to_numeric_vector(x, "x")


def convert_to_timestamp(x: Value, tz: Any = None, format: Any = None, *, origin: Any = None) -> Array:
    """Convert to timestamps, as ``as.POSIXct`` does. Text and naive timestamps are local times in `tz`."""
    source, time_format = get_type(x), read_string(format, "format")
    target = VectorType("timestamps", zone_name=validate_zone_name(read_string(tz, "tz") or "") or source.zone_name)
    if isinstance(x, Factor):
        return parse_times(x, target, time_format)
    if not source.is_instant:
        return attach_type(
            _read_elapsed(x, time_format) + (0 if origin is None else convert_to_timestamp(origin)), target
        )
    if source.kind == "timestamps" and source.zone_name is None:
        return from_local_times(to_local_times(to_numeric_vector(x, "x"), source), target)
    return attach_type(rescale_times(x, 1.0), target)  # type: ignore[arg-type]


def subtract_times(time1: Value, time2: Value, tz: Any = None, units: Any = None) -> Array:
    """Return ``time1 - time2`` in `units`, as ``difftime`` does. The default unit is always days."""
    times = [time1, time2]
    if tz is not None or not any(get_type(time).is_temporal for time in times):
        times = [convert_to_timestamp(time, tz) for time in times]
    times, source = align_times(times, parses_text=True)
    if not all(get_type(time).is_temporal for time in times):
        raise DataError("time1 and time2 must both be dates or timestamps, not numbers.")
    unit_seconds = _get_unit_seconds(read_string(units, "units") or "auto")
    differences = (
        (to_numeric_vector(times[0], "time1") - to_numeric_vector(times[1], "time2"))
        * source.unit_seconds
        / unit_seconds
    )
    return attach_type(differences, replace(DURATIONS, unit_seconds=unit_seconds))


def convert_to_duration(tim: Value, *, units: Any) -> Array:
    """Give numbers a time unit, as ``as.difftime`` does."""
    target = replace(DURATIONS, unit_seconds=_get_unit_seconds(read_string(units, "units")))
    return parse_times(tim, target) if isinstance(tim, Factor) else convert_times(tim, target, "tim")  # type: ignore[arg-type]
