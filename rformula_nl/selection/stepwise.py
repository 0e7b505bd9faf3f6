"""Stepwise selection of terms by AIC: R's `step`. Reference: Venables and Ripley (2002), section 6.8."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.exceptions import DataError
from rformula_nl.inference import term_tests
from rformula_nl.models import term_scopes
from rformula_nl.models.fit import Fit
from rformula_nl.models.term_scopes import TermScope
from rformula_nl.reporting.tables import create_anova_table
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import match_choice_prefix, validate_closed_interval, validate_integer

# A step must lower the criterion by more than rounding error.
_MIN_IMPROVEMENT = 1e-7


@enter_numeric_context()
def step(
    fit: Fit, scope: Any = None, *, direction: str | None = None, k: float = 2, steps: int = 1000, trace: bool = True
) -> Fit:
    """Add or drop one term at a time for as long as that lowers AIC, as R's ``step`` does.

    A term is added only after the terms that it contains, and dropped only before them. All models have the rows of
    `fit`. The tests of the chosen model take no account of the search.

    Parameters
    ----------
    fit : Fit
        The model to start from.
    scope : str, Fit or dict, optional
        The largest model, as a formula in which a dot stands for the terms of `fit`; by default `fit` itself. A dict
        has this as ``"upper"``, and the terms that must stay as ``"lower"``.
    direction : {"both", "backward", "forward"}, optional
        By default both with a `scope`, and backward without one.
    k : float
        The penalty for each parameter: 2 for AIC, or ``log(n)`` for BIC.
    steps : int
        The maximum number of steps.
    trace : bool
        Whether to print the candidates of each step.

    Returns
    -------
    Fit

    Examples
    --------
    >>> rf.step(rf.lm("wage ~ 1", wage), "~ age + year + education", trace=False).formula
    'wage ~ education + age + year'
    """
    if not isinstance(fit, Fit) or fit._result.design.has_penalized_smooths:
        raise DataError(
            "step() takes a fit by lm(), glm() or gam() without mgcv's smooths. For those, use select=True."
        )
    direction = direction or ("backward" if scope is None else "both")
    direction, k = (
        match_choice_prefix("direction", direction, ("both", "backward", "forward")),
        validate_closed_interval("k", k, 0),
    )
    lower, upper = _read_bounds(scope, fit)
    if not math.isfinite(criterion := term_tests.compute_step_criterion(fit._result, k)):
        raise DataError(
            "The model has no finite AIC, as for a quasi family or an exact fit, so step() cannot compare it."
        )
    for number in range(validate_integer("steps", steps, 0)):
        table, changes = _list_candidates(fit, lower, upper, direction, k)
        if trace:
            heading = f"{'Step' if number else 'Start'}:  AIC={criterion:.2f}\n{fit.formula}\n"
            print(create_anova_table(heading, table.sort_values("AIC", kind="stable")), end="\n\n")
        # An aliased term has no effect on the criterion, and is dropped first.
        values, labels = table.to_numpy(), table.index.tolist()
        aliased = np.flatnonzero(values[:, 0] == 0)
        if (best := labels[aliased[-1] if len(aliased) else np.nanargmin(values[:, -1])]) not in changes:
            break
        candidate = term_scopes.update_on_same_rows(fit, f"~ . {changes[best]}")
        if (value := term_tests.compute_step_criterion(candidate._result, k)) > criterion + _MIN_IMPROVEMENT:
            break
        fit, criterion = candidate, value
    return fit


def _read_bounds(scope: Any, fit: Fit) -> tuple[TermScope, TermScope]:
    bounds = scope if isinstance(scope, Mapping) else {"upper": scope}
    if unknown := bounds.keys() - {"lower", "upper"}:
        raise DataError(f"scope takes the keys 'lower' and 'upper', not {unknown.pop()!r}.")
    current = term_scopes.list_terms(fit._result.frame.formula)
    lower = {} if bounds.get("lower") is None else term_scopes.read_scope(bounds["lower"], fit._result)
    upper = current if bounds.get("upper") is None else term_scopes.read_scope(bounds["upper"], fit._result)
    term_scopes.find_term_indices(lower, fit._result)
    return lower, upper


def _list_candidates(
    fit: Fit, lower: TermScope, upper: TermScope, direction: str, k: float
) -> tuple[pd.DataFrame, dict[Any, str]]:
    """Return the table of the fit and its neighbours, and the change of formula for each neighbour's label."""
    result, terms = fit._result, fit._result.design.terms
    texts = term_scopes.list_terms(result.frame.formula)
    indices = [] if direction == "forward" else term_tests.find_droppable_terms(result.design)
    indices = [index for index in indices if terms[index].variables not in lower]
    table = term_tests.build_deletion_table(result, None, indices, k)
    changes = {f"- {terms[index].label}": f"- {texts[terms[index].variables]}" for index in indices}
    if direction != "backward" and (addable := term_scopes.find_addable_terms(upper, result)):
        additions = term_scopes.build_addition_table(fit, addable, None, k).iloc[1:]
        changes |= {f"+ {label}": f"+ {text}" for label, text in zip(additions.index, addable.values(), strict=True)}
        table = pd.concat([table, additions])
        table.index = build_index(["<none>", *changes])
        return table[(table["Df"] != 0) | ~table.index.str.startswith("+")], changes
    table.index = build_index(["<none>", *changes])
    return table, changes
