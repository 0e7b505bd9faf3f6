"""Beta regression and the scaled t distribution, whose scores are not proportional to y - mu.

With l the log density, IRLS needs the score dl / dmu and the information -d^2 l / dmu^2, observed or expected.
Reference: Wood, Pya and Safken (2016), section 3.3; Ferrari and Cribari-Neto (2004); Lange, Little and Taylor (1989).
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import betaln, digamma, expit, logit, poch

from rformula_nl.families.base import EstimatedFamily, make_nonzero
from rformula_nl.families.links import REAL_LINE, UNIT_INTERVAL
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_open_interval

_MAX_NEWTON_ITERATIONS = 100
_NORMAL_DF, _INITIAL_EXCESS_DF, _BOUNDARY_DISTANCE = 1e3, 5.0, 1e-2


class NonExponentialFamily(EstimatedFamily):
    is_exponential = False

    @abstractmethod
    def compute_score(self, y: Array, mu: Array) -> Array:
        """Return dl / dmu."""

    @abstractmethod
    def compute_information(self, y: Array, mu: Array, *, is_observed: bool) -> Any:
        """Return -d^2 l / dmu^2, or its expectation."""

    def compute_working_terms(
        self, y: Array, eta: Array, *, use_observed_information: bool
    ) -> tuple[Array, Array, Array]:
        mu, derivative = self.link.invert(eta)
        scores = self.compute_score(y, mu) * derivative
        weights = self.compute_information(y, mu, is_observed=use_observed_information) * derivative * derivative
        if use_observed_information:
            weights = weights - scores * self.link.second_derivative_ratio(eta)
            weights = make_nonzero(weights, np.abs(weights).mean())
        return mu, weights, scores / weights

    def compute_log_likelihood(self, y: Array, mu: Array, weights: Array, trials: Array, dispersion: float) -> float:
        return self.compute_likelihood_from_deviance(y, mu, weights, 1.0)


def compute_trigamma(x: Array) -> Array:
    """Use six steps of the recurrence and the asymptotic series: 11 digits, at a tenth of the cost of SciPy's."""
    inverse = 1 / (x + 6)
    series = np.polyval([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6, 1], inverse * inverse)
    return inverse * (series + inverse / 2) + sum(1 / ((x + shift) * (x + shift)) for shift in range(6))


@dataclass(frozen=True)
class BetaRegression(NonExponentialFamily):
    """The shapes are mu theta and (1 - mu) theta."""

    theta: Any = None
    eps: float | None = None
    name, link_names, bounds = "betar", ("logit", "probit", "cloglog", "cauchit"), UNIT_INTERVAL
    support = "strictly between 0 and 1. Use family='quasibinomial', or truncate with betar(eps = 0.001)"
    free_parameter_bounds, has_mean_as_null_fit = ((-7.0, 21.0),), True

    def __post_init__(self) -> None:
        if self.eps is not None:
            validate_open_interval("eps", self.eps, 1e-16, 0.5)
        if self.read_theta(1):
            validate_open_interval("theta", self.theta, 0)

    @property
    def label(self) -> str:
        return f"Beta regression({round(self.theta, 3):.12g})"

    def truncate_response(self, y: Array) -> Array:
        return y if self.eps is None else np.where((y < 0) | (y > 1), y, np.clip(y, self.eps, 1 - self.eps))

    def compute_initial_mean(self, y: Array, weights: Array | None) -> Array:
        return (3 * y + np.average(y, weights=weights)) / 4

    def estimate_initial_parameters(self, y: Array) -> Array:
        return np.log([max(y.mean() * (1 - y.mean()) / (y.var() or 1.0) - 1, 1.0)])

    def compute_variance(self, mu: Array) -> Any:
        return mu * (1 - mu) / (1 + self.theta)

    def compute_variance_derivative(self, mu: Array) -> Any:
        return (1 - 2 * mu) / (1 + self.theta)

    def _compute_log_densities(self, y: Array, mu: Array) -> Array:
        first, second = mu * self.theta, (1 - mu) * self.theta
        return (first - 1) * np.log(y) + (second - 1) * np.log1p(-y) - betaln(first, second)

    def compute_score(self, y: Array, mu: Array) -> Array:
        return self.theta * (logit(y) - digamma(mu * self.theta) + digamma((1 - mu) * self.theta))

    def compute_information(self, y: Array, mu: Array, *, is_observed: bool) -> Any:
        return self.theta**2 * (compute_trigamma(mu * self.theta) + compute_trigamma((1 - mu) * self.theta))

    def compute_unit_objectives(self, y: Array, mu: Array) -> Array:
        return 2 * (self._compute_log_densities(y, y) - self._compute_log_densities(y, mu))

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        """The density is highest not at mu = y, but where the score is zero. Newton's method finds that mean."""
        logits = logit((self.theta * y + 0.5) / (self.theta + 1))
        for _ in range(_MAX_NEWTON_ITERATIONS):
            saturated = expit(logits)
            information = self.compute_information(y, saturated, is_observed=True)
            steps = self.compute_score(y, saturated) / (information * saturated * (1 - saturated))
            logits += np.clip(steps, -1, 1)
            if not np.abs(steps).max(initial=0.0) > 1e-5:
                break
        return 2 * (self._compute_log_densities(y, expit(logits)) - self._compute_log_densities(y, mu))

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        return float(weights @ self._compute_log_densities(y, y))

    def draw_response(self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator) -> Array:
        return np.clip(generator.beta(mu * self.theta, (1 - mu) * self.theta), 1e-300, 1 - 1e-16)


