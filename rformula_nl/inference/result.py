"""What inference starts from: a fitted model, its covariance and, where available, its training data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rformula_nl.data.table import Table
from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.frame import ModelFrame
from rformula_nl.design.response import Response, ResponseLabels
from rformula_nl.estimation.fitted_model import FittedModel
from rformula_nl.estimation.fitting import fit_model
from rformula_nl.estimation.spec import ModelSpec
from rformula_nl.estimation.training import TrainingData
from rformula_nl.exceptions import raise_missing_rows
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.covariance import Covariance
from rformula_nl.inference.estimability import compute_alias_relations, warn_if_not_estimable
from rformula_nl.inference.information_criteria import compute_corrected_df, compute_covariance_correction
from rformula_nl.inference.likelihood import compute_log_likelihood, compute_null_deviance, has_mean_in_null_model
from rformula_nl.inference.linear_functions import estimate_linear_functions
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.inference.sandwich import estimate_sandwich_covariance
from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """It implements `RegressionResult`. Statistics that need a pass over the rows are computed on first use."""

    model: FittedModel
    covariance: Covariance
    training_data: TrainingData | None = None

    @classmethod
    def fit_frame(cls, spec: ModelSpec, frame: ModelFrame) -> "TrainingResult":
        model, training = fit_model(spec, frame)
        if spec.cov is None and frame.clusters is None:
            return cls(model, Covariance(model), training)
        return cls(model, estimate_sandwich_covariance(model, training, spec.cov), training)

    def refit(self, frame: ModelFrame) -> "TrainingResult":
        """Fit other rows for prediction alone, and so without a sandwich covariance."""
        model, training = fit_model(self.training.spec, frame)
        return TrainingResult(model, Covariance(model), training)

    def replace_covariance(self, kind: str | None) -> "TrainingResult":
        """Return the result with a sandwich covariance of this `kind`, or unchanged for None."""
        if kind is None:
            return self
        return replace(self, covariance=estimate_sandwich_covariance(self.model, self.training, kind))

    @property
    def training(self) -> TrainingData:
        if self.training_data is None:
            raise_missing_rows()
        return self.training_data

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def frame(self) -> ModelFrame:
        return self.training.frame

    @property
    def inputs(self) -> DesignInputs:
        return self.training.inputs

    @property
    def response(self) -> Response:
        return self.training.response

    @property
    def mu(self) -> Array:
        return self.training.mu

    @property
    def df_model(self) -> float:
        return self.model.df_model

    @property
    def df_null(self) -> int:
        return self.model.observation_count - has_mean_in_null_model(self.model)

    @cached_property
    def null_deviance(self) -> float:
        return compute_null_deviance(self.model, self.training)

    @cached_property
    def log_likelihood(self) -> float:
        return compute_log_likelihood(self.model, self.training)

    @cached_property
    def raw_column_means(self) -> Array:
        """The mean of each raw column over the rows of positive weight."""
        problem = self.training.problem
        is_observed = np.asarray(problem.get_prior_weights() > 0, dtype=float)
        return problem.matrix.multiply_transposed(is_observed) / problem.observation_count

    @property
    def stored(self) -> dict[str, Any]:
        """The entries of the file that the result was loaded from, if any."""
        return {}

    @property
    def has_rows(self) -> bool:
        return self.training_data is not None

    @property
    def formula_text(self) -> str:
        return self.model.formula_text

    @property
    def response_labels(self) -> ResponseLabels:
        return self.model.response_labels

    @cached_property
    def is_weighted(self) -> bool:
        return self.response.weights is not None

    @cached_property
    def corrected_df(self) -> float:
        return compute_corrected_df(self)

    @cached_property
    def raw_correction_root(self) -> Array:
        """A root (raw count, k) of the covariance that the uncertainty of the smoothing parameters adds."""
        correction = compute_covariance_correction(self.model, self.training)
        return self.model.solution.to_raw(correction) * np.sqrt(self.model.dispersion)

    @cached_property
    def raw_column_slices(self) -> list[slice]:
        return self.model.raw_column_slices

    @cached_property
    def alias_relations(self) -> Array | None:
        return compute_alias_relations(self.model.solution) if self.model.has_aliased_columns else None

    @property
    def input_design(self) -> Design:
        """The design whose inputs new data must supply."""
        return self.design

    def read_inputs(self, table: Table) -> DesignInputs:
        return self.design.read_inputs(table)

    def build_grid(self) -> ReferenceGrid:
        return ReferenceGrid(self.frame, self.design)

    def build_matrix(self, inputs: DesignInputs) -> BlockMatrix:
        """Return the raw columns at `inputs`, with a warning for rows whose prediction is not estimable."""
        if self._is_training_inputs(inputs):
            return self.training.problem.matrix
        matrix = self.design.build_matrix(inputs)
        if self.alias_relations is not None:
            warn_if_not_estimable(self.alias_relations, matrix)
        return matrix

    def predict_eta(self, inputs: DesignInputs) -> Array:
        if self._is_training_inputs(inputs):
            return self.training.eta.copy()
        return inputs.add_offset(self.build_matrix(inputs).multiply_coefficients(self.model.raw_coefficients))

    def predict_mean(self, inputs: DesignInputs) -> Array:
        return self.model.family.link.compute_mean(self.predict_eta(inputs))

    def compute_band(self, inputs: DesignInputs, options: BandOptions) -> dict[str, Array]:
        matrix, covariance = self.build_matrix(inputs), self.covariance
        linear = estimate_linear_functions(matrix, self.model.raw_coefficients, covariance.raw_root, covariance.df)
        linear = linear._replace(estimates=inputs.add_offset(linear.estimates))
        return options.compute_interval(linear, self.model.family.link)

    def _is_training_inputs(self, inputs: DesignInputs) -> bool:
        return self.training_data is not None and inputs is self.training_data.inputs
