"""Type II and type III tests, as in ``Anova`` of R's car package.

A type III test deletes a term from the whole model. A type II test deletes it from the model without its relatives,
the terms that contain it. Reference: Fox and Weisberg (2019), An R Companion to Applied Regression, section 5.3.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from rformula_nl.exceptions import DataError
from rformula_nl.inference.coefficients import compute_column_test
from rformula_nl.inference.distributions import compute_f_tail
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.tables import build_table, compute_wald_columns, get_test_deviance
from rformula_nl.inference.term_tests import compute_deletion
from rformula_nl.utils.arrays import Array

# Given the indices of some blocks, returns the change in a statistic and in the df when they are deleted.
Deletion = Callable[[frozenset[int]], tuple[float, float]]


def build_marginal_table(result: TrainingResult, test_type: int, test: str | None) -> pd.DataFrame:
    model, covariance = result.model, result.covariance
    if model.is_penalized or model.design.has_penalized_smooths:
        raise DataError("type 2 and 3 do not apply to smooths. anova() without type tests each given all other terms.")
    if test_type == 3 and model.has_aliased_columns:
        raise DataError("Type 3 tests are undefined, since the model has aliased coefficients. Use type=2.")
    if test == "Wald" or not covariance.is_model_based:
        labels, statistics, df = _test_terms(result, test_type, _create_wald_deletion(result), has_intercept=True)
        return build_table(compute_wald_columns(statistics, df, covariance.df), labels)
    is_linear = model.conventions.is_least_squares_report
    labels, increases, df = _test_terms(result, test_type, _create_deletion(result), has_intercept=is_linear)
    if not (is_linear or test == "F"):
        statistics = increases / model.dispersion
        p_values = compute_f_tail(statistics / df, df, math.inf)
        return build_table({"LR Chisq": statistics, "Df": df, "Pr(>Chisq)": p_values}, labels)
    squares = model.deviance if is_linear else model.pearson_statistic
    ratios = np.append(increases / df / np.divide(squares, model.df_residual), np.nan)
    df = np.append(df, model.df_residual)
    columns = {"Sum Sq": np.append(increases, squares), "Df": df, "F value": ratios}
    return build_table(columns | {"Pr(>F)": compute_f_tail(ratios, df, model.df_residual)}, [*labels, "Residuals"])


def _test_terms(
    result: TrainingResult, test_type: int, delete: Deletion, *, has_intercept: bool
) -> tuple[list[str], Array, Array]:
    """Return the label, the statistic and the df of each term; for type 3, also of the intercept if requested."""
    design, delete = result.design, functools.cache(delete)
    pairs = list(zip(design.terms, design.term_block_indices, strict=True))
    rows = {"(Intercept)": delete(frozenset([0]))} if test_type == 3 and has_intercept and design.has_intercept else {}
    for term, blocks in pairs:
        relatives = frozenset(
            index
            for other, indices in pairs
            if test_type == 2 and term.variables < other.variables
            for index in indices
        )
        without_term, without_relatives = delete(relatives.union(blocks)), delete(relatives) if relatives else (0, 0)
        rows[term.label] = without_term[0] - without_relatives[0], without_term[1] - without_relatives[1]
    statistics, df = np.reshape(list(rows.values()), (-1, 2)).T
    return list(rows), np.where(df > 0, np.maximum(statistics, 0), np.nan), df


def _create_wald_deletion(result: TrainingResult) -> Deletion:
    model, root = result.model, result.covariance.coefficient_root
    if model.has_aliased_columns:
        raise DataError("Wald tests of type 2 are undefined, since the model has aliased coefficients.")
    return lambda blocks: compute_column_test(model, root, model.find_named_columns(sorted(blocks)))


def _create_deletion(result: TrainingResult) -> Deletion:
    """The statistic is the increase in deviance."""
    # The deviance of a fit that did not converge is NaN.
    error = get_test_deviance(result.training.irls_result, "The fit") - result.model.deviance

    def delete_blocks(blocks: frozenset[int]) -> tuple[float, float]:
        df, increase = compute_deletion(result, blocks, "A submodel")
        return increase + error, df

    return delete_blocks
