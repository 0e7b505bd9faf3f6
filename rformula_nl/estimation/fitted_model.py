"""A fitted model apart from its training data. Its size is O(p^2) for p columns, whatever the row count."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rformula_nl.design.design import Design
from rformula_nl.design.response import ResponseLabels
from rformula_nl.estimation.conventions import Conventions
from rformula_nl.families.base import Family
from rformula_nl.solvers.solution import Solution
from rformula_nl.utils.arrays import Array


class Convergence(NamedTuple):
    """How IRLS ended. `has_minimal_deviance` says whether a test can use the deviance."""

    is_converged: bool
    has_minimal_deviance: bool
    iteration_count: int
    is_at_boundary: bool
    is_separated: bool


@dataclass(frozen=True, eq=False)
class FittedModel:
    """`coefficients` (p,) has an entry for every column, which is 0 for an aliased one.

    `raw_coefficients` multiply the design's raw columns. `pearson_statistic` is the working residual sum of squares.
    """

    formula_text: str
    response_labels: ResponseLabels
    conventions: Conventions
    design: Design
    family: Family
    method: str
    solution: Solution
    coefficients: Array
    raw_coefficients: Array
    convergence: Convergence
    observation_count: int
    deviance: float
    pearson_statistic: float
    dispersion: float
    df_model: float

    @property
    def df_residual(self) -> float:
        return self.observation_count - self.df_model

    @property
    def df_dispersion(self) -> float:
        """The denominator degrees of freedom of a test, which are infinite for a known dispersion."""
        return self.df_residual if self.family.estimates_dispersion else math.inf

    @property
    def is_penalized(self) -> bool:
        return bool(self.solution.penalized_column_count)

    @property
    def is_least_squares(self) -> bool:
        """Whether this is a linear model without a penalty, for which every statistic has a closed form."""
        return self.family.is_linear and not self.is_penalized

    @property
    def has_aliased_columns(self) -> bool:
        return bool(len(self.solution.factorization.aliased_indices))

    @property
    def raw_column_slices(self) -> list[slice]:
        return self.solution.parameterization.raw_column_slices

    def find_named_columns(self, block_indices: Iterable[int]) -> Array:
        """Return the indices of the columns that have coefficient names, in the given blocks."""
        slices, blocks = self.solution.parameterization.column_slices, self.design.blocks
        named_slices = (slices[index] for index in block_indices if blocks[index].names)
        return np.array([j for columns in named_slices for j in range(columns.start, columns.stop)], dtype=np.intp)

    @cached_property
    def named_indices(self) -> Array:
        return self.find_named_columns(range(len(self.design.blocks)))

    @cached_property
    def is_estimable(self) -> Array:
        """The mask (p,) of the columns that are not aliased."""
        mask = np.ones(len(self.coefficients), dtype=bool)
        mask[self.solution.factorization.aliased_indices] = False
        return mask

    @cached_property
    def named_coefficients(self) -> Array:
        """The coefficient of each of the design's `coefficient_names`, with NaN for an aliased column."""
        return np.where(self.is_estimable, self.coefficients, np.nan)[self.named_indices]
