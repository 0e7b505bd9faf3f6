"""R's summary statistics. Their results become constants of the model.

Sums accumulate in extended precision, as in R, so that a comparison such as ``x > mean(x)`` agrees at ties.

The sample quantile is Q(p) = (1 - g) x[j] + g x[j + 1] for the order statistics x[1] <= ... <= x[n], where
j = floor(n p + m), and m and g depend on the type (Hyndman and Fan 1996, as given in R's ``?quantile``).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.arguments import read_choice, read_flag, read_scalar, reject_arguments
from rformula_nl.utils.arrays import EPSILON, Array, drop_nan
from rformula_nl.utils.validation import validate_integer

# For each continuous type, (a, b) such that x[k] is the quantile at p = (k - a) / (n + 1 - a - b).
_PLOTTING_POSITIONS = {4: (0, 1), 5: (0.5, 0.5), 6: (0, 0), 7: (1, 1), 8: (1 / 3, 1 / 3), 9: (3 / 8, 3 / 8)}
_PROBABILITY_TOLERANCE = 100 * EPSILON
_NA_POLICIES = ("everything", "all.obs", "complete.obs", "na.or.complete", "pairwise.complete.obs")


def _read_sample(x: Any, na_rm: Any, *, allow_empty: bool = False) -> Array:
    numbers = to_numeric_vector(x, "the variable")
    values = drop_nan(numbers)
    if not read_flag(na_rm, "na.rm") and len(values) < len(numbers):
        raise DataError("the variable has missing values, which make the result NA. Add na.rm = TRUE.")
    if not (len(values) or allow_empty):
        raise DataError("the variable has no values that are not missing.")
    return values


def _concatenate_numbers(items: tuple[Any, ...]) -> Array:
    return np.concatenate(
        [np.empty(0), *(to_numeric_vector(item, "the variable") for item in items if item is not None)]
    )


def make_reduction(reduce: Callable[[Array], Any], *, allow_empty: bool = False) -> Callable[..., float]:
    """Wrap a reduction over all of its arguments, such as ``min``."""
    return lambda *items, na_rm=None: float(
        reduce(_read_sample(_concatenate_numbers(items), na_rm, allow_empty=allow_empty))
    )


compute_sum = make_reduction(lambda x: x.sum(dtype=np.longdouble), allow_empty=True)
compute_product = make_reduction(lambda x: x.prod(dtype=np.longdouble), allow_empty=True)


def compute_range(*items: Any, na_rm: Any = None, finite: Any = None) -> Array:
    numbers = _concatenate_numbers(items)
    values = _read_sample(numbers[np.isfinite(numbers)] if read_flag(finite, "finite") else numbers, na_rm)
    return np.array([values.min(), values.max()])


def _compute_extended_mean(values: Array) -> float:
    return float(values.mean(dtype=np.longdouble))


def compute_mean(x: Any, trim: Any = None, na_rm: Any = None) -> float:
    values = _read_sample(x, na_rm)
    fraction = np.clip(read_scalar(trim, "trim", 0), 0, 0.5)
    trim_count = min(int(len(values) * fraction), (len(values) - 1) // 2)
    return _compute_extended_mean(np.sort(values)[trim_count:-trim_count] if trim_count else values)


def compute_median(x: Any, na_rm: Any = None) -> float:
    return float(np.median(_read_sample(x, na_rm)))


def compute_variance(x: Any, y: Any = None, na_rm: Any = None, use: Any = None) -> float:
    first = to_numeric_vector(x, "x")
    second = first if y is None else to_numeric_vector(y, "y")
    if len(first) != len(second):
        raise DataError(
            f"y has length {len(second):,}; expected {len(first):,}, the length of x. To drop NA, name na.rm."
        )
    if use is not None:
        na_rm = "complete" in read_choice(use, "use", _NA_POLICIES)
    is_missing = np.isnan(first) | np.isnan(second)
    first, second = (_read_sample(np.where(is_missing, np.nan, values), na_rm) for values in (first, second))
    products = (first - _compute_extended_mean(first)) * (second - _compute_extended_mean(second))
    return float(products.sum(dtype=np.longdouble) / (len(first) - 1)) if len(first) > 1 else np.nan


def compute_sd(x: Any, na_rm: Any = None) -> float:
    return float(np.sqrt(compute_variance(x, na_rm=na_rm)))


def compute_mad(
    x: Any, center: Any = None, constant: Any = None, na_rm: Any = None, low: Any = None, high: Any = None
) -> float:
    values = _read_sample(x, na_rm)
    deviations = np.abs(values - (np.median(values) if center is None else read_scalar(center, "center")))
    is_low, is_high = read_flag(low, "low"), read_flag(high, "high")
    if is_low and is_high:
        raise DataError("low and high cannot both be TRUE.")
    median = np.sort(deviations)[(len(values) - is_low) // 2] if is_low or is_high else np.median(deviations)
    return read_scalar(constant, "constant", 1.4826) * float(median)


def compute_iqr(x: Any, na_rm: Any = None, type: Any = None) -> Array:
    return np.diff(compute_quantiles(x, np.array([0.25, 0.75]), na_rm, type=type))


def compute_quantiles(
    x: Any,
    probs: Any = None,
    na_rm: Any = None,
    names: Any = None,
    type: Any = None,
    digits: Any = None,
    fuzz: Any = None,
) -> Array:
    """`names` and `digits` affect only the names of R's result, which a formula never uses."""
    reject_arguments(fuzz=fuzz)
    probabilities = np.linspace(0, 1, 5) if probs is None else to_numeric_vector(probs, "probs")
    if not (is_valid := np.abs(probabilities - 0.5) <= 0.5 + _PROBABILITY_TOLERANCE).all():
        raise DataError(f"probs must lie between 0 and 1; got {probabilities[~is_valid][0]:g}.")
    quantile_type = validate_integer("type", read_scalar(type, "type", 7), 1, 9)
    values = np.sort(_read_sample(x, na_rm))
    ranks, weights = _locate_quantiles(len(values), np.clip(probabilities, 0, 1), quantile_type)
    lower, upper = (values.take(ranks.astype(np.intp) + shift, mode="clip") for shift in (-1, 0))
    # Interpolating between tied values could move a break off the tie by a rounding error.
    return np.select(
        [(weights == 0) | (lower == upper), weights == 1], [lower, upper], (1 - weights) * lower + weights * upper
    )


def _locate_quantiles(count: int, probabilities: Array, quantile_type: int) -> tuple[Array, Array]:
    """Return j and g of the module's equation, each with the shape of `probabilities`."""
    fuzz = 0 if quantile_type == 7 else 4 * EPSILON
    if quantile_type in _PLOTTING_POSITIONS:
        a, b = _PLOTTING_POSITIONS[quantile_type]
        positions = a + probabilities * (count + 1 - a - b)
        ranks = np.floor(positions * (1 + fuzz))
        return ranks, np.where(positions - ranks < fuzz, 0, positions - ranks)
    positions = count * probabilities - (0.5 if quantile_type == 3 else 0)
    ranks = np.floor(positions * (1 + fuzz))
    if quantile_type == 3:
        return ranks, np.where((positions == ranks) & (ranks % 2 == 0), 0.0, 1.0)
    return ranks, np.where(positions > ranks, 1.0, 0.5 if quantile_type == 2 else 0.0)
