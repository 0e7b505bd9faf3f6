"""Reference grids: synthetic rows in which some variables vary and the others are held fixed."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rformula_nl.data.table import Table
from rformula_nl.data.times import restore_times
from rformula_nl.data.typed import get_exact_values, get_type, has_exact_integers
from rformula_nl.data.values import Factor, Matrix, Value, mark_missing_rows
from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.frame import ModelFrame
from rformula_nl.exceptions import DataError, raise_missing_rows
from rformula_nl.expressions.environment import find_identifiers
from rformula_nl.expressions.ir import Expression, InputExpression
from rformula_nl.formula.parser import parse_expression
from rformula_nl.utils.arrays import Array, compute_sorted_quantiles
from rformula_nl.utils.messages import format_list, format_suggestion
from rformula_nl.utils.validation import validate_integer

MAX_POINT_COUNT = 1_000_000


class VariableSummary(NamedTuple):
    """A variable's observed levels or its range (None for a matrix), and its reference value."""

    support: Value | None
    reference: Value


class ReferenceGrid:
    """A model's inputs by the names of their columns, with their observed values."""

    def __init__(
        self, frame: ModelFrame | None, design: Design, summaries: Mapping[str, VariableSummary] | None = None
    ) -> None:
        self._frame, self.design, self._summaries = frame, design, summaries
        self.has_rows = frame is not None
        self.inputs = design.inputs_by_name
        self.predictors = list(dict.fromkeys(node.name for node in design.predictors.values()))
        self._expressions = [basis_input.expression for basis_input in design.basis_inputs]
        self._used_as_labels = {name for expression in self._expressions for name in expression.find_label_inputs()}

    @property
    def frame(self) -> ModelFrame:
        if self._frame is None:
            raise_missing_rows()
        return self._frame

    def summarize_variable(self, name: str, template: Value) -> VariableSummary:
        """Return what a grid needs in the absence of rows. A factor gets the levels of `template`."""
        if isinstance(reference := self.get_reference_value(name), Matrix):
            return VariableSummary(None, reference)
        support = self.build_axis_values(name, 2)
        if isinstance(template, Factor) and isinstance(support, Factor):
            assert isinstance(reference, Factor)
            support, reference = (
                replace(x.recode_levels(template.levels), contrast=None) for x in (support, reference)
            )
        return VariableSummary(support, reference)

    def resolve_variable(self, name: str | None) -> str:
        """Check the name of a variable, or find the only one."""
        if name is None and len(self.predictors) != 1:
            raise DataError(
                f"Name the variable to vary. The model's are: {format_list(self.predictors, 12) or 'none'}."
            )
        name = self.predictors[0] if name is None else name
        if not isinstance(name, str) or name not in self.inputs:
            hint = (
                format_suggestion(str(name), self.inputs)
                or f" Its variables are: {format_list(self.inputs, 12) or 'none'}."
            )
            raise DataError(f"The model has no variable {name!r}.{hint}")
        return name

    def get_observed_values(self, name: str) -> Value:
        """Return a variable's values in the fitted rows."""
        return self.frame.select_model_rows(self.frame.inputs[self.inputs[name].label])

    def is_discrete(self, name: str) -> bool:
        return isinstance(self.inputs[name].template, Factor) or name in self._used_as_labels

    def build_axis_values(self, name: str, count: int) -> Value:
        """Return each level of a variable, or even steps over its range."""
        values = self._get_support(name)
        if isinstance(values, Matrix):
            raise DataError(f"{name} has several columns, so there is no single curve along it. Use predict().")
        if isinstance(values, Factor):
            return replace(values, codes=np.unique(values.codes))
        if self.is_discrete(name):
            return values[np.unique(get_exact_values(values), return_index=True)[1]]
        return np.linspace(values.min(), values.max(), validate_integer("n", count, 2, MAX_POINT_COUNT))

    def find_levels(self, name: str) -> Value | None:
        """Return the levels of a factor, or of a number with just two values, as emmeans does; otherwise None."""
        if self.is_discrete(name):
            return self.build_axis_values(name, 2)
        if isinstance(values := self.get_usable_values(name), np.ndarray):
            extremes = values[[values.argmin(), values.argmax()]]
            if np.count_nonzero(values == extremes[0]) + np.count_nonzero(values == extremes[1]) == len(values) > 2:
                return extremes
        return None

    def find_knots(self, name: str) -> Array:
        """Return the knots of the regression splines in a variable."""
        margins = (margin for block in self.design.blocks for margin in block.margins)
        knots = [basis.get_knots() for basis, indices in margins if _is_variable(self._expressions[indices[0]], name)]
        return np.unique(np.concatenate([[], *knots]))

    def find_breaks(self, name: str) -> Array:
        """Return the values of a variable at which a curve or its derivative may be discontinuous."""
        breaks = (values for expression in self._expressions for values in expression.find_breaks(name))
        return np.concatenate([self.find_knots(name), *breaks])

    def read_values(self, name: str, values: Any) -> Value:
        """Read the user's values for a variable."""
        return self.inputs[self.resolve_variable(name)].read_column(Table({name: values}))

    def read_fixed_values(self, values: Mapping[str, Any] | None, argument: str = "fixed") -> dict[str, Value]:
        if not isinstance(values, Mapping | None):
            raise DataError(f"{argument} must be a dict such as {{'year': 2005}}.")
        converted = {name: self.read_values(name, value) for name, value in (values or {}).items()}
        if vector_names := [name for name, value in converted.items() if len(value) != 1]:
            raise DataError(
                f"{argument} takes one value for {vector_names[0]}. For several curves, call again or use predict()."
            )
        return converted

    def check_can_vary(self, names: Collection[str], fixed_names: Collection[str] = ()) -> None:
        """Raise if one of `names` is read by a predictor, such as ``rank(x)``, that has no value for other rows."""
        for label, node in self.design.predictors.items():
            is_unknown = node.is_derived and node.name not in fixed_names
            if is_unknown and find_identifiers([parse_expression(label)]).intersection(names):
                raise _create_derived_error(label)

    def build_values(self, varying: Mapping[str, Value], fixed: Mapping[str, Value]) -> dict[str, Value]:
        """Return rows in which the other variables are held at `fixed`, or at their median or most frequent level."""
        count = len(next(iter(varying.values())))
        if conflicts := varying.keys() & fixed.keys():
            raise DataError(f"{conflicts.pop()} cannot both vary and be fixed.")
        values = {}
        for label, node in self.design.inputs.items():
            if node.name in varying:
                values[label] = varying[node.name]
                continue
            if node.is_derived and label in self.design.predictors and node.name not in fixed:
                raise _create_derived_error(label)
            fixed_value = fixed[node.name] if node.name in fixed else self.get_reference_value(node.name)
            values[label] = fixed_value[np.zeros(count, dtype=np.intp)]
        return values

    def build_inputs(self, varying: Mapping[str, Value], fixed: Mapping[str, Value]) -> DesignInputs:
        """Evaluate the rows of `build_values`, skipping those with a level that the fit has not seen."""
        count = len(next(iter(varying.values())))
        return self.design.evaluate_inputs(self.build_values(varying, fixed), count, skip_unseen=True)

    def to_user_values(self, name: str, values: Value) -> Any:
        """Return values in the type that the user's column had."""
        if isinstance(values, np.ndarray):
            if has_exact_integers(values) and not np.isnan(values).any():
                return get_exact_values(values)
            return restore_times(values, get_type(self.inputs[name].template))
        assert isinstance(values, Factor)
        if values.kind == "logical":
            return values.codes == 1
        return values.to_categorical()

    def find_usable_rows(self, observed: Value) -> Array:
        """Mark the fitted rows in which `observed` is not missing and the weight is positive."""
        is_present = ~mark_missing_rows(observed)
        return is_present if self.frame.weights is None else is_present & (self.frame.weights > 0)

    def _get_support(self, name: str) -> Value:
        """Return values with the range or the levels of a variable."""
        if self._summaries is None:
            return self.get_usable_values(name)
        support, reference = self._summaries[name]
        return reference if support is None else support

    def get_usable_values(self, name: str) -> Value:
        values = self.get_observed_values(name)
        is_usable = self.find_usable_rows(values)
        return values if is_usable.all() or not is_usable.any() else values[is_usable]

    def get_reference_value(self, name: str) -> Value:
        """Return a variable's median or most frequent level."""
        if self._summaries is not None:
            return self._summaries[name].reference
        values = self.get_usable_values(name)
        if isinstance(values, Matrix):
            return Matrix(np.median(values.values, axis=0)[None], values.names)
        if isinstance(values, Factor):
            return replace(values, codes=np.array([np.bincount(values.codes + 1).argmax() - 1]))
        if self.is_discrete(name):
            _, first_rows, counts = np.unique(get_exact_values(values), return_index=True, return_counts=True)
            return values[first_rows[[counts.argmax()]]]
        return compute_sorted_quantiles(np.sort(np.asarray(values)), np.array([0.5]))


def _create_derived_error(label: str) -> DataError:
    return DataError(f"{label} is not computed row by row. Make it a column of the data, and refit.")


def _is_variable(node: Expression, name: str) -> bool:
    return isinstance(node, InputExpression) and node.name == name
