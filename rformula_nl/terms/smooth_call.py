"""Read the arguments of ``s()``, ``lo()``, ``te()`` and ``ti()``."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rformula_nl.bases.penalized import PENALIZED_BASES
from rformula_nl.data.values import Factor
from rformula_nl.exceptions import DataError, FormulaError
from rformula_nl.expressions.calls import match_arguments, to_python_value
from rformula_nl.expressions.compiler import SMOOTH_FUNCTIONS, EvaluatedExpression, Evaluator
from rformula_nl.formula.ast import Call, Node
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_choice

_MGCV_ARGUMENTS = {"k", "bs", "by", "fx", "sp", "m", "id", "xt", "pc"}
# The settings that may be written as list(...).
_LIST_ARGUMENTS = {"m", "xt", "pc"}
# The settings for which NA selects the default.
_NA_DEFAULTS = {"k", "m"}
_UNSUPPORTED_BASES = {
    "so": "A soap film smooth",
    "sf": "A soap film smooth",
    "sw": "A soap film smooth",
    "mrf": "A Markov random field",
    "ad": "An adaptive smooth",
    "sos": "A spline on the sphere",
}
_GAM_ARGUMENTS = {"df", "spar"}


# Only the signatures matter: they give `match_arguments` the names that each call takes.
def _declare_s(
    x: Any,
    *more: Any,
    df: Any = 4,
    spar: Any = 1,
    k: Any = -1,
    bs: Any = "tp",
    by: Any = None,
    fx: Any = False,
    sp: Any = None,
    m: Any = None,
    id: Any = None,
    xt: Any = None,
    pc: Any = None,
) -> None: ...
def _declare_te(
    x: Any,
    *more: Any,
    k: Any = None,
    bs: Any = "cr",
    by: Any = None,
    fx: Any = False,
    sp: Any = None,
    m: Any = None,
    d: Any = None,
    np: Any = True,
    id: Any = None,
    xt: Any = None,
    pc: Any = None,
) -> None: ...
def _declare_ti(
    x: Any,
    *more: Any,
    k: Any = None,
    bs: Any = "cr",
    by: Any = None,
    fx: Any = False,
    sp: Any = None,
    m: Any = None,
    d: Any = None,
    np: Any = True,
    id: Any = None,
    xt: Any = None,
    pc: Any = None,
    mc: Any = True,
) -> None: ...
def _declare_lo(x: Any, *more: Any, span: Any = 0.5, degree: Any = 1) -> None: ...


_SIGNATURES: dict[str, Any] = {"s": _declare_s, "te": _declare_te, "ti": _declare_ti, "lo": _declare_lo}


@dataclass(frozen=True, eq=False)
class SmoothCall:
    """A smooth as it was written: its variables, each with its text, and the `settings` that were given."""

    node: Call
    variables: tuple[EvaluatedExpression, ...]
    labels: tuple[str, ...]
    by: EvaluatedExpression | None
    by_label: str
    settings: dict[str, Any]

    @property
    def is_mgcv(self) -> bool:
        """Whether only mgcv would take this call."""
        if self.node.function != "s":
            return self.is_tensor_product
        has_its_arguments = self.by is not None or len(self.variables) > 1 or _MGCV_ARGUMENTS & self.settings.keys()
        return self.node.package == "mgcv" or bool(has_its_arguments)

    @property
    def basis_code(self) -> str | None:
        """The ``bs`` of ``s()``."""
        return str(self.settings.get("bs", "tp")) if self.node.function == "s" else None

    @property
    def link_id(self) -> str | None:
        return str(self.settings["id"]) if "id" in self.settings else None

    @property
    def is_tensor_product(self) -> bool:
        return self.node.function in ("te", "ti")

    @property
    def has_numeric_by(self) -> bool:
        return self.by is not None and not isinstance(self.by.value, Factor)

    def broadcast_setting(self, name: str, default: Any, count: int) -> list[Any]:
        """Return a setting's value for each of `count` margins or penalties."""
        setting = self.settings.get(name, default)
        values = setting if isinstance(setting, list) else np.atleast_1d(setting).tolist()
        if len(values) not in (1, count):
            raise DataError(f"{name} takes one value{f' or {count}' * (count > 1)}, not {len(values)}.")
        return [default if _is_missing(value) else value for value in values] * (count // len(values))

    def read_flags(self, name: str, default: bool, count: int) -> Array:
        """Return a logical setting as a mask (count,)."""
        flags = self.broadcast_setting(name, default, count)
        for flag in flags:
            validate_choice(name, flag, (False, True))
        return np.array(flags, dtype=bool)

    @property
    def is_bare(self) -> bool:
        """Whether both packages would take this call."""
        return self.node.function == "s" and not (self.is_mgcv or self.settings or self.node.package)


def is_smooth(node: Node) -> bool:
    return isinstance(node, Call) and node.function in SMOOTH_FUNCTIONS


def read_smooth_call(node: Call, source: str, evaluator: Evaluator) -> SmoothCall:
    """Evaluate a smooth's arguments."""
    variable_nodes, setting_nodes = _match_smooth_arguments(node, source, evaluator)
    by = setting_nodes.pop("by", None)
    if "bs" in setting_nodes:  # This comes first, since the xt of such a basis may not be evaluable.
        _check_bases_supported(setting_nodes["bs"], source, evaluator)
    settings = {name: _evaluate_setting(name, item, source, evaluator) for name, item in setting_nodes.items()}
    call = SmoothCall(
        node,
        tuple(evaluator.evaluate_column(item, source) for item in variable_nodes),
        tuple(item.text for item in variable_nodes),
        evaluator.evaluate_column(by, source) if by else None,
        by.text if by else "",
        {
            name: value
            for name, value in settings.items()
            if not _is_missing(value) or (value is not None and name not in _NA_DEFAULTS)
        },
    )
    if call.is_mgcv and node.package == "gam":
        raise FormulaError.from_span("gam::s() takes one variable, and df or spar. Use mgcv::s().", source, node.span)
    if call.is_mgcv and _GAM_ARGUMENTS & call.settings.keys():
        raise FormulaError.from_span(
            "This mixes R's two s(). df and spar fix the smoothness of one variable; with k, bs, by or several "
            "variables it is estimated. For a fixed size there, write k = df + 1, fx = TRUE.",
            source,
            node.span,
        )
    return call


def _check_bases_supported(node: Node, source: str, evaluator: Evaluator) -> None:
    for code in map(str, np.ravel(_evaluate_setting("bs", node, source, evaluator))):
        if code in _UNSUPPORTED_BASES and code not in PENALIZED_BASES:
            message = f"{_UNSUPPORTED_BASES[code]} (bs = '{code}') is not supported."
            raise FormulaError.from_span(message, source, node.span)


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _evaluate_setting(name: str, node: Node, source: str, evaluator: Evaluator) -> Any:
    """Return a setting's value. R's ``list()`` gives a dict if all its elements are named, and a list otherwise."""
    if not (name in _LIST_ARGUMENTS and isinstance(node, Call) and node.function == "list"):
        return to_python_value(evaluator.evaluate_setting(node, source).value)
    if name == "xt" and (unsupported := [keyword for keyword in node.keywords if keyword and keyword != "bs"]):
        raise FormulaError.from_span(f"xt = list({unsupported[0]} = ...) is not supported.", source, node.span)
    values = [to_python_value(evaluator.evaluate_setting(item, source).value) for item in node.arguments]
    return dict(zip(node.keywords, values, strict=True)) if name != "m" and all(node.keywords) else values


def _match_smooth_arguments(node: Call, source: str, evaluator: Evaluator) -> tuple[list[Node], dict[str, Node]]:
    """Return the variables and the named settings. In ``s(x, 4)`` the constant is ``df``."""
    try:
        variables, settings = match_arguments(_SIGNATURES[node.function], node.function, node.arguments, node.keywords)
    except FormulaError as error:
        raise FormulaError.from_span(str(error), source, node.span) from None
    if evaluator.row_count is None:  # The first variable sets the row count, by which constants are recognized.
        evaluator.evaluate_column(variables[0], source)
    constants = [item for item in variables[1:] if not evaluator.evaluate_operand(item, source).is_per_row]
    if constants and node.function == "s" and len(variables) == 2:
        if "df" in settings:
            raise FormulaError.from_span("s() is given df twice.", source, node.span)
        return variables[:1], settings | {"df": constants[0]}
    if constants:
        example = "span = 0.5" if node.function == "lo" else "k = 10"
        raise FormulaError.from_span(
            f"This is no variable. Name a setting, as in {example}.", source, constants[0].span
        )
    return variables, settings
