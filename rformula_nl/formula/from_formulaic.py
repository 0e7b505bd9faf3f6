"""Convert a `formulaic.Formula` to R text. Its factors are Python, so only those with a known R equivalent convert."""

import ast
from typing import Any

import formulaic
from formulaic.parser.types import Factor

from rformula_nl.exceptions import FormulaError

_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "^",
    ast.Mod: "%%",
    ast.FloorDiv: "%/%",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_MATH_FUNCTIONS = "log log2 log10 log1p exp expm1 sqrt abs sin cos tan".split()
# Python name: the R name, and the number of positional arguments and the keywords that mean the same in both.
_FUNCTIONS: dict[str, tuple[str, int, tuple[str, ...]]] = {
    **{prefix + name: (name, 1, ()) for name in _MATH_FUNCTIONS for prefix in ("", "np.")},
    "I": ("I", 1, ()),
    "C": ("factor", 1, ()),
    "scale": ("scale", 1, ()),
    "poly": ("poly", 2, ("degree", "raw")),
    "bs": ("bs", 2, ("df", "knots", "degree")),
    "ns": ("ns", 2, ("df", "knots", "intercept")),
    "rcs": ("rcs", 2, ("parms",)),
    "cut": ("cut", 2, ("breaks", "labels", "right")),
    "s": ("s", 2, ("df", "k", "fx", "bs", "m", "by")),
    "te": ("te", 3, ("k", "fx", "bs", "m", "by")),
    "lo": ("lo", 2, ("span", "degree")),
}


def convert_formula(formula: Any) -> Any:
    """Return the R text of a `formulaic.Formula`, and any other object unchanged."""
    if isinstance(formula, str) or not isinstance(formula, formulaic.Formula):
        return formula
    if isinstance(formula, formulaic.SimpleFormula):
        return f"~ {_convert_terms(formula)}"
    sides = formula._to_dict(recurse=False)  # type: ignore[attr-defined]
    if sides.keys() != {"lhs", "rhs"} or not all(isinstance(side, formulaic.SimpleFormula) for side in sides.values()):
        raise FormulaError("A multi-part formulaic.Formula is not supported; expected response ~ terms.")
    if len(sides["lhs"]) != 1 or len(sides["lhs"][0].factors) != 1:
        raise FormulaError(f"A formulaic.Formula must have one response; got {sides['lhs']}.")
    return f"{_convert_factor(sides['lhs'][0].factors[0])} ~ {_convert_terms(sides['rhs'])}"


def _convert_terms(terms: Any) -> str:
    labels = [":".join(map(_convert_factor, term.factors)) for term in terms if term != "1"]
    return (" + ".join(labels) or "1") + ("" if len(labels) < len(terms) else " - 1")


def _convert_factor(factor: Factor) -> str:
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return _quote_name(factor.expr)
    try:
        node = ast.parse(factor.expr, mode="eval").body
    except SyntaxError:
        raise _make_error(factor.expr) from None
    if isinstance(node, ast.Constant):
        raise _make_error(factor.expr)
    text = _convert_node(node)
    return text if isinstance(node, ast.Call | ast.Name) else f"I({text})"


def _quote_name(name: str) -> str:
    return name if name.isidentifier() and name.isascii() and name[0] != "_" else f"`{name}`"


def _convert_node(node: ast.expr) -> str:
    match node:
        case ast.Name(name):
            return _quote_name(name)
        case ast.Constant(bool(value)):
            return str(value).upper()
        case ast.Constant(int() | float() | str() as constant):
            return repr(constant)
        case ast.List(items) | ast.Tuple(items):
            return f"c({', '.join(map(_convert_node, items))})"
        case ast.UnaryOp(ast.USub(), operand):
            return f"-{_convert_operand(operand)}"
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if type(operator) in _OPERATORS:
            return f"{_convert_operand(left)} {_OPERATORS[type(operator)]} {_convert_operand(right)}"
        case ast.Call():
            return _convert_call(node)
    raise _make_error(ast.unparse(node))


def _convert_operand(node: ast.expr) -> str:
    text = _convert_node(node)
    return f"({text})" if isinstance(node, ast.BinOp | ast.Compare | ast.UnaryOp) else text


def _convert_call(node: ast.Call) -> str:
    name, positional_count, keywords = _FUNCTIONS.get(ast.unparse(node.func), ("", 0, ()))
    if not 1 <= len(node.args) <= positional_count or any(item.arg not in keywords for item in node.keywords):
        raise _make_error(ast.unparse(node))
    arguments = [*map(_convert_node, node.args), *(f"{k.arg} = {_convert_node(k.value)}" for k in node.keywords)]
    return f"{name}({', '.join(arguments)})"


def _make_error(code: str) -> FormulaError:
    return FormulaError(
        f"The Python expression {code} in the formulaic.Formula has no known R equivalent. "
        "Pass the formula as text in R's syntax."
    )
