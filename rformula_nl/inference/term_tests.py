"""Tests of each term given all the others: by deleting it, as R's drop1 does, or by Wald's statistic."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from rformula_nl.design.design import Design
from rformula_nl.inference.coefficients import compute_column_test, compute_wald_statistic
from rformula_nl.inference.covariance import Covariance
from rformula_nl.inference.distributions import compute_f_tail
from rformula_nl.inference.information_criteria import compute_information_criterion
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.tables import build_table, compute_wald_columns, get_test_deviance, warn_if_f_is_unsuitable
from rformula_nl.solvers.irls import solve_problem
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.progress import track_progress

# A term whose deletion frees fewer degrees of freedom than this is aliased, and has no test.
_MIN_TESTED_DF = 1e-4


def find_droppable_terms(design: Design) -> list[int]:
    """Return the indices of the terms that no other term contains."""
    interactions = [term.variables for term in design.terms if len(term.variables) > 1]
    return [
        index for index, term in enumerate(design.terms) if not any(term.variables < other for other in interactions)
    ]


def compute_deletion(result: TrainingResult, blocks: Collection[int], label: str) -> tuple[float, float]:
    """Return the df that deleting some blocks frees, and the increase in deviance. `label` names the submodel."""
    model = result.model
    if model.is_least_squares and not model.has_aliased_columns:
        columns = model.find_named_columns(sorted(blocks))
        increase = compute_wald_statistic(
            model.coefficients[columns], model.solution.factorization.r11_inverse[columns]
        )
        return len(columns), increase if len(columns) else 0.0
    other_blocks = [index for index in range(len(model.design.blocks)) if index not in blocks]
    refit = solve_problem(result.training.problem.select_blocks(other_blocks))
    return model.df_model - refit.solution.block_df.sum(), get_test_deviance(refit, label) - model.deviance


def compute_step_criterion(result: TrainingResult, penalty_per_parameter: float) -> float:
    """Return R's ``extractAIC``, which for a linear model omits a constant."""
    model, count = result.model, result.model.observation_count
    if model.conventions.is_least_squares_report:
        return float(count * np.log(model.deviance / count) + penalty_per_parameter * model.df_model)
    # For glm_nb, R counts theta in AIC() but not here.
    omitted_count = 0 if model.conventions.uses_posterior_tests else model.family.free_parameter_count
    return compute_information_criterion(result) + (penalty_per_parameter - 2) * model.df_model - 2 * omitted_count


def build_deletion_table(
    result: TrainingResult, test: str | None, term_indices: list[int], penalty_per_parameter: float | None
) -> pd.DataFrame:
    """Delete each of the terms in turn."""
    design, labels = result.design, [result.design.terms[index].label for index in term_indices]
    deletions = [
        compute_deletion(result, design.term_block_indices[index], f"The model without {design.terms[index].label}")
        for index in track_progress(term_indices, "Dropping terms")
    ]
    df, increases = np.reshape(deletions, (-1, 2)).T
    return build_change_table(result, labels, df, increases, test, penalty_per_parameter, is_addition=False)


def build_change_table(
    result: TrainingResult,
    labels: Sequence[str],
    df: Array,
    changes: Array,
    test: str | None,
    penalty_per_parameter: float | None,
    *,
    is_addition: bool,
) -> pd.DataFrame:
    """Compare the fit with models that differ from it by `df` columns, and by `changes` in deviance.

    Without a `penalty_per_parameter`, the table has no AIC, and is that of a generalized model.
    """
    model, sign = result.model, -1 if is_addition else 1
    df, changes = np.append(np.nan, df), np.append(0.0, changes)
    if not model.convergence.has_minimal_deviance:
        changes[1:] = get_test_deviance(result.training.irls_result, "The fit")
    deviance, count = model.deviance, model.observation_count
    # Twice the decrease in log-likelihood; for Gaussian errors, with the dispersion profiled out.
    ratios = count * np.log1p(changes / deviance) if model.family.is_gaussian else changes / model.dispersion
    is_linear = model.conventions.is_least_squares_report and penalty_per_parameter is not None
    columns = {"Df": df, "Deviance": deviance + changes}
    if is_linear:
        columns = {"Df": df, "Sum of Sq": _clip_changes(sign * changes), "RSS": deviance + changes}
    if penalty_per_parameter is not None and not math.isnan(
        aic := compute_step_criterion(result, penalty_per_parameter)
    ):
        columns["AIC"] = aic + ratios - sign * penalty_per_parameter * np.nan_to_num(df)
    tested_df = np.where(df > _MIN_TESTED_DF, df, np.nan)
    if test == "F":
        warn_if_f_is_unsuitable(model)
        larger_deviance, larger_df = deviance + changes * is_addition, model.df_residual - tested_df * is_addition
        statistics = _clip_changes(sign * changes) / tested_df / (larger_deviance / larger_df)
        columns |= {"F value": statistics, "Pr(>F)": fdtrc(tested_df, larger_df, statistics)}
    elif test:
        statistics = _clip_changes(sign * ratios)
        columns |= {} if is_linear else {"scaled dev." if model.family.estimates_dispersion else "LRT": statistics}
        columns["Pr(>Chi)"] = compute_f_tail(statistics / tested_df, tested_df, math.inf)
    return build_table(columns, ["<none>", *labels])


def _clip_changes(changes: Array) -> Array:
    """Return NaN for the first row, which is the fit itself, and 0 for changes that rounding made negative."""
    return np.append(np.nan, np.maximum(changes[1:], 0))


def build_wald_table(covariance: Covariance, term_indices: list[int]) -> pd.DataFrame:
    """Test those of the given terms that are parametric."""
    model, design = covariance.model, covariance.model.design
    indices = [index for index in term_indices if design.terms[index].is_parametric]
    columns = (model.find_named_columns(design.term_block_indices[index]) for index in indices)
    tests = [compute_column_test(model, covariance.coefficient_root, term_columns) for term_columns in columns]
    statistics, df = np.reshape(tests, (-1, 2)).T
    return build_table(compute_wald_columns(statistics, df, covariance.df), [design.terms[j].label for j in indices])
