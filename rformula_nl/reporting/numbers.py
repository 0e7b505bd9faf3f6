"""Format the numeric columns of tables with the digits that R prints."""

import math

import numpy as np

from rformula_nl.rcompat.formatting import format_number, format_numbers
from rformula_nl.utils.arrays import EPSILON, Array

_SIGNIFICANCE_CODES = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
SIGNIFICANCE_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
P_VALUE_PREFIXES = ("Pr(", "P(", "p-value")
_TEST_STATISTIC_NAMES = ("F value", "Chisq", "F", "Chi.sq", "Npar F", "Npar Chisq")
# R formats the p-values below this separately, so that they do not force scientific notation on the others.
_SMALL_P_VALUE = 1e-4


def format_significant(value: float, digits: int) -> str:
    """Format `value` rounded to `digits` significant digits, including those before the decimal point."""
    return format_number(float(f"{value:.{digits - 1}e}"), digits)


def _get_nonzero_magnitudes(values: Array) -> Array:
    return np.abs(values[np.isfinite(values) & (values != 0)])


def _round_values(values: Array, decimals: int) -> list[float]:
    return [round(value, decimals) for value in values.tolist()]


def round_negligible(values: Array, digits: int) -> list[float]:
    """Round to about `digits` significant digits of the largest magnitude, as R's `zapsmall` does."""
    magnitudes = _get_nonzero_magnitudes(values)
    decimals = max(0, math.floor(digits - math.log10(magnitudes.max()) + 0.5)) if len(magnitudes) else digits
    return _round_values(values, decimals)


def format_estimates_and_errors(values: Array, digits: int) -> list[list[str]]:
    """Format both columns of `values`, of shape (n, 2), with the decimals that give the smallest `digits` digits."""
    flattened = values.T.ravel()
    magnitudes = _get_nonzero_magnitudes(flattened)
    decimals = max(1, digits - 1 - math.floor(math.log10(magnitudes.min()))) if len(magnitudes) else digits
    cells = format_numbers(_round_values(flattened, decimals), digits)
    return [cells[: len(values)], cells[len(values) :]]


def format_test_statistics(values: Array, digits: int) -> list[str]:
    return format_numbers(_round_values(values, digits - 1), digits)


def format_p_values(values: Array, digits: int) -> list[str]:
    """Format as R's `format.pval` does: values below the machine epsilon become a bound that fits the column."""
    cells = np.full(len(values), "NA", dtype=object)
    for mask in (values >= _SMALL_P_VALUE, (values < _SMALL_P_VALUE) & (values >= EPSILON)):
        cells[mask] = format_numbers(values[mask], digits)
    column_width = max(map(len, cells[values >= EPSILON]), default=None)
    bound_digits = max(1, digits - 2)
    if column_width is not None and bound_digits + 6 > column_width:
        bound_digits = max(1, column_width - 7)
    is_narrow = bound_digits == 1 and (column_width is None or column_width <= 6)
    cells[values < EPSILON] = f"<{'' if is_narrow else ' '}{format_number(EPSILON, bound_digits)}"
    return cells.tolist()


def format_significance_codes(p_values: Array) -> list[str]:
    return [next((code for bound, code in _SIGNIFICANCE_CODES if p <= bound), "") for p in p_values.tolist()]


def format_anova_column(name: str, values: Array, digits: int) -> list[str]:
    """Format a column of an analysis of variance according to its `name`. NaN becomes an empty cell."""
    if name.startswith(P_VALUE_PREFIXES):
        cells = format_p_values(values, digits - 1)
    elif name in _TEST_STATISTIC_NAMES:
        cells = format_test_statistics(values, digits)
    else:
        cells = format_numbers(round_negligible(values, digits), digits)
    return ["" if is_missing else cell for cell, is_missing in zip(cells, np.isnan(values), strict=True)]
