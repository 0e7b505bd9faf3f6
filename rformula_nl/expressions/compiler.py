"""Compile a syntax tree to the IR, by evaluating it on the training data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from rformula_nl.bases.protocol import create_block_evaluator
from rformula_nl.bases.steps import Bins
from rformula_nl.data.columns import make_column, read_column
from rformula_nl.data.table import Table
from rformula_nl.data.values import Factor, Value
from rformula_nl.exceptions import DataError, FormulaError
from rformula_nl.expressions.builders import (
    VALUE_TYPES,
    BasisCall,
    EvaluatedExpression,
    build_basis_call,
    build_call,
    build_constant,
    build_transform,
    build_user_call,
)
from rformula_nl.expressions.calls import call_with_settings, check_argument_types, match_arguments
from rformula_nl.expressions.environment import Scope
from rformula_nl.expressions.ir import Inputs
from rformula_nl.expressions.limits import VectorBudget
from rformula_nl.expressions.registry import FUNCTIONS
from rformula_nl.expressions.resolver import NameResolver
from rformula_nl.expressions.subscript_origin import check_subscript_origin
from rformula_nl.expressions.subscripts import find_column_indices, select_rows
from rformula_nl.expressions.transforms import BasisExpansion, ColumnSelection, MembershipTest
from rformula_nl.expressions.type_rules import call_summary
from rformula_nl.formula import ast
from rformula_nl.formula.ast import Call, Name, Node
from rformula_nl.utils.messages import format_count, format_suggestion
from rformula_nl.utils.warnings import add_error_context

__all__ = ["SMOOTH_FUNCTIONS", "BasisCall", "EvaluatedExpression", "Evaluator"]

SMOOTH_FUNCTIONS = ("s", "lo", "te", "ti")
_PACKAGES = ("", "base", "stats", "splines", "gam", "mgcv", "rms")


class Evaluator(NameResolver):
    """Compiles the expressions of one model. `source` is always the text in which errors are located."""

    def __init__(self, table: Table | None, scope: Scope, inputs: Inputs | None = None) -> None:
        super().__init__(table, scope, inputs)
        self._budget = VectorBudget()

    def evaluate_variable(self, node: Node, source: str) -> EvaluatedExpression | BasisCall:
        """Evaluate a model variable, which must have a value for each row."""
        result = self.evaluate_with_location(node, source, self._compile_node)
        if isinstance(result, EvaluatedExpression) and isinstance(result.value, Table):
            result = self._bind_frame(node, result.value)
        for variable in result.variables if isinstance(result, BasisCall) else [result]:
            self._check_is_column(node, variable)
            if self.row_count is None:
                self.row_count = len(variable.value)
                return result if variable.is_per_row else self.evaluate_variable(node, source)
            if len(variable.value) != self.row_count:
                raise DataError(
                    f"{node.text} has {format_count(len(variable.value), 'value')}, but the model has "
                    f"{format_count(self.row_count, 'row')}."
                )
        if isinstance(result, EvaluatedExpression) and not result.is_per_row:
            return self.register_input(node.text, make_column(result.value))
        return result

    def evaluate_column(self, node: Node, source: str) -> EvaluatedExpression:
        """Evaluate a model variable, and expand a basis to its matrix."""
        return self._expand_basis(node, self.evaluate_variable(node, source))

    def evaluate_operand(self, node: Node, source: str) -> EvaluatedExpression:
        """Evaluate an argument that may be a variable or a constant."""
        return self.evaluate_with_location(node, source, self._compile_operand)

    def evaluate_setting(self, node: Node, source: str) -> EvaluatedExpression:
        """Evaluate an argument that is not a variable, such as ``k`` in ``s(x, k = 5)``."""
        return self.evaluate_with_location(node, source, self._compile_setting)

    def evaluate_with_location(self, node: Node, source: str, evaluate: Callable[[Node], Any]) -> Any:
        """Return ``evaluate(node)``, with errors and warnings attributed to `node`."""
        self._source = source
        try:
            if isinstance(node, Name):
                return evaluate(node)
            row_count = self.row_count or (0 if self.table is None else len(self.table))
            with add_error_context(node.text), self._budget.activate(row_count):
                return evaluate(node)
        except RecursionError:
            raise FormulaError.from_span("This expression is too long to evaluate.", source, node.span) from None

    def _compile_node(self, node: Node) -> EvaluatedExpression | BasisCall:
        if self._preset_labels and node.text in self._preset_labels:
            return self.register_input(node.text, read_column(self.inputs[node.text], node.text), node.text)
        try:
            match node:
                case Name(name):
                    return self._resolve_name(node, name)
                case ast.Constant(value):
                    return build_constant(node, _read_literal(value))
                case Call():
                    return self._compile_call(node)
                case ast.Parenthesized(inner):
                    return self._compile_node(inner)
                case ast.InfixExpression(_, symbols) if symbols[0] != "~":
                    return self._compile_infix(node)
                case ast.PrefixExpression(symbol, operand) if symbol != "~":
                    return build_call(node, f"unary {symbol}", [self._compile_operand(operand)])
                case ast.Index():
                    return self._compile_index(node)
                case ast.Empty():
                    raise FormulaError("This argument is empty. Remove the comma, or supply a value.")
            raise FormulaError("A ~ is not allowed inside an expression.")
        except FormulaError as error:
            if error.has_location:
                raise
            raise FormulaError.from_span(str(error), self._source, node.span) from None

    def _compile_unconverted(self, node: Node) -> EvaluatedExpression:
        """Compile the target of a subscript or ``nrow()``, where a frame is not converted to a matrix."""
        return self._expand_basis(node, self._compile_node(node))

    def _compile_operand(self, node: Node) -> EvaluatedExpression:
        """Compile an argument in the role of the enclosing expression."""
        operand = self._expand_basis(node, self._compile_node(node))
        if isinstance(operand.value, Table):
            return self._bind_frame(node, operand.value)
        return self._promote_constant(operand) if self._is_variable_role else operand

    def _compile_value(self, node: Node) -> EvaluatedExpression:
        """Compile an operand that cannot be NULL or a dict."""
        self._check_is_column(node, operand := self._compile_operand(node))
        return operand

    def _compile_setting(self, node: Node) -> EvaluatedExpression:
        self._setting_node = node
        return self._compile_in_role(node, self._compile_operand, is_variable=False)

    def _compile_in_role(
        self, node: Node, compile_node: Callable[[Node], EvaluatedExpression], *, is_variable: bool
    ) -> EvaluatedExpression:
        outer_role, self._is_variable_role = self._is_variable_role, is_variable
        try:
            return compile_node(node)
        finally:
            self._is_variable_role = outer_role

    def _check_is_column(self, node: Node, operand: EvaluatedExpression) -> None:
        if not isinstance(operand.value, VALUE_TYPES):
            raise FormulaError.from_span(f"{node.text} is not a column of numbers or labels.", self._source, node.span)

    def _promote_operands(self, operands: Sequence[EvaluatedExpression]) -> Sequence[EvaluatedExpression]:
        """Give the operands of an elementwise operation the variable role if any of them is per-row."""
        if self._is_variable_role or not any(operand.is_per_row for operand in operands):
            return operands
        return [self._promote_constant(operand) for operand in operands]

    def _expand_basis(self, node: Node, result: EvaluatedExpression | BasisCall) -> EvaluatedExpression:
        if isinstance(result, EvaluatedExpression):
            return result
        expansion = BasisExpansion(create_block_evaluator(result.basis))
        return build_transform(node, expansion, self._promote_operands(result.variables))

    def _compile_infix(self, node: ast.InfixExpression) -> EvaluatedExpression:
        left = self._compile_value(node.operands[0])
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            if symbol == "%in%":
                self._setting_node = operand
            is_variable = self._is_variable_role and symbol not in (":", "%in%")
            right = self._compile_in_role(operand, self._compile_value, is_variable=is_variable)
            if symbol == ":":
                left = build_constant(node, FUNCTIONS[symbol].implementation(left.value, right.value))
            elif symbol == "%in%":
                left = build_transform(node, MembershipTest(right.value), [left])
            else:
                left = build_call(node, symbol, self._promote_operands([left, right]))
        return left

    def _compile_call(self, node: Call) -> EvaluatedExpression | BasisCall:
        if node.package not in _PACKAGES:
            raise FormulaError(f"The R package {node.package} is not available. Known: {', '.join(_PACKAGES[1:])}.")
        if node.function in SMOOTH_FUNCTIONS:
            raise FormulaError(f"{node.function}() must be a term of its own on the right side of a model.")
        if (function := FUNCTIONS.get(node.function)) is None:
            return self._compile_user_call(node)
        if function.kind == "binding":
            return self._compile_binding(node)
        positional, named = match_arguments(function.implementation, node.function, node.arguments, node.keywords)
        if function.kind == "summary":
            return self._compile_summary(node, positional, named)
        if function.kind in ("stateful", "basis"):
            return self._compile_learned(node, positional, named)
        operands = [self._compile_operand(argument) for argument in positional]
        keyword_operands = [self._compile_operand(argument) for argument in named.values()]
        return build_call(node, node.function, [*self._promote_operands(operands), *keyword_operands], tuple(named))

    def _compile_binding(self, node: Call) -> EvaluatedExpression:
        if not node.arguments:
            raise FormulaError(f"{node.function}() needs at least one argument.")
        arguments = zip(node.keywords, node.arguments, strict=True)
        names = tuple(keyword or (item.name if isinstance(item, Name) else "") for keyword, item in arguments)
        operands = self._promote_operands([self._compile_value(argument) for argument in node.arguments])
        return build_transform(node, FUNCTIONS[node.function].implementation(names), operands)

    def _compile_summary(self, node: Call, positional: Sequence[Node], named: dict[str, Node]) -> EvaluatedExpression:
        accepts_frame = FUNCTIONS[node.function].accepts_frame
        compile_node = self._compile_unconverted if accepts_frame else self._compile_operand
        values = [self._compile_in_role(item, compile_node, is_variable=False).value for item in positional]
        keywords = {key: self._compile_in_role(named[key], compile_node, is_variable=False).value for key in named}
        check_argument_types(node.function, values, keywords, accepts_frame=accepts_frame)
        return build_constant(node, call_summary(node.function, values, keywords))

    def _compile_learned(
        self, node: Call, positional: Sequence[Node], named: dict[str, Node]
    ) -> EvaluatedExpression | BasisCall:
        """Compile a stateful transform or a basis. Only a basis can have variables after the first argument."""
        function = FUNCTIONS[node.function]
        is_basis = function.kind == "basis"
        first = self._compile_operand(positional[0])
        others = list(map(self._compile_operand if is_basis else self._compile_setting, positional[1:]))
        keywords = {key: self._compile_setting(argument).value for key, argument in named.items()}
        values = [operand.value for operand in (first, *others)]
        check_argument_types(node.function, values, keywords)
        learned = call_with_settings(function.implementation, values, keywords)
        if is_basis:
            return build_basis_call(node, learned, [first, *(operand for operand in others if operand.is_per_row)])
        if self._preset_labels and isinstance(learned, Bins):  # Held-out rows may lie outside the range of a fold.
            learned = replace(learned, open_ended=True)
        return build_transform(node, learned, [first])

    def _compile_user_call(self, node: Call) -> EvaluatedExpression | BasisCall:
        function = self._find_user_function(node.function)
        data_labels = set(self.inputs) | {item.text for item in node.walk() if self._is_data_column(item)}
        operands = [self._compile_in_role(item, self._compile_operand, is_variable=True) for item in node.arguments]
        result = build_user_call(node, function, operands)
        if isinstance(result, BasisCall):
            return result
        # The roles of these arguments are unknown: in np.isin(x, codes), codes only has the row count's length.
        variables = [index for index, operand in enumerate(operands) if operand.is_per_row]
        external = [index for index in variables if data_labels.isdisjoint(operands[index].expression.find_inputs())]
        if external == variables and not self._is_variable_role:
            self._discard_inputs(operands, result := build_constant(node, result.value))
        elif not result.is_per_row and (constant_indices := set(external) - set(variables[:1])):
            return self._retry_with_constants(node, function, operands, constant_indices) or result
        return result

    def _find_user_function(self, name: str) -> Callable[..., Any]:
        function = self.scope.find_variable(name)
        if not callable(function):
            if name == "t2":
                raise FormulaError("mgcv's t2() is not supported. Use te(), or ti() beside the main effects.")
            hint = format_suggestion(name, [*FUNCTIONS, *SMOOTH_FUNCTIONS])
            raise FormulaError(f"There is no function {name!r}.{hint}")
        return function  # type: ignore[no-any-return]

    def _retry_with_constants(
        self, node: Call, function: Callable[..., Any], operands: list[EvaluatedExpression], indices: set[int]
    ) -> EvaluatedExpression | None:
        """Return the call with the operands at `indices` as constants, if that makes it elementwise."""
        demoted = [
            build_constant(node.arguments[index], operand.value) if index in indices else operand
            for index, operand in enumerate(operands)
        ]
        result = build_user_call(node, function, demoted)
        if isinstance(result, BasisCall) or not result.is_per_row:
            return None
        self._discard_inputs(operands, result)
        return result

    def _compile_index(self, node: ast.Index) -> EvaluatedExpression:
        target = self._compile_unconverted(node.target)
        if node.bracket == "$":
            assert isinstance(node.subscripts[0], Name)
            return self._resolve_member(node, target.value, node.subscripts[0].name)
        subscripts = [self._evaluate_subscript(item, is_variable=target.is_per_row) for item in node.subscripts]
        if len(subscripts) > 2 or target.value is None:
            raise FormulaError(f"{node.target.text} cannot take these subscripts.")
        has_two_axes, rows, columns = len(subscripts) == 2, subscripts[0], subscripts[-1]
        if isinstance(target.value, Table | dict):
            target = self._select_members(node, target.value, columns)
            rows = rows if has_two_axes else None
        elif has_two_axes and columns is not None:
            target = build_transform(node, ColumnSelection(columns), [target])
        return target if rows is None else build_constant(node, select_rows(target.value, rows))

    def _select_members(
        self, node: Node, container: Table | dict[str, Any], subscript: Value | None
    ) -> EvaluatedExpression:
        names = container.names if isinstance(container, Table) else tuple(container)
        selected = [] if subscript is None else [names[index] for index in find_column_indices(subscript, names)]
        if len(selected) == 1:
            return self._resolve_member(node, container, selected[0])
        if isinstance(container, Table) and (selected or subscript is None):
            return self._bind_frame(node, container, selected)
        raise FormulaError(
            f"{node.text} selects {len(selected)} entries; select one entry of a dict, or columns of a frame."
        )

    def _evaluate_subscript(self, node: Node | None, *, is_variable: bool) -> Value | None:
        if node is None:
            return None
        value: Value = self._compile_in_role(node, self._compile_value, is_variable=is_variable).value
        if not isinstance(value, Factor):
            check_subscript_origin(node, self._is_python_array)
        return value


@lru_cache(maxsize=1024, typed=True)
def _read_literal(value: bool | float | str | None) -> Value | None:
    return None if value is None else read_column(np.array([value]), "a constant").value
