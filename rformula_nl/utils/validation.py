"""Validate scalar arguments."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from rformula_nl.exceptions import DataError

# A longer repr, such as that of a column, would obscure the message.
_MAX_REPR_LENGTH = 40


def _format_value(value: object) -> str:
    text = repr(value.item() if isinstance(value, np.number) else value)
    return text if len(text) < _MAX_REPR_LENGTH else f"an object of type {type(value).__name__}"


def validate_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Raise `DataError` unless `value`, the argument `name`, is one of `choices`."""
    if not (value is None or isinstance(value, str | Real | np.bool_)) or value not in choices:
        raise DataError(f"{name} must be one of {', '.join(map(repr, choices))}, not {_format_value(value)}.")


def validate_flags(**flags: object) -> None:
    """Raise `DataError` unless each keyword argument is False or True."""
    for name, value in flags.items():
        validate_choice(name, value, (False, True))


def expand_prefix(value: Any, choices: Iterable[str | None]) -> Any:
    """Return the only choice that starts with `value`, or else `value` itself."""
    matches = [choice for choice in choices if choice and isinstance(value, str) and choice.startswith(value)]
    return matches[0] if len(matches) == 1 and value else value


def match_choice_prefix(name: str, value: Any, choices: Sequence[str | None]) -> Any:
    """Return the choice that equals `value` or, as in R's `match.arg`, has it as a unique prefix."""
    validate_choice(name, choice := expand_prefix(value, choices), choices)
    return choice


def validate_integer(name: str, value: object, minimum: int = 1, maximum: float = float("inf")) -> int:
    """Return `value` as an int. Raise `DataError` unless it is an integer from `minimum` to `maximum`."""
    number = float(value) if isinstance(value, Real) else float("nan")
    if not (number.is_integer() and minimum <= number <= maximum):
        bounds = f"of at least {minimum}" if maximum == float("inf") else f"from {minimum} to {maximum:,}"
        raise DataError(f"{name} must be an integer {bounds}, not {_format_value(value)}.")
    return int(number)


def validate_open_interval(name: str, value: object, lower: float, upper: float = float("inf")) -> float:
    """Return `value` as a float. Raise `DataError` unless ``lower < value < upper``."""
    if not (isinstance(value, Real) and lower < float(value) < upper):
        bounds = f"above {lower:g}" if upper == float("inf") else f"between {lower:g} and {upper:g}"
        raise DataError(f"{name} must be a number {bounds}, not {_format_value(value)}.")
    return float(value)


def validate_closed_interval(name: str, value: object, lower: float = -math.inf, upper: float = math.inf) -> float:
    """Return `value` as a float. Raise `DataError` unless it is finite and ``lower <= value <= upper``."""
    if not (isinstance(value, Real) and math.isfinite(value) and lower <= float(value) <= upper):
        bounds = f" of at least {lower:g}" if upper == math.inf else f" from {lower:g} to {upper:g}"
        raise DataError(
            f"{name} must be a finite number{bounds if lower > -math.inf else ''}, not {_format_value(value)}."
        )
    return float(value)
