"""Stateful transforms: parameters are learned from the training column, and then applied to any rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.bases.contrasts import CONTRASTS, ReducedContrast, build_contrast_basis
from rformula_nl.data.columns import read_numbers, to_numeric_vector
from rformula_nl.data.labels import format_label
from rformula_nl.data.values import Factor, Matrix, Value, is_kind, mark_missing_rows
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.arguments import read_flag, read_string
from rformula_nl.expressions.limits import check_label_count, reserve_elements
from rformula_nl.expressions.operators import to_factor
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count, format_list
from rformula_nl.utils.validation import validate_integer

_MAX_INTERACTION_LEVELS = 1_000_000


@dataclass(frozen=True, eq=False)
class LevelMapping:
    """Converts values to a factor like `template`. The label ``source_labels[i]`` becomes its level i.

    Other values become NA if the formula lists the levels (`has_fixed_levels`), and new levels otherwise.
    """

    source_labels: tuple[str, ...]
    template: Factor
    has_fixed_levels: bool = False

    def __call__(self, x: Value) -> Factor:
        factor = to_factor(x)
        if self.template.kind == "ordered" and not self.has_fixed_levels:
            factor = factor.restrict_levels(self.source_labels)
        known_labels = set(self.source_labels)
        has_unseen = not (self.has_fixed_levels or known_labels.issuperset(factor.levels))
        unseen = tuple(level for level in factor.find_used_levels() if level not in known_labels) if has_unseen else ()
        levels = self.template.levels + unseen
        recoded = replace(self.template, codes=factor.recode_levels(self.source_labels + unseen).codes, levels=levels)
        return recoded.merge_duplicate_levels()


def _format_labels(items: Any) -> tuple[str, ...]:
    check_label_count(np.size(items))
    return tuple(format_label(item) for item in np.ravel(items).tolist() if not pd.isna(item))


def _make_template(levels: tuple[str, ...], *, is_ordered: bool, contrast: Any = None) -> Factor:
    return Factor(np.empty(0, dtype=np.intp), levels, "ordered" if is_ordered else "factor", contrast)


def learn_levels(
    x: Value, levels: Any = None, labels: Any = None, exclude: Any = np.nan, ordered: Any = None
) -> LevelMapping:
    # In R, NA becomes a level unless `exclude` contains it.
    excludes_na = exclude is not None and pd.isna(np.ravel(exclude)).any()
    if not excludes_na and (mark_missing_rows(x) if levels is None else pd.isna(np.ravel(levels))).any():
        raise DataError('NA cannot be a level. Add NA to exclude, or label it, as in ifelse(is.na(x), "none", x).')
    source_labels = to_factor(x).find_used_levels() if levels is None else _format_labels(levels)
    if excluded := _format_labels(exclude):
        source_labels = tuple(level for level in source_labels if level not in excluded)
    if len(set(source_labels)) < len(source_labels):
        raise DataError(f"the levels must differ, but are {format_list(map(repr, source_labels))}.")
    names = source_labels if labels is None else _format_labels(labels)
    if len(names) == 1 < len(source_labels):
        names = tuple(f"{names[0]}{number}" for number in range(1, len(source_labels) + 1))
    if len(names) != len(source_labels):
        raise DataError(
            f"there are {format_count(len(source_labels), 'level')} but {format_count(len(names), 'label')}."
        )
    is_ordered = read_flag(ordered, "ordered", default=is_kind(x, "ordered"))
    return LevelMapping(
        source_labels, _make_template(names, is_ordered=is_ordered), levels is not None or bool(excluded)
    )


def learn_ordered_levels(x: Value, levels: Any = None, labels: Any = None, exclude: Any = np.nan) -> LevelMapping:
    return learn_levels(x, levels, labels, exclude, ordered=True)


def drop_levels(x: Value, exclude: Any = np.nan) -> LevelMapping:
    return learn_levels(x, exclude=exclude)


def coerce_to_ordered(x: Value) -> LevelMapping:
    return coerce_to_factor(x) if is_kind(x, "ordered") else learn_ordered_levels(x)


def coerce_to_factor(x: Value) -> LevelMapping:
    if isinstance(x, Factor) and x.kind in ("factor", "ordered"):
        return LevelMapping(x.levels, x[:0])
    return learn_levels(x)


def set_reference_level(x: Value, ref: Any) -> LevelMapping:
    if not isinstance(x, Factor) or x.kind == "ordered":
        raise DataError("only an unordered factor has a reference level. Use factor(x, ordered = FALSE) inside.")
    reference = ref if isinstance(ref, str) else x.levels[validate_integer("ref", ref, 1, len(x.levels)) - 1]
    if reference not in x.levels:
        raise DataError(f"{reference!r} is not among the levels {format_list(map(repr, x.levels))}.")
    levels = (reference, *(level for level in x.levels if level != reference))
    return LevelMapping(levels, _make_template(levels, is_ordered=False))


def set_contrast(
    object: Value, contr: Any = None, how_many: int | None = None, base: int | None = None
) -> LevelMapping:
    if not isinstance(object, Factor):
        raise DataError("C() sets the contrasts of a factor, but this holds numbers. Write factor(x).")
    if isinstance(contr, str) and f"contr.{contr}" in CONTRASTS:
        contr = f"contr.{contr}"
    if base is not None:
        if not (contr is None or (isinstance(contr, str) and contr == "contr.treatment")):
            raise DataError("base= goes only with contr.treatment.")
        contr = validate_integer("base", base, 1, len(object.levels))
    if (
        how_many is not None
        and validate_integer("how.many", how_many, 1, len(object.levels) - 1) < len(object.levels) - 1
    ):
        contr = _reduce_contrast(object, contr, how_many)
    return LevelMapping(
        object.levels, _make_template(object.levels, is_ordered=object.kind == "ordered", contrast=contr)
    )


def _reduce_contrast(factor: Factor, contrast: Any, column_count: int) -> ReducedContrast:
    """Keep the first `column_count` columns of a factor's coding."""
    level_count = len(factor.levels)
    reserve_elements(level_count * level_count)
    coding = build_contrast_basis(replace(factor, contrast=contrast))
    return ReducedContrast(coding.expand(np.arange(level_count))[:, :column_count], coding.names[:column_count])


