"""Confidence bands: eta +- c se on the link scale, mapped through the inverse link.

For a pointwise band, c is a quantile of Student's t. For a simultaneous one, it is the quantile of the maximum absolute
standardized error along the curve, by simulation. Reference: Ruppert, Wand and Carroll (2003), section 6.5.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from rformula_nl.exceptions import DataError
from rformula_nl.families.links import IDENTITY, Link
from rformula_nl.inference.linear_functions import LinearEstimates
from rformula_nl.linalg.dense import compute_norms
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import split_range
from rformula_nl.utils.validation import validate_flags, validate_open_interval

_DRAW_COUNT = 20_000
_MAX_BATCH_CELLS = 1_000_000
# Directions of the correlation matrix below this relative singular value do not affect the quantile.
_RANK_TOLERANCE = 1e-6


def compute_critical_value(level: float, df: float) -> float:
    """Return the two-sided quantile of Student's t, or of the normal distribution for infinite `df`."""
    probability = (1 + validate_open_interval("level", level, 0, 1)) / 2
    return float(ndtri(probability) if df == math.inf else stdtrit(df, probability))


class BandOptions(NamedTuple):
    """The arguments of the same names of ``bands``."""

    level: float = 0.95
    multiplier: float | None = None
    simultaneous: bool = False
    on_link_scale: bool = False

    def compute_interval(self, linear: LinearEstimates, link: Link = IDENTITY) -> dict[str, Array]:
        """Return ``fit``, ``se_fit``, ``lwr`` and ``upr``."""
        eta, errors = linear.estimates, linear.standard_errors
        half_width = self._compute_multiplier(linear) * errors
        limits = [eta - half_width, eta + half_width]
        if self.on_link_scale or link.is_identity:
            return {"fit": eta, "se_fit": errors, "lwr": limits[0], "upr": limits[1]}
        if link.is_singular_at_zero:
            limits = [np.where(limit * eta > 0, limit, np.copysign(0.0, eta)) for limit in limits]
        mean, derivative = link.invert(eta)
        first, second = map(link.compute_mean, limits)
        lower, upper = np.minimum(first, second), np.maximum(first, second)
        return {"fit": mean, "se_fit": errors * np.abs(derivative), "lwr": lower, "upr": upper}

    def _compute_multiplier(self, linear: LinearEstimates) -> float:
        validate_flags(simultaneous=self.simultaneous)
        pointwise = compute_critical_value(self.level, linear.df)
        if self.multiplier is not None:
            if self.simultaneous:
                raise DataError("simultaneous=True computes its own multiplier. Give level= instead of multiplier=.")
            return validate_open_interval("multiplier", self.multiplier, 0)
        if not (self.simultaneous and linear.df > 0):
            return pointwise
        return max(_simulate_maximum_quantile(linear.compute_root(), self.level, linear.df), pointwise)


def _simulate_maximum_quantile(root: Array, level: float, df: float) -> float:
    """Return the `level` quantile of max |t| for errors with covariance root `root` (k, r). The seed is fixed."""
    norms = compute_norms(root, axis=1)
    if not (norms > 0).any():
        return 0.0
    left_vectors, singular_values, _ = np.linalg.svd(root[norms > 0] / norms[norms > 0, None], full_matrices=False)
    correlation_root = (left_vectors * singular_values)[:, singular_values > _RANK_TOLERANCE * singular_values[0]]
    generator = np.random.default_rng(0)
    draws = generator.standard_normal((_DRAW_COUNT, correlation_root.shape[1]))
    batches = split_range(_DRAW_COUNT, _MAX_BATCH_CELLS // len(correlation_root))
    maxima = np.concatenate([np.abs(correlation_root @ draws[batch].T).max(axis=0) for batch in batches])
    if df < math.inf:
        maxima /= np.sqrt(generator.chisquare(df, _DRAW_COUNT) / df)
    return float(np.quantile(maxima, level))
