"""The intermediate representation (IR) of a compiled expression, which can be evaluated on any rows.

Nodes are frozen dataclasses of plain data. A call names a registry entry, and a `Transform` holds what was learned
from the training rows. The node for a call of Python code is in `user_functions`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from rformula_nl.bases.steps import Bins
from rformula_nl.data.columns import ColumnKind, to_numeric_vector
from rformula_nl.data.table import Table
from rformula_nl.data.typed import NUMBERS, TypedVector, attach_type, get_type
from rformula_nl.data.values import Factor, Matrix, Value
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.conversions import NumericCast
from rformula_nl.expressions.new_data import assemble_matrix, conform_column
from rformula_nl.expressions.registry import FUNCTIONS
from rformula_nl.expressions.stateful_transforms import LevelMapping
from rformula_nl.expressions.type_rules import call_typed
from rformula_nl.utils.arrays import Array

if TYPE_CHECKING:
    from rformula_nl.expressions.user_functions import UserCallExpression

# The value of each `InputExpression`, by its label.
Inputs: TypeAlias = Mapping[str, Value]


class Transform(Protocol):
    """An elementwise operation with parameters, which are the fields of a frozen dataclass."""

    def __call__(self, *args: Any, **kwargs: Any) -> Value: ...


@dataclass(frozen=True, eq=False)
class Expression:
    """A node of the IR. `label` is its deparsed R text. Each ``find_`` method searches the whole subtree."""

    label: str

    @property
    def children(self) -> tuple["Expression", ...]:
        return ()

    @property
    def is_computed(self) -> bool:
        """Whether this is an operation, rather than an input or a constant."""
        return bool(self.children)

    def evaluate(self, inputs: Inputs) -> Any:
        raise NotImplementedError

    def walk(self) -> Iterator["Expression"]:
        """Yield this node and its descendants in preorder."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(node.children[::-1])

    def find_inputs(self) -> dict[str, "InputExpression"]:
        """Return the inputs by label."""
        return {node.label: node for node in self.walk() if isinstance(node, InputExpression)}

    def find_label_inputs(self) -> set[str]:
        """Return the names of the inputs whose values become labels, such as ``x`` in ``factor(x)``."""
        operations = (node for node in self.walk() if isinstance(node, Operation) and node.makes_labels)
        return {name for operation in operations for name in operation.input_names}

    def find_breaks(self, name: str) -> list[Array]:
        """Return the values of the input `name` at which the result may be discontinuous or have a kink."""
        operations = (node for node in self.walk() if isinstance(node, Operation) and name in node.input_names)
        return [breaks for operation in operations for breaks in operation.get_breaks()]

    def find_binned_operands(self) -> list["Expression"]:
        """Return the ``x`` of each ``cut(x, ...)``."""
        transforms = (node for node in self.walk() if isinstance(node, TransformExpression))
        return [node.operands[0] for node in transforms if isinstance(node.transform, Bins)]

    def find_user_calls(self) -> list["UserCallExpression"]:
        """Return the calls of Python functions."""
        return [call for child in self.children for call in child.find_user_calls()]

    def mark_expected_missing(self, inputs: Inputs) -> Array | bool:
        """Mark the rows whose NA needs no warning: the formula contains ``NA``, or a cast has reported them."""
        is_expected: Array | bool = False
        for node in self.walk():
            match node:
                case ConstantExpression(label="NA"):
                    return True
                case TransformExpression(operands=(x,), transform=NumericCast() as cast) if _is_label_source(x):
                    is_expected = is_expected | cast.mark_unparsable_rows(x.evaluate(inputs))
        return is_expected


@dataclass(frozen=True, eq=False)
class ConstantExpression(Expression):
    """A value that is the same for all rows."""

    value: Any

    def evaluate(self, inputs: Inputs) -> Any:
        return self.value


