"""The distribution of bootstrap replicates."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from rformula_nl.exceptions import DataError
from rformula_nl.plotting import layout, primitives
from rformula_nl.utils.arrays import Array


def plot_replicates(replicates: Array, original: float, label: str, ax: Any) -> Array:
    """Draw a histogram and a normal Q-Q plot of the finite `replicates` (R,)."""
    if not len(replicates):
        raise DataError(f"{label} has no finite replicate to draw.")
    histogram_ax, qq_ax = axes = layout.resolve_panel_axes(ax, 2)
    style = primitives.get_reference_style("--")
    histogram_ax.hist(replicates, bins=min(max(len(replicates) // 25, 10), 60), density=True, alpha=0.7)
    histogram_ax.axvline(original, **style)
    layout.set_axis_labels(histogram_ax, label, "Density (dashed: original)")
    quantiles = ndtri(np.arange(1, len(replicates) + 1) / (len(replicates) + 1))
    primitives.draw_scatter(qq_ax, quantiles, np.sort(replicates))
    qq_ax.plot(quantiles[[0, -1]], replicates.mean() + replicates.std() * quantiles[[0, -1]], **style)
    layout.set_axis_labels(qq_ax, "Normal quantiles", label)
    return axes
