"""Columns and constructors for tables of hypothesis tests."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.inference.distributions import compute_f_tail
from rformula_nl.solvers.irls import IRLSResult
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.validation import match_choice_prefix
from rformula_nl.utils.warnings import emit_warning


def read_test_name(test: str | None) -> str | None:
    return match_choice_prefix("test", test, (None, "F", "Chisq", "LRT"))


def get_default_test(model: FittedModel) -> str:
    return "F" if model.family.estimates_dispersion else "Chisq"


def build_table(columns: dict[str, Any], labels: Iterable[str | int]) -> pd.DataFrame:
    """Return a frame of floats. One two-dimensional block is faster to build than separate columns."""
    values = np.array(list(columns.values()), dtype=float).T
    return pd.DataFrame(values, build_index(labels), build_index(columns), copy=False)


def compute_test_columns(
    test: str, deviance_changes: Array, df: Array, model: FittedModel, df_residual: float
) -> dict[str, Array]:
    """Test each change in deviance, on its `df`, against the dispersion of `model`, which has `df_residual`."""
    ratios = deviance_changes / np.where(np.abs(df) > 1e-8, df, np.nan) / model.dispersion
    ratios[ratios < 0] = np.nan
    if test != "F":
        return {"Pr(>Chi)": compute_f_tail(ratios, np.abs(df), math.inf)}
    warn_if_f_is_unsuitable(model)
    return {
        "F": ratios,
        "Pr(>F)": compute_f_tail(ratios, np.abs(df), df_residual if model.family.estimates_dispersion else math.inf),
    }


def compute_wald_columns(statistics: Array, df: Array, df_denominator: float) -> dict[str, Array]:
    """Test chi-square `statistics`, as F unless `df_denominator` is infinite."""
    p_values = compute_f_tail(statistics / df, df, df_denominator)
    if df_denominator == math.inf:
        return {"Df": df, "Chisq": statistics, "Pr(>Chi)": p_values}
    return {"Df": df, "F value": statistics / df, "Pr(>F)": p_values}


def warn_if_f_is_unsuitable(model: FittedModel) -> None:
    if not model.family.estimates_dispersion:
        emit_warning(f"The {model.family.name} family has a known dispersion, so an F test is unsuitable. Use 'Chisq'.")


def get_test_deviance(result: IRLSResult, label: str) -> float:
    """Return the deviance for a likelihood-ratio test: NaN, with a warning, if it is not the minimum."""
    if result.has_minimal_deviance:
        return result.deviance
    iterations = format_count(result.iteration_count, "iteration")
    emit_warning(f"{label} did not converge in {iterations}, so its tests are NaN. Increase maxit.")
    return math.nan
