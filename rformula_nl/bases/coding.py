"""Evaluators of numeric variables and factors."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from rformula_nl.bases.protocol import BlockEvaluator, build_numbered_names
from rformula_nl.bases.state import (
    State,
    check_state,
    read_array,
    read_integer,
    read_names,
)
from rformula_nl.data.values import Matrix
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import MAX_COLUMNS, MAX_LEVEL_COLUMNS, Array


class IdentityBasis(BlockEvaluator):
    """The columns of a numeric vector or matrix, untransformed."""

    def __init__(self, names: tuple[str, ...] = ("",)) -> None:
        self.names = names

    def evaluate_block(self, *variables: Array) -> RowBlock:
        return RowBlock.from_dense(np.atleast_2d(variables[0].T))

    def get_state(self) -> State:
        return {"names": list(self.names)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(read_names(state))


class IndicatorBasis(BlockEvaluator):
    """A 0/1 column for each level in `level_codes`, by default all. Its variable is a factor's codes."""

    def __init__(self, levels: Sequence[str], level_codes: Sequence[int] | None = None) -> None:
        level_codes = list(range(len(levels)) if level_codes is None else level_codes)
        self.names = tuple(levels[code] for code in level_codes)
        self.column_by_level, self.value_by_level = np.zeros(len(levels), dtype=np.intp), np.zeros(len(levels))
        self.column_by_level[level_codes], self.value_by_level[level_codes] = range(len(level_codes)), 1.0

    @classmethod
    def join(cls, parts: Sequence["IndicatorBasis"]) -> Self:
        """Return the columns of `parts`, each of which has another single level of one factor."""
        names_by_code = {int(part.value_by_level.argmax()): part.names[0] for part in parts}
        return cls([names_by_code.get(code, "") for code in range(len(parts[0].value_by_level))], list(names_by_code))

    def evaluate_block(self, *variables: Array) -> RowBlock:
        codes = variables[0].astype(np.intp, copy=False)
        return RowBlock.from_band(
            self.value_by_level.take(codes)[None], self.column_by_level.take(codes), len(self.names)
        )

    def get_state(self) -> State:
        codes = np.flatnonzero(self.value_by_level)
        codes = codes[np.argsort(self.column_by_level[codes])]
        return {"names": list(self.names), "level_count": len(self.value_by_level), "level_codes": codes}

    @classmethod
    def from_state(cls, state: State) -> Self:
        # A random effect has one extra level, for unseen values.
        names, level_count = read_names(state), read_integer(state, "level_count", 1, MAX_LEVEL_COLUMNS + 1)
        codes = read_array(state, "level_codes", len(names))
        is_valid = np.isin(codes, np.arange(level_count)).all() and len(np.unique(codes)) == len(codes)
        check_state(is_valid, "level_codes", f"distinct integers from 0 to {level_count - 1}")
        names_by_code = dict(zip(map(int, codes), names, strict=True))
        return cls([names_by_code.get(code, "") for code in range(level_count)], list(names_by_code))


class ContrastBasis(BlockEvaluator):
    """A factor coded by a matrix with one row for each level."""

    sums_to_one = True

    def __init__(self, contrast: Matrix) -> None:
        self.transform = contrast.values
        self.names = contrast.names or build_numbered_names(contrast.values.shape[1])

    def evaluate_block(self, *variables: Array) -> RowBlock:
        assert self.transform is not None
        return RowBlock.from_band(np.ones((1, len(variables[0]))), variables[0].astype(np.intp), len(self.transform))

    def get_state(self) -> State:
        return {"names": list(self.names), "contrast": self.transform}

    @classmethod
    def from_state(cls, state: State) -> Self:
        names = read_names(state)
        return cls(Matrix(read_array(state, "contrast", range(1, MAX_COLUMNS + 1), len(names)), names))
