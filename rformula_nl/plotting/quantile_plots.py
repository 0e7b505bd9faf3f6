"""Q-Q plots, against the normal distribution or a simulated one."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from rformula_nl.inference.simulated_residuals import ResidualEnvelope
from rformula_nl.plotting import primitives
from rformula_nl.plotting.point_labels import label_outliers
from rformula_nl.utils.arrays import Array


def draw_normal_qq(ax: Axes, values: Array, row_labels: pd.Index, *, is_half_normal: bool = False) -> None:
    """Draw sorted `values`, of shape (n,), against normal quantiles, with a line through the quartiles."""

    def compute_quantiles(probabilities: Array) -> Array:
        return ndtri((1 + probabilities) / 2 if is_half_normal else probabilities)

    order, count = np.argsort(values), len(values)
    offset = 3 / 8 if count <= 10 else 0.5  # The plotting positions of R's `ppoints`.
    theoretical = compute_quantiles((np.arange(1, count + 1) - offset) / (count + 1 - 2 * offset))
    observed = values[order]
    primitives.draw_scatter(ax, theoretical, observed)
    label_outliers(ax, theoretical, observed, np.abs(observed), row_labels[order])
    x1, x2 = compute_quantiles(np.array([0.25, 0.75]))
    y1, y2 = observed[[round(0.25 * (count - 1)), round(0.75 * (count - 1))]]
    ax.axline((x1, y1), (x2, y2), **primitives.get_reference_style(":"))


def draw_simulated_qq(ax: Axes, values: Array, row_labels: pd.Index, envelope: ResidualEnvelope) -> None:
    """Draw sorted `values`, of shape (n,), against their simulated medians, with the envelope and the identity line."""
    order = np.argsort(values)
    theoretical, observed = np.interp(np.arange(len(values)), envelope.ranks, envelope.median), values[order]
    primitives.draw_scatter(ax, theoretical, observed)
    label_outliers(ax, theoretical, observed, np.abs(observed), row_labels[order])
    ax.fill_between(
        envelope.median, envelope.lower, envelope.upper, color="C0", alpha=0.3, linewidth=0, zorder=0, gid="envelope"
    )
    ax.axline((0, 0), slope=1, **primitives.get_reference_style(":"))
