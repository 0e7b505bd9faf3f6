"""The criteria that smoothing parameters minimize, each on the scale of a negative log-likelihood.

With deviance D, penalized deviance Dp, n observations, M the rank of the unpenalized columns, edf tau, and a factor
gamma that makes fits smoother:

    REML   (Dp / (2 phi) - l_sat(phi)) / gamma + (log|X'WX + S| - log|S|) / 2 - M log(2 pi phi / gamma) / 2
    ML     the same with M = 0, and with the determinant taken over the range space of S
    GCV    n log(D) / 2 - n log(n - gamma tau)
    UBRE   D / (2 phi) + gamma tau

Reference: Wood (2017), section 6.2; Wood (2011).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.families.base import Family
from rformula_nl.linalg.block_diagonal import BlockSchurComplement
from rformula_nl.linalg.factorization import PartitionedFactorization
from rformula_nl.linalg.split_matrix import Root, get_dense_columns, scatter_rows
from rformula_nl.solvers.jet import Jet
from rformula_nl.solvers.penalized_fit import PenalizedFit
from rformula_nl.solvers.penalized_inverse import invert_penalized_system
from rformula_nl.solvers.problem import Problem
from rformula_nl.solvers.solution import Solution
from rformula_nl.utils.arrays import Array

# An exact fit leaves a residual sum of squares below this fraction of the total: rounding error, with no logarithm.
_RSS_FLOOR = 1e-13


class Linearization(NamedTuple):
    """What gives the working linear model the value and the gradient of the true criterion at `expansion_point` (q,).

    The deviance is the working residual sum of squares plus `deviance_offset`. Through the working weights, the
    complexity term changes by `complexity_gradient` (q,) per unit of the penalized coefficients.
    `complexity_factorization` is that under the expected information, if the criterion needs it and it differs.
    """

    deviance_offset: float
    complexity_gradient: Array
    expansion_point: Array
    complexity_factorization: PartitionedFactorization | None


@dataclass(frozen=True, eq=False)
class Criterion(ABC):
    """A goodness-of-fit term combined with a complexity term. `linearization` is None for a linear model."""

    problem: Problem
    linearization: Linearization | None = None
    label: ClassVar[str]
    # Whether the complexity term is computed from the observed information rather than the expected one.
    uses_observed_information: ClassVar[bool] = False
    # Whether its curvature measures the uncertainty of the smoothing parameters.
    is_likelihood: ClassVar[bool] = False

    @abstractmethod
    def evaluate(self, fit: PenalizedFit) -> Jet:
        """Return the criterion, up to a constant, with its derivatives in the log smoothing parameters."""

    @abstractmethod
    def compute_score(self, fit: PenalizedFit) -> float:
        """Return the criterion on the scale on which mgcv prints it."""

    @abstractmethod
    def factor_weight_derivative(self, solution: Solution) -> tuple[Root, Root]:
        """Return L and R, both (p, k), such that the complexity term has derivative x'LR'x in the weight of row x."""

    def count_integrated_coefficients(self, factorization: PartitionedFactorization) -> int:
        """Return M."""
        return 0

    def compute_constant(self, factorization: PartitionedFactorization) -> float:
        """Return the part of the criterion that `evaluate` omits, which depends on the family's parameters."""
        return 0.0

    def estimate_dispersion(self, fit: PenalizedFit) -> float | None:
        """Return the dispersion that the criterion estimates together with the smoothing parameters, if any."""
        return None

    def _get_deviance_offset(self, fit: PenalizedFit) -> float:
        floor = _RSS_FLOOR * abs(fit.factorization.response_products[-1]) + 1e-300
        return floor + (self.linearization.deviance_offset if self.linearization else 0.0)

    def _add_weight_effect(self, complexity: Jet, fit: PenalizedFit) -> Jet:
        if self.linearization is None:
            return complexity
        _, gradient, expansion_point, _ = self.linearization
        return complexity + fit.compute_linear_function(gradient) - float(gradient @ expansion_point)


class REML(Criterion):
    """Restricted maximum likelihood, in Laplace's approximation.

    Where l_sat is a constant less n log(phi) / 2, an unknown dispersion is profiled out: phi = Dp / (n - gamma M).
    Otherwise it is the problem's, which `family_parameters` updates.
    """

    label, uses_observed_information, is_likelihood = "-REML", True, True

    def evaluate(self, fit: PenalizedFit) -> Jet:
        fit_term = (fit.penalized_rss + self._get_deviance_offset(fit)) * (1 / self.problem.options.gamma)
        if (dispersion := self._get_fixed_dispersion()) is None:
            count = self._get_residual_count(fit)
            fit_term = ((fit_term * (1 / count)).log() + 1) * count
        else:
            fit_term = fit_term * (1 / dispersion)
        return (fit_term + self._add_weight_effect(self._compute_log_determinant_ratio(fit), fit)) * 0.5

    def compute_constant(self, factorization: PartitionedFactorization) -> float:
        problem, dispersion, gamma = self.problem, self._get_fixed_dispersion() or 1.0, self.problem.options.gamma
        saturated = problem.family.compute_saturated_log_likelihood(
            problem.observed_weights, problem.observed_y, dispersion
        )
        rank = self.count_integrated_coefficients(factorization)
        return -saturated / gamma - rank * math.log(2 * math.pi * dispersion / gamma) / 2

    def compute_score(self, fit: PenalizedFit) -> float:
        return self.evaluate(fit).value + self.compute_constant(fit.factorization)

    def count_integrated_coefficients(self, factorization: PartitionedFactorization) -> int:
        return factorization.rank

    def factor_weight_derivative(self, solution: Solution) -> tuple[Root, Root]:
        return solution.covariance_root, solution.covariance_root

    def estimate_dispersion(self, fit: PenalizedFit) -> float | None:
        penalized_deviance = fit.penalized_rss.value + self._get_deviance_offset(fit)
        return self._get_fixed_dispersion() or penalized_deviance / (
            self.problem.options.gamma * self._get_residual_count(fit)
        )

    def _compute_log_determinant_ratio(self, fit: PenalizedFit) -> Jet:
        return fit.log_determinant_ratio

    def _get_fixed_dispersion(self) -> float | None:
        family = self.problem.family
        return self.problem.dispersion if family.estimates_dispersion else family.known_dispersion

    def _get_residual_count(self, fit: PenalizedFit) -> float:
        count = self.problem.observation_count / self.problem.options.gamma
        return max(count - self.count_integrated_coefficients(fit.factorization), 1e-8)


