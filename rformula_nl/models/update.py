"""The arguments and the variables with which `Fit.update` fits again."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rformula_nl.estimation.spec import ARGUMENTS, ModelSpec
from rformula_nl.expressions.environment import MISSING, find_identifiers, get_caller_variables, resolve_name
from rformula_nl.formula.parser import parse_expression
from rformula_nl.formula.update import update_formula
from rformula_nl.inference.result import TrainingResult
from rformula_nl.models.signatures import check_argument_names


def update_spec(result: TrainingResult, formula: str | None, changes: dict[str, Any], *, has_env: bool) -> ModelSpec:
    check_argument_names("update", changes, ["data", *ARGUMENTS])
    spec, old_formula = result.training.spec, result.frame.formula
    if result.design.has_penalized_smooths:  # A bare s(x) stays mgcv's, whichever terms are removed.
        changes = {"method": result.model.method} | changes
    if "family" in changes and result.model.conventions.is_least_squares_report:
        changes = {"function_name": "glm"} | changes
    if formula is not None:  # Starting values belong to the old formula's coefficients.
        changes = {"start": None} | changes
    changes = changes | {"has_inherited_contrasts": "contrasts" not in changes}
    text = old_formula.source if formula is None else update_formula(old_formula, formula)
    return replace(spec, formula=text, has_explicit_env=spec.has_explicit_env or has_env, **changes)


def update_variables(
    captured: Mapping[str, Any],
    spec: ModelSpec,
    formula: str | None,
    changes: dict[str, Any],
    env: Mapping[str, Any] | None,
) -> Mapping[str, Any]:
    """Keep the `captured` value of each variable, unless `env`, `formula` or a change names it."""
    current = dict(env or {}) if spec.has_explicit_env else get_caller_variables(None)
    texts = [formula, *(getattr(spec, name) for name in changes if name in ARGUMENTS and ARGUMENTS[name].is_per_row)]
    changed_names = find_identifiers(parse_expression(text) for text in texts if isinstance(text, str))
    retained = {
        name: value
        for name, value in captured.items()
        if (name not in changed_names and env is None) or resolve_name(current, name) is MISSING
    }
    return ChainMap(retained, current)  # type: ignore[arg-type]
