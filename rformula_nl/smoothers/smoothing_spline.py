"""The cubic smoothing spline and the selection of its smoothing parameter.

The spline minimizes sum(w (y - f(x))^2) + lambda * integral(f''^2). With smoother matrix A and df = tr(A),

    GCV = RSS / n / (1 - df / n)^2,    CV = (within_ss + sum(w (e / (1 - A_ii))^2)) / n,

where e are the residuals of the means at each distinct x, and within_ss is the sum of squares about those means.

Reference: Green and Silverman (1994), Nonparametric Regression and Generalized Linear Models, chapters 2 and 3.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.smoothers.spline_basis import (
    SplineBasis,
    compute_default_knot_count,
    convert_spar_to_lambda,
    find_lambda_for_df,
    mark_tie_starts,
)
from rformula_nl.smoothers.state_space import compute_remainder_variances, smooth_states
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import map_ordered, split_range
from rformula_nl.utils.validation import validate_integer

# Up to this many knots, one decomposition serves every lam.
MAX_SPECTRAL_KNOTS = 1000
MAX_DENSE_POINTS = 200
_SPAR_RANGE = 1.5
# The index of the covariance of a point's splines i and j, in a band that has four entries for each spline.
_BAND_INDICES = np.array([[[4 * min(i, j) + abs(i - j)] for j in range(4)] for i in range(4)])


class AggregatedData:
    """Sorted distinct `x`, with the total weight and the weighted mean response of each.

    Weights are scaled to mean 1, and the response is taken about its `center`.
    """

    def __init__(self, x: Array, y: Array, weights: Array | None) -> None:
        order = np.argsort(x)
        self.center = float(np.average(y, weights=weights))
        sorted_x, y = x[order], y[order] - self.center
        starts = mark_tie_starts(sorted_x)
        groups = np.cumsum(starts) - 1
        self.observation_count = len(x) if weights is None else int(np.count_nonzero(weights))
        self.scale = 1.0 if weights is None else self.observation_count / weights.sum()
        w = None if weights is None else weights[order] * self.scale
        weighted = y if w is None else w * y
        self.x, self.weights = sorted_x[starts], np.bincount(groups, w).astype(float)
        self.y = np.bincount(groups, weighted) / np.where(self.weights > 0, self.weights, 1)
        deviations = y - self.y[groups]
        self.within_ss = float(deviations @ (deviations if w is None else w * deviations))
        self.order, self.groups = order, groups

    def scatter_to_rows(self, values: Array) -> Array:
        """Give each of the original rows the value of its group."""
        out = np.empty(len(self.order))
        out[self.order] = values[self.groups]
        return out


class SplineCurve(NamedTuple):
    """A fitted spline without its training rows. Variances are relative to the error variance.

    They follow from the (p, p) `covariance_root` of the (p,) `coefficients` or, with a knot at every point, from the
    (p - 2,) `knot_weights`.
    """

    basis: SplineBasis
    coefficients: Array
    center: float
    lam: float
    covariance_root: Array | None = None
    knot_weights: Array | None = None

    def predict_values(self, x: Array, derivative: int = 0) -> Array:
        values = self.basis.evaluate_block(x, derivative).multiply_coefficients(self.coefficients)
        return values if derivative else values + self.center

    def compute_covariance_root(self, x: Array, derivative: int = 0) -> Array:
        """Return an (n, p) root of the posterior covariance at (n,) `x`."""
        if self.covariance_root is None:
            raise DataError(f"Simultaneous bands and errors of derivatives need at most {MAX_SPECTRAL_KNOTS:,} knots.")
        return self.basis.evaluate_block(x, derivative).multiply_coefficients(self.covariance_root)

    def predict_variances(self, x: Array, derivative: int = 0) -> Array:
        if derivative:
            return np.square(self.compute_covariance_root(x, derivative)).sum(axis=1)
        if self.covariance_root is not None:
            band = _compute_band_products(self.covariance_root).sum(axis=1)
            return _compute_quadratic_forms(self.basis.evaluate_block(x), band)
        assert self.knot_weights is not None
        knots, scaled = self.basis.breaks, (x - self.basis.low) / self.basis.range
        points = np.concatenate([knots, scaled])
        order = np.argsort(points)
        weights = np.pad(self.knot_weights, (0, len(x)))[order]
        variances = smooth_states(points[order], weights, np.zeros(len(points)), self.lam)[2]
        # The curve is the spline through the process, so the remainder of the process adds nothing to its variance.
        return variances[np.argsort(order)[len(knots) :]] - compute_remainder_variances(knots, scaled) / self.lam


def _compute_band_products(matrix: Array) -> Array:
    """Return the (4p, q) products of each row of a (p, q) matrix with itself and the next three rows."""
    neighbours = matrix.take(np.arange(len(matrix))[:, None] + np.arange(4), axis=0, mode="clip")
    return (matrix[:, None] * neighbours).reshape(4 * len(matrix), -1)


def _compute_quadratic_forms(block: RowBlock, band: Array) -> Array:
    """Return b'Vb for each row b of cubic B-splines, given the (4p,) `band` of V."""
    first_columns = block.first_columns
    assert first_columns is not None

    def compute_slice(rows: slice) -> Array:
        values = block.values[:, rows]
        return np.einsum("in,ijn,jn->n", values, band.take(_BAND_INDICES + 4 * first_columns[rows]), values)

    return np.concatenate(list(map_ordered(compute_slice, split_range(len(first_columns), 4000))))


