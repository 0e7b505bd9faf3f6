"""An immutable snapshot of the user's data, for any supported container."""

import copy
import hashlib
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import narwhals
import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd

from rformula_nl.data.columns import Column, read_column
from rformula_nl.data.labels import list_labels
from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list

_HINTS = {"str": " The formula comes first."}
_get_range_index = lru_cache(maxsize=32)(pd.RangeIndex)


class Table:
    """Named columns of one length, read on first use and unaffected by later changes to the source.

    A pickle holds only the columns in `used_names`. Each other name is replaced by its hash, so that the
    column indices are preserved, and a formula that names such a column raises instead of searching the environment.

    A lazy frame is collected once, by `collect_columns`, since a second run of its query could return other rows or
    another row order. Reading rows before that call collects every column.
    """

    _query: Any = None
    _uncollected_names: frozenset[str] = frozenset()

    def __init__(self, data: Any) -> None:
        self._columns: dict[str, Column] = {}
        self.used_names: set[str] = set()
        self._source: Any
        self._index: pd.Index
        if isinstance(data, np.ndarray) and data.dtype.names:
            data = {name: data[name] for name in data.dtype.names}
        if _is_record_batch(data):
            data = nw.dependencies.get_pyarrow().Table.from_batches([data])
        if isinstance(data, pd.Series):  # One row of a frame, or one named column.
            is_row = pd.api.types.infer_dtype(data.index) == "string" and not isinstance(data.name, str)
            data = data.to_frame().T if is_row else data.to_frame()
        if isinstance(data, pd.DataFrame):
            keys = list_labels(data.columns)
            # Integer column labels are faster to look up. In pandas 2 this copies, and in 3 it copies on write.
            self._source, self._index = data.set_axis(_get_range_index(len(keys)), axis=1), data.index
        elif isinstance(data, Mapping):
            self._source, self._index = _copy_column_dict(data)
            keys = list(data)
        elif is_lazy_frame(data):
            self._query = narwhals.from_native(data)
            self._source, self._index, keys = {}, pd.RangeIndex(0), self._query.collect_schema().names()
        else:
            try:
                frame = nw.from_native(data, pass_through=True)
            except (NotImplementedError, ValueError) as error:  # Such as for repeated names.
                raise DataError(f"This {type(data).__name__} cannot be read as a frame: {error}") from None
            if not isinstance(frame, nw.DataFrame):
                raise DataError(
                    "The data must be a pandas, polars or pyarrow frame, or a dict of columns, "
                    f"not {type(data).__name__}.{_HINTS.get(type(data).__name__, '')}"
                )
            self._source, self._index, keys = frame.clone().to_native(), pd.RangeIndex(len(frame)), frame.columns
        self.names = tuple(map(str, keys))
        self._keys = dict(zip(self.names, range(len(keys)) if isinstance(data, pd.DataFrame) else keys, strict=True))

    @property
    def index(self) -> pd.Index:
        self.collect_columns(self.names)
        return self._index

    @property
    def is_lazy(self) -> bool:
        """Whether the source is a query that has not run yet."""
        return self._query is not None

    def collect_columns(self, names: Collection[str]) -> None:
        """Run a pending query for those of `names` that are columns. The other columns become unavailable."""
        if self._query is None:
            return
        selected_names = [name for name in self.names if name in names]
        frame = self._query.select(selected_names or narwhals.len()).collect()
        self._index = pd.RangeIndex(len(frame) if selected_names else frame.item())
        self._source, self._query = frame.to_native(), None
        self._uncollected_names = frozenset(self.names).difference(selected_names)

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: str) -> bool:
        return name in self._keys or (self._source is None and hash_name(name) in self._keys)

    def __getstate__(self) -> dict[str, Any]:
        columns = {name: self.get_column(name) for name in self.names if name in self.used_names}
        was_pruned = self._source is None
        names = tuple(
            name if name in columns or (was_pruned and name not in self._columns) else hash_name(name)
            for name in self.names
        )
        state = {name: value for name, value in vars(self).items() if name not in ("_query", "_uncollected_names")}
        return state | {"_source": None, "_columns": columns, "names": names, "_keys": dict.fromkeys(names)}

    def create_view(self, used_names: Collection[str] = ()) -> "Table":
        """Return a table that shares these columns and has its own `used_names`."""
        view = object.__new__(Table)
        vars(view).update(vars(self), used_names=set(used_names))
        return view

    def get_column(self, name: str) -> Column:
        """Read a column."""
        if name not in self._columns:
            self.collect_columns(self.names)
            if name in self._uncollected_names:
                raise DataError(
                    f"The column {name!r} was not collected: a model holds only the columns of a lazy frame that it "
                    "uses. Pass data= to update(), which runs the query again."
                )
            if self._source is None:
                raise DataError(
                    f"{'A column that the formula needs' if name in self._keys else f'The column {name!r}'} was not "
                    "saved: a pickle holds only the columns that its model uses. Pass data= to update()."
                )
            if len(self.names) > len(self._keys) and self.names.count(name) > 1:
                raise DataError(f"The data have {self.names.count(name)} columns named {name!r}. Rename all but one.")
            self._columns[name] = read_column(self._source[self._keys[name]], name)
        self.used_names.add(name)
        return self._columns[name]


