"""The exponential families of R's glm, and their quasi-likelihood forms.

    Family      V(mu)        d(y, mu)
    gaussian    1            (y - mu)^2
    binomial    mu (1 - mu)  2 y log(y / mu) + 2 (1 - y) log((1 - y) / (1 - mu))
    poisson     mu           2 y log(y / mu) - 2 (y - mu)
    Gamma       mu^2         2 (y / mu - 1 - log(y / mu))
    inverse.gaussian  mu^3   (y - mu)^2 / (y mu^2)

Reference: McCullagh and Nelder (1989), table 2.1.
"""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from rformula_nl.families.base import LOG_GUARD, Family
from rformula_nl.families.links import IDENTITY, REAL_LINE, UNIT_INTERVAL
from rformula_nl.utils.arrays import Array


class Gaussian(Family):
    name, statsmodels_name = "gaussian", "Gaussian"
    link_names, canonical_link_name = ("identity", "log", "inverse"), "identity"
    bounds = REAL_LINE
    has_dispersion = is_gaussian = True

    def compute_variance(self, mu: Array) -> Any:
        return 1.0

    def compute_variance_derivative(self, mu: Array) -> Any:
        return 0.0

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        return (y - mu) ** 2

    def compute_log_likelihood(self, y: Array, mu: Array, weights: Array, trials: Array, dispersion: float) -> float:
        """`dispersion` is the deviance divided by the row count, so the means are not needed."""
        return self.compute_saturated_log_likelihood(weights, y, dispersion) - len(y) / 2

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        return super().compute_saturated_log_likelihood(weights, y, 2 * np.pi * dispersion)

    def draw_response(self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator) -> Array:
        return generator.normal(mu, np.sqrt(dispersion / weights))


class QuasiBinomial(Family):
    name, statsmodels_name = "quasibinomial", "Binomial"
    link_names, canonical_link_name = ("logit", "probit", "cauchit", "log", "cloglog", "identity"), "logit"
    bounds = UNIT_INTERVAL
    support = "between 0 and 1. Write factor(y) for two codes, or cbind(successes, failures) for counts"
    has_dispersion = has_boundary_mass = is_proportion = True

    def compute_variance(self, mu: Array) -> Any:
        return mu * (1 - mu)

    def compute_variance_derivative(self, mu: Array) -> Any:
        return 1 - 2 * mu

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        failures = 1 - y
        if not y @ failures:  # A binary response needs one logarithm.
            return -2 * np.log(np.abs(failures - mu))
        return 2 * (y * np.log(y / mu + LOG_GUARD) + failures * np.log(failures / (1 - mu) + LOG_GUARD))

    def compute_initial_mean(self, y: Array, weights: Array | None) -> Array:
        return (y + 0.5) / 2 if weights is None else (weights * y + 0.5) / (weights + 1)


class Binomial(QuasiBinomial):
    name, quasi_family_name = "binomial", "quasibinomial"
    has_dispersion = False

    def compute_log_likelihood(self, y: Array, mu: Array, weights: Array, trials: Array, dispersion: float) -> float:
        counts = trials if (trials > 1).any() else weights
        size, successes = np.rint(counts), np.rint(counts * y)
        log_densities = xlogy(successes, mu) + xlog1py(size - successes, -mu)
        if (size > 1).any():
            log_densities += gammaln(size + 1) - gammaln(successes + 1) - gammaln(size - successes + 1)
        return float((weights / counts) @ log_densities)

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        return self.compute_log_likelihood(y, y, weights, np.ones(1), dispersion)

    def draw_response(self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator) -> Array:
        trials = np.maximum(np.rint(weights), 1).astype(np.int64)
        return generator.binomial(trials, mu) / trials


class QuasiPoisson(Family):
    name, statsmodels_name = "quasipoisson", "Poisson"
    link_names, canonical_link_name = ("log", "identity", "sqrt"), "log"
    support = "zero or more"
    has_dispersion = has_boundary_mass = True

    def compute_variance(self, mu: Array) -> Any:
        return mu

    def compute_variance_derivative(self, mu: Array) -> Any:
        return 1.0

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        return 2 * (y * np.log(y / mu + LOG_GUARD) - (y - mu))

    def compute_initial_mean(self, y: Array, weights: Array | None) -> Array:
        return y + 0.1


class Poisson(QuasiPoisson):
    name, quasi_family_name = "poisson", "quasipoisson"
    has_dispersion = False

    def compute_log_likelihood(self, y: Array, mu: Array, weights: Array, trials: Array, dispersion: float) -> float:
        if np.abs(y - np.rint(y)).max() > 1e-7:
            return -math.inf
        return float(weights @ (xlogy(y, mu) - mu - gammaln(y + 1)))

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        return float(weights @ (xlogy(y, y) - y - gammaln(y + 1)))

    def draw_response(self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator) -> Array:
        return generator.poisson(mu).astype(float)


class Gamma(Family):
    name, statsmodels_name = "Gamma", "Gamma"
    link_names, canonical_link_name = ("inverse", "identity", "log"), "inverse"
    support = "above zero"
    has_dispersion, has_profiled_dispersion = True, False

    def compute_variance(self, mu: Array) -> Any:
        return mu * mu

    def compute_variance_derivative(self, mu: Array) -> Any:
        return 2 * mu

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        ratio = y / mu
        return 2 * (ratio - 1 - np.log(ratio))

    def compute_log_likelihood(self, y: Array, mu: Array, weights: Array, trials: Array, dispersion: float) -> float:
        shape = 1 / dispersion
        return float(weights @ (shape * (np.log(shape * y / mu) - y / mu) - np.log(y) - gammaln(shape)))

    def estimate_likelihood_dispersion(self, weights: Array, deviance: float) -> float:
        return deviance / weights.sum()

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        shape = weights / dispersion
        return float((shape * (np.log(shape) - 1) - gammaln(shape) - np.log(y)).sum())

    def draw_response(self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator) -> Array:
        return generator.gamma(weights / dispersion, mu * dispersion / weights)


class InverseGaussian(Family):
    name, statsmodels_name = "inverse.gaussian", "InverseGaussian"
    link_names, canonical_link_name = ("1/mu^2", "inverse", "identity", "log"), "1/mu^2"
    support, has_dispersion = "above zero", True

    def compute_variance(self, mu: Array) -> Any:
        return mu * mu * mu

    def compute_variance_derivative(self, mu: Array) -> Any:
        return 3 * mu * mu

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        return (y / mu - 1) ** 2 / y

    def compute_log_likelihood(self, y: Array, mu: Array, weights: Array, trials: Array, dispersion: float) -> float:
        """As for the Gaussian family, R takes the deviance over `dispersion` to be the sum of the weights."""
        return float(weights @ (1 + math.log(2 * math.pi * dispersion) + 3 * np.log(y))) / -2

    def estimate_likelihood_dispersion(self, weights: Array, deviance: float) -> float:
        return deviance / weights.sum()

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        return super().compute_saturated_log_likelihood(weights, y, 2 * np.pi * dispersion) - 1.5 * np.log(y).sum()

    def draw_response(self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator) -> Array:
        return generator.wald(mu, weights / dispersion)


LEAST_SQUARES = Gaussian(IDENTITY)
