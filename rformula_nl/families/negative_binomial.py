"""Negative binomial counts, with variance mu + mu^2 / theta and unit deviance

    d(y, mu) = 2 y log(y / mu) - 2 (y + theta) log((y + theta) / (mu + theta)).

Reference: Venables and Ripley (2002), section 7.4.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import gammaln

from rformula_nl.families.base import LOG_GUARD, EstimatedFamily, Family
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_open_interval

# Above this theta, Stirling's series replaces a difference of two large log-gamma values.
MIN_STIRLING_THETA = 1e3
# At this ratio of theta to the mean response, the variance is Poisson's to four digits.
_POISSON_RATIO = 1e4


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """mgcv's family of known theta."""

    theta: Any
    name, link_names = "negbin", ("log", "identity", "sqrt")
    support, has_boundary_mass, implies_mgcv = "zero or more", True, True

    def __post_init__(self) -> None:
        validate_open_interval("theta", self.theta, 0)

    @property
    def label(self) -> str:
        return f"Negative Binomial({round(self.theta, 3):.12g})"

    def compute_variance(self, mu: Array) -> Any:
        return mu + mu * mu / self.theta

    def compute_variance_derivative(self, mu: Array) -> Any:
        return 1 + mu * (2 / self.theta)

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        return 2 * (y * np.log(y / mu + LOG_GUARD) - (y + self.theta) * np.log1p((y - mu) / (mu + self.theta)))

    def compute_initial_mean(self, y: Array, weights: Array | None) -> Array:
        return y + (y == 0) / 6

    def compute_log_likelihood(self, y: Array, mu: Array, weights: Array, trials: Array, dispersion: float) -> float:
        return self.compute_likelihood_from_deviance(y, mu, weights, 1.0)

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        if 0 < y.max(initial=0.0) < len(y) and (y == (counts := y.astype(np.intp))).all():
            weights = np.bincount(counts, weights)  # Evaluate the gamma functions once for each count.
            y = np.arange(len(weights), dtype=float)
        theta, total = self.theta, y + self.theta
        if theta < MIN_STIRLING_THETA:
            terms = gammaln(total) - gammaln(theta) - total * np.log(total) + theta * math.log(theta)
        else:
            terms = -y - np.log1p(y / theta) / 2 + (1 / total - 1 / theta) / 12
        return float(weights @ (terms + y * np.log(y + LOG_GUARD) - gammaln(y + 1)))

    def draw_response(self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator) -> Array:
        return generator.poisson(generator.gamma(self.theta, mu / self.theta)).astype(float)


@dataclass(frozen=True)
class MASSNegativeBinomial(NegativeBinomial):
    """MASS's family of known theta, for which R's glm still estimates a dispersion."""

    scale: float = field(default=-1.0, kw_only=True)
    name, implies_mgcv = "negative.binomial", False


@dataclass(frozen=True)
class EstimatedNegativeBinomial(NegativeBinomial, EstimatedFamily):
    """mgcv's family that estimates theta."""

    theta: Any = None
    name, free_parameter_bounds = "nb", ((-14.0, 21.0),)

    def __post_init__(self) -> None:
        if self.read_theta(1):
            super().__post_init__()

    def compute_search_bounds(self, y: Array) -> tuple[tuple[float, float], ...]:
        """An early iterate can look underdispersed, and theta could not return from where the likelihood is flat."""
        ((lower, upper),) = self.free_parameter_bounds
        return ((lower, min(upper, math.log(10 * _POISSON_RATIO * max(y.mean(), 1e-3)))),)

    def describe_boundary(self, y: Array) -> str | None:
        if self.theta > _POISSON_RATIO * y.mean():
            return "theta tends to infinity, since the counts are not overdispersed. Use family='poisson'."
        return None
