"""``lo()`` as a term: a polynomial trend among the parametric columns, and a locally smoothed nonlinear part.

The smoother matrix is H T W (see `loess_surface`). `InterpolationEvaluator` evaluates rows of H, and `LocalSmoother`
rows of T'. H does not reproduce products of two variables, so for degree 2 they are appended as columns, whose rows of
T are zero. The solver can then subtract the polynomial trend exactly.

Reference: Hastie and Tibshirani (1990), chapter 5.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np

from rformula_nl.bases.polynomials import list_monomial_exponents
from rformula_nl.bases.protocol import BlockEvaluator
from rformula_nl.bases.state import State, check_state, get_entry, read_integer, read_names
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.block_matrix import RowBlockFactory, Rows
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.smoothers.interpolation import build_interpolation_matrix
from rformula_nl.smoothers.kd_tree import KDTree, build_kd_tree
from rformula_nl.smoothers.local_fits import LocalFits, compute_radii
from rformula_nl.smoothers.local_regression import PredictorScaling
from rformula_nl.smoothers.loess_surface import Neighbourhoods
from rformula_nl.solvers.parameterization import BlockParameterization
from rformula_nl.terms.base import ColumnBlock, MarginalBasis, Term
from rformula_nl.terms.inputs import BasisInputRegistry
from rformula_nl.terms.smooth_call import SmoothCall
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.validation import validate_integer, validate_open_interval
from rformula_nl.utils.warnings import emit_warning

MAX_VARIABLE_COUNT = 4
# The solver forms dense square matrices with twice this many columns.
MAX_COLUMN_COUNT = 5000


class LocalRegressionTerm(Term):
    has_linear_part = True


class TrendEvaluator(BlockEvaluator):
    """The parametric columns of ``lo()``, in R's order: the variables, their squares, and their products."""

    def __init__(self, labels: Sequence[str], degree: int) -> None:
        self.labels, self.degree = tuple(labels), degree
        exponents = list_monomial_exponents(len(labels), degree)[1:]
        self.exponents = sorted(exponents, key=lambda powers: (sum(powers), -max(powers)))
        linear_names = self.labels if len(labels) > 1 else ("",)
        self.names = linear_names if degree == 1 else tuple("".join(map(str, powers)) for powers in self.exponents)

    def evaluate_block(self, *variables: Array) -> RowBlock:
        columns = [math.prod(x**power for x, power in zip(variables, powers, strict=True)) for powers in self.exponents]
        return RowBlock.from_dense(np.array(columns))

    def get_state(self) -> State:
        return {"names": list(self.labels), "degree": self.degree}

    @classmethod
    def from_state(cls, state: State) -> Self:
        check_state(len(labels := read_names(state)) <= MAX_VARIABLE_COUNT, "names", "at most 4 labels")
        return cls(labels, read_integer(state, "degree", 1, 2))


class InterpolationEvaluator(BlockEvaluator):
    """The columns H: a value and a gradient for each vertex of `tree`, and then any products of two variables."""

    def __init__(self, scaling: PredictorScaling, tree: KDTree, degree: int) -> None:
        self.scaling, self.tree, self.degree = scaling, tree, degree
        vertex_count, variable_count = tree.vertices.shape
        self._exponents = np.array(list_monomial_exponents(variable_count, degree))
        self._is_product = np.count_nonzero(self._exponents, axis=1) > 1
        self.column_count = vertex_count * (variable_count + 1) + int(self._is_product.sum())

    def evaluate_block(self, *variables: Array) -> RowBlock:
        points = self.scaling.scale_points(np.array(variables).T)
        matrix = build_interpolation_matrix(self.tree, points)
        if len(variables) == 1:  # The two vertices of an interval are consecutive.
            return RowBlock.from_band(matrix.values, matrix.columns[0].copy(), self.column_count)
        products = (self._standardize_points(points)[0].T ** self._exponents[self._is_product, :, None]).prod(axis=1)
        return RowBlock.from_dense(np.vstack([matrix.to_dense().T, products]))

    def check_range(self, *variables: Array) -> None:
        if outside_count := np.count_nonzero(self.scaling.is_out_of_range(np.column_stack(variables))):
            emit_warning(f"the smooth is extrapolated at {format_count(outside_count, 'point')} beyond the data.")

    def get_state(self) -> State:
        return {"scaling": self.scaling, "tree": self.tree, "degree": self.degree}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(get_entry(state, "scaling"), get_entry(state, "tree"), read_integer(state, "degree", 1, 2))

    def build_trend(self) -> Array:
        """Return the coefficients (column_count, monomial count) that represent each monomial up to `degree`."""
        vertex_part = np.column_stack([self._differentiate_monomial(powers) for powers in self._exponents])
        return np.vstack([vertex_part * ~self._is_product, np.eye(len(self._exponents))[self._is_product]])

    def _standardize_points(self, points: Array) -> tuple[Array, Array]:
        """Map the root cell to the unit cube, where monomials are well conditioned. Also return its side lengths."""
        lengths = self.tree.vertices[-1] - self.tree.vertices[0]
        return (points - self.tree.vertices[0]) / lengths, lengths

    def _differentiate_monomial(self, powers: Array) -> Array:
        """Return the value and the gradient at each vertex in turn of the monomial with exponents `powers` (d,)."""
        vertices, lengths = self._standardize_points(self.tree.vertices)
        lowered = np.maximum(powers - np.eye(len(powers), dtype=int), 0)
        gradients = (vertices[:, None] ** lowered).prod(axis=2) * powers / lengths
        return np.column_stack([(vertices**powers).prod(axis=1), gradients]).ravel()


