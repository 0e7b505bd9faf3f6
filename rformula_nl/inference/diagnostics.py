"""Residuals, leverages and influence measures, each of shape (n,).

With h the diagonal of the hat matrix, r a residual and phi the dispersion, the standardized residual is
r / sqrt(phi (1 - h)), and Cook's distance is h r_pearson^2 / (phi df_model (1 - h)^2).
Reference: McCullagh and Nelder (1989), section 12.7; Williams (1987).
"""

import numpy as np

from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.estimation.training import TrainingData
from rformula_nl.utils.arrays import EPSILON, Array
from rformula_nl.utils.validation import match_choice_prefix

_UNIT_LEVERAGE_TOLERANCE = 1e4 * EPSILON


def compute_residuals(training: TrainingData, residual_type: str) -> Array:
    residual_type = match_choice_prefix("type", residual_type, ("deviance", "pearson", "working", "response"))
    if residual_type == "working":
        return training.compute_working_residuals()
    family, y, mu, weights = training.problem.family, training.problem.y, training.mu, training.problem.weights
    residuals = y - mu
    if residual_type == "response":
        return residuals
    if residual_type == "pearson":
        residuals /= np.sqrt(family.compute_variance(mu))
    elif not family.is_gaussian:
        residuals = np.copysign(np.sqrt(np.maximum(family.compute_unit_deviances(y, mu), 0)), residuals)
    return residuals if weights is None else np.where(weights > 0, residuals * np.sqrt(weights), 0.0)


def compute_leverages(training: TrainingData) -> Array:
    """Return the diagonal of the hat matrix, w_i (x_i L)(x_i R)' for the influence factors L and R."""
    solution, matrix, weights = (
        training.irls_result.solution,
        training.build_influence_matrix(),
        training.working_weights,
    )
    factors = solution.parameterization.to_raw_factors(*solution.get_influence_factors())
    products = matrix.stack_blocks(lambda rows: matrix.compute_block_products(rows, *factors))
    leverages = np.where(weights > 0, products * weights, 0.0)
    leverages[np.abs(leverages - 1) < _UNIT_LEVERAGE_TOLERANCE] = 1.0
    return leverages


def _compute_leverage_complement(leverages: Array) -> Array:
    """Return 1 - h, or NaN for a row that the model interpolates."""
    return np.where(leverages < 1, 1 - leverages, np.nan)


def compute_standardized_residuals(
    model: FittedModel, training: TrainingData, leverages: Array, residual_type: str = "deviance"
) -> Array:
    residuals = compute_residuals(training, match_choice_prefix("type", residual_type, ("deviance", "pearson")))
    return residuals / np.sqrt(model.dispersion * _compute_leverage_complement(leverages))


def compute_studentized_residuals(model: FittedModel, training: TrainingData, leverages: Array) -> Array:
    """Return each residual standardized by the fit without its row; for a GLM, in Williams' approximation."""
    deviance_residuals, complement = compute_residuals(training, "deviance"), _compute_leverage_complement(leverages)
    squares = deviance_residuals**2 + leverages * compute_residuals(training, "pearson") ** 2 / complement
    residuals = np.copysign(np.sqrt(squares), deviance_residuals)
    if not model.family.estimates_dispersion:
        return residuals
    return residuals / np.sqrt((model.deviance - deviance_residuals**2 / complement) / (model.df_residual - 1))


def compute_cooks_distances(model: FittedModel, training: TrainingData, leverages: Array) -> Array:
    scaled = compute_residuals(training, "pearson") / _compute_leverage_complement(leverages)
    return scaled**2 * leverages / (model.dispersion * model.df_model)
