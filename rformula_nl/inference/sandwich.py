"""Estimate a sandwich covariance, B (sum_g u_g u_g') B'.

B maps X'Wz to the coefficients. The score u_g of cluster g is the sum over its rows of x_i times the working weight
times the working residual; without clusters, each row is one. HC2 and HC3 first multiply a cluster's residuals by
(I - H_gg)^-1/2 or (I - H_gg)^-1, for its block H_gg of the hat matrix.
Reference: MacKinnon and White (1985); Zeileis, Koll and Graham (2020).
"""

import math

import numpy as np
from scipy import sparse

from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.estimation.spec import SANDWICH_KINDS
from rformula_nl.estimation.training import TrainingData
from rformula_nl.exceptions import DataError
from rformula_nl.inference.covariance import SandwichCovariance
from rformula_nl.inference.diagnostics import compute_leverages
from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.linalg.dense import factor_by_pivoting
from rformula_nl.linalg.split_matrix import Root, check_dense_size, compute_gram, multiply_sparse
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_choice

# For each kind of sandwich, the power of I - H that divides the residuals.
_LEVERAGE_POWERS = dict(zip(SANDWICH_KINDS, (0.0, 0.0, 0.5, 1.0), strict=True))
# An eigenvalue of I - H_gg, or a relative pivot of the scores' Gram matrix, below this is rounding error.
_RANK_TOLERANCE = 1e-10


def estimate_sandwich_covariance(model: FittedModel, training: TrainingData, kind: str | None) -> SandwichCovariance:
    """Use the training data's clusters, if any. The default `kind` is that of R's ``vcovCL``."""
    kind = kind or ("HC1" if model.conventions.is_least_squares_report else "HC0")
    validate_choice("cov", kind, (None, *SANDWICH_KINDS))
    left, right = model.solution.get_influence_factors()
    check_dense_size(*left.shape)
    raw_right, weights = model.solution.parameterization.to_raw(right), training.working_weights
    scores = weights * np.where(weights > 0, training.compute_working_residuals(), 0.0)
    if training.frame.clusters is None:
        gram = _accumulate_row_scores(
            training.build_influence_matrix(), raw_right, _adjust_row_scores(scores, model, training, kind)
        )
        return SandwichCovariance(model, kind, left @ factor_by_pivoting(gram, 0.0))
    root, cluster_count = _factor_cluster_scores(model, training, raw_right, scores, kind)
    return SandwichCovariance(model, kind, left @ root, cluster_count)


def _adjust_row_scores(scores: Array, model: FittedModel, training: TrainingData, kind: str) -> Array:
    if kind == "HC1":
        scores = scores * np.sqrt(np.divide(model.observation_count, model.df_residual))
    if power := _LEVERAGE_POWERS[kind]:
        scores = scores / (1 - compute_leverages(training)) ** power
    if not np.isfinite(scores).all():
        raise DataError(f"cov={kind!r} is undefined, since a row has leverage 1 and so no residual. Use HC0.")
    return scores


def _accumulate_row_scores(matrix: BlockMatrix, root: Root, scores: Array) -> Array:
    """Return the Gram matrix (k, k) of the rows of `matrix` @ `root` times `scores` (n,)."""

    def compute_block_gram(rows: slice) -> Array:
        contributions = matrix.multiply_block(rows, root) * scores[rows, None]
        return compute_gram(contributions)

    return sum(matrix.map_blocks(compute_block_gram), np.zeros((1, 1)))


def _factor_cluster_scores(
    model: FittedModel, training: TrainingData, root: Root, scores: Array, kind: str
) -> tuple[Array, int]:
    """Return a root (k, rank) of sum_g u_g u_g', in the columns times `root` (p, k), and the number of clusters."""
    clusters, power = training.frame.clusters, _LEVERAGE_POWERS[kind]
    assert clusters is not None
    count = int(np.count_nonzero(np.bincount(training.problem.select_observed(clusters)[0])))
    if count < 2:
        raise DataError("cluster has one value in the rows that are fitted, but it needs at least two.")
    if model.df_residual <= 0:
        raise DataError("cluster needs residuals, but the model has as many coefficients as rows.")
    sums = _sum_by_cluster(training.build_influence_matrix(), root, scores, clusters)
    if power:
        _adjust_cluster_scores(sums, training, root, kind)
    else:
        inflation = (model.observation_count - 1) / model.df_residual if kind == "HC1" else 1.0
        sums *= math.sqrt(count / (count - 1) * inflation)
    # Unadjusted scores sum to zero. An exact rank makes a joint test of too many coefficients NaN and not huge.
    max_rank = count if power or model.is_penalized else count - 1
    return factor_by_pivoting(sums.T @ sums, _RANK_TOLERANCE)[:, :max_rank], count


def _sum_by_cluster(matrix: BlockMatrix, root: Root, scores: Array, clusters: Array) -> Array:
    """Return u_g for each cluster, in shape (clusters, k)."""

    def sum_block(rows: slice) -> tuple[Array, Array]:
        codes, inverse = np.unique(clusters[rows], return_inverse=True)
        membership = sparse.csc_array((scores[rows], inverse, np.arange(len(inverse) + 1)))
        return codes, multiply_sparse(membership, matrix.multiply_block(rows, root))

    sums = np.zeros((clusters.max() + 1, root.shape[1]))
    for codes, block_sums in matrix.map_blocks(sum_block):
        sums[codes] += block_sums
    return sums


def _adjust_cluster_scores(sums: Array, training: TrainingData, root: Root, kind: str) -> None:
    """With Z = W^1/2 X `root` on a cluster's rows, Z' (I - ZZ')^-power = (I - Z'Z)^-power Z'."""
    problem, clusters = training.problem, training.frame.clusters
    assert clusters is not None
    if problem.instruments:
        raise DataError(f"cov={kind!r} with cluster= is not available beside lo(). Use HC0 or HC1.")
    root_weights, order = np.sqrt(training.working_weights), np.argsort(clusters, kind="stable")
    for code, rows in enumerate(np.split(order, np.cumsum(np.bincount(clusters))[:-1])):
        gram = _accumulate_row_scores(problem.matrix.select_rows(rows), root, root_weights[rows])
        eigenvalues, eigenvectors = np.linalg.eigh(np.eye(len(gram)) - gram)
        if eigenvalues[0] < _RANK_TOLERANCE:
            raise DataError(f"cov={kind!r} is undefined, since one cluster alone determines a coefficient. Use HC1.")
        sums[code] = eigenvectors @ (sums[code] @ eigenvectors / eigenvalues ** _LEVERAGE_POWERS[kind])
