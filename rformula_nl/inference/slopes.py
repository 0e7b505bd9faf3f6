"""Average marginal effects, as in ``avg_slopes`` of R's marginaleffects package.

The effect of a number is the derivative of the prediction, and that of a factor the change from its first level. Each
is averaged over the fitted rows, and so is its gradient in the coefficients, one block of rows at a time.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.values import Matrix, Value, get_level_keys
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.ir import Inputs
from rformula_nl.expressions.operators import to_factor
from rformula_nl.families.links import Link
from rformula_nl.inference import estimate_tables
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.derivatives import Differentiator
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.stencils import Stencil, linearize_stencil
from rformula_nl.linalg.block_matrix import MAX_BLOCK_ROWS
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import map_ordered, split_range

MAX_GROUP_COUNT = 1000
StencilFactory = Callable[[Inputs], Stencil]


def build_slope_table(
    result: TrainingResult, variables: Sequence[str], by: Sequence[str], link: Link, level: float
) -> pd.DataFrame:
    grid, problem = result.build_grid(), result.training.problem
    names = estimate_tables.read_variable_names(grid, variables) or _list_fixed_effects(grid)
    grid.check_can_vary(names)
    effects = [(name, *effect) for name in names for effect in _list_effects(result, grid, name)]
    if not effects:
        raise DataError("There is no variable whose slope could be estimated.")
    rows = np.flatnonzero(problem.get_prior_weights())
    groups, by_labels = _group_rows(grid, estimate_tables.read_variable_names(grid, by), rows)
    averages = np.vstack([_average_effect(result, name, build, link, rows, groups) for name, _, build in effects])
    covariance, group_count = result.covariance, groups.max() + 1
    # As in marginaleffects, tests are normal ones, except that few clusters need Student's t.
    df = math.inf if covariance.df == result.model.df_dispersion else covariance.df
    linear = estimate_tables.create_estimates(averages[:, 0], averages[:, 1:] @ covariance.raw_root, df)
    terms, contrasts = (np.repeat([effect[index] for effect in effects], group_count) for index in (0, 1))
    tiled = [(name, values[np.tile(np.arange(group_count), len(effects))]) for name, values in by_labels]
    columns = estimate_tables.compute_estimate_columns(linear, BandOptions(level))
    return estimate_tables.build_estimate_frame([("term", terms), ("contrast", contrasts), *tiled], columns)


def _list_fixed_effects(grid: ReferenceGrid) -> list[str]:
    indices = (index for index, item in enumerate(grid.design.basis_inputs) if not item.is_random_effect)
    return list(dict.fromkeys(node.name for node in grid.design.find_inputs(indices).values()))


def _list_effects(result: TrainingResult, grid: ReferenceGrid, name: str) -> Iterator[tuple[str, StencilFactory]]:
    """Yield the label and the stencil of each effect. A number that is 0 or 1 counts as a factor."""
    levels = grid.find_levels(name)
    if levels is None or not (grid.is_discrete(name) or np.array_equal(np.asarray(levels), [0, 1])):
        yield "dY/dX", Differentiator(result, grid, name, 1).build_stencil
        return
    labels = to_factor(levels).get_labels()
    for index in range(1, len(levels)):
        yield f"{labels[index]} - {labels[0]}", partial(_compare_levels, grid.inputs[name].label, levels, index)


def _compare_levels(label: str, levels: Value, index: int, values: Inputs) -> Stencil:
    count = len(values[label])
    return Stencil([{**values, label: levels[np.full(count, index)]}], np.ones((1, count))).subtract_reference(
        {label: levels[:1]}
    )


def _group_rows(grid: ReferenceGrid, names: Sequence[str], rows: Array) -> tuple[Array, list[tuple[str, Any]]]:
    """Return the group (n,) of each of `rows`, and each variable's value in each group that has rows."""
    if not names:
        return np.zeros(len(rows), dtype=np.intp), []
    columns: list[Any] = [grid.get_observed_values(name)[rows] for name in names]
    if any(isinstance(column, Matrix) for column in columns):
        raise DataError("by takes single columns, not a matrix.")
    keys = pd.DataFrame(dict(enumerate(map(get_level_keys, columns))))
    groups = keys.groupby(list(keys.columns), dropna=False).ngroup().to_numpy()
    if (count := groups.max() + 1) > MAX_GROUP_COUNT:
        raise DataError(f"by divides the rows into {count:,} groups; the limit is {MAX_GROUP_COUNT:,}. Use a factor.")
    representatives = np.empty(count, dtype=np.intp)
    representatives[groups] = np.arange(len(groups))
    return groups, [(n, grid.to_user_values(n, x[representatives])) for n, x in zip(names, columns, strict=True)]


def _average_effect(
    result: TrainingResult, name: str, build_stencil: StencilFactory, link: Link, rows: Array, groups: Array
) -> Array:
    """Return a row for each group: the average effect, followed by its gradient in the raw coefficients."""
    sizes = np.bincount(groups)

    def sum_block(block: slice) -> Array:
        values = result.frame.select_inputs(rows[block], result.design.inputs)
        inputs, weights = build_stencil(values).evaluate_inputs(result.design, skip_unseen=True)
        if inputs[0].is_complete is not None or np.isnan(weights).any():
            raise DataError(f"The effect of {name} is undefined at some rows, as at a jump or an unseen combination.")
        linearized, codes = linearize_stencil(result, inputs, weights, link), groups[block]
        sums = np.zeros((len(sizes), 1 + len(result.model.raw_coefficients)))
        sums[:, 0] = np.bincount(codes, linearized.estimates, len(sizes))
        for matrix, factors in zip(linearized.matrices, linearized.factors, strict=True):
            sums[:, 1:] += matrix.sum_rows_by_group(factors, codes, len(sizes))
        return sums

    return sum(map_ordered(sum_block, split_range(len(rows), MAX_BLOCK_ROWS)), np.zeros((1, 1))) / sizes[:, None]
