"""Element-by-element comparison of a quantity with R's value of it."""

import re
from typing import NamedTuple

import numpy as np

# Keeps the logarithm finite where a p-value underflows to zero.
SMALLEST_P_VALUE = np.finfo(float).tiny


class Tolerance(NamedTuple):
    """Each element must satisfy ``|actual - expected| <= rtol * max(|expected|, floor * max(|expected|))``.

    The floor admits rounding error in an element that is zero by cancellation. P-values are compared on the log
    scale, as ``|log(actual) - log(expected)| <= rtol * max(|log(expected)|, 1)``, after both are raised to at
    least `min_p_value`: a relative error in a test statistic causes about the same relative error in log(p).
    """

    rtol: float
    floor: float = 1e-6
    min_p_value: float = SMALLEST_P_VALUE


def is_p_value(quantity):
    return quantity.endswith("p_values") or quantity.startswith("Pr(")


def normalize_text(text):
    """Remove the call, which names the data in R, the directional quotes and the spacing."""
    text = re.sub(r"(?s)^\s*Call:.*?\n\n", "", text)
    return " ".join(re.sub("[\u2018\u2019]", "'", text).split())


def compute_relative_errors(quantity, actual, expected, tolerance):
    """Return the error of each element of two finite vectors, on the scale of `tolerance.rtol`."""
    if is_p_value(quantity):
        actual, expected = np.log(np.maximum([actual, expected], tolerance.min_p_value))
        return np.abs(actual - expected) / np.maximum(np.abs(expected), 1)
    magnitudes = np.abs(expected)
    return np.abs(actual - expected) / np.maximum(magnitudes, tolerance.floor * (magnitudes.max(initial=0) or 1))


def describe_numeric_mismatch(quantity, actual, expected, tolerance):
    """Describe the worst element, or return None if all are within `tolerance`, a `Tolerance` or its `rtol`."""
    tolerance = tolerance if isinstance(tolerance, Tolerance) else Tolerance(tolerance)
    actual, expected = np.asarray(actual, dtype=float).ravel(), np.array(expected, dtype=float)
    if actual.shape != expected.shape:
        return f"length {len(actual)}; expected {len(expected)}"
    # The fixtures store NA, NaN and infinities alike, as null.
    is_finite = np.isfinite(expected)
    if (indices := np.flatnonzero(np.isfinite(actual) != is_finite)).size:
        return f"element {indices[0]} is {actual[indices[0]]}; expected {expected[indices[0]]}"
    errors = np.zeros(len(expected))
    errors[is_finite] = compute_relative_errors(quantity, actual[is_finite], expected[is_finite], tolerance)
    if errors.max(initial=0) <= tolerance.rtol:
        return None
    index = errors.argmax()
    return f"element {index} is {actual[index]}; expected {expected[index]} ({errors[index]:.1e} > {tolerance.rtol:g})"
