"""Degrees of freedom, information criteria and the smoothness score of a fit.

With V = (X'WX + S)^-1 and F = V X'WX, the edf is tr(F) and the reference df is tr(2F - FF). Under REML the
covariance is corrected for the uncertain log smoothing parameters rho, whose covariance is V_rho:

    V_c = V + J V_rho J' / phi + sum_kl V_rho[k, l] (dL / d rho_k) (dL / d rho_l)',

where J = d beta / d rho and V = LL' with L upper triangular. The first V_rho is the inverse Hessian of REML, and the
second adds a weak prior to that Hessian. AIC's parameter count is min(tr(V_c X'WX), tr(2F - FF)).
Reference: Wood, Pya and Safken (2016), sections 4 and 5.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.estimation.training import TrainingData
from rformula_nl.linalg.split_matrix import Root
from rformula_nl.solvers.criteria import get_criterion_class
from rformula_nl.solvers.linearization import compute_criterion_hessian, solve_working_model
from rformula_nl.solvers.solution import Solution
from rformula_nl.solvers.working_model import linearize_at_eta
from rformula_nl.utils.arrays import Array

if TYPE_CHECKING:
    from rformula_nl.inference.result import TrainingResult

# mgcv's values result if the second-order term has a prior of this precision on each of rho.
_RHO_PRIOR_PRECISION = 0.1
# The second-order term takes cubic time, so larger models omit it, as mgcv's bam always does.
MAX_SECOND_ORDER_COLUMNS = 2500


def compute_reference_df(solution: Solution) -> Array:
    """Return tr(2F - FF) over each block of columns."""
    excess = solution.shrinkage - solution.compute_shrinkage(2)
    return solution.block_df + [
        excess[solution.parameterization.get_penalized_slice(g)].sum() for g in range(solution.block_count)
    ]


def compute_corrected_df(result: "TrainingResult") -> float:
    """Return the degrees of freedom of the mean in AIC's parameter count."""
    model = result.model
    if not (
        model.solution.parameterization.is_estimated.any()
        and get_criterion_class(model.method, model.family).is_likelihood
    ):
        return model.df_model
    excess = model.solution.compute_gram_trace(compute_covariance_correction(model, result.training))
    return float(min(model.df_model + excess, compute_reference_df(model.solution).sum()))


def compute_covariance_correction(model: FittedModel, training: TrainingData) -> Array:
    """Return C (p, k) such that V_c = V + CC'."""
    solution, is_estimated = model.solution, model.solution.parameterization.is_estimated
    curvatures, axes = np.linalg.eigh(compute_criterion_hessian(training.problem, solution, training.irls_result.eta))
    directions = np.zeros((len(curvatures), len(is_estimated)))
    directions[:, is_estimated] = axes.T
    penalties, indices = solution.parameterization.penalties, solution.penalized_indices
    changes, is_positive = directions * solution.smoothing_parameters, curvatures > 0
    gradients = np.zeros((is_positive.sum(), len(model.coefficients)))
    functionals = penalties.apply_functionals(model.coefficients[indices])
    gradients[:, indices] = penalties.apply_transpose(changes[is_positive] @ penalties.weights * functionals)
    observed_root = _compute_observed_root(model, training)
    columns = [observed_root @ (gradients @ observed_root).T / np.sqrt(curvatures[is_positive] * model.dispersion)]
    if model.conventions.has_second_order_correction and len(model.coefficients) <= MAX_SECOND_ORDER_COLUMNS:
        factor = _compute_triangular_factor(model)
        rows = penalties.apply_functionals(factor[indices].T)
        for curvature, change in zip(curvatures.tolist(), changes, strict=True):
            # dL = -L U, where U is the upper triangle of L' dS L with its diagonal halved.
            triangle = np.triu(rows * (change @ penalties.weights) @ rows.T)
            triangle.flat[:: len(triangle) + 1] /= 2
            columns.append(factor @ triangle / np.sqrt(max(curvature, 0) + _RHO_PRIOR_PRECISION))
    return np.hstack(columns)


def _compute_observed_root(model: FittedModel, training: TrainingData) -> Root:
    """Return a root (p, rank) of V under the observed information, on which d beta / d rho depends."""
    if model.family.is_canonical or model.family.is_linear:
        return model.solution.covariance_root
    working = linearize_at_eta(training.problem, training.eta, use_observed_information=True)
    return solve_working_model(training.problem, working, model.solution.smoothing_parameters).covariance_root


def _compute_triangular_factor(model: FittedModel) -> Array:
    """Return the root L (p, rank) of V that is upper triangular in mgcv's coefficients."""
    root, parameterization = np.asarray(model.solution.covariance_root), model.solution.parameterization
    reference = root.copy()
    for block, rows in zip(parameterization.blocks, parameterization.column_slices, strict=True):
        if block.reference_coordinates is not None:
            reference[rows] = block.reference_coordinates @ root[rows]
    return root @ linalg.rq(reference[model.is_estimable], mode="economic")[1].T


def compute_information_criterion(result: "TrainingResult", penalty_per_parameter: float = 2.0) -> float:
    """Return AIC, or BIC for a `penalty_per_parameter` of log(n)."""
    family = result.model.family
    parameter_count = result.corrected_df + family.free_parameter_count + (family.has_dispersion and family.scale <= 0)
    return -2 * result.log_likelihood + penalty_per_parameter * parameter_count


def compute_test_df(result: "TrainingResult") -> float:
    """Return the degrees of freedom by which models are compared."""
    model = result.model
    if not (model.conventions.uses_posterior_tests and model.is_penalized):
        return model.df_model
    return float(compute_reference_df(model.solution).sum()) + compute_corrected_df(result) - model.df_model


def compute_smoothness_score(training: TrainingData) -> tuple[str, float]:
    """Return the label and the value of the smoothness criterion, as mgcv prints them."""
    criterion, fit = training.final_criterion
    return criterion.label, criterion.compute_score(fit)
