"""The inverse V = (G + S)^-1 of the equations for the q penalized coefficients, and the traces that criteria need.

Where G is block diagonal but for a border of d columns, eliminating the blocks gives

    V = B + ZZ',    B the inverse of the blocks,    Z of shape (q, d),

and every trace costs O(q d^2) instead of O(q^3). Reference: Golub and Van Loan (2013), sections 2.1.4 and 4.2.9.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from rformula_nl.linalg.block_diagonal import BlockSchurComplement, build_diagonal_blocks
from rformula_nl.linalg.factorization import PartitionedFactorization, invert_triangular
from rformula_nl.linalg.split_matrix import Root, SplitMatrix
from rformula_nl.solvers.penalties import PenaltySet
from rformula_nl.solvers.system import IndefiniteSystemError
from rformula_nl.utils.arrays import EPSILON, Array

# The minimum penalty on a column relative to its Gram diagonal, which keeps it above that matrix's rounding error.
_MIN_RELATIVE_PENALTY = 1e3 * EPSILON


class PenalizedInverse(ABC):
    """Row j of `weights` (m, r) is S_j in the functionals of `penalties`. `pivots` multiply to |G + S|^1/2."""

    pivots: Array

    def __init__(self, penalties: PenaltySet, smoothing_parameters: Array) -> None:
        self.penalties, self.smoothing_parameters = penalties, smoothing_parameters
        self.weights = smoothing_parameters[:, None] * penalties.weights

    @property
    @abstractmethod
    def penalty(self) -> Any:
        """S (q, q), dense or sparse."""

    @property
    @abstractmethod
    def root(self) -> Root:
        """Q (q, k) such that QQ' = V."""

    @abstractmethod
    def solve(self, right: Array) -> Array:
        """Return V times `right`, of shape (q,) or (q, k)."""

    @abstractmethod
    def compute_traces(self, *, is_frequentist: bool) -> tuple[Array, Array]:
        """Return tr(S_j M) in shape (m,), and tr(S_j V S_k M) in shape (m, m).

        M is V, or if `is_frequentist`, VGV = V - VSV.
        """

    @abstractmethod
    def compute_shrinkage(self, power: int) -> Array:
        """Return the diagonal (q,) of VS to the `power` 1 or 2."""


class DenseInverse(PenalizedInverse):
    def __init__(self, gram: Array, penalties: PenaltySet, smoothing_parameters: Array) -> None:
        super().__init__(penalties, smoothing_parameters)
        system = gram + self.penalty
        system.flat[:: len(gram) + 1] += compute_penalty_deficit(gram.diagonal(), self.penalty.diagonal())
        self._cholesky_factor = factor_positive_definite(system)
        self.pivots = self._cholesky_factor.diagonal()

    @cached_property
    def penalty(self) -> Array:
        return self.penalties.build_matrix(self.smoothing_parameters)

    @cached_property
    def root(self) -> Array:
        return invert_triangular(self._cholesky_factor)

    @cached_property
    def _covariance(self) -> Array:
        return self.root @ self.root.T

    def solve(self, right: Array) -> Array:
        return lapack.dpotrs(self._cholesky_factor, right)[0] if right.size else right

    def compute_traces(self, *, is_frequentist: bool) -> tuple[Array, Array]:
        other = covariance = self.penalties.transform_covariance(self._covariance)
        if is_frequentist:
            other = covariance - covariance * self.weights.sum(axis=0) @ covariance
        return self.weights @ other.diagonal(), self.weights @ (covariance * other) @ self.weights.T

    def compute_shrinkage(self, power: int) -> Array:
        if power == 1:
            return np.einsum("ij,ij->i", self._covariance, self.penalty)
        shrinkage = self._covariance @ self.penalty
        return np.einsum("ij,ji->i", shrinkage, shrinkage)


