"""Analysis of variance and of deviance across nested fits."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.exceptions import DataError
from rformula_nl.families.exponential import LEAST_SQUARES
from rformula_nl.families.quasi import Quasi
from rformula_nl.inference.coefficients import compute_wald_statistic
from rformula_nl.inference.distributions import compute_f_tail
from rformula_nl.inference.information_criteria import compute_test_df
from rformula_nl.inference.loess_result import LoessResult
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.tables import build_table, compute_test_columns, compute_wald_columns, get_test_deviance
from rformula_nl.solvers.problem import Problem
from rformula_nl.solvers.system import factorize_system
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.warnings import emit_warning

_MIN_SAMPLE_ROWS = 1000
# The residual sum of squares, of a response of unit norm, below which it lies in a model's column space.
_NESTING_TOLERANCE = 1e-9
_SAME_ROWS_REMEDY = "Fit them to the same rows, for instance to data.dropna(subset=[...])."


def build_comparison_table(results: Sequence[TrainingResult], test: str) -> pd.DataFrame:
    """Test each fit against the one before it, with the dispersion of the largest."""
    for number, pair in enumerate(itertools.pairwise(results), 1):
        _check_comparable(*pair, f"Models {number} and {number + 1}")
        if not _is_nested(*sorted(pair, key=_count_parameters)):
            emit_warning(
                f"Models {number} and {number + 1} are not nested, so the test between them is not valid. "
                "Compare them by AIC or by cross-validation."
            )
    residual_df = np.array(
        [result.model.observation_count - compute_test_df(result) for result in results], dtype=float
    )
    families = [result.model.family for result in results]
    if any(family.free_parameter_count or family.label != families[0].label for family in families):
        return _compare_likelihoods(results, residual_df)
    deviances = _get_test_deviances(results)
    df, decreases = (np.append(np.nan, -np.diff(values)) for values in (residual_df, deviances))
    if results[0].model.conventions.is_least_squares_report:
        columns = {"Res.Df": residual_df, "RSS": deviances, "Df": df, "Sum of Sq": decreases}
    else:
        columns = {"Resid. Df": residual_df, "Resid. Dev": deviances, "Df": df, "Deviance": decreases}
    tests = compute_test_columns(test, decreases, df, results[int(residual_df.argmin())].model, residual_df.min())
    return build_table(columns | tests, range(1, len(results) + 1))


def _get_test_deviances(results: Sequence[TrainingResult]) -> Array:
    numbered = enumerate((result.training.irls_result for result in results), 1)
    return np.array([get_test_deviance(irls_result, f"Model {number}") for number, irls_result in numbered])


def _compare_likelihoods(results: Sequence[TrainingResult], residual_df: Array) -> pd.DataFrame:
    """Deviances under different parameters of a family are not comparable, so -2 log-likelihood replaces them."""
    deviances = np.array([-2 * result.log_likelihood for result in results])
    deviances[np.isnan(_get_test_deviances(results))] = np.nan
    counts = np.array([result.model.family.free_parameter_count for result in results])
    df, statistics = (np.append(np.nan, -np.diff(values)) for values in (residual_df - counts, deviances))
    p_values = compute_f_tail(np.where(statistics * df > 0, statistics / df, np.nan), np.abs(df), math.inf)
    if results[0].training.spec.function_name == "glm_nb":
        columns: dict[str, Any] = {
            "theta": [vars(result.model.family)["theta"] for result in results],
            "Resid. df": residual_df,
        }
        columns |= {"2 x log-lik.": -deviances, "df": df, "LR stat.": statistics, "Pr(Chi)": p_values}
    else:
        columns = {
            "Resid. Df": residual_df,
            "Resid. Dev": deviances,
            "Df": df,
            "Deviance": statistics,
            "Pr(>Chi)": p_values,
        }
    return build_table(columns, range(1, len(results) + 1))


def build_loess_comparison_table(results: Sequence[LoessResult]) -> pd.DataFrame:
    """Test each local regression against the one before it, on the change in n - 2 tr(L) + tr(L'L)."""
    first = results[0].response
    for number, response in enumerate((result.response for result in results[1:]), 2):
        if not (np.array_equal(first.y, response.y) and np.array_equal(first.weights, response.weights)):  # type: ignore[arg-type]
            raise DataError(f"Models 1 and {number} differ in their response, rows or weights. {_SAME_ROWS_REMEDY}")
    enp, sigma, residual_df = np.array([(result.enp, result.sigma, result.df_residual) for result in results]).T
    rss, largest = sigma**2 * residual_df, residual_df.argmin()
    df, changes = (np.append(np.nan, np.abs(np.diff(values))) for values in (residual_df, rss))
    ratios = changes / df / sigma[largest] ** 2
    columns = {"ENP": enp, "RSS": rss, "F-value": ratios, "Pr(>F)": compute_f_tail(ratios, df, residual_df[largest])}
    return build_table(columns, range(1, len(results) + 1))


def build_wald_comparison_table(results: Sequence[TrainingResult]) -> pd.DataFrame:
    """Test each fit against the one before it, under the covariance of the larger of the two."""
    tests = [(np.nan, np.nan)]
    for number, pair in enumerate(itertools.pairwise(results), 1):
        subject, (smaller, larger) = f"Models {number} and {number + 1}", sorted(pair, key=lambda r: r.df_model)
        _check_comparable(*pair, subject)
        _check_wald_comparable(smaller, larger, subject)
        tests.append((_compute_nested_wald_statistic(smaller, larger), larger.df_model - smaller.df_model))
    statistics, df = np.array(tests).T
    residual_df = np.array([result.model.df_residual for result in results])
    df_denominator = results[int(residual_df.argmin())].covariance.df
    columns = {"Res.Df": residual_df} | compute_wald_columns(statistics, df, df_denominator)
    return build_table(columns, range(1, len(results) + 1))


def _check_wald_comparable(smaller: TrainingResult, larger: TrainingResult, subject: str) -> None:
    clusters: list[Any] = [result.frame.clusters for result in (smaller, larger)]
    if smaller.covariance.description != larger.covariance.description or not np.array_equal(*clusters):
        raise DataError(f"{subject} have different covariances. Give both the same cov= and cluster=.")
    if smaller.model.is_penalized or larger.model.is_penalized:
        raise DataError(f"{subject} have smooths, whose comparison cannot use cov= or cluster=. Use fit.anova().")
    offsets: list[Any] = [result.training.problem.offset for result in (smaller, larger)]
    if not (np.array_equal(*offsets) and _is_nested(smaller, larger)):
        raise DataError(f"{subject} must be nested and have the same offset, for a Wald test under cov= or cluster=.")


def _compute_nested_wald_statistic(smaller: TrainingResult, larger: TrainingResult) -> float:
    """Test the larger model's orthogonal effects outside the column space of the smaller."""
    weights, solution = larger.training.working_weights, larger.model.solution
    (inner, inner_root), (outer, outer_root) = (
        (
            result.training.problem.matrix,
            np.asarray(result.model.solution.to_raw(result.model.solution.covariance_root)),
        )
        for result in (smaller, larger)
    )

    def compute_block_products(rows: slice) -> Array:
        inner_columns = inner.select_rows(np.arange(rows.start, rows.stop)).multiply_coefficients(inner_root)
        return outer.multiply_block(rows, outer_root).T * weights[rows] @ inner_columns

    products = sum(outer.map_blocks(compute_block_products), np.zeros((1, 1)))
    restrictions = np.linalg.svd(products)[0][:, inner_root.shape[1] :].T
    effect_root = solution.factorization.r11 @ larger.covariance.root[solution.factorization.independent_indices]
    return compute_wald_statistic(restrictions @ solution.effects, restrictions @ effect_root)


def _check_comparable(first_result: TrainingResult, second_result: TrainingResult, subject: str) -> None:
    first, second = first_result.training.problem, second_result.training.problem
    if len(first.y) != len(second.y):
        raise DataError(f"{subject} are fitted to {len(first.y):,} and {len(second.y):,} rows. {_SAME_ROWS_REMEDY}")
    if not np.array_equal(first.y, second.y):
        labels = [result.model.response_labels.response for result in (first_result, second_result)]
        if labels[0] != labels[1]:
            raise DataError(f"{subject} have different responses, {labels[0]} and {labels[1]}.")
        raise DataError(f"{subject} are fitted to different rows. {_SAME_ROWS_REMEDY}")
    if type(first.family) is not type(second.family):
        raise DataError(f"{subject} have different families, {first.family.name} and {second.family.name}.")
    if (
        len(variances := {problem.family.variance for problem in (first, second) if isinstance(problem.family, Quasi)})
        > 1
    ):
        raise DataError(f"{subject} have different variance functions, {' and '.join(sorted(variances))}.")
    if first.weights is not second.weights and not np.array_equal(
        first.get_prior_weights(), second.get_prior_weights()
    ):
        raise DataError(f"{subject} have different weights, so their deviances cannot be compared.")


def _count_parameters(result: TrainingResult) -> float:
    return result.df_model + result.model.family.free_parameter_count


def _is_nested(smaller: TrainingResult, larger: TrainingResult) -> bool:
    """Return whether the larger model can reproduce a generic fit of the smaller, on a systematic sample of rows."""
    if not larger.model.family.contains_family(smaller.model.family):
        return False
    if smaller.model.is_penalized or larger.model.is_penalized:  # Penalized fits are only approximately nested.
        smaller_names, larger_names = ({node.name for node in r.design.predictors.values()} for r in (smaller, larger))
        return smaller_names <= larger_names
    inner, outer, solution = smaller.training.problem, larger.training.problem, smaller.model.solution
    rows = np.arange(len(outer.y)) if outer.weights is None else np.flatnonzero(outer.weights)
    rows = rows[:: max(len(rows) // max(_MIN_SAMPLE_ROWS, 4 * outer.matrix.column_count), 1) | 1]
    generic = solution.to_raw(solution.covariance_root @ np.cos(np.arange(1, solution.covariance_root.shape[1] + 1)))
    offsets = [0.0 if problem.offset is None else problem.offset[rows] for problem in (inner, outer)]
    parts = inner.matrix.select_rows(rows).multiply_coefficients(generic), offsets[0] - offsets[1]
    target = np.asarray(sum(part / (np.linalg.norm(part) or 1) for part in parts))
    regression = Problem(outer.matrix.select_rows(rows), outer.factories, outer.has_intercept, LEAST_SQUARES, target)
    return factorize_system(regression, None, target).factorization.response_products[-1] < _NESTING_TOLERANCE