@dataclass(frozen=True, eq=False)
class InputExpression(Expression):
    """A value for each row, which new data must supply as the column `name`.

    `template` has no rows, and holds the type, levels or column names of the training values.
    `is_derived` marks a value that was computed from all rows together, so that new data cannot supply it.
    """

    name: str
    kind: ColumnKind
    template: Value
    is_derived: bool = False

    def evaluate(self, inputs: Inputs) -> Any:
        value = inputs[self.label]
        if isinstance(self.template, TypedVector) and isinstance(value, np.ndarray) and get_type(value) == NUMBERS:
            return attach_type(value, self.template.vector_type)
        return value

    def read_column(self, table: Table) -> Value:
        """Read this input from new data, in the representation of the training data."""
        if self.name in table:
            return conform_column(table.get_column(self.name), self.template, self.kind, self.name, self.label)
        if self.is_derived:
            raise DataError(
                f"{self.label} is not computed row by row, so it has no value for new data. "
                "Make it a column of the data, and refit."
            )
        return assemble_matrix(table, self.template, self.name)


@dataclass(frozen=True, eq=False)
class Operation(Expression):
    """An elementwise operation on `operands`."""

    operands: tuple[Expression, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.operands

    @property
    def positional_operands(self) -> tuple[Expression, ...]:
        return self.operands

    @property
    def input_names(self) -> list[str]:
        """The names of the positional operands that are inputs."""
        return [operand.name for operand in self.positional_operands if isinstance(operand, InputExpression)]

    @property
    def makes_labels(self) -> bool:
        return False

    def get_breaks(self) -> list[Array]:
        """Return the numeric constant operands, such as 3 in ``pmax(x, 3)``."""
        constants = (operand.value for operand in self.positional_operands if isinstance(operand, ConstantExpression))
        return [value for value in constants if isinstance(value, np.ndarray)]

    def evaluate(self, inputs: Inputs) -> Any:
        return self.apply_to([operand.evaluate(inputs) for operand in self.operands])

    def apply_to(self, values: list[Any]) -> Any:
        """Return the result for `values`, one for each operand."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class TransformExpression(Operation):
    """An application of a `transform`, whose parameters were fixed at the fit."""

    transform: Transform

    @property
    def makes_labels(self) -> bool:
        return isinstance(self.transform, LevelMapping)

    def get_breaks(self) -> list[Array]:
        return [self.transform.breaks] if isinstance(self.transform, Bins) else super().get_breaks()

    def apply_to(self, values: list[Any]) -> Any:
        return self.transform(*values)


@dataclass(frozen=True, eq=False)
class CallExpression(Operation):
    """A call of the registry's elementwise function `function_name`. `keywords` names the trailing operands."""

    function_name: str
    keywords: tuple[str, ...] = ()

    @property
    def positional_operands(self) -> tuple[Expression, ...]:
        return self.operands[: len(self.operands) - len(self.keywords)]

    @property
    def makes_labels(self) -> bool:
        return FUNCTIONS[self.function_name].makes_labels

    def apply_to(self, values: list[Any]) -> Any:
        if TypedVector in map(type, values):
            is_constant = [isinstance(operand, ConstantExpression) for operand in self.operands]
            return call_typed(self.function_name, self._call_untyped, values, is_constant)
        return self._call_untyped(values)

    def _call_untyped(self, values: list[Any]) -> Any:
        if FUNCTIONS[self.function_name].kind != "numeric":
            return self._call_implementation(values)
        numbers = [
            value if isinstance(value, Matrix) else to_numeric_vector(value, operand.label)
            for value, operand in zip(values, self.operands, strict=True)
        ]
        matrix = next((value for value in values if isinstance(value, Matrix)), None)
        if matrix is None:
            return self._call_implementation(numbers)
        result = self._call_implementation([x.values if isinstance(x, Matrix) else x[:, None] for x in numbers])
        if isinstance(result, Factor):
            raise DataError("logical operators take single columns, not a matrix.")
        return Matrix(result, matrix.names)

    def _call_implementation(self, values: list[Any]) -> Any:
        positional_count = len(values) - len(self.keywords)
        keywords = dict(zip(self.keywords, values[positional_count:], strict=True))
        return FUNCTIONS[self.function_name].implementation(*values[:positional_count], **keywords)


def _is_label_source(node: Expression) -> bool:
    """Return whether `node` is an input or labels made from inputs, whose evaluation emits no warning."""
    if isinstance(node, Operation) and node.makes_labels:
        return not any(operand.is_computed for operand in node.operands)
    return isinstance(node, InputExpression)
