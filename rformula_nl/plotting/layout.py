"""Figures, axis labels, ticks and legends."""

import functools
import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from rformula_nl.data.times import restore_times
from rformula_nl.data.typed import DATES, VectorType
from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import Array

_PANEL_WIDTH, _PANEL_HEIGHT = 3.9, 3.3  # Inches.
# The tick labels that fit along one panel: rotated text, and unrotated integers of one or two digits.
_MAX_TEXT_TICKS, _MAX_INTEGER_TICKS = 24, 8
# In points: the gap between horizontal labels, and the width that a panel's vertical axis takes.
_LABEL_GAP, _Y_AXIS_WIDTH = 4, 50
# The font scales and line lengths that are tried, in order, before labels are rotated.
_FONT_SCALES, _LINE_LENGTHS, _MAX_LINE_COUNT = (1, 0.85), (80, 16, 12, 9, 7), 3
# More labels than this overlap unless they are vertical.
_MAX_SLANTED_TICKS = 8


def escape_label(text: object) -> str:
    """Escape `text` for matplotlib, which parses $...$ as mathtext and omits legend labels that start with _."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def resolve_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    return plt.subplots(layout="constrained")[1] if ax is None else resolve_panel_axes(ax, 1)[0]


def resolve_panel_axes(ax: Any, panel_count: int, max_columns: int = 3) -> Array:
    """Return axes of shape (panel_count,): the first of those in `ax`, or those of a new figure if it is None."""
    if ax is not None:
        if len(axes := np.ravel(ax)) < panel_count:
            raise DataError(f"This plot needs {panel_count} axes, but ax contains {len(axes)}.")
        return axes[:panel_count]
    row_count = math.ceil(panel_count / max_columns)
    column_count = math.ceil(panel_count / row_count)
    figure = plt.figure(figsize=(_PANEL_WIDTH * column_count, _PANEL_HEIGHT * row_count), layout="constrained")
    return np.array([figure.add_subplot(row_count, column_count, index + 1) for index in range(panel_count)])


def set_axis_labels(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set_xlabel(escape_label(x_label))
    ax.set_ylabel(escape_label(y_label))


def convert_to_axis_units(values: Any, kind: str) -> Array:
    """Convert the numeric encoding of dates and timestamps to datetime64 in UTC. Other kinds remain numeric."""
    if kind not in ("dates", "timestamps"):
        return np.asarray(values)
    return np.asarray(restore_times(values, DATES if kind == "dates" else VectorType("timestamps")))


def set_time_zone(ax: Axes, vector_type: VectorType) -> None:
    """Label the horizontal axis in the variable's time zone, if it has one."""
    if vector_type.zone is not None:
        ax.xaxis_date(vector_type.zone)


def set_level_ticks(ax: Axes, labels: Sequence[str]) -> None:
    """Label x = 0, 1, ... with the factor levels `labels`, subsampled, wrapped or rotated to avoid overlap."""
    are_short_integers = all(label.isdigit() and len(label) < 3 for label in labels)
    stride = math.ceil(len(labels) / (_MAX_INTEGER_TICKS if are_short_integers else _MAX_TEXT_TICKS))
    tick_labels, text_style = _fit_tick_labels(labels[::stride], stride * _estimate_width(ax) / (len(labels) + 0.2))
    ax.set_xticks(np.arange(len(labels))[::stride], list(map(escape_label, tick_labels)), **text_style)
    ax.set_xlim(-0.6, len(labels) - 0.4)


def _estimate_width(ax: Axes) -> float:
    """Return the width of `ax` in points. A layout engine will expand it to fill its cell of the grid."""
    points_per_pixel, cell = 72 / ax.figure.dpi, ax.get_subplotspec()
    if cell is None or ax.figure.figure.get_layout_engine() is None:
        return ax.bbox.width * points_per_pixel
    return ax.figure.bbox.width * points_per_pixel * len(cell.colspan) / cell.get_gridspec().ncols - _Y_AXIS_WIDTH


def _fit_tick_labels(labels: Sequence[str], spacing: float) -> tuple[Sequence[str], dict[str, Any]]:
    """Return the text and style of labels that are `spacing` points apart: horizontal if they fit, else rotated."""
    font = FontProperties(size=plt.rcParams["xtick.labelsize"])
    font_size = font.get_size_in_points()
    measure_width = functools.cache(lambda line: text_to_path.get_text_width_height_descent(line, font, False)[0])
    for scale, line_length in itertools.product(_FONT_SCALES, _LINE_LENGTHS):
        wrapped = [textwrap.wrap(label, line_length, break_long_words=False) for label in labels]
        widths = scale * np.array([max(map(measure_width, lines), default=0) for lines in wrapped])
        if max(map(len, wrapped)) <= _MAX_LINE_COUNT and np.all((widths[1:] + widths[:-1]) / 2 + _LABEL_GAP <= spacing):
            return ["\n".join(lines) for lines in wrapped], {"fontsize": scale * font_size}
    rotation = 35 if len(labels) <= _MAX_SLANTED_TICKS else 90
    return labels, {
        "fontsize": _FONT_SCALES[-1] * font_size,
        "rotation": rotation,
        "ha": "right",
        "va": "center",
        "rotation_mode": "anchor",
    }


def add_legend(ax: Axes, title: str | None = None) -> None:
    """Add a legend if `ax` has more than one labelled artist, or if a `title` names a grouping variable."""
    if len(ax.get_legend_handles_labels()[0]) > (title is None):
        ax.legend(title=title and escape_label(title), fontsize="small", title_fontsize="small")