@dataclass(frozen=True)
class ScaledT(NonExponentialFamily):
    """`theta` is (nu, sigma), where (y - mu) / sigma has nu df. The free ones are log(nu - min_df) and log(sigma)."""

    theta: Any = None
    min_df: float = 3.0
    name, link_names, bounds = "scat", ("identity", "log", "inverse"), REAL_LINE
    free_parameter_bounds = ((-12.0, 14.0), (-300.0, 300.0))

    def __post_init__(self) -> None:
        validate_open_interval("min.df", self.min_df, 2)
        if self.read_theta(2):
            validate_open_interval("the df in theta", self.theta[0], 2)
            validate_open_interval("the scale in theta", self.theta[1], 0)

    @property
    def label(self) -> str:
        return "Scaled t({:.12g},{:.12g})".format(*np.round(self.theta, 3))

    def estimate_initial_parameters(self, y: Array) -> Array:
        return np.log([_INITIAL_EXCESS_DF, np.abs(y - np.median(y)).mean() or 1.0])

    def get_free_parameters(self) -> Array:
        return np.log([self.theta[0] - self.min_df, self.theta[1]])

    def replace_free_parameters(self, values: Array) -> Self:
        return replace(self, theta=(self.min_df + math.exp(values[0]), math.exp(values[1])))

    def describe_boundary(self, y: Array) -> str | None:
        if self.theta[0] > _NORMAL_DF:
            return "its df tend to infinity, since the residuals do not have heavy tails. Use family='gaussian'."
        if self.theta[0] < self.min_df + _BOUNDARY_DISTANCE:
            return f"its df are at the lower bound min.df = {self.min_df:g}, so the tails may be heavier still."
        return None

    def compute_variance(self, mu: Array) -> Any:
        df, sigma = self.theta
        return sigma**2 * df / (df - 2)

    def compute_variance_derivative(self, mu: Array) -> Any:
        return 0.0

    def compute_score(self, y: Array, mu: Array) -> Array:
        df, sigma = self.theta
        return (df + 1) * (y - mu) / (df * sigma**2 + (y - mu) ** 2)

    def compute_information(self, y: Array, mu: Array, *, is_observed: bool) -> Any:
        (df, sigma), squares = self.theta, (y - mu) ** 2
        if is_observed:
            return (df + 1) * (df * sigma**2 - squares) / (df * sigma**2 + squares) ** 2
        return (df + 1) / ((df + 3) * sigma**2)

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        df, sigma = self.theta
        return (df + 1) * np.log1p((y - mu) ** 2 / (df * sigma**2))

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        df, sigma = self.theta
        # Gamma((df + 1) / 2) / Gamma(df / 2) is a rising factorial, which keeps its digits for large df.
        return float(weights.sum() * math.log(poch(df / 2, 0.5) / (sigma * math.sqrt(math.pi * df))))

    def draw_response(self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator) -> Array:
        return mu + self.theta[1] * generator.standard_t(self.theta[0], np.shape(mu))
