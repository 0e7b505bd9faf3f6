"""The margins of a penalized smooth, and their tensor product.

Each margin's penalty is diagonalized by an orthogonal rotation. The penalties of a product, S_1 (x) I and I (x) S_2,
are then diagonal under the Kronecker product of the rotations. Reference: Wood (2017), section 5.6.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rformula_nl.bases.coding import IndicatorBasis
from rformula_nl.bases.penalized import PenalizedBasis
from rformula_nl.linalg.dense import compute_null_space
from rformula_nl.terms.base import MarginalBasis, evaluate_margins
from rformula_nl.terms.basis_data import BasisData
from rformula_nl.terms.margin_specs import MarginSpec
from rformula_nl.utils.arrays import EPSILON, Array, compute_sorted_quantiles
from rformula_nl.utils.warnings import emit_warning

# A margin of te() keeps its own coefficients if the map to function values has a larger condition number.
MAX_REPARAMETERIZATION_CONDITION = EPSILON ** (-2 / 3)
MIN_CENTRAL_RANGE_FRACTION = 0.01


class SmoothBasis(NamedTuple):
    """mgcv's k columns are the raw columns of `margins` times `transform` (raw count, k).

    The orthogonal `rotation` (k, k) of those columns makes each penalty a row of `penalties` (m, k). `constant` (k,)
    represents the function 1, if the columns span it. `stable_transform` and `raw_means` are as in `PenalizedBasis`.
    """

    margins: tuple[MarginalBasis, ...]
    transform: Array
    rotation: Array
    penalties: Array
    constant: Array | None
    stable_transform: Array | None = None
    raw_means: Array | None = None

    @property
    def working_transform(self) -> Array:
        """The transform in which the model is fitted."""
        return self.transform if self.stable_transform is None else self.stable_transform

    def to_reference_coordinates(self, columns: Array) -> Array:
        """Convert coefficients (k, j) of `working_transform` to those of `transform`."""
        if self.stable_transform is None:
            return columns
        return np.linalg.solve(self.transform, self.stable_transform @ columns)

    def compute_reference_norms(self) -> list[float]:
        """Return the 1-norm of each penalty in mgcv's columns."""
        return [float(np.linalg.norm(self.rotation * penalty @ self.rotation.T, 1)) for penalty in self.penalties]

    def compute_raw_constraint(self, data: BasisData, point: Mapping[int, float] | None = None) -> Array:
        """Return the means of the raw columns, or their values at `point`, which is keyed by input index."""
        if point is not None:
            arrays: Any = {index: np.array([value]) for index, value in point.items()}
            return evaluate_margins(self.margins, arrays, slice(0, 1)).to_array()[0]
        return data.compute_raw_means(self.margins) if self.raw_means is None else self.raw_means


def build_margin(spec: MarginSpec, data: BasisData) -> SmoothBasis:
    """Build one basis, in the coefficients that it has in ``s()``."""
    if spec.basis_class is None:
        return _build_random_margin(spec)
    variables = [data.get_variable(index) for index in spec.input_indices]
    basis: PenalizedBasis = spec.basis_class(variables, spec.size, spec.order, spec.knots)
    if (columns := basis.pop_training_columns()) is not None:  # Those of the first pooled smooth come first.
        (margin,), *_ = data.map_margins([MarginalBasis(basis, spec.input_indices)])
        data.registry.arrays.columns[margin] = columns[:, : data.registry.row_count]
    if basis.has_uniform_knots and spec.knots is None:
        _warn_if_grid_misses_data(variables[0])
    return SmoothBasis(
        (MarginalBasis(basis, spec.input_indices),),
        basis.transform,
        *_diagonalize_penalty(basis.penalty_root),
        basis.constant,
        basis.stable_transform,
        basis.raw_means,
    )


def _build_random_margin(spec: MarginSpec) -> SmoothBasis:
    # As in s(g, h, bs = "re"), the first factor's index varies fastest.
    spans_constant = all(isinstance(margin.basis, IndicatorBasis) for margin in spec.factors)
    identity, ones = np.eye(spec.size), np.ones(spec.size)
    return SmoothBasis(spec.factors, identity, identity, ones[None], ones if spans_constant else None)


def build_tensor_margin(spec: MarginSpec, data: BasisData, *, is_centred: bool, uses_values: bool) -> SmoothBasis:
    """Build a margin of ``te()``, or one of ``ti()`` if it `is_centred`. Its penalty has a largest eigenvalue of 1.

    If it `uses_values`, its coefficients are function values on an even grid, where that is stable.
    """
    margin = build_margin(spec, data)
    if spec.basis_class is None:
        return margin
    basis: Any = margin.margins[0].basis
    columns, constant = np.eye(len(margin.rotation)), margin.constant
    if is_centred:
        columns = compute_null_space((margin.compute_raw_constraint(data) @ margin.transform)[:, None])
        constant = None
    if uses_values and not basis.is_cardinal and len(spec.input_indices) == 1:
        x = data.get_variable(spec.input_indices[0])
        values = basis.expand(np.linspace(x.min(), x.max(), columns.shape[1])) @ columns
        if np.linalg.cond(values) < MAX_REPARAMETERIZATION_CONDITION:
            columns, constant = columns @ np.linalg.inv(values), None if constant is None else values @ constant
        if not basis.has_uniform_knots:
            _warn_if_grid_misses_data(x)
    rotation, penalties = _diagonalize_penalty(basis.penalty_root @ columns)
    return SmoothBasis(margin.margins, margin.transform @ columns, rotation, penalties / penalties.max(), constant)


def _diagonalize_penalty(root: Array) -> tuple[Array, Array]:
    """Return the eigenvectors (k, k) and the eigenvalues (1, k) of the penalty with this `root`, of full rank."""
    _, singular_values, right_vectors = np.linalg.svd(root)
    return right_vectors.T, np.pad(singular_values**2, (0, root.shape[1] - len(singular_values)))[None]


def build_tensor_product(first: SmoothBasis, second: SmoothBasis) -> SmoothBasis:
    """The index of `first` varies fastest among the raw columns, and slowest among mgcv's."""
    shape = len(second.rotation), len(first.rotation)
    mgcv_order = np.arange(math.prod(shape)).reshape(shape).T.ravel()
    return SmoothBasis(
        first.margins + second.margins,
        np.kron(second.transform, first.transform)[:, mgcv_order],
        np.kron(second.rotation, first.rotation)[mgcv_order],
        np.vstack([np.tile(first.penalties, shape[0]), np.repeat(second.penalties, shape[1], axis=1)]),
        None if first.constant is None or second.constant is None else np.kron(first.constant, second.constant),
    )


def _warn_if_grid_misses_data(x: Array) -> None:
    """Warn if evenly spaced knots cannot resolve the central 90% of the distinct values of `x` (n,)."""
    minimum, lower, upper, maximum = compute_sorted_quantiles(np.unique(x), np.array([0, 0.05, 0.95, 1]))
    if upper - lower < MIN_CENTRAL_RANGE_FRACTION * (maximum - minimum):
        emit_warning(
            f"90% of the values lie in [{lower:g}, {upper:g}], but this basis has evenly spaced knots on "
            f"[{minimum:g}, {maximum:g}], so the fit is nearly linear there. Use bs = 'cr', or transform the variable."
        )
