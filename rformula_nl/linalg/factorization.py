"""Factorize a weighted least-squares problem, and find its aliased columns.

With F (n, r) the independent unpenalized columns and A (n, q + 1) the penalized columns followed by the response,

    F'WF = R11' R11,    F'WA = R11' R12,    A'WA = R12' R12 + schur_complement.

The Cholesky factor of the Gram matrix gives these after one fast pass over the rows. It squares the condition number,
so where that would cost too many digits, it is refined, or else a QR factorization streams over the rows.
Reference: Golub and Van Loan (2013), sections 4.2 and 5.3.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy.linalg import lapack

from rformula_nl.linalg.dense import compute_norms
from rformula_nl.linalg.split_matrix import Root
from rformula_nl.utils.arrays import Array

# The Cholesky factor loses about as many digits as the largest variance inflation factor has.
MAX_VARIANCE_INFLATION = 1e5
# The norm of a column's residual on the earlier columns, relative to its norm about its mean.
ALIASING_TOLERANCE, NEAR_ALIASING_TOLERANCE = 1e-11, 1e-7
# Gram entries outside this range underflow or overflow in later products.
_MIN_GRAM_DIAGONAL, _MAX_GRAM_DIAGONAL = 1e-280, 1e280


class UnformedSchurComplement(Protocol):
    """A Schur complement that would be too large as an array."""

    @property
    def last_row(self) -> Array: ...

    def __matmul__(self, right: Array) -> Array: ...


class PartitionedFactorization(NamedTuple):
    """`r11` (r, r), `r12` (r, q + 1) and `schur_complement` (q + 1, q + 1). Indices refer to the model's columns.

    Each aliased column equals the independent ones times its column of `alias_coefficients` (r, aliased count).
    If the independent columns in the range `absorbed` were eliminated first, `r11` is sparse, with their rows first.
    """

    independent_indices: Array
    r11: Any
    r11_inverse: Root
    r12: Array
    schur_complement: Array | UnformedSchurComplement
    aliased_indices: Array = np.empty(0, dtype=np.intp)
    alias_coefficients: Array = np.empty((0, 0))
    nearly_aliased_indices: tuple[int, ...] = ()
    absorbed: slice | None = None

    @property
    def rank(self) -> int:
        return len(self.independent_indices)

    @property
    def response_products(self) -> Array:
        """The last row (q + 1,) of `schur_complement`."""
        matrix = self.schur_complement
        return matrix[-1] if isinstance(matrix, np.ndarray) else matrix.last_row

    @property
    def pivots(self) -> Array:
        """Numbers (r,) whose product is the determinant of `r11`, up to sign."""
        if self.absorbed is None:
            return self.r11.diagonal()
        return self.r11[:, np.r_[self.absorbed, : self.absorbed.start, self.absorbed.stop : self.rank]].diagonal()

    def compute_column_norms(self) -> Array:
        """Return the weighted norm (r,) of each independent column."""
        return compute_norms(self.r11, axis=0) if self.absorbed is None else np.sqrt((self.r11**2).sum(axis=0))

    def multiply_schur_complement(self, right: Array) -> Array:
        """Multiply its leading square block by `right`, of shape (k,) or (k, j)."""
        padded = np.zeros((self.r12.shape[1], *right.shape[1:]))
        padded[: len(right)] = right
        return (self.schur_complement @ padded)[: len(right)]

    def solve_r11(self, right: Array) -> Array:
        return lapack.dtrtrs(self.r11, right)[0] if self.absorbed is None else self.r11_inverse @ right

    def order_effects(self, effects: Array) -> Array:
        """Rotate `effects` (r, ...), in the rows of `r11`, so that each term's are orthogonal to the earlier terms."""
        if self.absorbed is None or not self.absorbed.start:
            return effects
        start, stop = self.absorbed.start, self.absorbed.stop
        reflectors, scales, *_ = lapack.dgeqrf(self.r11[:stop, :start].toarray())
        leading = effects[:stop].reshape(stop, -1)
        rotated = lapack.dormqr("L", "T", reflectors, scales, leading, 64 * leading.shape[1])[0]
        return np.concatenate([rotated.reshape(effects[:stop].shape), effects[stop:]])


class ColumnFactor(NamedTuple):
    """The Cholesky factor `r` of the `independent` ones of some columns. The other fields are as in the partition."""

    r: Array
    r_inverse: Array
    independent: Array | slice = slice(None)
    aliased: Array = np.empty(0, dtype=np.intp)
    alias_coefficients: Array = np.empty((0, 0))


# Given a Gram matrix and the squared norms of its columns, factorizes it where Cholesky's method alone is inaccurate.
Refinement: TypeAlias = Callable[[Array, Array], ColumnFactor | None]


