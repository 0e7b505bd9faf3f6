"""The fitted mean against one variable, with its band and the observations."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rformula_nl.data.values import Value
from rformula_nl.data.xy_input import XYInput
from rformula_nl.inference.conditional_effects import CurveOptions, estimate_curve
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.inference.result import TrainingResult
from rformula_nl.plotting import layout, primitives
from rformula_nl.plotting.contrast_axes import draw_reference_marks, format_curve_label
from rformula_nl.plotting.surface_plots import draw_surface
from rformula_nl.plotting.term_plots import TermPanels
from rformula_nl.plotting.variable_axis import CurveGroup, VariableAxis
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_flags
from rformula_nl.utils.warnings import capture_warnings

_Curves = list[tuple[CurveGroup, dict[str, Array]]]


def plot_model(
    model: RegressionResult,
    variable: str | None,
    by: str | None,
    fixed: Mapping[str, Any] | None,
    options: CurveOptions,
    ax: Any,
    style: dict[str, Any],
    *,
    band: bool,
    data: bool,
    knots: bool,
) -> Any:
    """Draw the mean against `variable`. With several predictors and no `variable`, draw term panels or a surface."""
    validate_flags(band=band, data=data, knots=knots)
    grid, data = model.build_grid(), data and model.has_rows
    fixed_values = grid.read_fixed_values(fixed)
    free_names = [name for name in grid.predictors if name != by and name not in fixed_values]
    if variable is None and len(free_names) == 1:
        variable = free_names[0]
    if variable is None and by is None and free_names and options.is_mean_curve:
        if isinstance(model, TrainingResult):
            return TermPanels(model, options.band, style, band=band, residuals=False, rug=data).draw_terms(None, ax)
        if len(free_names) == 2:
            ax = layout.resolve_axes(ax)
            return draw_surface(ax, grid, free_names, fixed_values, model.predict_mean, model.response_labels.response)
    axis = VariableAxis(grid, grid.resolve_variable(variable))
    curves = _evaluate_curves(model, axis, by, fixed_values, options, band=band)
    ax = layout.resolve_axes(ax)
    _draw_model(ax, model, axis, curves, options, style, data=data)
    if knots:
        _draw_knots(ax, axis)
    layout.add_legend(ax, by)
    return ax


def _evaluate_curves(
    model: RegressionResult,
    axis: VariableAxis,
    by: str | None,
    fixed_values: Mapping[str, Value],
    options: CurveOptions,
    *,
    band: bool,
) -> _Curves:
    curves = [
        (group, _evaluate_curve(model, axis, {**fixed_values, **group.fixed_values}, options, band=band))
        for group in _build_curve_groups(model, axis.grid, by)
    ]
    if options.is_contrast and by is not None:  # The reference group's own curve is the line of no effect.
        return [curve for curve in curves if np.nansum(curve[1].get("se_fit", 1.0)) > 0] or curves
    return curves


def _draw_model(
    ax: Axes,
    model: RegressionResult,
    axis: VariableAxis,
    curves: _Curves,
    options: CurveOptions,
    style: Mapping[str, Any],
    *,
    data: bool,
) -> None:
    """Draw the curves, the observations, any reference marks and the axis labels."""
    shows_data, shows_mean = data and not primitives.has_observations(ax), _is_mean_scale(model, options)
    _draw_curves(ax, model, axis, curves, style, shows_data=shows_data and shows_mean)
    if shows_data and not (shows_mean or axis.is_discrete):
        primitives.draw_rug(ax, axis.locate_observations(slice(None))[0])
    if options.is_contrast:
        draw_reference_marks(ax, axis, options)
    layout.set_axis_labels(ax, axis.name, format_curve_label(model, axis.name, options))


def _is_mean_scale(model: RegressionResult, options: CurveOptions) -> bool:
    is_identity = not isinstance(model, TrainingResult) or model.model.family.link.is_identity
    return not options.is_contrast and (options.scale == "response" or is_identity)


def _build_curve_groups(model: RegressionResult, grid: ReferenceGrid, by: str | None) -> list[CurveGroup]:
    """Return a group for each level of `by`, or one that is labelled with the formula's right-hand side."""
    if by is None:
        return [CurveGroup(model.formula_text.partition("~")[2].strip(), {})]
    return VariableAxis(grid, grid.resolve_variable(by)).group_by_level()


def _evaluate_curve(
    model: RegressionResult, axis: VariableAxis, fixed_values: Mapping[str, Value], options: CurveOptions, *, band: bool
) -> dict[str, Array]:
    """Return the curve and its band, each of shape (len(axis.values),)."""
    varying = {axis.name: axis.values}
    with capture_warnings():  # Undefined predictions are visible as gaps in the curve.
        if not band and options.is_mean_curve:  # Standard errors can cost more than the mean.
            inputs = axis.grid.build_inputs(varying, fixed_values)
            return {"fit": inputs.scatter_rows(model.predict_mean(inputs))}
        values = axis.grid.build_values(varying, fixed_values)
        columns = estimate_curve(model, axis.grid, axis.name, values, options, skip_unseen=True)[1]
    return columns if band else {name: columns[name] for name in ("fit", "se_fit")}


def _draw_curves(
    ax: Axes,
    model: RegressionResult,
    axis: VariableAxis,
    curves: _Curves,
    style: Mapping[str, Any],
    *,
    shows_data: bool,
) -> None:
    """Draw each curve with its observations: a scatter plot, or two rugs for a binary response."""
    y = model.response.y if shows_data else np.empty(0)
    is_binary = model.response_labels.event is not None and not y @ (1 - y)
    for group, columns in curves:
        line = axis.draw_effect(ax, columns, group, style)
        if shows_data and not is_binary:
            x, has_value = axis.locate_observations(group.rows)
            primitives.draw_scatter(ax, x, y[group.rows][has_value], line.get_color() if group.fixed_values else None)
    if shows_data and is_binary:
        for outcome in (0, 1):
            primitives.draw_rug(ax, axis.locate_observations(np.flatnonzero(y == outcome))[0], top=bool(outcome))


def _draw_knots(ax: Axes, axis: VariableAxis) -> None:
    for knot in layout.convert_to_axis_units(axis.grid.find_knots(axis.name), axis.kind):
        ax.axvline(knot, **primitives.get_reference_style(":"), gid="knot")


def plot_xy_input(
    xy_input: XYInput, table: pd.DataFrame, ax: Axes | None, style: dict[str, Any], *, band: bool, data: bool
) -> Axes:
    """Draw the curve in `table`, whose first column is x, over the observations in `xy_input`."""
    validate_flags(band=band, data=data)
    ax, kind = layout.resolve_axes(ax), xy_input.x_type.kind
    layout.set_time_zone(ax, xy_input.x_type)
    if data and not primitives.has_observations(ax):
        primitives.draw_scatter(ax, layout.convert_to_axis_units(xy_input.x, kind), xy_input.y)
    x = layout.convert_to_axis_units(xy_input.read_x(table.iloc[:, 0])[0], kind)
    columns = {name: table[name].to_numpy() for name in (["fit", "lwr", "upr"] if band else ["fit"])}
    primitives.draw_curve(ax, x, columns, style)
    layout.set_axis_labels(ax, xy_input.x_name, xy_input.y_name)
    layout.add_legend(ax)
    return ax
