"""mgcv's ``s()``, ``te()`` and ``ti()`` as terms, in columns that make the penalties diagonal where possible.

The columns are the range space of the penalties followed by their null space.
Reference: Wood (2017), sections 5.4 to 5.6.
"""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rformula_nl.bases.coding import IdentityBasis, IndicatorBasis
from rformula_nl.data.columns import read_numbers
from rformula_nl.data.values import Factor
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.dense import compute_null_space
from rformula_nl.solvers.parameterization import BlockParameterization
from rformula_nl.terms.base import ColumnBlock, MarginalBasis, Term
from rformula_nl.terms.basis_data import BasisData
from rformula_nl.terms.centring import absorb_constraint
from rformula_nl.terms.inputs import BasisInputRegistry
from rformula_nl.terms.margin_specs import MarginReader
from rformula_nl.terms.null_space import penalize_null_space
from rformula_nl.terms.smooth_call import SmoothCall
from rformula_nl.terms.smoothing_parameters import ReferenceColumns, SmoothingParameterTable, create_penalty, read_sp
from rformula_nl.terms.tensor_product import SmoothBasis, build_margin, build_tensor_margin, build_tensor_product
from rformula_nl.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class PenalizedSmoothTerm(Term):
    """A term of one block. Another smooth can be nested in it only if they share one of `smooth_variables`.

    Each of those is a variable's label followed by the term's ``by`` suffix.
    """

    smooth_variables: frozenset[str] = frozenset()
    has_numeric_by: bool = False
    is_penalized_smooth = True

    @property
    def parameterization(self) -> Any:
        return self.blocks[0].factory

    def replace_parameterization(self, parameterization: BlockParameterization) -> Self:
        (block,) = self.blocks
        names = block.names[: parameterization.column_count]
        return replace(self, blocks=(ColumnBlock(block.margins, parameterization, names),))

    def remove_numeric_by(self) -> Term:
        if not self.has_numeric_by or self.is_random_effect:
            return self
        return replace(
            self, blocks=(replace(self.blocks[0], margins=self.blocks[0].margins[:-1]),), has_numeric_by=False
        )


