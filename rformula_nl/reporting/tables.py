"""Convert coefficient and analysis-of-variance tables to `TextTable`s."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from rformula_nl.rcompat.formatting import format_numbers
from rformula_nl.reporting import numbers
from rformula_nl.reporting.report import TextTable, render_html, render_text
from rformula_nl.utils.arrays import Array

# The defaults of R's `print.summary.lm` and `print.anova`.
_COEFFICIENT_DIGITS, _ANOVA_DIGITS = 4, 5


def _build_test_table(
    title: str, labels: Sequence[str], headings: list[str], columns: list[list[str]], p_values: Array
) -> TextTable:
    """Return the table, with a column of significance codes if any of `p_values` is below 0.1."""
    code_columns = [numbers.format_significance_codes(p_values)] if (p_values < 0.1).any() else []
    return TextTable(title, labels, headings + [""] * len(code_columns), columns + code_columns)


def format_coefficient_table(title: str, labels: Sequence[str], headings: list[str], values: Array) -> TextTable:
    """Format `values`, of shape (p, 4): the estimate, standard error, test statistic and p-value."""
    columns = [
        *numbers.format_estimates_and_errors(values[:, :2], _COEFFICIENT_DIGITS),
        numbers.format_test_statistics(values[:, 2], _COEFFICIENT_DIGITS),
        numbers.format_p_values(values[:, 3], _COEFFICIENT_DIGITS - 1),
    ]
    return _build_test_table(title, labels, headings, columns, values[:, 3])


def format_anova_table(title: str, frame: pd.DataFrame, digits: int = _ANOVA_DIGITS) -> TextTable:
    headings, values = list(map(str, frame.columns)), frame.to_numpy(dtype=float).T
    columns = [numbers.format_anova_column(name, column, digits) for name, column in zip(headings, values, strict=True)]
    p_values = values[-1] if headings and headings[-1].startswith(numbers.P_VALUE_PREFIXES) else np.empty(0)
    return _build_test_table(title, list(map(str, frame.index)), headings, columns, p_values)


def format_row_table(title: str, headings: Sequence[str], values: Sequence[float] | Array, digits: int) -> TextTable:
    cells = format_numbers(values, digits)
    return TextTable(title, [""], headings, [[cell.rjust(max(map(len, [*cells, *headings])))] for cell in cells])


class AnovaTable(pd.DataFrame):
    """A DataFrame that prints as R prints an analysis of variance. Operations on it return ordinary DataFrames.

    Examples
    --------
    >>> rf.lm("wage ~ age + jobclass", wage).anova()["Df"].tolist()
    [1.0, 1.0, 2997.0]
    """

    _metadata: ClassVar[list[str]] = ["heading"]  # type: ignore[misc]
    heading = ""

    def __repr__(self) -> str:
        return (
            render_text([format_anova_table(self.heading, self)]) if self._has_numeric_columns() else super().__repr__()
        )

    def _repr_html_(self) -> str | None:
        return (
            render_html([format_anova_table(self.heading, self)])
            if self._has_numeric_columns()
            else pd.DataFrame(self)._repr_html_()
        )

    def _has_numeric_columns(self) -> bool:
        """Return whether all columns are numeric; the user may have added others."""
        return all(map(pd.api.types.is_numeric_dtype, self.dtypes))


def create_anova_table(heading: str, frame: pd.DataFrame) -> AnovaTable:
    table = AnovaTable(frame)
    table.heading = heading
    return table
