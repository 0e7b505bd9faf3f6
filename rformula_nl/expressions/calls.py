"""Calling conventions: R's argument matching, and the conversion of arguments to Python's types."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from rformula_nl.data.typed import get_type
from rformula_nl.data.values import Factor, Value
from rformula_nl.exceptions import FormulaError
from rformula_nl.expressions.operators import format_as_levels
from rformula_nl.formula.ast import Empty
from rformula_nl.utils.messages import format_list, format_suggestion

Argument = TypeVar("Argument")
_Parameter = inspect.Parameter
# R's spellings that do not follow from replacing underscores with dots.
_R_NAMES = {"boundary_knots": "Boundary.knots", "ordered_result": "ordered_result"}
# Keyword-only here, but R accepts a prefix: poly() takes a lone scalar in `...` as the degree; gam::s() has no `...`.
_PREFIX_EXCEPTIONS = {"poly": ("degree",), "s": ("df", "spar")}


@lru_cache(maxsize=256)
def _get_parameters(function: Callable[..., Any]) -> tuple[dict[str, _Parameter], bool]:
    """Return the named parameters by their R names, and whether the function is variadic."""
    parameters = inspect.signature(function).parameters.values()
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    by_r_name = {_R_NAMES.get(p.name, p.name.rstrip("_").replace("_", ".")): p for p in named}
    return by_r_name, any(p.kind == p.VAR_POSITIONAL for p in parameters)


def match_arguments(
    function: Callable[..., Any], name: str, arguments: Sequence[Argument], keywords: Sequence[str]
) -> tuple[list[Argument], dict[str, Argument]]:
    """Bind arguments as R does: by exact name, then by prefix, then by position.

    A keyword-only parameter stands for one after R's ``...``, which a prefix does not match. An empty
    argument occupies its position and leaves the parameter at its default.
    """
    is_empty = tuple([isinstance(argument, Empty) for argument in arguments])
    positional, named = _match_indices(function, name, tuple(keywords), is_empty)
    return [arguments[index] for index in positional], {key: arguments[index] for key, index in named.items()}


@lru_cache(maxsize=256)
def _match_indices(
    function: Callable[..., Any], name: str, keywords: Sequence[str], is_empty: tuple[bool, ...]
) -> tuple[list[int], dict[str, int]]:
    """Return the binding as argument indices, which depend on the form of the call alone."""
    parameters, is_variadic = _get_parameters(function)
    if name == "c":
        keywords = _drop_element_names(keywords)
    pairs = list(zip(keywords, range(len(is_empty)), strict=True))
    named = _match_keywords(name, [pair for pair in pairs if pair[0]], parameters)
    positional = [p for p in parameters.values() if p.kind != p.KEYWORD_ONLY]
    variadic = _match_positional([index for keyword, index in pairs if not keyword], positional, named)
    if variadic and not is_variadic:
        raise FormulaError(f"{name}() has too many arguments. It takes {format_list(parameters, 9)}.")
    if any(is_empty[index] for index in variadic):
        raise FormulaError(f"{name}() has an empty argument. Remove the comma, or supply a value.")
    named = {key: index for key, index in named.items() if not is_empty[index]}
    _check_required(name, parameters, named)
    return [named.pop(p.name) for p in positional if p.default is p.empty] + variadic, named


def _match_positional(
    arguments: list[Argument], parameters: Sequence[_Parameter], named: dict[str, Argument]
) -> list[Argument]:
    """Bind `arguments` to the `parameters` that are not yet in `named`, in place. Return the unbound arguments."""
    free_names = [parameter.name for parameter in parameters if parameter.name not in named]
    named.update(zip(free_names, arguments, strict=False))
    return arguments[len(free_names) :]


def _check_required(name: str, parameters: Mapping[str, _Parameter], named: Mapping[str, Any]) -> None:
    for r_name, parameter in parameters.items():
        if parameter.default is parameter.empty and parameter.name not in named:
            raise FormulaError(f"{name}() needs the argument {r_name}.")


def _drop_element_names(keywords: Sequence[str]) -> list[str]:
    if options := {"recursive", "use.names"}.intersection(keywords):
        raise FormulaError(f"c() does not support the argument {min(options)}. Remove it.")
    return [""] * len(keywords)


def _match_keywords(
    name: str, pairs: Sequence[tuple[str, Argument]], parameters: Mapping[str, _Parameter]
) -> dict[str, Argument]:
    """Bind named arguments, keyed by Python name. A full name may be spelled as in R or as in Python."""
    python_names = {p.name: p.name for p in parameters.values()}
    exact = [
        parameters[keyword].name if keyword in parameters else python_names.get(keyword.replace(".", "_"))
        for keyword, _ in pairs
    ]
    named: dict[str, Argument] = {}
    for key, (keyword, argument) in zip(exact, pairs, strict=True):
        if (key := key or _match_prefix(name, keyword, parameters, exact)) in named:
            raise FormulaError(f"{name}() is given {keyword} twice.")
        named[key] = argument
    return named


def _match_prefix(
    name: str, keyword: str, parameters: Mapping[str, _Parameter], bound_names: Sequence[str | None]
) -> str:
    candidates = [
        r_name
        for r_name, parameter in parameters.items()
        if r_name.startswith(keyword)
        and parameter.name not in bound_names
        and (parameter.kind != parameter.KEYWORD_ONLY or r_name in _PREFIX_EXCEPTIONS.get(name, ()))
    ]
    if len(candidates) > 1:
        raise FormulaError(f"{name}() has more than one argument {keyword!r}: it matches {format_list(candidates)}.")
    if not candidates:
        hint = format_suggestion(keyword, parameters) or f" It takes {format_list(parameters, 9) or 'none'}."
        raise FormulaError(f"{name}() has no argument {keyword!r}.{hint}")
    return parameters[candidates[0]].name


def to_python_value(value: Any) -> Any:
    """Convert a setting to what Python code expects: a number, a string, a bool, or an array of them."""
    if isinstance(value, Factor):
        value = value.map_levels([False, True], None, object) if value.kind == "logical" else value.get_labels()
    if not isinstance(value, np.ndarray) or len(value) != 1:
        return value
    item = value.item()
    return int(item) if isinstance(item, float) and item.is_integer() and abs(item) < 2**53 else item


def check_argument_types(
    name: str, values: Sequence[Any], keywords: Mapping[str, Any], *, accepts_frame: bool = False
) -> None:
    """Raise if the built-in function `name` receives a dict, or NULL as its first argument."""
    if not accepts_frame and any(isinstance(value, dict) for value in (*values, *keywords.values())):
        raise FormulaError(f"{name}() takes columns, not a dict.")
    if name != "c" and values and values[0] is None:
        raise FormulaError(f"The first argument of {name}() cannot be NULL.")


def call_with_settings(function: Callable[..., Any], values: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Call a stateful transform or basis on the variable ``values[0]``, with the other arguments in Python's types."""
    variable, *others = values
    settings = {key: _convert_setting(key, value, variable) for key, value in keywords.items()}
    return function(variable, *(_convert_setting("", value, variable) for value in others), **settings)


def _convert_setting(key: str, value: Any, variable: Value) -> Any:
    if key in ("levels", "exclude") and value is not None:
        return format_as_levels(value, variable)
    return value if get_type(value).is_temporal else to_python_value(value)
