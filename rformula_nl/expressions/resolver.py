"""Resolve a formula's names to values, and decide whether each is a per-row input or a constant.

For a vector from outside the data, that depends on its role. It is an input if it is a model variable, or an
elementwise operand of one. It is a constant, whatever its length, inside a setting (``knots = k``), the right side
of ``%in%`` or a summary (``mean(v)``), unless the model also uses it as a variable.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.bases.protocol import Basis
from rformula_nl.data.columns import Column, make_column, read_column, read_matrix
from rformula_nl.data.table import Table, find_row_order
from rformula_nl.data.values import Matrix
from rformula_nl.exceptions import FormulaError
from rformula_nl.expressions.builders import VALUE_TYPES, EvaluatedExpression, build_constant
from rformula_nl.expressions.environment import MISSING, Scope
from rformula_nl.expressions.ir import InputExpression, Inputs
from rformula_nl.expressions.registry import CONSTANTS
from rformula_nl.formula.ast import Name, Node
from rformula_nl.utils.messages import format_suggestion


class NameResolver:
    """The symbol table of one model: the columns of `table`, then the variables of `scope`.

    `inputs` collects the per-row values by label. Any passed to the constructor replace the data; they are
    a subset of its rows, such as a cross-validation fold.
    """

    def __init__(self, table: Table | None, scope: Scope, inputs: Inputs | None = None) -> None:
        self.table, self.scope = table, scope
        self.inputs = dict(inputs or {})
        self.row_count: int | None = None
        self.index = None if table is None else table.index
        self._preset_labels = set(self.inputs)
        self._is_variable_role = True
        # A setting that is a bare Series, as in x %in% codes, is not aligned with the data's index.
        self._setting_node: Node | None = None

    def register_input(self, label: str, column: Column, name: str | None = None) -> EvaluatedExpression:
        """Record a per-row value. Without a column `name`, new data cannot supply it."""
        self.inputs[label] = column.value
        expression = InputExpression(label, name or label, column.kind, column.value[:0], is_derived=name is None)
        return EvaluatedExpression(column.value, expression)

    def _promote_constant(self, operand: EvaluatedExpression) -> EvaluatedExpression:
        """Record a constant that has the data's row count as an input, so that folds slice it."""
        is_column = isinstance(operand.value, VALUE_TYPES) and len(operand.value) == self.row_count != 1
        if is_column and not operand.is_per_row:
            return self.register_input(operand.expression.label, make_column(operand.value))
        return operand

    def _discard_inputs(self, operands: Sequence[EvaluatedExpression], result: EvaluatedExpression) -> None:
        """Remove the inputs that `operands` recorded and that `result` treats as constants."""
        labels = {label for operand in operands for label in operand.expression.find_inputs()}
        for label in labels.difference(result.expression.find_inputs()):
            del self.inputs[label]

    def _resolve_name(self, node: Node, name: str) -> EvaluatedExpression:
        if self.table is not None and name in self.table:
            return self._bind_column(node, self.table.get_column(name), name, is_column=True)
        variable = self.scope.find_variable(name)
        if variable is MISSING or callable(variable) or (name in ("T", "F") and not _is_data(variable)):
            if name in CONSTANTS:
                return build_constant(node, CONSTANTS[name])
            raise FormulaError(f"There is no column or variable {name!r}.{self._format_name_hint(name)}")
        return self._bind_variable(node, variable, name)

    def _format_name_hint(self, name: str) -> str:
        names = self.table.names if self.table is not None else [key for key in self.scope.names if key[:1] != "_"]
        if self.table is None:
            return format_suggestion(name, names) + " No `data` was given; if it is a column, pass data=."
        if any(column.startswith((f"{name} ", f"{name}-")) for column in names):
            return format_suggestion(name, names) + " Put such a name in `backticks`."
        if self.index is not None and name in self.index.names:
            return " It is in the index, which .reset_index() makes a column."
        return format_suggestion(name, names)

    def _resolve_member(self, node: Node, container: Any, name: str) -> EvaluatedExpression:
        """Resolve ``container$name``."""
        if not isinstance(container, Table | dict):
            raise FormulaError(f"${name} requires a frame or a dict.")
        if name not in container:
            names = container.names if isinstance(container, Table) else container
            raise FormulaError(f"That frame has no column {name!r}.{format_suggestion(name, names)}")
        if isinstance(container, Table):
            return self._bind_aligned(node, container.get_column(name), container.index, name)
        return self._bind_variable(node, container[name], name)

    def _bind_variable(self, node: Node, variable: Any, name: str) -> EvaluatedExpression:
        """Bind a Python object from the environment."""
        if variable is None or isinstance(variable, Table | dict):
            return build_constant(node, variable)
        if isinstance(variable, Basis):
            variable = Matrix(np.asarray(variable), variable.names)
        if isinstance(variable, pd.Series):
            order = self._align_index(node, variable.index)
            variable = variable if order is None else variable.iloc[order]
        series_name = getattr(variable, "name", None)  # frame.age is the column age of new data.
        column_name = series_name if name.endswith(f".{series_name}") else name
        return self._bind_column(node, read_column(variable, name), column_name)

    def _bind_frame(self, node: Node, frame: Table, names: Sequence[str] = ()) -> EvaluatedExpression:
        """Bind a frame from the environment, or its columns `names`, as a matrix."""
        matrix = read_matrix([(name, frame.get_column(name).value) for name in names or frame.names], node.text)
        return self._bind_aligned(node, matrix, frame.index, node.name if isinstance(node, Name) else node.text)

    def _bind_aligned(self, node: Node, column: Column, index: pd.Index, name: str) -> EvaluatedExpression:
        """Bind a column whose rows have the labels `index`."""
        order = self._align_index(node, index)
        column = column if order is None else Column(column.value[order], column.kind)
        return self._bind_column(node, column, name, is_column=True)

    def _bind_column(self, node: Node, column: Column, name: Any, *, is_column: bool = False) -> EvaluatedExpression:
        """Return an input or a constant, according to the role and the length."""
        length = len(column.value)
        is_variable = self._is_variable_role or node.text in self.inputs or self._is_data_column(node)
        if is_variable and (is_column or length > 1) and self.row_count in (None, length):
            return self.register_input(node.text, column, name)
        return build_constant(node, column.value)

    def _align_index(self, node: Node, index: pd.Index) -> np.ndarray | None:
        """Return the permutation that puts rows labelled `index` in the model's order, or None for the identity."""
        if node is self._setting_node and node.text not in self.inputs:
            return None
        self.index = index if self.index is None else self.index
        return find_row_order(index, self.index, node.text, strict=False)

    def _is_data_column(self, node: Node) -> bool:
        return isinstance(node, Name) and self.table is not None and node.name in self.table

    def _is_python_array(self, name: str) -> bool:
        if name in self._preset_labels or (self.table is not None and name in self.table):
            return True
        return isinstance(variable := self.scope.find_variable(name), Table) or pd.api.types.is_list_like(variable)


def _is_data(variable: object) -> bool:
    """Return whether a Python object is data, unlike the `T` of ``T = TypeVar("T")``."""
    return isinstance(variable, Table) or pd.api.types.is_list_like(variable) or pd.api.types.is_scalar(variable)
