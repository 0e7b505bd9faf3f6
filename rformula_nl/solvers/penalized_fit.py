"""A penalized least-squares fit as a function of the log smoothing parameters rho.

After the unpenalized columns are eliminated, write G (q, q) and b (q,) for the normal equations of the
penalized ones, S_j for penalty j times exp(rho_j), S for their sum and V = (G + S)^-1. Then

    beta = V b,    d beta / d rho_j = -V S_j beta,    dV / d rho_j = -V S_j V,

and all derivatives below follow by the product rule. Reference: Wood (2017), sections 6.5 and 6.6.
"""

from functools import cached_property

import numpy as np

from rformula_nl.linalg.factorization import PartitionedFactorization
from rformula_nl.solvers.jet import Jet
from rformula_nl.solvers.penalized_inverse import invert_penalized_system
from rformula_nl.solvers.penalties import PenaltySet
from rformula_nl.utils.arrays import Array

# Above this rank of a penalty, solving at each point of a scan is faster than a low-rank update.
MAX_UPDATE_RANK = 500


class PenalizedFit:
    """The solution at `rho` (m,). Row j of `coefficient_jacobian` (m, q) is d beta / d rho_j."""

    def __init__(self, factorization: PartitionedFactorization, penalties: PenaltySet, rho: Array) -> None:
        self.factorization, self.penalties, self.rho = factorization, penalties, rho
        self.smoothing_parameters = np.exp(rho)
        self._inverse = invert_penalized_system(factorization, penalties, self.smoothing_parameters)
        self.right_side = factorization.response_products[:-1]
        self.coefficients = self._inverse.solve(self.right_side)
        self._penalty_gradients = self._apply_penalties(self.coefficients)
        self.coefficient_jacobian = -self._inverse.solve(self._penalty_gradients.T).T

    def _apply_penalties(self, vector: Array) -> Array:
        """Return S_j @ vector for every j, in shape (m, q)."""
        return self.penalties.apply_transpose(self._inverse.weights * self.penalties.apply_functionals(vector))

    def compute_linear_function(self, direction: Array) -> Jet:
        """Return direction' beta for a constant `direction` (q,)."""
        gradient = self.coefficient_jacobian @ direction
        cross = self._apply_penalties(self._inverse.solve(direction)) @ self.coefficient_jacobian.T
        return Jet(float(direction @ self.coefficients), gradient, np.diag(gradient) - cross - cross.T)

    @cached_property
    def penalized_rss(self) -> Jet:
        """The residual sum of squares plus beta' S beta."""
        gradient = self._penalty_gradients @ self.coefficients
        value = self.factorization.response_products[-1] - self.right_side @ self.coefficients
        return Jet(value, gradient, np.diag(gradient) + 2 * self._penalty_gradients @ self.coefficient_jacobian.T)

    @cached_property
    def rss(self) -> Jet:
        """The residual sum of squares, whose gradient in beta is -2 S beta."""
        penalty_gradient, jacobian = self._penalty_gradients.sum(axis=0), self.coefficient_jacobian
        linear = self.compute_linear_function(-2 * penalty_gradient)
        value = self.penalized_rss.value - penalty_gradient @ self.coefficients
        return Jet(
            value,
            linear.gradient,
            linear.hessian + 2 * jacobian @ self.factorization.multiply_schur_complement(jacobian.T),
        )

    @cached_property
    def log_determinant_ratio(self) -> Jet:
        """log|X'WX + S| - log|S|, where X includes the unpenalized columns."""
        gradient, products = self._inverse.compute_traces(is_frequentist=False)
        pivots = np.concatenate([self.factorization.pivots, self._inverse.pivots])
        log_determinant = Jet(2 * np.log(np.abs(pivots)).sum(), gradient, np.diag(gradient) - products)
        return log_determinant - self.penalties.compute_log_determinant(self.smoothing_parameters)

    @cached_property
    def edf(self) -> Jet:
        """The effective degrees of freedom: the count of unpenalized columns plus tr(VG)."""
        traces, products = self._inverse.compute_traces(is_frequentist=True)
        return Jet(self._compute_edf(), -traces, 2 * products - np.diag(traces))

    def _compute_edf(self) -> float:
        return self.factorization.rank + len(self.coefficients) - self._inverse.compute_shrinkage(1).sum()

    def scan_parameter(self, index: int, steps: Array) -> tuple[Array, Array]:
        """Return the residual sum of squares and the edf after adding each of `steps` (s,) to rho[index].

        With S_j = BB' and B'VB diagonal, Woodbury's identity changes V by -Z diag(update_weights) Z', where Z = VB.
        """
        if np.count_nonzero(self.penalties.weights[index]) > MAX_UPDATE_RANK:
            shifts = steps[:, None] * (np.arange(len(self.rho)) == index)
            fits = (PenalizedFit(self.factorization, self.penalties, self.rho + shift) for shift in shifts)
            rss, edf = np.transpose([(fit.rss.value, fit._compute_edf()) for fit in fits])
            return rss, edf
        root = self.penalties.build_root(index) * np.sqrt(self.smoothing_parameters[index])
        update_basis = self._inverse.solve(root)
        eigenvalues, rotation = np.linalg.eigh(root.T @ update_basis)
        update_basis, eigenvalues = update_basis @ rotation, np.clip(eigenvalues, 0, 1)
        update_weights = np.expm1(steps)[:, None] / (1 - eigenvalues + np.exp(steps)[:, None] * eigenvalues)
        shifts, gram = (
            update_weights * (self.right_side @ update_basis),
            update_basis.T @ self.factorization.multiply_schur_complement(update_basis),
        )
        slopes = 2 * self._penalty_gradients.sum(axis=0) @ update_basis
        rss = self.rss.value + shifts @ slopes + np.einsum("ij,ij->i", shifts @ gram, shifts)
        return rss, self._compute_edf() - update_weights @ gram.diagonal()
