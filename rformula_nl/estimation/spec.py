"""The arguments of a model.

Each field that `declare_argument` creates is a keyword of `glm`, `gam` and `Fit.update`, and of `lm` unless it is only
for generalized models. Its default, validation, help text and appearance in the printed call are all declared here.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple

from rformula_nl.data.columns import read_numbers
from rformula_nl.design.frame import ModelFrame, build_frame, quote_column_name, to_table
from rformula_nl.estimation.family_argument import format_family, read_family
from rformula_nl.exceptions import DataError
from rformula_nl.families.base import Family
from rformula_nl.formula.ast import quote_name
from rformula_nl.solvers.criteria import METHODS
from rformula_nl.solvers.problem import SolverOptions
from rformula_nl.terms.margin_specs import read_knots_argument
from rformula_nl.terms.smooth_set import SmoothOptions
from rformula_nl.terms.smoothing_parameters import read_sp
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.validation import (
    match_choice_prefix,
    validate_closed_interval,
    validate_flags,
    validate_integer,
    validate_open_interval,
)

_NA_ACTIONS = ("na.omit", "na.exclude", "na.fail")
SANDWICH_KINDS = ("HC0", "HC1", "HC2", "HC3")


class Argument(NamedTuple):
    """`validate` returns the value to store. `format` returns what the printed call shows, or None."""

    default: Any
    type_text: str
    description: str
    validate: Callable[[Any], Any]
    format: Callable[[Any], Any] | None = None
    is_linear_argument: bool = False
    # Whether it can be a column name or an R expression.
    is_per_row: bool = False
    # Whether giving it makes a bare s(x) mgcv's.
    implies_mgcv: bool = False


def declare_argument(default: Any, *details: Any, **properties: Any) -> Any:
    return field(default=default, metadata={"argument": Argument(default, *details, **properties)})


def _declare_row_argument(description: str) -> Any:
    return declare_argument(
        None, "str or array_like", description, copy.copy, _format_values, is_linear_argument=True, is_per_row=True
    )


def _format_values(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else "<values>"


def _validate_select(value: Any) -> bool:
    validate_flags(select=value)
    return bool(value)


@dataclass(kw_only=True)
class ModelSpec:
    """A call of `function_name`. If it `has_explicit_env`, it never reads the caller's variables."""

    function_name: str
    formula: str
    data: Any = None
    has_explicit_env: bool = False
    # Whether `contrasts` come from the fit that is being updated, and so can name a factor that was removed.
    has_inherited_contrasts: bool = False
    family: Any = declare_argument(
        "gaussian",
        "str or statsmodels family",
        "A family of R or mgcv, such as binomial, poisson, Gamma, nb or tw, with any arguments, as in "
        "``\"binomial(link='probit')\"``.",
        read_family,
        lambda family: None if family.is_linear else format_family(family),
    )
    subset: Any = _declare_row_argument('A condition in R, such as ``"year < 2005"``; a mask; or row indices from 0.')
    weights: Any = _declare_row_argument("A column name, an R expression, an array, or a Series, aligned by its index.")
    offset: Any = _declare_row_argument("A term with coefficient 1, given in any of the forms of `weights`.")
    contrasts: Mapping[str, Any] | None = declare_argument(
        None,
        "dict",
        'For any factor, a name such as ``"contr.sum"``, or a matrix with a row for each level.',
        copy.deepcopy,
        is_linear_argument=True,
    )
    cov: str | None = declare_argument(
        None,
        "{" + ", ".join(map(repr, SANDWICH_KINDS)) + "}",
        "A sandwich covariance for every table, interval and band, which holds even if the variance is misspecified.",
        partial(match_choice_prefix, "cov", choices=SANDWICH_KINDS),
        '"{}"'.format,
        is_linear_argument=True,
    )
    cluster: Any = _declare_row_argument(
        "A column name or labels, for a sandwich covariance that allows any dependence among the rows of a cluster."
    )
    method: str | None = declare_argument(
        None,
        "{" + ", ".join(map(repr, METHODS)) + "}",
        "The criterion for the smoothing parameters of mgcv's terms. Giving it makes a bare ``s(x)`` one of them.",
        partial(match_choice_prefix, "method", choices=list(METHODS)),
        '"{}"'.format,
        implies_mgcv=True,
    )
    gamma: float | None = declare_argument(
        None,
        "float",
        "A factor by which the criterion inflates the degrees of freedom. Above 1, fits are smoother.",
        lambda value: validate_open_interval("gamma", value, 0),
        _format_values,
        implies_mgcv=True,
    )
    scale: float | None = declare_argument(
        None,
        "float",
        "The dispersion, if positive. If negative, it is estimated even for a binomial or Poisson model.",
        lambda value: validate_closed_interval("scale", value),
        _format_values,
        implies_mgcv=True,
    )
    start: Any = declare_argument(
        None, "array_like", "Starting values for the coefficients.", lambda value: read_numbers(value, "start")
    )
    na_action: str | None = declare_argument(
        None,
        '{"na.omit", "na.exclude", "na.fail"}',
        "Whether incomplete rows are dropped, or are an error. Results keep the labels of the rows that were fitted.",
        lambda value: match_choice_prefix("na_action", f"na.{value}".replace("na.na.", "na."), _NA_ACTIONS),
        is_linear_argument=True,
    )
    select: bool | None = declare_argument(
        None,
        "bool",
        "Whether to penalize the null space of each of mgcv's terms too, so that a term can shrink to zero.",
        _validate_select,
        lambda value: "TRUE" if value else None,
        implies_mgcv=True,
    )
    knots: Mapping[str, Any] | None = declare_argument(
        None,
        "dict",
        "The knots of mgcv's terms, by variable. Two values are the ends of a cyclic basis or a P-spline.",
        read_knots_argument,
        _format_values,
        implies_mgcv=True,
    )
    sp: Any = declare_argument(
        None,
        "array_like",
        "A value for each smoothing parameter of mgcv's terms, in the units of `Fit.sp`. A negative one is estimated.",
        read_sp,
        _format_values,
        implies_mgcv=True,
    )
    epsilon: float = declare_argument(
        1e-8,
        "float",
        "The relative change in deviance at which the iterations stop.",
        lambda value: validate_open_interval("epsilon", value, 0, 1),
    )
    maxit: int | None = declare_argument(
        None,
        "int",
        "The maximum number of iterations; by default 25, or 200 where smoothing parameters are estimated.",
        partial(validate_integer, "maxit"),
    )

    def __post_init__(self) -> None:
        self.data = to_table(self.data)
        for name, argument in ARGUMENTS.items():
            if (value := getattr(self, name)) is not None or argument.default is not None:
                value = argument.validate(value)
                setattr(self, name, quote_column_name(value, self.data) if argument.is_per_row else value)

    @property
    def prefers_mgcv(self) -> bool:
        return self.family.implies_mgcv or any(getattr(self, name) is not None for name in _MGCV_ARGUMENT_NAMES)

    @property
    def smooth_options(self) -> SmoothOptions:
        return SmoothOptions(self.select, self.knots, self.sp)

    def build_frame(self, variables: Mapping[str, Any]) -> ModelFrame:
        """Evaluate the formula on the data and the caller's `variables`."""
        frame = build_frame(self.formula, self.data, variables, self.subset, self.weights, self.offset, self.cluster)
        if frame.missing_count and self.na_action == "na.fail":
            raise DataError(f"na_action is 'na.fail', and {format_count(frame.missing_count, 'row')} lack a value.")
        return frame

    def select_contrasts(self, frame: ModelFrame) -> Mapping[str, Any] | None:
        """Return `contrasts`, without any inherited entry for a factor that `frame` lacks."""
        if not (self.has_inherited_contrasts and self.contrasts):
            return self.contrasts
        labels = frame.variables.keys()
        return {key: value for key, value in self.contrasts.items() if key in labels or quote_name(str(key)) in labels}

    def build_family(self) -> Family:
        """Return the family under `scale`. A true likelihood cannot have another dispersion than its own."""
        family = self.family
        if not self.scale:
            return family
        is_likelihood = METHODS[self.build_solver_options().method][0].is_likelihood
        if is_likelihood and not family.has_dispersion and self.scale != 1:
            remedy = f"family='{family.quasi_family_name}'" if family.quasi_family_name else "another family"
            raise DataError(f"Under REML or ML, the {family.name} family has scale 1. Use {remedy}.")
        return replace(family, scale=self.scale)

    def build_solver_options(self) -> SolverOptions:
        options = SolverOptions(**{name: value for name in _OPTION_NAMES if (value := getattr(self, name)) is not None})
        needs_reml = self.family.requires_likelihood and not METHODS[options.method][0].is_likelihood
        return replace(options, method="REML") if needs_reml else options

    def format_call(self, formula_text: str) -> str:
        """Return the call as R prints it, with a placeholder for each array."""
        values = {name: getattr(self, name) for name in ARGUMENTS}
        shown = {
            name: write(value)
            for name, value in values.items()
            if value is not None and (write := ARGUMENTS[name].format)
        }
        arguments = "".join(f", {name} = {text}" for name, text in shown.items() if text is not None)
        return f"{self.function_name}(formula = {formula_text}{arguments})"


ARGUMENTS: dict[str, Argument] = {item.name: item.metadata["argument"] for item in fields(ModelSpec) if item.metadata}
_MGCV_ARGUMENT_NAMES = [name for name, argument in ARGUMENTS.items() if argument.implies_mgcv]
_OPTION_NAMES = [option.name for option in fields(SolverOptions)]
