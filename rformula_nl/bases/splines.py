"""Regression splines: R's `bs` and `ns`.

With B(x) the B-splines on the clamped knot sequence, `bs` is B(x), less its first column unless `intercept`. `ns` is
B(x) Z, where Z spans the null space of the constraints B''(a) = B''(b) = 0 at the boundary knots a and b.

Reference: Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, section 5.2.
"""

from typing import Any, Self

import numpy as np

from rformula_nl.bases.bsplines import BSplines
from rformula_nl.bases.host_protocols import make_stateful
from rformula_nl.bases.protocol import BlockEvaluator, BuiltinBasis, build_numbered_names
from rformula_nl.bases.state import (
    State,
    check_state,
    read_array,
    read_flag,
    read_increasing_array,
    read_integer,
)
from rformula_nl.data.columns import convert_to_vector_type
from rformula_nl.data.typed import VectorType, round_to_storage
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.dense import compute_null_space
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import MAX_COLUMNS, Array, compute_sorted_quantiles, drop_nan, mark_run_starts
from rformula_nl.utils.messages import format_count, format_list
from rformula_nl.utils.validation import validate_flags, validate_integer
from rformula_nl.utils.warnings import emit_warning

_MAX_DEGREE = 25


class RegressionSplineEvaluator(BlockEvaluator):
    """B-splines on `knots` between `boundary_knots`; natural ones are linear beyond the boundary."""

    transform: Array

    sums_to_one = True

    def __init__(
        self, knots: Array, boundary_knots: Array, degree: int, *, intercept: bool, natural: bool, knots_are_given: bool
    ) -> None:
        self.knots, self.boundary_knots, self.degree = knots, boundary_knots, degree
        self.intercept, self.natural, self.knots_are_given = bool(intercept), natural, knots_are_given
        self.splines = BSplines.from_clamped_knots(self.knots, self.boundary_knots, degree, linear_tails=natural)
        first_column = 0 if intercept else 1
        self.transform = np.eye(self.splines.count)[:, first_column:]
        if natural:
            constraints = self.splines.compute_end_curvatures()[:, first_column:]
            self.transform = self.transform @ compute_null_space(constraints.T)
        self.names = build_numbered_names(self.transform.shape[1])

    def evaluate_block(self, *variables: Array) -> RowBlock:
        return self.splines.evaluate_block(variables[0])

    def check_range(self, *variables: Array) -> None:
        (x,), (low, high) = variables, self.boundary_knots
        if not self.natural and (outside_count := np.count_nonzero((x < low) | (x > high))):
            emit_warning(
                f"the spline is extrapolated at {format_count(outside_count, 'value')} beyond its boundary knots "
                f"({low:g} to {high:g}), where it is unreliable. ns() is linear there."
            )

    def get_knots(self) -> Array:
        return self.knots

    def is_span_data_dependent(self, *, has_margins: bool) -> bool:
        return len(self.knots) > 0 and not self.knots_are_given

    def get_state(self) -> State:
        keys = ("knots", "boundary_knots", "degree", "intercept", "natural", "knots_are_given")
        return {key: getattr(self, key) for key in keys}

    @classmethod
    def from_state(cls, state: State) -> Self:
        flags = {key: read_flag(state, key) for key in ("intercept", "natural", "knots_are_given")}
        degree = read_integer(state, "degree", *((3, 3) if flags["natural"] else (1, _MAX_DEGREE)))
        knots = read_array(state, "knots", range(MAX_COLUMNS + 1))
        boundary = read_increasing_array(state, "boundary_knots", 2)
        is_sorted = (np.diff(np.r_[boundary[0], knots, boundary[1]]) >= 0).all()
        check_state(is_sorted, "knots", "sorted and within boundary_knots")
        return cls(knots, boundary, degree, **flags)


class RegressionSpline(BuiltinBasis):
    """The result of `bs` and `ns`."""

    evaluator_type = RegressionSplineEvaluator
    evaluator: RegressionSplineEvaluator

    def __init__(
        self, x: Any, df: float | None, knots: Any, boundary: Any, *, degree: int, intercept: bool, natural: bool
    ) -> None:
        super().__init__(x)
        validate_flags(intercept=intercept)
        values = np.sort(drop_nan(self.inputs[0]))
        boundary = _read_boundary_knots(values, boundary, self._input_types[0])
        if knots is not None:
            interior = _read_interior_knots(knots, boundary, self._input_types[0])
        else:
            min_column_count = (1 if natural else degree) + intercept
            count = 0 if df is None else _compute_knot_count(values, df, min_column_count, intercept=intercept)
            interior = _compute_quantile_knots(values, count, boundary)
        self.evaluator = RegressionSplineEvaluator(
            interior, boundary, degree, intercept=intercept, natural=natural, knots_are_given=knots is not None
        )

    @property
    def knots(self) -> Array:
        """The interior knots."""
        return self.evaluator.knots

    @property
    def boundary_knots(self) -> Array:
        """The two boundary knots."""
        return self.evaluator.boundary_knots

    @property
    def degree(self) -> int:
        """The polynomial degree."""
        return self.evaluator.degree

    def compute_derivative(self, *variables: Array, index: int = 0) -> Array:
        block = self.evaluator.splines.evaluate_block(np.asarray(variables[index], dtype=float), 1)
        return block.multiply_coefficients(self.evaluator.transform)


