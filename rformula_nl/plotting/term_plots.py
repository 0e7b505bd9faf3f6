"""Partial-effect plots: the panels of each term of a model."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from pandas.api.types import is_list_like

from rformula_nl.bases.coding import IdentityBasis, IndicatorBasis
from rformula_nl.data.values import Matrix, Value
from rformula_nl.design.design import DesignInputs
from rformula_nl.exceptions import DataError
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.prediction_view import find_label_indices
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.term_effects import TermEffects
from rformula_nl.plotting import layout, primitives
from rformula_nl.plotting.quantile_plots import draw_normal_qq
from rformula_nl.plotting.surface_plots import SurfaceMesh, choose_contour_levels
from rformula_nl.plotting.term_slices import TermSlice, build_slices
from rformula_nl.plotting.variable_axis import MAX_CURVE_COUNT, CurveGroup, VariableAxis
from rformula_nl.terms.base import Term
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.validation import validate_choice, validate_flags
from rformula_nl.utils.warnings import capture_warnings, emit_warning

# 16 rows of three panels make a figure more than 50 inches high.
_MAX_PANEL_COUNT = 48
# A factor smooth with more levels than this has no legend, since matplotlib's default colors repeat, and no bands.
_MAX_LABELLED_CURVES = 10
_SURFACE_LABELS = {
    "fit": "{}",
    "se_fit": "standard error of {}",
    "lwr": "lower limit of {}",
    "upr": "upper limit of {}",
}


class TermPanels:
    """Draws a term as curves or level effects, as contours, or as a Q-Q plot of random effects."""

    def __init__(
        self,
        result: TrainingResult,
        options: BandOptions,
        style: Mapping[str, Any],
        *,
        band: bool,
        residuals: bool,
        rug: bool,
        surface: str | Sequence[str] = "fit",
    ) -> None:
        validate_flags(band=band, residuals=residuals, rug=rug)
        self.result, self.options, self.style = result, options, style
        self.shows_band, self.shows_residuals, self.shows_rug = band, residuals, rug
        self.surface_columns = list(surface) if isinstance(surface, list | tuple) and surface else [str(surface)]
        for column in self.surface_columns:
            validate_choice("surface", column, tuple(_SURFACE_LABELS))
        self.terms = result.design.terms
        self.grid, self.effects = result.build_grid(), TermEffects(result)
        # A term's effect does not depend on the inputs of other terms, so their values are arbitrary.
        self.reference_values = {name: self.grid.get_reference_value(name) for name in self.grid.inputs}
        self.term_variables = [self._find_variables(index) for index in range(len(self.terms))]

    def draw_terms(self, requested_terms: Any, ax: Any) -> Array:
        """Draw the terms with the given labels or variables, or all if None. Return the axes, of shape (panels,)."""
        term_indices = self._resolve_terms(requested_terms)
        if skipped := [index for index in term_indices if not self._can_draw_term(index)]:
            labels = format_list(self.terms[index].label for index in skipped)
            emit_warning(f"No panel can show {labels}. Use plot(variable, fixed=...).")
        term_indices = [index for index in term_indices if index not in skipped]
        with capture_warnings():
            counts = [self._count_panels(index) for index in term_indices]
            if not 0 < sum(counts) <= _MAX_PANEL_COUNT:
                raise DataError(
                    f"There are {len(term_indices)} terms to draw, in {sum(counts)} panels; select 1 to "
                    f"{_MAX_PANEL_COUNT} panels with terms=."
                )
            max_columns = len(self.surface_columns) if len(self.surface_columns) > 1 else 3
            axes = layout.resolve_panel_axes(ax, sum(counts), max_columns)
            for term_axes, term_index in zip(np.split(axes, np.cumsum(counts)[:-1]), term_indices, strict=True):
                self._draw_term(term_axes, term_index)
        return axes

    def _find_variables(self, term_index: int) -> list[str]:
        """Return the names of a term's variables, continuous before discrete, without a numeric ``by`` variable."""
        inputs = self.result.design.find_inputs(self.terms[term_index].remove_numeric_by().input_indices)
        return sorted(dict.fromkeys(node.name for node in inputs.values()), key=self.grid.is_discrete)

    def _resolve_terms(self, requested_terms: Any) -> list[int]:
        if requested_terms is None:
            return list(range(len(self.terms)))
        names = requested_terms if is_list_like(requested_terms) else [requested_terms]
        return [index for name in names for index in self._match_terms(name)]

    def _match_terms(self, name: Any) -> list[int]:
        """Return the indices of the terms labelled `name`, ignoring spaces, or else of those with that variable."""
        labels = [term.label for term in self.terms]
        matches = find_label_indices(labels, name)
        matches = matches or [index for index, variables in enumerate(self.term_variables) if name in variables]
        if not matches:
            raise DataError(f"The model has no term {name!r}. Its terms are: {format_list(labels, 12)}.")
        return matches

    def _can_draw_term(self, term_index: int) -> bool:
        names, term = self.term_variables[term_index], self.terms[term_index]
        if not names or any(isinstance(self.reference_values[name], Matrix) for name in names):
            return False
        if len(names) == 1 or _has_iid_coefficients(term):
            return True
        if term.is_penalized_smooth and not self.grid.is_discrete(names[0]):
            return True
        return len(names) == 2 and (
            self._is_surface(term_index) or len(self.grid.build_axis_values(names[1], 2)) <= MAX_CURVE_COUNT
        )

    def _is_surface(self, term_index: int) -> bool:
        names = self.term_variables[term_index]
        return len(names) > 1 and not (self.grid.is_discrete(names[1]) or _has_iid_coefficients(self.terms[term_index]))

    def _build_slices(self, term_index: int) -> list[TermSlice]:
        axis_count = 2 if self._is_surface(term_index) else 1
        return build_slices(self.grid, self.terms[term_index], self.term_variables[term_index][axis_count:])

    def _count_panels(self, term_index: int) -> int:
        return len(self._build_slices(term_index)) * len(self.surface_columns) if self._is_surface(term_index) else 1

    def _evaluate_effect(
        self,
        term_index: int,
        build_inputs: Callable[[Mapping[str, Value]], DesignInputs],
        fixed_values: Mapping[str, Value],
        *,
        band: bool,
    ) -> dict[str, Array]:
        """Return the term's effect at the points of `build_inputs`, given the values of its remaining variables."""
        names = self.term_variables[term_index]
        others = {name: value for name, value in self.reference_values.items() if name not in names}
        inputs = build_inputs({**others, **fixed_values})
        columns = self.effects.compute_effect(term_index, inputs, self.options if band else None, unit_by=True)
        return {name: inputs.scatter_rows(values) for name, values in columns.items()}

    def _draw_term(self, axes: Array, term_index: int) -> None:
        term, names = self.terms[term_index], self.term_variables[term_index]
        if _has_iid_coefficients(term):
            self._draw_random_effects(axes[0], term_index)
            return
        if self._is_surface(term_index):
            self._draw_surfaces(axes, term_index)
            return
        ax, axis = axes[0], VariableAxis(self.grid, names[0])
        groups = self._group_curves(term_index, axis)
        if term.is_penalized_smooth and not axis.is_discrete and len(groups) > _MAX_LABELLED_CURVES:
            self._draw_unlabelled_curves(ax, term_index, axis, groups)
        else:
            self._draw_curves(ax, term_index, axis, groups)
            # The label of a smooth for one level of a `by` factor already names that level.
            if not (len(groups) == 1 and term.label.endswith(groups[0].label)):
                layout.add_legend(ax, ", ".join(names[1:]) or None)
        layout.set_axis_labels(ax, axis.name, f"partial for {term.label}" if term.label == axis.name else term.label)

    def _draw_random_effects(self, ax: Axes, term_index: int) -> None:
        term, block_index = self.terms[term_index], self.result.design.term_block_indices[term_index][0]
        effects = self.result.model.raw_coefficients[self.result.raw_column_slices[block_index]]
        # The first margin's index varies fastest among the columns.
        levels = itertools.product(*(margin.basis.names for margin in reversed(term.blocks[0].margins)))
        draw_normal_qq(ax, effects, pd.Index([":".join(filter(None, reversed(labels))) for labels in levels]))
        layout.set_axis_labels(ax, "Normal quantiles", term.label)

    def _draw_surfaces(self, axes: Array, term_index: int) -> None:
        """Draw a panel for each slice and each of `surface_columns`. The fit and its limits share a color scale."""
        mesh, slices = SurfaceMesh(self.grid, self.term_variables[term_index][:2]), self._build_slices(term_index)
        band = self.surface_columns != ["fit"]
        effects = [self._evaluate_effect(term_index, mesh.build_inputs, s.fixed_values, band=band) for s in slices]
        panels = itertools.product(zip(slices, effects, strict=True), self.surface_columns)
        for ax, ((term_slice, effect), column) in zip(axes, panels, strict=True):
            shared = [name for name in self.surface_columns if (name == "se_fit") == (column == "se_fit")]
            levels = choose_contour_levels([other[name] for other in effects for name in shared])
            mesh.draw_values(ax, effect[column], _SURFACE_LABELS[column].format(self.terms[term_index].label), levels)
            if term_slice.labels:
                ax.set_title(term_slice.title, fontsize="medium")
            if self.shows_rug and self.result.has_rows:
                mesh.draw_observations(ax, term_slice.find_rows(self.grid))

    def _group_curves(self, term_index: int, axis: VariableAxis) -> list[CurveGroup]:
        """Return a group for each slice. Only groups that are few enough to be labelled select their own rows."""
        if axis.is_discrete and len(names := self.term_variables[term_index]) > 1:
            return VariableAxis(self.grid, names[1]).group_by_level()
        slices = self._build_slices(term_index)
        has_rows = self.result.has_rows and len(slices) <= MAX_CURVE_COUNT
        return [
            CurveGroup(
                ", ".join(s.labels.values()), s.fixed_values, s.find_rows(self.grid) if has_rows else slice(None)
            )
            for s in slices
        ]

    def _compute_partial_residuals(self, term_index: int) -> Array | None:
        """Return the term's effect plus the working residuals, of shape (n,), or None if they are not to be drawn."""
        term = self.terms[term_index]
        # With a numeric `by` variable, partial residuals are not on the scale of the curve.
        if not self.shows_residuals or term.remove_numeric_by() is not term:
            return None
        return (
            self.effects.compute_effect(term_index, self.result.inputs, None)["fit"]
            + self.result.training.compute_working_residuals()
        )

    def _draw_curves(self, ax: Axes, term_index: int, axis: VariableAxis, groups: list[CurveGroup]) -> None:
        build_inputs = partial(self.grid.build_inputs, {axis.name: axis.values})
        curves = [
            (group, self._evaluate_effect(term_index, build_inputs, group.fixed_values, band=self.shows_band))
            for group in groups
        ]
        if self.terms[term_index].is_penalized_smooth:  # It is zero outside its level of a computed `by` factor.
            curves = [(group, columns) for group, columns in curves if np.nan_to_num(columns["fit"]).any()] or curves
        partial_residuals = self._compute_partial_residuals(term_index)
        for group, columns in curves:
            line = axis.draw_effect(ax, columns, group, self.style)
            self._draw_observations(ax, axis, group.rows, partial_residuals, line.get_color() if curves[1:] else None)

    def _draw_unlabelled_curves(self, ax: Axes, term_index: int, axis: VariableAxis, groups: list[CurveGroup]) -> None:
        build_inputs = partial(self.grid.build_inputs, {axis.name: axis.values})
        style = {"linewidth": 0.9, "alpha": 0.8} | primitives.normalize_line_style(self.style)
        for group in groups:
            columns = self._evaluate_effect(term_index, build_inputs, group.fixed_values, band=False)
            axis.draw_effect(ax, columns, group, style)
        self._draw_observations(ax, axis, slice(None), self._compute_partial_residuals(term_index), None)

    def _draw_observations(
        self, ax: Axes, axis: VariableAxis, rows: Array | slice, partial_residuals: Array | None, color: Any
    ) -> None:
        if not self.result.has_rows:
            return
        x, has_value = axis.locate_observations(rows)
        if partial_residuals is not None:
            primitives.draw_scatter(ax, x, partial_residuals[rows][has_value], color)
        if self.shows_rug:
            primitives.draw_rug(ax, x)


def _has_iid_coefficients(term: Term) -> bool:
    """Return whether `term` is ``s(..., bs="re")`` with several coefficients."""
    block = term.blocks[0]
    has_plain_margins = all(isinstance(margin.basis, IndicatorBasis | IdentityBasis) for margin in block.margins)
    return term.is_random_effect and has_plain_margins and len(block.names) > 1
