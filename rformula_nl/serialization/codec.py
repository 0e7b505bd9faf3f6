"""Convert objects to JSON values and back. Each JSON object is ``{tag: content}``, and each JSON list a tuple."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rformula_nl.bases.protocol import Basis, UserBasisEvaluator
from rformula_nl.data.typed import TypedVector, attach_type
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.user_functions import UserCallExpression
from rformula_nl.families.base import Family
from rformula_nl.families.registry import create_family, find_family_class
from rformula_nl.serialization.tags import TAGS, TYPES
from rformula_nl.serialization.validation import check_field_types, check_record

_DTYPES = {np.dtype(code).newbyteorder("<").str for code in "?bBhHiIqQefd"}
_MAX_DIMENSION = 2**24
_MAX_JSON_DEPTH = 400
_BASE_CELL_BUDGET = 2**24
# These bases rebuild a square matrix from their knots.
_DENSE_BASIS_TAGS = ("basis.cr", "basis.cs", "basis.cc", "basis.ps", "basis.cp", "basis.bs", "basis.regression_spline")


def check_depth(encoded: Any) -> None:
    """Bound the nesting of a JSON value, and so the recursion of decoding and evaluation."""
    containers = [encoded]
    for _ in range(_MAX_JSON_DEPTH):
        items = (item for x in containers for item in (x.values() if isinstance(x, dict) else x))
        if not (containers := [item for item in items if isinstance(item, dict | list)]):
            return
    raise DataError(f"The model is nested more than {_MAX_JSON_DEPTH} levels deep. Simplify the formula's expressions.")


def get_field_names(record_type: Any) -> list[str]:
    if dataclasses.is_dataclass(record_type):
        return [field.name for field in dataclasses.fields(record_type) if not field.metadata.get("transient")]
    return list(record_type._fields)


class Encoder:
    """`buffer` collects the bytes of the arrays."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self._basis_indices: dict[int, int] = {}

    def encode_value(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if type(value) is tuple:
            return [self.encode_value(item) for item in value]
        if isinstance(value, dict):
            return {"dict": self._encode_fields(value)}
        if type(value) in (list, frozenset):
            items = value if isinstance(value, list) else sorted(value)
            return {"list" if isinstance(value, list) else "set": self.encode_value(tuple(items))}
        if isinstance(value, np.ndarray):
            return self._encode_array(value)
        # Blocks can share a basis, which must then warn only once.
        if id(value) in self._basis_indices:
            return {"shared_basis": self._basis_indices[id(value)]}
        tag, fields = _describe_object(value)
        encoded = {tag: self._encode_fields(fields)}
        if tag.startswith("basis."):
            self._basis_indices[id(value)] = len(self._basis_indices)
        return encoded

    def _encode_fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.encode_value(value) for name, value in fields.items()}

    def _encode_array(self, array: Any) -> Any:
        if isinstance(array, TypedVector):
            fields = {"values": np.asarray(array), "vector_type": array.vector_type, "exact": array.exact}
            return {"typed_vector": self._encode_fields(fields)}
        if (dtype := array.dtype.newbyteorder("<").str) not in _DTYPES:
            return {"object_array": self._encode_fields({"items": tuple(array.flat), "shape": array.shape})}
        offset = len(self.buffer)
        self.buffer += array.astype(dtype).tobytes()
        return {"array": {"dtype": dtype, "shape": list(array.shape), "offset": offset}}


