"""Linearize a smoothness criterion at the current fit of a generalized model.

The working weights W depend on the coefficients, and the complexity term C (a log determinant, or the edf) on W:

    dC / d beta = sum_i x_i (dW_i / d eta_i) (dC / dW_i).

With this gradient added, the criterion of the working model has the true criterion's gradient in rho. A fixed point of
alternating IRLS steps and searches is therefore a minimum of the true criterion, as in Wood's (2011) nested iteration.
"""

from dataclasses import replace

import numpy as np

from rformula_nl.linalg.split_matrix import Root
from rformula_nl.solvers.backfitting import solve_system
from rformula_nl.solvers.criteria import Criterion, Linearization, create_criterion
from rformula_nl.solvers.family_parameters import WeightEffect
from rformula_nl.solvers.penalized_fit import PenalizedFit
from rformula_nl.solvers.problem import Problem
from rformula_nl.solvers.solution import Solution
from rformula_nl.solvers.system import factorize_system
from rformula_nl.solvers.working_model import WorkingModel, linearize_at_eta
from rformula_nl.utils.arrays import Array

# The step of the central difference in eta, relative to the mean of |eta|.
_RELATIVE_STEP = 1e-5
_RHO_STEP = 1e-2


def solve_working_model(problem: Problem, working: WorkingModel, smoothing_parameters: Array) -> Solution:
    return solve_system(factorize_system(problem, working.weights, working.response), smoothing_parameters)


def solve_with_expected_information(
    problem: Problem, eta: Array, smoothing_parameters: Array
) -> tuple[Solution, Array]:
    """Return the solution of a Fisher scoring step from `eta`, and its working weights."""
    working = linearize_at_eta(problem, eta, use_observed_information=False)
    return solve_working_model(problem, working, smoothing_parameters), working.weights


def linearize_criterion(
    problem: Problem, working: WorkingModel, solution: Solution
) -> tuple[Criterion, WeightEffect | None]:
    """Return the criterion near `solution`, which solves `working` under the observed information.

    Also return the effect of the weights on it, if the family has parameters to estimate.
    """
    criterion, complexity_solution = create_criterion(problem), solution
    if not (criterion.uses_observed_information or problem.family.is_canonical):
        complexity_solution = solve_with_expected_information(problem, working.eta, solution.smoothing_parameters)[0]
    factors = solution.parameterization.to_raw_factors(*criterion.factor_weight_derivative(complexity_solution))
    has_theta = problem.estimates_family and problem.family.free_parameter_count
    weight_derivatives = np.empty(len(problem.y)) if has_theta else None
    raw_gradient, rss = _accumulate_gradient(
        problem, working, factors, weight_derivatives, use_observed_information=criterion.uses_observed_information
    )
    gradient, factorization = solution.parameterization.from_raw(raw_gradient), solution.factorization
    # The unpenalized coefficients follow the penalized ones, by -R11^-1 R12.
    indirect = factorization.r12[:, :-1].T @ (gradient[factorization.independent_indices] @ factorization.r11_inverse)
    coefficients = solution.coefficients[solution.penalized_indices]
    linearization = Linearization(
        deviance_offset=working.deviance - rss,
        complexity_gradient=gradient[solution.penalized_indices] - indirect,
        expansion_point=coefficients,
        complexity_factorization=None if complexity_solution is solution else complexity_solution.factorization,
    )
    criterion = replace(criterion, linearization=linearization)
    if weight_derivatives is None:
        return criterion, None
    direction = solution.to_raw(solution.covariance_root @ (gradient @ solution.covariance_root))
    return criterion, WeightEffect(weight_derivatives, problem.matrix.multiply_coefficients(direction))


def build_final_criterion(problem: Problem, solution: Solution, eta: Array | None) -> tuple[Criterion, PenalizedFit]:
    """Return the criterion and the fit at the converged `solution`. `eta` (n,) is None for a linear model."""
    criterion = create_criterion(problem)
    if eta is not None:
        working = linearize_at_eta(problem, eta, use_observed_information=True)
        solution = solve_working_model(problem, working, solution.smoothing_parameters)
        criterion = linearize_criterion(problem, working, solution)[0]
    return criterion, PenalizedFit(
        solution.factorization, solution.parameterization.penalties, np.log(solution.smoothing_parameters)
    )


def compute_criterion_hessian(problem: Problem, solution: Solution, eta: Array | None) -> Array:
    """Return the Hessian of the true criterion in the estimated entries of rho, at the converged `solution`.

    The working model's own Hessian omits the change in the weights, so exact gradients are differenced instead. One
    Newton step gives the coefficients at a nearby rho, with an error that cancels in a central difference.
    """
    is_estimated = solution.parameterization.is_estimated
    if eta is None:
        criterion, fit = build_final_criterion(problem, solution, None)
        return criterion.evaluate(fit).hessian[np.ix_(is_estimated, is_estimated)]
    working = linearize_at_eta(problem, eta, use_observed_information=True)
    system = factorize_system(problem, working.weights, working.response)

    def compute_gradient(shift: Array) -> Array:
        shifted = solve_system(system, solution.smoothing_parameters * np.exp(shift))
        shifted_eta = problem.compute_eta(shifted.to_raw(shifted.coefficients))
        criterion, fit = build_final_criterion(problem, shifted, shifted_eta)
        return criterion.evaluate(fit).gradient[is_estimated]

    shifts = _RHO_STEP * np.eye(len(is_estimated))[is_estimated]
    hessian = np.array([compute_gradient(shift) - compute_gradient(-shift) for shift in shifts]) / (2 * _RHO_STEP)
    return (hessian + hessian.T) / 2


def _accumulate_gradient(
    problem: Problem,
    working: WorkingModel,
    factors: tuple[Root, Root],
    weight_derivatives: Array | None,
    *,
    use_observed_information: bool,
) -> tuple[Array, float]:
    """Return dC / d beta for the raw columns, and the working sum of squares.

    For the `factors` L and R, dC / dW_i is x_i'LR'x_i. Write it into `weight_derivatives` (n,), if that is given.
    """
    family, matrix = problem.family, problem.matrix
    step = _RELATIVE_STEP * (np.abs(problem.select_observed(working.eta)[0]).mean() or 1.0)

    def accumulate_block(block: slice) -> Array:
        y, eta, weights = problem.y[block], working.eta[block], working.weights[block]
        upper, lower = (
            family.compute_working_terms(y, eta + shift, use_observed_information=use_observed_information)[1]
            for shift in (step, -step)
        )
        squared_norms = matrix.compute_block_products(block, *factors)
        if weight_derivatives is not None:
            weight_derivatives[block] = squared_norms
        derivatives = (upper - lower) / (2 * step) * squared_norms
        residuals = working.response[block] - eta + (0.0 if problem.offset is None else problem.offset[block])
        if problem.weights is not None:
            derivatives = np.where(weights != 0, derivatives * problem.weights[block], 0.0)
        return np.append(matrix.multiply_block_transposed(block, derivatives), weights * residuals @ residuals)

    totals = sum(matrix.map_blocks(accumulate_block), np.zeros(matrix.column_count + 1))
    return totals[:-1], float(totals[-1])
