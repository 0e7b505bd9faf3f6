"""Contour and surface plots of a function of two variables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rformula_nl.data.values import Value, mark_missing_rows
from rformula_nl.design.design import DesignInputs
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.plotting import layout, primitives
from rformula_nl.utils.arrays import Array

# Mesh points per axis. matplotlib's `plot_surface` downsamples a mesh of more than 50.
_MESH_SIZE = 40
_CONTOUR_LEVEL_COUNT = 12


class SurfaceMesh:
    """An even mesh over the two variables in `names`."""

    def __init__(self, grid: ReferenceGrid, names: Sequence[str]) -> None:
        self.grid, self.names = grid, names
        self.x, self.y = (grid.build_axis_values(name, _MESH_SIZE) for name in names)
        self.kinds = [grid.inputs[name].kind for name in names]

    def build_inputs(self, fixed_values: Mapping[str, Value]) -> DesignInputs:
        """Evaluate the mesh points, with the first variable varying fastest."""
        x_indices, y_indices = (i.ravel() for i in np.meshgrid(np.arange(len(self.x)), np.arange(len(self.y))))
        varying = {self.names[0]: self.x[x_indices], self.names[1]: self.y[y_indices]}
        return self.grid.build_inputs(varying, fixed_values)

    def draw_values(self, ax: Axes, z: Array, z_label: str, levels: Any = _CONTOUR_LEVEL_COUNT) -> None:
        """Draw `z`, with a value for each mesh point: as contours, or as a surface if `ax` is three-dimensional."""
        z = z.reshape(len(self.y), len(self.x))
        mesh = np.meshgrid(*map(layout.convert_to_axis_units, (self.x, self.y), self.kinds))
        layout.set_axis_labels(ax, *self.names)
        if ax.name == "3d":
            ax_3d: Any = ax
            ax_3d.plot_surface(*mesh, z, cmap=primitives.get_colormap_name(), linewidth=0)
            ax_3d.set_zlabel(layout.escape_label(z_label))
        else:
            ax.figure.colorbar(ax.contourf(*mesh, z, levels=levels), ax=ax, label=layout.escape_label(z_label))

    def draw_observations(self, ax: Axes, rows: Array | slice = slice(None)) -> None:
        """Mark the training `rows` on a contour plot."""
        if ax.name == "3d" or not self.grid.has_rows:
            return
        observed = [self.grid.get_observed_values(name)[rows] for name in self.names]
        is_complete = ~(mark_missing_rows(observed[0]) | mark_missing_rows(observed[1]))
        points = map(layout.convert_to_axis_units, [values[is_complete] for values in observed], self.kinds)
        primitives.draw_scatter(ax, *points)


def choose_contour_levels(surfaces: Sequence[Array]) -> Array:
    """Return levels that span all `surfaces`, so that their panels share a color scale."""
    values = np.concatenate(surfaces)
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    return np.asarray(MaxNLocator(_CONTOUR_LEVEL_COUNT + 1).tick_values(values.min(), values.max()))


def draw_surface(
    ax: Axes,
    grid: ReferenceGrid,
    names: Sequence[str],
    fixed_values: Mapping[str, Value],
    compute_z: Callable[[DesignInputs], Array],
    z_label: str,
) -> Axes:
    """Draw `compute_z` over the two variables in `names`, with the observations."""
    mesh = SurfaceMesh(grid, names)
    inputs = mesh.build_inputs(fixed_values)
    mesh.draw_values(ax, inputs.scatter_rows(compute_z(inputs)), z_label)
    mesh.draw_observations(ax)
    return ax
