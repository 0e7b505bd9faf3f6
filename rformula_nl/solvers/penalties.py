"""The quadratic penalties of a model, over its q penalized columns.

The total penalty is S = sum_j lambda_j S_j, which is positive definite. All m penalties are held as weights
on one set of r linear functionals of the coefficients, the columns of U (q, r):

    S_j = U diag(weights[j]) U'.

Every trace in Wood (2017), section 6.5, is then a product of small matrices, with no loop over pairs of
penalties. Where each S_j is diagonal, U is the identity and is not stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from rformula_nl.linalg.block_matrix import build_consecutive_slices
from rformula_nl.solvers.jet import Jet
from rformula_nl.utils.arrays import Array

# Eigenvalues of a dense penalty below this fraction of the largest are rounding error.
PENALTY_RANK_TOLERANCE = 1e-13
# Above this many penalized columns, U is stored as a sparse matrix.
MAX_DENSE_FUNCTIONALS = 200


@dataclass(frozen=True, eq=False)
class Penalty:
    """A penalty on a block of k columns: `matrix` is its diagonal (k,) or a symmetric matrix (k, k).

    A `smoothing_parameter` of None is estimated. Penalties with the same `parameter_id` share the first one's.
    """

    matrix: Array
    smoothing_parameter: float | None = None
    parameter_id: str | None = None


@dataclass(frozen=True, eq=False)
class PenaltySet:
    """`weights` has shape (m, r). `functionals` is U, dense or sparse, or None for the identity.

    A set that was joined from several keeps them as `parts`: one for each block of columns, with all m rows.
    """

    weights: Array
    functionals: Any = None
    parts: tuple["PenaltySet", ...] = ()

    @cached_property
    def supports(self) -> list[slice]:
        """For each penalty, a range of functionals outside which its weights are zero."""
        return [slice(indices[0], indices[-1] + 1) for indices in map(np.flatnonzero, self.weights)]

    @cached_property
    def diagonals(self) -> Array:
        """The diagonal of each penalty, in shape (m, q)."""
        return self.weights if self.functionals is None else self.weights @ self.functionals.T**2

    def apply_functionals(self, rows: Array) -> Array:
        """Return rows @ U, from shape (..., q) to (..., r)."""
        return rows if self.functionals is None else rows @ self.functionals

    def apply_transpose(self, rows: Array) -> Array:
        """Return rows @ U', from shape (..., r) to (..., q)."""
        return rows if self.functionals is None else rows @ self.functionals.T

    def transform_covariance(self, matrix: Array) -> Array:
        """Return U' matrix U, from shape (q, q) to (r, r)."""
        return self.apply_functionals(self.apply_functionals(matrix).T)

    def build_matrix(self, smoothing_parameters: Array) -> Array:
        """Return S, of shape (q, q)."""
        return self.build_submatrix(smoothing_parameters, slice(None))

    def build_submatrix(self, smoothing_parameters: Array, indices: Array | slice) -> Array:
        """Return the rows and columns `indices` of S."""
        total = smoothing_parameters @ self.weights
        if self.functionals is None:
            return np.diag(total[indices])
        rows = self.functionals[indices]
        return (rows * total @ rows.T).toarray() if sparse.issparse(rows) else rows * total @ rows.T

    def build_sparse_matrix(self, smoothing_parameters: Array) -> Any:
        diagonal = sparse.diags_array(smoothing_parameters @ self.weights, format="csr")
        if self.functionals is None:
            return diagonal
        return sparse.csr_array(self.functionals @ diagonal @ self.functionals.T)

    def build_root(self, index: int) -> Array:
        """Return B of shape (q, rank) such that BB' is penalty `index`."""
        (indices,) = self.weights[index].nonzero()
        rows = np.zeros((len(indices), self.weights.shape[1]))
        rows[np.arange(len(indices)), indices] = np.sqrt(self.weights[index, indices])
        return self.apply_transpose(rows).T

    def compute_log_determinant(self, smoothing_parameters: Array) -> Jet:
        """Return log|S| and its derivatives in the log smoothing parameters."""
        if self.parts:
            first, *others = (part.compute_log_determinant(smoothing_parameters) for part in self.parts)
            return sum(others, first)
        total = smoothing_parameters @ self.weights
        fractions = smoothing_parameters[:, None] * self.weights / total
        if self.functionals is None:
            gradient = fractions.sum(axis=1)
            return Jet(np.log(total).sum(), gradient, np.diag(gradient) - fractions @ fractions.T)
        # With sorted rows and column pivoting, QR is accurate however unequal the smoothing parameters are.
        order = np.argsort(-total)
        q_factor, r_factor, _ = linalg.qr((self.functionals * np.sqrt(total)).T[order], mode="economic", pivoting=True)
        projection, fractions = q_factor @ q_factor.T, fractions[:, order]
        gradient = fractions @ projection.diagonal()
        hessian = np.diag(gradient) - fractions @ projection**2 @ fractions.T
        return Jet(2 * np.log(np.abs(r_factor.diagonal())).sum(), gradient, hessian)


