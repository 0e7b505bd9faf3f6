"""Slices of a term: values of the variables that are not on a panel's axes."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rformula_nl.data.values import Factor, Value, get_level_keys
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.inference.smooth_margins import has_factor_by
from rformula_nl.plotting import layout
from rformula_nl.plotting.variable_axis import VariableAxis
from rformula_nl.terms.base import Term
from rformula_nl.utils.arrays import Array

# The first continuous variables beyond the axes are sliced at these quantiles, and any others at the median.
_SLICE_PROBABILITIES, _MAX_SLICED_VARIABLES = np.array([0.1, 0.5, 0.9]), 2


class TermSlice(NamedTuple):
    """`fixed_values` has one value for each sliced variable, and `labels` the text of each."""

    fixed_values: dict[str, Value]
    labels: dict[str, str]

    @property
    def title(self) -> str:
        return layout.escape_label(", ".join(f"{name} = {label}" for name, label in self.labels.items()))

    def find_rows(self, grid: ReferenceGrid) -> Array | slice:
        """Return the training rows at this slice's levels. Continuous variables select no subset."""
        masks = [
            get_level_keys(grid.get_observed_values(name)) == get_level_keys(value)
            for name, value in self.fixed_values.items()
            if grid.is_discrete(name)
        ]
        return np.logical_and.reduce(masks) if masks else slice(None)


def build_slices(grid: ReferenceGrid, term: Term, names: Sequence[str]) -> list[TermSlice]:
    """Return each combination of the values of `names`, which lists continuous variables first."""
    choices = [
        _list_levels(grid, term, name)
        if grid.is_discrete(name)
        else _list_quantiles(grid, name, _SLICE_PROBABILITIES if index < _MAX_SLICED_VARIABLES else np.array([0.5]))
        for index, name in enumerate(names)
    ]
    return [
        TermSlice(
            {name: value for name, (value, _) in zip(names, combination, strict=True)},
            {name: label for name, (_, label) in zip(names, combination, strict=True)},
        )
        for combination in itertools.product(*choices)
    ]


def _list_levels(grid: ReferenceGrid, term: Term, name: str) -> list[tuple[Value, str]]:
    """Return the levels of `name` with their labels, or only the term's own if `name` is its ``by`` factor."""
    axis = VariableAxis(grid, name)
    levels = [(axis.values[index : index + 1], label) for index, label in enumerate(axis.get_labels())]
    basis, (input_index, *_) = term.blocks[0].margins[-1]
    expression, label = grid.design.basis_inputs[input_index].expression, grid.inputs[name].label
    if not has_factor_by(term) or list(expression.find_inputs()) != [label]:
        return levels
    factor = expression.evaluate({label: axis.values})
    assert isinstance(factor, Factor)
    return list(itertools.compress(levels, factor.get_labels() == basis.names[0])) or levels


def _list_quantiles(grid: ReferenceGrid, name: str, probabilities: Array) -> list[tuple[Value, str]]:
    """Return observed quantiles with their labels. A loaded model has only the range, and takes fractions of that."""
    if grid.has_rows:
        values = np.unique(np.quantile(np.asarray(grid.get_usable_values(name)), probabilities, method="nearest"))
    else:
        values = np.quantile(np.asarray(grid.build_axis_values(name, 2)), probabilities)
    displayed = layout.convert_to_axis_units(values, grid.inputs[name].kind)
    is_time = displayed.dtype.kind == "M"
    labels = np.datetime_as_string(displayed, unit="auto") if is_time else [f"{value:.4g}" for value in displayed]
    return [(values[index : index + 1], str(label)) for index, label in enumerate(labels)]
