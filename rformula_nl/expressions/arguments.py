"""Read the scalar arguments of formula functions. An argument that was not given arrives as None."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rformula_nl.data.columns import read_column, to_numeric_vector
from rformula_nl.data.values import Factor, Matrix, Value, is_kind
from rformula_nl.exceptions import DataError
from rformula_nl.utils.validation import match_choice_prefix


def read_scalar(value: Any, name: str, default: float | None = None) -> float:
    """Read a single number that is not NA."""
    if value is None and default is not None:
        return default
    numbers = to_numeric_vector(value, name)
    if numbers.size != 1:
        raise DataError(f"{name} must be a single number; got {numbers.size:,} values.")
    if np.isnan(numbers).any():
        raise DataError(f"{name} must not be NA.")
    return float(numbers.item())


def read_flag(value: Any, name: str, *, default: bool = False) -> bool:
    """Read TRUE or FALSE. As in R, a nonzero number is TRUE."""
    if value is None:
        return default
    if not isinstance(value, np.ndarray):
        value = read_column(value, name).value
    if len(value) != 1 or is_kind(value, "text", "factor", "ordered"):
        raise DataError(f"{name} must be a single TRUE or FALSE.")
    return bool(read_scalar(value, name))


def read_string(value: Any, name: str, default: str | None = None) -> Any:
    """Read a single string, or return `default` for NULL."""
    if value is None:
        return default
    if not (isinstance(value, Factor) and value.kind == "text" and len(value) == 1 and value.codes[0] >= 0):
        raise DataError(f"{name} must be a single string.")
    return value.levels[value.codes[0]]


def read_choice(value: Any, name: str, choices: Sequence[str]) -> str:
    """Read one of `choices`, or a unique prefix of one. The first choice is the default."""
    return str(match_choice_prefix(name, read_string(value, name, choices[0]), choices))


def require_vector(value: Value, name: str = "x") -> Value:
    """Reject a matrix of several columns, which R would flatten."""
    return to_numeric_vector(value, name) if isinstance(value, Matrix) else value


def reject_arguments(**arguments: Any) -> None:
    """Raise if any of these arguments of R's function was given."""
    for name, value in arguments.items():
        if value is not None:
            raise DataError(f"the argument {name.replace('_', '.')} is not supported. Remove it.")
