"""Row selection: the ``subset`` argument, and rows with missing values."""

import math
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.bases.steps import OUT_OF_RANGE_REMEDY
from rformula_nl.data.columns import read_column, to_numeric_vector
from rformula_nl.data.labels import format_labels
from rformula_nl.data.quality import check_no_infinity
from rformula_nl.data.table import align_to_index
from rformula_nl.data.typed import get_type
from rformula_nl.data.values import Factor, Matrix, Value, get_numeric_values, is_kind, mark_missing_rows
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.compiler import EvaluatedExpression, Evaluator
from rformula_nl.expressions.ir import Expression, Inputs
from rformula_nl.formula.parser import parse_expression
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count, format_list
from rformula_nl.utils.warnings import emit_warning

# A subset of only zeros and ones that is longer than this is taken for a mask written as integers.
_MAX_BINARY_SUBSET_LENGTH = 10


def read_subset_indices(subset: Any, evaluator: Evaluator, index: pd.Index) -> Array | None:
    """Return the row indices that a ``subset=`` argument selects, or None for all."""
    if subset is None:
        return None
    if isinstance(subset, slice):
        return np.arange(len(index))[subset]
    value = _read_subset_value(subset, evaluator, index)
    if isinstance(value, Factor) and value.kind == "logical":
        if len(value) != len(index):
            raise DataError(f"subset has length {len(value):,}; expected {len(index):,}, the number of rows.")
        return np.flatnonzero(value.codes == 1)
    if isinstance(value, Factor) or (isinstance(subset, pd.Index) and not index.equals(pd.RangeIndex(len(index)))):
        raise DataError("subset takes positions, not labels. To select rows by label, use data.index.isin(labels).")
    return _validate_indices(to_numeric_vector(value, "subset"), len(index))


def _read_subset_value(subset: Any, evaluator: Evaluator, index: pd.Index) -> Value:
    if not isinstance(subset, str):
        value = read_column(subset, "subset").value
        is_indexed_mask = is_kind(value, "logical") and isinstance(subset, pd.Series)
        return read_column(align_to_index(subset, index, "subset"), "subset").value if is_indexed_mask else value
    value = evaluator.evaluate_operand(parse_expression(subset), subset).value
    if not is_kind(value, "logical"):
        raise DataError(
            f'subset="{subset}" is not a condition. Row indices count from 1 in R and from 0 in Python, '
            "so give them as an array, counted from 0, and not as text."
        )
    return value


def _validate_indices(indices: Array, row_count: int) -> Array:
    if not (is_valid := (indices >= 0) & (indices < row_count) & (indices == np.floor(indices))).all():
        raise DataError(
            f"subset holds {indices[~is_valid][0]:g}, but row indices are integers from 0 to {row_count - 1}. "
            "To exclude rows, give a mask."
        )
    if len(indices) == row_count > _MAX_BINARY_SUBSET_LENGTH and indices.max() <= 1:
        raise DataError("subset holds only 0 and 1, which as indices are the first two rows. Give True and False.")
    return indices.astype(np.intp)


def select_complete_rows(
    columns: list[EvaluatedExpression], inputs: Inputs, subset: Array | None
) -> tuple[Array | None, int]:
    """Return the indices of the complete rows in `subset` (None for all rows), and the number of incomplete ones."""
    if subset is not None and not len(subset):
        raise DataError("subset leaves no rows.")
    unique = {id(column) if column.expression.is_computed else column.expression.label: column for column in columns}
    nonfinite_columns = [(c.value, c.expression) for c in unique.values() if not is_all_finite(c.value)]
    is_incomplete, rows = mark_incomplete_rows(nonfinite_columns, inputs, subset), subset
    if is_incomplete is not None:
        rows = np.flatnonzero(~is_incomplete) if subset is None else subset[~is_incomplete]
        if not len(rows):
            raise _create_no_rows_error(nonfinite_columns)
    check_columns_finite(nonfinite_columns, rows)
    return rows, 0 if is_incomplete is None else int(is_incomplete.sum())


def _create_no_rows_error(columns: list[tuple[Value, Expression]]) -> DataError:
    counts = sorted(
        ((int(mark_missing_rows(value).sum()), expression.label) for value, expression in columns), reverse=True
    )
    summary = format_list(f"{label} in {count:,}" for count, label in counts if count)
    return DataError(f"No rows are left, since each lacks a value: {summary}. Remove or impute such a column.")


def check_columns_finite(columns: list[tuple[Value, Expression]], rows: Array | None = None) -> None:
    for value, expression in columns:
        if not isinstance(value, Factor):
            numbers = get_numeric_values(value)
            check_no_infinity(numbers if rows is None else numbers[rows], expression.label)


def is_all_finite(value: Value) -> bool:
    """Return True only if `value` has no missing or infinite entry. A sum that overflows also gives False."""
    if isinstance(value, Factor):
        return not len(value) or bool(value.codes.min() >= 0)
    return math.isfinite(np.add.reduce(get_numeric_values(value), axis=None))


def mark_incomplete_rows(
    columns: list[tuple[Value, Expression]], inputs: Inputs, subset: Array | None = None
) -> Array | None:
    """Return the mask of the rows in `subset` that have a missing value, or None if there are none."""
    rows, is_incomplete = slice(None) if subset is None else subset, None
    for value, expression in columns:
        if (is_missing := mark_missing_rows(value)[rows]).any():
            is_incomplete = is_missing if is_incomplete is None else is_incomplete | is_missing
            if expression.is_computed and (
                sources := {label: inputs[label][rows] for label in expression.find_inputs()}
            ):
                is_expected = np.broadcast_to(expression.mark_expected_missing(inputs), len(value))[rows]
                _warn_of_introduced_na(expression, sources, is_missing & ~is_expected)
    return is_incomplete


def _warn_of_introduced_na(expression: Expression, sources: Inputs, is_missing: Array) -> None:
    """Warn of rows in which `expression` is missing although none of its `sources` is."""
    is_introduced = is_missing & ~np.logical_or.reduce([mark_missing_rows(source) for source in sources.values()])
    if not is_introduced.any():
        return
    row = int(is_introduced.argmax())
    example = format_list(
        f"{label} = {_format_entry(source, row)}" for label, source in sources.items() if not isinstance(source, Matrix)
    )
    remedy = OUT_OF_RANGE_REMEDY if expression.find_binned_operands() else "Such rows get no result."
    emit_warning(
        f"{expression.label} is NA in {format_count(int(is_introduced.sum()), 'row')} where no data are missing"
        f"{example and ', such as at ' + example}. {remedy}"
    )


def _format_entry(source: Array | Factor, row: int) -> str:
    if isinstance(source, Factor):
        return repr(source.get_labels()[row])
    return format_labels(source[[row]])[0] if get_type(source).is_temporal else f"{source[row]:g}"
