"""The value types to which all data are converted.

Numbers are plain float64 vectors with NaN for a missing value. A scalar is a vector of length one.
A `TypedVector` is such a vector that also records the type of its source.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from rformula_nl.data.typed import attach_type, get_exact_values, get_type, has_exact_integers
from rformula_nl.exceptions import DataError
from rformula_nl.rcompat.collation import compute_collation_key
from rformula_nl.utils.arrays import Array, mark_rows_with_any
from rformula_nl.utils.messages import format_list

# Lower-case text that marks a missing value.
NA_STRINGS = {"", "?", ".", "-", "na", "n/a", "nan", "nat", "null"}


@dataclass(frozen=True, eq=False)
class Factor:
    """Labels, stored as indices into `levels`; -1 is a missing value.

    `is_comparable` lets < and > follow the level order of a factor that is coded as unordered (a polars Enum).
    """

    codes: Array
    levels: tuple[str, ...]
    kind: Literal["text", "factor", "ordered", "logical"] = "factor"
    contrast: Any = None
    is_comparable: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.kind, self.contrast, self.is_comparable)

    def map_levels(self, per_level: Sequence[Any] | Array, missing: Any, dtype: Any = float) -> Array:
        """Return each row's entry of `per_level`, or `missing`."""
        return np.array([*per_level, missing], dtype=dtype).take(self.codes)

    def get_labels(self) -> Array:
        """Return each row's label, or None."""
        return self.map_levels(self.levels, None, object)

    def recode_levels(self, levels: Sequence[str]) -> "Factor":
        """Recode to other levels; a label that is not among them becomes missing."""
        if tuple(levels) == self.levels:
            return self
        codes_by_level = {level: code for code, level in enumerate(levels)}
        codes = self.map_levels([codes_by_level.get(level, -1) for level in self.levels], -1, np.int32)
        return replace(self, codes=codes, levels=tuple(levels))

    def merge_duplicate_levels(self) -> "Factor":
        """Merge the levels that have the same label."""
        return self.recode_levels(tuple(dict.fromkeys(self.levels)))

    def to_categorical(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, pd.Index(self.levels), ordered=self.kind == "ordered")

    def find_used_levels(self) -> tuple[str, ...]:
        """Return the levels that occur."""
        is_used = np.zeros(len(self.levels) + 1, dtype=bool)
        is_used[self.codes] = True
        return tuple(level for level, used in zip(self.levels, is_used.tolist(), strict=False) if used)

    def restrict_levels(self, levels: Sequence[str]) -> "Factor":
        """Recode to the training `levels`; raise if any other level occurs."""
        if self.levels != levels and (unseen := set(self.find_used_levels()).difference(levels)):
            raise DataError(
                f"the fit has not seen the level {format_list(map(repr, sorted(unseen)))}. "
                f"Its levels are {format_list(map(repr, levels))}. Correct or remove those rows."
            )
        return self.recode_levels(levels)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Several columns of numbers, with names if they have any."""

    values: Array
    names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array | slice) -> "Matrix":
        return Matrix(self.values[rows], self.names)


Value: TypeAlias = Array | Factor | Matrix


def make_logical(is_true: Array, missing: Array | None = None) -> Factor:
    """Make R's logical vector, which can hold NA."""
    codes = is_true.astype(np.int8)
    if missing is not None:
        codes[np.broadcast_to(missing, codes.shape)] = -1
    return Factor(codes, ("FALSE", "TRUE"), "logical")


def make_text(codes: Array, labels: Sequence[str]) -> Factor:
    """Make a text vector, whose levels are sorted, from indices into `labels`, which may contain duplicates."""
    return Factor(codes, tuple(labels), "text").recode_levels(sorted(set(labels), key=compute_collation_key))


def is_kind(value: object, *kinds: str) -> bool:
    """Return whether `value` is a factor of one of `kinds`."""
    return isinstance(value, Factor) and value.kind in kinds


def get_numeric_values(value: Array | Matrix) -> Array:
    return value.values if isinstance(value, Matrix) else value


def get_level_keys(value: Any) -> Array:
    """Return an array whose entries are equal just where those of `value` are."""
    return value.codes if isinstance(value, Factor) else get_exact_values(value)


def mark_missing_rows(value: Value) -> Array:
    """Mark the rows with a missing value."""
    if isinstance(value, Factor):
        return value.codes < 0
    return mark_rows_with_any(np.isnan(value.values)) if isinstance(value, Matrix) else np.isnan(value)


def set_missing_rows(value: Value, rows: Array) -> Value:
    """Return a value with the marked rows missing."""
    if isinstance(value, Factor):
        return replace(value, codes=np.where(rows, -1, value.codes))
    if isinstance(value, Matrix):
        return replace(value, values=np.where(rows[:, None], np.nan, value.values))
    exact = get_exact_values(value) if has_exact_integers(value) else None
    return attach_type(np.where(rows, np.nan, value), get_type(value), exact)
