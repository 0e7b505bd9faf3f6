"""Float64 vectors that record the type of their source: dates, timestamps, float32, large integers."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, Literal

import numpy as np

from rformula_nl.data.time_zones import load_zone
from rformula_nl.utils.arrays import Array

SECONDS_PER_DAY = 86_400.0
# From this magnitude on, float64 does not represent every integer.
EXACT_INTEGER_LIMIT = 2**53
# Below this magnitude R formats integers and doubles alike; 100000L is "100000", but 100000 is "1e+05".
_SCIENTIFIC_LABEL_LIMIT = 1e5


@dataclass(frozen=True)
class VectorType:
    """A vector's type. `unit_seconds` and `zone_name` apply to temporal kinds, `storage` to numbers."""

    kind: Literal["numbers", "dates", "timestamps", "durations", "times of day"]
    unit_seconds: float = 1.0
    zone_name: str | None = None
    storage: str = "float64"

    @property
    def zone(self) -> tzinfo | None:
        return None if self.zone_name is None else load_zone(self.zone_name)

    @property
    def is_temporal(self) -> bool:
        return self.kind != "numbers"

    @property
    def is_instant(self) -> bool:
        return self.kind in ("dates", "timestamps")

    @property
    def is_low_precision(self) -> bool:
        return self.storage in ("float32", "float16")


NUMBERS = VectorType("numbers")
INTEGERS = VectorType("numbers", storage="integer")
DATES = VectorType("dates", SECONDS_PER_DAY)
DURATIONS = VectorType("durations", SECONDS_PER_DAY)
TIMES_OF_DAY = VectorType("times of day")


class TypedVector(np.ndarray):
    """A float64 vector with a `vector_type`, and the `exact` integers if float64 rounds any of them.

    Only indexing propagates the two attributes. `expressions.type_rules` derives the type of every other result.
    """

    vector_type: VectorType = NUMBERS
    exact: Array | None = None

    def __getitem__(self, index: Any) -> Any:
        values = np.asarray(self)[index]
        if np.ndim(values) != 1:
            return values
        return attach_type(values, self.vector_type, None if self.exact is None else self.exact[index])

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return attach_type, (np.asarray(self), self.vector_type, self.exact)

    def __deepcopy__(self, memo: Any) -> Any:
        return self[np.arange(len(self))]


def attach_type(values: Array, vector_type: VectorType, exact: Array | None = None) -> Array:
    """Return a view of `values` (n,) with this type; a plain array for `NUMBERS`."""
    if vector_type == NUMBERS:
        return np.asarray(values)
    typed = values.view(TypedVector)
    typed.vector_type, typed.exact = vector_type, exact
    return typed


def get_type(value: object) -> VectorType:
    return value.vector_type if isinstance(value, TypedVector) else NUMBERS


def has_exact_integers(value: object) -> bool:
    return isinstance(value, TypedVector) and value.exact is not None


def get_exact_values(value: Array) -> Array:
    """Return an array that distinguishes all the values. Its entries in missing rows are arbitrary."""
    return value.exact if isinstance(value, TypedVector) and value.exact is not None else np.asarray(value)


def to_python_numbers(value: Array) -> Array:
    """Return an object array whose integers are Python's, so that operations on it are exact. Missing rows hold 0."""
    items = np.where(np.isnan(value), 0, get_exact_values(value)).tolist()
    return np.array([int(item) if isinstance(item, float) and item.is_integer() else item for item in items], object)


def read_integers(integers: Array, missing: Array | None = None) -> Array:
    """Copy integers (n,) of any width to a read-only vector. `missing` marks the rows that become NaN."""
    values = integers.astype(float)
    magnitude = max(values.max(), -values.min()) if len(values) else 0
    if missing is not None:
        values[missing] = np.nan
    values.flags.writeable = False
    if magnitude < _SCIENTIFIC_LABEL_LIMIT:
        return values
    return attach_type(values, INTEGERS, integers.copy() if magnitude >= EXACT_INTEGER_LIMIT else None)


def round_to_storage(values: Array, vector_type: VectorType) -> Array:
    """Round to the precision of a float32 or float16 type; other types leave `values` unchanged."""
    if not vector_type.is_low_precision:
        return values
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(vector_type.storage).astype(float)
