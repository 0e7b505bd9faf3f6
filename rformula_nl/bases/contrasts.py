"""R's contrast matrices, and the choice of a factor's coding."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from rformula_nl.bases.coding import ContrastBasis, IndicatorBasis
from rformula_nl.bases.protocol import BlockEvaluator
from rformula_nl.data.columns import read_column
from rformula_nl.data.values import Factor, Matrix
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.dense import compute_null_space
from rformula_nl.utils.arrays import MAX_COLUMNS
from rformula_nl.utils.validation import validate_choice, validate_integer


def build_treatment_contrast(n: int, base: int = 1) -> Matrix:
    coded_levels = np.delete(np.arange(n), validate_integer("base", base, 1, n) - 1)
    return Matrix(np.eye(n)[:, coded_levels], tuple(str(level + 1) for level in coded_levels))


def build_sum_contrast(n: int) -> Matrix:
    return Matrix(np.vstack([np.eye(n - 1), -np.ones(n - 1)]))


def build_helmert_contrast(n: int) -> Matrix:
    return Matrix(np.diag(np.arange(1.0, n), -1)[:, :-1] - np.triu(np.ones((n, n - 1))))


def build_polynomial_contrast(n: int) -> Matrix:
    if n > 95:  # R's limit.
        raise DataError(f"an ordered factor can have at most 95 levels, not {n}. Use factor(x, ordered = FALSE).")
    # The eigenvectors of the recurrence's matrix stay orthogonal where the recurrence itself would not.
    k = np.arange(1.0, n)
    vectors = np.linalg.eigh(np.diag(k * np.sqrt((n * n - k * k) / (4 * k * k - 1)), -1))[1]
    names = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, n)))
    return Matrix((vectors[1:] * np.sign(vectors[0])).T, names[: n - 1])


CONTRASTS: dict[str, Callable[..., Matrix]] = {
    "contr.treatment": build_treatment_contrast,
    "contr.sum": build_sum_contrast,
    "contr.helmert": build_helmert_contrast,
    "contr.poly": build_polynomial_contrast,
    "contr.SAS": lambda n: build_treatment_contrast(n, n),
}
# A call without whitespace, such as contr.sum(24) or contr.treatment(4,base=2).
_CONTRAST_CALL = re.compile(r"(?P<name>[\w.]+)\((?:n=)?(?P<n>\d{1,9})L?(?:,(?:base=)?(?P<base>\d{1,9})L?)?\)")


def _evaluate_contrast_call(text: str, level_count: int) -> Matrix:
    """Return the matrix of a call such as ``contr.sum(24)``, for a factor with `level_count` levels."""
    call = _CONTRAST_CALL.fullmatch("".join(text.split()))
    if call is None or (call["base"] and call["name"] != "contr.treatment"):
        raise DataError(
            f"the contrast {text!r} must have the form 'contr.sum({level_count})' or "
            f"'contr.treatment({level_count}, base = 2)'. For other arguments, pass a matrix."
        )
    validate_choice("the contrast", call["name"], list(CONTRASTS))
    if int(call["n"]) != level_count:
        raise DataError(
            f"the contrast {text!r} is for {call['n']} levels, but the fitted rows have {level_count}. "
            f"Use {call['name']!r}, which adapts to the level count."
        )
    return (
        build_treatment_contrast(level_count, int(call["base"]))
        if call["base"]
        else CONTRASTS[call["name"]](level_count)
    )


class ReducedContrast(Matrix):
    """A contrast matrix whose column count was set by how.many, so it is not completed."""


def build_contrast_basis(factor: Factor, contrast: Any = None) -> BlockEvaluator:
    """Code a factor against an intercept, by a contrast's name or call, a base level's number or a matrix.

    As in R, a narrow matrix is completed if the factor carries it, and not if it is given here.
    """
    count, is_given = len(factor.levels), contrast is not None
    if not is_given:
        default = "contr.poly" if factor.kind == "ordered" else "contr.treatment"
        contrast = default if factor.contrast is None else factor.contrast
    is_treatment = isinstance(contrast, int) or (
        isinstance(contrast, str) and contrast in ("contr.treatment", "contr.SAS")
    )
    if count > MAX_COLUMNS and not is_treatment:
        raise DataError(f"it has {count:,} levels. Above {MAX_COLUMNS:,}, the contrast must be 'contr.treatment'.")
    if isinstance(contrast, str):
        contrast = _read_contrast_text(contrast, count)
    if isinstance(contrast, int):
        base = validate_integer("base", contrast, 1, count) - 1
        return IndicatorBasis(factor.levels, [code for code in range(count) if code != base])
    matrix = _read_contrast_matrix(contrast, count)
    return ContrastBasis(matrix if is_given or isinstance(matrix, ReducedContrast) else _complete_contrast(matrix))


def _read_contrast_text(text: str, level_count: int) -> Matrix | int:
    """Return the matrix of a name or a call. A treatment coding needs no matrix, so it gives its base level."""
    if "(" in text:
        return _evaluate_contrast_call(text, level_count)
    validate_choice("the contrast", text, list(CONTRASTS))
    return {"contr.treatment": 1, "contr.SAS": level_count}.get(text) or CONTRASTS[text](level_count)


def _read_contrast_matrix(contrast: Any, level_count: int) -> Matrix:
    matrix = read_column(contrast, "the contrast").value
    matrix = Matrix(matrix[:, None]) if isinstance(matrix, np.ndarray) else matrix
    if not isinstance(matrix, Matrix) or len(matrix) != level_count or not np.isfinite(matrix.values).all():
        raise DataError(f"the contrast must be a matrix of numbers with a row for each of the {level_count} levels.")
    return matrix


def _complete_contrast(contrast: Matrix) -> Matrix:
    """Add orthogonal columns, as R does, if there are fewer than the level count less 1."""
    count, given = contrast.values.shape
    if given >= count - 1:
        return contrast
    complement = compute_null_space(np.column_stack([np.ones(count), contrast.values]))
    return Matrix(
        np.column_stack([contrast.values, complement]), contrast.names and contrast.names + ("",) * complement.shape[1]
    )
