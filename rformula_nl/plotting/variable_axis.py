"""The mapping from a model variable to the horizontal axis."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from rformula_nl.data.typed import get_type
from rformula_nl.data.values import Value, get_level_keys
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.operators import to_factor
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.plotting import layout, primitives
from rformula_nl.utils.arrays import Array

# More curves than this cannot be distinguished in one panel.
MAX_CURVE_COUNT = 30
# About one evaluation point per pixel of a panel's width.
_CURVE_POINT_COUNT = 400
# In units of the distance between adjacent levels.
_JITTER_HALF_WIDTH, _DODGE_WIDTH = 0.25, 0.6


class CurveGroup(NamedTuple):
    """The training rows that one curve represents: all rows, or those at one level of a grouping variable.

    `fixed_values` maps the grouping variable to that level. `dodge` is the horizontal offset that separates the
    groups on a discrete axis.
    """

    label: str
    fixed_values: Mapping[str, Value]
    rows: Array | slice = slice(None)
    dodge: float = 0.0


class VariableAxis:
    """The `values` of the variable `name` at which curves are evaluated, and their axis coordinates."""

    def __init__(self, grid: ReferenceGrid, name: str) -> None:
        self.grid, self.name = grid, name
        self.kind, self.is_discrete = grid.inputs[name].kind, grid.is_discrete(name)
        self.values = grid.build_axis_values(name, _CURVE_POINT_COUNT)
        if isinstance(self.values, np.ndarray) and not self.is_discrete:
            # Evaluating on both sides of each break draws discontinuities as vertical lines.
            breaks = grid.find_breaks(name)
            breaks = breaks[(breaks > self.values[0]) & (breaks < self.values[-1])]
            self.values = np.unique(
                [*self.values, *np.nextafter(breaks, -np.inf), *breaks, *np.nextafter(breaks, np.inf)]
            )

    def get_labels(self) -> list[str]:
        return to_factor(self.values).get_labels().tolist()

    def draw_effect(
        self, ax: Axes, columns: Mapping[str, Array], group: CurveGroup, style: Mapping[str, Any]
    ) -> Line2D:
        """Draw `columns`, each of shape (len(values),), as a curve or, on a discrete axis, as level effects."""
        style = {"label": layout.escape_label(group.label), **style}
        if not self.is_discrete:
            layout.set_time_zone(ax, get_type(self.grid.inputs[self.name].template))
            return primitives.draw_curve(ax, layout.convert_to_axis_units(self.values, self.kind), columns, style)
        layout.set_level_ticks(ax, self.get_labels())
        return primitives.draw_level_effects(ax, np.arange(len(self.values)) + group.dodge, columns, style)

    def locate_observations(self, rows: Array | slice) -> tuple[Array, Array]:
        """Return the axis coordinates of the training `rows` that have a value, and the mask of those among `rows`."""
        observed = self.grid.get_observed_values(self.name)
        values, has_value = observed[rows], self.grid.find_usable_rows(observed)[rows]
        if not self.is_discrete:
            return layout.convert_to_axis_units(values[has_value], self.kind), has_value
        level_indices = np.searchsorted(get_level_keys(self.values), get_level_keys(values)[has_value])
        jitter = np.random.default_rng(0).uniform(-_JITTER_HALF_WIDTH, _JITTER_HALF_WIDTH, len(level_indices))
        return level_indices + jitter, has_value

    def group_by_level(self) -> list[CurveGroup]:
        """Return one group for each level of this variable."""
        level_count = len(self.values)
        if not self.is_discrete or level_count > MAX_CURVE_COUNT:
            raise DataError(
                f"To draw a curve for each level, {self.name} must be a factor with at most {MAX_CURVE_COUNT} levels."
            )
        observed_keys = get_level_keys(self.grid.get_observed_values(self.name)) if self.grid.has_rows else np.empty(0)
        return [
            CurveGroup(
                label,
                fixed_values={self.name: self.values[index : index + 1]},
                rows=observed_keys == key,
                dodge=_DODGE_WIDTH * (index - (level_count - 1) / 2) / level_count,
            )
            for index, (label, key) in enumerate(zip(self.get_labels(), get_level_keys(self.values), strict=True))
        ]
