"""Regular sequences of dates and timestamps, for ``cut(x, "month")`` and ``seq(from, to, by = "2 weeks")``."""

import re
from typing import NamedTuple

import numpy as np

from rformula_nl.data.times import from_local_times, to_local_times
from rformula_nl.data.typed import SECONDS_PER_DAY, VectorType, attach_type
from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import MAX_COLUMNS, Array
from rformula_nl.utils.validation import match_choice_prefix

_MONTH_COUNTS = {"months": 1, "quarters": 3, "years": 12}
_SECOND_COUNTS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "DSTdays": 86_400, "weeks": 604_800}
_TRUNCATION_UNITS = {"secs": "s", "mins": "m", "hours": "h", "months": "M", "quarters": "M", "years": "Y"}


class CalendarStep(NamedTuple):
    multiple: int
    unit: str

    @property
    def min_seconds(self) -> float:
        """A lower bound on the length of the step."""
        return self.multiple * (_SECOND_COUNTS.get(self.unit) or _MONTH_COUNTS[self.unit] * 28 * SECONDS_PER_DAY)


def parse_step(text: str, vector_type: VectorType, name: str) -> CalendarStep:
    """Parse an argument such as "month" or "2 weeks"."""
    *words, unit = text.split() or [""]
    multiple = " ".join(words) or "1"
    if not re.fullmatch(r"[1-9]\d{0,3}", multiple):
        raise DataError(f'{name} = {text!r} is invalid; expected a unit and an optional multiple, such as "2 weeks".')
    units = [*_SECOND_COUNTS, *_MONTH_COUNTS] if vector_type.kind == "timestamps" else ["days", "weeks", *_MONTH_COUNTS]
    return CalendarStep(int(multiple), match_choice_prefix(name, unit, units))


def truncate_time(value: float, vector_type: VectorType, step: CalendarStep, *, start_on_monday: bool) -> float:
    """Return the start of the calendar unit that contains `value`."""
    start = to_local_times(np.array([value]), vector_type).astype(f"M8[{_TRUNCATION_UNITS.get(step.unit, 'D')}]")
    if step.unit == "quarters":
        start -= start.astype(int) % 3
    elif step.unit == "weeks":  # Day 0, 1970-01-01, was a Thursday.
        start -= (start.astype(int) + (3 if start_on_monday else 4)) % 7
    return float(from_local_times(start.astype("M8[us]"), vector_type)[0])


def count_steps(start: float, stop: float, vector_type: VectorType, step: CalendarStep) -> int:
    """Return a sequence length that suffices to pass `stop`."""
    count = (stop - start) * vector_type.unit_seconds // step.min_seconds + 1
    if not 0 < count <= MAX_COLUMNS:
        raise DataError(
            f"steps of {step.multiple} {step.unit} give {count:,.0f} intervals; expected 1 to {MAX_COLUMNS:,}."
        )
    return int(count) + 2


def generate_times(start: float, count: int, vector_type: VectorType, step: CalendarStep) -> Array:
    """Return `count` times from `start`. As in R, "days" and "weeks" ignore daylight saving; "DSTdays" follows it."""
    multiples = np.arange(count) * step.multiple
    if step.unit in _SECOND_COUNTS and step.unit != "DSTdays":
        return attach_type(start + multiples * (_SECOND_COUNTS[step.unit] / vector_type.unit_seconds), vector_type)
    local_start = to_local_times(np.array([start]), vector_type)
    period_start = local_start.astype("M8[D]" if step.unit == "DSTdays" else "M8[M]")
    period_starts = period_start + multiples * _MONTH_COUNTS.get(step.unit, 1)
    return from_local_times(period_starts + (local_start - period_start), vector_type)