class BlockInverse(PenalizedInverse):
    """The penalties are diagonal on the blocks. A symmetric matrix A + YZ' + ZY' is held as its blocks A, and Y."""

    def __init__(self, gram: BlockSchurComplement, penalties: PenaltySet, smoothing_parameters: Array) -> None:
        super().__init__(penalties, smoothing_parameters)
        (blocks, border, corner), self._layout = gram.arrow_parts, gram.layout
        layout, indices, diagonals = (
            gram.layout,
            gram.layout.border_indices,
            penalties.diagonals.T * smoothing_parameters,
        )
        total = diagonals.sum(axis=1)
        self._block_weights = layout.gather_rows(diagonals)
        deficit = compute_penalty_deficit(gram.diagonal()[:-1], total)
        blocks = blocks + build_diagonal_blocks(np.where(layout.mask, (total + deficit)[layout.indices], 1.0))
        try:
            block_factors = np.linalg.cholesky(blocks)
        except np.linalg.LinAlgError:
            raise IndefiniteSystemError from None
        self._block_root = np.linalg.inv(block_factors).swapaxes(1, 2) * layout.mask[:, :, None]
        self._blocks, whitened = (
            self._block_root @ self._block_root.swapaxes(1, 2),
            self._block_root.swapaxes(1, 2) @ border,
        )
        flat = whitened.reshape(layout.mask.size, len(corner))
        corner = corner - flat.T @ flat
        corner[: len(indices), : len(indices)] += penalties.build_submatrix(smoothing_parameters, indices)
        corner[np.diag_indices(len(indices))] += deficit[indices]
        corner_factor = factor_positive_definite(corner)
        corner_root = invert_triangular(corner_factor)
        self._low_rank = layout.scatter_rows(self._block_root @ (flat @ -corner_root).reshape(border.shape))
        self._low_rank[indices], self._leading_rows, self._r12 = *np.split(corner_root, [len(indices)]), gram.r12
        self.pivots = np.append(block_factors.diagonal(axis1=1, axis2=2), corner_factor.diagonal())

    @cached_property
    def penalty(self) -> Any:
        return self.penalties.build_sparse_matrix(self.smoothing_parameters)

    @cached_property
    def root(self) -> SplitMatrix:
        columns = self._layout.indices[self._layout.mask]
        return SplitMatrix(self._layout.build_sparse(self._block_root)[:, columns], self._low_rank)

    def solve(self, right: Array) -> Array:
        columns = right.reshape(len(right), -1)
        return (self._multiply_blocks(columns) + self._low_rank @ (self._low_rank.T @ columns)).reshape(right.shape)

    def compute_traces(self, *, is_frequentist: bool) -> tuple[Array, Array]:
        blocks, mixed = self._blocks, self._low_rank / 2
        if is_frequentist:
            blocks, mixed = blocks - self._bias_parts[0], mixed - self._bias_parts[1]
        block_weights, pair = self._block_weights, (self._low_rank, mixed)
        left, right = map(self._layout.gather_rows, pair)
        cross = left @ right.swapaxes(1, 2)
        entries = self._blocks * (blocks + cross + cross.swapaxes(1, 2)) + blocks * (left @ left.swapaxes(1, 2))
        second = np.tensordot(block_weights, entries @ block_weights, ([0, 1], [0, 1]))
        own = self._project_penalties(self._low_rank, self._low_rank)
        other = self._project_penalties(*pair) if is_frequentist else own / 2
        first = np.einsum("lbj,lbb->j", block_weights, blocks) + 2 * other.trace(axis1=1, axis2=2)
        return first, second + 2 * np.tensordot(own, other, ([1, 2], [1, 2]))

    def compute_shrinkage(self, power: int) -> Array:
        blocks, mixed = (self._blocks, self._low_rank / 2) if power == 1 else self._bias_parts
        diagonal = self._layout.scatter_rows(blocks.diagonal(axis1=1, axis2=2)[:, :, None])[:, 0]
        products = mixed * (self.penalty @ self._low_rank) + self._low_rank * (self.penalty @ mixed)
        return diagonal * self.penalty.diagonal() + products.sum(axis=1)

    def compute_leading_rows(self, r12: Array) -> Array:
        """Return the rows (r, d) that extend Z to R11 times the unpenalized coefficients, which B does not affect.

        `r12` (r, q + 1) may differ from the Schur complement's own by the centres of columns in the border.
        """
        return self._leading_rows + (self._r12 - r12)[:, :-1] @ self._low_rank

    @cached_property
    def _bias_parts(self) -> tuple[Array, Array]:
        """The blocks and Y of VSV."""
        penalized = self.penalty @ self._low_rank
        mixed = self._multiply_blocks(penalized) + self._low_rank @ (self._low_rank.T @ penalized) / 2
        return self._blocks * self._block_weights.sum(axis=2)[:, None] @ self._blocks, mixed

    def _multiply_blocks(self, columns: Array) -> Array:
        return self._layout.scatter_rows(self._blocks @ self._layout.gather_rows(columns))

    def _project_penalties(self, left: Array, right: Array) -> Array:
        """Return left' S_j right for every j, in shape (m, d, d)."""
        left, right = (self.penalties.apply_functionals(columns.T).T for columns in (left, right))
        pairs = zip(self.weights, self.penalties.supports, strict=True)
        return np.array([left[rows].T * weights[rows] @ right[rows] for weights, rows in pairs])


def invert_penalized_system(
    factorization: PartitionedFactorization, penalties: PenaltySet, smoothing_parameters: Array
) -> PenalizedInverse:
    if isinstance(gram := factorization.schur_complement, BlockSchurComplement):
        return BlockInverse(gram, penalties, smoothing_parameters)
    return DenseInverse(np.asarray(gram)[:-1, :-1], penalties, smoothing_parameters)


def compute_penalty_deficit(gram_diagonal: Array, penalty_diagonal: Array) -> Array:
    """Return what each column's penalty lacks of the minimum."""
    return np.maximum(_MIN_RELATIVE_PENALTY * gram_diagonal - penalty_diagonal, 0)


def factor_positive_definite(matrix: Array) -> Array:
    """Return the upper Cholesky factor, and overwrite `matrix`."""
    if not len(matrix):
        return matrix
    cholesky_factor, has_failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    if has_failed:
        raise IndefiniteSystemError
    return cholesky_factor
