"""Read a predictor and a response that are given as two columns, with no formula."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rformula_nl.data.columns import read_column, read_new_values, to_numeric_vector
from rformula_nl.data.quality import check_no_infinity, check_weights
from rformula_nl.data.table import Table, align_columns, is_table
from rformula_nl.data.typed import VectorType, get_type
from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list


class XYInput(NamedTuple):
    """The complete rows, and the column names."""

    x: Array
    y: Array
    weights: Array | None
    index: pd.Index
    x_name: str
    y_name: str
    x_type: VectorType
    missing_count: int

    def read_x(self, source: Any) -> tuple[Array, pd.Index]:
        """Read new values of the predictor, with their index."""
        if is_table(source):
            if self.x_name not in (table := Table(source)):
                raise DataError(f"The new data have no column {self.x_name!r}. Give just the values.")
            table.collect_columns([self.x_name])
            value, index = table.get_column(self.x_name).value, table.index
        else:
            value = read_column(source, self.x_name).value
            index = source.index if isinstance(source, pd.Series) else pd.RangeIndex(len(value))
        values = np.asarray(read_new_values(value, self.x_type, self.x_name))
        check_no_infinity(values, self.x_name)
        return values, index


def read_xy_input(x: Any, y: Any, weights: Any) -> XYInput:
    """Align the columns by index, and drop the incomplete rows."""
    if isinstance(x, str):
        raise DataError("Give the columns themselves, as in smooth_spline(d.x, d.y). For a formula, use gam() and s().")
    sources = {"x": x, "y": y} if weights is None else {"x": x, "y": y, "w": weights}
    names = [_get_column_name(source, default) for default, source in sources.items()]
    aligned, index = align_columns(list(sources.values()), names)
    columns = list(map(read_column, aligned, names))
    vectors = [to_numeric_vector(column.value, name) for name, column in zip(names, columns, strict=True)]
    is_missing = _mark_incomplete_rows(vectors, names)
    index = pd.RangeIndex(len(is_missing)) if index is None else index
    if missing_count := int(is_missing.sum()):
        index, vectors = index[~is_missing], [vector[~is_missing] for vector in vectors]
    for name, vector in zip(names, vectors, strict=True):
        check_no_infinity(vector, name)
    weights = None if weights is None else check_weights(vectors[2])
    x_type = get_type(columns[0].value)
    return XYInput(vectors[0], vectors[1], weights, index, names[0], names[1], x_type, missing_count)


def _get_column_name(source: Any, default: str) -> str:
    return name if isinstance(name := getattr(source, "name", None), str) and name else default


def _mark_incomplete_rows(vectors: list[Array], names: list[str]) -> Array:
    """Mark the rows with a missing value; raise if the lengths differ or no row is complete."""
    if len(set(map(len, vectors))) > 1:
        lengths = (f"{name} has {len(vector)}" for name, vector in zip(names, vectors, strict=True))
        raise DataError(f"The columns differ in length: {format_list(lengths)}.")
    is_missing = np.asarray(np.isnan(vectors).any(axis=0))
    if is_missing.all():
        raise DataError("No complete rows are left.")
    return is_missing
