"""Read, convert, parse and format temporal vectors.

Dates count days and timestamps count seconds from 1970-01-01, in UTC if they have a time zone.
Durations count days, and times of day count seconds from midnight.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.time_zones import get_zone_name
from rformula_nl.data.typed import DATES, DURATIONS, TIMES_OF_DAY, VectorType, attach_type, get_type
from rformula_nl.data.values import NA_STRINGS, Factor
from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import Array

_EPOCH = np.datetime64(0, "us")
_UTC_OFFSET = re.compile(r".*\d:\d\d[\d:.]*\s*(Z|[+-]\d\d(:?\d\d)?)\s*")
_TIME_OF_DAY = re.compile(r"\s*(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*")


def read_datetimes(array: Array, zone_name: str | None = None) -> Array:
    """Read datetime64 values, which are in UTC if `zone_name` is given. Naive midnights are dates."""
    elapsed = array.astype("datetime64[us]") - _EPOCH
    days = elapsed / np.timedelta64(1, "D")
    if zone_name is None and not (days > np.floor(days)).any():
        return attach_type(days, DATES)
    return attach_type(elapsed / np.timedelta64(1, "s"), VectorType("timestamps", zone_name=zone_name))


def read_datetime_objects(items: Array, name: str) -> Array:
    """Read an object array of dates and datetimes. Values in several time zones are read in UTC."""
    zones = {getattr(item, "tzinfo", None) for item in items[~pd.isna(items)]}
    if None in zones and len(zones) > 1:
        raise DataError(f"{name} mixes timestamps with and without a time zone. Localize all of them, or none.")
    utc_times = pd.to_datetime(items, utc=True).tz_convert(None).to_numpy()
    return read_datetimes(utc_times, get_zone_name(zones.pop()) if len(zones) == 1 else "UTC")


def read_durations(array: Array, name: str) -> Array:
    if np.datetime_data(array.dtype)[0] in ("M", "Y"):
        raise DataError(f"{name} holds {array.dtype}, whose length in days varies. Convert it with .astype(int).")
    return attach_type(array / np.timedelta64(1, "D"), DURATIONS)


def read_times_of_day(items: Array, name: str) -> Array:
    """Read an object array of `datetime.time`."""
    codes, times = pd.factorize(items)
    if len({time.utcoffset() for time in times}) > 1:
        raise DataError(f"{name} holds times of day in several time zones. Convert them to one zone.")
    seconds = [3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6 for time in times]
    return attach_type(np.array([*seconds, np.nan])[codes], TIMES_OF_DAY)


def describe_type(vector_type: VectorType) -> str:
    if vector_type.kind != "timestamps":
        return vector_type.kind
    return (
        "timestamps without a time zone" if vector_type.zone_name is None else f"timestamps in {vector_type.zone_name}"
    )


def convert_times(value: Array, target: VectorType, name: str) -> Array:
    """Express a temporal vector in the unit and zone of `target`. Plain numbers are taken to be in that unit."""
    source = get_type(value)
    if not source.is_temporal or np.isnan(value).all():
        return attach_type(value, target) if target.is_temporal else value
    if not target.is_temporal or source.is_instant != target.is_instant:
        raise DataError(f"{name} holds {describe_type(source)}; expected {describe_type(target)}. Convert it.")
    if (source.zone_name is None) != (target.zone_name is None):
        raise DataError(
            f"{name} holds {describe_type(source)}; expected {describe_type(target)}. Give both or neither a "
            'time zone, with .dt.tz_localize(zone) or as.POSIXct(x, tz = "...").'
        )
    return attach_type(rescale_times(value, target.unit_seconds), target)


def rescale_times(value: Array, unit_seconds: float) -> Array:
    """Return a temporal vector as plain numbers in another unit."""
    source_seconds = get_type(value).unit_seconds
    if source_seconds == unit_seconds:
        return np.asarray(value)
    # Rounding to microseconds keeps whole hours whole after a conversion through days.
    seconds = np.asarray(value) * source_seconds
    whole_seconds = np.floor(seconds)
    with np.errstate(invalid="ignore"):
        rounded = whole_seconds + np.round(seconds - whole_seconds, 6)
    return np.where(np.isfinite(seconds), rounded, seconds) / unit_seconds


def restore_times(values: Array, vector_type: VectorType) -> Any:
    """Convert numbers of a temporal type to NumPy's or pandas' temporal values; other types pass through."""
    values = np.asarray(values)
    if not vector_type.is_temporal:
        return values
    elapsed = np.round(values * vector_type.unit_seconds * 1e6).astype("timedelta64[us]")
    if vector_type.kind == "durations":
        return elapsed
    if vector_type.kind == "times of day":
        return pd.DatetimeIndex(_EPOCH + elapsed).time
    if vector_type.zone_name is None:
        return _EPOCH + elapsed
    return pd.DatetimeIndex(_EPOCH + elapsed, tz="UTC").tz_convert(vector_type.zone)


def to_local_times(values: Array, vector_type: VectorType) -> Array:
    """Return dates or timestamps as naive datetime64 values in their time zone."""
    times = restore_times(values, vector_type)
    return np.asarray(times if vector_type.zone_name is None else times.tz_localize(None))


def from_local_times(local_times: Array, vector_type: VectorType) -> Array:
    """Invert `to_local_times`. A repeated local time is its first occurrence, and a skipped one moves forward."""
    if vector_type.zone_name is not None:
        is_daylight_saving = np.ones(len(local_times), dtype=bool)
        zoned = pd.DatetimeIndex(local_times).tz_localize(vector_type.zone, is_daylight_saving, "shift_forward")
        local_times = zoned.tz_convert(None).to_numpy()
    return convert_times(read_datetimes(local_times, vector_type.zone_name), vector_type, "the time")


def format_times(values: Array, vector_type: VectorType) -> list[str]:
    """Format dates, timestamps or times of day as R's ``as.character`` does, which omits midnight."""
    is_finite = np.isfinite(values)
    texts = np.datetime_as_string(to_local_times(np.where(is_finite, values, 0), replace(vector_type, kind="dates")))
    labels = [text.rstrip("0").rstrip(".").replace("T", " ") for text in texts.tolist()]
    labels = [label.removesuffix(" 00:00:00") if vector_type.is_instant else label.split()[1] for label in labels]
    for index in np.flatnonzero(~is_finite):
        labels[index] = "-Inf" if values[index] < 0 else "Inf"
    return labels