class LocalSmoother:
    """The local fits. As in R, variables are not normalized, and ties in a single one count once."""

    def __init__(self, variables: list[Array], span: float, degree: int) -> None:
        scaling = PredictorScaling(np.column_stack(variables), normalize=False)
        neighbourhoods = Neighbourhoods(scaling.scale_points(np.array(variables).T), span, degree)
        self.points, self.point_indices = neighbourhoods.points, neighbourhoods.point_indices
        counted_points = self.points if len(variables) == 1 else neighbourhoods.sorted_rows
        self.evaluator = InterpolationEvaluator(scaling, build_kd_tree(counted_points, span, "lo"), degree)
        if (column_count := self.evaluator.column_count) > MAX_COLUMN_COUNT:
            raise DataError(
                f"span = {span:g} needs {column_count:,} columns; the limit is {MAX_COLUMN_COUNT:,}. Raise span."
            )
        self.radii = compute_radii(counted_points, self.evaluator.tree.vertices, span)
        if singular_count := self._fit_vertices(None).singular_count:
            neighbourhood_count = format_count(singular_count, "neighbourhood")
            emit_warning(f"{neighbourhood_count} held too few distinct points for degree {degree}. Raise span.")

    def create_instruments(self, weights: Array | None) -> RowBlockFactory:
        return partial(self._evaluate_instruments, self._fit_vertices(weights))

    def _fit_vertices(self, weights: Array | None) -> LocalFits:
        point_weights, evaluator = np.bincount(self.point_indices, weights).astype(float), self.evaluator
        y = np.zeros(len(self.points))  # Only the operator is used.
        return LocalFits(
            self.points, point_weights, y, evaluator.tree.vertices, self.radii, evaluator.degree, with_gradient=True
        )

    def _evaluate_instruments(self, fits: LocalFits, rows: Rows) -> RowBlock:
        point_indices, inverse = np.unique(self.point_indices[rows], return_inverse=True)
        operator = fits.compute_operator(point_indices)
        instruments = np.zeros((self.evaluator.column_count, len(inverse)))
        operator.take(inverse, axis=1, out=instruments[: len(operator)], mode="clip")
        return RowBlock.from_dense(instruments)


def build_local_regression_term(call: SmoothCall, registry: BasisInputRegistry) -> LocalRegressionTerm:
    label, indices = call.node.text, tuple(map(registry.register_vector, call.variables))
    validate_integer("the number of variables", len(indices), 1, MAX_VARIABLE_COUNT)
    span = validate_open_interval("span", call.settings.get("span", 0.5), 0)
    degree = validate_integer("degree", call.settings.get("degree", 1), 1, 2)
    smoother = LocalSmoother([registry.arrays[index] for index in indices], span, degree)
    registry.instruments.append(smoother.create_instruments)
    trend, surface = TrendEvaluator(call.labels, degree), smoother.evaluator
    names = tuple(label + name for name in trend.names)
    linear = ColumnBlock((MarginalBasis(trend, indices),), BlockParameterization(len(names)), names)
    parameterization = BlockParameterization(surface.column_count, trend=surface.build_trend())
    nonlinear = ColumnBlock((MarginalBasis(surface, indices),), parameterization, ())
    return LocalRegressionTerm(label, (linear, nonlinear), frozenset([label]))
