"""Build one IR node from evaluated operands, and compute its value on the training rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rformula_nl.bases.protocol import Basis
from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.data.typed import get_type
from rformula_nl.data.values import Factor, Matrix
from rformula_nl.exceptions import DataError, FormulaError
from rformula_nl.expressions.ir import (
    CallExpression,
    ConstantExpression,
    Expression,
    Operation,
    Transform,
    TransformExpression,
)
from rformula_nl.expressions.transforms import ColumnSelection, TimeConversion
from rformula_nl.expressions.user_functions import FunctionSlot, ReferenceCall, UserCallExpression
from rformula_nl.formula.ast import Call, Node
from rformula_nl.utils.arrays import Array

VALUE_TYPES = (np.ndarray, Factor, Matrix)


class EvaluatedExpression(NamedTuple):
    """A value on the training rows, and the IR that computes it on any rows."""

    value: Any
    expression: Expression

    @property
    def is_per_row(self) -> bool:
        return not isinstance(self.expression, ConstantExpression)


class BasisCall(NamedTuple):
    """A basis and its variables. Its columns are computed later, one row block at a time."""

    basis: Basis
    variables: tuple[EvaluatedExpression, ...]


def build_constant(node: Node, value: Any) -> EvaluatedExpression:
    return EvaluatedExpression(value, ConstantExpression(node.text, value))


def build_call(
    node: Node, function_name: str, operands: Sequence[EvaluatedExpression], keywords: tuple[str, ...] = ()
) -> EvaluatedExpression:
    """Call an elementwise function of the registry. `keywords` names the trailing operands."""
    values = _get_operand_values(operands)
    if len({value.values.shape[1] for value in values if isinstance(value, Matrix)}) > 1:
        raise DataError("the matrices differ in their number of columns.")
    call = CallExpression(node.text, _get_expressions(operands), function_name, keywords)
    return _fold_constant(node, call, operands, call.apply_to(values))


def build_transform(node: Node, transform: Transform, operands: Sequence[EvaluatedExpression]) -> EvaluatedExpression:
    value = transform(*_get_operand_values(operands))
    return _fold_constant(node, TransformExpression(node.text, _get_expressions(operands), transform), operands, value)


def _get_expressions(operands: Sequence[EvaluatedExpression]) -> tuple[Expression, ...]:
    return tuple([operand.expression for operand in operands])


def _get_operand_values(operands: Sequence[EvaluatedExpression]) -> list[Any]:
    """Return the values, which must be vectors, factors or matrices of one length, or scalars."""
    values = [operand.value for operand in operands]
    if not all(isinstance(value, VALUE_TYPES) for value in values):
        raise FormulaError("Each argument of this call must hold numbers or labels.")
    if len(lengths := set(map(len, values)) - {1}) > 1:
        raise DataError(f"the arguments differ in length: {' and '.join(map(str, sorted(lengths)))}.")
    return values


def _fold_constant(
    node: Node, operation: Operation, operands: Sequence[EvaluatedExpression], value: Any
) -> EvaluatedExpression:
    """Pair `value` with `operation`, or with a constant if it does not have a row for each training row."""
    is_per_row = any(operand.is_per_row and len(operand.value) == len(value) for operand in operands)
    return EvaluatedExpression(value, operation) if is_per_row else build_constant(node, value)


def build_user_call(
    node: Call, function: Callable[..., Any], operands: Sequence[EvaluatedExpression]
) -> EvaluatedExpression | BasisCall:
    """Call a Python function. The result is a constant unless it is a basis or the function is elementwise."""
    values, is_per_row = [operand.value for operand in operands], tuple(operand.is_per_row for operand in operands)
    slot = FunctionSlot(function)
    call = UserCallExpression(
        node.text, _get_expressions(operands), node.function, node.keywords, is_per_row, slot=slot
    )
    if isinstance(result := call.call_function(values), Basis):
        return build_basis_call(node, result, [operand for operand in operands if operand.is_per_row])
    value = call.read_result(result, values)
    has_same_rows = any(operand.is_per_row and len(operand.value) == len(value) > 0 for operand in operands)
    if not (has_same_rows and call.is_elementwise(values, value)):
        return build_constant(node, value)
    slot.reference = ReferenceCall(tuple(values), value)
    call = replace(call, template=value[:0])
    if (result_type := get_type(value)).is_temporal:  # The unit must not depend on the new rows.
        return EvaluatedExpression(value, TransformExpression(node.text, (call,), TimeConversion(result_type)))
    return EvaluatedExpression(value, call)


def build_basis_call(node: Node, basis: Basis, candidates: Sequence[EvaluatedExpression]) -> BasisCall:
    """Match the inputs of `basis` to the leading columns of `candidates`."""
    columns = [column for candidate in candidates for column in _split_matrix(node, candidate)]
    inputs: tuple[Array, ...] = getattr(basis, "inputs", ())
    variables = tuple(columns[: len(inputs)])
    vectors = [to_numeric_vector(variable.value, variable.expression.label) for variable in variables]
    is_equal = (a is b or np.array_equal(a, b, equal_nan=True) for a, b in zip(vectors, inputs, strict=False))
    if not (0 < len(vectors) == len(inputs) and all(is_equal)):
        raise FormulaError("A basis must pass its variables, unchanged and in order, to Basis.__init__().")
    return BasisCall(basis, variables)


def _split_matrix(node: Node, operand: EvaluatedExpression) -> list[EvaluatedExpression]:
    if not isinstance(operand.value, Matrix):
        return [operand]
    subscripts = (np.array([index + 1.0]) for index in range(operand.value.values.shape[1]))
    return [build_transform(node, ColumnSelection(subscript), [operand]) for subscript in subscripts]
