"""Fold assignment for cross-validation, with the random folds of R's `cv.glm`."""

import itertools
import math
from functools import lru_cache
from typing import Any

import numpy as np

from rformula_nl.data.columns import read_column
from rformula_nl.data.table import align_to_index
from rformula_nl.data.values import mark_missing_rows
from rformula_nl.design.frame import ModelFrame
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.operators import to_factor
from rformula_nl.rcompat.random import RRandom, get_random_stream
from rformula_nl.utils.arrays import Array, mark_run_starts
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.validation import validate_integer
from rformula_nl.utils.warnings import emit_warning


def assign_folds(frame: ModelFrame, fold_count: int | None, seed: "int | RRandom | None", labels: Any) -> list[Array]:
    """Return the indices of the rows of `frame` in each fold: from `labels` if given, or else at random."""
    row_count = len(frame)
    if labels is not None:
        fold_ids = read_fold_labels(frame, labels, "folds")
    elif fold_count is None or validate_integer("K", fold_count, 2, row_count) == row_count:
        fold_ids = np.arange(row_count)
        if isinstance(seed, RRandom):  # R permutes the rows even for leave-one-out, which advances the stream.
            seed.sample(row_count)
    else:
        draw_fold_ids = _draw_seeded_fold_ids if isinstance(seed, int) else _draw_fold_ids
        fold_ids = draw_fold_ids(_round_fold_count(int(fold_count), row_count), row_count, seed)
    order = np.argsort(fold_ids, kind="stable")
    boundaries = [*np.flatnonzero(mark_run_starts(fold_ids[order])).tolist(), row_count]
    folds = [order[start:stop] for start, stop in itertools.pairwise(boundaries)]
    if len(folds) < 2:
        raise DataError("Cross-validation needs at least two folds.")
    return folds


def _draw_fold_ids(fold_count: int, row_count: int, seed: "int | RRandom | None") -> Array:
    padded_count = fold_count * math.ceil(row_count / fold_count)
    fold_ids = get_random_stream(seed).sample(padded_count, row_count) % fold_count
    return fold_ids.astype(np.min_scalar_type(fold_count))


# Models are compared on the same folds, and R's way to draw them is a loop over the rows.
_draw_seeded_fold_ids = lru_cache(maxsize=1)(_draw_fold_ids)


def _round_fold_count(fold_count: int, row_count: int) -> int:
    """Return the nearest fold count of the form round(row_count / fold size), as R does."""
    candidates = np.rint(row_count / np.arange(1, row_count // 2 + 1))
    nearest = int(candidates[np.abs(candidates - fold_count).argmin()])
    if nearest != fold_count:
        emit_warning(
            f"K has been set to {nearest}, as in R, to balance the fold sizes. For exactly {fold_count}, pass folds=."
        )
    return nearest


def read_fold_labels(frame: ModelFrame, labels: Any, name: str) -> Array:
    """Return integer fold ids of shape (len(frame),), from a label for each row of the data or of `frame`."""
    if np.ndim(labels) != 1:
        raise DataError(f"{name} must be a vector with a label for each row, not the number of folds.")
    covers_all_rows = len(labels) == len(frame.data_index)
    aligned = align_to_index(labels, frame.data_index if covers_all_rows else frame.index, name)
    value = read_column(aligned, name).value
    value = frame.select_model_rows(value) if covers_all_rows else value
    if len(value) != len(frame) or mark_missing_rows(value).any():
        raise DataError(f"{name} must give a label to each of the {format_count(len(frame.data_index), 'row')}.")
    return to_factor(value).codes
