"""Concurvity: the part of a term that other terms can reproduce.

For a term with columns X and coefficients b, let P project on the columns of the other terms. Then

    worst = max_c |PXc|^2 / |Xc|^2,    observed = |PXb|^2 / |Xb|^2,    estimate = |PX|_F^2 / |X|_F^2.

All three depend on the rows only through the unweighted cross-products, so a root of those replaces the model matrix.
As in mgcv, the term ``para`` is the first parametric column alone. Reference: Wood (2017), and mgcv's help page.
"""

import numpy as np
import pandas as pd
from scipy import linalg

from rformula_nl.inference.result import TrainingResult
from rformula_nl.linalg.dense import compute_norms, factor_psd_matrix
from rformula_nl.linalg.gram import accumulate_normal_equations
from rformula_nl.utils.arrays import Array

MEASURES = ["worst", "observed", "estimate"]
# For columns of unit norm, a root of the Gram matrix has errors of about the square root of the machine epsilon.
_RANK_TOLERANCE = 1e-6


class Concurvity:
    """`columns` maps the label of each term to the indices of its columns in `root` (p, p)."""

    def __init__(self, result: TrainingResult) -> None:
        self.model, design = result.model, result.design
        self.root = _compute_gram_root(result)
        self.block_indices = {
            term.label: blocks[0]
            for term, blocks in zip(design.terms, design.term_block_indices, strict=True)
            if term.is_penalized_smooth
        }
        smooths = {label: self.model.find_named_columns([index]) for label, index in self.block_indices.items()}
        parametric = np.setdiff1d(self.model.named_indices, np.concatenate(list(smooths.values())))
        self.columns = ({"para": parametric[:1]} if len(parametric) else {}) | smooths
        self.bases = {label: _orthonormalize(self.root[:, columns]) for label, columns in self.columns.items()}

    def build_full_table(self) -> pd.DataFrame:
        """Return the measures of each term against the rest of the model."""
        measures = {
            label: self._compute_measures(label, _orthonormalize(np.delete(self.root, columns, axis=1)))
            for label, columns in self.columns.items()
        }
        return pd.DataFrame(measures, MEASURES)

    def build_pairwise_tables(self) -> dict[str, pd.DataFrame]:
        """Return for each measure the dependence of the column's term on the row's term."""
        labels = list(self.columns)
        values = np.array([[self._compute_measures(label, basis) for label in labels] for basis in self.bases.values()])
        return {name: pd.DataFrame(values[:, :, index], labels, labels) for index, name in enumerate(MEASURES)}

    def _compute_measures(self, label: str, other_basis: Array) -> list[float]:
        """Return the three measures of a term against the orthonormal columns `other_basis` (p, r)."""
        matrix = self.root[:, self.columns[label]]
        effect = matrix[:, 0] if label == "para" else matrix @ self.model.coefficients[self.columns[label]]
        if label in self.block_indices:  # The Frobenius norm depends on the basis, so it is taken in mgcv's.
            coordinates = self.model.solution.parameterization.blocks[self.block_indices[label]].reference_coordinates
            matrix = matrix if coordinates is None else matrix @ np.linalg.pinv(coordinates)
        cosines = np.linalg.svd(other_basis.T @ self.bases[label], compute_uv=False)
        ratios = [np.sum((other_basis.T @ part) ** 2) / (np.sum(part**2) or np.nan) for part in (effect, matrix)]
        return np.minimum([cosines.max(initial=0.0) ** 2, *ratios], 1.0).tolist()


def _compute_gram_root(result: TrainingResult) -> Array:
    """Return R (p, p) with R'R = X'X. Beside an intercept the columns are centred first, which preserves accuracy."""
    problem, parameterization = result.training.problem, result.model.solution.parameterization
    raw_centres = np.append(problem.column_centres * problem.has_intercept, 0.0)
    raw_gram = accumulate_normal_equations(problem.matrix, None, np.zeros(problem.matrix.row_count), raw_centres)
    root = factor_psd_matrix(parameterization.from_raw_gram(raw_gram)[:-1, :-1]).T
    return root + np.outer(root[:, 0], parameterization.from_raw(raw_centres)[:-1])


def _orthonormalize(matrix: Array) -> Array:
    """Return an orthonormal basis (p, rank) of the columns of `matrix` (p, k)."""
    norms = compute_norms(matrix, axis=0)
    matrix = matrix[:, norms > 0] / norms[norms > 0]
    if not matrix.size:
        return matrix
    q_factor, r_factor, _ = linalg.qr(matrix, mode="economic", pivoting=True)
    return q_factor[:, np.abs(r_factor.diagonal()) > _RANK_TOLERANCE]
