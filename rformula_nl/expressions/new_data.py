"""Convert a column of new data to the representation that its variable had in the training data.

Throughout, `template` is the training column without rows, and `name` the column's name.
"""

import numpy as np

from rformula_nl.data.columns import Column, ColumnKind, read_matrix, read_new_values, to_numeric_vector
from rformula_nl.data.table import Table
from rformula_nl.data.typed import INTEGERS, get_type, has_exact_integers
from rformula_nl.data.values import Factor, Matrix, Value, make_logical
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.operators import match_number_labels, to_factor
from rformula_nl.expressions.stateful_transforms import LevelMapping
from rformula_nl.utils.messages import format_list, format_suggestion
from rformula_nl.utils.warnings import add_error_context


def conform_column(column: Column, template: Value, training_kind: ColumnKind, name: str, label: str) -> Value:
    """Return `column` with the type, levels or column order of `template`."""
    value, kind = column
    if isinstance(template, Matrix) or isinstance(value, Matrix):
        return _conform_matrix(value, template, name)
    if isinstance(template, Factor):
        return _conform_factor(column, template, training_kind, name, label)
    if kind == training_kind == "numbers":
        # `InputExpression.evaluate` attaches the training type, so that factor() gives integers the same labels.
        is_plain_integer = get_type(value) == INTEGERS and not has_exact_integers(value)
        return to_numeric_vector(value, name) if is_plain_integer else value
    return read_new_values(value, get_type(template), name)


def _conform_factor(column: Column, template: Factor, training_kind: ColumnKind, name: str, label: str) -> Factor:
    factor = match_number_labels(to_factor(column.value), template.levels)
    # Accept another kind of column only where its meaning is unambiguous.
    if column.kind != training_kind and not set(factor.find_used_levels()) <= set(template.levels):
        raise DataError(f"{name} held {training_kind} in the fit, but holds {column.kind} in the new data. Convert it.")
    if training_kind == "booleans":
        return factor if column.kind == "booleans" else make_logical(factor.get_labels() == "TRUE", factor.codes < 0)
    with add_error_context(label):
        factor = factor.restrict_levels(template.levels) if template.is_comparable else factor
        return LevelMapping(template.levels, template)(factor)


def _conform_matrix(value: Value, template: Value, name: str) -> Matrix:
    """Order the columns as in `template`: by name if both matrices have names, and otherwise by index."""
    expected, actual = getattr(template, "names", None), getattr(value, "names", None)
    if isinstance(value, Matrix) and expected and actual and expected != actual:
        if any(actual.count(column) != 1 or expected.count(column) != 1 for column in expected):
            raise DataError(
                f"{name} has the columns {format_list(map(repr, actual))} in the new data; "
                f"expected {format_list(map(repr, expected))}, each once."
            )
        return Matrix(value.values[:, [actual.index(column) for column in expected]], expected)
    actual_shape, expected_shape = (np.shape(getattr(item, "values", ()))[1:] for item in (value, template))
    if actual_shape != expected_shape:
        actual_count, expected_count = (shape[0] if shape else 1 for shape in (actual_shape, expected_shape))
        raise DataError(
            f"The number of columns of {name} is {actual_count} in the new data; expected {expected_count}."
        )
    assert isinstance(value, Matrix)
    return Matrix(value.values, expected)


def assemble_matrix(table: Table, template: Value, name: str) -> Value:
    """Build the matrix `name`, which `table` lacks, from the columns that have the names in `template`."""
    names = template.names if isinstance(template, Matrix) else None
    if not names or len(set(names)) < len(names) or not all(column in table for column in names):
        raise DataError(f"The new data have no column {name!r}.{format_suggestion(name, table.names)}")
    return read_matrix([(column, table.get_column(column).value) for column in names], name).value
