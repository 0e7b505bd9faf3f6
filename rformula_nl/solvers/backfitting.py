"""The fixed point of backfitting, for a model with local smoothers, in one linear solve.

A local smoother has columns H and instruments T. At the fixed point its coefficients are T'W times its partial
residuals, less their polynomial trend: g = N T'W (r + H g), where r is the residual and N removes the trend. That is
linear in the coefficients, like the condition H'W r = S g of a penalized block.
Reference: Buja, Hastie and Tibshirani (1989), section 3.
"""

from functools import cached_property

import numpy as np

from rformula_nl.linalg.dense import factor_psd_matrix
from rformula_nl.linalg.split_matrix import Root, compact_root
from rformula_nl.solvers.implicit_gram import ImplicitSchurComplement
from rformula_nl.solvers.iterative import IterativeSolution
from rformula_nl.solvers.solution import LeastSquaresSolution, Solution
from rformula_nl.solvers.system import FactorizedSystem, IndefiniteSystemError
from rformula_nl.utils.arrays import Array


def solve_system(system: FactorizedSystem, smoothing_parameters: Array | None = None) -> Solution:
    """Solve at `smoothing_parameters` (m,), by default the fixed ones, with the method that the blocks need."""
    blocks = system.parameterization.blocks
    if smoothing_parameters is None:
        smoothing_parameters = system.parameterization.fixed_smoothing_parameters
    instrument_count = sum(block.trend is not None for block in blocks) // 2
    if isinstance(system.factorization.schur_complement, ImplicitSchurComplement):
        return IterativeSolution(system, smoothing_parameters, len(blocks))
    solution_class = BackfittingSolution if instrument_count else LeastSquaresSolution
    return solution_class(system, smoothing_parameters, len(blocks) - instrument_count)


class BackfittingSolution(Solution):
    """Solves (C G + E) g = C b. The rows of C (q, q + instrument count) combine the normal equations."""

    @property
    def _gram(self) -> Array:
        return np.asarray(self.factorization.schur_complement)

    @cached_property
    def _trends(self) -> dict[int, Array]:
        blocks = self.parameterization.blocks[: self.block_count]
        return {index: block.trend for index, block in enumerate(blocks) if block.trend is not None}

    def _compute_local_products(self, block_index: int) -> tuple[Array, Array, slice]:
        """Return H'WH and T'WH for a local smoother, and the location of T among the penalized columns."""
        columns = self.parameterization.get_penalized_slice(block_index)
        instruments = self.parameterization.get_penalized_slice(
            self.block_count + list(self._trends).index(block_index)
        )
        r12 = self.factorization.r12
        products = self._gram[:, columns] + r12.T @ r12[:, columns]
        return products[columns], products[instruments], instruments

    @cached_property
    def _inverse_and_combinations(self) -> tuple[Array, Array]:
        """(C G + E)^-1 and C."""
        count = self.penalized_column_count
        combinations, correction = np.eye(count, len(self.parameterization.penalized_indices)), self.penalty.copy()
        for block_index, trend in self._trends.items():
            columns = self.parameterization.get_penalized_slice(block_index)
            gram, smoother, instruments = self._compute_local_products(block_index)
            trend_fit = np.linalg.pinv(trend.T @ gram @ trend, hermitian=True) @ trend.T @ gram
            detrending = np.eye(len(gram)) - trend @ trend_fit
            combinations[columns] = 0.0
            combinations[columns, instruments] = detrending
            correction[columns, columns] = np.eye(len(gram)) - detrending @ smoother
        try:
            inverse = np.linalg.inv(combinations @ self._gram[:-1, :count] + correction)
        except np.linalg.LinAlgError:
            raise IndefiniteSystemError from None
        return inverse, combinations

    @cached_property
    def _operator(self) -> Array:
        inverse, combinations = self._inverse_and_combinations
        return inverse @ combinations

    def _solve_penalized_part(self) -> Array:
        return self._operator @ self._gram[:-1, -1]

    def _compute_covariance_root(self) -> Root:
        inverse, combinations = self._inverse_and_combinations
        gram = self._gram[:-1, :-1]
        return self._extend_root(inverse @ factor_psd_matrix(combinations @ gram @ combinations.T + self.penalty))

    def solve_equations(self, right: Array) -> Array:
        return self._inverse_and_combinations[0] @ right

    def compute_shrinkage(self, power: int) -> Array:
        root = compact_root(self.covariance_root[self.penalized_indices])
        return np.linalg.matrix_power(root @ root.T @ self.penalty, power).diagonal()

    def _compute_smoother_df(self, block_index: int) -> float:
        if block_index not in self._trends:
            return super()._compute_smoother_df(block_index)
        return float(np.trace(self._compute_local_products(block_index)[1])) - self._trends[block_index].shape[1]

    def get_influence_factors(self) -> tuple[Root, Root]:
        return self._extend_root(np.eye(self.penalized_column_count)), self._extend_root(self._operator.T)
