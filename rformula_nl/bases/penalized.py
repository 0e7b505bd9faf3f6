"""The bases of penalized smooths, with mgcv's knots and parameters.

A smooth f(x) = X(x) b has the penalty b'Sb = |penalty_root b|^2. For "cr" and "cc", b holds the values of a cubic
spline at its knots, and b'Sb is the integral of f''(x)^2.

Reference: Wood (2017), Generalized Additive Models, 2nd edition, section 5.3.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.linalg import lapack

from rformula_nl.bases.bsplines import BSplines, build_curvature_mass_matrix
from rformula_nl.bases.protocol import BlockEvaluator, build_numbered_names
from rformula_nl.bases.state import (
    State,
    read_increasing_array,
)
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import Array, compute_sorted_quantiles
from rformula_nl.utils.parallel import map_ordered, split_range
from rformula_nl.utils.validation import validate_integer
from rformula_nl.utils.warnings import emit_warning

MAX_BASIS_SIZE = 1000
MAX_KEPT_CELLS, _BLOCK_ROWS = 40_000_000, 500
# The subclasses of `PenalizedBasis`, by the value of ``bs`` that selects them.
PENALIZED_BASES: dict[str, type["PenalizedBasis"]] = {}
# mgcv gives the fractions 0.1 and 0.01 to two directions of the null space that rounding error selects.
_SHRINKAGE_FRACTION = 0.055
# The user's knots: an array, or None, for each variable.
Knots: TypeAlias = Sequence[Array | None] | None


class PenalizedBasis(BlockEvaluator):
    """Columns whose coefficients b have the penalty ``|penalty_root @ b|^2``; the root has full row rank.

    ``class Name(PenalizedBasis, code="xx")`` registers a subclass as ``bs = "xx"``. Its constructor takes the list of
    (n,) variables, `k`, `m` and `knots`, and sets `transform`, `penalty_root` and `constant`, the
    coefficients of f(x) = 1.
    """

    transform: Array
    penalty_root: Array
    constant: Array
    # Whether the coefficients are the function's values, as a tensor product requires.
    is_cardinal = False
    # Whether knots are evenly spaced over the range, so that an outlier leaves few among the other values.
    has_uniform_knots = False
    # The means of the raw columns over the data, if the constructor has computed them.
    raw_means: Array | None = None
    # If `transform` is ill-conditioned, a replacement with the same column space and penalty.
    stable_transform: Array | None = None
    # The raw columns (k, n) over the data, if the constructor has computed them at a cost worth saving.
    _training_columns: Array | None = None

    def __init_subclass__(cls, code: str | None = None) -> None:
        super().__init_subclass__()
        if code is not None:
            PENALIZED_BASES[code] = cls

    def __init__(self, variables: list[Array], k: Any = None, m: Any = None, knots: Knots = None) -> None:
        raise NotImplementedError

    @cached_property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return build_numbered_names(self.transform.shape[1])

    def pop_training_columns(self) -> Array | None:
        """Return any raw columns (k, n) that the constructor kept, and release them."""
        return vars(self).pop("_training_columns", None)

    def _compute_mean_gram(self, variables: list[Array], point_indices: Array) -> Array:
        """Return the mean cross products of raw columns that are dense and slow to evaluate, and keep the columns.

        `point_indices` (n,) numbers the distinct points, each of which is evaluated once.
        """
        counts, row_count = np.bincount(point_indices), len(point_indices)
        representatives = np.empty(len(counts), dtype=np.intp)
        representatives[point_indices] = np.arange(row_count)

        def evaluate_points(points: slice) -> Array:
            return self.evaluate_block(*(variable[representatives[points]] for variable in variables)).values

        gram, kept_blocks, slices = np.zeros(()), [], split_range(len(counts), _BLOCK_ROWS)
        for points, block in zip(slices, map_ordered(evaluate_points, slices), strict=True):
            gram = gram + block * counts[points] @ block.T
            if row_count * len(block) <= MAX_KEPT_CELLS:
                kept_blocks.append(block)
        if kept_blocks:
            self._training_columns = np.hstack(kept_blocks).take(point_indices, axis=1)
        return gram / row_count

    @classmethod
    def get_max_variable_count(cls) -> int:
        return 1

    @classmethod
    def get_min_size(cls, variable_count: int, m: Any) -> int:
        return 1

    @classmethod
    def get_default_size(cls, variable_count: int, m: Any) -> int:
        return max(10, cls.get_min_size(variable_count, m))

    @classmethod
    def get_size(cls, k: Any, variable_count: int = 1, m: Any = None) -> int:
        """Return the basis dimension `k`, or its default for None. As in mgcv, one that is too small is increased."""
        size = validate_integer("k", cls.get_default_size(variable_count, m) if k is None else k, 1, MAX_BASIS_SIZE)
        if size < (
            minimum := validate_integer("the minimum k", cls.get_min_size(variable_count, m), 1, MAX_BASIS_SIZE)
        ):
            emit_warning(f"k = {size} is below the minimum of this basis, so it is increased to {minimum}.")
        return max(size, minimum)


def check_distinct_count(size: int, distinct_count: int) -> None:
    if size > distinct_count:
        raise DataError(f"k = {size} needs as many distinct values, but there are {distinct_count}. Lower k.")


def read_knots(knots: Knots, *counts: int) -> Array | None:
    """Return the sorted knots of one variable, if any. Their number must be one of `counts`."""
    if knots is None or knots[0] is None:
        return None
    if len(values := np.unique(knots[0]).astype(float)) not in counts:
        raise DataError(
            f"knots has {len(values)} different values; expected {' or '.join(map(str, counts))} for this k."
        )
    return values


def reduce_root(root: Array, rank: int) -> Array:
    """Return a matrix of `rank` rows with the same cross-product as `root`."""
    _, singular_values, right_vectors = np.linalg.svd(root, full_matrices=False)
    return singular_values[:rank, None] * right_vectors[:rank]


def add_shrinkage_penalty(root: Array, fraction: float) -> Array:
    """Replace the zero eigenvalues of the penalty by a `fraction` of its smallest positive one."""
    _, singular_values, right_vectors = np.linalg.svd(root)
    return np.vstack([root, singular_values[-1] * np.sqrt(fraction) * right_vectors[len(root) :]])


def wrap_periodic(x: Array, low: float, high: float) -> Array:
    return np.where(x == high, x, low + (x - low) % (high - low))


class CubicRegression(PenalizedBasis, code="cr"):
    """A natural cubic spline, by its values at quantiles of the distinct data: ``bs="cr"``."""

    is_cardinal, periodic = True, False

    def __init__(self, variables: list[Array], k: Any = None, m: Any = None, knots: Knots = None) -> None:
        size, values = self.get_size(k), np.unique(variables[0])
        given = read_knots(knots, *[2] * self.periodic, size)
        if given is None or len(given) < size:
            values = values if given is None else np.union1d(values, given)
            check_distinct_count(size, len(values))
            given = compute_sorted_quantiles(values, np.linspace(0, 1, size))
        self._initialize_from_knots(given)

    @classmethod
    def get_min_size(cls, variable_count: int, m: Any) -> int:
        return 3 + cls.periodic

    def _initialize_from_knots(self, knots: Array) -> None:
        self.knots, size = knots, len(knots)
        self.splines = BSplines.from_clamped_knots(knots[1:-1], knots, linear_tails=not self.periodic)
        at_knots, slopes, curvatures = (self.splines.evaluate_block(knots, order).to_array() for order in range(3))
        targets, end_constraints = np.eye(size + 2, size), self.splines.compute_end_curvatures()
        if self.periodic:
            end_constraints = np.array([slopes[0] - slopes[-1], curvatures[0] - curvatures[-1]])
            targets[size - 1, 0], targets = 1.0, targets[:, :-1]
        self.transform = np.linalg.solve(
            np.vstack([at_knots, end_constraints / np.abs(end_constraints).max(axis=1, keepdims=True)]), targets
        )
        root = lapack.dpotrf(build_curvature_mass_matrix(knots))[0] @ curvatures @ self.transform
        self.penalty_root = reduce_root(root, size - 2)
        self.constant = np.ones(targets.shape[1])

    def evaluate_block(self, *variables: Array) -> RowBlock:
        (x,) = variables
        return self.splines.evaluate_block(wrap_periodic(x, *self.knots[[0, -1]]) if self.periodic else x)

    def get_state(self) -> State:
        return {"knots": self.knots}

    @classmethod
    def from_state(cls, state: State) -> Self:
        basis = cls.__new__(cls)
        basis._initialize_from_knots(read_increasing_array(state, "knots", range(3 + cls.periodic, MAX_BASIS_SIZE + 1)))
        return basis


class CyclicCubic(CubicRegression, code="cc"):
    """A cubic spline that is periodic up to its second derivative: ``bs="cc"``."""

    periodic = True


class ShrinkageCubic(CubicRegression, code="cs"):
    """The line is penalized too, so that the whole smooth can shrink to zero: ``bs="cs"``."""

    def _initialize_from_knots(self, knots: Array) -> None:
        super()._initialize_from_knots(knots)
        self.penalty_root = add_shrinkage_penalty(self.penalty_root, _SHRINKAGE_FRACTION)