def _describe_object(value: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(value, Family):
        parameters = {item.name: getattr(value, item.name) for item in dataclasses.fields(value)[1:]}
        return "family", {"name": value.name, "link": value.link.name, "parameters": parameters}
    if isinstance(value, pd.DataFrame):
        return "table", {"index": list(value.index), "columns": {name: value[name].to_numpy() for name in value}}
    if isinstance(value, UserBasisEvaluator):
        return "basis.user", {"name": type(value.basis).__name__, "state": value.get_state()}
    if sparse.issparse(value):
        entries = value.tocoo()
        return "sparse", {"values": entries.data, "rows": entries.row, "columns": entries.col, "shape": value.shape}
    if type(value) not in TAGS:
        raise DataError(f"The model holds a {type(value).__name__}, which a model file cannot store.")
    if hasattr(value, "get_state"):
        return TAGS[type(value)], value.get_state()
    return TAGS[type(value)], {name: getattr(value, name) for name in get_field_names(type(value))}


def _check_shape(shape: Any) -> tuple[int, ...]:
    if not all(type(length) is int and 0 <= length <= _MAX_DIMENSION for length in shape):
        raise DataError(f"Each dimension of an array must be an integer from 0 to {_MAX_DIMENSION:,}.")
    return tuple(shape)


def _build_table(index: list[Any], columns: dict[str, Any]) -> pd.DataFrame:
    if any(np.shape(column) != (len(index),) for column in columns.values()):  # pandas would broadcast a scalar.
        raise DataError(f"Each column of a table must have {len(index)} values.")
    return pd.DataFrame(columns, index)


_BUILDERS: dict[str, Any] = {
    "typed_vector": attach_type,
    "object_array": lambda items, shape: np.fromiter(items, object, len(items)).reshape(shape),
    "family": lambda name, link, parameters: create_family(find_family_class(name), link, **parameters),
    "table": _build_table,
    "sparse": lambda values, rows, columns, shape: sparse.coo_array((values, (rows, columns)), _check_shape(shape)),
}


class Decoder:
    """Arrays are consecutive in `buffer`, so together they cannot exceed its size."""

    def __init__(self, buffer: bytes, env: Mapping[str, Any]) -> None:
        self._buffer, self._env, self._offset = buffer, env, 0
        self._bases: list[Any] = []
        self._cell_budget = _BASE_CELL_BUDGET + len(buffer)

    def decode_value(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(self.decode_value(item) for item in value)
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        match tag:
            case "float":
                return float(content)
            case "list" | "set":
                return (list if tag == "list" else frozenset)(self.decode_value(content))
            case "array":
                return self._decode_array(**content)
            case "shared_basis":
                return self._bases[content]
        result = self._build_object(tag, {name: self.decode_value(item) for name, item in content.items()})
        check_record(result)
        if tag.startswith("basis."):
            self._bases.append(result)
        return result

    def _decode_array(self, dtype: str, shape: Any, offset: int) -> Any:
        if dtype not in _DTYPES or offset != self._offset:
            raise DataError(f"An array has dtype {dtype!r} at offset {offset}; expected numbers at {self._offset}.")
        array = np.frombuffer(self._buffer, dtype, math.prod(_check_shape(shape)), offset)
        self._offset += array.nbytes
        return array.reshape(shape).copy()

    def _build_object(self, tag: str, fields: dict[str, Any]) -> Any:
        if tag == "dict":
            return fields
        if tag in _BUILDERS:
            return _BUILDERS[tag](**fields)
        if tag == "basis.user":
            basis_type = self._get_callable(fields["name"])
            if not (isinstance(basis_type, type) and issubclass(basis_type, Basis)):
                raise DataError(f"env[{fields['name']!r}] must be a subclass of Basis.")
            return UserBasisEvaluator.from_state(fields["state"], basis_type)
        if tag not in TYPES:
            raise DataError(f"It holds the unknown type {tag!r}. If a newer version wrote it, upgrade rformula_nl.")
        if tag in _DENSE_BASIS_TAGS:
            self._cell_budget -= len(fields["knots"]) ** 2
            if self._cell_budget < 0:
                raise DataError("Its bases have more knots than its arrays have coefficients for.")
        if hasattr(record_type := TYPES[tag], "from_state"):
            return record_type.from_state(fields)
        if unknown := fields.keys() - set(get_field_names(record_type)):
            raise DataError(f"{tag!r} has the unknown field {min(unknown)!r}. Upgrade rformula_nl.")
        check_field_types(record_type, fields)
        record = record_type(**fields)
        if isinstance(record, UserCallExpression):
            record.slot.function = self._get_callable(record.function_name)
        return record

    def _get_callable(self, name: str) -> Any:
        """Attributes are never traversed, so the file can reach only what the caller listed."""
        if not callable(value := self._env.get(name)):
            raise DataError(f"The model needs your function or basis {name}. Pass env={{{name!r}: {name}}}.")
        return value
