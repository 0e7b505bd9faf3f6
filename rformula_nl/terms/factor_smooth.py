"""Smooths of factors: random effects, and a curve for each level.

``bs="re"`` is indicator columns with an identity penalty. ``bs="fs"`` repeats a basis for each level, with one penalty
on all the range spaces and one on each null-space function. ``bs="sz"`` repeats it under the constraint that the
coefficients sum to zero over the levels of each factor. Reference: Wood (2017), sections 5.4.2, 5.6.4 and 5.8.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from rformula_nl.bases.coding import IndicatorBasis
from rformula_nl.data.values import Factor
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.compiler import EvaluatedExpression
from rformula_nl.linalg.dense import compute_kronecker_product
from rformula_nl.solvers.parameterization import BlockParameterization
from rformula_nl.terms.base import MAX_DENSE_TRANSFORM_CELLS, MarginalBasis
from rformula_nl.terms.basis_data import BasisData
from rformula_nl.terms.margin_specs import MarginReader, build_random_margin, format_xt
from rformula_nl.terms.penalized_smooth import PenalizedSmoothBuilder, PenalizedSmoothTerm
from rformula_nl.terms.smoothing_parameters import ReferenceColumns, create_penalty
from rformula_nl.terms.tensor_product import SmoothBasis, build_margin
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.warnings import emit_warning

# bs = "sz" has a dense penalty for each level. This is the limit on their total size.
MAX_DEVIATION_PENALTY_CELLS = 50_000_000


class RandomEffectTerm(PenalizedSmoothTerm):
    is_random_effect = True


class FactorSmoothTerm(PenalizedSmoothTerm):
    """A term with ``bs = "fs"``."""


class DeviationSmoothTerm(PenalizedSmoothTerm):
    """A term with ``bs = "sz"``."""


class _LevelEffectBuilder(PenalizedSmoothBuilder):
    """Each of its columns belongs to one level, or to one combination of levels."""

    has_side_constraints = False

    @property
    def level_group(self) -> frozenset[str] | None:
        factors = (variable for variable in self.call.variables if isinstance(variable.value, Factor))
        return frozenset(variable.expression.label for variable in factors)


class RandomEffectBuilder(_LevelEffectBuilder):
    term_class = RandomEffectTerm

    def _prepare_margins(self, reader: MarginReader) -> int:
        for name in ("pc", "id"):
            if name in self.call.settings:
                raise DataError(f"{name} does not apply to a random effect, as in mgcv. Remove it.")
        width = super()._prepare_margins(reader)
        if not any(isinstance(variable.value, Factor) for variable in self.call.variables):
            label = self.call.labels[0]
            emit_warning(f"this is one random slope, as {label} holds numbers. For groups, use factor({label}).")
        return width

    def _build_block(self, data: BasisData) -> tuple[tuple[MarginalBasis, ...], BlockParameterization]:
        (spec,), (is_fixed,) = self._specs, self.call.read_flags("fx", False, 1)
        reference = ReferenceColumns(data.map_margins(spec.factors), None)
        penalties = () if is_fixed else (create_penalty(np.ones(spec.size), 1.0, reference),)
        return spec.factors, BlockParameterization(spec.size, penalties=penalties)


class _LevelCurveBuilder(PenalizedSmoothBuilder):
    """Its margins are one basis of the numeric variables, which ``xt`` selects, and then the factors."""

    has_side_constraints = False

    def _prepare_margins(self, reader: MarginReader) -> int:
        call, code = self.call, self.call.settings["bs"]
        factors = [variable for variable in call.variables if isinstance(variable.value, Factor)]
        positions = [index for index, variable in enumerate(call.variables) if not isinstance(variable.value, Factor)]
        if not factors or not positions:
            raise DataError(
                f"bs = '{code}' needs a numeric variable and a factor, as in s(x, factor(g), bs = '{code}'). "
                "For a factor alone, use bs = 're'."
            )
        if "pc" in call.settings:
            raise DataError(f"pc does not apply to bs = '{code}', whose curves are not centred. Remove it.")
        self._specs = [reader.read_single_spec(self._read_basis_code(), positions)]
        self._factors = self._build_factor_margins(factors)
        self.input_indices = [*self._specs[0].input_indices, *(margin.input_indices[0] for margin in self._factors)]
        return self._specs[0].size * math.prod(len(margin.basis.names) for margin in self._factors)

    def _read_basis_code(self) -> str:
        xt = self.call.settings.get("xt", "tp")
        code = xt["bs"] if isinstance(xt, Mapping) and xt.keys() == {"bs"} else xt
        if not isinstance(code, str) or code in ("re", "fs", "sz"):
            raise DataError(f"xt = {format_xt(xt)} is not supported. Name a spline basis, as in xt = list(bs = 'cr').")
        return code

    def _build_factor_margins(self, factors: list[EvaluatedExpression]) -> tuple[MarginalBasis, ...]:
        raise NotImplementedError


class FactorSmoothBuilder(_LevelCurveBuilder, _LevelEffectBuilder):
    term_class = FactorSmoothTerm

    def _build_factor_margins(self, factors: list[EvaluatedExpression]) -> tuple[MarginalBasis, ...]:
        if len(factors) > 1:
            raise DataError(f"bs = 'fs' takes one factor, not {len(factors)}. Combine them with interaction().")
        return (build_random_margin(factors[0], self.registry),)

    def _build_block(self, data: BasisData) -> tuple[tuple[MarginalBasis, ...], BlockParameterization]:
        basis, level_count = build_margin(self._specs[0], data), len(self._factors[0].basis.names)
        columns, diagonals = _compute_natural_parameterization(basis, data)
        reference = ReferenceColumns(data.map_margins(basis.margins), columns)
        penalties = tuple(create_penalty(np.tile(row, level_count), row.max(), reference) for row in diagonals)
        (is_fixed,) = self.call.read_flags("fx", False, 1)
        if level_count**2 * columns.size > MAX_DENSE_TRANSFORM_CELLS:
            transform = sparse.csr_array(sparse.kron(sparse.eye_array(level_count), columns))
        else:
            transform = np.kron(np.eye(level_count), columns)
        block = BlockParameterization(transform.shape[1], transform, () if is_fixed else penalties)
        return (*basis.margins, *self._factors), block


def _compute_natural_parameterization(basis: SmoothBasis, data: BasisData) -> tuple[Array, Array]:
    """Return columns (raw count, k) that are orthogonal over the data, and the diagonals (m, k) of their penalties.

    The first penalty is the basis's own, as a multiple of the identity. Each null-space column has another.
    """
    (eigenvalues,), size = basis.penalties, len(basis.rotation)
    rank = np.count_nonzero(eigenvalues)
    nullity = size - rank
    columns = basis.working_transform @ basis.rotation
    # With the null space first, the trailing block of R factorizes the range space less its projection on that.
    columns = np.hstack([columns[:, rank:], columns[:, :rank] / np.sqrt(eigenvalues[:rank]), basis.transform[:, :1]])
    r_factor = data.compute_r_factor(basis.margins, columns)
    null_columns = columns[:, :nullity] @ np.linalg.inv(r_factor[:nullity, :nullity])
    range_columns = columns[:, nullity:size] - null_columns @ r_factor[:nullity, nullity:size]
    _, singular_values, right_vectors = np.linalg.svd(r_factor[nullity:size, nullity:size])
    mean_square = np.mean(singular_values**2)
    if nullity > 1:
        # Any rotation of the null space is orthogonal. mgcv's ends with the projection of the basis's first column.
        projection = r_factor[:nullity, size:]
        null_columns = null_columns @ np.linalg.qr(projection, mode="complete")[0][:, ::-1]
    diagonals = np.vstack([(np.arange(size) < rank) / mean_square, np.eye(size)[rank:]])
    return np.hstack([range_columns @ right_vectors[::-1].T / np.sqrt(mean_square), null_columns]), diagonals


class DeviationSmoothBuilder(_LevelCurveBuilder):
    term_class = DeviationSmoothTerm

    def _build_factor_margins(self, factors: list[EvaluatedExpression]) -> tuple[MarginalBasis, ...]:
        margins = []
        for variable in reversed(factors):  # The last factor's index varies fastest.
            index, factor = self.registry.register_factor(variable)
            if len(factor.levels) < 2:
                raise DataError(f"{variable.expression.label} has one level, but bs = 'sz' needs at least two.")
            margins.append(MarginalBasis(IndicatorBasis(factor.levels), (index,)))
        level_count = math.prod(len(margin.basis.names) for margin in margins)
        if self.call.link_id is None and level_count**3 * self._specs[0].size ** 2 > MAX_DEVIATION_PENALTY_CELLS:
            raise DataError(
                f"{level_count} levels are too many for a smoothing parameter each. Share one with id = 1, lower k, "
                "or use bs = 'fs'."
            )
        return tuple(margins)

    def _build_block(self, data: BasisData) -> tuple[tuple[MarginalBasis, ...], BlockParameterization]:
        basis = build_margin(self._specs[0], data)
        contrast = self._build_contrast()
        # An identity penalty on the range space keeps the rank of the dense penalties unambiguous.
        (eigenvalues,), (is_fixed,) = basis.penalties, self.call.read_flags("fx", False, 1)
        scales = np.sqrt(np.where(eigenvalues > 0, eigenvalues / eigenvalues[0], 1.0))
        columns = basis.working_transform @ basis.rotation / scales
        to_mgcv = basis.to_reference_coordinates(basis.rotation / scales)
        level_penalties = (
            [np.outer(row, row) for row in contrast] if self.call.link_id is None else [contrast.T @ contrast]
        )
        penalty, (norm,) = np.diag(eigenvalues / scales**2), basis.compute_reference_norms()
        reference = ReferenceColumns(data.map_margins(basis.margins), basis.transform)
        penalties = (
            ()
            if is_fixed
            else tuple(create_penalty(np.kron(item, penalty), norm, reference) for item in level_penalties)
        )
        transform, coordinates = np.kron(contrast, columns), np.kron(np.eye(contrast.shape[1]), to_mgcv)
        block = BlockParameterization(len(coordinates), transform, penalties, reference_coordinates=coordinates)
        return (*basis.margins, *self._factors), block

    def _build_contrast(self) -> Array:
        """Return the map (levels, free levels) to the coefficients of all combinations of levels."""
        level_counts = [len(margin.basis.names) for margin in self._factors]
        if self._has_varying_by():
            return np.eye(math.prod(level_counts))
        return compute_kronecker_product([np.vstack([np.eye(n - 1), -np.ones(n - 1)]) for n in level_counts])
