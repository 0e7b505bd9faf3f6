"""R's ``quasi(link, variance)``: any link with the variance function of one of the exponential families."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rformula_nl.families import exponential
from rformula_nl.families.base import Family
from rformula_nl.families.links import LINKS, UNIT_INTERVAL
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_choice

_VARIANCES: dict[str, Any] = {
    "constant": exponential.Gaussian,
    "mu(1-mu)": exponential.QuasiBinomial,
    "mu": exponential.QuasiPoisson,
    "mu^2": exponential.Gamma,
    "mu^3": exponential.InverseGaussian,
}


@dataclass(frozen=True)
class Quasi(Family):
    variance: str = "constant"
    name, link_names, link_position, has_dispersion = "quasi", tuple(LINKS), 0, True

    def __post_init__(self) -> None:
        validate_choice("variance", self.variance, list(_VARIANCES))
        source = self._source
        has_zeros = source.has_boundary_mass or self.variance == "mu^2"
        support = "zero or more" if self.variance == "mu^2" else source.support.partition(".")[0]
        vars(self).update(bounds=source.bounds, has_boundary_mass=has_zeros, support=support)

    @cached_property
    def _source(self) -> Family:
        """The exponential family that has this variance function."""
        return _VARIANCES[self.variance](self.link)

    def compute_variance(self, mu: Array) -> Any:
        return self._source.compute_variance(mu)

    def compute_variance_derivative(self, mu: Array) -> Any:
        return self._source.compute_variance_derivative(mu)

    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        if self.variance == "mu^2":  # At y = 0, this omits an infinite constant.
            return 2 * (y / mu - 1 - np.log(np.where(y > 0, y, 1) / mu))
        return self._source.compute_unit_deviances(y, mu)

    def compute_initial_mean(self, y: Array, weights: Array | None) -> Array:
        if self.bounds == UNIT_INTERVAL:
            return np.clip(y, 0.001, 0.999)
        return y + 0.1 * (y == 0) if self.has_boundary_mass else self._source.compute_initial_mean(y, weights)
