"""Adjust the p-values and intervals of all pairwise comparisons among k means.

The range W of k standard normal variables has the tail

    P(W > w) = k * integral of phi(z) (Phi(z)^(k-1) - (Phi(z) - Phi(z - w))^(k-1)) dz,

and Tukey's studentized range averages that at w = qs, over s^2 ~ chi-square(df) / df. Both integrals are smooth, so the
trapezoid rule is accurate, and a thousand times as fast as SciPy's adaptive quadrature.
"""

import math

import numpy as np
from scipy.special import gammaln, ndtr

from rformula_nl.inference.bands import compute_critical_value
from rformula_nl.inference.distributions import compute_two_sided_p_value
from rformula_nl.utils.arrays import Array

ADJUSTMENTS = ("tukey", "bonferroni", "holm", "sidak", "none")
_Z_STEP = 0.25
_Z_OFFSETS = np.arange(-8, 8, _Z_STEP)


def compute_studentized_range_tail(q: float, mean_count: int, df: float) -> float:
    scales, weights = np.ones(1), np.ones(1)
    if df < math.inf:  # The nodes in log(s) surround the maximum of the integrand.
        deviation = 1 / math.sqrt(2 * df)
        step = min(deviation / 2, 0.08)
        nodes = np.arange(-30 / df - 8 * deviation, min(8 * deviation, 4.0), step) - math.log1p(q * q / (2 * df)) / 2
        log_constant = math.log(2 * step) + df / 2 * math.log(df / 2) - gammaln(df / 2)
        scales = np.exp(nodes)
        weights = np.exp(log_constant + df * (nodes - scales**2 / 2))
    ranges = q * scales[:, None]
    z = ranges / 2 + _Z_OFFSETS
    below = ndtr(z)
    with np.errstate(divide="ignore"):
        integrand = -np.expm1((mean_count - 1) * np.log1p(-np.minimum(ndtr(z - ranges) / below, 1)))
    integrand *= np.exp(-z * z / 2) * below ** (mean_count - 1)
    return min(float(weights @ integrand.sum(axis=1)) * mean_count * _Z_STEP / math.sqrt(2 * math.pi), 1.0)


def adjust_p_values(statistics: Array, df: float, mean_count: int, adjust: str) -> Array:
    """`statistics` has a row of t values for each family of comparisons."""
    p_values, count = compute_two_sided_p_value(statistics, df), statistics.shape[1]
    if adjust == "none" or count == 1:
        return p_values
    if adjust == "tukey":
        ranges = np.abs(statistics) * math.sqrt(2)
        p_values[np.isfinite(ranges)] = [
            compute_studentized_range_tail(q, mean_count, df) for q in ranges[np.isfinite(ranges)].tolist()
        ]
        return p_values
    if adjust == "sidak":
        return -np.expm1(count * np.log1p(-p_values))
    if adjust == "bonferroni":
        return np.minimum(count * p_values, 1)
    order = p_values.argsort(axis=1)
    steps = np.maximum.accumulate(np.take_along_axis(p_values, order, axis=1) * np.arange(count, 0, -1), axis=1)
    return np.minimum(np.take_along_axis(steps, order.argsort(axis=1), axis=1), 1)


def compute_adjusted_critical_value(level: float, df: float, mean_count: int, adjust: str) -> float:
    """Holm's method has no intervals of its own, so it takes Bonferroni's."""
    from scipy.optimize import brentq  # noqa: PLC0415 - slow to import

    unadjusted, count = compute_critical_value(level, df), math.comb(mean_count, 2)
    if adjust == "none" or count == 1 or not df > 0:
        return unadjusted
    if adjust == "sidak":
        return compute_critical_value(level ** (1 / count), df)
    bonferroni = compute_critical_value(1 - (1 - level) / count, df)
    if adjust != "tukey":
        return bonferroni

    def compute_excess(t: float) -> float:
        return math.log(compute_studentized_range_tail(t * math.sqrt(2), mean_count, df) / (1 - level))

    return float(brentq(compute_excess, unadjusted, bonferroni, xtol=1e-9))
