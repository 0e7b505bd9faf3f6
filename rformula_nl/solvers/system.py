"""Reduce a weighted least-squares problem to a factorized system, whose size does not depend on the row count."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.linalg import block_matrix
from rformula_nl.linalg.block_matrix import BlockMatrix, build_consecutive_slices
from rformula_nl.linalg.dense import to_dense
from rformula_nl.linalg.factorization import (
    PartitionedFactorization,
    factorize_gram,
    subtract_gram,
)
from rformula_nl.linalg.gram import accumulate_normal_equations
from rformula_nl.solvers import elimination
from rformula_nl.solvers.implicit_gram import factorize_implicitly
from rformula_nl.solvers.parameterization import BlockParameterization, Parameterization
from rformula_nl.solvers.problem import Problem
from rformula_nl.solvers.weighted_columns import WeightedColumns
from rformula_nl.utils.arrays import MAX_COLUMNS, Array

# Up to this many rows times squared columns, the QR factorization is no slower than a refinement.
MAX_QR_OPERATIONS = 10_000_000
# From this many columns of s(x, df) terms, iterating is faster than forming their Gram matrix.
MIN_IMPLICIT_COLUMNS = 1000


class IndefiniteSystemError(DataError):
    """X'WX + S is not positive definite."""

    def __init__(self, *_: object) -> None:
        super().__init__("The smooth terms are too flexible for these data. Lower df or k, raise span, or drop a term.")


class FactorizedSystem(NamedTuple):
    """With local smoothers, the columns end with one block of instruments for each.

    Where levels were eliminated, `sparse_gram` is the Gram matrix (p + 1, p + 1) of the columns less `centres`.
    """

    parameterization: Parameterization
    factorization: PartitionedFactorization
    weight_sum: float
    sparse_gram: Any = None
    centres: Array | None = None


def append_instruments(problem: Problem, weights: Array | None) -> BlockMatrix:
    """Return the model matrix, followed by the instruments of its local smoothers under `weights` (n,)."""
    if not problem.instruments:
        return problem.matrix
    instruments = [create_instruments(weights) for create_instruments in problem.instruments.values()]
    return BlockMatrix(problem.matrix.row_count, [*problem.matrix.evaluators, *instruments])


def factorize_system(problem: Problem, weights: Array | None, response: Array) -> FactorizedSystem:
    """Accumulate and factorize the normal equations for `weights` and `response`, both of shape (n,).

    Observed information can be negative. Such rows enter with their absolute weight, and are then subtracted twice.
    """
    if weights is not None and weights.min(initial=0.0) < 0:
        return _factorize_formed_gram(problem, np.abs(weights), response, excess_weights=np.abs(weights) - weights)
    if _count_implicit_columns(problem) >= MIN_IMPLICIT_COLUMNS:
        matrix = problem.matrix.enable_block_cache()
        columns = _accumulate_columns(problem, matrix, weights, response, is_sparse=True, has_banded_products=False)
        if (factorization := factorize_implicitly(columns)) is not None:
            return FactorizedSystem(columns.parameterization, factorization, columns.weight_sum)
    return _factorize_formed_gram(problem, weights, response)


def _accumulate_columns(
    problem: Problem, matrix: BlockMatrix, weights: Array | None, response: Array, **options: bool
) -> WeightedColumns:
    """`options` are those of `accumulate_normal_equations`."""
    is_centred = problem.has_intercept and 0 not in problem.excluded_indices
    raw_centres = np.zeros(matrix.column_count + 1)
    if is_centred:  # Beside an intercept, centring a column changes only that coefficient, and saves many digits.
        raw_centres[: problem.matrix.column_count] = problem.column_centres
        raw_centres[-1] = _compute_response_centre(problem, weights, response)
    raw_gram = accumulate_normal_equations(matrix, weights, response, raw_centres, **options)
    parameterization = problem.fixed_parameterization or _build_parameterization(problem, raw_gram)
    return WeightedColumns(matrix, weights, response, parameterization, raw_centres, raw_gram, is_centred)