class Smoother:
    """Smooths aggregated data. Subclasses give the B-spline coefficients, the trace and the variances."""

    def __init__(self, data: AggregatedData, basis: SplineBasis) -> None:
        self.data, self.basis = data, basis
        self.block = basis.evaluate_block(data.x)

    @cached_property
    def spar_unit(self) -> float:
        return self.basis.compute_spar_unit(
            self.block._replace(values=self.block.values**2).multiply_transposed(self.data.weights)
        )

    def compute_coefficients(self, lam: float) -> Array:
        raise NotImplementedError

    def compute_variances(self, lam: float) -> Array:
        """Return the posterior variance at each distinct x, divided by the error variance."""
        raise NotImplementedError

    def create_curve(self, lam: float) -> SplineCurve:
        raise NotImplementedError

    def compute_df(self, lam: float) -> float:
        return float(self.data.weights @ self.compute_variances(lam))

    def compute_residuals(self, lam: float) -> Array:
        return self.data.y - self.block.multiply_coefficients(self.compute_coefficients(lam))

    def compute_rss(self, lam: float) -> float:
        return self.data.within_ss + float(self.data.weights @ self.compute_residuals(lam) ** 2)

    def compute_gcv_score(self, lam: float) -> float:
        count = self.data.observation_count
        return self.compute_rss(lam) / count / max(1 - self.compute_df(lam) / count, 1e-8) ** 2

    def compute_cv_score(self, lam: float) -> float:
        deleted_residuals = self.compute_residuals(lam) / np.maximum(
            1 - self.data.weights * self.compute_variances(lam), 1e-8
        )
        return (self.data.within_ss + float(self.data.weights @ deleted_residuals**2)) / self.data.observation_count

    def find_lambda(self, df: float) -> float:
        from scipy.optimize import brentq  # noqa: PLC0415 - slow to import

        df = min(max(df, 2 + 1e-7), self.basis.max_df - 1e-4)
        return math.exp(
            brentq(lambda log_lambda: math.log(self.compute_df(math.exp(log_lambda)) / df), -100, 60, xtol=1e-8)
        )

    def minimize_criterion(self, criterion: Callable[[float], float]) -> float:
        """Search R's range of spar as R does, which picks the same one of several minima."""
        from scipy.optimize import minimize_scalar  # noqa: PLC0415 - slow to import

        low, high = -_SPAR_RANGE, _SPAR_RANGE
        while True:
            result = minimize_scalar(
                lambda spar: criterion(convert_spar_to_lambda(spar, self.spar_unit)),
                bounds=(low, high),
                method="bounded",
                options={"xatol": 1e-4},
            )
            lam = convert_spar_to_lambda(result.x, self.spar_unit)
            # With close knots, R's range can end long before the curve is linear.
            if result.x < high - 1e-3 or self.compute_df(lam) < 3:
                return lam
            low, high = high - 0.1, high + 1


