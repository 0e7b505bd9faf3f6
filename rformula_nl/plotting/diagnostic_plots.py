"""The six diagnostic panels of R's `plot.lm`."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rformula_nl.exceptions import DataError
from rformula_nl.inference import diagnostics
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.simulated_residuals import ENVELOPE_LEVEL, simulate_envelope
from rformula_nl.plotting import layout, primitives
from rformula_nl.plotting.point_labels import label_outliers
from rformula_nl.plotting.quantile_plots import draw_normal_qq, draw_simulated_qq
from rformula_nl.smoothers.local_regression import LocalRegression
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_integer

# R's defaults: `cook.levels` of `plot.lm`, and `f` of `lowess`.
_COOKS_DISTANCE_LEVELS, _TREND_SPAN = (0.5, 1), 2 / 3
# The trend is an exact local regression, whose cost is quadratic in the number of points.
_MAX_TREND_POINTS = 1000
# The height of a contour's label, as a fraction of the panel's.
_CONTOUR_LABEL_HEIGHT = 0.045


def plot_diagnostics(
    result: TrainingResult, which: Any, ax: Any, trend_style: dict[str, Any], envelope: bool | None
) -> Array:
    """Draw the panels with R's numbers `which`. Return their axes, of shape (panels,)."""
    numbers = sorted({validate_integer("which", number, 1, 6) for number in np.ravel(which).tolist()})
    if not numbers:
        raise DataError("which is empty; expected panel numbers from 1 to 6.")
    panels = _DiagnosticPanels(result, trend_style, envelope if 2 in numbers else False)
    draw_methods = (
        panels.draw_residuals,
        panels.draw_quantiles,
        panels.draw_scale_location,
        panels.draw_cooks_distances,
        panels.draw_residuals_by_leverage,
        panels.draw_cooks_by_leverage,
    )
    axes = layout.resolve_panel_axes(ax, len(numbers), max_columns=2 if len(numbers) == 4 else 3)
    for number, panel_ax in zip(numbers, axes, strict=True):
        draw_methods[number - 1](panel_ax)
    return axes


class _DiagnosticPanels:
    """The statistics of the `rows` that have a standardized residual, each of shape (n,), and a method per panel."""

    def __init__(self, result: TrainingResult, trend_style: dict[str, Any], envelope: bool | None) -> None:
        model, training = result.model, result.training
        self.result, self.trend_style, self.is_linear = result, trend_style, model.family.is_linear
        self.all_leverages = leverages = diagnostics.compute_leverages(training)
        standardized = diagnostics.compute_standardized_residuals(model, training, leverages, "pearson")
        self.is_drawn = np.isfinite(standardized) & (training.problem.get_prior_weights() > 0)
        if np.count_nonzero(self.is_drawn) < 2:
            raise DataError("The model fits every row exactly, so there are no residuals to draw.")
        self.rows = rows = slice(None) if self.is_drawn.all() else self.is_drawn
        self.leverages, self.standardized = leverages[rows], standardized[rows]
        self.cooks_distances = diagnostics.compute_cooks_distances(model, training, leverages)[rows]
        self.eta, self.row_labels = training.eta[rows], result.frame.index[rows]
        self.eta_label = "Fitted values" if self.is_linear else "Linear predictor"
        self.standardized_label = "Standardized residuals" if self.is_linear else "Std. Pearson residuals"
        self.envelope = simulate_envelope(result, rows) if _uses_envelope(result, envelope) else None
        if envelope and self.envelope is None:
            raise DataError(f"envelope=True needs a distribution to simulate, which {model.family.name} lacks.")

    def _draw_points(self, ax: Axes, x: Array, y: Array, outlier_scores: Array) -> None:
        primitives.draw_scatter(ax, x, y)
        label_outliers(ax, x, y, outlier_scores, self.row_labels)
        _draw_trend(ax, x, y, self.trend_style, robust=self.is_linear)

    def draw_residuals(self, ax: Axes) -> None:
        kind, y_label = ("response", "Residuals") if self.is_linear else ("pearson", "Pearson residuals")
        residuals = diagnostics.compute_residuals(self.result.training, kind)[self.rows]
        self._draw_points(ax, self.eta, residuals, np.abs(residuals))
        ax.axhline(0, **primitives.get_reference_style(":"))
        ax.set(title="Residuals vs Fitted", xlabel=self.eta_label, ylabel=y_label)

    def draw_quantiles(self, ax: Axes) -> None:
        model, training = self.result.model, self.result.training
        ax.set(title="Q-Q Residuals", xlabel="Theoretical quantiles", ylabel=self.standardized_label)
        if self.envelope is not None:
            residuals = diagnostics.compute_residuals(training, "deviance")[self.rows]
            draw_simulated_qq(ax, residuals, self.row_labels, self.envelope)
            ax.set(xlabel=f"Simulated quantiles ({ENVELOPE_LEVEL:.0%} envelope)", ylabel="Deviance residuals")
        elif self.is_linear:
            draw_normal_qq(ax, self.standardized, self.row_labels)
        else:
            residuals = diagnostics.compute_standardized_residuals(model, training, self.all_leverages)[self.rows]
            draw_normal_qq(ax, np.abs(residuals), self.row_labels, is_half_normal=True)
            ax.set_ylabel("|Std. deviance residuals|")

    def draw_scale_location(self, ax: Axes) -> None:
        magnitudes = np.abs(self.standardized)
        self._draw_points(ax, self.eta, np.sqrt(magnitudes), magnitudes)
        ax.set(title="Scale-Location", xlabel=self.eta_label, ylabel=f"\N{SQUARE ROOT}|{self.standardized_label}|")

    def draw_cooks_distances(self, ax: Axes) -> None:
        row_numbers = np.flatnonzero(self.is_drawn) + 1
        primitives.draw_stems(ax, row_numbers, self.cooks_distances)
        label_outliers(ax, row_numbers, self.cooks_distances, self.cooks_distances, self.row_labels)
        ax.set(title="Cook's Distance", xlabel="Observation number", ylabel="Cook's distance", ylim=(0, None))

    def draw_residuals_by_leverage(self, ax: Axes) -> None:
        self._draw_points(ax, self.leverages, self.standardized, self.cooks_distances)
        ax.set(title="Residuals vs Leverage", xlabel="Leverage", ylabel=self.standardized_label)
        _draw_cooks_contours(ax, self.result.df_model)
        ax.axhline(0, **primitives.get_reference_style(":"))

    def draw_cooks_by_leverage(self, ax: Axes) -> None:
        self._draw_points(ax, self.leverages / (1 - self.leverages), self.cooks_distances, self.cooks_distances)
        ax.set(
            title="Cook's Distance vs Leverage",
            xlabel="h / (1 \N{MINUS SIGN} h) (dashed: |std. residual|)",
            ylabel="Cook's distance",
        )
        _draw_residual_contours(ax, self.result.df_model, np.abs(self.standardized).max())


