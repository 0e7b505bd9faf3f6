"""The one path from a model frame to coefficients."""

import math
from dataclasses import replace

from rformula_nl.design.builder import build_design
from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.frame import ModelFrame
from rformula_nl.design.response import Response, read_response
from rformula_nl.estimation.conventions import Conventions, select_conventions
from rformula_nl.estimation.fitted_model import Convergence, FittedModel
from rformula_nl.estimation.spec import ModelSpec
from rformula_nl.estimation.training import TrainingData
from rformula_nl.exceptions import DataError
from rformula_nl.solvers.criteria import create_criterion
from rformula_nl.solvers.irls import solve_problem
from rformula_nl.solvers.parameterization import BlockParameterization
from rformula_nl.solvers.problem import Problem
from rformula_nl.utils.arrays import Array

# mgcv's lower bound on the mean skewness term of Fletcher's estimator, which keeps the estimate positive.
_MIN_FLETCHER_SKEWNESS = -0.9


def fit_model(spec: ModelSpec, frame: ModelFrame) -> tuple[FittedModel, TrainingData]:
    response = read_response(frame, spec.family)
    design, inputs = build_design(
        frame, spec.select_contrasts(frame), prefers_mgcv=spec.prefers_mgcv, smooth_options=spec.smooth_options
    )
    conventions = select_conventions(spec.function_name, design, spec.family)
    problem = build_problem(spec, design, inputs, response)
    if _has_parameters_to_estimate(problem, conventions):
        result = solve_problem(replace(problem, estimates_family=True), _read_start(spec.start, problem))
        problem = replace(problem, family=result.family, dispersion=result.dispersion)  # type: ignore[arg-type]
    else:
        result = solve_problem(problem, _read_start(spec.start, problem))
    training = TrainingData(spec, frame, inputs, response, problem, result)
    return _build_fitted_model(design, training, conventions), training


def _has_parameters_to_estimate(problem: Problem, conventions: Conventions) -> bool:
    family = problem.family
    if family.requires_likelihood and problem.instruments:
        raise DataError(f"The {family.name} family cannot be combined with lo(). Use s().")
    if family.free_parameter_count:
        return True
    uses_criterion = conventions.uses_posterior_tests or family.requires_likelihood
    needs_dispersion = family.estimates_dispersion and not family.has_profiled_dispersion
    return uses_criterion and needs_dispersion and create_criterion(problem).is_likelihood


def _read_start(start: Array | None, problem: Problem) -> Array | None:
    """Return the linear predictor of the coefficients `start`."""
    if start is None:
        return None
    if (parameterization := problem.fixed_parameterization) is None:
        raise DataError("start cannot be combined with s(x, df) or lo().")
    if len(start) != parameterization.column_count:
        raise DataError(
            f"start has {len(start)} values; expected {parameterization.column_count}, one per coefficient."
        )
    return problem.compute_eta(parameterization.to_raw(start))


def build_problem(spec: ModelSpec, design: Design, inputs: DesignInputs, response: Response) -> Problem:
    factories = tuple(block.factory for block in design.blocks)
    local_indices = (
        index
        for index, block in enumerate(factories)
        if isinstance(block, BlockParameterization) and block.trend is not None
    )
    return Problem(
        design.build_matrix(inputs),
        factories,
        design.has_intercept,
        spec.build_family(),
        response.y,
        response.weights,
        inputs.offset,
        spec.build_solver_options(),
        dict(zip(local_indices, inputs.instruments, strict=True)),
    )


def _build_fitted_model(design: Design, training: TrainingData, conventions: Conventions) -> FittedModel:
    problem, result, solution = training.problem, training.irls_result, training.irls_result.solution
    df_model = float(solution.block_df.sum()) if solution.penalized_column_count else solution.factorization.rank
    pearson_statistic = _compute_pearson_statistic(training)
    is_separated = result.separation_direction is not None
    return FittedModel(
        formula_text=training.frame.formula.text,
        response_labels=training.response.labels,
        conventions=conventions,
        design=design,
        family=problem.family,
        method=problem.options.method,
        solution=solution,
        coefficients=result.coefficients,
        raw_coefficients=result.raw_coefficients,
        convergence=Convergence(
            bool(result.converged),
            result.has_minimal_deviance,
            result.iteration_count,
            result.is_at_boundary,
            is_separated,
        ),
        observation_count=problem.observation_count,
        deviance=result.deviance,
        pearson_statistic=pearson_statistic,
        dispersion=_estimate_dispersion(training, conventions, pearson_statistic, problem.observation_count - df_model),
        df_model=df_model,
    )


def _compute_pearson_statistic(training: TrainingData) -> float:
    problem = training.problem
    if problem.family.is_linear:
        return training.irls_result.deviance
    weights, residuals = problem.select_observed(training.working_weights, training.compute_working_residuals())
    return float(weights @ residuals**2)


def _estimate_dispersion(
    training: TrainingData, conventions: Conventions, pearson_statistic: float, df_residual: float
) -> float:
    """Return Pearson's estimate, divided by 1 + mean(V'(mu) (y - mu) / V(mu)) if corrected (Fletcher 2012)."""
    family = training.problem.family
    if not family.estimates_dispersion:
        return family.known_dispersion
    if family.requires_likelihood and training.problem.dispersion:
        return training.problem.dispersion
    if df_residual <= 0:
        return math.nan
    if family.is_gaussian or not conventions.corrects_dispersion:
        return pearson_statistic / df_residual
    y, mu = training.problem.select_observed(training.problem.y, training.mu)
    skewness = float((family.compute_variance_derivative(mu) * (y - mu) / family.compute_variance(mu)).mean())
    return pearson_statistic / df_residual / (1 + max(skewness, _MIN_FLETCHER_SKEWNESS))
