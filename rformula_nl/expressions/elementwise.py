"""R's elementwise functions that take more than one number, or differ from NumPy's."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.data.values import Factor, Matrix, Value, is_kind, make_logical, make_text
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.arguments import read_flag, reject_arguments, require_vector
from rformula_nl.expressions.limits import reserve_elements
from rformula_nl.expressions.operators import is_categorical, to_factor
from rformula_nl.utils.arrays import MAX_COLUMNS, Array
from rformula_nl.utils.warnings import emit_warning

_DOUBLE_DIGITS = 15
_LOGICAL_STRINGS = {
    **dict.fromkeys(["TRUE", "true", "True", "T"], 1.0),
    **dict.fromkeys(["FALSE", "false", "False", "F"], 0.0),
}


def compute_log(x: Array, base: Array | None = None) -> Array:
    if base is None:
        return np.log(x)
    return np.where(base == 10, np.log10(x), np.where(base == 2, np.log2(x), np.log(x) / np.log(base)))


def compute_gamma(x: Array) -> Array:
    return np.where((x <= 0) & (x == np.floor(x)), np.nan, special.gamma(x))


def round_decimals(x: Array, digits: Array | float = 0.0) -> Array:
    """Take the nearer of the two candidates as floats, and the even one on a tie, as R does."""
    digits = np.clip(np.floor(digits + 0.5), -308, 308)
    scale = 10.0**digits
    floor = np.floor(x * scale)
    down, up = floor / scale, np.ceil(x * scale) / scale
    rounded = np.where((x - down < up - x) | ((x - down == up - x) & (floor % 2 == 0)), down, up)
    return np.where((digits != 0) & (digits + np.log10(np.abs(x)) > _DOUBLE_DIGITS), x, rounded)


def round_significant(x: Array, digits: Array | float = 6.0) -> Array:
    digits = np.maximum(np.floor(digits + 0.5), 1)
    exponent = digits - 1 - np.floor(np.log10(np.where(x == 0, 1, np.abs(x))))
    scale = 10.0 ** np.abs(exponent)
    rounded = np.where(exponent >= 0, np.rint(x * scale) / scale, np.rint(x / scale) * scale)
    return np.where(np.isinf(scale) | (digits > 22), x, rounded)


def make_parallel_extreme(propagate_nan: np.ufunc, ignore_nan: np.ufunc) -> Callable[..., Array]:
    """Make ``pmax`` or ``pmin``."""

    def compute_extreme(*items: Array, na_rm: Any = None) -> Array:
        if not items:
            raise DataError("at least one argument is required.")
        return reduce(ignore_nan if read_flag(na_rm, "na.rm") else propagate_nan, items)

    return compute_extreme


def _standardize_values(x: Array, location: Any, scale: Any) -> Array:
    return (x - location) / np.where(scale < 0, np.nan, scale)


def _evaluate_cdf(cdf: np.ufunc, log_cdf: np.ufunc, z: Array, lower_tail: Any, log_p: Any) -> Array:
    """Evaluate a distribution function that is symmetric about 0."""
    function = log_cdf if read_flag(log_p, "log.p") else cdf
    return function(z if read_flag(lower_tail, "lower.tail", default=True) else -z)


def compute_normal_cdf(q: Array, mean: Any = 0.0, sd: Any = 1.0, lower_tail: Any = None, log_p: Any = None) -> Array:
    z = np.where((sd == 0) & (q == mean), np.inf, _standardize_values(q, mean, sd))  # sd = 0 is a point mass.
    return _evaluate_cdf(special.ndtr, special.log_ndtr, z, lower_tail, log_p)


def compute_logistic_cdf(
    q: Array, location: Any = 0.0, scale: Any = 1.0, lower_tail: Any = None, log_p: Any = None
) -> Array:
    z = _standardize_values(q, location, np.where(scale == 0, np.nan, scale))
    return _evaluate_cdf(special.expit, special.log_expit, z, lower_tail, log_p)


def _rescale_quantile(z: Array, location: Any, scale: Any, lower_tail: Any) -> Array:
    z = z if read_flag(lower_tail, "lower.tail", default=True) else -z
    return np.where(np.isinf(z) & ~np.isnan(location + scale), z, location + np.where(scale < 0, np.nan, scale) * z)


def compute_normal_quantile(
    p: Array, mean: Any = 0.0, sd: Any = 1.0, lower_tail: Any = None, log_p: Any = None
) -> Array:
    z = special.ndtri_exp(p) if read_flag(log_p, "log.p") else special.ndtri(p)
    return _rescale_quantile(z, mean, sd, lower_tail)


def compute_logistic_quantile(
    p: Array, location: Any = 0.0, scale: Any = 1.0, lower_tail: Any = None, log_p: Any = None
) -> Array:
    z = p - np.log(-np.expm1(p)) if read_flag(log_p, "log.p") else special.logit(p)
    return _rescale_quantile(z, location, scale, lower_tail)


def compute_normal_density(x: Array, mean: Any = 0.0, sd: Any = 1.0, log: Any = None) -> Array:
    log_density = -0.5 * _standardize_values(x, mean, sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))
    log_density = np.where((sd == 0) & ~np.isnan(x - mean), np.where(x == mean, np.inf, -np.inf), log_density)
    return log_density if read_flag(log, "log") else np.exp(log_density)


def convert_to_logical(x: Value) -> Factor:
    if isinstance(x, Factor):
        x = x.map_levels([_LOGICAL_STRINGS.get(level, np.nan) for level in x.levels], np.nan)
    numbers = to_numeric_vector(x, "x")
    return make_logical(numbers != 0, np.isnan(numbers))


def strip_levels(x: Value) -> Value:
    """Convert a factor to text, as ``as.vector`` and ``as.matrix`` do."""
    return make_text(x.codes, x.levels) if isinstance(x, Factor) and is_categorical(x) else x


def convert_to_vector(x: Value, mode: Any = None) -> Value:
    reject_arguments(mode=mode)
    return strip_levels(require_vector(x))


def _read_branch(value: Value, name: str) -> Value:
    if not (isinstance(value, Factor) and value.kind in ("factor", "ordered")):
        return value
    emit_warning(
        f"{name} is a factor, so as in R its integer codes are used. For its labels, wrap it in as.character()."
    )
    return value.map_levels(np.arange(1, len(value.levels) + 1), np.nan)


def select_by_condition(test: Value, yes: Value, no: Value) -> Value:
    condition = to_numeric_vector(test, "the condition")
    if len(condition) == 1 < max(len(yes), len(no)):
        raise DataError("test has length 1, so R would return only the first element of yes or no. Use a column.")
    yes, no = _read_branch(yes, "yes"), _read_branch(no, "no")
    if is_categorical(yes) or is_categorical(no):
        a, b = to_factor(yes), to_factor(no)
        codes = np.where(condition != 0, a.codes, np.where(b.codes < 0, -1, b.codes + np.intp(len(a.levels))))
        return make_text(np.where(np.isnan(condition), -1, codes), a.levels + b.levels)
    selected = np.where(
        np.isnan(condition),
        np.nan,
        np.where(condition != 0, to_numeric_vector(yes, "yes"), to_numeric_vector(no, "no")),
    )
    is_logical = _is_logical_branch(yes, no) and _is_logical_branch(no, yes)
    return make_logical(selected == 1, np.isnan(selected)) if is_logical else selected


def _is_logical_branch(branch: Value, other: Value) -> bool:
    """Return whether `branch` is logical, or a scalar NA, which takes the type of a logical `other` branch."""
    is_scalar_na = isinstance(branch, np.ndarray) and len(branch) == 1 and bool(np.isnan(branch[0]))
    return is_kind(branch, "logical") or (is_scalar_na and is_kind(other, "logical"))


def bind_columns(names: tuple[str, ...], *items: Value) -> Matrix:
    """Join columns, as ``cbind`` does; `names` has an entry for each item."""
    if "deparse.level" in names:
        reject_arguments(deparse_level=True)
    columns: list[Array] = []
    labels: list[str] = []
    for name, item in zip(names, items, strict=True):
        block = (
            item if isinstance(item, Matrix) else Matrix(to_numeric_vector(item, name or "a column")[:, None], (name,))
        )
        columns.extend(block.values.T)
        labels.extend(block.names or [""] * block.values.shape[1])
    if len(columns) > MAX_COLUMNS:
        raise DataError(f"the result would have {len(columns):,} columns; the limit is {MAX_COLUMNS:,}.")
    reserve_elements(max(map(len, columns)), len(columns))
    return Matrix(np.column_stack(np.broadcast_arrays(*columns)), tuple(labels) if any(labels) else None)
