"""The rows to which a model was fitted, and its values on those rows."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rformula_nl.design.design import DesignInputs
from rformula_nl.design.frame import ModelFrame
from rformula_nl.design.response import Response
from rformula_nl.estimation.spec import ModelSpec
from rformula_nl.formula.ast import Name
from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.solvers.criteria import Criterion
from rformula_nl.solvers.irls import IRLSResult
from rformula_nl.solvers.linearization import build_final_criterion
from rformula_nl.solvers.penalized_fit import PenalizedFit
from rformula_nl.solvers.problem import Problem
from rformula_nl.solvers.system import append_instruments
from rformula_nl.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Everything about a fit whose size grows with the row count n. All arrays have shape (n,)."""

    spec: ModelSpec
    frame: ModelFrame
    inputs: DesignInputs
    response: Response
    problem: Problem
    irls_result: IRLSResult

    def __getstate__(self) -> dict[str, Any]:
        """Keep only this model's columns of the table, which it shares with its updates."""
        spec = copy.copy(self.spec)
        if spec.data is not None:
            nodes = (node for expression in self.frame.get_expressions() for node in expression.walk())
            spec.data = spec.data.create_view({node.name for node in nodes if isinstance(node, Name)})
        return vars(self) | {"spec": spec}

    @cached_property
    def eta(self) -> Array:
        if self.irls_result.eta is not None:
            return self.irls_result.eta
        return self.problem.compute_eta(self.irls_result.raw_coefficients)

    @cached_property
    def mu(self) -> Array:
        return self.problem.family.link.compute_mean(self.eta)

    @cached_property
    def final_criterion(self) -> tuple[Criterion, PenalizedFit]:
        return build_final_criterion(self.problem, self.irls_result.solution, self.irls_result.eta)

    @property
    def working_weights(self) -> Array:
        return self.problem.get_prior_weights() if self.irls_result.weights is None else self.irls_result.weights

    def compute_working_residuals(self) -> Array:
        if not (family := self.problem.family).is_exponential:
            return family.compute_working_terms(self.problem.y, self.eta, use_observed_information=False)[2]
        residuals, link = self.problem.y - self.mu, self.problem.family.link
        return residuals if link.is_identity else residuals / link.invert(self.eta)[1]

    def build_influence_matrix(self) -> BlockMatrix:
        """Return the raw columns to which `Solution.get_influence_factors` refers."""
        return append_instruments(self.problem, self.irls_result.weights)
