"""Penalized B-splines on even knots: ``bs="ps"``, ``"cp"`` and ``"bs"``.

"ps" penalizes differences of adjacent coefficients, and "cp" does so around a cycle (Eilers and Marx 1996). "bs"
penalizes the integral of a squared derivative, which Gauss-Legendre quadrature gives exactly (Wood 2017, section 5.3).
"""

from typing import Any, Self

import numpy as np

from rformula_nl.bases.bsplines import BSplines
from rformula_nl.bases.penalized import MAX_BASIS_SIZE, Knots, PenalizedBasis, read_knots, reduce_root, wrap_periodic
from rformula_nl.bases.state import State, read_increasing_array, read_integer
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_integer

_MAX_DEGREE = 9


def _read_range(x: Array, knots: Array | None) -> tuple[float, float]:
    """Return the range of `knots`, which must contain `x`, or else that of `x`."""
    low, high = (x.min(), x.max()) if knots is None else knots[[0, -1]]
    if low == high:
        raise DataError("the variable is constant, so it cannot be smoothed.")
    if x.min() < low or x.max() > high:
        raise DataError(f"the knots span {low:g} to {high:g}, but the data span {x.min():g} to {x.max():g}.")
    return low, high


class PSpline(PenalizedBasis, code="ps"):
    """`m` is the degree less 1, and the order of the differences."""

    has_uniform_knots = True

    def __init__(self, variables: list[Array], k: Any = None, m: Any = None, knots: Knots = None) -> None:
        degree, penalty_order = self._read_orders(m)
        self._initialize_from_knots(
            self._build_knots(variables[0], self.get_size(k, 1, m), degree, knots), degree, penalty_order
        )

    @classmethod
    def _read_orders(cls, m: Any) -> tuple[int, int]:
        orders = np.resize(2 if m is None else m, 2).tolist()
        return validate_integer("m", orders[0], 0, _MAX_DEGREE - 1) + 1, validate_integer("m", orders[1], 0, 8)

    @classmethod
    def get_min_size(cls, variable_count: int, m: Any) -> int:
        return max(cls._read_orders(m)) + 1

    def _build_knots(self, x: Array, size: int, degree: int, knots: Knots) -> Array:
        given = read_knots(knots, 2, size + degree + 1)
        if given is not None and len(given) > 2:
            _read_range(x, given[degree:-degree])
            return given
        low, high = _read_range(x, given)
        margin = (high - low) / 1000
        return low - margin + (high - low + 2 * margin) / (size - degree) * np.arange(-degree, size + 1)

    def _initialize_from_knots(self, knots: Array, degree: int, penalty_order: int) -> None:
        self.splines, self.penalty_order = BSplines(knots, degree, linear_tails=True), penalty_order
        self.transform, self.constant = np.eye(self.splines.count), np.ones(self.splines.count)
        self.penalty_root = self._build_penalty_root()

    def _build_penalty_root(self) -> Array:
        return np.diff(self.transform, self.penalty_order, axis=0)

    def evaluate_block(self, *variables: Array) -> RowBlock:
        return self.splines.evaluate_block(variables[0])

    def get_state(self) -> State:
        return {"knots": self.splines.knots, "degree": self.splines.degree, "difference_order": self.penalty_order}

    @classmethod
    def from_state(cls, state: State) -> Self:
        degree, order = read_integer(state, "degree", 1, _MAX_DEGREE), read_integer(state, "difference_order", 0, 8)
        knot_counts = range(max(degree, order) + degree + 2, MAX_BASIS_SIZE + 2 * degree + 2)
        basis = cls.__new__(cls)
        basis._initialize_from_knots(read_increasing_array(state, "knots", knot_counts), degree, order)
        return basis


class CyclicPSpline(PSpline, code="cp"):
    @classmethod
    def get_min_size(cls, variable_count: int, m: Any) -> int:
        return max(*cls._read_orders(m), 2)

    def _build_knots(self, x: Array, size: int, degree: int, knots: Knots) -> Array:
        given = read_knots(knots, 2, size + 1)
        low, high = _read_range(x, given)
        cycle = np.linspace(low, high, size + 1) if given is None or len(given) == 2 else given
        return np.concatenate([cycle[-degree - 1 : -1] - (high - low), cycle, cycle[1 : degree + 1] + (high - low)])

    def _initialize_from_knots(self, knots: Array, degree: int, penalty_order: int) -> None:
        self.splines, self.penalty_order = BSplines(knots, degree), penalty_order
        size = self.splines.count - degree
        self.transform, self.constant = np.eye(size)[np.arange(size + degree) % size], np.ones(size)
        differences = np.diff(np.eye(size)[np.arange(size + penalty_order) % size], penalty_order, axis=0)
        self.penalty_root = reduce_root(differences, size - bool(penalty_order))

    def evaluate_block(self, *variables: Array) -> RowBlock:
        low, high = self.splines.knots[[self.splines.degree, self.splines.count]]
        return self.splines.evaluate_block(wrap_periodic(variables[0], low, high))


class DerivativePenaltySpline(PSpline, code="bs"):
    """`m` is the degree, and the order of the derivative."""

    @classmethod
    def _read_orders(cls, m: Any) -> tuple[int, int]:
        if len(orders := np.ravel(3 if m is None else m).tolist()) > 2:
            raise DataError("bs = 'bs' takes one penalty, so m has at most two values.")
        degree = validate_integer("m", orders[0], 1, _MAX_DEGREE - 1)
        return degree, validate_integer("m", orders[1], 0, degree) if orders[1:] else degree - 1

    def _build_knots(self, x: Array, size: int, degree: int, knots: Knots) -> Array:
        given = read_knots(knots, 2, 4, size + degree + 1)
        if given is None or len(given) in (2, size + degree + 1):
            return super()._build_knots(x, size, degree, knots)
        # The outer two knots bound the penalty, and the inner two all other knots.
        low, high = _read_range(x, given)
        steps = (high - low) / (size - degree) * np.arange(degree + 1)
        return np.concatenate([low - steps[::-1], np.linspace(given[1], given[2], size - degree - 1), high + steps])

    def _build_penalty_root(self) -> Array:
        splines, order = self.splines, self.penalty_order
        breaks = splines.knots[splines.degree : splines.count + 1]
        nodes, weights = np.polynomial.legendre.leggauss(splines.degree + 1)
        half_widths = np.diff(breaks)[:, None] / 2
        derivatives = splines.evaluate_block((breaks[:-1, None] + half_widths * (1 + nodes)).ravel(), order).to_array()
        return reduce_root(np.sqrt(half_widths * weights).reshape(-1, 1) * derivatives, splines.count - order)
