"""Plots of the results of `cv_grid` and `regsubsets`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from rformula_nl.plotting import layout, primitives

_BEST_LABEL, _ONE_SE_LABEL = "least error", "simplest within 1 SE"


def plot_grid_search(
    table: pd.DataFrame, best_row: int, one_se_row: int, ax: Axes | None, style: dict[str, Any], *, band: bool
) -> Axes:
    """Draw the error against the first parameter in `table`, with a curve for each combination of the others."""
    ax, style = layout.resolve_axes(ax), primitives.normalize_line_style(style)
    x_name, *other_names = table.columns.drop(["error", "se"])
    x = _configure_parameter_axis(ax, table[x_name])
    labels = [", ".join(f"{name} = {table[name][row]}" for name in other_names) for row in table.index]
    for label, rows in table.assign(x_=x).sort_values("x_").groupby(pd.Series(labels), sort=False):
        limits = {"lwr": rows["error"] - rows["se"], "upr": rows["error"] + rows["se"]} if band else {}
        default_style = {"marker": "o", "markersize": 4, "label": layout.escape_label(label)}
        primitives.draw_curve(ax, rows["x_"], {"fit": rows["error"], **limits}, default_style | style)
    has_legend_entries = _BEST_LABEL in ax.get_legend_handles_labels()[1]
    for row, marker, label in ((best_row, "o", _BEST_LABEL), (one_se_row, "s", _ONE_SE_LABEL)):
        ax.plot(
            x[row],
            table["error"][row],
            marker,
            label=None if has_legend_entries else label,
            markersize=11,
            fillstyle="none",
            color=primitives.get_foreground_color(),
            zorder=4,
        )
    layout.set_axis_labels(ax, x_name, "Cross-validation error")
    layout.add_legend(ax)
    return ax


def _configure_parameter_axis(ax: Axes, values: pd.Series) -> pd.Series:
    """Set the horizontal ticks for a parameter's `values`, and return their axis coordinates."""
    if not pd.api.types.is_numeric_dtype(values):
        codes, labels = pd.factorize(values.map(str))
        layout.set_level_ticks(ax, list(labels))
        return pd.Series(codes)
    if pd.api.types.is_integer_dtype(values):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return values


def plot_subsets(scores: pd.Series, is_selected: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw the mask `is_selected`, of shape (sizes, columns), with each row labelled by its score."""
    ax = layout.resolve_axes(ax)
    cell_edges = (np.arange(count + 1) - 0.5 for count in is_selected.shape[::-1])
    ax.pcolormesh(
        *cell_edges,
        is_selected.to_numpy(dtype=float),
        cmap=ListedColormap(["none", "C0"]),
        vmin=0,
        vmax=1,
        edgecolors=ax.get_facecolor(),
        linewidth=0.5,
    )
    ax.set_xticks(range(is_selected.shape[1]), [layout.escape_label(name) for name in is_selected.columns], rotation=90)
    ax.set_yticks(range(len(scores)), [f"{score:.4g} ({size})" for size, score in scores.items()])
    ax.set(ylim=(len(scores) - 0.5, -0.5), ylabel=f"{scores.name} (size)")
    return ax
