"""Transforms whose parameters come from the formula's syntax and constants, such as the table of ``%in%``."""

from dataclasses import dataclass

import numpy as np

from rformula_nl.bases.protocol import BlockEvaluator
from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.data.quality import check_no_infinity
from rformula_nl.data.times import convert_times
from rformula_nl.data.typed import VectorType
from rformula_nl.data.values import Factor, Matrix, Value
from rformula_nl.expressions.elementwise import bind_columns
from rformula_nl.expressions.limits import reserve_elements
from rformula_nl.expressions.operators import is_in
from rformula_nl.expressions.subscripts import select_columns
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import enter_numeric_context


@dataclass(frozen=True, eq=False)
class MembershipTest:
    """``x %in% members``."""

    members: Value

    def __call__(self, x: Value) -> Factor:
        return is_in(x, self.members)


@dataclass(frozen=True, eq=False)
class ColumnBinding:
    """``cbind(...)``. `names` has an entry for each argument, which is empty if the argument has no name."""

    names: tuple[str, ...]

    def __call__(self, *items: Value) -> Matrix:
        return bind_columns(self.names, *items)


@dataclass(frozen=True, eq=False)
class ColumnSelection:
    """``matrix[, subscript]``, by column names, a logical mask or 1-based indices."""

    subscript: Value

    def __call__(self, matrix: Value) -> Value:
        return select_columns(matrix, self.subscript)


@dataclass(frozen=True, eq=False)
class TimeConversion:
    """Converts a temporal vector to the unit and time zone of `vector_type`."""

    vector_type: VectorType

    def __call__(self, x: Array) -> Array:
        return convert_times(x, self.vector_type, "the result")


@dataclass(frozen=True, eq=False)
class BasisExpansion:
    """The columns of a basis that is nested in another call, as in ``I(ns(x, 3))``. An incomplete row gives NaN."""

    evaluator: BlockEvaluator

    def __call__(self, *variables: Value) -> Matrix:
        names = self.evaluator.names
        reserve_elements(len(variables[0]), len(names))
        vectors = np.array([to_numeric_vector(variable, "the variable") for variable in variables])
        check_no_infinity(vectors, "the variable")
        is_complete = ~np.isnan(vectors).any(axis=0)
        columns = np.full((len(variables[0]), len(names)), np.nan)
        if is_complete.any():
            complete_vectors = [vector[is_complete] for vector in vectors]
            self.evaluator.check_range(*complete_vectors)
            with enter_numeric_context():
                columns[is_complete] = self.evaluator.expand(*complete_vectors)
        return Matrix(columns, names)