@make_stateful
def bs(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Any = None,
) -> RegressionSpline:
    """Make a B-spline basis, as R's ``splines::bs`` does.

    Parameters
    ----------
    x : array_like
        The predictor. Missing values give rows of NaN.
    df : int, optional
        The number of columns. Knots are placed at quantiles of `x` to reach it.
    knots : array_like, optional
        The interior knots, which override `df`. Each repetition of a knot lowers its order of continuity by 1.
    degree : int
        The degree of the piecewise polynomials.
    intercept : bool
        Whether the columns span a constant.
    boundary_knots : array_like, optional
        Two values; by default the range of `x`. Beyond them the end polynomials continue.

    Returns
    -------
    Basis
        With the attributes ``knots``, ``boundary_knots`` and ``degree``.

    Examples
    --------
    >>> basis = rf.bs(wage.age, df=6)
    >>> basis.knots.tolist(), np.asarray(basis).shape
    ([33.75, 42.0, 51.0], (3000, 6))
    """
    degree = validate_integer("degree", degree, 1, _MAX_DEGREE)
    return RegressionSpline(x, df, knots, boundary_knots, degree=degree, intercept=intercept, natural=False)


@make_stateful
def ns(
    x: Any, df: int | None = None, knots: Any = None, intercept: bool = False, boundary_knots: Any = None
) -> RegressionSpline:
    """Make a natural cubic spline basis, as R's ``splines::ns`` does.

    Parameters
    ----------
    x, df, knots, intercept
        As for `bs`.
    boundary_knots : array_like, optional
        Two values; by default the range of `x`. Beyond them the spline is linear.

    Returns
    -------
    Basis
        With the attributes ``knots`` and ``boundary_knots``.

    Examples
    --------
    >>> rf.ns(wage.age, df=4).predict([50]).round(3)
    array([[ 0.529,  0.389,  0.137, -0.055]])
    """
    return RegressionSpline(x, df, knots, boundary_knots, degree=3, intercept=intercept, natural=True)


def _read_boundary_knots(values: Array, given: Any, vector_type: VectorType) -> Array:
    if given is None:
        if values[0] == values[-1]:
            raise DataError(f"the variable is constant ({values[0]:g}), so no spline basis exists.")
        return values[[0, -1]]
    boundary = np.sort(np.asarray(convert_to_vector_type(given, vector_type, "Boundary.knots")))
    if len(boundary) != 2 or not np.isfinite(boundary).all() or boundary[0] == boundary[1]:
        raise DataError(f"Boundary.knots must be two different finite numbers, not {format_list(boundary)}.")
    return boundary


def _read_interior_knots(given: Any, boundary: Array, vector_type: VectorType) -> Array:
    knots = np.sort(np.asarray(convert_to_vector_type(given, vector_type, "knots")))
    validate_integer("the number of knots", len(knots), 0, MAX_COLUMNS)
    # A knot that equals a boundary in the precision of a float32 variable lies on that boundary.
    for edge in boundary if vector_type.is_low_precision else ():
        knots[round_to_storage(knots, vector_type) == edge] = edge
    if len(outside := knots[~((knots >= boundary[0]) & (knots <= boundary[1]))]):
        raise DataError(
            f"the knot {outside[0]:g} lies outside the range of the data ({boundary[0]:g} to {boundary[1]:g}). "
            "Move it, or set Boundary.knots."
        )
    return knots


def _compute_knot_count(values: Array, df: float, min_column_count: int, *, intercept: bool) -> int:
    columns = validate_integer("df", df, 1, MAX_COLUMNS)
    if columns < min_column_count:
        emit_warning(
            f"df = {columns} is too small for this spline, which has {min_column_count} columns without any knot."
        )
        return 0
    if columns + (not intercept) > (distinct_count := np.count_nonzero(mark_run_starts(values))):
        raise DataError(
            f"df = {columns} needs at least {columns + (not intercept)} distinct values, "
            f"but the variable has {distinct_count}. Lower df."
        )
    return columns - min_column_count


def _compute_quantile_knots(values: Array, count: int, boundary: Array) -> Array:
    if count == 0:
        return np.empty(0)
    inside = values[np.searchsorted(values, boundary[0]) : np.searchsorted(values, boundary[1], side="right")]
    if not len(inside):
        raise DataError("no value lies between the Boundary.knots. Widen them.")
    knots = compute_sorted_quantiles(inside, np.arange(1, count + 1) * (1 / (count + 1)))
    for edge in boundary[(knots[0] == boundary) | (knots[-1] == boundary)]:
        other_knots = knots[knots != edge]
        if not len(other_knots):
            raise DataError(f"so many values equal {edge:g} that every knot falls on it. Pass knots=.")
        knots[knots == edge] += (other_knots[np.argmin(np.abs(other_knots - edge))] - edge) / 8
        emit_warning(f"so many values equal {edge:g} that a knot fell on this boundary; it was moved inside.")
    return knots
