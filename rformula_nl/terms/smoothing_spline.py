"""``s(x, df)`` as a term: a linear part among the parametric columns, and a penalized nonlinear part.

With d the eigenvalues of the nonlinear part's weighted Gram matrix, in a basis whose penalty is the identity, lambda
solves sum(d / (d + lambda)) = df - 1. The term's own smoother then has trace df + 1 at the current working weights.
Reference: Hastie and Tibshirani (1990), sections 3.5 and 5.2.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rformula_nl.bases.coding import IdentityBasis
from rformula_nl.bases.protocol import BlockEvaluator
from rformula_nl.bases.state import State
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.smoothers.spline_basis import (
    SplineBasis,
    compute_default_knot_count,
    convert_spar_to_lambda,
    find_lambda_for_df,
    mark_tie_starts,
)
from rformula_nl.solvers.parameterization import BlockParameterization
from rformula_nl.solvers.penalties import Penalty
from rformula_nl.terms.base import ColumnBlock, MarginalBasis, Term
from rformula_nl.terms.inputs import BasisInputRegistry
from rformula_nl.terms.smooth_call import SmoothCall
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_open_interval

DEFAULT_DF = 4
# Eigenvalues of a Gram matrix below this fraction of the largest have too few correct digits.
MIN_EIGENVALUE_RATIO = 1e-9


class SmoothingSplineTerm(Term):
    has_linear_part = True


class SmoothingSplineEvaluator(BlockEvaluator):
    def __init__(self, spline: SplineBasis) -> None:
        self.spline = spline

    def get_state(self) -> State:
        return self.spline.get_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(SplineBasis.from_state(state))

    def evaluate_block(self, *variables: Array) -> RowBlock:
        return self.spline.evaluate_block(variables[0])


@dataclass(frozen=True, eq=False)
class FixedSmoothness:
    """Parameterizes the nonlinear part, orthogonal to a line under the current weights, for a `df` or else a `spar`."""

    basis: SplineBasis
    df: float | None
    spar: float

    @property
    def raw_column_count(self) -> int:
        return self.basis.splines.count

    def build_parameterization(self, gram: Array) -> BlockParameterization:
        transform = self.basis.split_linear_part(gram)[1]
        eigenvalues = np.maximum(np.linalg.eigvalsh(transform.T @ gram @ transform)[::-1], 0)
        threshold = MIN_EIGENVALUE_RATIO * eigenvalues[0]
        is_reachable = self.df is None or self.df < np.count_nonzero(eigenvalues > threshold)
        smoothing_parameter = self._find_smoothing_parameter(gram, eigenvalues) if is_reachable else 0.0
        if smoothing_parameter < threshold:
            transform, eigenvalues = self.basis.compute_spectrum(gram, transform)
            transform = transform * (eigenvalues > 0)
            smoothing_parameter = self._find_smoothing_parameter(gram, eigenvalues)
        df = float((eigenvalues / (eigenvalues + smoothing_parameter)).sum()) if self.df is None else self.df - 1
        penalty = Penalty(np.ones(transform.shape[1]), smoothing_parameter)
        return BlockParameterization(transform.shape[1], transform, (penalty,), df)

    def _find_smoothing_parameter(self, gram: Array, eigenvalues: Array) -> float:
        if self.df is not None:
            return find_lambda_for_df(eigenvalues, self.df - 1)
        return convert_spar_to_lambda(self.spar, self.basis.compute_spar_unit(gram.diagonal()))


def build_smoothing_spline_term(call: SmoothCall, registry: BasisInputRegistry) -> SmoothingSplineTerm:
    label, index = call.node.text, registry.register_vector(call.variables[0])
    blocks = [ColumnBlock((MarginalBasis(IdentityBasis(), (index,)),), BlockParameterization(1), (label,))]
    if not np.array_equal(call.settings.get("df", DEFAULT_DF), 1):
        df, spar = _read_smoothness(call.settings)
        sorted_x = np.sort(registry.arrays[index])
        unique_x = sorted_x[mark_tie_starts(sorted_x)]
        spline = SplineBasis(unique_x, compute_default_knot_count(len(unique_x)))
        if df is not None and df + 1 > spline.max_df:
            raise DataError(f"df = {df:g} exceeds the maximum for this variable, which is {spline.max_df - 1}.")
        margin = MarginalBasis(SmoothingSplineEvaluator(spline), (index,))
        blocks.append(ColumnBlock((margin,), FixedSmoothness(spline, df, spar), ()))
    return SmoothingSplineTerm(label, tuple(blocks), frozenset([label]))


def _read_smoothness(settings: dict[str, Any]) -> tuple[float | None, float]:
    """Return `df`, or None if `spar` is given, and `spar`."""
    if "spar" not in settings:
        return validate_open_interval("df", settings.get("df", DEFAULT_DF), 1), 1.0
    if "df" in settings:
        raise DataError("give df or spar, not both.")
    return None, validate_open_interval("spar", settings["spar"], -3, 5)
