"""Evaluate one R expression, for comparison with R."""

import numpy as np
import pandas as pd

from rformula_nl.data.table import Table
from rformula_nl.data.values import Factor, get_numeric_values
from rformula_nl.expressions.compiler import Evaluator
from rformula_nl.expressions.environment import Scope
from rformula_nl.formula.parser import parse_expression

DATA = {
    "x": [2.5, -1, 0, 2.5, 7.25, -3.5, 0.5, 1],
    "z": [3, 1, 4, 1, 5, 9, 2, 6],
    "m": [3, None, 1, 3, None, -2, 0, 1],
    "p": [0, 0.1, 0.5, 0.975, 1, None, 1.5, 0.3],
    "s": ["b", "A", None, "a", "b", "T", "false", "c"],
    "b": [True, False, None, True, True, False, False, True],
    "f": pd.Categorical(["lo", "hi", "lo", None, "mid", "hi", "lo", "mid"], ["lo", "mid", "unused", "hi"]),
    "g": pd.Categorical(["u", "v", "u", "u", "v", "v", "u", "v"]),
}


def evaluate_expression(source):
    """Return numbers as an array, text as a list, and a factor as its labels followed by its levels."""
    with np.errstate(all="ignore"):
        value = Evaluator(Table(DATA), Scope({})).evaluate_operand(parse_expression(source), source).value
    if not isinstance(value, Factor):
        return get_numeric_values(value)
    labels = value.map_levels(value.levels, "NA", object).tolist()
    return labels if value.kind in ("text", "logical") else [*labels, value.kind, *value.levels]
