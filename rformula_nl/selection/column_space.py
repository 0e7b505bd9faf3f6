"""Decide whether deleting rows changes the column space of the model matrix on the other rows.

Knots at quantiles and summaries such as ``mean(x)`` depend on every row. Boundary knots, the breaks of ``cut`` and
factor levels depend on only a few.
"""

from collections.abc import Collection

import numpy as np

from rformula_nl.bases.protocol import create_block_evaluator
from rformula_nl.bases.splines import RegressionSpline
from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.design.frame import ModelFrame
from rformula_nl.expressions.compiler import BasisCall
from rformula_nl.expressions.registry import FUNCTIONS, is_stable_function
from rformula_nl.formula.ast import Call, Index, InfixExpression, Node
from rformula_nl.formula.parser import parse_expression
from rformula_nl.inference.result import TrainingResult
from rformula_nl.utils.arrays import Array


def is_column_space_invariant(result: TrainingResult, ignored_bases: Collection[str] = ()) -> bool:
    """Return whether the column space is unchanged while each of `collect_defining_groups` keeps a row.

    The bases with labels in `ignored_bases` may change, but not their arguments.
    """
    frame, design = result.frame, result.design
    nodes = _collect_response_and_offset_nodes(frame)
    # `collect_defining_groups` covers the breaks of cut() in the terms only.
    if design.has_penalized_smooths or any(isinstance(node, Call) and node.function == "cut" for node in nodes):
        return False
    for label, variable in frame.variables.items():
        root, *descendants = frame.formula.variables[label].walk()
        if not isinstance(variable, BasisCall):
            nodes.append(root)
        elif label not in ignored_bases and not _is_basis_invariant(result, label, variable):
            return False
        nodes += descendants
    rowwise_calls = {call.label for item in design.basis_inputs for call in item.expression.find_user_calls()}
    return not (
        any(_depends_on_other_rows(node, frame, rowwise_calls) for node in nodes) or _uses_excluded_rows(result)
    )


def find_quantile_splines(result: TrainingResult) -> list[str]:
    """Return the labels of the ``ns`` and ``bs`` calls whose knots are quantiles."""
    return [
        label
        for label, call in result.frame.variables.items()
        if isinstance(call, BasisCall)
        and isinstance(call.basis, RegressionSpline)
        and not _is_basis_invariant(result, label, call)
    ]


def collect_defining_groups(result: TrainingResult) -> list[Array]:
    """Return group codes, each of shape (n,): the levels of each factor, and the two extremes of each range."""
    groups = [(values == values.min()) + 2 * (values == values.max()) for values in _collect_range_variables(result)]
    pairs = zip(result.design.basis_inputs, result.inputs.arrays, strict=True)
    return groups + [codes for basis_input, codes in pairs if basis_input.levels is not None]


def mark_rows_that_define_columns(result: TrainingResult) -> Array:
    """Return the mask, of shape (n,), of the rows that are alone in one of `collect_defining_groups`."""
    is_marked = np.zeros(len(result.frame), dtype=bool)
    for codes in collect_defining_groups(result):
        is_marked |= np.bincount(codes)[codes] == 1
    return is_marked


def _collect_response_and_offset_nodes(frame: ModelFrame) -> list[Node]:
    formula = frame.formula
    offset_arguments = [parse_expression(text) for name, text in frame.argument_texts.items() if name == "offset"]
    roots = (*filter(None, [formula.response]), *formula.offsets, *offset_arguments)
    return [node for root in roots for node in root.walk()]


def _is_basis_invariant(result: TrainingResult, label: str, call: BasisCall) -> bool:
    """Return whether the basis of the variable `label` spans the same space for any rows with the same range."""
    terms = {term.variables for term in result.design.terms}
    # Orthogonal polynomials are recentered, so the model must contain each margin that absorbs the shift.
    has_margins = result.design.has_intercept and all(
        term == {label} or term - {label} in terms for term in terms if label in term
    )
    return not create_block_evaluator(call.basis).is_span_data_dependent(has_margins=has_margins)


def _reads_input(node: Node, frame: ModelFrame) -> bool:
    return any(child.text in frame.inputs for child in node.walk())


def _learns_levels(node: Node) -> bool:
    function = FUNCTIONS.get(node.function) if isinstance(node, Call) and node.function != "cut" else None
    return function is not None and function.kind == "stateful"


def _depends_on_other_rows(node: Node, frame: ModelFrame, rowwise_calls: set[str]) -> bool:
    """Return whether the operation at `node`, apart from its operands, may combine values from different rows."""
    if node.text in frame.inputs or not _reads_input(node, frame):
        return False
    if not _learns_levels(node) and any(map(_learns_levels, node.walk())):  # As in as.numeric(factor(x)).
        return True
    if isinstance(node, InfixExpression):  # Both operands of `:` and the right operand of `%in%` are not elementwise.
        right_operands = zip(node.operators, node.operands[1:], strict=True)
        return ":" in node.operators or any(
            operator == "%in%" and _reads_input(operand, frame) for operator, operand in right_operands
        )
    if isinstance(node, Call):
        return not (is_stable_function(node.function) or node.text in rowwise_calls)
    return isinstance(node, Index)


def _uses_excluded_rows(result: TrainingResult) -> bool:
    """Return whether a basis or range was computed from rows that the fit excludes, which a refit does not see."""
    if result.frame.rows is None:
        return False
    has_basis = any(isinstance(variable, BasisCall) for variable in result.frame.variables.values())
    return has_basis or bool(_collect_range_variables(result))


def _collect_range_variables(result: TrainingResult) -> list[Array]:
    """Return the variables, each of shape (n,), whose range may determine boundary knots or the breaks of ``cut``."""
    frame = result.frame
    basis_calls = (variable for variable in frame.variables.values() if isinstance(variable, BasisCall))
    binned = (operand for item in result.design.basis_inputs for operand in item.expression.find_binned_operands())
    values = [
        *(call.variables[0].value for call in basis_calls if isinstance(call.basis, RegressionSpline)),
        *(operand.evaluate(frame.inputs) for operand in binned),
    ]
    return [to_numeric_vector(frame.select_model_rows(value), "the variable") for value in values]
