"""Scatter plots, rugs, curves and intervals. Colors come from matplotlib's `rcParams`."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import to_rgb
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKUP

from rformula_nl.utils.arrays import Array

# Beyond this, more points add rendering time but no visible detail.
_MAX_SAMPLE_SIZE = 8000
# Bins per axis of the grid that preserves outliers. One bin is about the size of a marker.
_BIN_COUNT = 120
# With more points than this, markers are smaller, more transparent and rasterized.
_DENSE_POINT_COUNT = 1000
# From this number of levels, full-size markers overlap.
_DENSE_LEVEL_COUNT = 30
# The fraction of the data's range that separates the estimates from the edge, where a rug is drawn.
_RUG_MARGIN = 0.09
# The group id of the artists that show observations.
_DATA_GID = "data"


def get_foreground_color() -> Any:
    return plt.rcParams["text.color"]


def get_reference_style(linestyle: str) -> dict[str, Any]:
    """Return the style of a line that marks a reference value, such as zero or a knot."""
    return {"color": get_foreground_color(), "linestyle": linestyle, "linewidth": 0.9, "alpha": 0.7}


def get_colormap_name() -> str:
    return plt.rcParams["image.cmap"]


def _compute_bin_indices(values: Array) -> Array:
    numbers = values.astype(float, copy=False)
    minimum = numbers.min()
    return ((numbers - minimum) * ((_BIN_COUNT - 1) / (numbers.max() - minimum or 1.0))).astype(np.intp)


def _subsample_points(x: Array, y: Array) -> Array | slice:
    """Return the indices of a random sample, plus one point from each occupied bin that has no sampled point."""
    if len(x) <= _MAX_SAMPLE_SIZE:
        return slice(None)
    bin_indices = _compute_bin_indices(x) * _BIN_COUNT + _compute_bin_indices(y)
    sample = np.random.default_rng(0).choice(len(x), _MAX_SAMPLE_SIZE, replace=False)
    representatives = np.full(_BIN_COUNT**2, -1)
    representatives[bin_indices] = np.arange(len(x))
    representatives[bin_indices[sample]] = -1
    return np.append(sample, representatives[representatives >= 0])


def draw_scatter(ax: Axes, x: Array, y: Array, color: Any = None) -> None:
    indices = _subsample_points(x, y)
    x, y = x[indices], y[indices]
    is_dense = len(x) > _DENSE_POINT_COUNT
    ax.scatter(
        x,
        y,
        s=7 if is_dense else 13,
        color=get_foreground_color() if color is None else color,
        alpha=(0.16 if is_dense else 0.35) * (1 if color is None else 1.5),
        linewidths=0,
        rasterized=is_dense,
        gid=_DATA_GID,
    )


def draw_stems(ax: Axes, x: Array, y: Array) -> None:
    """Draw a vertical line from 0 to each `y`."""
    indices = _subsample_points(x, y)
    is_dense = len(x) > _DENSE_POINT_COUNT
    ax.vlines(
        x[indices], 0, y[indices], color=get_foreground_color(), linewidth=0.6, rasterized=is_dense, gid=_DATA_GID
    )


def draw_rug(ax: Axes, x: Array, *, top: bool = False) -> None:
    """Draw a rug of `x` on the bottom or top edge, with jitter if most values are tied."""
    if not len(x):
        return
    x = x[_subsample_points(x, x)]
    if x.dtype.kind == "f" and 1 < len(unique_values := np.unique(x)) < len(x) / 2:
        x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x)) * np.diff(unique_values).min()
    is_dense = len(x) > _DENSE_POINT_COUNT
    ax.set_ymargin(max(ax.margins()[1], _RUG_MARGIN))  # type: ignore[index]
    ax.plot(
        x,
        np.full(len(x), float(top)),
        transform=ax.get_xaxis_transform(),
        scaley=False,
        marker=TICKDOWN if top else TICKUP,
        markersize=4,
        markeredgewidth=0.6,
        linestyle="none",
        # Overlapping ticks saturate at this color, so a dense rug stays lighter than the estimates.
        color=tuple(np.mean([to_rgb(get_foreground_color()), to_rgb(ax.get_facecolor())], axis=0)),
        alpha=0.55 if is_dense else 0.9,
        zorder=1,
        rasterized=is_dense,
        gid=_DATA_GID,
    )


def has_observations(ax: Axes) -> bool:
    """Return whether `draw_scatter` or `draw_rug` has drawn on `ax`."""
    return any(artist.get_gid() == _DATA_GID for artist in ax.get_children())


def normalize_line_style(style: Mapping[str, Any]) -> dict[str, Any]:
    """Return `style` with aliases such as ``ls`` expanded, so that they override defaults."""
    return normalize_kwargs(dict(style), Line2D)


def draw_curve(ax: Axes, x: Any, columns: Mapping[str, Array], style: Mapping[str, Any]) -> Line2D:
    """Draw the column ``fit`` against `x`, and the band from ``lwr`` to ``upr`` if `columns` has them."""
    (line,) = ax.plot(x, columns["fit"], **{"zorder": 3, **normalize_line_style(style)})
    if isinstance(locator := ax.xaxis.get_major_locator(), AutoDateLocator):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    if "lwr" in columns:
        ax.fill_between(x, columns["lwr"], columns["upr"], color=line.get_color(), alpha=0.22, linewidth=0, zorder=2)
    return line


def draw_level_effects(ax: Axes, x: Array, columns: Mapping[str, Array], style: Mapping[str, Any]) -> Line2D:
    """Draw the column ``fit`` as markers at `x`, and intervals from ``lwr`` to ``upr`` if `columns` has them."""
    marker_size = 6 if len(x) < _DENSE_LEVEL_COUNT else 3
    default_style: dict[str, Any] = {"marker": "o", "markersize": marker_size, "linestyle": "none", "zorder": 3}
    (line,) = ax.plot(x, columns["fit"], **default_style | normalize_line_style(style))
    if "lwr" in columns:
        ax.vlines(x, columns["lwr"], columns["upr"], color=line.get_color(), zorder=2)
    return line
