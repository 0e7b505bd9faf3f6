"""A model's curve along one variable, with the others held fixed: the mean, a difference or a derivative."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.design.design import DesignInputs
from rformula_nl.exceptions import DataError
from rformula_nl.expressions.ir import Inputs
from rformula_nl.families.links import IDENTITY, LINKS
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.derivatives import Differentiator
from rformula_nl.inference.prediction import PredictionOptions, check_prediction_interval
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.stencils import Stencil, linearize_stencil
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import match_choice_prefix, validate_integer


@dataclass(frozen=True)
class CurveOptions:
    """The arguments of ``bands`` that say what to estimate. `scale` is its ``type``."""

    band: BandOptions
    scale: str = "response"
    reference: Mapping[str, Any] | None = None
    deriv: int = 0
    interval: str = "confidence"

    @classmethod
    def from_arguments(
        cls, band: BandOptions, scale: str, reference: Mapping[str, Any] | None, deriv: int, interval: str
    ) -> "CurveOptions":
        # The prefix "r" is documented to mean "response".
        scale = match_choice_prefix("type", "response" if scale == "r" else scale, ("response", "link", "ratio"))
        interval = match_choice_prefix("interval", interval, ("confidence", "prediction"))
        deriv = validate_integer("deriv", deriv, 0, 2)
        if scale == "ratio" and (deriv or not reference):
            raise DataError("type='ratio' needs a reference, such as reference={'age': 40}, and takes no deriv.")
        if interval == "prediction" and (reference or deriv or band.simultaneous or band.multiplier is not None):
            raise DataError(
                "interval='prediction' cannot be combined with reference, deriv, simultaneous or multiplier."
            )
        return cls(band._replace(on_link_scale=scale != "response"), scale, reference, deriv, interval)

    @property
    def is_mean_curve(self) -> bool:
        """Whether every option but `band` has its default."""
        return self == CurveOptions(self.band)

    @property
    def is_contrast(self) -> bool:
        return bool(self.reference or self.deriv)


def estimate_curve(
    result: RegressionResult,
    grid: ReferenceGrid,
    name: str,
    values: Inputs,
    options: CurveOptions,
    *,
    skip_unseen: bool,
) -> tuple[list[DesignInputs], dict[str, Array]]:
    """Return the inputs that were evaluated, and ``fit``, ``se_fit``, ``lwr`` and ``upr`` at all rows of `values`."""
    stencil = Stencil([values], np.ones((1, len(values[grid.inputs[name].label]))))
    if options.deriv:
        stencil = Differentiator(_require_coefficients(result), grid, name, options.deriv).build_stencil(values)
    if options.reference:
        stencil = stencil.subtract_reference(_read_reference(grid, options.reference))
    inputs, weights = stencil.evaluate_inputs(result.design, skip_unseen=skip_unseen)
    if options.is_contrast:
        columns = _estimate_contrast(_require_coefficients(result), inputs, weights, options)
    else:
        columns = result.compute_band(inputs[0], options.band)
    if options.interval == "prediction":
        columns = _add_prediction_interval(result, columns, options)
    return inputs, {key: inputs[0].scatter_rows(column) for key, column in columns.items()}


def _read_reference(grid: ReferenceGrid, reference: Mapping[str, Any]) -> Inputs:
    values = grid.read_fixed_values(reference, "reference")
    return {grid.inputs[name].label: value for name, value in values.items()}


def _require_coefficients(result: RegressionResult) -> TrainingResult:
    if not isinstance(result, TrainingResult):
        raise DataError("reference and deriv need a fit by lm(), glm() or gam(). For a local regression, use lo().")
    return result


def _estimate_contrast(
    result: TrainingResult, inputs: list[DesignInputs], weights: Array, options: CurveOptions
) -> dict[str, Array]:
    link = result.model.family.link
    if options.scale == "ratio" and not link.is_logarithmic:
        raise DataError(
            f"type='ratio' needs a log or logit link, but the model has the {link.name} link. Use type='response' for "
            "a difference."
        )
    linearized = linearize_stencil(result, inputs, weights, link if options.scale == "response" else IDENTITY)
    linear = linearized.estimate_errors(result.covariance.raw_root, result.covariance.df)
    band = options.band._replace(on_link_scale=False)
    return band.compute_interval(linear, LINKS["log"] if options.scale == "ratio" else IDENTITY)


def _add_prediction_interval(result: Any, columns: dict[str, Array], options: CurveOptions) -> dict[str, Array]:
    if isinstance(result, TrainingResult):
        check_prediction_interval(result.model.family, options.scale)
        variance, df = result.model.dispersion, result.covariance.df
    else:
        variance, df = result.sigma**2, result.df_residual
    prediction = PredictionOptions(True, "prediction", options.band.level)
    return prediction.add_prediction_interval(columns, variance, df, None, is_new=True, is_weighted=result.is_weighted)


def build_band_table(
    result: RegressionResult,
    variable: str | None,
    at: Any,
    point_count: int,
    options: CurveOptions,
    fixed: Mapping[str, Any] | None,
) -> pd.DataFrame:
    grid = result.build_grid()
    name = grid.resolve_variable(variable)
    axis_values = grid.build_axis_values(name, point_count) if at is None else grid.read_values(name, at)
    values = grid.build_values({name: axis_values}, grid.read_fixed_values(fixed))
    inputs, columns = estimate_curve(result, grid, name, values, options, skip_unseen=at is None)
    if len(axis_values) and not inputs[0].row_count:
        arguments = "fixed= and reference=" if options.reference else "fixed="
        raise DataError(
            f"The model has no value anywhere along {name}. Give the other variables values in {arguments}."
        )
    # The points of a derivative's stencil may lie just beyond a boundary, so only the axis's own values are checked.
    for item in (
        [result.design.evaluate_inputs(values, len(axis_values), skip_unseen=True)] if options.deriv else inputs
    ):
        result.design.check_ranges(item)
    return build_band_frame(name, grid.to_user_values(name, axis_values), columns)


def build_band_frame(name: str, values: Any, columns: dict[str, Array]) -> pd.DataFrame:
    columns = {f"`{name}`" if name in columns else name: values} | columns
    if type(values) is np.ndarray and values.dtype == float:  # One block is faster to build than separate columns.
        return pd.DataFrame(np.array(list(columns.values())).T, columns=build_index(columns), copy=False)
    return pd.DataFrame(columns)