class SpectralSmoother(Smoother):
    """In a basis that is orthogonal for both the data and the penalty, smoothing shrinks each coordinate."""

    def __init__(self, data: AggregatedData, basis: SplineBasis) -> None:
        super().__init__(data, basis)
        gram = self._compute_gram()
        null_basis, range_basis = basis.split_linear_part(gram)
        range_basis, self.eigenvalues = basis.compute_spectrum(gram, range_basis)
        self.eigenbasis = np.column_stack([null_basis, range_basis])
        self.gram_diagonal = np.concatenate([[1.0, 1.0], self.eigenvalues])
        self.is_penalized = np.arange(len(self.gram_diagonal)) >= 2
        products = self.eigenbasis.T @ self.block.multiply_transposed(data.weights * data.y)
        self.products = products * (self.gram_diagonal > 0)
        self.explained_ss = self.products**2 / np.where(self.gram_diagonal > 0, self.gram_diagonal, 1)
        self.residual_ss = max(data.within_ss + data.weights @ data.y**2 - self.explained_ss.sum(), data.within_ss)

    def _compute_gram(self) -> Array:
        """Sum over the runs of sorted points between knots."""
        values, start, column_count = self.block.values, self.block.first_columns, self.block.column_count
        assert start is not None
        run_starts = np.flatnonzero(np.diff(start, prepend=-1))
        gram, weighted = np.zeros((column_count, column_count)), values * self.data.weights
        for k in range(4):
            sums = np.add.reduceat(weighted[k] * values[k:], run_starts, axis=1)
            gram[start[run_starts] + k, start[run_starts] + np.arange(k, 4)[:, None]] += sums
        return gram + np.triu(gram, 1).T

    def _compute_precisions(self, lam: float) -> Array:
        return self.gram_diagonal + lam * self.is_penalized

    def compute_coefficients(self, lam: float) -> Array:
        return self.eigenbasis @ (self.products / self._compute_precisions(lam))

    def compute_df(self, lam: float) -> float:
        return float((self.gram_diagonal / self._compute_precisions(lam)).sum())

    def compute_rss(self, lam: float) -> float:
        return float(
            self.residual_ss + self.explained_ss @ (lam * self.is_penalized / self._compute_precisions(lam)) ** 2
        )

    def find_lambda(self, df: float) -> float:
        return find_lambda_for_df(self.eigenvalues, df - 2)

    def create_curve(self, lam: float) -> SplineCurve:
        root = self.eigenbasis / np.sqrt(self._compute_precisions(lam))
        return SplineCurve(self.basis, self.compute_coefficients(lam), self.data.center, lam, covariance_root=root)

    def compute_variances(self, lam: float) -> Array:
        # Eigenvectors that vanish at the data would add only rounding error.
        band = self._band_products @ ((self.gram_diagonal > 0) / self._compute_precisions(lam))
        return _compute_quadratic_forms(self.block, band)

    @cached_property
    def _band_products(self) -> Array:
        return _compute_band_products(self.eigenbasis)


class DenseSpectralSmoother(SpectralSmoother):
    """For few points, dense products with the B-splines cost less than the overhead of banded ones."""

    @cached_property
    def _splines(self) -> Array:
        return self.block.to_array()

    @cached_property
    def _eigenfunctions(self) -> tuple[Array, Array]:
        """The (points, p) values of the eigenbasis, and their squares."""
        values = self._splines @ (self.eigenbasis * (self.gram_diagonal > 0))
        return values, values * values

    def _compute_gram(self) -> Array:
        scaled = self._splines.T * np.sqrt(self.data.weights)
        return scaled @ scaled.T

    def compute_residuals(self, lam: float) -> Array:
        return self.data.y - self._eigenfunctions[0] @ (self.products / self._compute_precisions(lam))

    def compute_variances(self, lam: float) -> Array:
        return self._eigenfunctions[1] @ (1 / self._compute_precisions(lam))


class StateSpaceSmoother(Smoother):
    """For a knot at each of many points."""

    _cached_states: tuple[float, tuple[Array, Array, Array]] | None = None

    def _compute_states(self, lam: float) -> tuple[Array, Array, Array]:
        if self._cached_states is None or self._cached_states[0] != lam:
            self._cached_states = lam, smooth_states(self.basis.breaks, self.data.weights, self.data.y, lam)
        return self._cached_states[1]

    def compute_coefficients(self, lam: float) -> Array:
        values, slopes, _ = self._compute_states(lam)
        spacings = np.diff(self.basis.breaks)
        secant_slopes = np.diff(values) / spacings
        before, after = np.append(0.0, spacings), np.append(spacings, 0.0)
        # The curvature at each knot times its two spacings, read from the longer of the two cubics that meet there.
        from_after = np.append(6 * secant_slopes - 4 * slopes[:-1] - 2 * slopes[1:], 0.0) * before
        from_before = np.append(0.0, 2 * slopes[:-1] + 4 * slopes[1:] - 6 * secant_slopes) * after
        inner = values + slopes * (after - before) / 3 - np.where(after > before, from_after, from_before) / 6
        return np.concatenate([values[:1], inner, values[-1:]])

    def compute_variances(self, lam: float) -> Array:
        return self._compute_states(lam)[2]

    def create_curve(self, lam: float) -> SplineCurve:
        return SplineCurve(
            self.basis, self.compute_coefficients(lam), self.data.center, lam, knot_weights=self.data.weights
        )


def create_smoother(data: AggregatedData, knot_count: int | None, *, all_knots: bool) -> Smoother:
    """Place the knots, and choose the method that suits their number."""
    if all_knots and knot_count is not None:
        raise DataError("Give all_knots or nknots, not both.")
    count = len(data.x) if all_knots else compute_default_knot_count(len(data.x))
    if knot_count is not None:
        count = validate_integer("nknots", knot_count, 4, min(len(data.x), MAX_SPECTRAL_KNOTS))
    basis = SplineBasis(data.x, count)
    if np.count_nonzero(data.weights) < 3:
        raise DataError("A smoothing spline needs at least 3 distinct values of x with a weight above zero.")
    if count > MAX_SPECTRAL_KNOTS:
        return StateSpaceSmoother(data, basis)
    return (DenseSpectralSmoother if len(data.x) <= MAX_DENSE_POINTS else SpectralSmoother)(data, basis)
