"""Thin plate regression splines of order 2 in one or two variables: ``bs="tp"`` and ``"ts"`` (Wood 2003).

With knots z, f(x) = sum_j w_j eta(|x - z_j|) + a + b'x, where eta(r) is r^3 / 12 in one variable and
r^2 log(r) / (8 pi) in two. The weights w are orthogonal to the linear polynomials T at the knots, and the
penalty is w'Ew, with E_ij = eta(|z_i - z_j|). They are restricted to the k dominant eigenvectors of E.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from rformula_nl.bases.bsplines import BSplines
from rformula_nl.bases.eigenbasis import (
    MAX_KNOT_COUNT,
    build_kernel_operator,
    compute_dominant_eigenvectors,
    evaluate_kernel_sums,
    read_knot_points,
    select_knots,
)
from rformula_nl.bases.penalized import (
    MAX_BASIS_SIZE,
    Knots,
    PenalizedBasis,
    add_shrinkage_penalty,
    check_distinct_count,
)
from rformula_nl.bases.radial import GeneralThinPlate
from rformula_nl.bases.state import (
    State,
    check_state,
    read_array,
    read_positive_number,
)
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.dense import compute_null_space, compute_qr_r_factor
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import Array, find_unique_rows, mark_run_starts

# Above this condition number of the Gram matrix, the linear parts of mgcv's columns cancel in the solver.
MAX_GRAM_CONDITION = 1e9
_SHRINKAGE_FRACTION = 0.1


class ThinPlate(PenalizedBasis, code="tp"):
    """The raw columns are detrended functions whose penalty is the identity, followed by 1 and the variables."""

    general_class: Any = GeneralThinPlate
    get_max_variable_count = GeneralThinPlate.get_max_variable_count
    get_min_size, get_default_size = GeneralThinPlate.get_min_size, GeneralThinPlate.get_default_size

    def __new__(cls, variables: Sequence[Array] = (), k: Any = None, m: Any = None, knots: Knots = None) -> Any:
        """Other orders and dimensions have no natural-spline form or outlier handling, and are a `general_class`."""
        if len(variables) <= 2 and GeneralThinPlate.get_min_size(len(variables) or 1, m) == (len(variables) or 1) + 2:
            return super().__new__(cls)
        return cls.general_class(variables, k, m, knots)

    def __init__(self, variables: list[Array], k: Any = None, m: Any = None, knots: Knots = None) -> None:
        if not all(ranges := [np.ptp(variable) for variable in variables]):
            raise DataError("a variable is constant, so it cannot be smoothed.")
        sorted_variables = [np.sort(variable) for variable in variables]
        # The text order in select_knots depends on the last digit of the mean, which R sums in extended precision.
        self.center = np.array([float(values.mean(dtype=np.longdouble)) for values in sorted_variables])
        self.scale = max(ranges)
        centered = np.column_stack(sorted_variables if len(variables) == 1 else variables) - self.center
        if len(variables) == 1:
            distinct_points = centered[mark_run_starts(centered[:, 0])]
        else:
            distinct_points, point_indices = find_unique_rows(centered)
        nullity = len(variables) + 1
        size, given = self.get_size(k, len(variables)), read_knot_points(knots)
        knot_points = select_knots(distinct_points) if given is None else given - self.center
        self.knots, points = find_unique_rows(knot_points / self.scale)[0], centered / self.scale
        check_distinct_count(size, len(self.knots))

        multiply = self._build_kernel_operator()
        eigenvectors = compute_dominant_eigenvectors(multiply, len(self.knots), size)
        weights = eigenvectors @ compute_null_space(eigenvectors.T @ _evaluate_polynomials(self.knots))[:, ::-1]
        if len(variables) == 1:
            penalty_root, linear_part = self._initialize_splines(weights)
        else:
            penalty_root, linear_part = self._initialize_weights(weights, multiply), np.zeros(1)
        linear_part = linear_part + self._remove_trend(points, multiply) @ penalty_root

        transform = np.eye(size)
        transform[:, :-nullity] = np.vstack([penalty_root, linear_part])
        if self.splines:
            mean_gram = self.splines.compute_gram(points[:, 0], self._polynomial_table) / len(points)
        else:
            mean_gram = self._compute_mean_gram(variables, point_indices)
        self._scale_columns(transform, mean_gram, nullity)

    def _scale_columns(self, transform: Array, mean_gram: Array, nullity: int) -> None:
        """Scale mgcv's columns, which are the raw ones times `transform`, to a root mean square of 1."""
        self.transform = transform / np.sqrt(np.einsum("ij,ij->j", transform, mean_gram @ transform))
        self._initialize_penalty(nullity)
        self.raw_means = mean_gram[-nullity]
        eigenvalues = np.linalg.eigvalsh(self.transform.T @ mean_gram @ self.transform)
        if eigenvalues[-1] > MAX_GRAM_CONDITION * eigenvalues[0]:
            self.stable_transform = self._build_stable_transform(mean_gram, nullity)

    def _initialize_penalty(self, nullity: int) -> None:
        self.penalty_root = self.transform[:-nullity] * self.scale ** ((nullity - 5) / 2)
        self.constant = np.eye(len(self.transform))[-nullity]

    def _build_stable_transform(self, gram: Array, nullity: int) -> Array:
        """Map the penalty's eigenvectors to the Demmler-Reinsch basis, whose columns are orthogonal over the data."""
        _, singular_values, right_vectors = np.linalg.svd(self.transform[:-nullity], full_matrices=False)
        trend = np.linalg.lstsq(gram[-nullity:, -nullity:], gram[-nullity:, :-nullity], rcond=None)[0]
        eigenvectors = np.linalg.eigh(gram[:-nullity, :-nullity] - gram[:-nullity, -nullity:] @ trend)[1]
        penalized = eigenvectors * singular_values @ right_vectors
        transform = np.vstack([penalized, -trend @ penalized])
        transform[:, -nullity:] = self.transform[:, -nullity:]
        return transform

    def _build_kernel_operator(self) -> Callable[[Array], Array]:
        if self.knots.shape[1] == 1:
            return build_cubic_kernel_operator(self.knots[:, 0])
        return build_kernel_operator(self._apply_kernel, self.knots)

    def _apply_kernel(self, squared_distances: Array) -> Array:
        """Return the kernel in two variables."""
        squared_distances += 1e-300
        # The logarithm is of the distance in the user's units, which determines the dominant eigenvectors.
        values = np.log(squared_distances)
        values += 2 * np.log(self.scale)
        values *= squared_distances
        return np.multiply(values, 1 / (16 * np.pi), out=values)

    def _initialize_splines(self, weights: Array) -> tuple[Array, Array]:
        """Represent the columns as natural cubic splines, so that a row reads four coefficients, not all knots.

        Return the factor R of the penalty R'R of the (knots, columns) `weights`, and the (2, columns)
        intercepts and slopes by which their functions exceed the raw columns times R.
        """
        x = self.knots[:, 0]
        gaps, curvatures = np.diff(x)[:, None], np.zeros_like(weights)
        curvatures[1:-1] = np.cumsum(gaps * np.cumsum(weights, axis=0)[:-1], axis=0)[:-1]
        # The curvature is piecewise linear. Integrating its square avoids the cancellation in w'Ew.
        means, changes = (curvatures[1:] + curvatures[:-1]) / 2, np.diff(curvatures, axis=0)
        penalty_root = compute_qr_r_factor(np.vstack([np.sqrt(gaps) * means, np.sqrt(gaps / 12) * changes]))
        self.splines: BSplines | None = BSplines.from_clamped_knots(x[1:-1], x, linear_tails=True)
        self.weights = self.splines.integrate_twice(solve_triangular(penalty_root, curvatures.T, trans="T").T)
        value, slope = np.array([(x - x[0]) ** 3 / 12, -((x - x[0]) ** 2) / 4]) @ weights
        return penalty_root, np.array([value - slope * x[0], slope])

    def _initialize_weights(self, weights: Array, multiply: Callable[[Array], Array]) -> Array:
        """Store `weights` transformed to an identity penalty, and return the factor R of their penalty R'R."""
        eigenvalues, eigenvectors = np.linalg.eigh(weights.T @ multiply(weights))
        singular_values = np.sqrt(np.maximum(eigenvalues, 1e-16 * eigenvalues[-1]))
        self.splines, self.weights = None, weights @ eigenvectors / singular_values
        return singular_values[:, None] * eigenvectors.T

    def _remove_trend(self, points: Array, multiply: Callable[[Array], Array]) -> Array:
        """Subtract and return the linear trend of the penalized columns over the knots and the range of `points`."""
        support = np.vstack([self.knots, points.min(axis=0), points.max(axis=0)])
        if self.splines:
            values = self._evaluate_functions(support)
        else:
            values = np.vstack([multiply(self.weights), self._evaluate_functions(support[-2:])])
        self.trend = np.linalg.lstsq(_evaluate_polynomials(support), values, rcond=None)[0]
        return self.trend

    def _evaluate_functions(self, points: Array) -> Array:
        """Return the (points, rank) values of the penalized columns, before their trend is subtracted."""
        if self.splines:
            return self.splines.evaluate_block(points[:, 0]).multiply_coefficients(self.weights)
        return evaluate_kernel_sums(self._apply_kernel, points, self.knots, self.weights)

    @cached_property
    def _polynomial_table(self) -> Array:
        """The raw columns of one variable, as piecewise polynomials."""
        assert self.splines
        lines = self.splines.build_linear_coefficients()
        lines[:, 1] += self.knots[0, 0]
        return self.splines.combine_splines(np.hstack([self.weights - lines @ self.trend, lines]))

    def _evaluate_raw_columns(self, points: Array) -> Array:
        """Return the (columns, points) raw values."""
        if self.splines:
            values = self.splines.evaluate_powers(points[:, 0]).multiply_coefficients(self._polynomial_table)
            return np.ascontiguousarray(values.T)
        polynomials = _evaluate_polynomials(points)
        return np.vstack([(self._evaluate_functions(points) - polynomials @ self.trend).T, polynomials.T])

    def evaluate_block(self, *variables: Array) -> RowBlock:
        return RowBlock.from_dense(self._evaluate_raw_columns((np.column_stack(variables) - self.center) / self.scale))

    def get_state(self) -> State:
        return {key: getattr(self, key) for key in ("center", "scale", "knots", "weights", "trend", "transform")}

    @classmethod
    def from_state(cls, state: State) -> Self:
        if isinstance(state, dict) and "settings" in state:
            return cls.general_class.from_state(state)
        basis = cls.__new__(cls)
        basis.center, basis.scale = read_array(state, "center", range(1, 3)), read_positive_number(state, "scale")
        nullity = len(basis.center) + 1
        basis.knots = read_array(state, "knots", range(nullity + 1, MAX_KNOT_COUNT + 1), nullity - 1)
        basis.trend = read_array(state, "trend", nullity, range(1, MAX_BASIS_SIZE))
        rank, x = basis.trend.shape[1], basis.knots[:, 0]
        basis.transform = read_array(state, "transform", rank + nullity, rank + nullity)
        basis.splines = None
        if nullity == 2:  # The weights are B-spline coefficients.
            check_state((np.diff(x) > 0).all(), "knots", "strictly increasing")
            basis.splines = BSplines.from_clamped_knots(x[1:-1], x, linear_tails=True)
        basis.weights = read_array(state, "weights", basis.splines.count if basis.splines else len(x), rank)
        basis._initialize_penalty(nullity)
        return basis


