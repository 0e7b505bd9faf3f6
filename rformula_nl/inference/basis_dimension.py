"""The check of each smooth's basis dimension: is there pattern left in the deviance residuals r?

    k-index = mean (r_i - r_j)^2 / (2 mean r^2),

over pairs (i, j) that are neighbours in the smooth's variables. The p-value is the fraction of permutations of r that
give a smaller index. Reference: Wood (2017), section 5.9.
"""

import numpy as np
import pandas as pd

from rformula_nl.inference.diagnostics import compute_residuals
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.smooth_margins import get_smooth_margins
from rformula_nl.terms.base import Term, build_block_matrix
from rformula_nl.utils.arrays import Array

# These reproduce mgcv's index for several variables. The step is a fraction of a variable's range.
_NEIGHBOUR_COUNT, _RELATIVE_STEP = 3, 1e-3


def check_basis_dimensions(
    result: TrainingResult, subsample: int, permutation_count: int, generator: np.random.Generator
) -> pd.DataFrame:
    """Return ``k'``, ``edf``, ``k-index`` and ``p-value`` for each penalized smooth."""
    design, residuals = result.design, compute_residuals(result.training, "deviance")
    rows = generator.choice(len(residuals), subsample, replace=False) if len(residuals) > subsample else slice(None)
    residuals, arrays = residuals[rows], [array[rows] for array in result.inputs.arrays]
    table = {}
    for term, (block_index, *_) in zip(design.terms, design.term_block_indices, strict=True):
        if not term.is_penalized_smooth:
            continue
        statistics = (np.nan, np.nan)
        if (points := _build_coordinates(result, term, block_index, arrays)) is not None:
            statistics = _test_neighbours(residuals, _find_neighbours(points), permutation_count, generator)
        table[term.label] = (len(term.blocks[0].names), result.model.solution.block_df[block_index], *statistics)
    return pd.DataFrame(list(table.values()), list(table), ["k'", "edf", "k-index", "p-value"])


def _build_coordinates(result: TrainingResult, term: Term, block_index: int, arrays: list[Array]) -> Array | None:
    """Return the points (n, d) among which neighbours are found, or None for a smooth of a factor.

    A tensor product has no common unit, so each variable is scaled by the term's mean absolute slope over its range.
    """
    margins = get_smooth_margins(term)
    input_indices = [index for margin in margins for index in margin.input_indices]
    if any(result.design.basis_inputs[index].levels is not None for index in input_indices):
        return None
    points = np.column_stack([arrays[index] for index in input_indices])
    if len(margins) == 1:
        return points
    coefficients = result.model.raw_coefficients[result.raw_column_slices[block_index]]

    def evaluate_effect(shifted_index: int, shift: float) -> Array:
        shifted = [array + shift if index == shifted_index else array for index, array in enumerate(arrays)]
        return build_block_matrix([term.blocks[0].margins], shifted, len(points)).multiply_coefficients(coefficients)

    effect, ranges = evaluate_effect(-1, 0.0), np.ptp(points, axis=0)
    ranges[ranges == 0] = 1.0
    pairs = zip(input_indices, _RELATIVE_STEP * ranges, strict=True)
    slopes = np.array([np.abs(evaluate_effect(index, step) - effect).mean() / step for index, step in pairs])
    return points * (slopes if slopes.any() else 1.0) / ranges


def _find_neighbours(points: Array) -> tuple[Array, Array]:
    """Return the row indices of each pair: successive values of one variable, or nearest neighbours in several."""
    from scipy.spatial import KDTree  # noqa: PLC0415 - slow to import

    if points.shape[1] == 1:
        order = np.argsort(points[:, 0], kind="stable")
        return order[:-1], order[1:]
    count = min(_NEIGHBOUR_COUNT, len(points) - 1)
    neighbours = KDTree(points).query(points, count + 1)[1]
    is_other = neighbours != np.arange(len(points))[:, None]
    is_other[is_other.all(axis=1), -1] = False  # Among tied points, a row need not be its own nearest neighbour.
    return np.repeat(np.arange(len(points)), count), neighbours[is_other]


def _test_neighbours(
    residuals: Array, pairs: tuple[Array, Array], permutation_count: int, generator: np.random.Generator
) -> tuple[float, float]:
    """Return the k-index and its p-value."""

    def estimate_variance(values: Array) -> float:
        differences = values[pairs[0]] - values[pairs[1]]
        return float(differences @ differences) / (2 * len(differences))

    if not (mean_square := float(np.mean(residuals**2))):
        return np.nan, np.nan
    observed = estimate_variance(residuals)
    smaller_count = sum(
        estimate_variance(generator.permutation(residuals)) < observed for _ in range(permutation_count)
    )
    return observed / mean_square, smaller_count / permutation_count
