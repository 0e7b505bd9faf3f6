"""Data quality checks: numbers or dates stored as text, confusable levels, infinities, invalid weights."""

import re
import unicodedata

import numpy as np

from rformula_nl.data.values import NA_STRINGS, Factor
from rformula_nl.exceptions import DataError
from rformula_nl.rcompat.formatting import format_number
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count, format_list
from rformula_nl.utils.warnings import emit_warning

_NUMBER_PATTERN = re.compile(r"\s*[-+\u2212(]?[$€£¥]?\s*[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)?\s*[%€)]?\s*")
# Text with more distinct values than this, nearly all numeric, is rejected as a factor.
_MAX_NUMERIC_LEVELS = 20
_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_TEXT = (
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?("
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    r"|[12]\d{3}[-/](0?[1-9]|1[0-2])|(0?[1-9]|1[0-2])[-/][12]\d{3}|[12]\d{3}[- ]?(q[1-4]|w\d\d)"
    rf"|(\d{{1,4}}(st|nd|rd|th)?[-/. ]*)?{_MONTH_NAME}[-/, ]*(\d\d?(st|nd|rd|th)?[-/, ]+)?\d{{1,4}})"
)
_TIME_TEXT = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|[a-z]{3,4})? ?([-+]\d\d(:?\d\d)?)?"
_TEMPORAL_PATTERN = re.compile(rf"{_DATE_TEXT}([t, ]+{_TIME_TEXT})?|{_TIME_TEXT}|\d{{8}}t\d{{4,6}}z?", re.IGNORECASE)
# Text with more distinct dates or times than this is rejected as a factor.
_MAX_TEMPORAL_LEVELS = 12


def check_not_numeric_text(factor: Factor, name: str) -> None:
    """Raise if a text column holds numbers, dates or times, each of which would get its own coefficient."""
    if factor.kind != "text":
        return
    _check_not_temporal_text(factor, name)
    nonnumeric_levels = [level for level in factor.levels if not _NUMBER_PATTERN.fullmatch(level)]
    level_count = len(factor.levels)
    has_only_na_strings = 0 < len(nonnumeric_levels) < level_count - 2 and all(
        level.strip().lower() in NA_STRINGS for level in nonnumeric_levels
    )
    if has_only_na_strings or (
        level_count > _MAX_NUMERIC_LEVELS and len(nonnumeric_levels) <= max(0.1 * level_count, 3)
    ):
        detail = (
            f", apart from {format_list(map(repr, nonnumeric_levels))}"
            if nonnumeric_levels
            else f", such as {factor.levels[-1]!r}"
        )
        raise DataError(
            f"{name} is text, but its values look like numbers{detail}. Read it as numbers (see na_values=, "
            f"decimal= and thousands= in pandas.read_csv), or write factor({name}) if they are labels."
        )


def _check_not_temporal_text(factor: Factor, name: str) -> None:
    if len(factor.levels) <= _MAX_TEMPORAL_LEVELS:
        return
    matches = [level for level in factor.levels if _TEMPORAL_PATTERN.fullmatch(level.strip())]
    if len(matches) > _MAX_TEMPORAL_LEVELS and len(factor.levels) - len(matches) <= max(0.1 * len(matches), 3):
        raise DataError(
            f"{name} is text, but its values look like dates or times, such as {matches[0]!r}. Convert it with "
            f"pandas.to_datetime, as.Date() or as.POSIXct(), or write factor({name}) if they are labels."
        )


def warn_confusable_levels(factor: Factor, name: str) -> None:
    """Warn of separate levels that differ only in spaces, letter case, or the encoding of an accent."""
    levels_by_key: dict[str, str] = {}
    for level in factor.levels:
        if (
            first_level := levels_by_key.setdefault(
                " ".join(unicodedata.normalize("NFC", level).lower().split()), level
            )
        ) != level:
            emit_warning(
                f"{name} has the separate levels {first_level!a} and {level!a}, which look alike. To merge them, use "
                f".str.normalize('NFC').str.lower().str.split().str.join(' '); otherwise write factor({name})."
            )
            return


def check_no_infinity(values: Array, name: str) -> None:
    """Raise if `values` contains an infinity."""
    if (is_infinite := np.isinf(values)).any():
        example, row_count = format_number(values[is_infinite][0]), int(is_infinite.sum())
        raise DataError(
            f"{name} is infinite ({example}) in {format_count(row_count, 'row')}. "
            "Correct the data or the transform, or drop those rows from the data."
        )


def check_weights(weights: Array) -> Array:
    """Return `weights`; raise if any is negative or all are zero."""
    if (minimum := weights.min()) < 0:
        raise DataError(f"weights must not be negative; got {minimum:g}.")
    if not weights.any():
        raise DataError("All the weights are zero, so no rows are left.")
    return weights
