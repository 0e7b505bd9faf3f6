"""Weighted sums of predictions: differences, and derivatives by finite differences.

For each row, a stencil has k points with raw columns x_j and weights w_j. With m the inverse link or the identity,

    f(beta) = sum_j w_j m(x_j' beta + offset_j),    df / d beta = sum_j w_j m'(eta_j) x_j,

and the delta method gives the covariance of f from that of beta.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.ir import Inputs
from rformula_nl.families.links import Link
from rformula_nl.inference.linear_functions import LinearEstimates
from rformula_nl.inference.result import TrainingResult
from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.linalg.split_matrix import Root, compute_row_norms
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count

# Of the tolerance of a relation among aliased columns. A second difference is 1e-8 of the size of its terms.
_RELATION_TOLERANCE = 1e-3


class Stencil(NamedTuple):
    """The values of the inputs at each of k `points`, and their `weights` (k, n)."""

    points: Sequence[Inputs]
    weights: Array

    def subtract_reference(self, reference: Inputs) -> "Stencil":
        """Return this function less the same with the single values of `reference` substituted."""
        repeated = {label: value[np.zeros(self.weights.shape[1], dtype=np.intp)] for label, value in reference.items()}
        points = [*self.points, *({**point, **repeated} for point in self.points)]
        return Stencil(points, np.vstack([self.weights, -self.weights]))

    def evaluate_inputs(self, design: Design, *, skip_unseen: bool = False) -> tuple[list[DesignInputs], Array]:
        """Return each point's inputs, and the weights, on the rows at which all points have a prediction."""
        row_count = self.weights.shape[1]
        inputs = [design.evaluate_inputs(point, row_count, skip_unseen=skip_unseen) for point in self.points]
        if not (masks := [item.is_complete for item in inputs if item.is_complete is not None]):
            return inputs, self.weights
        is_complete = np.logical_and.reduce(masks)
        points = ({label: value[is_complete] for label, value in point.items()} for point in self.points)
        inputs = [design.evaluate_inputs(point, int(is_complete.sum())) for point in points]
        return [item._replace(is_complete=is_complete) for item in inputs], self.weights[:, is_complete]


class LinearizedStencil(NamedTuple):
    """`estimates` (n,), whose gradient in the raw coefficients is the sum of `matrices` times row `factors` (k, n)."""

    estimates: Array
    matrices: list[BlockMatrix]
    factors: Array

    def multiply_block(self, rows: slice, right: Root) -> Any:
        """Multiply some rows of the gradient by `right` (raw count, r). The result has its form."""
        pairs = zip(self.matrices, self.factors, strict=True)
        first, *others = (matrix.multiply_block(rows, right) * factors[rows, None] for matrix, factors in pairs)
        return sum(others, first)

    def estimate_errors(self, root: Root, df: float) -> LinearEstimates:
        """Apply the delta method, for the covariance `root` (raw count, r) of the raw coefficients."""
        stack_blocks = self.matrices[0].stack_blocks
        errors = stack_blocks(lambda rows: compute_row_norms(self.multiply_block(rows, root)))
        return LinearEstimates(
            self.estimates, errors, df, lambda: stack_blocks(lambda rows: np.asarray(self.multiply_block(rows, root)))
        )


def linearize_stencil(
    result: TrainingResult, inputs: Sequence[DesignInputs], weights: Array, link: Link
) -> LinearizedStencil:
    """Evaluate the sum on the scale of the inverse of `link`. Raise if it is not estimable."""
    matrices = [result.design.build_matrix(item) for item in inputs]
    pairs = zip(inputs, matrices, strict=True)
    eta = np.array([item.add_offset(m.multiply_coefficients(result.model.raw_coefficients)) for item, m in pairs])
    means, derivatives = link.invert(eta)
    linearized = LinearizedStencil((weights * means).sum(axis=0), matrices, weights * derivatives)
    if result.alias_relations is not None:
        _check_estimable(linearized, result.alias_relations)
    return linearized


def _check_estimable(linearized: LinearizedStencil, relations: Array) -> None:
    violations = linearized.matrices[0].stack_blocks(
        lambda rows: np.abs(linearized.multiply_block(rows, relations)).max(axis=1)
    )
    if count := np.count_nonzero(violations > _RELATION_TOLERANCE * np.abs(linearized.factors).sum(axis=0)):
        raise DataError(
            f"The result is not estimable at {format_count(count, 'point')}: it depends on an aliased coefficient. "
            "Simplify the model, or choose combinations of values that the data have."
        )
