"""A model-fitting problem, stated in arrays alone."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from rformula_nl.families.base import Family
from rformula_nl.linalg.block_matrix import BlockMatrix, RowBlockFactory
from rformula_nl.linalg.gram import compute_column_centres
from rformula_nl.solvers.parameterization import BlockParameterization, Parameterization, ParameterizationFactory
from rformula_nl.utils.arrays import Array

# Given the weights W (n,), returns the columns T such that a local smoother's coefficients are T'W times its response.
InstrumentFactory: TypeAlias = Callable[[Array | None], RowBlockFactory]

# The defaults of R's glm, and of mgcv, which applies where smoothing parameters are estimated.
DEFAULT_MAX_ITERATIONS, DEFAULT_MAX_SMOOTHING_ITERATIONS = 25, 200
MIN_REFIT_ITERATIONS = 100
# The number of rows from which the order of magnitude of the deviance is estimated.
_SCALE_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class SolverOptions:
    """The arguments of a fit that the solvers read. Each has the name and the meaning of a field of `ModelSpec`."""

    method: str = "GCV.Cp"
    gamma: float = 1.0
    epsilon: float = 1e-8
    maxit: int | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """`factories` has an entry for each block of `matrix`. If `has_intercept`, the first block is the intercept.

    `y`, the prior `weights` and `offset` have shape (n,). `instruments` maps the index of each locally smoothed block
    to its instrument factory. If `estimates_family`, the fit updates the family's free parameters, and also the
    criterion's `dispersion` if that has no closed form.
    """

    matrix: BlockMatrix
    factories: tuple[ParameterizationFactory, ...]
    has_intercept: bool
    family: Family
    y: Array
    weights: Array | None = None
    offset: Array | None = None
    options: SolverOptions = field(default_factory=SolverOptions)
    instruments: Mapping[int, InstrumentFactory] = field(default_factory=dict)
    excluded_indices: tuple[int, ...] = ()
    estimates_family: bool = False
    dispersion: float | None = None

    @cached_property
    def observation_count(self) -> int:
        """The number of rows of positive weight."""
        return len(self.y) if self.weights is None else int(np.count_nonzero(self.weights))

    @cached_property
    def estimates_smoothing(self) -> bool:
        return any(isinstance(block, BlockParameterization) and block.estimates_smoothing for block in self.factories)

    @property
    def minimizes_criterion(self) -> bool:
        """Whether IRLS has an outer iteration, for which it takes Newton steps."""
        return self.estimates_smoothing or self.estimates_family

    @cached_property
    def fixed_parameterization(self) -> Parameterization | None:
        """The parameterization, unless ``s(x, df)`` or ``lo()`` makes it depend on the working weights."""
        blocks = [block for block in self.factories if isinstance(block, BlockParameterization)]
        is_fixed = len(blocks) == len(self.factories) and not self.instruments
        return Parameterization(blocks, self.excluded_indices) if is_fixed else None

    @property
    def max_iterations(self) -> int:
        is_slow = self.minimizes_criterion or not self.family.is_exponential
        default = DEFAULT_MAX_SMOOTHING_ITERATIONS if is_slow else DEFAULT_MAX_ITERATIONS
        return self.options.maxit or default

    @cached_property
    def deviance_scale(self) -> float:
        """The order of magnitude of a deviance in the response's units: about sum(w y^2 / V(y))."""
        stride = 1 + self.observation_count // _SCALE_SAMPLE_ROWS
        weights, y = self.observed_weights[::stride], self.observed_y[::stride]
        mean = self.family.compute_initial_mean(np.abs(y), weights).mean(keepdims=True)
        return (
            float((self.observation_count * weights.mean() * mean**2 / self.family.compute_variance(mean))[0]) + 1e-300
        )

    @cached_property
    def centring_sample(self) -> tuple[slice, Array]:
        """The first slice of rows that has a positive weight, and its prior weights."""
        row_slices, weights = self.matrix.row_slices, self.weights
        if weights is None:
            return row_slices[0], np.ones(row_slices[0].stop)
        rows = next((rows for rows in row_slices if weights[rows].any()), row_slices[0])
        return rows, weights[rows]

    @cached_property
    def column_centres(self) -> Array:
        return compute_column_centres(self.matrix, *self.centring_sample)

    @cached_property
    def observed_weights(self) -> Array:
        """The prior weights of the rows of positive weight."""
        return np.broadcast_to(1.0, len(self.y)) if self.weights is None else self.select_observed(self.weights)[0]

    @cached_property
    def observed_y(self) -> Array:
        return self.select_observed(self.y)[0]

    def compute_eta(self, raw_coefficients: Array) -> Array:
        eta = self.matrix.multiply_coefficients(raw_coefficients)
        return eta if self.offset is None else eta + self.offset

    def get_prior_weights(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def get_observed_rows(self, rows: slice) -> slice | Array:
        """Return those of `rows` that have positive weight."""
        if self.weights is None or self.observation_count == len(self.y):
            return rows
        return rows.start + np.flatnonzero(self.weights[rows])

    def select_observed(self, *arrays: Array) -> tuple[Array, ...]:
        """Return each of `arrays` (n,) at the rows of positive weight."""
        if self.observation_count == len(self.y):
            return arrays
        rows = self.get_observed_rows(slice(0, len(self.y)))
        return tuple(values[rows] for values in arrays)

    def select_blocks(self, indices: Sequence[int]) -> "Problem":
        """Return the submodel with only these blocks of columns."""
        return replace(
            self,
            matrix=self.matrix.select_blocks(indices),
            factories=tuple(self.factories[index] for index in indices),
            has_intercept=self.has_intercept and 0 in indices,
            instruments={new: self.instruments[old] for new, old in enumerate(indices) if old in self.instruments},
        ).increase_iteration_limit()

    def select_rows(self, rows: Array) -> "Problem":
        """Return the problem on some rows. It must have no local smoother, whose instruments depend on all rows."""
        weights, offset = (None if values is None else values[rows] for values in (self.weights, self.offset))
        return replace(self, matrix=self.matrix.select_rows(rows), y=self.y[rows], weights=weights, offset=offset)

    def replace_family(self, family: Family, dispersion: float | None) -> "Problem":
        """Change the family's parameters, and keep what is cached."""
        problem = copy.copy(self)
        vars(problem).update(family=family, dispersion=dispersion)
        return problem

    def replace_options(self, **changes: float) -> "Problem":
        return replace(self, options=replace(self.options, **changes))  # type: ignore[arg-type]

    def increase_iteration_limit(self) -> "Problem":
        """Return the problem with an iteration limit for refits, which can converge more slowly than the fit."""
        return self.replace_options(maxit=max(self.max_iterations, MIN_REFIT_ITERATIONS))
