"""Plots of an elastic net path, and of its cross-validation error."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rformula_nl.plotting import layout, primitives
from rformula_nl.solvers.elastic_net import Path
from rformula_nl.utils.arrays import Array

_COUNT_TICKS, _MAX_LABELLED_LINES = 7, 7
_AXIS_LABELS = {"lambda": "\N{GREEK SMALL LETTER LAMDA}", "norm": "L1 norm", "dev": "Fraction of deviance explained"}


def plot_path(path: Path, names: Sequence[str], xvar: str, ax: Axes | None, style: Mapping[str, Any]) -> Axes:
    """The largest coefficients get a color and a legend entry, and the others are gray."""
    ax, slopes = layout.resolve_axes(ax), path.coefficients[:, 1:]
    x = {"lambda": path.lam, "norm": np.abs(slopes).sum(axis=1), "dev": path.dev_ratio}[xvar]
    order = np.argsort(-np.abs(slopes).max(axis=0), kind="stable")
    for rank, index in enumerate(order[: np.count_nonzero(slopes.any(axis=0))].tolist()):
        defaults: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 1}
        if rank < _MAX_LABELLED_LINES:
            defaults = {"label": layout.escape_label(names[index])}
        ax.plot(x, slopes[:, index], **defaults | primitives.normalize_line_style(style))
    _label_path_axes(ax, path, x, xvar, "Coefficient")
    if ax.get_legend_handles_labels()[0]:  # The lines fill the axes, so the legend is beside them.
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
    return ax


def plot_validation_curve(
    path: Path,
    errors: Array,
    standard_errors: Array,
    label: str,
    marks: Mapping[str, float],
    ax: Axes | None,
    style: Mapping[str, Any],
) -> Axes:
    ax = layout.resolve_axes(ax)
    primitives.draw_curve(
        ax, path.lam, {"fit": errors, "lwr": errors - standard_errors, "upr": errors + standard_errors}, style
    )
    for (name, lam), linestyle in zip(marks.items(), ("--", ":"), strict=True):
        ax.axvline(lam, **primitives.get_reference_style(linestyle), label=name)
    _label_path_axes(ax, path, path.lam, "lambda", label)
    layout.add_legend(ax)
    return ax


def _label_path_axes(ax: Axes, path: Path, x: Array, xvar: str, y_label: str) -> None:
    """Add the count of nonzero coefficients above the axes, at about evenly spaced positions."""
    ax.set_xscale("log" if xvar == "lambda" else "linear")
    positions = np.log(x[x > 0]) if xvar == "lambda" else x
    targets = np.linspace(positions.min(), positions.max(), _COUNT_TICKS) if len(positions) else np.empty(0)
    rows = np.unique([np.abs(positions - target).argmin() for target in targets]).astype(int)
    top = ax.secondary_xaxis("top")
    top.set_xticks(x[rows], list(map(str, np.count_nonzero(path.coefficients[rows, 1:], axis=1))))
    top.minorticks_off()
    top.set_xlabel("Nonzero coefficients")
    layout.set_axis_labels(ax, _AXIS_LABELS[xvar], y_label)
