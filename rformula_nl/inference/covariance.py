"""Estimates of the covariance V = QQ' of the coefficients.

The model-based one is phi (X'WX + S)^-1. Under a penalty that is the sampling covariance plus the expected squared
smoothing bias, and a sandwich covariance replaces only the first part.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.linalg.split_matrix import Root, scatter_rows
from rformula_nl.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class Covariance:
    """The model-based covariance; under a penalty, the posterior one."""

    model: FittedModel

    @property
    def description(self) -> str | None:
        """What a summary calls the covariance, or None if it is the model's own."""
        return None

    @property
    def is_model_based(self) -> bool:
        """Whether it assumes the model's variance function, as likelihood-ratio tests do."""
        return self.description is None

    @property
    def df(self) -> float:
        """The denominator degrees of freedom of a Wald test."""
        return self.model.df_dispersion

    @cached_property
    def root(self) -> Root:
        """Q (p, k)."""
        return self.model.solution.covariance_root * math.sqrt(self.model.dispersion)

    @cached_property
    def raw_root(self) -> Root:
        """Q for the coefficients of the raw columns."""
        return self.model.solution.to_raw(self.root)

    @cached_property
    def coefficient_root(self) -> Root:
        """Q for coefficient tables. As in R's gam package, it treats the nonlinear parts of fixed smooths as known."""
        model, factorization = self.model, self.model.solution.factorization
        if model.conventions.uses_posterior_tests:
            return self.root
        root = factorization.r11_inverse * math.sqrt(model.dispersion)
        return scatter_rows(root, factorization.independent_indices, len(model.coefficients))


@dataclass(frozen=True, eq=False)
class SandwichCovariance(Covariance):
    """A covariance that is consistent even if the variance function is wrong."""

    kind: str
    sampling_root: Array
    cluster_count: int | None = None

    @property
    def description(self) -> str:
        clusters = f" of {self.cluster_count:,} clusters" if self.cluster_count else ""
        return f"the {self.kind} sandwich covariance{clusters}"

    @property
    def df(self) -> float:
        return self.cluster_count - 1 if self.cluster_count else self.model.df_dispersion

    @cached_property
    def root(self) -> Root:
        if not self.model.is_penalized:
            return self.sampling_root
        bias_root = self.model.solution.compute_bias_root() * math.sqrt(self.model.dispersion)
        return np.hstack([self.sampling_root, bias_root])

    @cached_property
    def coefficient_root(self) -> Root:
        return self.root if self.model.conventions.uses_posterior_tests else self.sampling_root
