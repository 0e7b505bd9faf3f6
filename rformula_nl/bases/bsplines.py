"""B-splines as piecewise polynomials, which makes evaluation a table look-up and Horner's rule.

    B_{i,k}(x) = (x - t_i) / (t_{i+k} - t_i) B_{i,k-1}(x) + (t_{i+k+1} - x) / (t_{i+k+1} - t_{i+1}) B_{i+1,k-1}(x)

Reference: de Boor (2001), A Practical Guide to Splines, chapters IX and X.
"""

import math

import numpy as np

from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import Array, count_at_or_below


class BSplines:
    """All B-splines of one degree on a knot sequence.

    There is an interval between each two distinct knots, and a tail on each side that either continues
    the end polynomial or is linear. On an interval, u = (x - origin) / length, and ``table[p, k, interval]``
    is the coefficient of u**p in the k-th of the splines that are not zero there.
    """

    def __init__(self, knots: Array, degree: int = 3, *, linear_tails: bool = False) -> None:
        self.knots, self.degree = knots, degree
        self.count = len(knots) - degree - 1
        spans = np.arange(degree, self.count)
        spans = spans[knots[spans + 1] > knots[spans]]
        spans = np.concatenate([spans[:1], spans, spans[-1:]])
        self.first = spans - degree
        self.length = knots[spans + 1] - knots[spans]
        self.origin = knots[spans]
        self.origin[-1] = knots[self.count]
        self.table = self._compute_polynomial_coefficients(spans)
        self.curvature_at_ends = self.table[2, :, [0, -1]] if degree > 1 else None
        if linear_tails:
            self.table[2:, :, [0, -1]] = 0.0

    @classmethod
    def from_clamped_knots(
        cls, interior: Array, boundary: Array, degree: int = 3, *, linear_tails: bool = False
    ) -> "BSplines":
        """Create the splines whose boundary knots have multiplicity `degree` + 1."""
        knots = np.concatenate([[boundary[0]] * (degree + 1), interior, [boundary[-1]] * (degree + 1)])
        return cls(knots, degree, linear_tails=linear_tails)

    def _compute_polynomial_coefficients(self, spans: Array) -> Array:
        """Run the Cox-de Boor recurrence on the coefficients, for all intervals at once."""
        order = self.degree + 1
        local_knots = (self.knots[spans + np.arange(1 - self.degree, order)[:, None]] - self.origin) / self.length
        table = np.zeros((order, order, len(spans)))
        table[0, 0] = 1.0
        for degree in range(1, order):
            low, high = local_knots[self.degree - degree : self.degree], local_knots[self.degree : self.degree + degree]
            ratio = table[:degree, :degree] / (high - low)
            # Each ratio contributes (high - u) to its own spline and (u - low) to the next.
            table[:degree, :degree] = ratio * high
            table[1 : degree + 1, :degree] -= ratio
            table[:degree, 1 : degree + 1] -= ratio * low
            table[1 : degree + 1, 1 : degree + 1] += ratio
        return table

    def evaluate_block(self, x: Array, derivative: int = 0) -> RowBlock:
        """Evaluate the splines, or a derivative of them."""
        intervals = count_at_or_below(self.origin[1:], x)
        length = self.length.take(intervals)
        u = (x - self.origin.take(intervals)) / length
        table = self.table
        if derivative:
            factors = [math.perm(power, derivative) for power in range(derivative, self.degree + 1)]
            table = table[derivative:] * np.array(factors)[:, None, None]
        values = table[-1].take(intervals, axis=1)
        for coefficients in table[-2::-1]:
            values *= u
            values += coefficients.take(intervals, axis=1)
        return RowBlock.from_band(
            values / length**derivative if derivative else values, self.first.take(intervals), self.count
        )

    def combine_splines(self, coefficients: Array) -> Array:
        """Return the polynomial coefficients (intervals * order, k) of the k splines with `coefficients` (count, k)."""
        local = coefficients.take(self.first[:, None] + np.arange(self.degree + 1), axis=0)
        return (np.ascontiguousarray(self.table.transpose(2, 0, 1)) @ local).reshape(-1, coefficients.shape[1])

    def evaluate_powers(self, x: Array) -> RowBlock:
        """Return the powers of u, whose product with the result of `combine_splines` is the splines' values."""
        intervals, order = count_at_or_below(self.origin[1:], x), self.degree + 1
        powers = np.ones((order, len(x)))
        powers[1] = (x - self.origin.take(intervals)) / self.length.take(intervals)
        for power in range(2, order):
            np.multiply(powers[power - 1], powers[1], out=powers[power])
        return RowBlock.from_band(powers, intervals * order, len(self.origin) * order)

    def compute_gram(self, sorted_x: Array, polynomials: Array) -> Array:
        """Return the Gram matrix (k, k) at `sorted_x` of a result of `combine_splines`, from the moments of u."""
        order, starts = self.degree + 1, np.append(0, sorted_x.searchsorted(self.origin[1:]))
        counts = np.diff(starts, append=len(sorted_x))
        u, (occupied,) = (sorted_x - self.origin.repeat(counts)) / self.length.repeat(counts), counts.nonzero()
        moments, powers = np.empty((2 * order - 1, len(occupied))), np.ones(len(u))
        for row in moments:
            np.add.reduceat(powers, starts[occupied], out=row)
            powers *= u
        local = polynomials.reshape(len(counts), order, -1)[occupied]
        weighted = np.ascontiguousarray(moments.T[:, np.add.outer(range(order), range(order))]) @ local
        return local.reshape(-1, local.shape[2]).T @ weighted.reshape(-1, local.shape[2])

    def integrate_twice(self, curvatures: Array) -> Array:
        """Return the coefficients of cubic splines with value and slope 0 at the first knot, given `curvatures`."""
        knots, count = self.knots, self.count
        slopes = np.cumsum(curvatures * (knots[4 : count + 2] - knots[2:count])[:, None] / 2, axis=0)
        values = np.cumsum(slopes * (knots[5 : count + 3] - knots[2:count])[:, None] / 3, axis=0)
        return np.vstack([np.zeros((2, curvatures.shape[1])), values])

    def build_linear_coefficients(self) -> Array:
        """Return the coefficients of a constant, and of the distance from the first knot."""
        distances = self.knots[1:-1] - self.knots[self.degree]
        return np.column_stack(
            [np.ones(self.count), np.convolve(distances, np.ones(self.degree), "valid") / self.degree]
        )

    def compute_end_curvatures(self) -> Array:
        """Return the second derivative of each cubic spline at the two ends, up to a factor per end."""
        assert self.curvature_at_ends is not None
        rows = np.zeros((2, self.count))
        for row, first, values in zip(rows, self.first[[0, -1]], self.curvature_at_ends, strict=True):
            row[first : first + 4] += values
        return rows


def build_curvature_mass_matrix(breaks: Array, third: float = 1 / 3) -> Array:
    """Return M such that the integral of a cubic spline's squared curvature is g'Mg.

    Here g holds the second derivative at the `breaks`; it is linear in between, so an interval of
    length h adds h * (g0**2 + g0 * d + d**2 * `third`), where d = g1 - g0.
    """
    spacings = np.diff(breaks)
    diagonal = third * (np.append(spacings, 0.0) + np.append(0.0, spacings))
    off_diagonal = (0.5 - third) * spacings
    return np.diag(diagonal) + np.diag(off_diagonal, 1) + np.diag(off_diagonal, -1)
