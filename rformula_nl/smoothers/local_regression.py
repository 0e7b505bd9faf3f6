"""Loess: predictor scaling, robustness iterations and the residual standard error.

With residuals e and m = median(|e|), each robustness iteration multiplies the prior weights w by the bisquare weights
max(1 - (e / 6m)^2, 0)^2. With L the smoother matrix under the prior weights,

    sigma^2 = sum_i w_i e_i^2 / (n - 2 tr(L) + tr(L'L)).

A robust fit takes these residuals from a fit to pseudo-values. Rows of weight zero count towards the span and the
k-d tree, as in R, but not towards m or n.

Reference: Cleveland and Grosse (1991), Computational methods for local regression, Statistics and Computing 1, 47-62.
"""

import math
from functools import cached_property
from typing import Self

import numpy as np

from rformula_nl.bases.state import State, read_array
from rformula_nl.exceptions import DataError
from rformula_nl.smoothers.loess_surface import DirectSurface, Interpolant, InterpolatedSurface, Neighbourhoods, Surface
from rformula_nl.utils.arrays import Array, mark_rows_with_any

_ROBUSTNESS_ITERATIONS = 3
_TRIMMED_FRACTION = 0.1


class PredictorScaling:
    """The range of (n, d) `points`, and the divisor of each predictor."""

    def __init__(self, points: Array, *, normalize: bool) -> None:
        self.minima, self.maxima = np.array([[column.min(), column.max()] for column in points.T]).T
        if len(constant := np.flatnonzero(self.minima == self.maxima)):
            raise DataError(
                f"Predictor {constant[0] + 1} is constant ({self.minima[constant[0]]:g}), so it cannot be smoothed."
            )
        if normalize and points.shape[1] > 1:
            self.divisors = _compute_trimmed_deviations(points)
        else:  # A power of two prevents overflow and, being exact, preserves ties between the ranges of two axes.
            self.divisors = np.full(points.shape[1], 2.0 ** math.frexp((self.maxima - self.minima).max())[1])

    def get_state(self) -> State:
        return {"minima": self.minima, "maxima": self.maxima, "divisors": self.divisors}

    @classmethod
    def from_state(cls, state: State) -> Self:
        scaling = cls.__new__(cls)
        scaling.minima = read_array(state, "minima", range(1, 5))
        scaling.maxima = read_array(state, "maxima", len(scaling.minima))
        scaling.divisors = read_array(state, "divisors", len(scaling.minima))
        return scaling

    def scale_points(self, points: Array) -> Array:
        return points / self.divisors

    def is_out_of_range(self, points: Array) -> Array:
        return mark_rows_with_any((points < self.minima) | (points > self.maxima))


class LocalRegression:
    """The loess of (n,) `y` on (n, d) `points`.

    Attributes
    ----------
    initial_surface : Surface
        The fit under the prior weights, which determines the degrees of freedom and the variances.
    surface : Surface
        The final fit, which differs from `initial_surface` only if `robust`.
    """

    def __init__(
        self,
        points: Array,
        y: Array,
        weights: Array | None,
        span: float,
        degree: int,
        *,
        interpolate: bool,
        normalize: bool,
        robust: bool,
    ) -> None:
        self._y, self._weights = (y if weights is None else np.where(weights > 0, y, 0.0)), weights
        self._active_rows = slice(None) if weights is None else weights > 0
        self.scaling = PredictorScaling(points, normalize=normalize)
        self._neighbourhoods = Neighbourhoods(self.scaling.scale_points(points), span, degree)
        self._surface_type = InterpolatedSurface if interpolate else DirectSurface
        self.initial_surface = self.surface = self._fit_surface(self._y, weights)
        self._robustness_weights: Array | None = None
        for _ in range(_ROBUSTNESS_ITERATIONS if robust else 0):
            absolute_residuals = np.abs(self._y - self.surface.fitted)
            cutoff = 6 * np.median(absolute_residuals[self._active_rows])
            if cutoff <= 1e-10 * absolute_residuals[self._active_rows].max():  # Most rows are fitted exactly.
                break
            self._robustness_weights = np.maximum(1 - (absolute_residuals / cutoff) ** 2, 0) ** 2
            self.surface = self._fit_surface(self._y, self._robustness_weights * (1.0 if weights is None else weights))

    def _fit_surface(self, y: Array, weights: Array | None) -> Surface:
        return self._surface_type(self._neighbourhoods, y, weights)

    def get_rows(self) -> tuple[Array, Array, Array | None, Array | None]:
        """Return the scaled points (n, d), the response, the prior weights and the final weights, sorted by point."""
        neighbourhoods, final_weights = self._neighbourhoods, self.surface._row_weights
        order = np.argsort(neighbourhoods.point_indices, kind="stable")
        prior, final = (None if weights is None else weights[order] for weights in (self._weights, final_weights))
        return neighbourhoods.sorted_rows, self._y[order], prior, final

    def create_interpolant(self) -> Interpolant:
        """Combine the values of the final surface with the covariance of the initial one."""
        if not isinstance(self.surface, InterpolatedSurface):
            raise DataError("surface='direct' needs the training rows to predict. Fit with surface='interpolate'.")
        assert isinstance(self.initial_surface, InterpolatedSurface)
        return self.initial_surface.create_interpolant()._replace(vertex_values=self.surface.vertex_values)

    @property
    def df_residual(self) -> float:
        """The divisor of the residual sum of squares: n - 2 tr(L) + tr(L'L)."""
        trace, squared_norm = self.initial_surface.traces
        return len(self._y[self._active_rows]) - 2 * trace + squared_norm

    @cached_property
    def sigma(self) -> float:
        weights = np.ones(len(self._y)) if self._weights is None else self._weights
        residuals = self._y - self.surface.fitted
        if self._robustness_weights is not None:
            squares = (weights * residuals**2)[self._active_rows]
            cutoff = 6 * np.median(np.sqrt(squares))
            psi_derivatives = (1 - 5 * squares / cutoff**2) * np.sqrt(self._robustness_weights[self._active_rows])
            pseudo_values = self.surface.fitted + self._robustness_weights * residuals / psi_derivatives.mean()
            residuals = pseudo_values - self._fit_surface(pseudo_values, self._weights).fitted
        return math.sqrt(weights @ residuals**2 / self.df_residual) if self.df_residual > 1e-8 else math.nan


def _compute_trimmed_deviations(points: Array) -> Array:
    """Return the standard deviation of each column without its lowest and highest 10%."""
    trimmed_count = min(math.ceil(_TRIMMED_FRACTION * len(points)), len(points) // 2 - 1)
    trimmed = np.sort(points.T, axis=1)[:, trimmed_count : len(points) - trimmed_count]
    if len(constant := np.flatnonzero(trimmed[:, 0] == trimmed[:, -1])):
        raise DataError(
            f"Predictor {constant[0] + 1} equals {trimmed[constant[0], 0]:g} in 80% of the rows, so its trimmed "
            "standard deviation is 0. Use normalize=False."
        )
    return trimmed.std(axis=1, ddof=1)
