"""The smoothing parameters of mgcv's terms: their names, their units, the links of ``id`` and the values of ``sp``.

mgcv multiplies a penalty S by sp |X|_inf^2 / |S|_1, where X holds the smooth's columns before any constraint.
The solver's lambda multiplies S / `norm`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rformula_nl.data.columns import read_numbers
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.solvers.penalties import Penalty
from rformula_nl.terms.base import MarginalBasis, build_block_matrix
from rformula_nl.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class ReferenceColumns:
    """mgcv's X: the raw columns of each of `margin_sets`, stacked, times any `transform`."""

    margin_sets: tuple[tuple[MarginalBasis, ...], ...]
    transform: Array | None

    def compute_squared_norm(self, arrays: Sequence[Array], row_count: int) -> float:
        """Return |X|_inf^2. This is a pass over the rows, so it is deferred until ``sp`` is given or read."""
        matrices = (build_block_matrix([margins], arrays, row_count) for margins in self.margin_sets)
        return max(self._compute_max_row_sum(matrix, rows) for matrix in matrices for rows in matrix.row_slices) ** 2

    def _compute_max_row_sum(self, matrix: BlockMatrix, rows: slice) -> float:
        if self.transform is None:
            return float(np.abs(matrix.get_row_blocks(rows)[0].values).sum(axis=0).max())
        return float(np.abs(matrix.multiply_block(rows, self.transform)).sum(axis=1).max())


@dataclass(frozen=True, eq=False)
class SmoothPenalty(Penalty):
    """`matrix` is S / `norm`, and `reference_norm` is |S|_1. mgcv does not scale one without `reference_columns`."""

    norm: float = 1.0
    reference_norm: float = 1.0
    reference_columns: ReferenceColumns | None = None
    label: str = ""

    def compute_sp_unit(self, arrays: Sequence[Array], row_count: int) -> float:
        """Return the lambda at which ``sp`` is 1."""
        if self.reference_columns is None:
            return self.norm
        return self.norm * self.reference_columns.compute_squared_norm(arrays, row_count) / self.reference_norm


def create_penalty(
    matrix: Array, reference_norm: float = 1.0, columns: ReferenceColumns | None = None
) -> SmoothPenalty:
    """Return the penalty S = `matrix`, a diagonal (k,) or a matrix (k, k), scaled to a maximum of 1."""
    norm = float(matrix.max())
    return SmoothPenalty(matrix / norm, norm=norm, reference_norm=reference_norm, reference_columns=columns)


def read_sp(value: Any) -> tuple[float, ...]:
    values = np.atleast_1d(read_numbers(value, "sp"))
    if values.ndim > 1 or not np.isfinite(values).all():
        raise DataError("sp must be finite numbers; a negative value means that it is estimated.")
    return tuple(values.tolist())


class SmoothingParameterTable:
    """The model's smoothing parameters in mgcv's order. Each is the first of the penalties that share it."""

    def __init__(self, arrays: Sequence[Array], row_count: int) -> None:
        self._arrays, self._row_count = arrays, row_count
        self._penalties: dict[str, SmoothPenalty] = {}
        self._values: dict[str, float] = {}
        self._penalty_counts: dict[str, int] = {}

    def register_term(
        self, label: str, penalties: Sequence[SmoothPenalty], link_id: str | None, sp: Sequence[float] | None
    ) -> tuple[SmoothPenalty, ...]:
        """Return a term's `penalties` with labels and parameter ids. `sp` has a value for each, in mgcv's units."""
        group = f"term {len(self._penalty_counts)}" if link_id is None else f"id {link_id}"
        if (count := self._penalty_counts.setdefault(group, len(penalties))) != len(penalties):
            raise DataError(
                f"terms with id = {link_id} must have equally many penalties, but have {count} and {len(penalties)}."
            )
        registered = []
        for index, penalty in enumerate(penalties):
            key = f"{group}:{index}"
            registered.append(replace(penalty, parameter_id=key, label=f"{label}{index + 1 if count > 1 else ''}"))
            if self._penalties.setdefault(key, registered[-1]) is registered[-1] and sp is not None:
                self._values[key] = sp[index]
        return tuple(registered)

    def set_model_values(self, sp: Sequence[float]) -> None:
        """Apply the model's ``sp``. As in mgcv, a term's own takes precedence."""
        if len(sp) != len(self._penalties):
            labels = ", ".join(penalty.label for penalty in self._penalties.values()) or "none"
            raise DataError(
                f"sp has length {len(sp)}, but needs a value for each of the model's {len(self._penalties)} smoothing "
                f"parameters ({labels}). A negative value means that it is estimated."
            )
        self._values = dict(zip(self._penalties, sp, strict=True)) | self._values

    def resolve_penalty(self, penalty: SmoothPenalty) -> SmoothPenalty:
        """Return a registered penalty with its fixed lambda, if any, on the scale of the first that shares it."""
        assert penalty.parameter_id is not None
        first, value = self._penalties[penalty.parameter_id], self._values.get(penalty.parameter_id, -1.0)
        if first.norm != penalty.norm:
            penalty = replace(penalty, matrix=penalty.matrix * (penalty.norm / first.norm), norm=first.norm)
        if value < 0:
            return penalty
        return replace(penalty, smoothing_parameter=value * first.compute_sp_unit(self._arrays, self._row_count))