def cross_factors(*factors: Value, drop: Any = None, sep: Any = None, lex_order: Any = None) -> Factor:
    parts, separator = [to_factor(part) for part in factors], read_string(sep, "sep", ".")
    drops_unused = read_flag(drop, "drop")
    shape = [max(len(part.levels), 1) for part in parts]
    limit = np.iinfo(np.intp).max if drops_unused else _MAX_INTERACTION_LEVELS
    if not parts or math.prod(shape) > limit:
        raise DataError(
            f"interaction() needs at least one factor, and at most {limit:,} combinations. "
            "drop = TRUE keeps only those that occur."
        )
    order: Any = "C" if read_flag(lex_order, "lex.order") else "F"
    part_codes = np.broadcast_arrays(*(part.codes for part in parts))
    is_complete = np.logical_and.reduce([codes >= 0 for codes in part_codes])
    cells = np.ravel_multi_index(part_codes, shape, mode="clip", order=order)
    if drops_unused:
        retained_cells = np.unique(cells[is_complete])
        cells = np.searchsorted(retained_cells, cells)
    else:
        reserve_elements(cell_count := math.prod(len(part.levels) for part in parts))
        retained_cells = np.arange(cell_count)
    indices = np.unravel_index(retained_cells, shape, order=order)
    labels = (np.array(part.levels, dtype=object)[index] for part, index in zip(parts, indices, strict=True))
    return Factor(
        np.where(is_complete, cells, -1), tuple(map(separator.join, zip(*labels, strict=True)))
    ).merge_duplicate_levels()


@dataclass(frozen=True, eq=False)
class Scaling:
    """``(x - center) / scale``. Each field has shape (1,) or (column_count,)."""

    center: Array
    scale: Array

    def __call__(self, x: Value) -> Value:
        if isinstance(x, Matrix):
            return Matrix((x.values - self.center) / self.scale, x.names)
        return (to_numeric_vector(x, "the variable") - self.center) / self.scale


def learn_scaling(x: Value, center: Any = True, scale: Any = True) -> Scaling:
    columns = x.values if isinstance(x, Matrix) else to_numeric_vector(x, "the variable")[:, None]
    counts = np.count_nonzero(~np.isnan(columns), axis=0)
    centers = np.nansum(columns, axis=0) / counts if center is True else read_numbers(center, "center")
    if len(centers) not in (1, columns.shape[1]):
        raise DataError("center needs one value for each column.")
    if scale is True:
        scales = np.sqrt(np.nansum((columns - centers) ** 2, axis=0) / np.maximum(counts - 1, 1))
    else:
        scales = read_numbers(1.0 if scale is False else scale, "scale")
    if len(scales) not in (1, columns.shape[1]):
        raise DataError("scale needs one value for each column.")
    if (scales == 0).any():
        raise DataError("the variable is constant, so it cannot be scaled.")
    return Scaling(centers, scales)
