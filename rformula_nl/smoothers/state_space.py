"""A smoothing spline with a knot at every point, in time linear in their number.

The spline is the posterior mean of a state (value, slope) whose slope is a Brownian motion of variance
1 / lambda (Wahba 1978). The information filter is a suffix scan over
segments, whose combination is associative (Sarkka and Garcia-Fernandez 2021), so a few dozen array
operations do the work of a filter's loop. Unlike the banded normal equations, it is stable for close knots.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky_banded

from rformula_nl.utils.arrays import Array


class _Segments(NamedTuple):
    """The conditional mean and covariance of each segment's last state, and the information on its first.

    The last axis runs over segments; vectors are 2 x 1 matrices.
    """

    transition: Array
    shift: Array
    noise: Array
    precision: Array
    information: Array

    def select_segments(self, indices: slice) -> "_Segments":
        return _Segments(*(part[..., indices] for part in self))


def _multiply_matrices(a: Array, b: Array) -> Array:
    return a[:, :1] * b[0] + a[:, 1:] * b[1]


def _invert_matrices(a: Array) -> Array:
    return np.array([[a[1, 1], -a[0, 1]], [-a[1, 0], a[0, 0]]]) / (a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0])


def _propagate_information_backward(
    first: _Segments, precision: Array, information: Array
) -> tuple[Array, Array, Array]:
    """Return the (2, 2, n) precision and (2, 1, n) information at the start of `first`, and the gain."""
    gain = _invert_matrices(np.eye(2)[..., None] + _multiply_matrices(first.noise, precision))
    backward = _multiply_matrices(gain, first.transition).swapaxes(0, 1)
    return (
        _multiply_matrices(_multiply_matrices(backward, precision), first.transition) + first.precision,
        _multiply_matrices(backward, information - _multiply_matrices(precision, first.shift)) + first.information,
        gain,
    )


def _combine_segments(first: _Segments, second: _Segments) -> _Segments:
    precision, information, gain = _propagate_information_backward(first, second.precision, second.information)
    forward = _multiply_matrices(second.transition, gain)
    shift = (
        _multiply_matrices(forward, first.shift + _multiply_matrices(first.noise, second.information)) + second.shift
    )
    noise = (
        _multiply_matrices(_multiply_matrices(forward, first.noise), second.transition.swapaxes(0, 1)) + second.noise
    )
    return _Segments(_multiply_matrices(forward, first.transition), shift, noise, precision, information)


def _compute_suffix_scan(segments: _Segments) -> tuple[Array, Array]:
    """Return the precision and information of every suffix of `segments`, whose count is a power of two."""
    if (count := segments.shift.shape[-1]) == 1:
        return segments.precision, segments.information
    even, odd = segments.select_segments(slice(0, None, 2)), segments.select_segments(slice(1, None, 2))
    paired = _compute_suffix_scan(_combine_segments(even, odd))
    following = [np.concatenate([part[..., 1:], np.zeros_like(part[..., :1])], axis=-1) for part in paired]
    precision, information = np.empty((2, 2, count)), np.empty((2, 1, count))
    precision[..., ::2], information[..., ::2] = paired
    precision[..., 1::2], information[..., 1::2], _ = _propagate_information_backward(odd, *following)
    return precision, information


def _run_information_filter(spacings: Array, weights: Array, y: Array, lam: float) -> tuple[Array, Array]:
    count = 1 << (len(y) - 1).bit_length()
    h, w, wy = (np.pad(values, (0, count - len(values))) for values in (spacings, weights, weights * y))
    zero, one = np.zeros(count), np.ones(count)
    noise = np.array([[h**3 / 3, h**2 / 2], [h**2 / 2, h]]) / lam
    segments = _Segments(
        np.array([[one, h], [zero, one]]),
        np.array([[zero], [zero]]),
        noise,
        np.array([[w, zero], [zero, zero]]),
        np.array([[wy], [zero]]),
    )
    precision, information = _compute_suffix_scan(segments)
    return precision[..., : len(y)], information[..., : len(y)]


def smooth_states(x: Array, weights: Array, y: Array, lam: float) -> tuple[Array, Array, Array]:
    """Return the value, the slope and the value's unscaled variance at each sorted x. Weights may be zero."""
    spacings = np.diff(x)
    precision, information = _run_information_filter(spacings, weights, y, lam)
    reversed_precision, reversed_information = _run_information_filter(spacings[::-1], weights[::-1], y[::-1], lam)
    signs = np.array([1.0, -1.0])[:, None, None]
    precision = precision + reversed_precision[..., ::-1] * signs * signs.swapaxes(0, 1)
    information = information + reversed_information[..., ::-1] * signs
    precision[0, 0] -= weights  # Both sides counted the point itself.
    information[0, 0] -= weights * y
    covariance = _invert_matrices(precision)
    values, slopes = _multiply_matrices(covariance, information)[:, 0]
    return values, slopes, covariance[0, 0]


def compute_remainder_variances(knots: Array, x: Array) -> Array:
    """Return the variance at `x` of integrated Brownian motion, given its values at `knots` and its two end slopes.

    At distances a and b from the ends of an interval of length h, it is (ab)^3 / 3h^3 plus the variance of
    ab (b s_0 - a s_1) / h^2. The interior slopes s have a tridiagonal precision, to which each interval adds
    [[4, 2], [2, 4]] / h. At distance a beyond the knots it is a^3 / 3.
    """
    lengths = np.diff(knots)
    diagonal, off_diagonal = 4 / lengths[:-1] + 4 / lengths[1:], 2 / lengths[1:-1]
    forward_pivots, backward_pivots = (
        cholesky_banded([diagonal[::step], np.append(off_diagonal[::step], 0.0)], lower=True)[0, ::step] ** 2
        for step in (1, -1)
    )
    interior_variances = 1 / (forward_pivots + backward_pivots - diagonal)
    variances = np.pad(interior_variances, 1)
    covariances = np.pad(-off_diagonal / forward_pivots[:-1] * interior_variances[1:], 1)
    clipped, index = x.clip(knots[0], knots[-1]), knots[1:-1].searchsorted(x)
    a, b, h = clipped - knots[index], knots[index + 1] - clipped, lengths[index]
    slope_variances = b * b * variances[index] - 2 * a * b * covariances[index] + a * a * variances[index + 1]
    return (a * b / h) ** 3 / 3 + (a * b / h**2) ** 2 * slope_variances + np.abs(x - clipped) ** 3 / 3
