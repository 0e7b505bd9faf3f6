"""A fit's smoothing parameters and effective degrees of freedom, as mgcv reports them.

The edf of a coefficient is its diagonal entry of F = (X'WX + S)^-1 X'WX, in mgcv's coefficients.
Reference: Wood (2017), section 6.1.2.
"""

import numpy as np

from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.estimation.training import TrainingData
from rformula_nl.linalg.split_matrix import compact_root
from rformula_nl.solvers.penalties import Penalty, select_parameter_penalties
from rformula_nl.solvers.solution import Solution
from rformula_nl.terms.smoothing_parameters import SmoothPenalty
from rformula_nl.utils.arrays import Array


def find_parameter_penalties(solution: Solution) -> list[Penalty]:
    """Return the first penalty that each of the solution's `smoothing_parameters` multiplies."""
    return select_parameter_penalties([item for block in solution.parameterization.blocks for item in block.penalties])


def compute_sp(model: FittedModel, training: TrainingData) -> list[tuple[str, float]]:
    """Return the label and the value in mgcv's units of each estimated smoothing parameter."""
    arrays, row_count = training.inputs.arrays, training.inputs.row_count
    return [
        (penalty.label, float(value) / penalty.compute_sp_unit(arrays, row_count))
        for penalty, value in zip(
            find_parameter_penalties(model.solution), model.solution.smoothing_parameters, strict=False
        )
        if isinstance(penalty, SmoothPenalty) and penalty.smoothing_parameter is None
    ]


def _compute_block_shrinkage(solution: Solution, index: int) -> Array:
    """Return the diagonal of I - F for one block. F = I - VS, and S is block diagonal."""
    block, columns = solution.parameterization.blocks[index], solution.parameterization.column_slices[index]
    penalized, is_penalized = solution.parameterization.get_penalized_slice(index), block.penalized_part[0]
    is_aliased = np.isin(np.arange(columns.start, columns.stop), solution.factorization.aliased_indices)
    if (to_mgcv := block.reference_coordinates) is None:
        diagonal = 1.0 * is_aliased
        diagonal[is_penalized] = solution.shrinkage[penalized]
        return diagonal
    root, shrinkage = compact_root(solution.covariance_root[columns]), np.diag(1.0 * is_aliased)
    shrinkage[:, is_penalized] = root @ root[is_penalized].T @ solution.penalty[penalized, penalized]
    return np.linalg.solve(to_mgcv.T, (to_mgcv @ shrinkage).T).diagonal()


def compute_coefficient_df(model: FittedModel) -> Array:
    """Return the edf of each named coefficient. That of the slope of ``s(x, df)`` or ``lo()`` includes the curve's."""
    solution, design = model.solution, model.design
    df, parameterization = model.is_estimable.astype(float), solution.parameterization
    for term, (index, *others) in zip(design.terms, design.term_block_indices, strict=True):
        block, columns = parameterization.blocks[index], parameterization.column_slices[index]
        if term.has_linear_part:
            df[columns] += solution.block_df[others].sum() / block.column_count
        elif term.is_penalized_smooth and block.penalties:
            df[columns] = 1 - _compute_block_shrinkage(solution, index)
    return df[model.named_indices]
