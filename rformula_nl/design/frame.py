"""Evaluate a model's variables, and select the rows on which it is fitted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import pandas as pd

from rformula_nl.data.columns import Column, read_numbers, to_numeric_vector
from rformula_nl.data.quality import check_weights
from rformula_nl.data.table import Table, align_to_index, is_row_series
from rformula_nl.data.values import Value
from rformula_nl.design.clusters import encode_clusters, evaluate_cluster_argument
from rformula_nl.design.rows import read_subset_indices, select_complete_rows
from rformula_nl.exceptions import DataError, FormulaError
from rformula_nl.expressions.compiler import BasisCall, EvaluatedExpression, Evaluator
from rformula_nl.expressions.environment import Scope, prune_captured
from rformula_nl.expressions.ir import Expression, Inputs
from rformula_nl.formula.ast import Call, Name, Node, quote_name
from rformula_nl.formula.parser import parse_expression
from rformula_nl.formula.terms import Formula, parse_formula
from rformula_nl.terms.smooth_call import SmoothCall, is_smooth, read_smooth_call
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.warnings import emit_warning

Variable: TypeAlias = EvaluatedExpression | BasisCall | SmoothCall
_OFFSET_ARRAY = "offset="


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """A model's values. `variables` and `inputs` span all the data; the rest are on the fitted `rows`.

    `rows` is None where that is all of them. `captured` holds the caller's names that the formula uses.
    `argument_texts` holds the R expression of each per-row argument that was given as text. `clusters` holds codes.
    """

    formula: Formula
    variables: Mapping[str, Variable]
    inputs: Inputs
    captured: dict[str, Any]
    data_index: pd.Index
    rows: Array | None
    missing_count: int
    response: Value | None
    weights: Array | None
    offset: Array | None
    offsets: tuple[Expression, ...]
    argument_texts: Mapping[str, str]
    clusters: Array | None = None

    def __len__(self) -> int:
        return len(self.data_index if self.rows is None else self.rows)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the variables that the formula subtracts, as in ``y ~ . - id``, and the unread entries of dicts."""
        expressions, labels = self.get_expressions(), {label for term in self.formula.terms for label in term}
        input_labels = {node.text for expression in expressions for node in expression.walk()} | {_OFFSET_ARRAY}
        nodes = {label: node for label, node in self.formula.variables.items() if label in labels}
        return vars(self) | {
            "formula": replace(self.formula, variables=nodes),
            "variables": {label: self.variables[label] for label in nodes},
            "inputs": {label: value for label, value in self.inputs.items() if label in input_labels},
            "captured": prune_captured(self.captured, expressions),
        }

    def get_expressions(self) -> list[Node]:
        """Return the response, the terms' variables, the offsets, and the arguments that were given as text."""
        formula = self.formula
        variables = {label: formula.variables[label] for term in formula.terms for label in term}
        arguments = map(parse_expression, self.argument_texts.values())
        return [*filter(None, [formula.response]), *variables.values(), *formula.offsets, *arguments]

    @cached_property
    def index(self) -> pd.Index:
        return self.data_index if self.rows is None else self.data_index[self.rows]

    def select_model_rows(self, value: Any) -> Any:
        """Return a value's entries for the fitted rows."""
        return value if self.rows is None else value[self.rows]

    def select_inputs(self, indices: Array, labels: Collection[str] | None = None) -> Inputs:
        """Return the inputs with these `labels`, by default all, at some indices among the fitted rows."""
        rows = indices if self.rows is None else self.rows[indices]
        return {label: self.inputs[label][rows] for label in (self.inputs if labels is None else labels)}

    def rebuild_frame(self, indices: Array) -> "ModelFrame":
        """Evaluate the model again, as if the data were just these indices among the fitted rows."""
        inputs = self.select_inputs(indices)
        evaluator = Evaluator(None, Scope(self.captured), inputs)
        weights = None if self.weights is None else self.weights[indices]
        offset = self.argument_texts.get("offset", inputs.get(_OFFSET_ARRAY))
        return _evaluate_frame(self.formula, evaluator, None, weights, offset)

    def relearn_bases(self, labels: Collection[str], indices: Array) -> dict[str, BasisCall]:
        """Return the basis calls with these `labels`, learned from `indices` alone but applied to all rows."""
        evaluator = Evaluator(None, Scope(self.captured), self.select_inputs(indices))
        evaluator.row_count, calls = len(indices), {}
        for label in labels:
            relearned = evaluator.evaluate_variable(self.formula.variables[label], self.formula.source)
            call = self.variables[label]
            assert isinstance(relearned, BasisCall) and isinstance(call, BasisCall)
            calls[label] = call._replace(basis=relearned.basis)
        return calls


def to_table(data: Any) -> Table | None:
    return data if data is None or isinstance(data, Table) else Table(data)


def to_new_table(newdata: Any, variable_names: Collection[str]) -> Table | None:
    """Return `newdata` as a table. A Series that is indexed by the model's `variable_names` is one row."""
    table = to_table(newdata.to_frame().T.infer_objects() if is_row_series(newdata, variable_names) else newdata)
    # A variable that is not a column can be a matrix, whose columns have other names.
    if table is not None and table.is_lazy and all(name in table for name in variable_names):
        table.collect_columns(variable_names)
    return table