class PenalizedSmoothBuilder:
    """Validates a smooth's arguments. Its `column_count` and `input_indices` are known before any basis is built.

    `knots` has the model's knots for each of the call's variables, or None.
    """

    term_class: type[PenalizedSmoothTerm] = PenalizedSmoothTerm
    has_side_constraints = True
    input_indices: list[int]

    def __init__(self, call: SmoothCall, registry: BasisInputRegistry, knots: Sequence[Array | None]) -> None:
        self.call, self.registry = call, registry
        self._by_margins = dict(_build_by_margins(call, registry))
        self.column_count = self._prepare_margins(MarginReader(call, registry, knots)) * len(self._by_margins)

    @property
    def level_group(self) -> frozenset[str] | None:
        """The factors by whose levels the solver can eliminate the term's columns, if any."""
        return None

    def build_terms(
        self, linked: Sequence["PenalizedSmoothBuilder"], table: SmoothingParameterTable, *, select: bool
    ) -> list[PenalizedSmoothTerm]:
        """Return the term, or one for each level of a ``by`` factor. `linked` are the builders with its ``id``."""
        call, terms = self.call, []
        margins, unselected = self._build_block(self._pool_data(linked))
        block = penalize_null_space(unselected) if select else unselected
        sp = self._read_sp(len(block.penalties), has_selection_penalty=block is not unselected)
        for suffix, by_margins in self._by_margins.items():
            label = f"{call.node.function}({','.join(call.labels)}){suffix}"
            names = tuple(f"{label}.{number}" for number in range(1, block.column_count + 1))
            penalties = table.register_term(label, block.penalties, call.link_id, sp)  # type: ignore[arg-type]
            columns = ColumnBlock((*margins, *by_margins), replace(block, penalties=penalties), names)
            variables = frozenset(name + suffix for name in call.labels if self.has_side_constraints)
            terms.append(self.term_class(label, (columns,), frozenset([label]), variables, call.has_numeric_by))
        return terms

    def _pool_data(self, linked: Sequence["PenalizedSmoothBuilder"]) -> BasisData:
        levels = {tuple(self.registry.inputs[index].levels for index in other.input_indices) for other in linked}
        if len(levels) > 1:
            raise DataError(f"the factors of the smooths with id = {self.call.link_id} must have the same levels.")
        index_maps = [dict(zip(self.input_indices, other.input_indices, strict=True)) for other in linked]
        return BasisData(self.registry, index_maps)

    def _read_sp(self, penalty_count: int, *, has_selection_penalty: bool) -> Sequence[float] | None:
        if "sp" not in self.call.settings or not penalty_count:
            return None
        values = read_sp(self.call.settings["sp"])
        if len(values) == penalty_count:
            return values
        if has_selection_penalty:
            raise DataError(f"sp takes {penalty_count} values, not {len(values)}: select=True adds a penalty.")
        if self.call.is_tensor_product:  # There may be a value for each margin, including those that fx fixes.
            is_fixed = self.call.read_flags("fx", False, len(self._specs))
            return np.array(self.call.broadcast_setting("sp", -1, len(is_fixed)), dtype=float)[~is_fixed].tolist()
        return self.call.broadcast_setting("sp", -1, penalty_count)

    def _prepare_margins(self, reader: MarginReader) -> int:
        """Validate the margins, set `input_indices`, and return the column count of one term."""
        self._specs = reader.read_specs()
        self.input_indices = [index for spec in self._specs for index in spec.input_indices]
        return math.prod(spec.size for spec in self._specs)

    def _build_block(self, data: BasisData) -> tuple[tuple[MarginalBasis, ...], BlockParameterization]:
        call, point = self.call, self._read_point()
        basis = self._build_tensor_basis(data) if call.is_tensor_product else build_margin(self._specs[0], data)
        basis = basis._replace(penalties=basis.penalties[~call.read_flags("fx", False, len(basis.penalties))])
        is_constrained = point is not None or self._is_centred()
        raw_constraint = basis.compute_raw_constraint(data, point) if is_constrained else None
        return basis.margins, _parameterize_smooth(basis, raw_constraint, data)

    def _build_tensor_basis(self, data: BasisData) -> SmoothBasis:
        (uses_values,) = self.call.read_flags("np", True, 1)
        centring = self.call.read_flags("mc", self.call.node.function == "ti", len(self._specs))
        margins = (
            build_tensor_margin(spec, data, is_centred=is_centred, uses_values=uses_values)
            for spec, is_centred in zip(self._specs, centring, strict=True)
        )
        return functools.reduce(build_tensor_product, margins)

    def _is_centred(self) -> bool:
        """``ti()`` centres its margins instead, and a random-effect margin penalizes the constant."""
        if self.call.node.function == "ti" or any(spec.basis_class is None for spec in self._specs):
            return False
        return not self._has_varying_by()

    def _has_varying_by(self) -> bool:
        """Whether ``by`` is numeric and not constant, in which case mgcv applies no identifiability constraint."""
        if self.call.by is None or not self.call.has_numeric_by:
            return False
        return bool(np.ptp(self.registry.arrays[self.registry.register_vector(self.call.by)]))

    def _read_point(self) -> dict[int, float] | None:
        """Return ``pc`` by input index."""
        if (point := self.call.settings.get("pc")) is None:
            return None
        if any(self.registry.inputs[index].levels for index in self.input_indices):
            raise DataError("pc is not supported in a smooth of a factor.")
        if isinstance(point, Mapping):
            point = [point.get(label, math.nan) for label in self.call.labels]
        values = np.atleast_1d(read_numbers(point, "pc"))
        if values.shape != (len(self.input_indices),) or not np.isfinite(values).all():
            raise DataError(f"pc needs one finite number for each of {', '.join(self.call.labels)}.")
        return dict(zip(self.input_indices, values.tolist(), strict=True))


def _build_by_margins(
    call: SmoothCall, registry: BasisInputRegistry
) -> Iterator[tuple[str, tuple[MarginalBasis, ...]]]:
    """Yield the label suffix and the multiplier of each term."""
    if call.by is None:
        yield "", ()
    elif isinstance(call.by.value, Factor):
        index, factor = registry.register_factor(call.by)
        # For an ordered factor the smooths are differences from that of the first level.
        for code in range(factor.kind == "ordered", len(factor.levels)):
            margin = MarginalBasis(IndicatorBasis(factor.levels, [code]), (index,))
            yield f":{call.by_label}{factor.levels[code]}", (margin,)
    else:
        yield f":{call.by_label}", (MarginalBasis(IdentityBasis(), (registry.register_vector(call.by),)),)


def _parameterize_smooth(basis: SmoothBasis, raw_constraint: Array | None, data: BasisData) -> BlockParameterization:
    """Order the penalized columns first, and make the raw coefficients orthogonal to any `raw_constraint`."""
    transform = basis.working_transform
    constraint = None if raw_constraint is None else raw_constraint @ transform
    columns, matrices = absorb_constraint(basis.rotation, basis.penalties, constraint, basis.constant)
    reference = ReferenceColumns(data.map_margins(basis.margins), basis.transform)
    pairs = zip(matrices, basis.compute_reference_norms(), strict=True)
    penalties = tuple(create_penalty(matrix, norm, reference) for matrix, norm in pairs)
    to_mgcv = basis.to_reference_coordinates(columns)
    if raw_constraint is not None:
        to_mgcv = compute_null_space((raw_constraint @ basis.transform)[:, None]).T @ to_mgcv
    return BlockParameterization(columns.shape[1], transform @ columns, penalties, reference_coordinates=to_mgcv)
