"""Link functions eta = g(mu). As in R, a probability is kept one rounding error away from 0 and 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from rformula_nl.utils.arrays import EPSILON, Array

_MAX_PROBIT_ETA = float(-ndtri(EPSILON))
_MAX_LOGIT_ETA = 36.0
# Far below any unit of measurement, but its square is still a normal float.
_MIN_MEAN = 1e-150
REAL_LINE, POSITIVE_REALS, UNIT_INTERVAL = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)


@dataclass(frozen=True, eq=False)
class Link:
    """A link function, on arrays of shape (n,).

    `transform` is g. `invert` returns mu and mu'(eta), and `second_derivative_ratio` returns mu''(eta) / mu'(eta).
    Every mean lies in `mean_range`. A link that `is_singular_at_zero` is monotone only on each side of eta = 0.
    """

    name: str
    transform: Callable[[Array], Array]
    invert: Callable[[Array], tuple[Array, Array]]
    second_derivative_ratio: Callable[[Array], Any]
    mean_range: tuple[float, float]
    is_identity: bool = False
    is_increasing: bool = True
    is_singular_at_zero: bool = False
    # Whether exp() of a difference in eta is a ratio of means or of odds.
    is_logarithmic: bool = False

    def compute_mean(self, eta: Array) -> Array:
        return eta if self.is_identity else self.invert(eta)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return get_link, (self.name,)


def _invert_logit(eta: Array) -> tuple[Array, Array]:
    odds = np.exp(np.minimum(np.maximum(eta, -_MAX_LOGIT_ETA), _MAX_LOGIT_ETA))
    complement = 1 / (1 + odds)
    mean = odds * complement
    return mean, mean * complement


def _invert_probit(eta: Array) -> tuple[Array, Array]:
    density = np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi)
    return ndtr(np.clip(eta, -_MAX_PROBIT_ETA, _MAX_PROBIT_ETA)), np.maximum(density, EPSILON)


def _invert_cauchit(eta: Array) -> tuple[Array, Array]:
    mean = np.arctan2(1, -eta) / np.pi
    return np.clip(mean, EPSILON, 1 - EPSILON), np.maximum(1 / (np.pi * (1 + eta * eta)), EPSILON)


def _invert_cloglog(eta: Array) -> tuple[Array, Array]:
    hazard = np.exp(np.minimum(eta, 700))
    return np.clip(-np.expm1(-hazard), EPSILON, 1 - EPSILON), np.maximum(hazard * np.exp(-hazard), EPSILON)


def _invert_log(eta: Array) -> tuple[Array, Array]:
    mean = np.maximum(np.exp(eta), _MIN_MEAN)
    return mean, mean


IDENTITY = Link(
    "identity", lambda mu: mu, lambda eta: (eta, np.ones_like(eta)), lambda eta: 0.0, REAL_LINE, is_identity=True
)
LINKS = {
    link.name: link
    for link in (
        IDENTITY,
        Link("log", np.log, _invert_log, lambda eta: 1.0, POSITIVE_REALS, is_logarithmic=True),
        Link(
            "inverse",
            lambda mu: 1 / mu,
            lambda eta: (1 / eta, -1 / (eta * eta)),
            lambda eta: -2 / eta,
            REAL_LINE,
            is_increasing=False,
            is_singular_at_zero=True,
        ),
        Link(
            "1/mu^2",
            lambda mu: 1 / (mu * mu),
            lambda eta: (np.abs(eta) ** -0.5, np.abs(eta) ** -0.5 / (-2 * eta)),
            lambda eta: -1.5 / eta,
            POSITIVE_REALS,
            is_increasing=False,
            is_singular_at_zero=True,
        ),
        Link(
            "sqrt",
            np.sqrt,
            lambda eta: (eta * eta, 2 * eta),
            lambda eta: 1 / eta,
            POSITIVE_REALS,
            is_singular_at_zero=True,
        ),
        Link(
            "logit",
            lambda mu: np.log(mu / (1 - mu)),
            _invert_logit,
            lambda eta: -np.tanh(eta / 2),
            UNIT_INTERVAL,
            is_logarithmic=True,
        ),
        Link("probit", ndtri, _invert_probit, lambda eta: -eta, UNIT_INTERVAL),
        Link(
            "cauchit",
            lambda mu: np.tan(np.pi * (mu - 0.5)),
            _invert_cauchit,
            lambda eta: -2 * eta / (1 + eta * eta),
            UNIT_INTERVAL,
        ),
        Link("cloglog", lambda mu: np.log(-np.log1p(-mu)), _invert_cloglog, lambda eta: 1 - np.exp(eta), UNIT_INTERVAL),
    )
}


def get_link(name: str) -> Link:
    return LINKS[name]
