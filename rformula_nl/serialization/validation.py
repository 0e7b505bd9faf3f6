"""Checks of decoded records, which run before any prediction allocates memory."""

import math
import re
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from rformula_nl.data.typed import VectorType
from rformula_nl.data.values import Factor
from rformula_nl.design.design import Design
from rformula_nl.estimation.loess import LoessSettings
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.ir import CallExpression, Transform
from rformula_nl.expressions.registry import FUNCTIONS
from rformula_nl.inference.reference_grid import VariableSummary
from rformula_nl.inference.stored import LoessRows, StoredCovariance, StoredModel, StoredResult, StoredTransform
from rformula_nl.selection.shrinkage_results import ShrinkageModel
from rformula_nl.serialization.tags import TAGS
from rformula_nl.solvers.parameterization import BlockParameterization, ParameterizationFactory
from rformula_nl.terms.base import ColumnBlock
from rformula_nl.terms.local_regression import MAX_VARIABLE_COUNT

# dateutil opens any path, so a zone's file must be inside a zoneinfo directory.
_ZONE_PATTERN = re.compile(r"dateutil/(/etc/localtime|(/[\w./-]*/zoneinfo/)?\w[\w/+-]*)")
_get_annotations = cache(get_type_hints)


def _matches_annotation(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        return any(_matches_annotation(value, member) for member in arguments)
    if origin is Literal:
        return isinstance(value, str) and value in arguments
    if origin is Transform:
        return TAGS.get(type(value), "").startswith("transform.")
    if origin is Any:
        return True
    if not isinstance(value, {float: int | float, ParameterizationFactory: StoredTransform}.get(origin, origin)):
        return False
    return _matches_items(value, origin, arguments)


def _matches_items(value: Any, origin: Any, arguments: tuple[Any, ...]) -> bool:
    if origin is dict and arguments:
        return all(_matches_annotation(item, arguments[1]) for item in value.values())
    if origin is tuple and arguments and arguments[-1] is not ...:
        return len(value) == len(arguments) and all(map(_matches_annotation, value, arguments))
    if origin in (tuple, list, frozenset) and arguments:
        return all(_matches_annotation(item, arguments[0]) for item in value)
    return True


def check_field_types(record_type: Any, fields: dict[str, Any]) -> None:
    """Check each of `fields` against its annotation in `record_type`."""
    annotations = _get_annotations(record_type)
    for name, value in fields.items():
        if not _matches_annotation(value, annotations[name]):
            raise DataError(f"The field {name!r} of {TAGS[record_type]!r} has the invalid type {type(value).__name__}.")


def check_record(record: Any) -> None:
    """Check the names and sizes in `record`, whose own fields have been checked."""
    match record:
        case CallExpression():
            _check_call(record)
        case VectorType(zone_name=str(name)) if name.startswith("dateutil/"):
            _require(".." not in name and _ZONE_PATTERN.fullmatch(name), f"zone_name {name!r} must name a time zone")
        case Factor(codes=codes, levels=levels):
            is_valid = codes.dtype.kind == "i" and codes.ndim == 1 and ((codes >= -1) & (codes < len(levels))).all()
            _require(is_valid, "A factor's codes must be indices of its levels")
        case LoessSettings(degree=degree):
            _require(degree in (0, 1, 2), f"A loess degree must be 0, 1 or 2, not {degree}")
        case LoessRows(points=points):
            _require(points.ndim == 2 and points.shape[1] <= MAX_VARIABLE_COUNT, "A loess has at most 4 predictors")
        case ShrinkageModel():
            _check_path_shapes(record)
        case StoredModel():
            _check_model_shapes(record)
        case Design(terms=terms, basis_inputs=inputs):
            indices = (index for term in terms for index in term.input_indices)
            _require(all(0 <= index < len(inputs) for index in indices), "input_indices must be in range")
        case StoredResult():
            _check_result(record.stored)


def _check_result(state: dict[str, Any]) -> None:
    model, covariance = state["model"], state["covariance"]
    _require(isinstance(model, StoredModel) and isinstance(covariance, StoredCovariance), "A fit must hold a model")
    _require(_matches_annotation(state["variables"], dict[str, VariableSummary]), "variables must hold summaries")
    for name in ("null_deviance", "log_likelihood", "corrected_df"):
        _require(_matches_annotation(state["statistics"][name], float), f"{name} must be a number")
    for root, coefficients in (
        (covariance.raw_root, model.raw_coefficients),
        (covariance.coefficient_root, model.named_coefficients),
    ):
        _require(root.ndim == 2 and len(root) == len(coefficients), "A root must have a row for each coefficient")


def _require(condition: Any, requirement: str) -> None:
    if not condition:
        raise DataError(f"{requirement}.")


def _check_call(call: CallExpression) -> None:
    """Allow only functions that map rows to rows. Those that take a length, such as ``rep``, never run."""
    if (function := FUNCTIONS.get(name := call.function_name)) is None:
        raise DataError(f"It calls the unknown function {name!r}. Upgrade rformula_nl.")
    _require(function.kind in ("numeric", "elementwise"), f"The function {name!r} must be elementwise")
    if isinstance(ufunc := function.implementation, np.ufunc):  # An extra operand would be overwritten as `out`.
        _require(len(call.operands) == ufunc.nin and not call.keywords, f"{name!r} must have {ufunc.nin} operands")


def _has_raw_column_count(block: ColumnBlock, expected_count: int) -> bool:
    if len(block.margins) == 1 and not block.names:  # A smoother's width is linear in the size of its own arrays.
        return expected_count >= 0
    bases = (margin.basis for margin in block.margins)
    widths = (len(basis.names) if basis.transform is None else basis.transform.shape[0] for basis in bases)
    return math.prod(widths) == expected_count


def _check_path_shapes(model: ShrinkageModel) -> None:
    design, (lam, coefficients, ratios) = model.design, model.path
    shape = lam.size, len(design.coefficient_names) + (not design.has_intercept)
    vectors = [lam, ratios, *(model.validation[1:] if model.validation else ())]
    is_valid = lam.size and coefficients.shape == shape and all(vector.shape == shape[:1] for vector in vectors)
    _require(is_valid and model.variables is not None, "A path must have a model for each lambda")
    for block in design.blocks:
        transform = getattr(block.factory, "transform", None)
        raw_count = len(block.names) if transform is None else transform.shape[0]
        _require(_has_raw_column_count(block, raw_count), "A block's transform must match its bases")


def _check_model_shapes(model: StoredModel) -> None:
    """Each column needs a coefficient in the file, so the file's size bounds the width of the model matrix."""
    design = model.design
    counts = model.raw_column_counts[: len(design.blocks)]  # The remaining counts are those of instruments.
    is_consistent = len(counts) == len(design.blocks) and all(map(_has_raw_column_count, design.blocks, counts))
    _require(is_consistent, "raw_column_counts must match the bases")
    _require(model.raw_coefficients.shape == (sum(counts),), "raw_coefficients must match raw_column_counts")
    _require(model.named_coefficients.shape == (len(design.coefficient_names),), "Each coefficient must have a name")
    for block, raw_count in zip(design.blocks, counts, strict=True):
        assert isinstance(block.factory, BlockParameterization)
        transform, shape = block.factory.transform, (raw_count, len(block.names))
        is_valid = block.factory.column_count == shape[1] and (transform is None or transform.shape == shape)
        _require(is_valid, f"A block's transform must have the shape {shape}")