def _uses_envelope(result: TrainingResult, envelope: bool | None) -> bool:
    """By default, generalized models with mgcv's smooths have an envelope, and the others have R's own panel."""
    if envelope is None:
        return result.design.has_penalized_smooths and not result.model.family.is_linear
    return envelope


def _draw_trend(ax: Axes, x: Array, y: Array, style: dict[str, Any], *, robust: bool) -> None:
    stride = math.ceil(len(x) / _MAX_TREND_POINTS)
    sample = np.argsort(x + 1j * y)[::stride]  # Sorted by x and then y, so the trend does not depend on row order.
    x, y = x[sample], y[sample]
    with suppress(DataError):  # Too few distinct values of x for a local regression.
        trend = LocalRegression(x[:, None], y, None, _TREND_SPAN, 1, interpolate=False, normalize=False, robust=robust)
        ax.plot(x, trend.surface.fitted, **{"gid": "trend", **style})


def _draw_contour(ax: Axes, x: Any, y: Any) -> None:
    ax.plot(x, y, **primitives.get_reference_style("--"), gid="cook")


def _label_contours(ax: Axes, ends: list[tuple[float, float]]) -> None:
    """Label each (level, y) of `ends` in the right margin, unless it would overlap an earlier label."""
    min_distance = _CONTOUR_LABEL_HEIGHT * np.ptp(ax.get_ylim())
    label_heights: list[float] = []
    for level, y in ends:
        if all(abs(y - other) > min_distance for other in label_heights):
            label_heights.append(y)
            ax.annotate(
                f"{level:g}", (1, y), (3, 0), ax.get_yaxis_transform(), "offset points", va="center", fontsize="x-small"
            )


def _draw_cooks_contours(ax: Axes, df_model: float) -> None:
    """Draw the visible contours of Cook's distance D = r^2 h / (df_model (1 - h)), for residual r and leverage h."""
    x_max, (y_min, y_max) = min(ax.get_xlim()[1], 1), ax.get_ylim()
    leverages, ends = np.linspace(0, x_max, 101)[1:], []
    for distance in _COOKS_DISTANCE_LEVELS:
        magnitudes = np.sqrt(distance * df_model * (1 - leverages) / leverages)
        for residuals in (magnitudes, -magnitudes):
            if y_min < residuals[-1] < y_max:
                _draw_contour(ax, leverages, residuals)
                ends.append((distance, residuals[-1]))
                ax.set_xlabel("Leverage (dashed: Cook's distance)")
    ax.set(xlim=(0, x_max), ylim=(y_min, y_max))
    if x_max < 1:  # All contours meet at h = 1.
        _label_contours(ax, ends)


def _draw_residual_contours(ax: Axes, df_model: float, max_residual: float) -> None:
    """Draw the lines D = r^2 x / df_model of constant standardized residual r, where x = h / (1 - h)."""
    x_max, y_max = ax.get_xlim()[1], ax.get_ylim()[1]
    ends = []
    for residual in np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, max_residual))[1:]:
        slope = residual**2 / df_model
        _draw_contour(ax, [0, x_max], [0, slope * x_max])
        if slope * x_max <= y_max:
            ends.append((residual, slope * x_max))
        else:
            ax.annotate(
                f"{residual:g}",
                (y_max / slope, y_max),
                (2, -3),
                textcoords="offset points",
                ha="left",
                va="top",
                fontsize="x-small",
            )
    ax.set(xlim=(0, x_max), ylim=(0, y_max))
    _label_contours(ax, ends)
