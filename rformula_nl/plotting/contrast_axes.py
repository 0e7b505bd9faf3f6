"""The vertical axis of a difference, a ratio or a derivative: its scale, its label and its reference marks."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator, LogLocator, NullFormatter, StrMethodFormatter

from rformula_nl.data.labels import format_label
from rformula_nl.inference.conditional_effects import CurveOptions
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.inference.result import TrainingResult
from rformula_nl.plotting import layout, primitives
from rformula_nl.plotting.variable_axis import VariableAxis

# The leading digits of the ticks of a ratio, for an axis of at most so many decades.
_TICK_DIGITS = {1.0: (1, 1.5, 2, 3, 5, 7), 3.0: (1, 2, 5), math.inf: (1,)}
# Up to this many decades, evenly spaced ticks read better.
_MAX_LINEAR_DECADES = 0.5


def draw_reference_marks(ax: Axes, axis: VariableAxis, options: CurveOptions) -> None:
    """Draw the line of no effect, and a marker at the reference if that is a point of the curve."""
    color, null_value = primitives.get_foreground_color(), float(options.scale == "ratio")
    ax.axhline(null_value, **primitives.get_reference_style("--"), zorder=1, gid="reference")
    if list(reference := options.reference or {}) == [axis.name] and not (axis.is_discrete or options.deriv):
        x = layout.convert_to_axis_units(axis.grid.read_values(axis.name, reference[axis.name]), axis.kind)
        ax.plot(x, [null_value], marker="D", markersize=5, linestyle="none", color=color, zorder=4, gid="reference")
    if options.scale == "ratio":
        _set_ratio_scale(ax)


def _set_ratio_scale(ax: Axes) -> None:
    ax.set_yscale("log")
    decades = np.ptp(np.log10(ax.get_ylim()))
    digits = next(digits for max_decades, digits in _TICK_DIGITS.items() if decades <= max_decades)
    ax.yaxis.set_major_locator(AutoLocator() if decades <= _MAX_LINEAR_DECADES else LogLocator(subs=digits))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())


def format_curve_label(model: RegressionResult, variable: str, options: CurveOptions) -> str:
    label = model.response_labels.mean
    if not isinstance(model, TrainingResult):
        return label
    link = model.model.family.link
    if options.scale == "link" and not link.is_identity:
        label = f"{link.name}({label})"
    if options.deriv:
        label = f"d {label} / d {variable}" if options.deriv == 1 else f"d² {label} / d {variable}²"
    if not options.reference:
        return label
    if options.scale != "ratio":
        label = f"Difference in {label}"
    else:
        label = f"Odds ratio of {model.response_labels.response}" if link.name == "logit" else f"Ratio of {label}"
    reference = ", ".join(f"{name} = {format_label(value)}" for name, value in options.reference.items())
    return f"{label}\nagainst {reference}"
