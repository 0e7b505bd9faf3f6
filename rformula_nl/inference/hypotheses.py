"""Wald tests of linear restrictions L beta = c, with the statistic (Lb - c)' (L V L')^-1 (Lb - c)."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.utils.constraints import LinearConstraints

from rformula_nl.data.columns import read_numbers
from rformula_nl.exceptions import DataError
from rformula_nl.inference.coefficients import compute_wald_statistic
from rformula_nl.inference.covariance import Covariance
from rformula_nl.inference.tables import build_table, compute_wald_columns
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def build_hypothesis_table(covariance: Covariance, restrictions: Any, rhs: Any) -> pd.DataFrame:
    model, names = covariance.model, covariance.model.design.coefficient_names
    matrix, constants = _read_restrictions(restrictions, rhs, names)
    is_aliased = np.isnan(model.named_coefficients)
    if len(aliased := np.flatnonzero(is_aliased & matrix.any(axis=0))):
        raise DataError(f"The hypothesis is not estimable, since {format_list(names[j] for j in aliased)} is aliased.")
    if np.linalg.matrix_rank(matrix / (np.abs(matrix).max(axis=0) + 1e-300)) < len(matrix):
        raise DataError("The restrictions are redundant or contradictory: one is a combination of the others.")
    statistic = compute_wald_statistic(
        matrix @ np.nan_to_num(model.named_coefficients) - constants,
        matrix @ covariance.coefficient_root[model.named_indices],
    )
    columns = compute_wald_columns(np.array([statistic]), np.array([len(matrix)]), covariance.df)
    return build_table(columns, ["Hypothesis"])


def _read_restrictions(restrictions: Any, rhs: Any, names: Sequence[str]) -> tuple[Array, Array]:
    """Return L (k, p) and c (k,)."""
    values = np.asarray(_align_columns(restrictions, names))
    if values.size and all(isinstance(item, str) for item in values.flat):
        equations = np.vstack([_parse_equations(text, names) for text in values.ravel().tolist()])
        matrix, constants = equations[:, :-1], equations[:, -1]
    else:
        matrix = np.atleast_2d(values.astype(float))
        constants = np.zeros(len(matrix))
    if matrix.shape[1:] != (len(names),) or not len(matrix) or not np.isfinite(matrix).all():
        raise DataError(
            f"restrictions must be text, or a finite matrix with {len(names)} columns, one per coefficient."
        )
    if len(rhs := read_numbers(rhs, "rhs")) not in (1, len(matrix)) or not np.isfinite(rhs).all():
        raise DataError(f"rhs must be a finite number, or one for each of the {len(matrix)} restrictions.")
    return matrix, constants + rhs


def _align_columns(restrictions: Any, names: Sequence[str]) -> Any:
    """Order labelled multipliers as `names`, with 0 for an omitted coefficient. A dict or a Series is one row."""
    if isinstance(restrictions, Mapping):
        restrictions = pd.Series(restrictions)
    is_labelled = isinstance(restrictions, pd.Series) and pd.api.types.infer_dtype(restrictions.index) == "string"
    if is_labelled and pd.api.types.is_numeric_dtype(restrictions):
        restrictions = restrictions.to_frame().T
    if not isinstance(restrictions, pd.DataFrame):
        return restrictions
    if unknown := [str(name) for name in restrictions.columns if name not in names]:
        raise DataError(f"restrictions names {format_list(unknown)}, which is not among the coefficients.")
    return restrictions.reindex(columns=names, fill_value=0)


def _parse_equations(text: str, names: Sequence[str]) -> Array:
    """Return a row for each equation, as in a = b = c: the multiplier of each coefficient, and then the constant."""
    # Names contain operators, so they are replaced first: the longest first, and whatever their spacing.
    compact_text = "".join(text.split())
    mentioned = (index for index, name in enumerate(names) if "".join(name.split()) in compact_text)
    order = sorted(mentioned, key=lambda index: -len(names[index]))
    patterns = (r"\s*".join(map(re.escape, names[index].replace(" ", ""))) for index in order)
    pattern = "|".join(rf"(?<![\w.])({pattern})(?![\w.'])" for pattern in patterns)
    equation = re.sub(pattern, lambda match: f" _{order[(match.lastindex or 0) - 1]} ", text) if order else ""
    if not re.fullmatch(rf"(?:_\d+|{_NUMBER}|[-+*/=()\s])+", equation, re.ASCII) or "_" not in equation:
        raise DataError(f"{text!r} must be an equation in the coefficients, which are {format_list(names, 12)}.")
    equation = re.sub(
        rf"(?<![\w.])({_NUMBER})", lambda match: np.format_float_positional(float(match[1]), trim="0"), equation
    )
    equation = re.sub(r"(?<=\d)\s+(?=_)", " * ", equation)  # As in R, "2 x" is a product.
    sides = [f"({side})" for side in equation.split("=")]  # formulaic would read "= -" as one operator.
    equation = ", ".join(map("=".join, itertools.pairwise(sides))) or sides[0]
    try:
        parsed = LinearConstraints.from_spec(equation, [f"_{index}" for index in order])
    except (FormulaicError, RuntimeError, ZeroDivisionError):
        raise DataError(f"{text!r} is not a linear equation in the coefficients.") from None
    rows = np.zeros((len(parsed.constraint_values), len(names) + 1))
    rows[:, order], rows[:, -1] = parsed.constraint_matrix, parsed.constraint_values
    return rows
