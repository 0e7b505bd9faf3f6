"""Read the ``cluster=`` argument."""

from typing import Any

import pandas as pd

from rformula_nl.data.columns import read_column
from rformula_nl.data.table import align_to_index
from rformula_nl.data.values import Matrix, Value, get_level_keys
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.compiler import EvaluatedExpression, Evaluator
from rformula_nl.formula.ast import Call, Name
from rformula_nl.formula.parser import parse_expression
from rformula_nl.utils.arrays import Array

_LABEL = "cluster="
_ONE_WAY_MESSAGE = (
    "cluster takes one variable, as in cluster='site'; multiway clustering is not supported. For the combinations "
    "of two variables, write cluster='interaction(a, b)'."
)


def evaluate_cluster_argument(argument: Any, evaluator: Evaluator, index: pd.Index) -> EvaluatedExpression:
    """Evaluate a column name, a function call in R, or the labels themselves."""
    if isinstance(argument, str):
        # In R, ~ a + b means two clusterings, so it must not be evaluated as a sum.
        if not isinstance(node := parse_expression(argument), Name | Call):
            raise DataError(_ONE_WAY_MESSAGE)
        column = evaluator.evaluate_column(node, argument)
    else:
        labels = read_column(align_to_index(argument, index, _LABEL), _LABEL)
        if len(labels.value) != len(index):
            raise DataError(
                f"{_LABEL} has length {len(labels.value):,}; expected {len(index):,}, the number of rows in the data."
            )
        column = evaluator.register_input(_LABEL, labels)
    if isinstance(column.value, Matrix):
        raise DataError(_ONE_WAY_MESSAGE)
    return column


def encode_clusters(labels: Value) -> Array:
    """Return a code (n,) for each row, from 0."""
    assert not isinstance(labels, Matrix)
    return pd.factorize(get_level_keys(labels))[0]
