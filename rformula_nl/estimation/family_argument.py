"""Read a ``family=`` argument."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.families.base import Family
from rformula_nl.families.links import LINKS
from rformula_nl.families.registry import create_family, find_family_class
from rformula_nl.formula.ast import Call, Constant, Name, Node, PrefixExpression
from rformula_nl.formula.parser import parse_expression
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.validation import expand_prefix

_STATSMODELS_PACKAGE = "statsmodels.genmod.families"
# Means that every link accepts, at which a statsmodels link or variance function is compared with ours.
_PROBE_MEANS = np.array([1e-4, 0.02, 0.3, 0.6, 0.95, 0.9999])
_POWER_LINKS = {0.0: "log", 0.5: "sqrt", 1.0: "identity"}


def read_family(given: Any) -> Family:
    """Take R text, such as "binomial(link='probit')", or a statsmodels family."""
    if isinstance(given, Family):
        return given
    if isinstance(given, str):
        return _parse_family(given)
    if getattr(given, "__module__", "") != f"{_STATSMODELS_PACKAGE}.family":
        raise DataError(
            f"family must be text such as 'binomial', or one of statsmodels' own families (no subclass), not {given!r}."
        )
    return _convert_statsmodels_family(given() if isinstance(given, type) else given)


def _convert_statsmodels_family(given: Any) -> Family:
    """Identify the link by its values, since parameters such as ``dbn`` and ``power`` change what a class computes."""
    name, parameters = type(given).__name__, {}
    if name == "NegativeBinomial":
        name, parameters = "negbin", {"theta": 1 / given.alpha}
    elif name == "Tweedie":
        parameters = {"p": given.var_power}
    default = create_family(find_family_class(name.replace("InverseG", "inverse.g")), **parameters)
    if not np.allclose(given.variance(_PROBE_MEANS), default.compute_variance(_PROBE_MEANS), rtol=1e-10, atol=0):
        raise DataError(f"family has a modified variance function; only that of {default.name} is supported.")
    if type(given.link).__module__ == f"{_STATSMODELS_PACKAGE}.links":
        predictors = given.link(_PROBE_MEANS)
        for link_name in default.link_names:
            if np.allclose(predictors, LINKS[link_name].transform(_PROBE_MEANS), rtol=1e-10, atol=0):
                return create_family(type(default), link_name, **parameters)
    raise DataError(
        f"The {default.name} family does not support this {type(given.link).__name__} link. Its links are "
        f"{format_list(default.link_names)}, given as text or by statsmodels' own classes."
    )


class FamilyText(str):
    """A family as R code, with its parameters, such as ``theta`` and ``p``, as attributes."""

    @classmethod
    def from_family(cls, family: Family) -> "FamilyText":
        text = cls(format_family(family))
        names = [*family.get_parameter_names(), *["p"] * hasattr(family, "p")]
        vars(text).update({name: getattr(family, name) for name in names})
        return text


def _format_value(value: Any) -> str:
    return f"c({', '.join(map(_format_value, value))})" if isinstance(value, tuple) else Constant(value).text


def format_family(family: Family) -> str:
    """Return a family as R code, without the arguments that have their defaults."""
    names = (
        name for name in family.get_parameter_names() if getattr(family, name) != getattr(type(family), name, None)
    )
    values = {name.replace("_", "."): getattr(family, name) for name in names}
    values |= {} if family.link.name == family.link_names[0] else {"link": family.link.name}
    arguments = ", ".join(f"{name} = {_format_value(value)}" for name, value in values.items())
    return f"{family.name}({arguments})" if arguments else family.name


@lru_cache(maxsize=64)
def _parse_family(text: str) -> Family:
    match parse_expression(text):
        case Name(name) | Constant(str(name)):
            return create_family(find_family_class(name))
        case Call(name, arguments, keywords):
            family_class = find_family_class(name)
            values = [_read_argument(node) for node in arguments]
            return create_family(family_class, **_match_arguments(family_class, keywords, values))
    raise DataError(f"""family must look like "binomial" or "binomial(link='probit')", not {text!r}.""")


def _read_argument(node: Node) -> Any:
    """Read a literal. Anything else, such as the link ``log`` or the variance ``mu^2``, stands for its own text."""
    match node:
        case Constant(value):
            return value
        case PrefixExpression("-", Constant(float(value))):
            return -value
        case Call("c", items):
            return tuple(map(_read_argument, items))
        case Call("power", (Constant(float(exponent)),)) if exponent in _POWER_LINKS:
            return _POWER_LINKS[exponent]
    return node.text.replace(" ", "")


def _match_arguments(family_class: type[Family], keywords: Sequence[str], values: list[Any]) -> dict[str, Any]:
    """Match by keyword and then by position."""
    names = family_class.get_parameter_names()
    names.insert(family_class.link_position, "link")
    keywords = [keyword and expand_prefix(keyword.replace(".", "_"), names) for keyword in keywords]
    unmatched = (name for name in names if name not in keywords)
    arguments = {keyword or next(unmatched, ""): value for keyword, value in zip(keywords, values, strict=True)}
    if len(arguments) < len(values) or not arguments.keys() <= set(names):
        raise DataError(f"The {family_class.name} family takes each of these arguments once: {format_list(names)}.")
    return arguments