class ML(REML):
    """Maximum likelihood: only the coefficients in the range space Z of the penalty are integrated out."""

    label = "-ML"

    def count_integrated_coefficients(self, factorization: PartitionedFactorization) -> int:
        return 0

    def factor_weight_derivative(self, solution: Solution) -> tuple[Root, Root]:
        penalties, projected = solution.parameterization.penalties, self._project(solution.factorization)
        penalized_root = invert_penalized_system(projected, penalties, solution.smoothing_parameters).root
        root = scatter_rows(penalized_root, solution.penalized_indices, len(solution.coefficients))
        get_dense_columns(root)[:] += self._get_range_space_offsets() @ get_dense_columns(penalized_root)
        return root, root

    def _compute_log_determinant_ratio(self, fit: PenalizedFit) -> Jet:
        return PenalizedFit(self._project(fit.factorization), fit.penalties, fit.rho).log_determinant_ratio

    def _get_range_space_offsets(self) -> Any:
        if (parameterization := self.problem.fixed_parameterization) is None:
            raise DataError('method="ML" cannot be combined with s(x, df) or lo(). Use method="REML", or s(x, k = 10).')
        return parameterization.range_space_offsets

    def _project(self, factorization: PartitionedFactorization) -> PartitionedFactorization:
        """Return the system of XZ and the response, which has no unpenalized columns."""
        leading, gram, indices = (
            factorization.r12.copy(),
            factorization.schur_complement,
            factorization.independent_indices,
        )
        leading[:, :-1] += factorization.r11 @ self._get_range_space_offsets()[indices].toarray()
        gram = (
            gram.add_cross_product(leading)
            if isinstance(gram, BlockSchurComplement)
            else np.asarray(gram) + leading.T @ leading
        )
        return PartitionedFactorization(indices[:0], np.empty((0, 0)), np.empty((0, 0)), leading[:0], gram)


class PredictionErrorCriterion(Criterion):
    """A function of the deviance and the effective degrees of freedom."""

    @abstractmethod
    def combine_terms(self, deviance: Jet, edf: Jet) -> Jet: ...

    def evaluate(self, fit: PenalizedFit) -> Jet:
        factorization = self.linearization and self.linearization.complexity_factorization
        edf = (PenalizedFit(factorization, fit.penalties, fit.rho) if factorization else fit).edf
        return self.combine_terms(fit.rss + self._get_deviance_offset(fit), self._add_weight_effect(edf, fit))

    def scan_parameter(self, fit: PenalizedFit, index: int, steps: Array) -> Array:
        """Return the criterion, at fixed working weights, after adding each of `steps` (s,) to rho[index]."""
        rss, edf = fit.scan_parameter(index, steps)
        gradient, hessian = np.empty(0), np.empty((0, 0))
        pairs = zip((rss + self._get_deviance_offset(fit)).tolist(), edf.tolist(), strict=True)
        return np.array([self.combine_terms(*(Jet(v, gradient, hessian) for v in pair)).value for pair in pairs])

    def factor_weight_derivative(self, solution: Solution) -> tuple[Root, Root]:
        """tr(VG) has derivative x'VSVx."""
        return solution.compute_bias_factors()


class GCV(PredictionErrorCriterion):
    """Generalized cross-validation, for an unknown dispersion."""

    label = "GCV"

    def combine_terms(self, deviance: Jet, edf: Jet) -> Jet:
        count = self.problem.observation_count
        return (deviance.log() * 0.5 - (edf * -self.problem.options.gamma + count).log()) * count

    def compute_score(self, fit: PenalizedFit) -> float:
        count = self.problem.observation_count
        return float(count * np.exp(2 * self.evaluate(fit).value / count))


class UBRE(PredictionErrorCriterion):
    """The unbiased risk estimator, for a known dispersion."""

    label = "UBRE"

    def combine_terms(self, deviance: Jet, edf: Jet) -> Jet:
        return deviance * (0.5 / self.problem.family.known_dispersion) + edf * self.problem.options.gamma

    def compute_score(self, fit: PenalizedFit) -> float:
        return (
            2 * self.evaluate(fit).value / self.problem.observation_count - 1
        ) * self.problem.family.known_dispersion


# For each `method`, the criterion for a known dispersion and that for an unknown one.
METHODS: dict[str, tuple[type[Criterion], type[Criterion]]] = {
    "GCV.Cp": (UBRE, GCV),
    "REML": (REML, REML),
    "fREML": (REML, REML),
    "ML": (ML, ML),
}


def get_criterion_class(method: str, family: Family) -> type[Criterion]:
    return METHODS[method][family.estimates_dispersion]


def create_criterion(problem: Problem) -> Criterion:
    return get_criterion_class(problem.options.method, problem.family)(problem)