class GeneralShrinkageThinPlate(GeneralThinPlate):
    def __init__(self, variables: list[Array], k: Any = None, m: Any = None, knots: Knots = None) -> None:
        super().__init__(variables, k, m, knots)
        self.penalty_root = add_shrinkage_penalty(self.penalty_root, _SHRINKAGE_FRACTION)


class ShrinkageThinPlate(ThinPlate, code="ts"):
    """The null space is penalized too, so that the whole smooth can shrink to zero (Marra and Wood 2011)."""

    general_class = GeneralShrinkageThinPlate

    def _initialize_penalty(self, nullity: int) -> None:
        super()._initialize_penalty(nullity)
        self.penalty_root = add_shrinkage_penalty(self.penalty_root, _SHRINKAGE_FRACTION)


def _evaluate_polynomials(points: Array) -> Array:
    return np.column_stack([np.ones(len(points)), points])


def build_cubic_kernel_operator(knots: Array) -> Callable[[Array], Array]:
    """Return the product with the matrix |x_i - x_j|^3 / 12 of sorted `knots`, in linear time.

    The matrix is semiseparable: on either side of the diagonal the binomial expansion has rank 4.
    """
    x = knots - knots[len(knots) // 2]  # An origin at the median keeps outliers out of the other rows' powers.
    column_factors = np.array([np.ones(len(x)), x, x * x, x * x * x])
    row_factors = column_factors[::-1] * np.array([[1], [-3], [3], [-1]]) / 12

    def multiply(vectors: Array) -> Array:
        terms = vectors.T[..., None, :] * column_factors
        sums = np.zeros(terms.shape)
        np.cumsum(terms[..., :-1], axis=-1, out=sums[..., 1:])
        sums[..., :-1] -= np.cumsum(terms[..., :0:-1], axis=-1)[..., ::-1]
        return np.einsum("...pn,pn->...n", sums, row_factors).T

    return multiply
