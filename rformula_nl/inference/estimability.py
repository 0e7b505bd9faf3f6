"""Which predictions a fit with aliased columns can make.

The prediction at row x is estimable if x satisfies each linear relation that made a column aliased.
"""

import numpy as np

from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.solvers.solution import Solution
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.warnings import emit_warning

# A relation holds to this fraction of the root mean squares of its columns.
_RELATION_TOLERANCE = 1e-7


def compute_alias_relations(solution: Solution) -> Array:
    """Return a column for each relation among the raw columns, divided by its tolerance."""
    factorization = solution.factorization
    independent, aliased = factorization.independent_indices, factorization.aliased_indices
    alias_coefficients = factorization.alias_coefficients.reshape(len(independent), len(aliased))
    relations = np.zeros((solution.parameterization.column_count, len(aliased)))
    relations[independent], relations[aliased, np.arange(len(aliased))] = -alias_coefficients, 1.0
    root_mean_squares = factorization.compute_column_norms() / np.sqrt(solution.system.weight_sum)
    tolerances = _RELATION_TOLERANCE * root_mean_squares @ np.abs(alias_coefficients) + 1e-100
    return solution.to_raw(relations) / tolerances


def warn_if_not_estimable(scaled_relations: Array, matrix: BlockMatrix) -> None:
    """Warn of the rows of `matrix`, which has the raw columns, that violate a relation."""
    violations = matrix.stack_blocks(lambda rows: np.abs(matrix.multiply_block(rows, scaled_relations)).max(axis=1))
    if count := np.count_nonzero(violations > 1):
        emit_warning(
            f"The data cannot determine the prediction for {format_count(count, 'row')}: it depends on an aliased "
            "coefficient, which is taken as 0. Simplify the model."
        )
