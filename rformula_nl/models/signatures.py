"""Give a fitting function the signature and the help text of the arguments that `ModelSpec` declares."""

import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

from rformula_nl.estimation.spec import ARGUMENTS
from rformula_nl.utils.foreign_names import format_keyword_error

Function = TypeVar("Function", bound=Callable[..., Any])

LINEAR_ARGUMENT_NAMES = [name for name, argument in ARGUMENTS.items() if argument.is_linear_argument]
_DOCSTRING_MARKER = "**arguments"


def check_argument_names(function_name: str, names: Iterable[str], known_names: Collection[str]) -> None:
    for name in names:
        if name not in known_names:
            raise TypeError(format_keyword_error(function_name, name, known_names))


def document_arguments(names: Collection[str]) -> Callable[[Function], Function]:
    """Replace ``**arguments``, in the signature and in the docstring, by the arguments of these `names`."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *explicit, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=ARGUMENTS[name].default) for name in names
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*explicit, *keywords])
        entries = "\n".join(map(_format_parameter, names))
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(_DOCSTRING_MARKER, entries)
        return function

    return decorate


def _format_parameter(name: str) -> str:
    argument = ARGUMENTS[name]
    default = "optional" if argument.default is None else f"default {argument.default!r}"
    description = textwrap.fill(argument.description, 100, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {argument.type_text}, {default}\n{description}"
