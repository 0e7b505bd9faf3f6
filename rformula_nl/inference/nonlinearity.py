"""Test each curved term against its straight line.

A basis B is first rotated, B = QT, so that the leading columns of Q are those not in the span of 1 and x. The curve
B beta is a line if and only if the leading entries of T beta are zero, which is a linear hypothesis. The test of a
term includes the interactions that contain it, as in Harrell (2015), section 2.7.2.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rformula_nl.bases.coding import IdentityBasis
from rformula_nl.bases.penalized import PenalizedBasis
from rformula_nl.exceptions import DataError
from rformula_nl.inference.anova import build_nonparametric_table
from rformula_nl.inference.coefficients import compute_wald_statistic
from rformula_nl.inference.distributions import compute_f_tail
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.smooth_margins import get_smooth_margins
from rformula_nl.inference.tables import build_table, compute_wald_columns
from rformula_nl.inference.variance_tests import VarianceComponentTest
from rformula_nl.linalg.dense import compute_kronecker_product, compute_norms
from rformula_nl.terms.base import MarginalBasis, Term, evaluate_margins
from rformula_nl.utils.arrays import Array, find_unique_rows

# The number of distinct points at which a basis is compared with a line.
_MAX_POINT_COUNT = 5000
# The sine of the angle between a column and the span of the lines, below which it is a line.
_LINEARITY_TOLERANCE = 1e-5

# The label, the chi-square statistic, its df and the p-value.
Row = tuple[str, float, float, float]


def build_nonlinearity_table(result: TrainingResult) -> pd.DataFrame:
    rows = [*_test_bases(result), *_test_transforms(result), *_test_fixed_smooths(result), *_test_smooths(result)]
    if not rows:
        raise DataError("The model has no spline, polynomial or smooth whose special case is a straight line.")
    labels, statistics, df, p_values = zip(*rows, strict=True)
    columns = compute_wald_columns(np.array(statistics), np.array(df), result.covariance.df)
    return build_table(columns | {list(columns)[-1]: p_values}, labels)


def _separate_linear_part(
    result: TrainingResult, margins: Sequence[MarginalBasis], transform: Array | None
) -> tuple[Array, int]:
    """Return T (k, k) for the columns of `margins` times `transform`, and the number of nonlinear ones."""
    indices = [index for margin in margins for index in margin.input_indices]
    points = find_unique_rows(np.column_stack([result.inputs.arrays[index] for index in indices]))[0]
    points = points[np.linspace(0, len(points) - 1, min(len(points), _MAX_POINT_COUNT)).astype(int)]
    arrays = [points[:, indices.index(j)] if j in indices else points[:, 0] for j in range(max(indices) + 1)]
    block = evaluate_margins(margins, arrays, slice(None))
    q_factor, r_factor = np.linalg.qr(block.to_array() if transform is None else block.multiply_coefficients(transform))
    lines = np.linalg.qr(np.column_stack([np.ones(len(points)), points - points.mean(axis=0)]))[0]
    _, sines, rotation = np.linalg.svd(q_factor - lines @ (lines.T @ q_factor), full_matrices=False)
    rotated = np.zeros((r_factor.shape[1],) * 2)
    rotated[: len(rotation)] = rotation @ r_factor
    return rotated, int(np.count_nonzero(sines > _LINEARITY_TOLERANCE))


def _test_restrictions(result: TrainingResult, label: str, restrictions: Array) -> Iterator[Row]:
    """Test that `restrictions` (k, p) times the coefficients is zero. Aliasing can lower the rank."""
    model, root = result.model, result.covariance.coefficient_root
    if model.has_aliased_columns:
        directions = restrictions @ model.solution.covariance_root
        norms = compute_norms(directions, axis=1)[:, None] + 1e-300
        vectors, values, _ = np.linalg.svd(directions / norms, full_matrices=False)
        restrictions = vectors[:, values > _LINEARITY_TOLERANCE].T @ (restrictions * (norms > 1e-290) / norms)
    if df := len(restrictions):
        statistic = compute_wald_statistic(restrictions @ model.coefficients, restrictions @ root)
        yield label, statistic, df, compute_f_tail(statistic / df, df, result.covariance.df)


def _embed_rows(result: TrainingResult, block_index: int, rows: Array) -> Array:
    """Expand `rows` from the columns of one block to all of the model's."""
    embedded = np.zeros((len(rows), len(result.model.coefficients)))
    embedded[:, result.model.find_named_columns([block_index])] = rows
    return embedded


