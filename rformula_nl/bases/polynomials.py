"""Polynomials, orthogonal or raw: R's `poly`.

With u = (x - center) / scale, the polynomials that are orthonormal over n training values satisfy

    p_0 = 1 / sqrt(n),    b_{j+1} p_{j+1} = (u - a_j) p_j - b_j p_{j-1},

where a_j = sum(u p_j^2) are the `shifts`, and the `norms` b_j make sum(p_j^2) = 1 (the Stieltjes procedure).

Reference: Gautschi (2004), Orthogonal Polynomials: Computation and Approximation, section 2.2.
"""

import itertools
import math
from typing import Any, NamedTuple, Self

import numpy as np

from rformula_nl.bases.host_protocols import make_stateful
from rformula_nl.bases.protocol import BlockEvaluator, BuiltinBasis
from rformula_nl.bases.state import (
    State,
    check_state,
    read_array,
    read_integer,
    read_list,
    read_positive_number,
)
from rformula_nl.data.columns import read_column
from rformula_nl.data.quality import check_no_infinity
from rformula_nl.data.values import Matrix
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import MAX_COLUMNS, Array, drop_nan
from rformula_nl.utils.parallel import enter_numeric_context, map_ordered, split_range
from rformula_nl.utils.validation import validate_flags, validate_integer

_MAX_DEGREE, _BLOCK_ROWS = 100, 30_000


class Recurrence(NamedTuple):
    """The three-term recurrence of one variable. `constant` is p_0; `shifts` and `norms` have shape (degree,)."""

    center: float
    scale: float
    constant: float
    shifts: Array
    norms: Array

    def evaluate_polynomials(self, x: Array) -> Array:
        """Return the (degree, n) values of p_1 to p_degree."""
        u = (x - self.center) / self.scale
        rows = np.empty((len(self.shifts), len(x)))
        previous: Any = 0.0
        current: Any = self.constant
        norm = 0.0
        for row, shift, next_norm in zip(rows, self.shifts.tolist(), self.norms.tolist(), strict=True):
            np.multiply((u - shift) * current - norm * previous, 1 / next_norm, out=row)
            previous, current, norm = current, row, next_norm
        return rows


def fit_recurrence(x: Array, degree: int) -> Recurrence:
    """Return the recurrence of the polynomials that are orthonormal over the (n,) values `x`."""
    # The first rows nearly always have enough distinct values, which avoids a full sort.
    if len(np.unique(x[: 20 * degree])) <= degree and (distinct_count := len(np.unique(x))) <= degree:
        raise DataError(
            f"degree {degree} needs at least {degree + 1} distinct values, but the variable has {distinct_count}. "
            "Lower the degree."
        )
    center, scale, constant = float(x.mean()), float(np.ptp(x)), 1 / math.sqrt(len(x))
    shifts, norms = np.empty(degree), np.empty(degree)
    # The last two polynomials at x, not normalized. Each new one overwrites the older, a block at a time.
    previous, current = np.zeros(len(x)), np.full(len(x), constant)
    blocks, norm, previous_norm = split_range(len(x), _BLOCK_ROWS), 1.0, math.inf
    shift = sum((x[rows] - center).sum() for rows in blocks) / len(x) / scale  # The rounding error of the mean.

    def advance_block(rows: slice) -> Array:
        u, following = (x[rows] - center) / scale, previous[rows]
        following *= -norm / previous_norm
        following += (u - shift) / norm * current[rows]
        return np.array([following @ following, u * following @ following, following.sum()])

    for j in range(degree):
        squared_norm, moment, total = sum(map_ordered(advance_block, blocks), np.zeros(3))
        if not abs(total) < 1e-4 * math.sqrt(squared_norm):  # Orthogonality to the constant is lost.
            raise DataError(f"degree {degree} is too high to compute on these values. Lower it, or use ns().")
        shifts[j], norms[j] = shift, math.sqrt(squared_norm)
        previous, current = current, previous
        shift, norm, previous_norm = moment / squared_norm, math.sqrt(squared_norm), norm
    return Recurrence(center, scale, constant, shifts, norms)


def _read_recurrence(state: State, degree: int) -> Recurrence:
    norms = read_array(state, "norms", degree)
    check_state((norms > 0).all(), "norms", "positive")
    scale, constant = read_positive_number(state, "scale"), read_positive_number(state, "constant")
    return Recurrence(float(read_array(state, "center")), scale, constant, read_array(state, "shifts", degree), norms)


def _check_column_count(variable_count: int, degree: int) -> None:
    if math.comb(variable_count + degree, degree) > MAX_COLUMNS:
        raise DataError(f"this polynomial has more than {MAX_COLUMNS:,} columns, which is the limit.")


