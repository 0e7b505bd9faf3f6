"""Marginal means and their pairwise differences, as in R's emmeans package.

A marginal mean averages the linear predictor equally over the levels of the other factors, with each number at its
mean. The predictor is a sum of blocks, so each block is averaged over its own factors alone.
Reference: Searle, Speed and Milliken (1980).
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.values import Matrix, Value
from rformula_nl.design.design import DesignInputs
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.operators import to_factor
from rformula_nl.families.links import Link
from rformula_nl.inference import estimate_tables, multiplicity
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.linear_functions import LinearEstimates
from rformula_nl.inference.result import TrainingResult
from rformula_nl.linalg.split_matrix import check_dense_size
from rformula_nl.terms.base import evaluate_margins
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list


class MarginalMeans:
    """The means at the `cells` of the factors `names`.

    `products` has a row for each cell: the mean, its row of the covariance root, and its alias relations.
    """

    def __init__(self, result: TrainingResult, names: Sequence[Any], fixed: Mapping[str, Any] | None) -> None:
        self.result, self.grid = result, result.build_grid()
        self.names = estimate_tables.read_variable_names(self.grid, names)
        self.fixed = self.grid.read_fixed_values(fixed)
        self.grid.check_can_vary([*self.names, *self.fixed], self.fixed)
        self.levels: dict[str, Value] = {}
        for name in [name for name in self.grid.inputs if name not in self.fixed]:
            if (levels := self.grid.find_levels(name)) is None:
                self.fixed[name] = self._compute_mean(name)
            else:
                self.levels[name] = levels
        if others := [name for name in self.names if name not in self.levels]:
            raise DataError(
                f"{others[0]} is not a factor, or is in fixed. For a number, use bands() or estimate_slopes()."
            )
        self.cells = estimate_tables.cross_levels({name: self.levels[name] for name in self.names})
        self._root_width = result.covariance.raw_root.shape[1]
        self._subgrids: dict[tuple[str, ...], tuple[DesignInputs, Array, Array]] = {}
        self.products = self._average_blocks()

    def _compute_mean(self, name: str) -> Value:
        values = self.grid.get_usable_values(name)
        if isinstance(values, Matrix):
            return Matrix(values.values.mean(axis=0, keepdims=True), values.names)
        return np.asarray(values).mean(keepdims=True)

    def _average_blocks(self) -> Array:
        result, design = self.result, self.result.design
        relations = [] if result.alias_relations is None else [result.alias_relations]
        factors = [result.model.raw_coefficients[:, None], result.covariance.raw_root, *relations]
        shape = len(self.cells[self.names[0]]), sum(factor.shape[1] for factor in factors)
        check_dense_size(*shape)
        products = np.zeros(shape)
        # The slices end with those of any instruments of lo().
        for block, columns in zip(design.blocks, result.raw_column_slices, strict=False):
            nodes = design.find_inputs(index for margin in block.margins for index in margin.input_indices).values()
            inputs, groups, indices = self._build_subgrid(node.name for node in nodes)
            rows = evaluate_margins(block.margins, inputs.arrays, slice(0, inputs.row_count))
            means = rows.sum_by_group(groups) / np.bincount(groups)[:, None]
            products += np.hstack([means @ factor[columns] for factor in factors])[indices]
        if design.offsets:
            names = [node.name for offset in design.offsets for node in offset.find_inputs().values()]
            inputs, groups, indices = self._build_subgrid(names)
            assert inputs.offset is not None
            products[:, 0] += (np.bincount(groups, inputs.offset) / np.bincount(groups))[indices]
        return products

    def _build_subgrid(self, variable_names: Iterable[str]) -> tuple[DesignInputs, Array, Array]:
        """Cross the factors among `variable_names`.

        Return those rows, and the index of each row's and each cell's combination of the factors in `names`.
        """
        names = [name for name in dict.fromkeys(variable_names) if name in self.levels] or self.names[:1]
        if (subgrid := self._subgrids.get(tuple(names))) is not None:
            return subgrid
        crossed = estimate_tables.cross_levels({name: self.levels[name] for name in names})
        first_levels = {name: levels[:1] for name, levels in self.levels.items() if name not in names}
        inputs = self.grid.build_inputs({n: self.levels[n][crossed[n]] for n in names}, self.fixed | first_levels)
        if inputs.is_complete is not None:
            raise DataError(
                f"The means are not estimable: the model has no value at some levels of {format_list(names)}."
            )
        groups, indices = np.zeros(inputs.row_count, dtype=np.intp), np.zeros_like(self.cells[self.names[0]])
        for name in (name for name in names if name in self.cells):
            size = len(self.levels[name])
            groups, indices = groups * size + crossed[name], indices * size + self.cells[name]
        return self._subgrids.setdefault(tuple(names), (inputs, groups, indices))

    def _check_estimable(self, products: Array, subject: str) -> None:
        if count := np.count_nonzero((np.abs(products[:, 1 + self._root_width :]) > 1).any(axis=1)):
            raise DataError(
                f"{count} of the {len(products)} {subject} are not estimable: they depend on an aliased coefficient, "
                "as where a combination of levels has no rows. Simplify the model, or choose levels with fixed=."
            )

    def _estimate(self, products: Array) -> LinearEstimates:
        root = products[:, 1 : 1 + self._root_width]
        return estimate_tables.create_estimates(products[:, 0], root, self.result.covariance.df)

    def _get_labels(self, names: Sequence[str], rows: Array | slice) -> list[tuple[str, Any]]:
        return [(name, self.grid.to_user_values(name, self.levels[name][self.cells[name][rows]])) for name in names]

    def build_mean_table(self, link: Link, level: float) -> pd.DataFrame:
        self._check_estimable(self.products, "means")
        columns = estimate_tables.compute_estimate_columns(self._estimate(self.products), BandOptions(level), link)
        return estimate_tables.build_estimate_frame(self._get_labels(self.names, slice(None)), columns)

    def build_contrast_table(self, factor_count: int, link: Link, level: float, adjust: str) -> pd.DataFrame:
        """Compare the cells of the first `factor_count` names, within each combination of the others."""
        mean_count = math.prod(len(self.levels[name]) for name in self.names[:factor_count])
        if not 0 < (count := len(self.products) * (mean_count - 1) // 2) <= estimate_tables.MAX_ESTIMATE_COUNT:
            raise DataError(
                f"There are {count:,} pairs of means; expected 1 to {estimate_tables.MAX_ESTIMATE_COUNT:,}."
            )
        starts = np.arange(0, len(self.products), mean_count)[:, None]
        first, second = ((starts + indices).ravel() for indices in np.triu_indices(mean_count, 1))
        products = self.products
        if not link.is_identity:
            self._check_estimable(products, "means")
            means, derivatives = link.invert(products[:, 0])
            products = np.column_stack([means, products[:, 1 : 1 + self._root_width] * derivatives[:, None]])
        self._check_estimable(differences := products[first] - products[second], "contrasts")
        linear = self._estimate(differences)
        multiplier = multiplicity.compute_adjusted_critical_value(level, linear.df, mean_count, adjust)
        columns = estimate_tables.compute_estimate_columns(linear, BandOptions(level, multiplier))
        statistics = columns["statistic"].reshape(len(starts), -1)
        columns["p_value"] = multiplicity.adjust_p_values(statistics, linear.df, mean_count, adjust).ravel()
        parts = (to_factor(self.levels[name]).get_labels()[self.cells[name]] for name in self.names[:factor_count])
        labels = [" ".join(cell) for cell in zip(*parts, strict=True)]
        contrasts = [f"{labels[i]} - {labels[j]}" for i, j in zip(first, second, strict=True)]
        by_labels = self._get_labels(self.names[factor_count:], first)
        return estimate_tables.build_estimate_frame([("contrast", contrasts), *by_labels], columns)
