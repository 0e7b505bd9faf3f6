"""The interface of a response distribution.

A response with prior weight w has mean mu and variance phi V(mu) / w, where phi is the dispersion. Its unit deviance is

    d(y, mu) = 2 * integral from mu to y of (y - t) / V(t) dt.

All arrays have shape (n,). Reference: McCullagh and Nelder (1989), chapter 2.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.families.links import POSITIVE_REALS, REAL_LINE, Link
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count

FAMILIES: dict[str, type["Family"]] = {}
# Added inside y log(y / mu) so that y = 0 gives 0. This is several times as fast as xlogy.
LOG_GUARD = 1e-300
_MIN_RELATIVE_WEIGHT = 1e-8


def make_nonzero(weights: Array, magnitude: float = 1.0) -> Array:
    """Move observed information away from zero, in place, since the working response divides by it."""
    weights[np.abs(weights) < _MIN_RELATIVE_WEIGHT * magnitude] = _MIN_RELATIVE_WEIGHT * magnitude
    return weights


@dataclass(frozen=True)
class Family(ABC):
    """A distribution and its link. A subclass that sets `name` can be used as ``family=``.

    The distribution's parameters are dataclass fields, which R text such as ``"name(3)"`` fills in order. A positive
    `scale` is a known dispersion, and a negative one has it estimated.
    """

    link: Link
    scale: float = field(default=0.0, kw_only=True)

    name: ClassVar[str]
    # The names of the supported links, with the default first.
    link_names: ClassVar[tuple[str, ...]]
    # The index of `link` among the arguments in R, unless there are fewer.
    link_position: ClassVar[int] = 1
    # The link under which the observed information equals the expected one, if it is among `link_names`.
    canonical_link_name: ClassVar[str | None] = None
    # The open interval of valid means.
    bounds: ClassVar[tuple[float, float]] = POSITIVE_REALS
    # Whether the response can equal a finite bound, which makes separation possible.
    has_boundary_mass: ClassVar[bool] = False
    # What a valid response is, for error messages.
    support: ClassVar[str] = "greater than zero"
    # Whether the distribution has a dispersion parameter, and whether l_sat is linear in its logarithm.
    has_dispersion: ClassVar[bool] = False
    has_profiled_dispersion: ClassVar[bool] = True
    # Whether the score is (y - mu) / V(mu), so that a constant fit is the mean response.
    is_exponential: ClassVar[bool] = True
    # Whether the null deviance is at the mean response, even beside an offset.
    has_mean_as_null_fit: ClassVar[bool] = False
    # Whether only mgcv has the family, and whether it is fitted by REML or ML alone.
    implies_mgcv: ClassVar[bool] = False
    requires_likelihood: ClassVar[bool] = False
    # The bounds of each parameter that can be estimated, on the scale of `get_free_parameters`.
    free_parameter_bounds: ClassVar[tuple[tuple[float, float], ...]] = ()
    # Whether the errors are normal, so that the deviance is a sum of squares and determines the likelihood.
    is_gaussian: ClassVar[bool] = False
    # Whether the response is a proportion of trials, and so may be given as labels or as cbind(successes, failures).
    is_proportion: ClassVar[bool] = False
    # For a likelihood that needs whole counts, the family to suggest for other values.
    quasi_family_name: ClassVar[str | None] = None
    statsmodels_name: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        declared = vars(cls)
        if "compute_variance" in declared:  # These properties of the parent follow from its variance function.
            for name in ("canonical_link_name", "statsmodels_name", "is_gaussian"):
                setattr(cls, name, declared.get(name, getattr(Family, name)))
        if "name" in declared:
            FAMILIES[cls.name] = cls

    @classmethod
    def get_parameter_names(cls) -> list[str]:
        return [item.name for item in fields(cls)[1:] if not item.kw_only]

    @property
    def label(self) -> str:
        """What a summary calls the family."""
        return self.name

    @property
    def estimates_dispersion(self) -> bool:
        return self.scale < 0 or (self.has_dispersion and not self.scale)

    @property
    def known_dispersion(self) -> float:
        return self.scale if self.scale > 0 else 1.0

    @property
    def free_parameter_count(self) -> int:
        """The number of parameters that are estimated, apart from the dispersion."""
        return 0

    def contains_family(self, other: "Family") -> bool:
        """Return whether `other`, of the same class, has the same link and any parameters that are fixed here."""
        if self.link is not other.link or other.free_parameter_count > self.free_parameter_count:
            return False
        names = () if self.free_parameter_count else self.get_parameter_names()
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def get_free_parameters(self) -> Array:
        """Return the estimated parameters on a scale without constraints."""
        return np.empty(0)

    def replace_free_parameters(self, values: Array) -> Self:
        return self

    def estimate_initial_parameters(self, y: Array) -> Array:
        return np.zeros(self.free_parameter_count)

    def compute_search_bounds(self, y: Array) -> tuple[tuple[float, float], ...]:
        """Return the range of each free parameter within which the likelihood's slope exceeds rounding error."""
        return self.free_parameter_bounds

    def describe_boundary(self, y: Array) -> str | None:
        """Return the message for an estimate that is at its bound, or None."""
        return None

    @property
    def is_linear(self) -> bool:
        """Whether one least-squares solve fits the model."""
        return self.is_gaussian and self.link.is_identity

    @property
    def is_canonical(self) -> bool:
        return self.link.name == self.canonical_link_name

    @abstractmethod
    def compute_variance(self, mu: Array) -> Any:
        """Return V(mu)."""

    @abstractmethod
    def compute_variance_derivative(self, mu: Array) -> Any:
        """Return V'(mu)."""

    @abstractmethod
    def compute_unit_deviances(self, y: Array, mu: Array) -> Array:
        """Return d(y, mu)."""

    def compute_unit_objectives(self, y: Array, mu: Array) -> Array:
        """Return twice the log density at mu = y less that at `mu`. It differs from d(y, mu) by at most a constant."""
        return self.compute_unit_deviances(y, mu)

    def compute_working_terms(
        self, y: Array, eta: Array, *, use_observed_information: bool
    ) -> tuple[Array, Array, Array]:
        """Return the mean, the working weights at prior weight 1, and the working residuals: see `working_model`."""
        mu, derivative = self.link.invert(eta)
        residuals = (y - mu) / derivative
        if self.is_canonical and self.link.is_increasing:
            return mu, derivative, residuals  # Under the canonical link V(mu) = mu'(eta).
        variance = self.compute_variance(mu)
        weights = derivative * derivative / variance
        if not use_observed_information:
            return mu, weights, residuals
        curvature = self.compute_variance_derivative(mu) * derivative / variance - self.link.second_derivative_ratio(
            eta
        )
        alpha = make_nonzero(1 + residuals * curvature)
        return mu, weights * alpha, residuals / alpha

    def truncate_response(self, y: Array) -> Array:
        return y

    def draw_response(
        self, mu: Array, weights: Array, dispersion: float, generator: np.random.Generator
    ) -> Array | None:
        """Return a random response for positive prior `weights`, or None for a quasi family."""
        return None

    def compute_initial_mean(self, y: Array, weights: Array | None) -> Array:
        """Return the valid means from which IRLS starts."""
        if self.bounds != REAL_LINE:
            return y
        # Where the link of y is undefined, R asks for starting values; a small positive mean is enough.
        return np.where(np.isfinite(self.link.transform(y)), y, np.abs(y).mean() / 10)

    def is_valid_mean(self, mu: Array, eta: Array) -> bool:
        """Return whether every mean is inside `bounds`, on a branch on which the link is invertible."""
        (lower, upper), link = self.bounds, self.link
        is_always_valid = lower <= link.mean_range[0] and link.mean_range[1] <= upper and not link.is_singular_at_zero
        if is_always_valid or not len(mu):
            return True
        needs_positive_eta = link.is_singular_at_zero and link.mean_range == POSITIVE_REALS
        return bool(lower < mu.min() <= mu.max() < upper and not (needs_positive_eta and eta.min() <= 0))

    def compute_log_likelihood(self, y: Array, mu: Array, weights: Array, trials: Array, dispersion: float) -> float:
        """Return R's log-likelihood for rows of positive weight, or NaN for a quasi family."""
        return math.nan

    def compute_likelihood_from_deviance(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        deviance = float(weights @ self.compute_unit_objectives(y, mu))
        return self.compute_saturated_log_likelihood(weights, y, dispersion) - deviance / (2 * dispersion)

    def estimate_likelihood_dispersion(self, weights: Array, deviance: float) -> float:
        """Return the dispersion at which R's glm evaluates the log-likelihood."""
        return deviance / len(weights)

    def compute_saturated_log_likelihood(self, weights: Array, y: Array, dispersion: float) -> float:
        """Return l_sat, the log-likelihood at mu = y, for rows of positive weight.

        The default is the extended quasi-likelihood without its term in y, as in mgcv.
        """
        return float(np.log(weights).sum() - len(weights) * np.log(dispersion)) / 2


@dataclass(frozen=True)
class EstimatedFamily(Family):
    """A family with a field `theta`, which `is_estimated` unless it is given as positive.

    By default, the free parameter is log(theta).
    """

    is_estimated: bool = field(default=False, kw_only=True)
    implies_mgcv = requires_likelihood = True

    @property
    def free_parameter_count(self) -> int:
        return len(self.free_parameter_bounds) * self.is_estimated

    def get_free_parameters(self) -> Array:
        return np.log([vars(self)["theta"]])

    def replace_free_parameters(self, values: Array) -> Self:
        return replace(self, theta=math.exp(values[0]))  # type: ignore[call-arg]

    def read_theta(self, count: int) -> bool:
        """Return whether `theta` has a value. In mgcv a negative one is a starting value, which is not needed here."""
        values = np.ravel(theta := vars(self)["theta"])
        if theta is not None and (values.dtype.kind not in "if" or len(values) != count):
            raise DataError(f"theta of the {self.name} family must be {format_count(count, 'number')}, not {theta!r}.")
        if theta is None or (values <= 0).any():
            vars(self).update(theta=None, is_estimated=True)
        elif count > 1:
            vars(self).update(theta=tuple(values.tolist()))
        return vars(self)["theta"] is not None
