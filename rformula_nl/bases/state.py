"""Conversion of basis state to and from plain data. A state may come from an untrusted file, so readers validate it."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import MAX_COLUMNS, MAX_LEVEL_COLUMNS, Array

State: TypeAlias = dict[str, Any]

_TUPLE_KEY = "__tuple__"


def check_state(is_valid: Any, key: str, expected: str) -> None:
    if not is_valid:
        raise DataError(f"The basis state is invalid: {key!r} must be {expected}.")


def get_entry(state: Any, key: str) -> Any:
    check_state(isinstance(state, Mapping) and key in state, key, "present")
    return state[key]


def read_flag(state: State, key: str) -> bool:
    check_state(isinstance(value := get_entry(state, key), bool), key, "True or False")
    return bool(value)


def read_integer(state: State, key: str, minimum: int, maximum: int) -> int:
    value = get_entry(state, key)
    check_state(type(value) is int and minimum <= value <= maximum, key, f"an integer from {minimum} to {maximum}")
    return int(value)


def read_list(state: State, key: str, max_length: int = MAX_COLUMNS) -> list[Any]:
    value = get_entry(state, key)
    check_state(isinstance(value, list) and len(value) <= max_length, key, f"a list of at most {max_length} items")
    return list(value)


def read_names(state: State) -> tuple[str, ...]:
    names = read_list(state, "names", MAX_LEVEL_COLUMNS)
    check_state(all(isinstance(name, str) for name in names), "names", "a list of strings")
    return tuple(names)


def read_array(state: State, key: str, *shape: int | range) -> Array:
    """Return a finite float array. Each item of `shape` is the length of an axis, or the range of valid lengths."""
    value = get_entry(state, key)
    try:
        array = np.asarray(value)
    except ValueError:  # Nested lists of unequal length.
        array = np.array(None)
    lengths = [range(length, length + 1) if isinstance(length, int) else length for length in shape]
    has_shape = array.ndim == len(shape) and all(n in valid for n, valid in zip(array.shape, lengths, strict=True))
    check_state(has_shape and array.dtype.kind in "iuf" and np.isfinite(array).all(), key, f"finite, of shape {shape}")
    return array.astype(float)


def read_increasing_array(state: State, key: str, length: int | range) -> Array:
    values = read_array(state, key, length)
    check_state((np.diff(values) > 0).all(), key, "strictly increasing")
    return values


def read_positive_number(state: State, key: str) -> float:
    check_state((value := float(read_array(state, key))) > 0, key, "positive")
    return value


def encode_value(value: Any, name: str) -> Any:
    """Return a copy of the attribute `name` as plain data."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return np.array(value)
    if type(value) in (list, tuple):
        items = [encode_value(item, name) for item in value]
        return items if isinstance(value, list) else {_TUPLE_KEY: items}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: encode_value(item, name) for key, item in value.items()}
    raise DataError(
        f"The attribute {name!r} holds a {type(value).__name__}, which is not plain data. "
        "Override get_state() and from_state()."
    )


def decode_value(value: Any) -> Any:
    """Invert `encode_value`."""
    if isinstance(value, list):
        return list(map(decode_value, value))
    if not isinstance(value, dict):
        return value
    if _TUPLE_KEY in value:
        return tuple(decode_value(value[_TUPLE_KEY]))
    return {key: decode_value(item) for key, item in value.items()}