def quote_column_name(argument: Any, table: Table | None) -> Any:
    """Return an `argument` that is the name of a column as an R expression, and any other unchanged."""
    return quote_name(argument) if isinstance(argument, str) and table is not None and argument in table else argument


def find_variable_names(formula: Formula, arguments: Sequence[Any]) -> set[str]:
    """Return the names that `formula` reads, and those in the per-row `arguments` that are R expressions."""
    expressions = [*filter(None, [formula.response]), *formula.variables.values(), *formula.offsets]
    expressions += [parse_expression(argument) for argument in arguments if isinstance(argument, str)]
    return {node.name for expression in expressions for node in expression.walk() if isinstance(node, Name)}


def build_frame(
    source: str,
    table: Table | None,
    names: Mapping[str, Any],
    subset: Any = None,
    weights: Any = None,
    offset: Any = None,
    cluster: Any = None,
) -> ModelFrame:
    """Evaluate a formula on a table and the caller's `names`."""
    formula = parse_formula(source, None if table is None else table.names)
    for message in formula.warnings:
        emit_warning(message)
    arguments = [quote_column_name(argument, table) for argument in (subset, weights, offset, cluster)]
    if table is not None and table.is_lazy:
        table.collect_columns(find_variable_names(formula, arguments))
    if table is not None and not len(table):
        raise DataError("The data have no rows.")
    return _evaluate_frame(formula, Evaluator(table, Scope(names)), *arguments)


def sum_offsets(values: Sequence[Value], expressions: Sequence[Expression]) -> Array | None:
    vectors = [
        to_numeric_vector(value, expression.label) for value, expression in zip(values, expressions, strict=True)
    ]
    return sum(vectors[1:], vectors[0]) if vectors else None


def _evaluate_frame(
    formula: Formula, evaluator: Evaluator, subset: Any, weights: Any, offset: Any, cluster: Any = None
) -> ModelFrame:
    source = formula.source
    response = evaluator.evaluate_column(formula.response, source) if formula.response else None
    variables = {label: _evaluate_variable(node, source, evaluator) for label, node in formula.variables.items()}
    offsets = [evaluator.evaluate_column(node, source) for node in formula.offsets]
    index = _resolve_index(evaluator)
    if offset is not None:
        offsets.append(_evaluate_argument(offset, _OFFSET_ARRAY, evaluator, index))
    weight_column = None if weights is None else _evaluate_argument(weights, "weights=", evaluator, index)
    cluster_column = None if cluster is None else evaluate_cluster_argument(cluster, evaluator, index)
    columns = [*filter(None, [response, weight_column, cluster_column]), *offsets, *_list_columns(variables)]
    rows, missing_count = select_complete_rows(columns, evaluator.inputs, read_subset_indices(subset, evaluator, index))

    def select_rows(column: EvaluatedExpression) -> Any:
        return column.value if rows is None else column.value[rows]

    offset_expressions = tuple(column.expression for column in offsets)
    return ModelFrame(
        formula,
        variables,
        {label: value for label, value in evaluator.inputs.items() if len(value) == len(index)},
        evaluator.scope.captured,
        index,
        rows,
        missing_count,
        response and select_rows(response),
        weight_column and check_weights(to_numeric_vector(select_rows(weight_column), weight_column.expression.label)),
        sum_offsets(list(map(select_rows, offsets)), offset_expressions),
        offset_expressions,
        _select_texts(subset=subset, weights=weights, offset=offset, cluster=cluster),
        cluster_column and encode_clusters(select_rows(cluster_column)),
    )


def _select_texts(**arguments: Any) -> dict[str, str]:
    return {name: argument for name, argument in arguments.items() if isinstance(argument, str)}


def _evaluate_variable(node: Node, source: str, evaluator: Evaluator) -> Variable:
    if isinstance(node, Call) and is_smooth(node):
        return read_smooth_call(node, source, evaluator)
    return evaluator.evaluate_variable(node, source)


def _resolve_index(evaluator: Evaluator) -> pd.Index:
    if evaluator.index is not None and evaluator.row_count in (None, len(evaluator.index)):
        evaluator.row_count = len(evaluator.index)
        return evaluator.index
    if evaluator.row_count is None:
        raise FormulaError("The formula names no variable, and there are no data to count rows in.")
    return pd.RangeIndex(evaluator.row_count)


def _evaluate_argument(argument: Any, label: str, evaluator: Evaluator, index: pd.Index) -> EvaluatedExpression:
    """Evaluate ``weights=`` or ``offset=``, which is an R expression or the values themselves."""
    if isinstance(argument, str):
        return evaluator.evaluate_column(parse_expression(argument), argument)
    values = read_numbers(align_to_index(argument, index, label), label)
    if len(values) != len(index):
        raise DataError(f"{label} has length {len(values):,}; expected {len(index):,}, the number of rows in the data.")
    return evaluator.register_input(label, Column(values, "numbers"))


def _list_columns(variables: Mapping[str, Variable]) -> Iterator[EvaluatedExpression]:
    for variable in variables.values():
        yield from [variable] if isinstance(variable, EvaluatedExpression) else variable.variables
        if isinstance(variable, SmoothCall) and variable.by:
            yield variable.by