def hash_name(name: str) -> str:
    """Return the placeholder for a column name that a pickle omits."""
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:16]


def _is_record_batch(value: object) -> bool:
    pyarrow = nw.dependencies.get_pyarrow()
    return pyarrow is not None and isinstance(value, pyarrow.RecordBatch)


def is_lazy_frame(value: object) -> bool:
    """Return whether `value` is a query, such as a polars LazyFrame or a DuckDB relation."""
    if not hasattr(type(value), "columns") or nw.dependencies.is_into_dataframe(value):
        return False
    # The stable.v1 namespace treats a DuckDB relation as an eager frame.
    return isinstance(narwhals.from_native(value, pass_through=True), narwhals.LazyFrame)


def collect_frame(value: Any) -> Any:
    """Return a lazy frame's result as an eager frame, and any other `value` unchanged."""
    return narwhals.from_native(value).collect().to_native() if is_lazy_frame(value) else value


def is_row_series(value: object, variable_names: Collection[str]) -> bool:
    """Return whether `value` is one row of a frame, such as ``data.iloc[1]``, for a model of `variable_names`."""
    if not isinstance(value, pd.Series) or list(variable_names) == [value.name]:
        return False
    return any(name in value.index for name in variable_names)


def is_table(value: object) -> bool:
    """Return whether `Table` accepts `value` as a frame."""
    is_known_type = isinstance(value, Table | Mapping | pd.DataFrame) or _is_record_batch(value)
    return is_known_type or nw.dependencies.is_into_dataframe(value) or is_lazy_frame(value)


def find_row_order(source_index: pd.Index, index: pd.Index, name: str, *, strict: bool = True) -> Array | None:
    """Return the indices that put rows labelled `source_index` in the order of `index`, or None for the identity.

    Unless `strict`, a different length or disjoint labels also give None.
    """
    if source_index.equals(index) or not (strict or len(source_index) == len(index)):
        return None
    is_shared = index.isin(source_index)
    if source_index.is_unique and is_shared.all():
        return source_index.get_indexer(index)
    if strict or is_shared.any():
        raise DataError(
            f"The index of {name} does not match that of the other data. Use .reindex(data.index) to match "
            "rows by label, or .to_numpy() to match them by position."
        )
    return None


def align_to_index(values: Any, index: pd.Index, name: str, *, strict: bool = True) -> Any:
    """Put a Series or a DataFrame in the order of `index`."""
    if not isinstance(values, pd.Series | pd.DataFrame):
        return values
    return values if (order := find_row_order(values.index, index, name, strict=strict)) is None else values.iloc[order]


def align_columns(columns: Sequence[Any], names: Sequence[str]) -> tuple[list[Any], pd.Index | None]:
    """Put columns in the order of the first Series among them, and return its index too."""
    index = next((column.index for column in columns if isinstance(column, pd.Series)), None)
    pairs = zip(columns, names, strict=True)
    return [
        column if index is None else align_to_index(column, index, name, strict=False) for column, name in pairs
    ], index


def _copy_column_dict(columns: Mapping[Any, Any]) -> tuple[dict[Any, Any], pd.Index]:
    """Copy a dict of columns, repeating its scalars."""
    vectors = {key: value for key, value in columns.items() if pd.api.types.is_list_like(value)}
    vectors = {key: value if hasattr(value, "__getitem__") else list(value) for key, value in vectors.items()}
    lengths = {key: len(value) for key, value in vectors.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(f"The columns differ in length: {format_list(f'{k} has {n}' for k, n in lengths.items())}.")
    ordered, index = align_columns([copy.copy(value) for value in vectors.values()], list(map(str, vectors)))
    index = pd.RangeIndex(max(lengths.values(), default=1)) if index is None else index
    repeated = {key: [value] * len(index) for key, value in columns.items() if key not in vectors}
    return repeated | dict(zip(vectors, ordered, strict=True)), index
