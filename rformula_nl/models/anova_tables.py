"""Select and title the table that R gives for each kind of fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.exceptions import DataError
from rformula_nl.inference import anova
from rformula_nl.inference.comparison import (
    build_comparison_table,
    build_loess_comparison_table,
    build_wald_comparison_table,
)
from rformula_nl.inference.covariance import Covariance
from rformula_nl.inference.marginal_tests import build_marginal_table
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.smooth_tests import build_smooth_table
from rformula_nl.inference.tables import get_default_test, read_test_name
from rformula_nl.inference.term_tests import build_deletion_table, build_wald_table, find_droppable_terms
from rformula_nl.models import term_scopes
from rformula_nl.reporting.tables import AnovaTable, create_anova_table
from rformula_nl.utils.validation import match_choice_prefix


def build_term_anova(result: TrainingResult, test: str | None) -> AnovaTable:
    model, test = result.model, read_test_name(test)
    response = f"Response: {model.response_labels.response}"
    if model.conventions.uses_posterior_tests:
        heading, table = f"Approximate significance of terms\n\n{response}", _join_posterior_tests(result.covariance)
    elif model.design.has_fixed_smooths:
        heading, table = "Anova for Nonparametric Effects", anova.build_nonparametric_table(result)
    elif model.conventions.is_least_squares_report:
        heading, table = f"Analysis of Variance Table\n\n{response}", anova.build_variance_table(result)
    elif not result.covariance.is_model_based:
        heading = f"Terms added sequentially (first to last)\n\n{response}"
        table = anova.build_sequential_wald_table(result.covariance)
    else:
        family = f"Model: {model.family.label}, link: {model.family.link.name}"
        heading = f"Analysis of Deviance Table\n\n{family}\n{response}\nTerms added sequentially (first to last)\n"
        table = anova.build_deviance_table(result, test or get_default_test(model))
    return create_anova_table(heading + format_covariance_note(result.covariance), table)


def build_comparison_anova(results: Sequence[TrainingResult], test: str | None) -> AnovaTable:
    models = [result.model for result in results]
    leading = next((model for model in models if model.conventions.uses_posterior_tests), models[0])
    test = read_test_name(test) or leading.conventions.default_comparison_test or get_default_test(leading)
    formulas = "\n".join(f"Model {number}: {model.formula_text}" for number, model in enumerate(models, 1))
    if not all(result.covariance.is_model_based for result in results):
        heading = f"Comparison of nested models\n\n{formulas}{format_covariance_note(results[0].covariance)}"
        return create_anova_table(heading, build_wald_comparison_table(results))
    subject = "Variance" if models[0].conventions.is_least_squares_report else "Deviance"
    return create_anova_table(f"Analysis of {subject} Table\n\n{formulas}", build_comparison_table(results, test))


def build_loess_anova(results: Sequence[Any], test: str | None) -> AnovaTable:
    match_choice_prefix("test", test, (None, "F"))
    models = "\n".join(
        f"Model {number}: {result.formula_text}, span = {result.settings.span:g}, degree = {result.settings.degree}"
        for number, result in enumerate(results, 1)
    )
    return create_anova_table(f"Analysis of Variance Table\n\n{models}", build_loess_comparison_table(results))


def build_marginal_anova(result: TrainingResult, test_type: int, test: str | None) -> AnovaTable:
    test = match_choice_prefix("test", test, (None, "F", "Chisq", "LRT", "Wald"))
    heading = f"Anova Table (Type {'I' * test_type} tests)\n\nResponse: {result.model.response_labels.response}"
    table = build_marginal_table(result, test_type, test)
    return create_anova_table(heading + format_covariance_note(result.covariance), table)


def build_addition_anova(fit: Any, scope: Any, test: str | None, k: float) -> AnovaTable:
    result, test = fit._result, read_test_name(test)
    if result.design.has_penalized_smooths:
        raise DataError("Adding a term would change the smoothness of the others. Compare AIC, or use select=True.")
    if test and not result.covariance.is_model_based:
        raise DataError("The tests of add1() cannot use cov= or cluster=. Use rf.anova(fit, fit.update('~ . + x')).")
    if not (terms := term_scopes.find_addable_terms(term_scopes.read_scope(scope, result), result)):
        raise DataError("scope has no term that could be added to the model.")
    heading = f"Single term additions\n\nModel:\n{result.model.formula_text}"
    return create_anova_table(heading, term_scopes.build_addition_table(fit, terms, test, k))


def build_deletion_anova(result: TrainingResult, test: str | None, scope: Any, k: float) -> AnovaTable:
    if result.design.has_penalized_smooths:
        raise DataError("Dropping a term would change the smoothness of the others. Use anova(), or compare AIC.")
    heading, test = f"Single term deletions\n\nModel:\n{result.model.formula_text}", read_test_name(test)
    indices = find_droppable_terms(result.design)
    if scope is not None:
        indices = term_scopes.find_term_indices(term_scopes.read_scope(scope, result), result)
    if result.covariance.is_model_based:
        return create_anova_table(heading, build_deletion_table(result, test, indices, k))
    if result.model.is_penalized:
        raise DataError("drop1() of a fit with smooths cannot use cov= or cluster=. Use summary() or anova().")
    table = build_wald_table(result.covariance, indices)
    return create_anova_table(heading + format_covariance_note(result.covariance), table)


def format_covariance_note(covariance: Covariance) -> str:
    """Return the last line of a table's heading."""
    return "" if covariance.is_model_based else f"\nWald tests, with {covariance.description}"


def _join_posterior_tests(covariance: Covariance) -> pd.DataFrame:
    smooths = build_smooth_table(covariance)
    parametric = build_wald_table(covariance, list(range(len(covariance.model.design.terms))))
    values = np.vstack([parametric.to_numpy()[:, [0, 0, 1, 2]], smooths.to_numpy()])
    return pd.DataFrame(values, [*parametric.index, *smooths.index], smooths.columns)
