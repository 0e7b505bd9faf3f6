"""Convert one-dimensional NumPy, pandas, Arrow and polars arrays to values, by dtype. `name` is for messages."""

import datetime
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd

from rformula_nl.data import times
from rformula_nl.data.labels import format_label, format_labels, list_labels
from rformula_nl.data.time_zones import get_zone_name
from rformula_nl.data.typed import VectorType, attach_type, read_integers
from rformula_nl.data.values import Factor, Value, make_logical, make_text
from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import Array

_NUMERIC_INFERRED_TYPES = {"floating", "mixed-integer-float", "decimal", "empty"}
# Above this row count, encoding strings in polars is faster than converting them to Python objects.
_MAX_PYTHON_STRINGS = 10_000


def read_numpy_vector(array: Array, name: str) -> Value:
    """Read an array of shape (n,)."""
    if array.ndim > 1 or array.dtype.kind in "cV":
        raise DataError(f"{name} holds {array.dtype} values of shape {array.shape}; a model needs real columns.")
    match array.dtype.kind:
        case "f" if array.itemsize < 8:
            return attach_type(_to_readonly_floats(array), VectorType("numbers", storage=array.dtype.name))
        case "f":
            return _to_readonly_floats(array)
        case "i" | "u":
            return read_integers(array)
        case "b":
            return make_logical(array)
        case "M":
            return times.read_datetimes(array)
        case "m":
            return times.read_durations(array, name)
    return _read_objects(array.astype(object, copy=False), name)


def _to_readonly_floats(array: Array) -> Array:
    """Copy `array` unless it is read-only float64 that owns its memory. The result can be shared safely."""
    if array.dtype != float or array.flags.writeable or array.base is not None:
        array = array.astype(float)
        array.flags.writeable = False
    return array


def _read_objects(array: Array, name: str) -> Value:
    if pd.api.types.infer_dtype(array, skipna=True) == "string":
        return _read_labels(array)
    is_missing = pd.isna(array)
    items = array[~is_missing]
    inferred_type = pd.api.types.infer_dtype(items)
    if inferred_type == "integer":
        return read_integers(np.where(is_missing, 0, array), is_missing)
    if inferred_type == "floating" and all(isinstance(item, np.float32) for item in items):
        return read_numpy_vector(np.where(is_missing, np.nan, array).astype(np.float32), name)
    if inferred_type in _NUMERIC_INFERRED_TYPES or (
        inferred_type.startswith("mixed") and all(map(pd.api.types.is_number, items))
    ):
        return np.where(is_missing, np.nan, array).astype(float)
    if inferred_type == "complex":
        return read_numpy_vector(array.astype(complex), name)
    if inferred_type == "boolean":
        return make_logical(np.where(is_missing, False, array).astype(bool), is_missing)
    return _read_nonnumeric_objects(array, items, inferred_type, name)


def _read_nonnumeric_objects(array: Array, items: Array, inferred_type: str, name: str) -> Value:
    """Read temporal values or labels. `items` are the entries of `array` that are not missing."""
    if inferred_type == "time":
        return times.read_times_of_day(array, name)
    if inferred_type == "period":
        return read_pandas_array(pd.PeriodIndex(array).array, name)
    if inferred_type in ("timedelta", "timedelta64"):
        return read_pandas_array(pd.to_timedelta(array).array, name)
    is_datetime = [isinstance(item, datetime.date | np.datetime64) for item in items]
    if all(is_datetime):
        return times.read_datetime_objects(array, name)
    if any(is_datetime):
        raise DataError(
            f"{name} mixes dates with other values, such as {items[is_datetime.index(False)]!r}. "
            "Convert it with pandas.to_datetime."
        )
    if nonscalars := [item for item in items if not pd.api.types.is_scalar(item)]:
        raise DataError(f"{name} holds a {type(nonscalars[0]).__name__} where a single number or label is needed.")
    return _read_labels(array)


def _read_labels(array: Any) -> Factor:
    codes, items = pd.factorize(array)
    return make_text(codes, [format_label(item) for item in items.tolist()])


def read_pandas_array(array: Any, name: str) -> Value:
    """Read an ExtensionArray."""
    if type(array) is pd.arrays.NumpyExtensionArray:  # The most common case skips the other tests.
        return read_numpy_vector(np.asarray(array), name)
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels = tuple(_format_categories(dtype.categories, name))
        return Factor(array.codes.copy(), labels, "ordered" if dtype.ordered else "factor").merge_duplicate_levels()
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind != "U":
        return read_arrow_array(array.__arrow_array__(), name)
    if isinstance(dtype, pd.StringDtype | pd.ArrowDtype | pd.IntervalDtype):
        return _read_labels(array)
    if isinstance(dtype, pd.PeriodDtype):
        return read_pandas_array(array.to_timestamp(), name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return times.read_datetimes(np.asarray(array.tz_convert(None)), get_zone_name(dtype.tz))
    if isinstance(array, pd.arrays.IntegerArray):
        return read_integers(array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    if isinstance(array, pd.arrays.FloatingArray):
        return read_numpy_vector(array.to_numpy(dtype.numpy_dtype, na_value=np.nan), name)
    return read_numpy_vector(np.asarray(array), name)


def _format_categories(categories: pd.Index, name: str) -> list[str]:
    items = list_labels(categories)
    is_typed = categories.dtype == np.float32 or (items and isinstance(items[0], datetime.date | datetime.time))
    if is_typed and isinstance(values := read_pandas_array(categories.array, name), np.ndarray):
        return format_labels(values)
    return [format_label(item) for item in items]


def read_arrow_array(array: Any, name: str) -> Value:
    """Read an Array or a ChunkedArray."""
    if array.null_count and nw.dependencies.get_pyarrow().types.is_integer(array.type):
        return read_integers(np.asarray(array.fill_null(0)), np.asarray(array.is_null()))
    return read_pandas_array(array.to_pandas().array, name)


def read_polars_series(series: Any) -> Value | None:
    """Read a narwhals Series, or return None if conversion to NumPy is both lossless and fast."""
    dtype = series.dtype
    if dtype == nw.Datetime and dtype.time_zone:
        zone_name = get_zone_name(pd.DatetimeTZDtype(tz=dtype.time_zone).tz)
        return times.read_datetimes(series.to_native().to_numpy(), zone_name)
    if dtype.is_integer() and (series.null_count() or dtype in (nw.Int128, nw.UInt128)):
        filled = series.fill_null(0)
        integers = np.array(filled.to_list(), dtype=object) if dtype in (nw.Int128, nw.UInt128) else filled.to_numpy()
        return read_integers(integers, series.is_null().to_numpy())
    is_long_text = dtype in (nw.String, nw.Categorical) and len(series) > _MAX_PYTHON_STRINGS
    if not (is_long_text or dtype == nw.Enum):
        return None
    strings, is_enum = series.cast(nw.String), dtype == nw.Enum
    labels = list(series.to_native().dtype.categories) if is_enum else strings.drop_nulls().unique().to_list()
    codes = strings.replace_strict(labels, range(len(labels)), return_dtype=nw.Int32).fill_null(-1).to_numpy()
    return Factor(codes.copy(), tuple(labels), is_comparable=True) if is_enum else make_text(codes.copy(), labels)
