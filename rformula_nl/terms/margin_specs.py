"""Validate the arguments of a penalized smooth, and divide them among its margins."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rformula_nl.bases.coding import IdentityBasis, IndicatorBasis
from rformula_nl.bases.penalized import PENALIZED_BASES
from rformula_nl.data.columns import read_numbers
from rformula_nl.data.values import Factor
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.compiler import EvaluatedExpression
from rformula_nl.linalg.block_matrix import build_consecutive_slices
from rformula_nl.terms.base import MarginalBasis
from rformula_nl.terms.inputs import BasisInputRegistry
from rformula_nl.terms.smooth_call import SmoothCall
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_choice, validate_integer

DEFAULT_TENSOR_SIZE = 5
_TENSOR_DEFAULTS = (("bs", "cr"), ("k", None), ("m", None))
# As in mgcv, a tensor margin of several variables is a thin plate spline if `bs` is one of these.
_UNIVARIATE_CODES = ("cr", "cs", "ps", "cp")


class MarginSpec(NamedTuple):
    """The validated arguments of one marginal basis: its class, its variables, ``k``, ``m`` and their knots.

    A random effect has no class, and has its `factors` in place of a basis that is built from the data.
    """

    basis_class: Any
    input_indices: tuple[int, ...]
    size: int
    order: Any = None
    knots: list[Array] | None = None
    factors: tuple[MarginalBasis, ...] = ()


def read_knots_argument(value: Any) -> dict[str, Array]:
    """Validate the model's argument ``knots``."""
    if not hasattr(value, "items"):
        raise DataError(f"knots must be a dict such as {{'month': [0.5, 12.5]}}, not {type(value).__name__}.")
    knots = {name: np.array(read_numbers(item, f"knots[{name!r}]"), ndmin=1) for name, item in value.items()}
    for name, values in knots.items():
        if values.ndim > 1 or not values.size or not np.isfinite(values).all():
            raise DataError(f"knots[{name!r}] must be a vector of finite numbers.")
    return knots


class MarginReader:
    """Reads the margins of `call`. `knots` has the model's knots for each of its variables, or None."""

    def __init__(self, call: SmoothCall, registry: BasisInputRegistry, knots: Sequence[Array | None]) -> None:
        self.call, self.registry, self.knots = call, registry, knots

    def read_specs(self) -> list[MarginSpec]:
        call = self.call
        if "xt" in call.settings:
            raise DataError(
                f"xt = {format_xt(call.settings['xt'])} is not supported. xt only selects the basis of fs or sz."
            )
        positions = range(len(call.variables))
        if not call.is_tensor_product:
            (code,) = call.broadcast_setting("bs", "tp", 1)
            return [self.read_single_spec(code, positions)]
        dimensions = [
            validate_integer("d", d) for d in np.atleast_1d(call.settings.get("d", [1] * len(positions))).tolist()
        ]
        if sum(dimensions) != len(positions):
            raise DataError(f"d = {dimensions} must sum to the number of variables, {len(positions)}.")
        settings = (call.broadcast_setting(name, default, len(dimensions)) for name, default in _TENSOR_DEFAULTS)
        specs = []
        for margin, code, k, m in zip(build_consecutive_slices(dimensions), *settings, strict=True):
            count = len(positions[margin])
            margin_code = "tp" if count > 1 and code in _UNIVARIATE_CODES else code
            specs.append(
                self._read_spec(margin_code, positions[margin], DEFAULT_TENSOR_SIZE**count if k is None else k, m)
            )
        return specs

    def read_single_spec(self, code: Any, positions: Sequence[int]) -> MarginSpec:
        """Return the basis of ``s()`` for the variables at `positions`."""
        (k,) = self.call.broadcast_setting("k", None, 1)
        return self._read_spec(code, positions, k, self.call.settings.get("m"))

    def _read_spec(self, code: Any, positions: Sequence[int], k: Any, m: Any) -> MarginSpec:
        if code in ("fs", "sz"):
            raise DataError(f"bs = '{code}' cannot be a margin. For a factor in te() or ti(), use bs = 're'.")
        validate_choice("bs", code, [*PENALIZED_BASES, "re", *["fs", "sz"] * (not self.call.is_tensor_product)])
        variables = [self.call.variables[position] for position in positions]
        if code == "re":
            factors = tuple(build_random_margin(variable, self.registry) for variable in variables)
            size = math.prod(len(margin.basis.names) for margin in factors)
            return MarginSpec(None, tuple(margin.input_indices[0] for margin in factors), size, factors=factors)
        basis_class, indices = PENALIZED_BASES[code], tuple(map(self.registry.register_vector, variables))
        if len(indices) > basis_class.get_max_variable_count():
            raise DataError(f"bs = '{code}' cannot smooth {len(indices)} variables at once. Use te().")
        knots = [values for position in positions if (values := self.knots[position]) is not None]
        if 0 < len(knots) < len(indices):
            labels = ", ".join(self.call.labels[position] for position in positions)
            raise DataError(f"knots must have an entry for each of {labels}, or for none.")
        size = basis_class.get_size(None if k == -1 else k, len(indices), m)
        return MarginSpec(basis_class, indices, size, m, knots or None)


def format_xt(xt: Any) -> str:
    return f"list({', '.join(f'{name} = ...' for name in xt)})" if isinstance(xt, Mapping) else repr(xt)


def build_random_margin(variable: EvaluatedExpression, registry: BasisInputRegistry) -> MarginalBasis:
    """Return a factor's indicator columns, or a numeric variable itself."""
    if not isinstance(variable.value, Factor):
        return MarginalBasis(IdentityBasis(), (registry.register_vector(variable),))
    index, factor = registry.register_factor(variable, is_random_effect=True)
    # The code -1 of an unseen level indexes the extra level, which has no column.
    return MarginalBasis(IndicatorBasis((*factor.levels, ""), range(len(factor.levels))), (index,))
