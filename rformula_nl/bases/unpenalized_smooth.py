"""mgcv's ``s(..., fx = TRUE)`` as a public basis.

With X the columns of a penalized basis, the result is X Z, where Z spans the null space of the constraint 1'X b = 0.

Reference: Wood (2017), Generalized Additive Models, 2nd edition, section 5.4.1.
"""

from typing import Any, Self

import numpy as np

from rformula_nl.bases.host_protocols import make_stateful
from rformula_nl.bases.penalized import PENALIZED_BASES, PenalizedBasis
from rformula_nl.bases.protocol import BlockEvaluator, BuiltinBasis, build_numbered_names
from rformula_nl.bases.state import State, check_state, get_entry, read_array
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.dense import compute_null_space
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import validate_choice, validate_flags


class CenteredSmoothEvaluator(BlockEvaluator):
    """The combinations of the columns of `smooth` that have mean zero, given their (k,) `means`."""

    def __init__(self, code: str, smooth: PenalizedBasis, means: Array) -> None:
        self.code, self.smooth, self.means = code, smooth, means
        self.transform = smooth.transform @ compute_null_space(means[:, None])
        self.names = build_numbered_names(len(means) - 1)

    def evaluate_block(self, *variables: Array) -> RowBlock:
        return self.smooth.evaluate_block(*variables)

    def get_state(self) -> State:
        return {"code": self.code, "smooth": self.smooth.get_state(), "means": self.means}

    @classmethod
    def from_state(cls, state: State) -> Self:
        code = get_entry(state, "code")
        check_state(isinstance(code, str) and code in PENALIZED_BASES, "code", "the code of a smooth's basis")
        smooth = PENALIZED_BASES[code].from_state(get_entry(state, "smooth"))
        return cls(code, smooth, read_array(state, "means", len(smooth.names)))


class UnpenalizedSmooth(BuiltinBasis):
    """The result of `s`."""

    evaluator_type = CenteredSmoothEvaluator

    def __init__(self, variables: tuple[Any, ...], code: str, k: int | None, m: Any) -> None:
        super().__init__(*variables)
        is_complete = ~np.isnan(self.inputs).any(axis=0)
        if not is_complete.any():
            raise DataError("s() has no row in which every variable is present.")
        values = [variable[is_complete] for variable in self.inputs]
        with enter_numeric_context():
            smooth = PENALIZED_BASES[code](values, k, m)
            self.evaluator = CenteredSmoothEvaluator(code, smooth, smooth.expand(*values).mean(axis=0))


@make_stateful
def s(*variables: Any, k: int | None = None, fx: bool = False, bs: str = "tp", m: Any = None) -> UnpenalizedSmooth:
    """Make an unpenalized smooth, as mgcv's ``s(..., fx = TRUE)`` does, for the formulas of other libraries.

    Parameters
    ----------
    *variables : array_like
        The predictor, or several for ``bs="tp"``, ``"ds"`` or ``"gp"``. Missing values give rows of NaN.
    k : int, optional
        The basis dimension. The sum-to-zero constraint removes one column.
    fx : bool
        Must be True, since columns cannot carry a penalty.
    bs : str
        The code of a spline basis, such as "tp", "cr", "cc" or "ps".
    m : int or pair of int, optional
        The orders of the basis and of its penalty, as in mgcv.

    Returns
    -------
    Basis

    Examples
    --------
    >>> np.asarray(rf.s(wage.age, k=5, fx=True)).shape
    (3000, 4)
    """
    validate_flags(fx=fx)
    if not fx:
        raise DataError(
            "s() requires fx=True here, since another library cannot apply its penalty. "
            'For a penalized smooth, use rformula_nl.gam("y ~ s(x, k = 10)", data).'
        )
    validate_choice("bs", bs, tuple(PENALIZED_BASES))
    if any(np.ndim(variable) != 1 for variable in variables):
        raise DataError("The positional arguments of s() must be vectors. Pass the basis dimension as k=.")
    if not 1 <= len(variables) <= (limit := PENALIZED_BASES[bs].get_max_variable_count()):
        raise DataError(f"s(bs={bs!r}) takes from 1 to {limit} variables; got {len(variables)}.")
    return UnpenalizedSmooth(variables, bs, k, m)
