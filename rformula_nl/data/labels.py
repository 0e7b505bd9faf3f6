"""Format values as R level labels, and build pandas indexes of labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data import times
from rformula_nl.data.typed import EXACT_INTEGER_LIMIT, get_exact_values, get_type
from rformula_nl.rcompat.formatting import format_number
from rformula_nl.utils.arrays import Array

_MAX_CACHED_LABELS = 1000


@lru_cache(maxsize=256)
def _build_template(labels: tuple[str | int, ...]) -> pd.Index:
    return pd.Index(labels)


def build_index(labels: Iterable[str | int]) -> pd.Index:
    """Return a new index from a private template, at a fraction of the cost of inferring the dtype again."""
    template = _build_template(tuple(labels))
    # The string arrays of pandas 3 are read-only, and so can be shared. NumPy arrays are not.
    return template.copy(deep=True) if isinstance(template.dtype, np.dtype) else template.view()


@dataclass(frozen=True)
class _ArrowKey:
    """The address of an immutable Arrow array, which cannot be reused while this key holds the `array`."""

    address: int
    array: Any = field(compare=False)


@lru_cache(maxsize=32)
def _list_arrow_strings(key: _ArrowKey) -> tuple[str, ...]:
    return tuple(key.array.to_pylist())


def list_labels(index: pd.Index) -> Sequence[Any]:
    """Return the entries of `index`. Converting the strings of pandas 3 is slow, so short ones are cached."""
    if isinstance(strings := index.array, pd.arrays.ArrowStringArray):
        array = strings.__arrow_array__()  # Assigning to `strings` replaces this array.
        if len(array) <= _MAX_CACHED_LABELS and not array.null_count:
            return _list_arrow_strings(_ArrowKey(id(array), array))
    return index.tolist()


def format_label(item: object) -> str:
    """Format a scalar as R formats a level."""
    if isinstance(item, str):
        return str(item)
    if isinstance(item, bool | np.bool_):
        return "TRUE" if item else "FALSE"
    if isinstance(item, Integral):
        return str(item)
    if isinstance(item, Real) and abs(float(item)) < 1e15:
        return format_number(float(item))
    if isinstance(item, float) and abs(item) <= EXACT_INTEGER_LIMIT and item.is_integer():
        return str(int(item))
    return item.decode() if isinstance(item, bytes) else str(item)


def format_labels(values: Array) -> list[str]:
    """Format each entry of a vector without missing values, according to its type."""
    vector_type = get_type(values)
    if vector_type.is_instant or vector_type.kind == "times of day":
        return times.format_times(np.asarray(values), vector_type)
    items = get_exact_values(values).tolist()
    if vector_type.is_low_precision:  # The shortest decimal that round-trips: 0.1, not 0.100000001490116.
        items = [float(str(item)) for item in np.asarray(values).astype(vector_type.storage)]
    elif vector_type.storage == "integer":  # A float beyond the limit may be a rounded identifier, so it matches none.
        items = [int(item) if item % 1 == 0 and abs(item) < EXACT_INTEGER_LIMIT else item for item in items]
    return [format_label(item) for item in items]
