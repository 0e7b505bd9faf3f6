"""Smoothing parameters as variance components: a penalty lambda S is a normal prior with scale sigma^2 = phi / lambda.

Under REML or ML, the inverse Hessian of the criterion in (log lambda, log phi) gives Wald intervals for log sigma. With
penalized deviance Dp, its entries that involve phi are

    d2 / d log lambda_j d log phi = -lambda_j beta'S_j beta / (2 phi gamma),
    d2 / d log phi^2 = (Dp / (2 phi) - d2 l_sat / d log phi^2) / gamma.

Reference: Wood (2017), sections 5.8 and 6.2.
"""

import math

import numpy as np
import pandas as pd

from rformula_nl.inference.bands import compute_critical_value
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.smoothing_parameters import find_parameter_penalties
from rformula_nl.solvers.criteria import get_criterion_class
from rformula_nl.solvers.linearization import compute_criterion_hessian
from rformula_nl.terms.smoothing_parameters import SmoothPenalty
from rformula_nl.utils.arrays import Array

_LOG_DISPERSION_STEP = 1e-2
# The criterion is flat in a component that tends to zero, and rounding error can make its curvature negative.
_MIN_CURVATURE = 1e-10


def estimate_variance_components(result: TrainingResult, level: float) -> pd.DataFrame:
    """Return ``std.dev`` for each estimated smoothing parameter, or each fixed one if none is estimated."""
    model, solution = result.model, result.model.solution
    multiplier, is_estimated = compute_critical_value(level, math.inf), solution.parameterization.is_estimated
    has_intervals = is_estimated.any() and get_criterion_class(model.method, model.family).is_likelihood
    has_scale_row, dispersion = has_intervals and model.family.estimates_dispersion, model.dispersion
    if has_scale_row:
        criterion, fit = result.training.final_criterion
        dispersion = criterion.estimate_dispersion(fit) or dispersion
    labels, variances = [], []
    for index, penalty in enumerate(find_parameter_penalties(solution)):
        if isinstance(penalty, SmoothPenalty) and (is_estimated[index] or not is_estimated.any()):
            labels.append(penalty.label)
            variances.append(dispersion * penalty.norm / solution.smoothing_parameters[index])
    deviations = np.sqrt(variances + [dispersion] * int(has_scale_row))
    table = pd.DataFrame({"std.dev": deviations}, labels + ["scale"] * int(has_scale_row))
    if has_intervals:
        half_widths = multiplier * _compute_log_errors(result, dispersion)
        with np.errstate(over="ignore"):
            table["lower"], table["upper"] = deviations * np.exp(-half_widths), deviations * np.exp(half_widths)
    return table


def _compute_log_errors(result: TrainingResult, dispersion: float) -> Array:
    """Return the standard error of log sigma for each estimated parameter, followed by that of any log sqrt(phi)."""
    training = result.training
    hessian = compute_criterion_hessian(training.problem, result.model.solution, training.irls_result.eta)
    jacobian = -np.eye(len(hessian)) / 2
    if result.model.family.estimates_dispersion:
        mixed, curvature = _differentiate_in_dispersion(result, dispersion)
        if training.problem.dispersion is None:  # The criterion has phi profiled out, which leaves a Schur complement.
            hessian = hessian + np.outer(mixed, mixed) / curvature
        hessian = np.block([[hessian, mixed[:, None]], [mixed, curvature]])
        jacobian = np.column_stack([np.vstack([jacobian, np.zeros(len(mixed))]), np.full(len(hessian), 0.5)])
    curvatures, axes = np.linalg.eigh(hessian)
    return np.sqrt((jacobian @ axes) ** 2 @ (1 / np.maximum(curvatures, _MIN_CURVATURE)))


def _differentiate_in_dispersion(result: TrainingResult, dispersion: float) -> tuple[Array, float]:
    """Return the mixed derivatives (m,) and the second derivative of the criterion in log phi."""
    model, problem, solution = result.model, result.training.problem, result.model.solution
    penalties, gamma = solution.parameterization.penalties, problem.options.gamma
    squares = penalties.apply_functionals(model.coefficients[solution.penalized_indices]) ** 2
    penalty_values = solution.smoothing_parameters * (penalties.weights @ squares)
    saturated = [
        model.family.compute_saturated_log_likelihood(problem.observed_weights, problem.observed_y, value)
        for value in dispersion * np.exp(_LOG_DISPERSION_STEP * np.array([-1, 0, 1]))
    ]
    saturated_curvature = np.diff(saturated, 2)[0] / _LOG_DISPERSION_STEP**2
    curvature = (model.deviance + penalty_values.sum()) / (2 * dispersion) - saturated_curvature
    return -penalty_values[solution.parameterization.is_estimated] / (2 * dispersion * gamma), curvature / gamma
