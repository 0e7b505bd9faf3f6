"""Harrell's restricted cubic spline: `rcs` of R's rms package.

For knots t_1 < ... < t_k and c_j(x) = max(x - t_j, 0)^3, the columns are x and, for j up to k - 2,

    (c_j(x) - c_{k-1}(x) (t_k - t_j) / (t_k - t_{k-1}) + c_k(x) (t_{k-1} - t_j) / (t_k - t_{k-1})) / (t_k - t_1)^2.

Reference: Harrell (2015), Regression Modeling Strategies, sections 2.4.5 and 2.4.6.
"""

from typing import Any, Self

import numpy as np

from rformula_nl.bases.host_protocols import make_stateful
from rformula_nl.bases.protocol import BlockEvaluator, BuiltinBasis, build_numbered_names
from rformula_nl.bases.state import State, read_flag, read_increasing_array
from rformula_nl.data.columns import convert_to_vector_type
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import Array, compute_sorted_quantiles, drop_nan, mark_run_starts
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.validation import validate_integer
from rformula_nl.utils.warnings import emit_warning

_MAX_KNOTS = 100
# A value that this fraction of the rows share counts as tied.
_TIED_FRACTION = 0.05
# Below this many rows, the outer knots are the fifth smallest and the fifth largest value.
_SMALL_SAMPLE_SIZE = 100


class RestrictedCubicEvaluator(BlockEvaluator):
    def __init__(self, knots: Array, *, knots_are_given: bool) -> None:
        self.knots, self.knots_are_given = knots, knots_are_given
        self.names = build_numbered_names(len(knots) - 1)

    def evaluate_block(self, *variables: Array) -> RowBlock:
        (x,), knots = variables, self.knots[:, None]
        # Beyond the last knot the cubes would cancel, so each is continued by its tangent, and c_k vanishes.
        distances, excess = np.maximum(np.minimum(x, knots[-1]) - knots[:-1], 0), np.maximum(x - knots[-1], 0)
        cubes = distances * distances * (distances + 3 * excess) / (knots[-1] - knots[0]) ** 2
        fractions = (knots[-1] - knots[:-2]) / (knots[-1] - knots[-2])
        return RowBlock.from_dense(np.vstack([x, cubes[:-1] - fractions * cubes[-1]]))

    def format_suffixes(self, variable_name: str) -> tuple[str, ...]:
        return tuple(variable_name + "'" * index for index in range(len(self.names)))

    def get_knots(self) -> Array:
        return self.knots

    def is_span_data_dependent(self, *, has_margins: bool) -> bool:
        return not self.knots_are_given

    def get_state(self) -> State:
        return {"knots": self.knots, "knots_are_given": self.knots_are_given}

    @classmethod
    def from_state(cls, state: State) -> Self:
        knots = read_increasing_array(state, "knots", range(3, _MAX_KNOTS + 1))
        return cls(knots, knots_are_given=read_flag(state, "knots_are_given"))


class RestrictedCubicSpline(BuiltinBasis):
    """The result of `rcs`."""

    evaluator_type = RestrictedCubicEvaluator
    evaluator: RestrictedCubicEvaluator

    def __init__(self, x: Any, parms: Any) -> None:
        super().__init__(x)
        if knots_are_given := np.size(parms) > 1:
            knots = np.unique(np.asarray(convert_to_vector_type(parms, self._input_types[0], "the knots")))
            if not (3 <= len(knots) <= _MAX_KNOTS and np.isfinite(knots).all()):
                raise DataError(f"rcs() needs 3 to {_MAX_KNOTS} different finite knots, not {format_list(knots)}.")
        else:
            count = validate_integer("the number of knots", np.ravel(parms)[0], 3, _MAX_KNOTS)
            knots = _select_knots(np.sort(drop_nan(self.inputs[0])), count)
        self.evaluator = RestrictedCubicEvaluator(knots, knots_are_given=knots_are_given)

    @property
    def knots(self) -> Array:
        """All knots, including the two outer ones."""
        return self.evaluator.knots


@make_stateful
def rcs(x: Any, parms: Any = 5) -> RestrictedCubicSpline:
    """Make a restricted cubic spline basis, as ``rcs`` of R's rms package does.

    Parameters
    ----------
    x : array_like
        The predictor. Missing values give rows of NaN.
    parms : int or array_like
        The number of knots, which are put at Harrell's quantiles, or the knots themselves.

    Returns
    -------
    Basis
        With the attribute ``knots``. Its first column is `x`, and it is linear beyond the outer knots.

    Examples
    --------
    >>> rf.rcs(wage.age, 4).knots.tolist()
    [24.0, 38.0, 47.0, 61.0]
    """
    return RestrictedCubicSpline(x, parms)


def _select_knots(values: Array, count: int) -> Array:
    """Follow the help page of Hmisc's ``rcspline.eval``, for sorted `values`."""
    starts = np.flatnonzero(mark_run_starts(values))
    if len(starts) <= count + 2:
        knots = values[starts[1:-1]]
    else:
        knots = np.unique(_compute_quantile_knots(values, starts, count))
    if len(knots) < 3:
        raise DataError("rcs() finds fewer than 3 different knots, since so many values are tied. Give the knots.")
    if len(knots) < count:
        emit_warning(f"so many values are tied that there are {len(knots)} different knots, not {count}.")
    return knots


def _compute_quantile_knots(values: Array, starts: Array, count: int) -> Array:
    """A heavily tied minimum or maximum is excluded, and the next distinct value becomes the outer knot."""
    is_tied = np.diff(starts, append=len(values)) >= _TIED_FRACTION * len(values)
    has_lower, has_upper = is_tied[[0, -1]] & ~is_tied[1:-1].any()
    inner = values[starts[2] if has_lower else 0 : starts[-2] if has_upper else len(values)]
    tail = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    inner_count = count - int(has_lower) - int(has_upper)
    probabilities = {1: [0.5], 2: [0.5, 1 - tail]}.get(inner_count, np.linspace(tail, 1 - tail, inner_count))
    knots = compute_sorted_quantiles(inner, np.asarray(probabilities))
    knots = np.concatenate([values[starts[1:2]][: int(has_lower)], knots, values[starts[-2:-1]][: int(has_upper)]])
    if len(values) < _SMALL_SAMPLE_SIZE:
        knots[[0, -1]] = np.where([has_lower, has_upper], knots[[0, -1]], values[[4, -5]])
    return knots
