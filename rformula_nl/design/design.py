"""The design of a model: everything learned from the training data that turns inputs into rows of the model matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rformula_nl.data.table import Table
from rformula_nl.design.frame import sum_offsets
from rformula_nl.design.rows import check_columns_finite, is_all_finite, mark_incomplete_rows
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.ir import Expression, InputExpression, Inputs
from rformula_nl.linalg.block_matrix import BlockMatrix, build_consecutive_slices
from rformula_nl.solvers.parameterization import BlockParameterization, Parameterization
from rformula_nl.solvers.problem import InstrumentFactory
from rformula_nl.terms.base import ColumnBlock, Term, build_block_matrix
from rformula_nl.terms.inputs import BasisInput
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.warnings import add_error_context

_INTERCEPT_BLOCK = ColumnBlock((), BlockParameterization(1), ("(Intercept)",))


class DesignInputs(NamedTuple):
    """The array of each basis input, and the offset, for `row_count` complete rows.

    If there were incomplete rows too, `is_complete` is a mask over all. Only training rows have `instruments`.
    """

    arrays: Sequence[Array]
    offset: Array | None
    row_count: int
    is_complete: Array | None = None
    instruments: Sequence[InstrumentFactory] = ()

    def add_offset(self, values: Array) -> Array:
        return values if self.offset is None else values + self.offset

    def scatter_rows(self, values: Array) -> Array:
        """Expand `values` (row_count, ...) to all rows, with NaN for the incomplete ones."""
        if self.is_complete is None:
            return values
        out = np.full((len(self.is_complete), *values.shape[1:]), np.nan)
        out[self.is_complete] = values
        return out


@dataclass(frozen=True, eq=False)
class Design:
    """The terms of a model, the expressions that their bases read, and the offsets. It holds no training rows."""

    has_intercept: bool
    terms: tuple[Term, ...]
    basis_inputs: tuple[BasisInput, ...]
    offsets: tuple[Expression, ...]

    @cached_property
    def blocks(self) -> tuple[ColumnBlock, ...]:
        return (*[_INTERCEPT_BLOCK] * self.has_intercept, *(block for term in self.terms for block in term.blocks))

    @cached_property
    def term_block_indices(self) -> list[range]:
        """The indices in `blocks` of each term's blocks."""
        slices = build_consecutive_slices([self.has_intercept, *(len(term.blocks) for term in self.terms)])
        return [range(indices.start, indices.stop) for indices in slices[1:]]

    @cached_property
    def coefficient_names(self) -> list[str]:
        return [name for block in self.blocks for name in block.names]

    @cached_property
    def has_fixed_smooths(self) -> bool:
        return any(term.has_linear_part for term in self.terms)

    @cached_property
    def has_penalized_smooths(self) -> bool:
        return any(term.is_penalized_smooth for term in self.terms)

    @cached_property
    def predictors(self) -> dict[str, InputExpression]:
        """The inputs that the terms read, by label."""
        return self.find_inputs(range(len(self.basis_inputs)))

    @cached_property
    def inputs(self) -> dict[str, InputExpression]:
        """The inputs that a prediction needs, by label."""
        return self.predictors | {
            label: node for offset in self.offsets for label, node in offset.find_inputs().items()
        }

    @cached_property
    def inputs_by_name(self) -> dict[str, InputExpression]:
        """The inputs that a prediction needs, by the column of new data that supplies each."""
        by_name: dict[str, InputExpression] = {}
        for node in self.inputs.values():
            if (first := by_name.setdefault(node.name, node)) is not node:
                raise DataError(
                    f"{first.label} and {node.label} would both be the column {node.name!r} of new data. "
                    "Put the variables in one frame, and refit."
                )
        return by_name

    def find_inputs(self, basis_input_indices: Iterable[int]) -> dict[str, InputExpression]:
        expressions = (self.basis_inputs[index].expression for index in basis_input_indices)
        return {label: node for expression in expressions for label, node in expression.find_inputs().items()}

    def build_matrix(self, inputs: DesignInputs, blocks: Sequence[ColumnBlock] | None = None) -> BlockMatrix:
        """Return the raw columns of `blocks`, by default all."""
        margins = [block.margins for block in (self.blocks if blocks is None else blocks)]
        return build_block_matrix(margins, inputs.arrays, inputs.row_count)

    def build_model_matrix(self, inputs: DesignInputs) -> Array:
        """Return the dense matrix with a column for each of `coefficient_names`."""
        blocks = [block for block in self.blocks if block.names]
        matrix = self.build_matrix(inputs, blocks)
        parameterization = Parameterization([b.factory for b in blocks if isinstance(b.factory, BlockParameterization)])
        return matrix.stack_blocks(lambda rows: parameterization.from_raw(matrix.build_dense_block(rows).T).T)

    def read_inputs(self, table: Table) -> DesignInputs:
        """Evaluate new data, with a warning for values outside the range of a basis."""
        values = {node.label: node.read_column(table) for node in self.inputs_by_name.values()}
        inputs = self.evaluate_inputs(values, len(table))
        self.check_ranges(inputs)
        return inputs

    def evaluate_inputs(self, values: Inputs, row_count: int, *, skip_unseen: bool = False) -> DesignInputs:
        """Evaluate the expressions. A level that the fit has not seen is an error, unless its row is skipped."""
        expressions = [*(basis_input.expression for basis_input in self.basis_inputs), *self.offsets]
        columns = [_evaluate_expression(expression, values) for expression in expressions]
        nonfinite_columns = [pair for pair in zip(columns, expressions, strict=True) if not is_all_finite(pair[0])]
        is_incomplete = mark_incomplete_rows(nonfinite_columns, values)
        if skip_unseen:
            is_incomplete = self._mark_unseen_levels(columns, is_incomplete)
        check_columns_finite(nonfinite_columns)
        is_complete = None if is_incomplete is None else ~is_incomplete
        if is_complete is not None:
            columns, row_count = [column[is_complete] for column in columns], int(is_complete.sum())
        arrays = [basis_input.to_array(column) for basis_input, column in zip(self.basis_inputs, columns, strict=False)]
        return DesignInputs(arrays, sum_offsets(columns[len(arrays) :], self.offsets), row_count, is_complete)

    def check_ranges(self, inputs: DesignInputs) -> None:
        """Let each basis warn once about its inputs."""
        checked_ids = set()
        for term in self.terms:
            for basis, indices in (margin for block in term.blocks for margin in block.margins):
                if id(basis) not in checked_ids:
                    checked_ids.add(id(basis))
                    with add_error_context(term.label):
                        basis.check_range(*(inputs.arrays[index] for index in indices))

    def _mark_unseen_levels(self, columns: list[Any], is_incomplete: Array | None) -> Array | None:
        for (_, levels, is_random_effect), column in zip(self.basis_inputs, columns, strict=False):
            if (
                levels is not None
                and not is_random_effect
                and (is_unseen := column.recode_levels(levels).codes < 0).any()
            ):
                is_incomplete = is_unseen if is_incomplete is None else is_incomplete | is_unseen
        return is_incomplete


def _evaluate_expression(expression: Expression, values: Inputs) -> Any:
    if isinstance(expression, InputExpression):
        return expression.evaluate(values)
    with add_error_context(expression.label):
        return expression.evaluate(values)
