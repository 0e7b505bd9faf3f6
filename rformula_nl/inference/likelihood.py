"""The log-likelihood of a fit, and the deviance of its null model."""

import math

import numpy as np

from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.estimation.training import TrainingData
from rformula_nl.solvers.criteria import get_criterion_class
from rformula_nl.solvers.family_parameters import FamilyObjective
from rformula_nl.solvers.irls import solve_problem


def has_mean_in_null_model(model: FittedModel) -> bool:
    """Without an intercept mgcv still compares with the mean response, except in a linear model by GCV."""
    if model.design.has_intercept:
        return True
    is_linear_gcv = model.family.is_linear and not get_criterion_class(model.method, model.family).is_likelihood
    return model.conventions.compares_with_mean and not is_linear_gcv


def compute_null_deviance(model: FittedModel, training: TrainingData) -> float:
    problem, family, has_mean = training.problem, model.family, has_mean_in_null_model(model)
    needs_fit = (problem.offset is not None or not family.is_exponential) and not family.has_mean_as_null_fit
    if needs_fit and has_mean == problem.has_intercept:
        result = solve_problem(problem.select_blocks([0] if has_mean else []))
        return result.deviance if result.has_minimal_deviance else math.nan
    weights, y = problem.observed_weights, problem.observed_y
    if has_mean:
        mean = np.array([y.mean() if problem.weights is None else weights @ y / weights.sum()])
    else:
        mean = family.link.compute_mean(np.zeros(1))
    return float((family.compute_unit_deviances(y, mean) * weights).sum())


def compute_theta_standard_error(training: TrainingData) -> float:
    """Use the observed information at the fitted means. The free parameter must be log(theta)."""
    problem = training.problem
    point = problem.family.get_free_parameters()
    information = FamilyObjective(problem, training.eta, 0.0, 0, None).differentiate(point).hessian[0, 0]
    return float(np.exp(point[0]) / np.sqrt(information))


def compute_log_likelihood(model: FittedModel, training: TrainingData) -> float:
    problem, family, trials = training.problem, model.family, training.response.trials
    if family.is_gaussian and family.scale > 0:
        saturated = family.compute_saturated_log_likelihood(problem.observed_weights, problem.observed_y, family.scale)
        return saturated - model.deviance / (2 * family.scale)
    # A Gaussian likelihood depends on the means only through the deviance.
    weights, y = problem.observed_weights, problem.observed_y
    mu = y if family.is_gaussian else problem.select_observed(training.mu)[0]
    trials = np.ones(1) if trials is None else problem.select_observed(trials)[0]
    dispersion = family.estimate_likelihood_dispersion(weights, model.deviance)
    if problem.dispersion or family.scale > 0:
        dispersion = problem.dispersion or family.scale
    elif model.conventions.uses_fitted_dispersion and family.has_dispersion and not family.is_gaussian:
        criterion, fit = training.final_criterion
        dispersion = criterion.estimate_dispersion(fit) or model.dispersion
    return family.compute_log_likelihood(y, mu, weights, trials, dispersion)
