"""A result as ``exclude=`` and ``unconditional=`` present it to predictions, bands and plots.

Excluding a term sets its columns to zero, so its coefficients and their rows of the covariance root are removed.
The unconditional covariance is V + phi CC', with C from `compute_covariance_correction`.
Reference: Wood, Pya and Safken (2016), section 4.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.exceptions import DataError
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.stored import StoredCovariance
from rformula_nl.linalg.block_matrix import build_consecutive_slices
from rformula_nl.linalg.split_matrix import Root, append_columns
from rformula_nl.solvers.criteria import get_criterion_class
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list
from rformula_nl.utils.validation import validate_flags
from rformula_nl.utils.warnings import emit_warning

Result = TypeVar("Result")
_INTERCEPT_LABEL = "(Intercept)"


class PredictionView(TrainingResult):
    """The terms of `source` that are not in `excluded_labels`, under the covariance root `raw_root` (raw count, k).

    Only prediction is meaningful. The design keeps all basis inputs, so the terms' input indices remain valid.
    """

    def __init__(self, source: TrainingResult, excluded_labels: set[str], raw_root: Root) -> None:
        design, covariance = source.design, source.covariance
        has_intercept = design.has_intercept and _INTERCEPT_LABEL not in excluded_labels
        term_indices = [index for index, term in enumerate(design.terms) if term.label not in excluded_labels]
        block_indices = [0] * has_intercept + [j for index in term_indices for j in design.term_block_indices[index]]
        slices = [source.raw_column_slices[index] for index in block_indices]
        columns = np.array([j for block in slices for j in range(block.start, block.stop)], dtype=np.intp)
        design = replace(design, has_intercept=has_intercept, terms=tuple(design.terms[i] for i in term_indices))
        super().__init__(
            replace(source.model, design=design, raw_coefficients=source.model.raw_coefficients[columns]),
            cast(Any, StoredCovariance(raw_root[columns], np.empty((0, 0)), covariance.df, covariance.description)),
            source.training_data,
        )
        vars(self).update(
            _source=source,
            _columns=columns,
            raw_column_slices=build_consecutive_slices([block.stop - block.start for block in slices]),
            alias_relations=None if source.alias_relations is None else source.alias_relations[columns],
        )

    _source: TrainingResult
    _columns: Array

    @property
    def raw_column_means(self) -> Array:
        return self._source.raw_column_means[self._columns]

    @property
    def is_weighted(self) -> bool:
        return self._source.is_weighted

    @property
    def input_design(self) -> Design:
        basis_inputs = tuple(self.design.basis_inputs[index] for index in self._find_used_inputs())
        return replace(self.design, terms=(), basis_inputs=basis_inputs)

    def read_inputs(self, table: Any) -> DesignInputs:
        inputs = self.input_design.read_inputs(table)
        arrays = dict(zip(self._find_used_inputs(), inputs.arrays, strict=True))
        inputs = inputs._replace(arrays=[arrays.get(i, np.empty(0)) for i in range(len(self.design.basis_inputs))])
        self.design.check_ranges(inputs)
        return inputs

    def build_grid(self) -> ReferenceGrid:
        grid, used_names = self._source.build_grid(), self.input_design.inputs_by_name
        grid.predictors = [name for name in grid.predictors if name in used_names]
        return grid

    def _find_used_inputs(self) -> list[int]:
        return sorted({index for term in self.design.terms for index in term.input_indices})

    def _is_training_inputs(self, inputs: DesignInputs) -> bool:
        """Return False, since the cached matrix and linear predictor include the excluded terms."""
        return False


def build_prediction_view(result: Result, exclude: str | Sequence[str] | None, unconditional: bool) -> Result:
    """Apply the arguments `exclude` and `unconditional`. With their defaults, return `result` itself."""
    validate_flags(unconditional=unconditional)
    if exclude is None and not unconditional:
        return result
    if not isinstance(result, TrainingResult):
        raise DataError("exclude and unconditional need a fit by lm(), glm() or gam().")
    labels = _resolve_labels(result.design, exclude)
    root = _compute_unconditional_root(result) if unconditional else result.covariance.raw_root
    return cast(Result, PredictionView(result, labels, root))


def find_label_indices(labels: Sequence[str], name: object) -> list[int]:
    """Return the indices of the labels that equal `name`, or else of those that differ from it only in spaces."""
    indices = [index for index, label in enumerate(labels) if label == name]
    return indices or [i for i, label in enumerate(labels) if label.replace(" ", "") == str(name).replace(" ", "")]


def _resolve_labels(design: Design, exclude: Any) -> set[str]:
    """Return the labels of the terms that `exclude` names, ignoring spaces."""
    if exclude is None:
        return set()
    names = list(exclude) if isinstance(exclude, Iterable) and not isinstance(exclude, str) else [exclude]
    labels = [_INTERCEPT_LABEL] * design.has_intercept + [term.label for term in design.terms]
    resolved: set[str] = set()
    for name in names:
        if not (indices := find_label_indices(labels, name)):
            raise DataError(f"exclude has {name!r}, which is not a term's label. Use: {format_list(labels, 12)}.")
        resolved.update(labels[index] for index in indices)
    return resolved


def _compute_unconditional_root(result: TrainingResult) -> Root:
    model, root = result.model, result.covariance.raw_root
    if not (model.is_penalized and model.solution.parameterization.is_estimated.any()):
        return root
    if not get_criterion_class(model.method, model.family).is_likelihood:
        emit_warning(
            f"unconditional=True has no effect with method={model.method!r}, which gives no covariance of the "
            "smoothing parameters. Refit with method='REML'."
        )
        return root
    return append_columns(root, result.raw_correction_root)