def invert_triangular(upper: Array) -> Array:
    return lapack.dtrtri(upper)[0] if len(upper) else upper


def factorize_columns(gram: Array, squared_norms: Array) -> ColumnFactor | None:
    """Return None if the factor is inaccurate, given that the error of `gram` (r, r) is relative to `squared_norms`."""
    if not len(gram):
        return ColumnFactor(gram, gram)
    r_factor, has_failed = lapack.dpotrf(gram)
    if has_failed or not squared_norms.min() > _MIN_GRAM_DIAGONAL:
        return None
    inverse = invert_triangular(r_factor)
    is_accurate = (np.einsum("ij,ij->i", inverse, inverse) * squared_norms).max() < MAX_VARIANCE_INFLATION
    return ColumnFactor(r_factor, inverse) if is_accurate else None


def factorize_leading_rows(
    rows: Array, indices: Array, squared_norms: Array, refine: Refinement | None
) -> PartitionedFactorization | None:
    """Factorize `rows` = [F'WF, F'WA], where F is the columns `indices`. `schur_complement` is left empty.

    `squared_norms` begins with those of F. The others are checked for overflow.
    """
    count = len(indices)
    if count and not squared_norms.max() < _MAX_GRAM_DIAGONAL:
        return None
    factor = factorize_columns(rows[:, :count], squared_norms[:count])
    # A column whose squares underflow is not a column of zeros, and needs the QR factorization.
    if factor is None and refine and not rows[squared_norms[:count] < _MIN_GRAM_DIAGONAL].any():
        factor = refine(rows[:, :count], squared_norms[:count])
    if factor is None:
        return None
    r11, r11_inverse, independent, aliased, alias_coefficients = factor
    r12 = r11_inverse.T @ rows[independent, count:]
    return PartitionedFactorization(
        indices[independent], r11, r11_inverse, r12, rows[:0], indices[aliased], alias_coefficients
    )


def factorize_gram(
    gram: Array, unpenalized_indices: Array, other_indices: Array, refine: Refinement | None = None
) -> PartitionedFactorization | None:
    """Factorize `gram` (p + 1, p + 1) by Cholesky's method, or return None where that is not accurate enough."""
    order, count = np.concatenate([unpenalized_indices, other_indices]), len(unpenalized_indices)
    if count + 1 < len(gram):  # Otherwise only the response follows the unpenalized columns, and it is last already.
        gram = gram.take(order, axis=0).take(order, axis=1)
    if (leading := factorize_leading_rows(gram[:count], unpenalized_indices, gram.diagonal(), refine)) is None:
        return None
    return leading._replace(schur_complement=gram[count:, count:] - leading.r12.T @ leading.r12)


def subtract_gram(
    factorization: PartitionedFactorization, gram: Array, other_indices: Array
) -> PartitionedFactorization | None:
    """Downdate by `gram` (p + 1, p + 1), or return None if F'WF is then not positive definite.

    With N11 its block for F and U'U = I - R11^-T N11 R11^-1, the new R11 is U R11, so no conditioning is lost.
    """
    independent, inverse, r12 = (
        factorization.independent_indices,
        np.asarray(factorization.r11_inverse),
        factorization.r12,
    )
    schur_complement = np.asarray(factorization.schur_complement) - gram[np.ix_(other_indices, other_indices)]
    if not len(independent):
        return factorization._replace(schur_complement=schur_complement)
    rows = inverse.T @ gram[independent]
    update, has_failed = lapack.dpotrf(np.eye(len(inverse)) - rows[:, independent] @ inverse)
    if has_failed:
        return None
    update_inverse = invert_triangular(update)
    new_r12 = update_inverse.T @ (r12 - rows[:, other_indices])
    return factorization._replace(
        r11=update @ factorization.r11,
        r11_inverse=inverse @ update_inverse,
        r12=new_r12,
        schur_complement=schur_complement + r12.T @ r12 - new_r12.T @ new_r12,
    )


def undo_centring(factorization: PartitionedFactorization, centres: Array, other_indices: Array) -> None:
    """Add `centres` (p + 1,) back in place. They are multiples of the intercept, so only its row changes."""
    independent_centres, pivot = centres[factorization.independent_indices], factorization.r11[0, 0]
    factorization.r11[0] += pivot * independent_centres
    factorization.r12[0] += pivot * centres[other_indices]
    inverse = np.asarray(factorization.r11_inverse)
    inverse[0] -= independent_centres @ inverse
    if len(factorization.aliased_indices):
        coefficients = factorization.alias_coefficients
        coefficients[0] += centres[factorization.aliased_indices] - independent_centres @ coefficients