def parse_times(text: Factor, target: VectorType, time_format: str | None = None) -> Array:
    """Parse ISO 8601 text, or text in `time_format`, as `target`. Text without a UTC offset is in the target's zone."""
    labels = [label for label in text.find_used_levels() if label.strip().lower() not in NA_STRINGS]
    values = _parse_instants(labels, target, time_format) if target.is_instant else _parse_clock_times(labels, target)
    return attach_type(text.recode_levels(labels).map_levels(np.asarray(values), np.nan), target)


def _parse_instants(labels: Sequence[str], target: VectorType, time_format: str | None) -> Array:
    pattern = "ISO8601" if time_format is None else time_format.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    try:
        parsed = pd.to_datetime([label.strip() for label in labels], format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise DataError(f"format = {time_format!r} is invalid: {error}") from None
    if parsed.hasnans:
        label = labels[int(parsed.isna().argmax())]
        expected = f"in the format {time_format!r}" if time_format else "like 2024-01-31"
        raise DataError(f'{label!r} is not a date {expected}. Give its format, as in as.Date(x, format = "%d/%m/%Y").')
    times = parsed.tz_convert(None).to_numpy()
    has_offset = np.array(["%z" in pattern or bool(_UTC_OFFSET.fullmatch(label)) for label in labels], dtype=bool)
    if not has_offset.any():
        return from_local_times(times, target)
    absolute = convert_times(read_datetimes(times, "UTC"), target, repr(labels[int(has_offset.argmax())]))
    return np.where(has_offset, absolute, from_local_times(times, target))


def _parse_clock_times(labels: Sequence[str], target: VectorType) -> Array:
    seconds = []
    for label in labels:
        if not (match := _TIME_OF_DAY.fullmatch(label)):
            raise DataError(f"{label!r} is not a time like 13:30 or 13:30:15, so it does not match {target.kind}.")
        seconds.append(3600 * int(match[1]) + 60 * int(match[2]) + float(match[3] or 0))
    return np.array(seconds) / target.unit_seconds