_NO_PENALTIES = PenaltySet(np.empty((0, 0)))


def decompose_penalties(matrices: Array) -> PenaltySet:
    """Convert a block's penalties, given as diagonals (m, k) or as symmetric matrices (m, k, k)."""
    if matrices.ndim == 2:
        return PenaltySet(matrices)
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    is_positive = eigenvalues > PENALTY_RANK_TOLERANCE * eigenvalues[:, -1:]
    functionals = eigenvectors.swapaxes(1, 2)[is_positive].T
    return PenaltySet(linalg.block_diag(*eigenvalues)[:, is_positive.ravel()], functionals)


def _list_parameter_keys(penalties: Sequence[Penalty]) -> list[str | int]:
    return [index if penalty.parameter_id is None else penalty.parameter_id for index, penalty in enumerate(penalties)]


def select_parameter_penalties(penalties: Sequence[Penalty]) -> list[Penalty]:
    """Return the first of the `penalties` that each smoothing parameter multiplies."""
    keys = _list_parameter_keys(penalties)
    return [penalties[keys.index(key)] for key in dict.fromkeys(keys)]


def join_penalties(blocks: Sequence[PenaltySet], penalties: Sequence[Penalty]) -> tuple[PenaltySet, list[float | None]]:
    """Join the `penalties` of consecutive `blocks` of columns, and sum those that share a smoothing parameter.

    Also return each parameter's fixed value, or None.
    """
    if not blocks:
        return _NO_PENALTIES, []
    keys = _list_parameter_keys(penalties)
    distinct_keys, key_iterator = list(dict.fromkeys(keys)), iter(keys)
    slices = build_consecutive_slices([block.weights.shape[1] for block in blocks])
    weights = np.zeros((len(distinct_keys), slices[-1].stop))
    for block, columns in zip(blocks, slices, strict=True):
        for row in block.weights:
            weights[distinct_keys.index(next(key_iterator)), columns] += row
    values = [penalty.smoothing_parameter for penalty in select_parameter_penalties(penalties)]
    if all(block.functionals is None for block in blocks):
        return PenaltySet(weights), values
    parts = tuple(PenaltySet(weights[:, own], block.functionals) for block, own in zip(blocks, slices, strict=True))
    is_sparse = weights.shape[1] > MAX_DENSE_FUNCTIONALS
    build_identity = sparse.eye_array if is_sparse else np.eye
    factors = [
        build_identity(part.weights.shape[1]) if part.functionals is None else part.functionals for part in parts
    ]
    functionals = sparse.csr_array(sparse.block_diag(factors)) if is_sparse else linalg.block_diag(*factors)
    return PenaltySet(weights, functionals, parts), values