def _list_parametric_terms(result: TrainingResult) -> list[tuple[Term, int]]:
    pairs = zip(result.design.terms, result.design.term_block_indices, strict=True)
    return [(term, blocks[0]) for term, blocks in pairs if term.is_parametric]


def _separate_margins(result: TrainingResult) -> dict[MarginalBasis, tuple[Array, int]]:
    """Apply `_separate_linear_part` to each spline or polynomial in a parametric term."""
    margins = dict.fromkeys(margin for term, _ in _list_parametric_terms(result) for margin in term.blocks[0].margins)
    inputs = result.design.basis_inputs
    return {
        margin: _separate_linear_part(result, [margin], margin.basis.transform)
        for margin in margins
        if inputs[margin.input_indices[0]].levels is None and not isinstance(margin.basis, IdentityBasis)
    }


def _test_bases(result: TrainingResult) -> Iterator[Row]:
    terms, parts = _list_parametric_terms(result), _separate_margins(result)
    for term, _ in terms:
        if not (tested := parts.keys() & term.blocks[0].margins):
            continue
        restrictions = []
        for other, block_index in (pair for pair in terms if term.variables <= pair[0].variables):
            margins = other.blocks[0].margins
            factors = [parts[m] if m in tested else (np.eye(len(m.basis.names)), 0) for m in margins]
            is_linear = compute_kronecker_product([np.arange(len(matrix)) >= count for matrix, count in factors])
            rows = compute_kronecker_product([matrix for matrix, _ in factors])[~is_linear]
            restrictions.append(_embed_rows(result, block_index, rows))
        yield from _test_restrictions(result, term.label, np.vstack(restrictions))


def _test_transforms(result: TrainingResult) -> Iterator[Row]:
    """Test together the numeric functions of one variable, such as I(x^2), if the variable is a term too."""
    terms, inputs = _list_parametric_terms(result), result.design.basis_inputs
    groups: dict[str, list[Term]] = {term.label: [] for term, _ in terms}
    for term, _ in terms:
        (basis, (index, *_)), *other_margins = term.blocks[0].margins
        labels = list(inputs[index].expression.find_inputs())
        is_function = isinstance(basis, IdentityBasis) and not other_margins and labels != [term.label]
        if is_function and len(labels) == 1 and labels[0] in groups:
            groups[labels[0]].append(term)
    for group in filter(None, groups.values()):
        blocks = [index for other, index in terms if any(term.variables <= other.variables for term in group)]
        restrictions = np.eye(len(result.model.coefficients))[result.model.find_named_columns(blocks)]
        yield from _test_restrictions(result, " + ".join(term.label for term in group), restrictions)


def _test_fixed_smooths(result: TrainingResult) -> Iterator[Row]:
    if result.design.has_fixed_smooths:
        for label, df, statistic, p_value in build_nonparametric_table(result).dropna().itertuples():
            yield label, statistic * (1 if result.covariance.df == math.inf else df), df, p_value


def _test_smooths(result: TrainingResult) -> Iterator[Row]:
    """If exactly the lines are unpenalized, the penalized part of a smooth is a variance component (Wood 2013b)."""
    model = result.model
    for term, (index, *_) in zip(result.design.terms, result.design.term_block_indices, strict=True):
        margins = get_smooth_margins(term)
        if len(margins) != 1 or not isinstance(margins[0].basis, PenalizedBasis):
            continue
        columns, block = model.find_named_columns([index]), model.solution.parameterization.blocks[index]
        rotated, count = _separate_linear_part(result, margins, block.transform)
        penalized = np.intersect1d(columns, model.solution.penalized_indices)
        if not len(penalized):
            yield from _test_restrictions(result, term.label, _embed_rows(result, index, rotated[:count]))
        elif len(penalized) == count < len(columns):
            df, statistic, p_value = VarianceComponentTest(
                result.covariance, model.solution.build_gram(), penalized
            ).run()
            yield term.label, statistic, df, p_value
