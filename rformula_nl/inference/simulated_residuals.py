"""The distribution of the sorted deviance residuals, by simulating responses from the fitted model.

It is conditional on the estimated coefficients and dispersion. Reference: Augustin, Sauleau and Wood (2012).
"""

from typing import NamedTuple

import numpy as np

from rformula_nl.inference.result import TrainingResult
from rformula_nl.utils.arrays import Array

ENVELOPE_LEVEL = 0.95
# The number of replicates falls from the maximum to the minimum as the total of simulated values reaches its budget.
_MIN_REPLICATES, _MAX_REPLICATES, _VALUE_BUDGET = 40, 200, 4_000_000
# Quantiles are kept at this many even ranks, and at as many ranks in each tail.
_RANK_COUNT = 1000


class ResidualEnvelope(NamedTuple):
    """The median and the pointwise limits of the order statistics at `ranks`. All have shape (k,)."""

    ranks: Array
    median: Array
    lower: Array
    upper: Array


def simulate_envelope(result: TrainingResult, rows: Array | slice) -> ResidualEnvelope | None:
    """Simulate the `rows`, which have positive weights, with a fixed seed. Return None for a quasi family."""
    model, generator = result.model, np.random.default_rng(0)
    mu, weights = result.mu[rows], result.training.problem.get_prior_weights()[rows]
    tail = np.arange(min(_RANK_COUNT, len(mu)))
    ranks = np.unique([*tail, *np.linspace(0, len(mu) - 1, _RANK_COUNT).astype(np.intp), *(len(mu) - 1 - tail)])
    replicates = []
    for _ in range(min(max(_VALUE_BUDGET // len(mu), _MIN_REPLICATES), _MAX_REPLICATES)):
        if (y := model.family.draw_response(mu, weights, model.dispersion, generator)) is None:
            return None
        deviances = weights * np.maximum(model.family.compute_unit_deviances(y, mu), 0)
        replicates.append(np.sort(np.copysign(np.sqrt(deviances), y - mu))[ranks])
    probabilities = [0.5, (1 - ENVELOPE_LEVEL) / 2, (1 + ENVELOPE_LEVEL) / 2]
    return ResidualEnvelope(ranks, *np.quantile(replicates, probabilities, axis=0, method="weibull"))
