"""Which terms a scope allows to be added or dropped, respecting marginality, and the deviance after adding each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.exceptions import DataError
from rformula_nl.formula.terms import Formula, format_operand, parse_formula
from rformula_nl.formula.update import update_formula
from rformula_nl.inference import term_tests
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.tables import get_test_deviance
from rformula_nl.solvers.irls import solve_problem
from rformula_nl.solvers.problem import Problem
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.warnings import capture_warnings

# The text of each term, by the labels of its variables.
TermScope = dict[frozenset[str], str]


def list_terms(formula: Formula) -> TermScope:
    return {
        frozenset(term): ":".join(format_operand(formula.variables[label]) for label in term) for term in formula.terms
    }


def read_scope(scope: Any, result: TrainingResult) -> TermScope:
    """Take a fit, a list of terms, or a formula in which a dot stands for the fit's terms."""
    if isinstance(other := getattr(scope, "_result", None), TrainingResult):
        return list_terms(other.frame.formula)
    if isinstance(scope, Sequence) and not isinstance(scope, str) and all(isinstance(item, str) for item in scope):
        scope = " + ".join(scope) or "1"
    if not isinstance(scope, str):
        raise DataError(f"scope must be a formula such as '~ . + x', a list of terms or a fit, not {scope!r:.60}.")
    return list_terms(parse_formula(update_formula(result.frame.formula, scope if "~" in scope else f"~ {scope}")))


def find_term_indices(scope: TermScope, result: TrainingResult) -> list[int]:
    indices = {term.variables: index for index, term in enumerate(result.design.terms)}
    if unknown := [text for variables, text in scope.items() if variables not in indices]:
        raise DataError(f"scope names {format_list(unknown)}, which is not a term of the model.")
    return [indices[variables] for variables in scope]


def find_addable_terms(upper: TermScope, result: TrainingResult) -> TermScope:
    absent = upper.keys() - {term.variables for term in result.design.terms}
    return {key: text for key, text in upper.items() if key in absent and not any(other < key for other in absent)}


def update_on_same_rows(fit: Any, change: str) -> Any:
    """Refit on the rows of `fit`, even if the new terms would make more rows complete."""
    frame = fit._result.frame
    updated = fit.update(change, **({"subset": frame.rows} if frame.missing_count else {}))
    if (lost_count := len(frame) - len(updated._result.frame)) > 0:
        raise DataError(
            f"The terms of scope lack a value in {lost_count:,} of the fitted rows. "
            "Fit the model to data.dropna(subset=[...])."
        )
    return updated


def _refit_in_family(result: TrainingResult, reference: Problem) -> TrainingResult:
    """Deviances are comparable only at the same family parameters, so hold those of `reference` fixed, as R does."""
    problem = result.training.problem.replace_family(reference.family, reference.dispersion)
    irls_result = solve_problem(problem.increase_iteration_limit())
    training = replace(result.training, problem=problem, irls_result=irls_result)
    deviance = get_test_deviance(irls_result, "The model with all terms of scope")
    return replace(result, model=replace(result.model, deviance=deviance), training_data=training)


def build_addition_table(fit: Any, terms: TermScope, test: str | None, penalty_per_parameter: float) -> pd.DataFrame:
    """Fit the model with all `terms` once, and each candidate as a submodel of it."""
    with capture_warnings():  # Aliasing or separation in that model need not concern any candidate.
        full: TrainingResult = update_on_same_rows(fit, f"~ . + {' + '.join(terms.values())}")._result
    if full.design.has_penalized_smooths:
        raise DataError("scope has one of mgcv's smooths, whose smoothness is estimated. Use select=True instead.")
    result, indices = fit._result, find_term_indices(terms, full)
    if result.model.family.free_parameter_count:
        full = _refit_in_family(full, result.training.problem)
    blocks = [set(full.design.term_block_indices[index]) for index in indices]
    deletions = [
        term_tests.compute_deletion(full, frozenset(set().union(*blocks) - kept), "A candidate") for kept in blocks
    ]
    df, increases = np.transpose(deletions)
    labels = [full.design.terms[index].label for index in indices]
    df, changes = full.df_model - df - result.df_model, full.model.deviance + increases - result.model.deviance
    return term_tests.build_change_table(result, labels, df, changes, test, penalty_per_parameter, is_addition=True)
