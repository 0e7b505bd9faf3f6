"""The Tweedie family: a Poisson sum of gamma variables, with variance phi mu^p for 1 < p < 2.

With alpha = (2 - p) / (p - 1) and m = y^(2-p) / ((2 - p) phi), the log density at mu = y > 0 is

    log(sum_j z^j / (j! Gamma(j alpha))) - log(y) - m / (p - 1),    z = m^(1+alpha) alpha^alpha,

and it is 0 at y = 0. The terms peak near j = m, where sqrt(j) has standard deviation sqrt(p - 1) / 2.
Reference: Dunn and Smyth (2005).
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, gammaln, logit

from rformula_nl.exceptions import DataError
from rformula_nl.families.base import EstimatedFamily, Family
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_open_interval

# In standard deviations of sqrt(j): the width of a group of rows that share their terms, and the margin on each side.
_GROUP_WIDTH, _MARGIN = 6.0, 9.0
# A sum over every k-th term, times k, is exact to rounding if the terms' standard deviation is this multiple of k.
MIN_DEVIATION_PER_STRIDE = 1.5
_BOUNDARY_DISTANCE = 1e-3


def compute_log_series(peaks: Array, power: float) -> Array:
    """Return the logarithm of the series for each value of m in `peaks` (n,)."""
    alpha, deviation = (2 - power) / (power - 1), math.sqrt(power - 1) / 2
    log_z, sums = (1 + alpha) * np.log(peaks) + alpha * math.log(alpha), np.empty(len(peaks))
    groups = np.floor(np.sqrt(peaks) / (_GROUP_WIDTH * deviation))
    order = np.argsort(groups)
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(peaks) else ():
        lower = max((groups[rows[0]] * _GROUP_WIDTH - _MARGIN) * deviation, 0)
        upper = max(math.sqrt(peaks[rows].max()), 1) + _MARGIN * deviation
        stride = max(2 * lower * deviation // MIN_DEVIATION_PER_STRIDE, 1)
        j = np.arange(max(math.floor(lower**2), 1), upper**2 + 1, stride)[:, None]
        terms = j * log_z[rows] - (gammaln(j + 1) + gammaln(j * alpha))
        maxima = terms.max(axis=0)
        sums[rows] = maxima + np.log(stride * np.exp(np.maximum(terms - maxima, -50.0)).sum(axis=0))
    return sums


class TweedieBase(Family):
    p: Any
    link_names = ("log", "identity", "inverse", "sqrt")
    support, has_boundary_mass, implies_mgcv = "zero or more", True, True
    has_dispersion, has_profiled_dispersion = True, False

    def compute_variance(self, mu: Array) -> Any:
        return mu**self.p

    def compute_variance_derivative(self, mu: Array) -> Any:
        return self.p * mu ** (self.p - 1)

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        p = self.p
        return 2 * (y ** (2 - p) / ((1 - p) * (2 - p)) + mu ** (1 - p) * (mu / (2 - p) - y / (1 - p)))

    def compute_initial_mean(self, y: Array, weights: Array | None) -> Array:
        return y + (y == 0) * min(0.1, np.average(y, weights=weights) / 2)

    def compute_log_likelihood(self, y: Array, mu: Array, weights: Array, trials: Array, dispersion: float) -> float:
        return self.compute_likelihood_from_deviance(y, mu, weights, dispersion)

    def estimate_likelihood_dispersion(self, weights: Array, deviance: float) -> float:
        return deviance / weights.sum()

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        """As in mgcv, a prior weight multiplies the log density."""
        weights, y = weights[y > 0], y[y > 0]
        peaks = y ** (2 - self.p) / ((2 - self.p) * dispersion)
        return float(weights @ (compute_log_series(peaks, self.p) - np.log(y) - peaks / (self.p - 1)))

    def draw_response(self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator) -> Array:
        p = self.p
        counts = generator.poisson(mu ** (2 - p) / ((2 - p) * dispersion))
        return generator.gamma(counts * (2 - p) / (p - 1), dispersion * (p - 1) * mu ** (p - 1))


@dataclass(frozen=True)
class Tweedie(TweedieBase):
    p: Any
    name = "Tweedie"

    def __post_init__(self) -> None:
        if self.p in (1, 2):
            raise DataError(
                f"Tweedie(p = {self.p:g}) is family={'quasipoisson' if self.p == 1 else 'Gamma'!r}. Use that."
            )
        validate_open_interval("p", self.p, 1, 2)

    @property
    def label(self) -> str:
        return f"Tweedie({self.p:g})"


@dataclass(frozen=True)
class EstimatedTweedie(TweedieBase, EstimatedFamily):
    """As in mgcv, `theta` is p. The free parameter is the logit of its position between `a` and `b`."""

    theta: Any = None
    a: float = 1.01
    b: float = 1.99
    name, free_parameter_bounds = "tw", ((-12.0, 12.0),)

    def __post_init__(self) -> None:
        validate_open_interval("b", self.b, validate_open_interval("a", self.a, 1, 2), 2)
        if self.read_theta(1):
            validate_open_interval("theta", self.theta, 1, 2)

    @property
    def p(self) -> float:  # type: ignore[override]
        return self.theta

    @property
    def label(self) -> str:
        return f"Tweedie(p={round(self.p, 3):g})"

    def get_free_parameters(self) -> Array:
        return logit(np.array([(self.theta - self.a) / (self.b - self.a)]))

    def replace_free_parameters(self, values: Array) -> Self:
        return replace(self, theta=float(self.a + (self.b - self.a) * expit(values[0])))

    def describe_boundary(self, y: Array) -> str | None:
        if self.p < self.a + _BOUNDARY_DISTANCE:
            return f"p is at its lower bound, {self.a:g}, as for whole counts. Use family='nb' or 'quasipoisson'."
        if self.p > self.b - _BOUNDARY_DISTANCE:
            return f"p is at its upper bound, {self.b:g}. For a response without zeros, use family='Gamma'."
        return None
