"""Predictions and bands of a local regression."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rformula_nl.design.design import Design, DesignInputs
from rformula_nl.design.frame import ModelFrame
from rformula_nl.design.response import Response, ResponseLabels
from rformula_nl.estimation.loess import LoessSettings, fit_loess
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.linear_functions import LinearEstimates
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.smoothers.limits import check_simultaneous_point_count
from rformula_nl.smoothers.local_regression import LocalRegression, PredictorScaling
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.warnings import emit_warning


class LoessPrediction:
    """The prediction methods of a local regression. A subclass defines the attributes as fields or properties."""

    scaling: Any
    settings: Any
    # The surface that gives the values, and the one that gives the variances.
    surfaces: Any
    sigma: Any
    df_residual: Any

    def predict_mean(self, inputs: DesignInputs) -> Array:
        return self.surfaces[0].predict_values(self._scale_predictors(inputs))

    def compute_band(self, inputs: DesignInputs, band: BandOptions) -> dict[str, Array]:
        if band.simultaneous:
            check_simultaneous_point_count(len(inputs.arrays[0]))
        surface, points = self.surfaces[1], self._scale_predictors(inputs)
        errors = self.sigma * np.sqrt(surface.predict_variances(points))
        linear = LinearEstimates(
            self.predict_mean(inputs), errors, self.df_residual, lambda: surface.compute_covariance_root(points)
        )
        return self.apply_range_policy(inputs, band.compute_interval(linear))

    def apply_range_policy(self, inputs: DesignInputs, columns: dict[str, Array]) -> dict[str, Array]:
        """Warn of points beyond the data. As in R, only the direct surface gives them a value."""
        is_outside = self.scaling.is_out_of_range(np.column_stack(inputs.arrays))
        if not (count := np.count_nonzero(is_outside)):
            return columns
        points = format_count(count, "point")
        if self.settings.surface == "direct":
            emit_warning(f"loess is extrapolated at {points} beyond the data, where it is unreliable.")
            return columns
        emit_warning(f"loess gives NaN at {points} beyond the data. To extrapolate, use surface='direct'.")
        return {name: np.where(is_outside, math.nan, values) for name, values in columns.items()}

    def _scale_predictors(self, inputs: DesignInputs) -> Array:
        return self.scaling.scale_points(np.column_stack(inputs.arrays))


@dataclass(frozen=True, eq=False)
class LoessResult(LoessPrediction):
    """It implements `RegressionResult`."""

    frame: ModelFrame
    design: Design
    inputs: DesignInputs
    response: Response
    regression: LocalRegression
    settings: LoessSettings

    @classmethod
    def fit_frame(cls, frame: ModelFrame, settings: LoessSettings) -> "LoessResult":
        return cls(frame, *fit_loess(frame, settings), settings)

    def refit(self, frame: ModelFrame) -> "LoessResult":
        return self.fit_frame(frame, self.settings)

    @property
    def mu(self) -> Array:
        return self.regression.surface.fitted

    @property
    def df_model(self) -> float:
        return self.regression.initial_surface.traces[0]

    @property
    def has_rows(self) -> bool:
        return True

    @property
    def formula_text(self) -> str:
        return self.frame.formula.text

    @property
    def response_labels(self) -> ResponseLabels:
        return self.response.labels

    @property
    def observation_count(self) -> int:
        return len(self.frame)

    @property
    def sigma(self) -> float:
        return self.regression.sigma

    @property
    def df_residual(self) -> float:
        return self.regression.df_residual

    @property
    def enp(self) -> float:
        return self.regression.initial_surface.traces[1]

    @property
    def is_weighted(self) -> bool:
        return self.response.weights is not None

    def build_grid(self) -> ReferenceGrid:
        return ReferenceGrid(self.frame, self.design)

    @property
    def scaling(self) -> PredictorScaling:
        return self.regression.scaling

    @property
    def surfaces(self) -> tuple[Any, Any]:
        return self.regression.surface, self.regression.initial_surface
