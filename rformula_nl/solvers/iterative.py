"""Solve a model of many ``s(x, df)`` terms without the products of one term's columns with another's.

Each such term has up to a few hundred columns, so the Gram matrix of thirty has tens of millions of entries. Conjugate
gradients, preconditioned by each term's own block, converge to the same solution in a few passes over the rows.
The matrix is formed only if a covariance is requested. Reference: Golub and Van Loan (2013), section 11.5.
"""

from functools import cached_property
from typing import Any

import numpy as np

from rformula_nl.linalg.factorization import invert_triangular
from rformula_nl.solvers.implicit_gram import ImplicitSchurComplement
from rformula_nl.solvers.penalized_inverse import compute_penalty_deficit, factor_positive_definite
from rformula_nl.solvers.solution import LeastSquaresSolution
from rformula_nl.utils.arrays import Array

MAX_ITERATIONS = 1000
_RELATIVE_TOLERANCE = 1e-12


class IterativeSolution(LeastSquaresSolution):
    """Its penalties are diagonal."""

    @cached_property
    def penalty(self) -> Any:
        return self.parameterization.penalties.build_sparse_matrix(self.smoothing_parameters)

    def _solve_penalized_part(self) -> Array:
        from scipy.sparse.linalg import LinearOperator, cg  # noqa: PLC0415 - slow to import

        gram = self.factorization.schur_complement
        assert isinstance(gram, ImplicitSchurComplement)
        penalty, roots = self.penalty.diagonal(), []
        for columns, block in gram.build_diagonal_blocks():
            penalty[columns] += compute_penalty_deficit(block.diagonal(), penalty[columns])
            roots.append(invert_triangular(factor_positive_definite(block + np.diag(penalty[columns]))))
        splits = np.cumsum([len(root) for root in roots])[:-1]

        def multiply_roots(vector: Array, *, is_transposed: bool) -> Array:
            pairs = zip(roots, np.split(vector, splits), strict=True)
            return np.concatenate([part @ root if is_transposed else root @ part for root, part in pairs])

        def multiply_system(whitened: Array) -> Array:
            vector = multiply_roots(whitened, is_transposed=False)
            product = self.factorization.multiply_schur_complement(vector) + penalty * vector
            return multiply_roots(product, is_transposed=True)

        operator = LinearOperator((len(penalty),) * 2, multiply_system, dtype=float)
        right_side = multiply_roots(self.factorization.response_products[:-1], is_transposed=True)
        whitened, has_failed = cg(operator, right_side, rtol=_RELATIVE_TOLERANCE, maxiter=MAX_ITERATIONS)
        return super()._solve_penalized_part() if has_failed else multiply_roots(whitened, is_transposed=False)
