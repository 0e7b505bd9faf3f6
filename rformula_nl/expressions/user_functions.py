"""The IR node for a call of a user's Python function, and the checks that the function is elementwise.

No test on the training rows alone proves a function elementwise: mean imputation is the identity on complete data.
So the function is tested at the fit, and again on each batch of new rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rformula_nl.data.columns import read_column
from rformula_nl.data.typed import get_exact_values
from rformula_nl.data.values import Factor, Matrix, Value, is_kind, set_missing_rows
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.calls import to_python_value
from rformula_nl.expressions.ir import Operation
from rformula_nl.expressions.row_independence import concatenate_rows, generate_test_batches, is_same_value


class ReferenceCall(NamedTuple):
    """A function's arguments on the training rows, and its result for them."""

    arguments: Sequence[Any]
    result: Value


@dataclass
class FunctionSlot:
    """The part of a user's call that is not plain data. A saved model omits it, and rebinds `function` by name."""

    function: Callable[..., Any] | None = None
    reference: ReferenceCall | None = None


@dataclass(frozen=True, eq=False)
class UserCallExpression(Operation):
    """A call of the Python function `function_name`.

    `keywords` ("" if positional) and `is_per_row` have an entry for each operand. A per-row operand is passed as
    a Series. `template` is the training result without rows.
    """

    function_name: str
    keywords: tuple[str, ...]
    is_per_row: tuple[bool, ...]
    template: Value | None = None
    slot: FunctionSlot = field(default_factory=FunctionSlot, metadata={"transient": True})

    def find_user_calls(self) -> list["UserCallExpression"]:
        return [self, *super().find_user_calls()]

    def call_function(self, values: Sequence[Any]) -> Any:
        """Convert `values` to Python's types, and return the function's unconverted result."""
        if self.slot.function is None:
            raise DataError(f"The Python function {self.function_name}() is not bound to this model.")
        arguments = [
            (keyword, _to_pandas(value) if is_per_row else to_python_value(value))
            for keyword, value, is_per_row in zip(self.keywords, values, self.is_per_row, strict=True)
        ]
        positional = [value for keyword, value in arguments if not keyword]
        try:
            return self.slot.function(*positional, **{keyword: value for keyword, value in arguments if keyword})
        except DataError:
            raise
        except Exception as error:
            raise DataError(f"{self.function_name}() raised {type(error).__name__}: {error}") from error

    def read_result(self, result: Any, values: Sequence[Any]) -> Value:
        """Read the result for `values`. Python's booleans cannot hold NA, so a row with a logical NA gives NA."""
        column = read_column(result, f"The result of {self.function_name}()").value
        for condition in (value for value in values if is_kind(value, "logical") and len(value) == len(column)):
            column = set_missing_rows(column, condition.codes < 0)
        return column

    def apply_to(self, values: list[Any]) -> Any:
        row_count = max(len(value) for value in compress(values, self.is_per_row))
        if not row_count:
            return self.template
        result = self.read_result(self.call_function(values), values)
        if self.slot.reference is None:
            if self.is_elementwise(values, result):
                return result
        else:
            appended = self._evaluate_appended(self.slot.reference, values, row_count)
            if appended is not None and is_same_value(appended, result):
                return appended  # Unlike `result`, it has the type and the levels of the fit.
        self.check_unchanged()
        raise DataError(
            f"{self.function_name}() does not work row by row on the new data: its result for a row depends on the "
            "other rows. Compute its statistics once, outside the function, and refit."
        )

    def is_elementwise(self, values: Sequence[Any], result: Value) -> bool:
        """Return whether every row of `result` is reproduced in batches with other rows."""
        columns = list(compress(values, self.is_per_row))
        if any(len(column) != len(result) for column in columns):
            return False
        for rows in generate_test_batches(columns, result):
            operands = zip(values, self.is_per_row, strict=True)
            batch = [value[rows] if is_per_row else value for value, is_per_row in operands]
            if not is_same_value(self._try_evaluate(batch), result[rows]):
                return False
        return True

    def check_unchanged(self) -> None:
        """Raise if the function's results for the training rows differ from those at the fit."""
        reference = self.slot.reference
        if reference and not is_same_value(self._try_evaluate(reference.arguments), reference.result):
            raise DataError(
                f"{self.function_name}() no longer gives the same results on the training rows. Restore it, or refit."
            )

    def _evaluate_appended(self, reference: ReferenceCall, values: Sequence[Any], row_count: int) -> Value | None:
        """Return the result for new rows appended to the training rows, or None if the training results change."""
        reversed_rows = np.arange(row_count)[::-1]  # Exposes a dependence on the order of the new rows.
        combined = self._try_evaluate(
            [
                concatenate_rows(old, new[reversed_rows % len(new)]) if is_per_row else new
                for old, new, is_per_row in zip(reference.arguments, values, self.is_per_row, strict=True)
            ]
        )
        training_count = len(reference.result)
        if combined is None or not is_same_value(combined[:training_count], reference.result):
            return None
        return combined[training_count:][::-1] if len(combined) == training_count + row_count else None

    def _try_evaluate(self, values: Sequence[Any]) -> Value | None:
        try:
            return self.read_result(self.call_function(values), values)
        except DataError:
            return None


def _to_pandas(value: Value) -> Any:
    if isinstance(value, Matrix):
        return value.values.copy()
    if not isinstance(value, Factor):
        return pd.Series(np.asarray(value) if np.isnan(value).any() else get_exact_values(value), copy=True)
    if value.kind == "logical":
        return pd.Series(value.codes == 1)
    if value.kind == "text":
        return pd.Series(value.get_labels())
    return pd.Series(value.to_categorical())
