"""R's ``contr.*`` functions, as a formula calls them."""

from typing import Any

import numpy as np

from rformula_nl.bases.contrasts import CONTRASTS, build_polynomial_contrast, build_treatment_contrast
from rformula_nl.bases.polynomials import poly
from rformula_nl.data.columns import to_numeric_vector
from rformula_nl.data.values import Matrix, Value
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.arguments import read_flag, read_scalar
from rformula_nl.expressions.limits import reserve_elements
from rformula_nl.expressions.operators import to_factor
from rformula_nl.utils.validation import validate_integer

MAX_CONTRAST_LEVELS = 1000


def _read_level_count(n: Value, contrasts: Any, sparse: Any) -> int:
    """Read the arguments that all contrast functions share. `n` is a count, or the levels themselves."""
    if not read_flag(contrasts, "contrasts", default=True) or read_flag(sparse, "sparse"):
        raise DataError("contrasts = FALSE and sparse = TRUE are not supported.")
    level_count = validate_integer("n", len(n) if len(n) > 1 else read_scalar(n, "n"), 2, MAX_CONTRAST_LEVELS)
    reserve_elements(level_count * (level_count - 1))
    return level_count


def _make_treatment(n: Value, level_count: int, base: Any) -> Matrix:
    matrix = build_treatment_contrast(level_count, base)
    names = tuple(np.delete(to_factor(n).get_labels(), int(base) - 1)) if len(n) > 1 else matrix.names
    return Matrix(matrix.values, names)


def build_treatment(n: Value, base: Any = None, contrasts: Any = None, sparse: Any = None) -> Matrix:
    return _make_treatment(n, _read_level_count(n, contrasts, sparse), read_scalar(base, "base", 1))


def build_sas(n: Value, contrasts: Any = None, sparse: Any = None) -> Matrix:
    level_count = _read_level_count(n, contrasts, sparse)
    return _make_treatment(n, level_count, level_count)


def build_sum(n: Value, contrasts: Any = None, sparse: Any = None) -> Matrix:
    return CONTRASTS["contr.sum"](_read_level_count(n, contrasts, sparse))


def build_helmert(n: Value, contrasts: Any = None, sparse: Any = None) -> Matrix:
    return CONTRASTS["contr.helmert"](_read_level_count(n, contrasts, sparse))


def build_polynomial(n: Value, scores: Any = None, contrasts: Any = None, sparse: Any = None) -> Matrix:
    matrix = build_polynomial_contrast(level_count := _read_level_count(n, contrasts, sparse))
    if scores is None:
        return matrix
    values = to_numeric_vector(scores, "scores")
    if len(values) != level_count or len(np.unique(values[np.isfinite(values)])) != level_count:
        raise DataError(f"scores must be {level_count} distinct numbers, one for each level.")
    return Matrix(np.asarray(poly(values, level_count - 1)), matrix.names)
