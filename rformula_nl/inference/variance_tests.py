"""mgcv's test that a fully penalized smooth is zero (Wood 2013b).

The statistic is a quadratic form b'Ab in the smooth's k coefficients. Under the null hypothesis they have a covariance
N, in which other random effects stay random, so it is a sum of chi-squares weighted by the eigenvalues of AN.

For a term whose levels were eliminated, AN is a block diagonal matrix D plus one of low rank. Its eigenvalues are
those of D, with the ones of D on a small Krylov subspace exchanged for those of AN on it. The subspace contains the
null space and follows the low-rank part, so the rank is exact, and the p-value has about four correct digits.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rformula_nl.inference.covariance import Covariance, SandwichCovariance
from rformula_nl.inference.distributions import compute_weighted_chi_square_tail
from rformula_nl.linalg.block_diagonal import BlockLayout, BlockSchurComplement, build_diagonal_blocks
from rformula_nl.linalg.dense import compute_norms, factor_psd_matrix, to_dense
from rformula_nl.linalg.split_matrix import SplitMatrix, check_dense_size
from rformula_nl.utils.arrays import Array

# Up to this many coefficients, all eigenvalues are computed directly.
MAX_DENSE_ORDER = 200
# A wider subspace is costly to extend by its product with D.
_MAX_EXTENDED_WIDTH = 200
# An eigenvalue below this fraction of the largest is rounding error.
_RANK_TOLERANCE = 1e-10


class VarianceComponentTest:
    """Tests the model's `columns` (k,), given its `gram` matrix X'WX (p, p). All is in units of the dispersion."""

    def __init__(self, covariance: Covariance, gram: Array, columns: Array) -> None:
        model, solution = covariance.model, covariance.model.solution
        self._covariance, self._solution, self._gram, self._columns = covariance, solution, gram, columns
        pairs = zip(model.design.terms, model.design.term_block_indices, strict=True)
        random = model.find_named_columns(blocks[0] for term, blocks in pairs if term.is_random_effect)
        is_penalized, self._penalty_diagonal = np.zeros(gram.shape[0], dtype=bool), np.zeros(gram.shape[0])
        is_penalized[solution.penalized_indices] = True
        self._penalty_diagonal[is_penalized], is_penalized[columns] = solution.penalty.diagonal(), False
        self._random, self._variances = random[is_penalized[random]], np.zeros(gram.shape[0])
        self._variances[self._random] = 1 / self._penalty_diagonal[self._random]
        self._is_fixed = model.is_estimable & (self._variances == 0)
        self._is_fixed[columns] = False

    def run(self) -> tuple[float, float, float]:
        """Return the rank, the statistic and the p-value."""
        model, columns, layout = self._covariance.model, self._columns, self._find_layout()
        if layout is None:
            check_dense_size(2 * len(self._variances), len(columns))
            identity = np.eye(len(columns))
            form = self._project_form(identity)
            weights, counts = self._compute_eigenvalues(form, identity), np.ones(len(columns))
            statistic = model.coefficients[columns] @ form @ model.coefficients[columns]
        else:
            weights, counts = self._compute_block_spectrum(layout)
            statistic = self._project_form(model.coefficients[columns, None])[0, 0]
        statistic, is_positive = float(statistic / model.dispersion), weights > weights.max() * _RANK_TOLERANCE
        if not is_positive.any():
            return 0, statistic, 1.0
        weights, counts = weights[is_positive], counts[is_positive]
        return (
            counts.sum(),
            statistic,
            compute_weighted_chi_square_tail(statistic, weights, self._covariance.df, counts),
        )

    def _expand(self, vectors: Array) -> Array:
        """Convert shape (k, j) to (p, j)."""
        expanded = np.zeros((len(self._variances), vectors.shape[1]))
        expanded[self._columns] = vectors
        return expanded

    def _multiply_score_covariance(self, vectors: Array) -> Array:
        """Multiply (p, j) `vectors` by the covariance of X'Wz: X'WX, and the part from other random effects."""
        products = self._gram @ vectors
        return products + self._gram @ (self._variances[:, None] * products) if len(self._random) else products

    def _project_form(self, vectors: Array) -> Array:
        """Return Y'AY for Y = `vectors` (k, j).

        Any quadratic form gives a valid test. This one, which weights rows by their covariance, gives mgcv's numbers.
        """
        indices, fixed = self._solution.penalized_indices, np.flatnonzero(self._is_fixed)
        expanded, rows = self._expand(vectors), self._gram[fixed]
        products, is_penalized = self._multiply_score_covariance(expanded), np.isin(fixed, indices)
        products[indices] += self._solution.penalty @ expanded[indices]
        selection = sparse.csr_array(
            (np.ones(is_penalized.sum()), (is_penalized.nonzero()[0], indices.searchsorted(fixed[is_penalized]))),
            (len(fixed), len(indices)),
        )
        cross_block = rows[:, self._random]
        form = rows[:, fixed] + cross_block * self._variances[self._random] @ cross_block.T
        form = form + selection @ self._solution.penalty @ selection.T
        return vectors.T @ products[self._columns] - products[fixed].T @ _solve(form, products[fixed])

    def _compute_eigenvalues(self, form: Array, vectors: Array) -> Array:
        """Return the eigenvalues of `form` (j, j) times Y'NY, for Y = `vectors` (k, j)."""
        covariance, root = self._covariance, self._solution.covariance_root
        vectors = vectors @ factor_psd_matrix(form)
        solved = root @ (vectors.T @ root[self._columns]).T
        scores = self._gram @ solved
        sampling = solved.T @ scores
        if isinstance(covariance, SandwichCovariance):
            projected = vectors.T @ covariance.sampling_root[self._columns]
            sampling = projected @ projected.T / covariance.model.dispersion
        return np.linalg.eigvalsh(
            sampling + scores[self._random].T * self._variances[self._random] @ scores[self._random]
        )

    def _find_layout(self) -> BlockLayout | None:
        """Return the blocks among the model's columns, if the tested ones are in them and a subspace saves work."""
        gram, indices = self._solution.factorization.schur_complement, self._solution.penalized_indices
        if not (isinstance(gram, BlockSchurComplement) and self._covariance.is_model_based):
            return None
        layout = BlockLayout(indices[gram.layout.indices], gram.layout.mask, len(self._variances))
        is_eliminated = self._columns[0] not in layout.border_indices
        return (
            layout
            if is_eliminated and len(self._columns) > max(MAX_DENSE_ORDER, 4 * len(layout.border_indices))
            else None
        )

    def _compute_block_spectrum(self, layout: BlockLayout) -> tuple[Array, Array]:
        """Return distinct weights and their multiplicities, which are negative for the exchanged ones."""
        blocks, columns = self._build_blocks(layout), self._columns
        eigenvalues, in_tested_space, factors = blocks.diagonalize()
        duals = np.linalg.inv(factors)
        generators, null_vectors = blocks.build_generators(factors, duals)
        basis = np.hstack([null_vectors[in_tested_space], generators[in_tested_space]])
        if basis.shape[1] <= _MAX_EXTENDED_WIDTH:
            basis = np.hstack([basis, eigenvalues[:, None] * basis])
        basis = _orthonormalize(basis)
        stacked = np.zeros((*in_tested_space.shape, basis.shape[1]))
        stacked[in_tested_space] = basis
        form = self._project_form(layout.scatter_rows(_transpose(duals) @ stacked)[columns])
        added = self._compute_eigenvalues(form, layout.scatter_rows(factors @ stacked)[columns])
        removed = np.linalg.eigvalsh(basis.T * eigenvalues @ basis)
        eigenvalues, counts = np.unique(eigenvalues, return_counts=True)
        return np.r_[eigenvalues, added, removed], np.r_[counts, np.ones(len(added)), -np.ones(len(removed))]

    def _build_blocks(self, layout: BlockLayout) -> "_Blocks":
        root, border = self._solution.covariance_root, layout.border_indices
        assert isinstance(root, SplitMatrix)
        return _Blocks(
            gram=layout.gather_blocks(self._gram),
            inverse=layout.gather_blocks(root.sparse_columns @ root.sparse_columns.T),
            border=layout.gather_rows(to_dense(self._gram[border]).T),
            low_rank=layout.gather_rows(root.dense_columns),
            penalties=self._penalty_diagonal[layout.indices],
            variances=self._variances[layout.indices] * layout.mask,
            is_tested=np.isin(layout.indices, self._columns) & layout.mask,
            is_fixed=self._is_fixed[layout.indices] & layout.mask,
            is_unpenalized=self._penalty_diagonal[border] == 0,
        )


