"""Low-rank radial bases: thin plates of any order, Duchon splines (``bs="ds"``) and Gaussian processes (``"gp"``).

With knots z, f(x) = sum_j w_j eta(|x - z_j|) + a polynomial, and the penalty is w'Ew with E_ij = eta(|z_i - z_j|). The
weights w are restricted to dominant eigenvectors of E. For a spline they are also orthogonal to the polynomials.
Reference: Wood (2003); Duchon (1977); Kammann and Wand (2003).
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from rformula_nl.bases.eigenbasis import (
    MAX_KNOT_COUNT,
    build_kernel_operator,
    compute_dominant_eigenvectors,
    compute_squared_distances,
    evaluate_kernel_sums,
    read_knot_points,
    select_knots,
)
from rformula_nl.bases.penalized import MAX_BASIS_SIZE, Knots, PenalizedBasis, check_distinct_count
from rformula_nl.bases.state import State, check_state, read_array
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.dense import compute_null_space
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import Array, find_unique_rows
from rformula_nl.utils.validation import validate_closed_interval, validate_integer, validate_open_interval

MAX_VARIABLE_COUNT, _MAX_ORDER = 8, 6
# The coefficients of the polynomials in distance that multiply exp(-distance) in the Matern correlations.
_MATERN_POLYNOMIALS = {3: (1, 1), 4: (1 / 3, 1, 1), 5: (1 / 15, 2 / 5, 1, 1)}


class RadialBasis(PenalizedBasis):
    """The raw columns are the kernel times `weights`, and then the monomials. `settings` are the validated `m`."""

    # The default number of penalized columns, for one, two, and more variables.
    default_ranks: ClassVar[tuple[int, int, int]] = (10, 30, 100)
    is_spline: ClassVar[bool] = True

    def __init__(self, variables: list[Array], k: Any = None, m: Any = None, knots: Knots = None) -> None:
        if not all(np.ptp(variable) for variable in variables):
            raise DataError("a variable is constant, so it cannot be smoothed.")
        size, self.settings = self.get_size(k, len(variables), m), self._read_settings(m, len(variables))
        self.center = np.array([float(np.sort(values).mean(dtype=np.longdouble)) for values in variables])
        points, given = np.column_stack(variables) - self.center, read_knot_points(knots)
        distinct_points, point_indices = find_unique_rows(points)
        self.knots = find_unique_rows(select_knots(distinct_points) if given is None else given - self.center)[0]
        check_distinct_count(size, len(self.knots))
        multiply, polynomials = self._build_kernel_operator(), self._evaluate_monomials(self.knots)
        nullity = polynomials.shape[1]
        count = size if self.is_spline else size - nullity
        weights = compute_dominant_eigenvectors(multiply, len(self.knots), count)
        self.weights = (
            weights @ compute_null_space(weights.T @ polynomials)[:, ::-1] if self.is_spline else weights[:, ::-1]
        )
        self.transform, self.constant = np.eye(size), np.eye(size)[-nullity]
        eigenvalues, eigenvectors = np.linalg.eigh(self.weights.T @ multiply(self.weights))
        root = np.sqrt(np.maximum(eigenvalues, 1e-16 * eigenvalues[-1]))[:, None] * eigenvectors.T
        self.penalty_root = np.pad(root, ((0, 0), (0, nullity)))
        mean_gram = self._compute_mean_gram(variables, point_indices)
        self.raw_means, self._mean_squares = mean_gram[-nullity], mean_gram.diagonal()

    @classmethod
    def _read_settings(cls, m: Any, variable_count: int) -> tuple[float, ...]:
        raise NotImplementedError

    @classmethod
    def _get_polynomial_degree(cls, settings: tuple[float, ...]) -> int:
        return int(settings[0]) - 1

    def _apply_kernel(self, squared_distances: Array) -> Array:
        raise NotImplementedError

    @classmethod
    def get_max_variable_count(cls) -> int:
        return MAX_VARIABLE_COUNT

    @classmethod
    def get_min_size(cls, variable_count: int, m: Any) -> int:
        return (
            math.comb(
                cls._get_polynomial_degree(cls._read_settings(m, variable_count)) + variable_count, variable_count
            )
            + 1
        )

    @classmethod
    def get_default_size(cls, variable_count: int, m: Any) -> int:
        return cls.get_min_size(variable_count, m) - 1 + cls.default_ranks[min(variable_count, 3) - 1]

    def _build_kernel_operator(self) -> Callable[[Array], Array]:
        return build_kernel_operator(self._apply_kernel, self.knots)

    def _evaluate_monomials(self, points: Array) -> Array:
        degrees = range(self._get_polynomial_degree(self.settings) + 1)
        factors = (itertools.combinations_with_replacement(range(points.shape[1]), degree) for degree in degrees)
        return np.column_stack([points[:, list(indices)].prod(axis=1) for indices in itertools.chain(*factors)])

    def evaluate_block(self, *variables: Array) -> RowBlock:
        points = np.column_stack(variables) - self.center
        values = evaluate_kernel_sums(self._apply_kernel, points, self.knots, self.weights)
        return RowBlock.from_dense(np.vstack([values.T, self._evaluate_monomials(points).T]))

    def get_state(self) -> State:
        state = {key: getattr(self, key) for key in ("center", "knots", "weights", "transform", "penalty_root")}
        return state | {"settings": np.array(self.settings, dtype=float)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        basis = cls.__new__(cls)
        basis.center = read_array(state, "center", range(1, MAX_VARIABLE_COUNT + 1))
        basis.settings = cls._read_settings(read_array(state, "settings", range(1, 4)), len(basis.center))
        basis.knots = read_array(state, "knots", range(2, MAX_KNOT_COUNT + 1), len(basis.center))
        basis.weights = read_array(state, "weights", len(basis.knots), range(1, MAX_BASIS_SIZE))
        nullity = cls.get_min_size(len(basis.center), basis.settings) - 1
        check_state((size := basis.weights.shape[1] + nullity) <= MAX_BASIS_SIZE, "settings", "of a smaller order")
        basis.transform = read_array(state, "transform", size, size)
        basis.penalty_root, basis.constant = (
            read_array(state, "penalty_root", range(1, size + 1), size),
            np.eye(size)[-nullity],
        )
        return basis


def _apply_power_kernel(squared_distances: Array, exponent: int, constant: float = 1.0) -> Array:
    """Return `constant` r^exponent, times log(r) if that is even, with the sign that makes the penalty positive."""
    sign = (-1) ** (exponent // 2 + 1)
    factor = np.sqrt(squared_distances) if exponent % 2 else np.log(squared_distances + 1e-300)
    factor *= constant * sign / (2 - exponent % 2)
    for _ in range(exponent // 2):
        factor *= squared_distances
    return factor


class GeneralThinPlate(RadialBasis):
    """A thin plate spline whose penalty has order `m`. As in mgcv, each column has a root mean square of 1."""

    default_ranks = (8, 27, 100)

    def __init__(self, variables: list[Array], k: Any = None, m: Any = None, knots: Knots = None) -> None:
        super().__init__(variables, k, m, knots)
        self.transform = np.diag(self._mean_squares**-0.5)
        self.penalty_root = self.penalty_root @ self.transform

    @classmethod
    def _read_settings(cls, m: Any, variable_count: int) -> tuple[float, ...]:
        """As in mgcv, an order that is too low for a continuous function is replaced by the default."""
        if len(orders := np.ravel(0 if m is None else m).tolist()) > 1 and orders[1] == 0:
            raise DataError("m = c(2, 0), a thin plate spline without its null space, is not supported. Use m = 1.")
        order = validate_integer("m", orders[0], 0, _MAX_ORDER)
        return (order if 2 * order > variable_count else (variable_count + 1) // 2 + 1,)

    def _apply_kernel(self, squared_distances: Array) -> Array:
        order, half = self.settings[0], len(self.center) / 2
        constant = 2 / math.gamma(order - half + 1) if half % 1 == 0 else abs(math.gamma(half - order))
        constant /= 4**order * math.pi**half * math.gamma(order)
        return _apply_power_kernel(squared_distances, round(2 * (order - half)), constant)


class DuchonSpline(RadialBasis, code="ds"):
    """`m` is the order of the derivatives, and the power s that weights their frequencies."""

    @classmethod
    def _read_settings(cls, m: Any, variable_count: int) -> tuple[float, ...]:
        order, power = [*np.ravel(2 if m is None else m).tolist(), 0.0][:2]
        order, half = validate_integer("m", order, 1, _MAX_ORDER), variable_count / 2
        if not (isinstance(power, int | float) and power % 0.5 == 0 and max(-half, half - order) < power < half):
            raise DataError(
                f"for m = c({order}, s), s must be a multiple of 0.5 strictly between {max(-half, half - order):g} and "
                f"{half:g}, not {power}."
            )
        return order, power

    def _apply_kernel(self, squared_distances: Array) -> Array:
        return _apply_power_kernel(squared_distances, round(2 * sum(self.settings)) - len(self.center))


class GaussianProcess(RadialBasis, code="gp"):
    """`m` is the correlation function, negative for no linear trend; its range; and the power of function 2."""

    is_spline = False

    @classmethod
    def _read_settings(cls, m: Any, variable_count: int) -> tuple[float, ...]:
        given = [] if m is None else np.ravel(m).tolist()
        kind, length, power = [*given, *(3, 0.0, 1.0)[len(given) :]][:3]
        if not validate_integer("m", kind, -5, 5) or validate_open_interval("the power in m", power, 0) > 2:
            raise DataError(
                "m must be a correlation function from 1 to 5, then a range, and then a power of at most 2."
            )
        return kind, validate_closed_interval("the range in m", length), power

    @classmethod
    def _get_polynomial_degree(cls, settings: tuple[float, ...]) -> int:
        return int(settings[0] > 0)

    @classmethod
    def get_default_size(cls, variable_count: int, m: Any) -> int:
        return super().get_default_size(variable_count, None)

    def _build_kernel_operator(self) -> Callable[[Array], Array]:
        kind, length, power = self.settings
        if length <= 0:  # The default range is the greatest distance between knots.
            self.settings = kind, math.sqrt(self._compute_squared_diameter()), power
        return super()._build_kernel_operator()

    def _compute_squared_diameter(self) -> float:
        ends = self.knots[[0, -1]] if len(self.center) == 1 else self.knots  # The knots are sorted.
        return compute_squared_distances(ends, ends).max()

    def _apply_kernel(self, squared_distances: Array) -> Array:
        kind, length, power = self.settings
        distances = np.sqrt(squared_distances, out=squared_distances)
        distances *= 1 / length
        if abs(kind) == 1:
            return np.polyval((0.5, 0, -1.5, 1), np.minimum(distances, 1))
        if abs(kind) == 2:
            return np.exp(-(distances**power))
        leading, second, *others = _MATERN_POLYNOMIALS[int(abs(kind))]
        values = leading * distances + second
        for coefficient in others:  # Horner's rule, in place.
            values *= distances
            values += coefficient
        return np.multiply(values, np.exp(np.negative(distances, out=distances), out=distances), out=values)
