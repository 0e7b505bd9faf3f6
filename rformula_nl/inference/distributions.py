"""Upper tails of the null distributions of test statistics."""

import math
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr, stdtr

from rformula_nl.utils.arrays import Array

# The contour of the inversion integral: a hyperbola through the saddle point, along which the integrand decays fast.
_CONTOUR_STEP = 0.12
_CONTOUR_PARAMETERS = np.arange(0.5, 130) * _CONTOUR_STEP
_CONTOUR = 0.3 * (np.cosh(_CONTOUR_PARAMETERS) - 1) + 1j * np.sinh(_CONTOUR_PARAMETERS)
_CONTOUR_TANGENT = 0.3 * np.sinh(_CONTOUR_PARAMETERS) + 1j * np.cosh(_CONTOUR_PARAMETERS)
# The saddle point only centres the contour, so a few digits of it are enough.
_BISECTION_COUNT = 24


def compute_two_sided_p_value(statistic: Array, df: float) -> Array:
    """Return the p-value of a t statistic, or of a normal one for infinite `df`."""
    return 2 * (ndtr(-np.abs(statistic)) if df == math.inf else stdtr(df, -np.abs(statistic)))


def compute_f_tail(statistic: Any, numerator_df: Any, denominator_df: float) -> Any:
    """Return the upper tail of F; for an infinite denominator, that of a chi-square over its df."""
    if denominator_df == math.inf:
        return chdtrc(numerator_df, statistic * numerator_df)
    return fdtrc(numerator_df, denominator_df, statistic)


def compute_weighted_chi_square_tail(
    statistic: float, weights: Array, denominator_df: float, counts: Array | None = None
) -> float:
    """Return P(sum of weights times chi-squares on 1 df > statistic times a chi-square over its df).

    The moment generating function is inverted along a path through its saddle point, which keeps
    the relative accuracy far out in the tail. `counts` are the multiplicities of the `weights`, by default 1.
    """
    counts, threshold = np.ones(len(weights)) if counts is None else counts, statistic
    if not statistic > 1e-12 * (weights @ counts):
        return 1.0 if statistic >= 0 else math.nan
    if denominator_df < math.inf:
        weights, counts, threshold = (
            np.append(weights, -statistic / denominator_df),
            np.append(counts, denominator_df),
            0,
        )
    low, high = 0.0, 0.5 / weights.max()
    for _ in range(_BISECTION_COUNT):
        saddle = (low + high) / 2
        ratios = weights / (1 - 2 * saddle * weights)
        low, high = (low, saddle) if counts @ ratios > threshold + 1 / saddle else (saddle, high)
    width = (2 * counts @ ratios**2 + saddle**-2) ** -0.5
    points = saddle + width * _CONTOUR
    exponents = -0.5 * np.log(1 - 2 * points[:, None] * weights) @ counts - points * threshold
    return float(
        np.clip((np.exp(exponents) / points * _CONTOUR_TANGENT).imag.sum() * width * _CONTOUR_STEP / np.pi, 0, 1)
    )
