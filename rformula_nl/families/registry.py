"""Create a family from its name, its link's name and its parameters."""

from dataclasses import MISSING, fields
from typing import Any

from rformula_nl.exceptions import DataError
from rformula_nl.families import exponential, negative_binomial, non_exponential, quasi, tweedie  # noqa: F401 - this registers them
from rformula_nl.families.base import FAMILIES, Family
from rformula_nl.families.links import LINKS
from rformula_nl.utils.messages import format_list, format_suggestion
from rformula_nl.utils.validation import expand_prefix

# mgcv's families that need other kinds of response, or several linear predictors.
_UNSUPPORTED_NAMES = (
    "ocat cox.ph cox.pht ziP ziplss gaulss gammals gevlss gumbls shash twlss multinom mvn cnorm".split()
)


def find_family_class(name: str) -> type[Family]:
    """Return the family whose name starts with `name`, in any letter case."""
    if name in _UNSUPPORTED_NAMES:
        raise DataError(f"mgcv's {name} family is not supported. Supported: {format_list(FAMILIES, 20)}.")
    classes = {key.lower(): value for key, value in FAMILIES.items()}
    if (family_class := classes.get(expand_prefix(name.lower(), classes))) is None:
        raise DataError(
            f"There is no family {name!r}.{format_suggestion(name, FAMILIES)} Known: {format_list(FAMILIES, 20)}."
        )
    return family_class


def create_family(family_class: type[Family], link: Any = None, **parameters: Any) -> Family:
    name, link_names = family_class.name, family_class.link_names
    if isinstance(link, str) and link not in LINKS:  # "log" is a link of its own, and no abbreviation of "logit".
        link = expand_prefix(link, link_names)
    if link is not None and link not in link_names:
        raise DataError(f"The {name} family has no link {link!r}. Its links are {format_list(link_names)}.")
    for field in fields(family_class)[1:]:
        if field.default is MISSING and field.name not in parameters:
            raise DataError(f"The {name} family needs the argument {field.name}, as in {name}({field.name} = 2).")
    return family_class(LINKS[link or link_names[0]], **parameters)