class PolynomialEvaluator(BlockEvaluator):
    """All products of total degree 1 to `degree`: of orthonormal polynomials, or without `recurrences` of powers."""

    def __init__(self, variable_count: int, degree: int, recurrences: list[Recurrence]) -> None:
        self.variable_count, self.degree, self.recurrences = variable_count, degree, recurrences
        self.exponents = sorted(list_monomial_exponents(variable_count, degree)[1:], key=lambda powers: powers[::-1])
        self.names = tuple(".".join(map(str, powers)) for powers in self.exponents)

    def evaluate_block(self, *variables: Array) -> RowBlock:
        if self.recurrences:
            powers = [item.evaluate_polynomials(x) for item, x in zip(self.recurrences, variables, strict=True)]
        else:
            powers = [np.cumprod(np.broadcast_to(x, (self.degree, len(x))), axis=0) for x in variables]
            for rows in powers:
                check_no_infinity(rows[-1], f"A raw power of degree {self.degree}")
        if len(powers) == 1:
            return RowBlock.from_dense(powers[0])
        products = [
            math.prod(rows[power - 1] for rows, power in zip(powers, exponents, strict=True) if power)
            for exponents in self.exponents
        ]
        return RowBlock.from_dense(np.array(products))

    def is_span_data_dependent(self, *, has_margins: bool) -> bool:
        return bool(self.recurrences) and not has_margins

    def get_state(self) -> State:
        recurrences = [recurrence._asdict() for recurrence in self.recurrences]
        return {"variable_count": self.variable_count, "degree": self.degree, "recurrences": recurrences}

    @classmethod
    def from_state(cls, state: State) -> Self:
        count = read_integer(state, "variable_count", 1, MAX_COLUMNS)
        degree, items = read_integer(state, "degree", 1, _MAX_DEGREE), read_list(state, "recurrences")
        _check_column_count(count, degree)
        check_state(len(items) in (0, count), "recurrences", f"empty or of length {count}")
        return cls(count, degree, [_read_recurrence(item, degree) for item in items])


class Polynomial(BuiltinBasis):
    """The result of `poly`."""

    evaluator_type = PolynomialEvaluator
    evaluator: PolynomialEvaluator

    def __init__(self, variables: list[Any], degree: int, *, raw: bool) -> None:
        super().__init__(*variables)
        _check_column_count(len(variables), degree)
        recurrences = [] if raw else [fit_recurrence(drop_nan(x), degree) for x in self.inputs]
        self.evaluator = PolynomialEvaluator(len(variables), degree, recurrences)

    @property
    def degree(self) -> int:
        """The highest total degree."""
        return self.evaluator.degree


def list_monomial_exponents(variable_count: int, degree: int) -> list[tuple[int, ...]]:
    """List the exponents of every monomial up to a total degree: the constant, the linear ones, and so on."""
    return [
        tuple(factors.count(variable) for variable in range(variable_count))
        for total in range(degree + 1)
        for factors in itertools.combinations_with_replacement(range(variable_count), total)
    ]


@enter_numeric_context()
@make_stateful
def poly(x: Any, *more: Any, degree: int | None = None, raw: bool = False, simple: bool = False) -> Polynomial:
    """Make a polynomial basis, as R's ``poly`` does.

    Parameters
    ----------
    x : array_like
        The predictor, or a matrix of several. Missing values give rows of NaN.
    *more : array_like or int
        Further predictors. A number on its own is the degree, as in ``poly(x, 4)``.
    degree : int, default 1
        The highest total degree.
    raw : bool
        Whether to use plain powers rather than polynomials that are orthonormal over `x`.
    simple : bool
        Accepted for compatibility with R, and ignored.

    Returns
    -------
    Basis

    Examples
    --------
    >>> np.asarray(rf.poly([1, 2, 3], 2)).round(3) + 0
    array([[-0.707,  0.408],
           [ 0.   , -0.816],
           [ 0.707,  0.408]])
    """
    validate_flags(raw=raw)
    if more and np.ndim(more[-1]) == 0:
        if degree is not None:
            raise DataError(f"the degree is given twice, as {more[-1]} and as {degree}.")
        degree, more = more[-1], more[:-1]
    if np.ndim(x) == 2 and isinstance(matrix := read_column(x, "x").value, Matrix):
        x, *more = (*matrix.values.T, *more)  # type: ignore[assignment]
    return Polynomial([x, *more], validate_integer("degree", 1 if degree is None else degree, 1, _MAX_DEGREE), raw=raw)
