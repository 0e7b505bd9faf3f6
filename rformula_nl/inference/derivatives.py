"""Stencils for the derivative of a prediction along one variable, through any transform.

They are the central differences (f(x + h) - f(x - h)) / 2h and (f(x + h) - 2 f(x) + f(x - h)) / h^2. For a linear
predictor with relative rounding error e, the step h is e^(1/3) or e^(1/4) times the variable's range. It is reduced for
each row at which a transform such as log(x) has high curvature, or the predictor does, as between close knots.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from rformula_nl.data.values import Factor, get_numeric_values
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.ir import Expression, Inputs
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.stencils import Stencil
from rformula_nl.utils.arrays import EPSILON, Array
from rformula_nl.utils.warnings import capture_warnings

# Bounds on the first step, as a fraction of the range. The minimum for each order suits a well-conditioned predictor.
_MIN_RELATIVE_STEPS, _MAX_RELATIVE_STEP = {1: 1e-5, 2: 1e-4}, 1e-2
# The second difference may be this multiple of that of a parabola with the same range.
_MAX_TRANSFORM_CURVATURE, _MAX_PREDICTOR_CURVATURE = 1e2, 1e4
# The linear predictor is checked at every row only if a systematic sample of this size needs a smaller step.
_MAX_SAMPLE_ROWS = 500
_MAX_STEP_REDUCTIONS, _STEP_FACTOR = 12, 0.2
# Fractions of the range at which transforms are probed. They are irrational, so that none is at a jump.
_PROBE_FRACTIONS = np.arange(1, 65) * (np.sqrt(5) - 1) / 2 % 1


# Maps the values of the inputs at n rows to an array (n, k).
RowFunction = Callable[[Inputs], Array]


class Differentiator:
    """The derivative of this `order` along the variable `name`. It raises for a factor or a step function."""

    def __init__(self, result: TrainingResult, grid: ReferenceGrid, name: str, order: int) -> None:
        if grid.is_discrete(name):
            raise DataError(f"{name} is a factor in the model, so it has no derivative. Compare its levels instead.")
        self.result, self.label, self.order, design = result, grid.inputs[name].label, order, grid.design
        expressions = [*(basis_input.expression for basis_input in design.basis_inputs), *design.offsets]
        self.transforms = [node for node in expressions if node.is_computed and self.label in node.find_inputs()]
        minimum, maximum = np.asarray(grid.build_axis_values(name, 2))
        self.range = maximum - minimum or 1.0
        self.probe_values = minimum + (maximum - minimum) * _PROBE_FRACTIONS
        if self.transforms:
            self._check_transforms(grid.build_values({name: self.probe_values}, {}))

    def build_stencil(self, values: Inputs) -> Stencil:
        """Differentiate at the rows `values`. A row without a derivative has NaN weights."""
        x = np.asarray(values[self.label])
        steps = (x + self._select_steps(values)) - x if len(x) else x  # This step is exact in floating point.
        lower, upper = (self._shift_values(values, sign * steps) for sign in (-1, 1))
        if self.order == 1:
            return Stencil([lower, upper], np.outer([-0.5, 0.5], 1 / steps))
        return Stencil([lower, values, upper], np.outer([1, -2, 1], 1 / steps**2))

    def _shift_values(self, values: Inputs, shifts: Array | float) -> Inputs:
        return {**values, self.label: np.asarray(values[self.label]) + np.nan_to_num(shifts)}

    def _evaluate_transform(self, transform: Expression, values: Inputs) -> Array:
        if isinstance(columns := transform.evaluate(values), Factor):
            raise _create_step_function_error(transform, self.label)
        return np.asarray(get_numeric_values(columns)).reshape(len(values[self.label]), -1)

    def _evaluate_predictor(self, values: Inputs) -> Array:
        inputs = self.result.design.evaluate_inputs(values, len(values[self.label]), skip_unseen=True)
        return inputs.scatter_rows(self.result.predict_eta(inputs))[:, None]

    @capture_warnings()
    def _check_transforms(self, probe: Inputs) -> None:
        """Raise if a column of a transform varies over the `probe` rows, but is locally constant at each."""
        for transform in self.transforms:
            columns = self._evaluate_transform(transform, probe)
            shifted = self._evaluate_transform(transform, self._shift_values(probe, self.range * 1e-7))
            is_locally_constant = ~(np.abs(shifted - columns) > 0).any(axis=0)
            if (is_locally_constant & (_compute_ranges(columns) > 0)).any():
                raise _create_step_function_error(transform, self.label)

    def _build_probe(self, values: Inputs) -> Inputs:
        """Return rows that span the variable's range, with the other inputs as in the first row of `values`."""
        first_rows = np.zeros(len(self.probe_values), dtype=np.intp)
        return {label: value[first_rows] for label, value in values.items()} | {self.label: self.probe_values}

    def _bound_rounding_error(self, values: Inputs) -> Array:
        """Return eps sum_j |x_j beta_j| (n,), which is large where the columns cancel, as raw powers of a year do."""
        inputs = self.result.design.evaluate_inputs(values, len(values[self.label]), skip_unseen=True)
        matrix, coefficients = self.result.design.build_matrix(inputs), np.abs(self.result.model.raw_coefficients)

        def sum_block(rows: slice) -> Array:
            blocks = (block._replace(values=np.abs(block.values)) for block in matrix.get_row_blocks(rows))
            pairs = zip(blocks, matrix.column_slices, strict=True)
            return sum(
                (block.multiply_coefficients(coefficients[j]) for block, j in pairs), np.zeros(rows.stop - rows.start)
            )

        return EPSILON * np.nan_to_num(inputs.scatter_rows(matrix.stack_blocks(sum_block)))

    @capture_warnings()
    def _select_steps(self, values: Inputs) -> Array:
        """Return the step (n,) at each row, or NaN where a transform is discontinuous."""
        probe, min_step = self._build_probe(values), _MIN_RELATIVE_STEPS[self.order]
        (predictor_range,) = np.maximum(_compute_ranges(self._evaluate_predictor(probe)), 0)
        error = self._bound_rounding_error(probe).max() / (predictor_range or np.inf)
        relative_step = np.clip(error ** (1 / (self.order + 2)), min_step, _MAX_RELATIVE_STEP)
        steps = np.full(len(values[self.label]), relative_step * self.range)
        for transform in self.transforms:
            steps = self._reduce_steps(
                partial(self._evaluate_transform, transform), values, steps, _MAX_TRANSFORM_CURVATURE
            )
        if (stride := len(steps) // _MAX_SAMPLE_ROWS) > 1:
            sample = {label: value[::stride] for label, value in values.items()}
            if (self._reduce_for_predictor(sample, steps[::stride]) == steps[::stride]).all():
                return steps
        return self._reduce_for_predictor(values, steps)

    def _reduce_for_predictor(self, values: Inputs, steps: Array) -> Array:
        """Only the transforms decide whether a derivative exists, so a row that fails the test keeps its step."""
        noise = _MAX_PREDICTOR_CURVATURE * self._bound_rounding_error(values)[:, None]
        reduced = self._reduce_steps(self._evaluate_predictor, values, steps, _MAX_PREDICTOR_CURVATURE, noise)
        return np.where(np.isnan(reduced), steps, reduced)

    def _reduce_steps(
        self, evaluate: RowFunction, values: Inputs, steps: Array, max_curvature: float, noise: Array | float = 0.0
    ) -> Array:
        """Return steps (n,) at which each second difference is small beside the range, or below `noise`; else NaN."""
        centre = evaluate(values)
        ranges = np.maximum(_compute_ranges(evaluate(self._build_probe(values))), _compute_ranges(centre))
        limits = max_curvature * _MIN_RELATIVE_STEPS[self.order] ** 2 * ranges + 16 * EPSILON * np.abs(centre) + noise
        for _ in range(_MAX_STEP_REDUCTIONS):
            lower, upper = (evaluate(self._shift_values(values, sign * steps)) for sign in (-1, 1))
            if (is_accurate := (np.abs(upper - 2 * centre + lower) <= limits).all(axis=1)).all():
                break
            steps = np.where(is_accurate, steps, steps * _STEP_FACTOR)
        return np.where(is_accurate, steps, np.nan)


def _compute_ranges(columns: Array) -> Array:
    is_finite = np.isfinite(columns)
    return columns.max(axis=0, where=is_finite, initial=-np.inf) - columns.min(axis=0, where=is_finite, initial=np.inf)


def _create_step_function_error(transform: Expression, label: str) -> DataError:
    return DataError(
        f"{transform.label} is a step function of {label}, so it has no derivative. Compare values with reference=, "
        "or use a spline."
    )
