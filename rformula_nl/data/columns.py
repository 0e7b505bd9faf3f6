"""Read one column, of any container and dtype, as a value."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd

from rformula_nl.data import dtypes, times
from rformula_nl.data.quality import (
    check_not_numeric_text,
)
from rformula_nl.data.typed import (
    TypedVector,
    VectorType,
    attach_type,
    get_type,
)
from rformula_nl.data.values import Factor, Matrix, Value, mark_missing_rows
from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list

ColumnKind: TypeAlias = Literal["numbers", "dates", "timestamps", "durations", "times of day", "labels", "booleans"]


class Column(NamedTuple):
    """A value, and the kind of data that it holds."""

    value: Value
    kind: ColumnKind


def read_column(source: Any, name: str) -> Column:
    """Copy a column, vector or scalar into a value; `name` is for messages."""
    return make_column(_read_value(source, name))


def _read_value(source: Any, name: str) -> Value:
    if isinstance(source, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return dtypes.read_pandas_array(getattr(source, "array", source), name)
    if isinstance(source, Factor | Matrix | TypedVector):
        return source
    if isinstance(source, np.ndarray):
        return _read_array(_fill_masked(source) if isinstance(source, np.ma.MaskedArray) else source, name)
    if isinstance(source, list | tuple | range):  # Ruling out the frames of other libraries is slow.
        return _read_array(np.array(source, dtype=object), name)
    if nw.dependencies.is_polars_series(source):
        value = dtypes.read_polars_series(nw.from_native(source, series_only=True))
        return _read_array(source.to_numpy(), name) if value is None else value
    if (pyarrow := nw.dependencies.get_pyarrow()) and isinstance(source, pyarrow.Array | pyarrow.ChunkedArray):
        return dtypes.read_arrow_array(source, name)
    if (columns := _list_frame_columns(source)) is not None:
        return read_matrix(columns, name).value
    return _read_array(_convert_to_array(source, name), name)


def _list_frame_columns(source: Any) -> list[tuple[str, Any]] | None:
    """Return the (name, column) pairs of a frame, or None if `source` is not a frame."""
    if isinstance(source, pd.DataFrame):
        return [(str(label), column) for label, column in source.items()]
    if nw.dependencies.is_into_dataframe(source):
        return [(column.name, column.to_native()) for column in nw.from_native(source).iter_columns()]
    return None


def _fill_masked(array: np.ma.MaskedArray) -> Array:
    if array.dtype.kind in "fMm":
        return array.filled(np.nan if array.dtype.kind == "f" else array.dtype.type("NaT"))
    return np.where(np.ma.getmaskarray(array), np.array(None), array.data.astype(object))


def _convert_to_array(source: Any, name: str) -> Array:
    if isinstance(source, Mapping | set):
        raise DataError(f"{name} is a {type(source).__name__}, which has no rows. Give a list or an array.")
    if hasattr(source, "__array__"):
        return np.asarray(source)
    items = list(source) if isinstance(source, Iterable) and not isinstance(source, str | bytes) else [source]
    return np.array(items, dtype=object)


def _read_array(array: Array, name: str) -> Value:
    """Read a scalar, or an array of shape (n,) or (n, 1), as a vector; read shape (n, p) as a matrix."""
    array = np.atleast_1d(np.asarray(array))
    if array.ndim == 2 and array.shape[1] > 1:
        return Matrix(np.column_stack([_read_matrix_column(column, name) for column in array.T]))
    return dtypes.read_numpy_vector(array[:, 0] if array.shape[1:] == (1,) else array, name)


def make_column(value: Value) -> Column:
    """Pair a value with its kind."""
    if isinstance(value, Factor):
        return Column(value, "booleans" if value.kind == "logical" else "labels")
    return Column(value, get_type(value).kind)


def read_matrix(columns: list[tuple[str, Any]], name: str) -> Column:
    """Read the named columns of a frame as one matrix."""
    if not columns:
        raise DataError(f"{name} is a frame without columns.")
    vectors = [_read_matrix_column(column, f"The column {label!r} of {name}") for label, column in columns]
    return Column(Matrix(np.column_stack(vectors), tuple(label for label, _ in columns)), "numbers")


def _read_matrix_column(source: Any, name: str) -> Array:
    value, kind = read_column(source, name)
    if kind == "timestamps":  # A matrix records no unit or zone to which new data could be converted.
        raise DataError(f"{name} holds timestamps, which a matrix cannot. Make it a term of its own.")
    return to_numeric_vector(value, name)


def convert_to_vector_type(source: Any, target: VectorType, name: str) -> Array:
    """Read values on the scale of a variable of type `target`: convert temporal values, and parse text."""
    value = read_column(source, name).value
    if isinstance(value, Factor) and value.kind != "logical" and target.is_temporal:
        return times.parse_times(value, target)
    return times.convert_times(value if isinstance(value, np.ndarray) else to_numeric_vector(value, name), target, name)


def read_new_values(value: Value, fitted_type: VectorType, name: str) -> Array:
    """Express new values of a numeric or temporal variable in the unit that the fit used."""
    kind = make_column(value).kind
    is_convertible = get_type(value).is_temporal if fitted_type.is_temporal else kind == "numbers"
    if mark_missing_rows(value).all():
        return attach_type(np.full(len(value), np.nan), fitted_type)
    if not is_convertible:
        raise DataError(f"{name} held {fitted_type.kind} in the fit, but holds {kind} in the new data. Convert it.")
    needs_conversion = fitted_type.is_temporal or isinstance(value, Matrix)
    return convert_to_vector_type(value, fitted_type, name) if needs_conversion else value  # type: ignore[return-value]


def read_numbers(source: Any, name: str) -> Array:
    """Read one column that must hold numbers."""
    return to_numeric_vector(read_column(source, name).value, name)


def to_numeric_vector(value: object, name: str) -> Array:
    """Return a value as one column of numbers; TRUE is 1."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if isinstance(value, Matrix):
        if value.values.shape[1] != 1:
            raise DataError(f"{name} has {value.values.shape[1]} columns where one is needed.")
        return value.values[:, 0]
    if not isinstance(value, Factor):
        raise DataError(f"{name} must hold numbers, not {'NULL' if value is None else type(value).__name__}.")
    if value.kind == "logical":
        return value.map_levels([0.0, 1.0], np.nan)
    check_not_numeric_text(value, name)
    raise DataError(
        f"{name} holds labels ({format_list(map(repr, value.levels), 3)}) where numbers are needed. "
        "Use it as a factor, or convert it to numbers first."
    )
