"""A table of estimates as points with horizontal intervals, one row each."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rformula_nl.plotting import layout, primitives

_ROW_HEIGHT, _MARGIN_HEIGHT, _MAX_HEIGHT = 0.3, 1.0, 30.0  # Inches.
# The part of a row that the groups share.
_DODGE_HEIGHT = 0.6


def plot_estimates(
    table: pd.DataFrame, by: Sequence[str], quantity: str, ax: Axes | None, style: Mapping[str, Any], *, is_effect: bool
) -> Axes:
    """Draw each combination of `by` in its own color. An effect gets a line at zero."""
    names = [name for name in table.columns[: table.columns.get_loc("estimate")] if name not in by]
    row_indices, row_labels = pd.factorize(_join_labels(table, names))
    group_indices, group_labels = pd.factorize(_join_labels(table, by))
    if ax is None:
        height = _MARGIN_HEIGHT + _ROW_HEIGHT * len(row_labels) * max(len(group_labels) / 2, 1)
        size = plt.rcParams["figure.figsize"][0], min(height, _MAX_HEIGHT)
        _, ax = plt.subplots(figsize=size, layout="constrained")
    for index, label in enumerate(group_labels):
        rows = table[is_in_group := group_indices == index]
        y = row_indices[is_in_group] + _DODGE_HEIGHT * (index - (len(group_labels) - 1) / 2) / len(group_labels)
        defaults: dict[str, Any] = {
            "marker": "o",
            "linestyle": "none",
            "label": layout.escape_label(label),
            "zorder": 3,
        }
        (line,) = ax.plot(rows["estimate"], y, **defaults | primitives.normalize_line_style(style))
        ax.hlines(y, rows["conf_low"], rows["conf_high"], color=line.get_color())
    if is_effect:
        ax.axvline(0, **primitives.get_reference_style("--"), zorder=1)
    ax.set_yticks(np.arange(len(row_labels)), list(map(layout.escape_label, row_labels)))
    ax.set_ylim(len(row_labels) - 0.5, -0.5)
    layout.set_axis_labels(ax, quantity, "" if is_effect else ", ".join(names))
    layout.add_legend(ax, ", ".join(by) or None)
    return ax


def _join_labels(table: pd.DataFrame, names: Sequence[str]) -> Any:
    rows = table[list(names)].astype(str).to_numpy()
    return np.array([", ".join(label for label in row if label != "dY/dX") for row in rows], dtype=object)