def _factorize_formed_gram(
    problem: Problem, weights: Array | None, response: Array, excess_weights: Array | None = None
) -> FactorizedSystem:
    """Factorize for `weights` less any `excess_weights`, neither of which is negative."""
    matrix, excess = append_instruments(problem, weights), None
    is_sparse = not all(matrix.is_dense) and elimination.has_many_levels(problem.factories)
    signed = columns = _accumulate_columns(problem, matrix, weights, response, is_sparse=is_sparse)
    parameterization = columns.parameterization
    if weights is not None and excess_weights is not None:
        excess = accumulate_normal_equations(matrix, excess_weights, response, columns.raw_centres, is_sparse=is_sparse)
        signed = replace(columns, weights=weights - excess_weights, raw_gram=columns.raw_gram - excess)
    if is_sparse:
        gram = parameterization.from_raw_gram(signed.raw_gram)
        if (factorization := elimination.factorize_sparse_gram(signed, gram)) is not None:
            return FactorizedSystem(parameterization, factorization, columns.weight_sum, gram, columns.centres)
        _check_dense_order(parameterization.column_count, has_negative_weights=excess is not None)
    return FactorizedSystem(parameterization, _factorize_dense(columns, excess), columns.weight_sum)


def _count_implicit_columns(problem: Problem) -> int:
    """Return the column count of the ``s(x, df)`` terms, or 0 if the model needs the whole Gram matrix."""
    if (
        problem.fixed_parameterization
        or problem.minimizes_criterion
        or problem.instruments
        or all(problem.matrix.is_dense)
    ):
        return 0
    fixed = [factory for factory in problem.factories if isinstance(factory, BlockParameterization)]
    if any(block.penalties or block.raw_column_count > block_matrix.MAX_DENSE_COLUMNS for block in fixed):
        return 0
    return problem.matrix.column_count - sum(block.raw_column_count for block in fixed)


def _check_dense_order(column_count: int, *, has_negative_weights: bool) -> None:
    if column_count <= MAX_COLUMNS:
        return
    if has_negative_weights:
        raise IndefiniteSystemError
    raise DataError(
        f"The model has {column_count:,} columns. More than {MAX_COLUMNS:,} need the levels of one factor to be "
        "eliminated, which is not possible here. Drop any term that is constant within its levels or put it after the "
        "factor, give its reference level a positive weight, and write powers with poly()."
    )


def _compute_response_centre(problem: Problem, weights: Array | None, response: Array) -> float:
    rows, prior_weights = problem.centring_sample
    weights = prior_weights if weights is None else weights[rows]
    return weights @ response[rows] / (weights.sum() or 1.0)


def _build_parameterization(problem: Problem, raw_gram: Any) -> Parameterization:
    factories = [*problem.factories, *(problem.factories[index] for index in problem.instruments)]
    pairs = zip(factories, build_consecutive_slices([factory.raw_column_count for factory in factories]), strict=True)
    blocks = [
        factory
        if isinstance(factory, BlockParameterization)
        else factory.build_parameterization(to_dense(raw_gram[columns, columns]))
        for factory, columns in pairs
    ]
    return Parameterization(blocks, problem.excluded_indices)


def _factorize_dense(columns: WeightedColumns, raw_excess: Any) -> PartitionedFactorization:
    """Factorize the Gram matrix of `columns`, less any `raw_excess`."""
    parameterization, other_indices = columns.parameterization, columns.other_indices
    indices, gram = parameterization.unpenalized_indices, to_dense(parameterization.from_raw_gram(columns.raw_gram))
    is_large = len(columns.response) * len(gram) ** 2 > MAX_QR_OPERATIONS
    refine = columns.bind_refinement(indices) if is_large else None
    factorization = factorize_gram(gram, indices, other_indices, refine) or columns.factorize_rows()
    if raw_excess is None:
        return columns.undo_centring(factorization)
    excess = to_dense(parameterization.from_raw_gram(raw_excess))
    if (downdated := subtract_gram(factorization, excess, other_indices)) is None:
        raise IndefiniteSystemError
    return columns.undo_centring(downdated)
