"""Sequential analysis of variance and of deviance: each term given those before it."""

import itertools
import math

import numpy as np
import pandas as pd

from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.inference.covariance import Covariance
from rformula_nl.inference.distributions import compute_f_tail
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.sandwich_tests import compute_effect_test, compute_sequential_ratios
from rformula_nl.inference.tables import build_table, compute_test_columns, compute_wald_columns, get_test_deviance
from rformula_nl.solvers.irls import solve_problem
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.progress import track_progress


def _compute_sequential_squares(model: FittedModel) -> tuple[Array, Array]:
    """Return the rank of each term's unpenalized columns, and their sum of squares given the earlier terms."""
    parameterization, squares = model.solution.parameterization, model.solution.ordered_effects**2
    starts = [parameterization.column_slices[blocks[0]].start for blocks in model.design.term_block_indices]
    edges = model.solution.factorization.independent_indices.searchsorted([*starts, parameterization.column_count])
    return np.diff(edges).astype(float), np.array([squares[a:b].sum() for a, b in itertools.pairwise(edges.tolist())])


def build_variance_table(result: TrainingResult) -> pd.DataFrame:
    """Return the sequential sums of squares. Beside fixed smooths they are those of the working response."""
    model = result.model
    ranks, squares = _compute_sequential_squares(model)
    labels = [term.label for term, rank in zip(model.design.terms, ranks, strict=True) if rank]
    df, squares = np.append(ranks[ranks > 0], model.df_residual), np.append(squares[ranks > 0], model.pearson_statistic)
    mean_squares = squares / df
    if result.covariance.is_model_based:
        ratios = np.append(mean_squares[:-1] / mean_squares[-1], np.nan)
    else:
        ratios = np.append(compute_sequential_ratios(result.covariance, df[:-1]), np.nan)
    tests = {"F value": ratios, "Pr(>F)": compute_f_tail(ratios, df, min(df[-1], result.covariance.df))}
    return build_table({"Df": df, "Sum Sq": squares, "Mean Sq": mean_squares} | tests, [*labels, "Residuals"])


def build_sequential_wald_table(covariance: Covariance) -> pd.DataFrame:
    """Test each term's effect in the working linear model, given the terms before it."""
    ranks = _compute_sequential_squares(covariance.model)[0]
    labels = [term.label for term, rank in zip(covariance.model.design.terms, ranks, strict=True) if rank]
    df = ranks[ranks > 0]
    return build_table(compute_wald_columns(compute_sequential_ratios(covariance, df) * df, df, covariance.df), labels)


def build_deviance_table(result: TrainingResult, test: str) -> pd.DataFrame:
    """Return the deviance as the terms are added, first to last."""
    model = result.model
    df, decreases = _compute_sequential_squares(model)
    if model.is_least_squares:
        deviances = model.deviance + np.append(np.cumsum(decreases[::-1])[::-1], 0.0)
    else:
        deviances = _compute_sequential_deviances(result)
        decreases = np.maximum(-np.diff(deviances), 0)
    residual_df = result.df_null - np.append(0.0, np.cumsum(df))
    df, decreases = np.append(np.nan, df), np.append(np.nan, decreases)
    columns = {"Df": df, "Deviance": decreases, "Resid. Df": residual_df, "Resid. Dev": deviances}
    labels = ["NULL", *(term.label for term in model.design.terms)]
    return build_table(columns | compute_test_columns(test, decreases, df, model, model.df_residual), labels)


def _compute_sequential_deviances(result: TrainingResult) -> Array:
    training, design, deviances = result.training, result.design, [result.null_deviance]
    for term, blocks in track_progress(list(zip(design.terms, design.term_block_indices, strict=True)), "Adding terms"):
        is_last = blocks.stop == len(design.blocks)
        refit = training.irls_result if is_last else solve_problem(training.problem.select_blocks(range(blocks.stop)))
        deviances.append(get_test_deviance(refit, f"The model up to {term.label}"))
    return np.array(deviances)


def build_nonparametric_table(result: TrainingResult) -> pd.DataFrame:
    """Test the nonlinear part of each fixed smooth, as R's gam package does."""
    model, design = result.model, result.design
    df, ratios, p_values = np.full((3, design.has_intercept + len(design.terms)), np.nan)
    increases = model.solution.compute_rss_increases()
    for row, (*_, block) in enumerate(design.term_block_indices, design.has_intercept):
        if design.blocks[block].names:
            continue
        df[row] = model.solution.block_df[block]
        if result.covariance.is_model_based:
            ratios[row] = np.divide(increases[block], df[row] * model.dispersion)
            p_values[row] = compute_f_tail(np.maximum(ratios[row], 0), df[row], model.df_dispersion)
        else:
            ratios[row], p_values[row] = compute_effect_test(result, [block])
    if result.covariance.df < math.inf:
        tests = {"Npar F": ratios, "Pr(F)": p_values}
    else:
        tests = {"Npar Chisq": ratios * df, "P(Chi)": p_values}
    labels = ["(Intercept)"] * design.has_intercept + [term.label for term in design.terms]
    return build_table({"Npar Df": df} | tests, labels)
