"""The expressions that a design's bases read, and their values on the training rows."""

from typing import Any, NamedTuple

from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.data.quality import check_not_numeric_text, warn_confusable_levels
from rformula_nl.data.values import Factor, Matrix, Value
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.compiler import EvaluatedExpression
from rformula_nl.expressions.ir import Expression, InputExpression
from rformula_nl.solvers.problem import InstrumentFactory
from rformula_nl.terms.base import TrainingArrays
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.warnings import add_error_context, emit_warning


class BasisInput(NamedTuple):
    """An expression that a basis reads. A factor is converted to codes among `levels`, those of the fit.

    Any other level has the code -1 if `is_random_effect`, and is an error otherwise.
    """

    expression: Expression
    levels: tuple[str, ...] | None
    is_random_effect: bool = False

    def to_array(self, value: Value) -> Array:
        """Return level codes (n,), numbers (n,) or a matrix (n, k)."""
        if self.levels is not None and isinstance(value, Factor):
            with add_error_context(self.expression.label):
                return self._encode_levels(value, self.levels)
        if isinstance(value, Matrix) and value.values.shape[1] > 1:
            return value.values
        return to_numeric_vector(value, self.expression.label)

    def _encode_levels(self, factor: Factor, levels: tuple[str, ...]) -> Array:
        if not self.is_random_effect:
            return factor.restrict_levels(levels).codes
        if factor.levels != levels and (unseen := sorted(set(factor.find_used_levels()).difference(levels))):
            emit_warning(f"the fit has not seen the level {format_list(map(repr, unseen))}; its random effect is 0.")
        return factor.recode_levels(levels).codes


class BasisInputRegistry:
    """Collects the `inputs` of a design, and their `arrays` on the `row_count` training `rows` (None for all).

    `instruments` has a factory for each locally smoothed block, in the order of the terms.
    """

    def __init__(self, row_count: int, rows: Array | None) -> None:
        self.row_count, self.rows = row_count, rows
        self.inputs: list[BasisInput] = []
        self.arrays = TrainingArrays()
        self.instruments: list[InstrumentFactory] = []
        self._numeric_indices: dict[object, int] = {}

    def register_numeric(self, variable: EvaluatedExpression) -> int:
        """Return the index of the input that gives `variable` as numbers."""
        expression = variable.expression
        key = expression.label if isinstance(expression, InputExpression) else id(expression)
        if key not in self._numeric_indices:
            self._numeric_indices[key] = self._append(BasisInput(expression, None), self._select_rows(variable))
        return self._numeric_indices[key]

    def register_vector(self, variable: EvaluatedExpression) -> int:
        """Register a variable of a smooth, which must be one numeric column."""
        index = self.register_numeric(variable)
        if self.arrays[index].ndim > 1:
            raise DataError(
                f"{variable.expression.label} is a matrix, but a smooth takes single columns. List them; "
                "matrix arguments (mgcv's summation convention) are not supported."
            )
        return index

    def register_factor(self, variable: EvaluatedExpression, *, is_random_effect: bool = False) -> tuple[int, Factor]:
        """Return the index of a factor's input, and the factor without its unused levels."""
        factor, expression = self._select_rows(variable), variable.expression
        if factor.kind != "logical":
            factor = factor.recode_levels(factor.find_used_levels())
        if isinstance(expression, InputExpression):
            check_not_numeric_text(factor, expression.label)
            warn_confusable_levels(factor, expression.label)
        return self._append(BasisInput(expression, factor.levels, is_random_effect), factor), factor

    def _select_rows(self, variable: EvaluatedExpression) -> Any:
        return variable.value if self.rows is None else variable.value[self.rows]

    def _append(self, basis_input: BasisInput, value: Value) -> int:
        self.inputs.append(basis_input)
        self.arrays.append(basis_input.to_array(value))
        return len(self.inputs) - 1
