"""Tests of smoothed fits against a sandwich covariance V = QQ' of the coefficients b.

Smoothing leaves V nearly singular, so a Wald statistic would be dominated by noise. The statistic is instead the
sum of squares b'Gb of the fitted effect, with G the centred, weighted Gram matrix of its columns. Under the null
hypothesis it is a sum of chi-squares weighted by the eigenvalues of Q'GQ (Imhof 1961). The reported F value is
b'Gb / trace(GV), whose expectation is then 1.
"""

from collections.abc import Iterable

import numpy as np

from rformula_nl.inference.covariance import Covariance, SandwichCovariance
from rformula_nl.inference.distributions import compute_weighted_chi_square_tail
from rformula_nl.inference.result import TrainingResult
from rformula_nl.utils.arrays import EPSILON, Array


def compute_effect_test(result: TrainingResult, block_indices: Iterable[int]) -> tuple[float, float]:
    """Return F and the p-value for the joint effect of some blocks of columns."""
    solution, matrix, weights = result.model.solution, result.training.problem.matrix, result.training.working_weights
    assert isinstance(result.covariance, SandwichCovariance)
    columns = np.column_stack([result.model.coefficients, result.covariance.sampling_root])
    selected = np.zeros_like(columns)
    for rows in (solution.parameterization.column_slices[index] for index in block_indices):
        selected[rows] = columns[rows]
    raw = solution.to_raw(selected)
    means = matrix.multiply_transposed(weights) @ raw / weights.sum() if result.design.has_intercept else 0.0

    def compute_block_gram(rows: slice) -> Array:
        effects = (matrix.multiply_block(rows, raw) - means) * np.sqrt(weights[rows, None])
        return effects.T @ effects

    gram = sum(matrix.map_blocks(compute_block_gram), np.zeros((1, 1)))
    eigenvalues = np.linalg.eigvalsh(gram[1:, 1:])
    eigenvalues = eigenvalues[eigenvalues > eigenvalues[-1] * EPSILON**0.8]
    if not len(eigenvalues):
        return np.nan, np.nan
    ratio = float(gram[0, 0] / eigenvalues.sum())
    return ratio, compute_weighted_chi_square_tail(ratio, eigenvalues / eigenvalues.sum(), result.covariance.df)


def compute_sequential_ratios(covariance: Covariance, ranks: Array) -> Array:
    """Return Wald's F for the orthogonal effects of each term, given the terms' `ranks`."""
    solution = covariance.model.solution
    factorization, effects = solution.factorization, solution.ordered_effects
    root = np.asarray(covariance.coefficient_root[factorization.independent_indices])
    effect_root = factorization.order_effects(factorization.r11 @ root)
    stops, ratios = len(effect_root) - ranks.sum() + np.cumsum(ranks), np.full(len(ranks), np.nan)
    for index, stop in enumerate(stops):
        rows = slice(int(stop - ranks[index]), int(stop))
        standardized, _, rank, _ = np.linalg.lstsq(effect_root[rows], effects[rows], rcond=None)
        ratios[index] = standardized @ standardized / rank if rank == ranks[index] else np.nan
    return ratios
