"""Coefficient tables, Wald tests and variance inflation factors.

The Wald statistic of a set J of coefficients is b_J' (V_JJ)^-1 b_J.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.exceptions import DataError
from rformula_nl.inference.covariance import Covariance
from rformula_nl.inference.distributions import compute_f_tail, compute_two_sided_p_value
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.sandwich_tests import compute_effect_test
from rformula_nl.linalg.dense import compute_norms, compute_qr_r_factor
from rformula_nl.linalg.split_matrix import Root, SplitMatrix, compact_root, compute_row_norms
from rformula_nl.utils.arrays import Array

_T_COLUMNS = "Estimate", "Std. Error", "t value", "Pr(>|t|)"
_Z_COLUMNS = "Estimate", "Std. Error", "z value", "Pr(>|z|)"


class FStatistic(NamedTuple):
    """The test of a whole model against its intercept."""

    value: float
    numdf: float
    dendf: float
    pvalue: float


def count_table_coefficients(model: FittedModel) -> int:
    """Return how many named coefficients belong in a coefficient table. Those of penalized smooths come last."""
    smooth_count = sum(len(term.blocks[0].names) for term in model.design.terms if term.is_penalized_smooth)
    return len(model.named_indices) - smooth_count


def compute_standard_errors(covariance: Covariance) -> Array:
    """Return the standard error of each named coefficient."""
    return compute_row_norms(covariance.coefficient_root)[covariance.model.named_indices]


def build_coefficient_table(covariance: Covariance) -> pd.DataFrame:
    """Return R's four columns, without the aliased rows."""
    model = covariance.model
    indices = np.flatnonzero(~np.isnan(model.named_coefficients[: count_table_coefficients(model)]))
    estimates, errors = model.named_coefficients[indices], compute_standard_errors(covariance)[indices]
    statistics = estimates / errors
    values = np.array([estimates, errors, statistics, compute_two_sided_p_value(statistics, covariance.df)]).T
    columns = _Z_COLUMNS if covariance.df == math.inf else _T_COLUMNS
    names = model.design.coefficient_names
    return pd.DataFrame(values, build_index(names[j] for j in indices.tolist()), build_index(columns), copy=False)


def compute_wald_statistic(estimates: Array, root: Root) -> float:
    """Return the chi-square statistic of `estimates` (k,) with covariance root `root` (k, r); NaN if singular."""
    if isinstance(root, SplitMatrix) and len(root) and (np.diff(root.sparse_columns.indptr) == 1).all():
        # The rows are absorbed levels, so by Woodbury's identity this is a ridge regression on the dense columns.
        scaled = np.column_stack([root.dense_columns, estimates]) / root.sparse_columns.data[:, None]
        ridge_rows = np.eye(scaled.shape[1] - 1, scaled.shape[1])
        return float(compute_qr_r_factor(np.vstack([scaled, ridge_rows]))[-1, -1] ** 2)
    root = compact_root(root)
    errors = compute_norms(root, axis=1)
    if not len(estimates) or not (errors > 0).all():
        return math.nan
    standardized: Array = estimates / errors
    if len(estimates) > 1:
        r_factor = compute_qr_r_factor(root.T / errors)
        if len(r_factor) < len(estimates) or not r_factor.diagonal().all():
            return math.nan
        standardized = np.linalg.solve(r_factor.T, standardized)
    return float(standardized @ standardized)


def compute_column_test(model: FittedModel, root: Root, columns: Array) -> tuple[float, int]:
    """Return the Wald statistic, against the covariance root `root` (p, r), and the df of the estimable `columns`."""
    columns = columns[model.is_estimable[columns]]
    return compute_wald_statistic(model.coefficients[columns], root[columns]), len(columns)


def compute_explained_deviance(result: TrainingResult) -> float:
    model = result.model
    if model.is_least_squares and (model.design.has_intercept or not model.conventions.compares_with_mean):
        effects = model.solution.ordered_effects[int(model.design.has_intercept) :]
        return float(effects @ effects)  # A sum of squares keeps its digits where a difference would not.
    return result.null_deviance - model.deviance


def compute_overall_test(result: TrainingResult) -> FStatistic | None:
    """Test all terms together."""
    model, covariance, start = result.model, result.covariance, int(result.design.has_intercept)
    if (df := model.df_model - start) <= 0:
        return None
    df_denominator = model.df_residual if covariance.df == math.inf else covariance.df
    if covariance.is_model_based:
        statistic = np.divide(compute_explained_deviance(result), model.dispersion)
    elif model.is_penalized:
        ratio, p_value = compute_effect_test(result, range(start, len(model.design.blocks)))
        return FStatistic(ratio, df, df_denominator, p_value)
    else:
        statistic = compute_column_test(model, covariance.root, model.named_indices[start:])[0]
    value = float(statistic / df)
    return FStatistic(value, df, df_denominator, float(compute_f_tail(value, df, covariance.df)))


def compute_variance_inflation(model: FittedModel) -> pd.DataFrame:
    """Return each term's generalized variance inflation factor, det(V_jj) det((V^-1)_jj) (Fox and Monette 1992)."""
    if np.isnan(model.named_coefficients).any():
        raise DataError("Some columns are aliased, so their variance inflation is infinite. Drop them first.")
    pairs = zip(model.design.terms, model.design.term_block_indices, strict=True)
    columns = {term.label: model.find_named_columns(blocks) for term, blocks in pairs if not term.is_penalized_smooth}
    if len(columns) < 2:
        raise DataError(f"vif() needs at least two parametric terms; the model has {len(columns)}.")
    root = compact_root(Covariance(model).coefficient_root[np.concatenate(list(columns.values()))])
    r_factor = compute_qr_r_factor(root.T / compute_norms(root, axis=1))
    inverse, sizes = np.linalg.inv(r_factor), np.array([len(indices) for indices in columns.values()])
    log_factors = [
        np.linalg.slogdet(r_factor[:, j].T @ r_factor[:, j])[1] + np.linalg.slogdet(inverse[j] @ inverse[j].T)[1]
        for j in np.split(np.arange(len(root)), np.cumsum(sizes)[:-1])
    ]
    factors = np.exp(log_factors)
    return pd.DataFrame({"GVIF": factors, "Df": sizes, "GVIF^(1/(2*Df))": factors ** (0.5 / sizes)}, list(columns))
