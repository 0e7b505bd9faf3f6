"""Reject subscripts whose index origin is ambiguous: Python counts from 0, and a formula from 1."""

from collections.abc import Callable

from rformula_nl.exceptions import FormulaError
from rformula_nl.expressions.registry import FUNCTIONS
from rformula_nl.formula.ast import Call, Index, Name, Node, Parenthesized, PrefixExpression


def check_subscript_origin(subscript: Node, is_python_array: Callable[[str], bool]) -> None:
    """Raise if a numeric subscript holds the entries of a Python array, to which no arithmetic was applied."""
    pending = [subscript]
    while pending:
        node = pending.pop()
        if isinstance(node, Parenthesized | PrefixExpression) or (
            isinstance(node, Call) and node.function in FUNCTIONS and FUNCTIONS[node.function].returns_entries
        ):
            pending.extend(node.children)
        elif isinstance(node, Index):
            pending.append(node.target)
        elif (isinstance(node, Name) and is_python_array(node.name)) or (
            isinstance(node, Call) and node.function not in FUNCTIONS
        ):
            raise FormulaError(
                f"The subscript {node.text} comes from Python, which counts from 0, but a formula counts from 1. "
                f"Use subset=, a boolean mask, or {node.text} + 1 (+ 0 if it already counts from 1)."
            )