class _Blocks(NamedTuple):
    """The blocks (L, b, b) of X'WX and of V, their borders (L, b, d), and properties (L, b) of their columns.

    `is_unpenalized` (d,) describes the columns of the border.
    """

    gram: Array
    inverse: Array
    border: Array
    low_rank: Array
    penalties: Array
    variances: Array
    is_tested: Array
    is_fixed: Array
    is_unpenalized: Array

    @property
    def score_covariance(self) -> Array:
        return self.gram + self.gram * self.variances[:, None] @ self.gram

    def diagonalize(self) -> tuple[Array, Array, Array]:
        """Return the eigenvalues (k,) of D, their mask (L, b), and F such that the blocks of A are FF'.

        F'NF is then diagonal in the blocks.
        """
        form = self.score_covariance + build_diagonal_blocks(self.penalties)
        cross_block = form * self.is_fixed[:, :, None]
        form = form - _transpose(cross_block) @ np.linalg.solve(_restrict_blocks(form, self.is_fixed), cross_block)
        factors = np.linalg.cholesky(_restrict_blocks(form, self.is_tested))
        solved = self.inverse @ (factors * self.is_tested[:, :, None])
        # The other columns get the eigenvalue -1.
        whitened = _transpose(solved) @ self.score_covariance @ solved - build_diagonal_blocks(1.0 * ~self.is_tested)
        eigenvalues, rotations = np.linalg.eigh(whitened)
        in_tested_space = eigenvalues > -0.5
        return eigenvalues[in_tested_space], in_tested_space, factors @ rotations

    def build_generators(self, factors: Array, duals: Array) -> tuple[Array, Array]:
        """Return vectors (L, b, j) for the low-rank part of AN and for its null space. `duals` inverts `factors`."""
        generators = [duals @ self.border, _transpose(factors) @ self.inverse @ self.score_covariance @ self.low_rank]
        if not self.is_tested.all():
            generators.append(_transpose(factors) @ self.low_rank)
        # If the tested columns span an unpenalized one with coefficients u, N times Su is zero.
        tested_gram = self.gram * (self.is_tested[:, :, None] & self.is_tested[:, None])
        coefficients = np.linalg.pinv(tested_gram, 1e-13, hermitian=True) @ self.border[:, :, self.is_unpenalized]
        return np.concatenate(generators, axis=2), duals @ (self.penalties[:, :, None] * coefficients)


def _transpose(blocks: Array) -> Array:
    return blocks.swapaxes(1, 2)


def _solve(matrix: Array, right: Array) -> Array:
    if not sparse.issparse(matrix) or not len(right):
        return np.linalg.solve(matrix, right) if len(right) else right
    from scipy.sparse.linalg import splu  # noqa: PLC0415 - slow to import

    return splu(sparse.csc_array(matrix), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0).solve(right)


def _restrict_blocks(blocks: Array, mask: Array) -> Array:
    """Replace the rows and columns of `blocks` (L, b, b) outside `mask` (L, b) by those of the identity."""
    return blocks * (mask[:, :, None] & mask[:, None]) + build_diagonal_blocks(1.0 * ~mask)


def _orthonormalize(columns: Array) -> Array:
    """Return an orthonormal basis of the well-determined part of the span. A second pass removes the first's error."""
    columns = columns / (compute_norms(columns, axis=0) + 1e-300)
    for _ in range(2):
        eigenvalues, eigenvectors = np.linalg.eigh(columns.T @ columns)
        is_determined = eigenvalues > 1e-13 * eigenvalues[-1]
        columns = columns @ (eigenvectors[:, is_determined] / np.sqrt(eigenvalues[is_determined]))
    return columns
