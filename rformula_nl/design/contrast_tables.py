"""Contrast matrices as DataFrames, with a row for each level: R's ``contr.*`` functions, and those of a design."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.bases.protocol import build_numbered_names
from rformula_nl.data.columns import read_column
from rformula_nl.data.values import Matrix
from rformula_nl.design.design import Design
from rformula_nl.expressions import contrast_functions
from rformula_nl.expressions.operators import to_factor
from rformula_nl.linalg.split_matrix import check_dense_size


def build_contrast_tables(design: Design) -> dict[str, pd.DataFrame]:
    """Return the coding of each factor of the parametric terms. It is the identity if no term uses contrasts."""
    tables: dict[str, pd.DataFrame] = {}
    for basis, indices in (margin for term in design.terms if term.is_parametric for margin in term.blocks[0].margins):
        expression, levels, _ = design.basis_inputs[indices[0]]
        if levels is not None and (expression.label not in tables or basis.names != levels):
            check_dense_size(len(levels), len(basis.names))
            tables[expression.label] = pd.DataFrame(
                basis.expand(np.arange(len(levels))), list(levels), list(basis.names)
            )
    return tables


def _call_contrast_function(function: Callable[..., Matrix], n: Any, **settings: Any) -> pd.DataFrame:
    levels = read_column(n, "n").value
    matrix = function(
        levels, **{name: read_column(item, name).value for name, item in settings.items() if item is not None}
    )
    index = to_factor(levels).get_labels() if len(levels) > 1 else build_numbered_names(len(matrix))
    return pd.DataFrame(matrix.values, list(index), list(matrix.names or build_numbered_names(len(matrix) - 1)))


def contr_treatment(n: int | Sequence[Any], base: int = 1) -> pd.DataFrame:
    """Return R's ``contr.treatment``, which compares each level with a reference level.

    Parameters
    ----------
    n : int or sequence
        The number of levels, or the levels.
    base : int
        The reference level, counted from 1.

    Examples
    --------
    >>> rf.contr_treatment(["a", "b", "c"], base=2).columns.tolist()
    ['a', 'c']
    """
    return _call_contrast_function(contrast_functions.build_treatment, n, base=base)


def contr_sas(n: int | Sequence[Any]) -> pd.DataFrame:
    """Return R's ``contr.SAS``, which compares each level with the last.

    Parameters
    ----------
    n : int or sequence
        The number of levels, or the levels.

    Examples
    --------
    >>> rf.contr_sas(3).columns.tolist()
    ['1', '2']
    """
    return _call_contrast_function(contrast_functions.build_sas, n)


def contr_sum(n: int | Sequence[Any]) -> pd.DataFrame:
    """Return R's ``contr.sum``, which compares each level but the last with the mean of all levels.

    Parameters
    ----------
    n : int or sequence
        The number of levels, or the levels.

    Examples
    --------
    >>> rf.lm("wage ~ jobclass", wage, contrasts={"jobclass": rf.contr_sum(2)}).coef.index.tolist()
    ['(Intercept)', 'jobclass1']
    """
    return _call_contrast_function(contrast_functions.build_sum, n)


def contr_helmert(n: int | Sequence[Any]) -> pd.DataFrame:
    """Return R's ``contr.helmert``, which compares each level with the mean of the preceding levels.

    Parameters
    ----------
    n : int or sequence
        The number of levels, or the levels.

    Examples
    --------
    >>> rf.contr_helmert(3)["2"].tolist()
    [-1.0, -1.0, 2.0]
    """
    return _call_contrast_function(contrast_functions.build_helmert, n)


def contr_poly(n: int | Sequence[Any], scores: Sequence[float] | None = None) -> pd.DataFrame:
    """Return R's ``contr.poly``: orthonormal polynomials in the levels' scores.

    Parameters
    ----------
    n : int or sequence
        The number of levels, or the levels.
    scores : sequence of float, optional
        A distinct number for each level; by default they are equally spaced.

    Examples
    --------
    >>> rf.contr_poly(3)[".Q"].round(3).tolist()
    [0.408, -0.816, 0.408]
    """
    return _call_contrast_function(contrast_functions.build_polynomial, n, scores=scores)
