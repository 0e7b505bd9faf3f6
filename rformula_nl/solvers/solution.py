"""The solution of a factorized system at given smoothing parameters.

The unpenalized columns are eliminated, which leaves q equations for the penalized coefficients g. With G and b the
blocks of the Schur complement, and S the penalty, penalized least squares has

    (G + S) g = b,    R11 beta = R12 [-g; 1].

Reference: Wood (2017), section 6.1.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from rformula_nl.linalg.dense import factor_psd_matrix
from rformula_nl.linalg.split_matrix import Root, SplitMatrix, append_columns, get_dense_columns, scatter_rows
from rformula_nl.solvers.penalized_inverse import BlockInverse, PenalizedInverse, invert_penalized_system
from rformula_nl.solvers.system import FactorizedSystem
from rformula_nl.utils.arrays import Array


class Solution(ABC):
    """`coefficients` (p,) and what follows from them. It holds nothing whose size depends on the row count.

    The first `block_count` blocks of the system belong to the model. `penalty` is S (q, q), and `effects` (r,) is the
    response less the penalized part of the fit, in the orthonormal basis of the independent unpenalized columns.
    """

    def __init__(self, system: FactorizedSystem, smoothing_parameters: Array, block_count: int) -> None:
        self.system, self.smoothing_parameters, self.block_count = system, smoothing_parameters, block_count
        parameterization, factorization = system.parameterization, system.factorization
        self.parameterization, self.factorization = parameterization, factorization
        count = (
            parameterization.get_penalized_slice(block_count - 1).stop if len(parameterization.penalized_indices) else 0
        )
        self.penalized_column_count, self.penalized_indices = count, parameterization.penalized_indices[:count]
        self.coefficients, self.effects = np.zeros(parameterization.column_count), factorization.r12[:, -1]
        if count:
            self.coefficients[self.penalized_indices] = penalized = self._solve_penalized_part()
            self.effects = self.effects - factorization.r12[:, :count] @ penalized
        if factorization.rank:
            self.coefficients[factorization.independent_indices] = factorization.solve_r11(self.effects)

    @abstractmethod
    def _solve_penalized_part(self) -> Array:
        """Return g (q,)."""

    @abstractmethod
    def _compute_covariance_root(self) -> Root:
        """Return `covariance_root` for a model with penalized columns."""

    @abstractmethod
    def solve_equations(self, right: Array) -> Array:
        """Solve the equations for g with the right sides `right` (q, k)."""

    @abstractmethod
    def compute_shrinkage(self, power: int) -> Array:
        """Return the diagonal (q,) of VS to the `power` 1 or 2, where V is the unscaled covariance of g."""

    @abstractmethod
    def get_influence_factors(self) -> tuple[Root, Root]:
        """Return L and R, both (p, k), such that the coefficients are L R' X'W z. X includes any instruments."""

    def _compute_smoother_df(self, block_index: int) -> float:
        """Return the trace of (G + S)^-1 G over the penalized columns of a block."""
        columns = self.parameterization.get_penalized_slice(block_index)
        return float(columns.stop - columns.start - self.shrinkage[columns].sum())

    @cached_property
    def shrinkage(self) -> Array:
        """The diagonal (q,) of VS."""
        return self.compute_shrinkage(1)

    @cached_property
    def penalty(self) -> Any:
        count = self.penalized_column_count
        return self.parameterization.penalties.build_matrix(self.smoothing_parameters)[:count, :count]

    @cached_property
    def covariance_root(self) -> Root:
        """Q (p, k) such that QQ' times the dispersion is the covariance; under a penalty, the posterior one."""
        return self._compute_covariance_root() if self.penalized_column_count else self._extend_root(np.empty((0, 0)))

    @property
    def ordered_effects(self) -> Array:
        """`effects`, in a basis in which each term's are orthogonal to the earlier terms."""
        return self.factorization.order_effects(self.effects)

    @cached_property
    def block_df(self) -> Array:
        """The effective degrees of freedom of each of the model's blocks."""
        stops = [columns.stop for columns in self.parameterization.column_slices[: self.block_count]]
        df = np.diff(self.factorization.independent_indices.searchsorted([0, *stops])).astype(float)
        for index, block in enumerate(self.parameterization.blocks[: self.block_count]):
            if block.df is not None:
                df[index] += block.df
            elif block.penalties or block.trend is not None:
                df[index] += self._compute_smoother_df(index)
        return df

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares, which loses digits in a nearly exact fit."""
        products, penalized = self.factorization.response_products, self.coefficients[self.penalized_indices]
        if not len(penalized):
            return float(products[-1])
        fitted = self.factorization.multiply_schur_complement(penalized)
        return float(products[-1] - penalized @ (2 * products[: len(penalized)] - fitted))

    def compute_bias_root(self) -> Array:
        """Return a root (p, q) of the expected squared smoothing bias: the posterior less the sampling covariance."""
        penalty = self.parameterization.penalties.build_matrix(self.smoothing_parameters)
        count = self.penalized_column_count
        return self._extend_columns(self.solve_equations(factor_psd_matrix(penalty[:count, :count])))

    def compute_bias_factors(self) -> tuple[Root, Root]:
        """Return L and R, both (p, k), such that x'VSVx = (x'L)(R'x). They keep the form of `covariance_root`."""
        root, indices, penalties = self.covariance_root, self.penalized_indices, self.parameterization.penalties
        if not isinstance(root, SplitMatrix):
            weights = np.sqrt(self.smoothing_parameters @ penalties.weights)
            root = root @ (penalties.apply_functionals(root[indices].T) * weights)
            return root, root
        rows = root[indices]
        penalized = self.penalty @ rows.dense_columns
        mixed = root @ np.vstack([2 * (rows.sparse_columns.T @ penalized), rows.dense_columns.T @ penalized])
        blocks = root.sparse_columns @ (rows.sparse_columns.T * np.sqrt(self.penalty.diagonal()))
        return SplitMatrix(blocks, mixed), SplitMatrix(blocks, root.dense_columns)

    def compute_rss_increases(self) -> Array:
        """Return for each block the increase in `rss` without its penalized part, refitting the unpenalized columns.

        For its part h of g, that is 2 h'(b - Gg) + h'Gh.
        """
        penalized = self.coefficients[self.penalized_indices]
        slices = list(map(self.parameterization.get_penalized_slice, range(self.block_count)))
        parts = np.zeros((len(penalized), self.block_count))
        for index, rows in enumerate(slices):
            parts[rows, index] = penalized[rows]
        products = self.factorization.multiply_schur_complement(parts)
        residuals = self.factorization.response_products[: len(penalized)] - products.sum(axis=1)
        return 2 * residuals @ parts + np.einsum("ij,ij->j", parts, products)

    def compute_penalty(self, coefficients: Array) -> float:
        """Return beta' S beta for `coefficients` (p,)."""
        if not self.penalized_column_count:
            return 0.0
        penalized = coefficients[self.penalized_indices]
        return float(penalized @ (self.penalty @ penalized))

    def compute_gram_trace(self, columns: Array) -> float:
        """Return tr(C' X'WX C) for C = `columns` of shape (p,) or (p, k)."""
        factorization, count, penalized = (
            self.factorization,
            self.penalized_column_count,
            columns[self.penalized_indices],
        )
        leading = (
            factorization.r11 @ columns[factorization.independent_indices] + factorization.r12[:, :count] @ penalized
        )
        return float(np.vdot(leading, leading) + np.vdot(penalized, factorization.multiply_schur_complement(penalized)))

    def build_gram(self) -> Any:
        """Return X'WX (p, p), which is sparse if levels were eliminated. Ignore its aliased rows and columns."""
        factorization, count, indices = self.factorization, self.penalized_column_count, self.penalized_indices
        if (centres := self.system.centres) is not None:
            identity = sparse.eye_array(len(self.coefficients), format="csr")
            uncentring = identity + identity[:, :1] @ sparse.csr_array(centres[None, :-1])
            return uncentring.T.tocsr() @ self.system.sparse_gram[:-1, :-1] @ uncentring
        leading = np.zeros((factorization.rank, self.parameterization.column_count))
        leading[:, factorization.independent_indices] = factorization.r11
        leading[:, indices] = factorization.r12[:, :count]
        gram = leading.T @ leading
        gram[np.ix_(indices, indices)] += factorization.multiply_schur_complement(np.eye(count))
        return gram

    def to_raw(self, coefficients: Root) -> Any:
        """Convert `coefficients` (p, ...) to those of the model's raw columns, without any instruments."""
        stop = self.parameterization.raw_column_slices[self.block_count - 1].stop if self.block_count else 0
        return self.parameterization.to_raw(coefficients)[:stop]

    def _extend_columns(self, penalized: Array) -> Array:
        """Return [-R11^-1 R12 B; B] for B = `penalized` (q, k), with its rows in the order of the columns."""
        factorization, count = self.factorization, len(penalized)
        extended = np.zeros((len(self.coefficients), penalized.shape[1]))
        extended[factorization.independent_indices] = factorization.r11_inverse @ -(
            factorization.r12[:, :count] @ penalized
        )
        extended[self.parameterization.penalized_indices[:count]] = penalized
        return extended

    def _extend_root(self, penalized_root: Array) -> Root:
        """Return [R11^-1, -R11^-1 R12 B; 0, B] for B = `penalized_root`, with its rows in the order of the columns."""
        factorization = self.factorization
        root = scatter_rows(factorization.r11_inverse, factorization.independent_indices, len(self.coefficients))
        return append_columns(root, self._extend_columns(penalized_root)) if penalized_root.size else root


class LeastSquaresSolution(Solution):
    """The minimizer of the penalized residual sum of squares."""

    @cached_property
    def _inverse(self) -> PenalizedInverse:
        return invert_penalized_system(self.factorization, self.parameterization.penalties, self.smoothing_parameters)

    @cached_property
    def penalty(self) -> Any:
        return self._inverse.penalty

    def _solve_penalized_part(self) -> Array:
        return self._inverse.solve(self.factorization.response_products[:-1])

    def _compute_covariance_root(self) -> Root:
        inverse, factorization = self._inverse, self.factorization
        if not isinstance(inverse, BlockInverse):
            return self._extend_root(np.asarray(inverse.root))
        root = scatter_rows(inverse.root, self.penalized_indices, len(self.coefficients))
        leading_rows = inverse.compute_leading_rows(factorization.r12)
        get_dense_columns(root)[factorization.independent_indices] = factorization.r11_inverse @ leading_rows
        return root

    def solve_equations(self, right: Array) -> Array:
        return self._inverse.solve(right)

    def compute_shrinkage(self, power: int) -> Array:
        return self._inverse.compute_shrinkage(power)

    def get_influence_factors(self) -> tuple[Root, Root]:
        return self.covariance_root, self.covariance_root
