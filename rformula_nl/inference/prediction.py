"""Predictions as the user gets them: labelled, with the requested standard errors and intervals."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.data.table import Table
from rformula_nl.design.design import DesignInputs
from rformula_nl.exceptions import DataError
from rformula_nl.families.base import Family
from rformula_nl.inference.bands import BandOptions, compute_critical_value
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.term_effects import TermEffects
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import match_choice_prefix, validate_flags
from rformula_nl.utils.warnings import emit_warning


class PredictionOptions(NamedTuple):
    """The arguments of ``predict`` that every model takes."""

    se_fit: bool
    interval: str | None
    level: float

    @classmethod
    def from_arguments(
        cls, se_fit: bool = False, interval: str | None = None, level: float = 0.95
    ) -> "PredictionOptions":
        validate_flags(se_fit=se_fit)
        interval = match_choice_prefix("interval", interval, (None, "none", "confidence", "prediction"))
        return cls(se_fit, None if interval == "none" else interval, level)

    @property
    def columns(self) -> list[str]:
        return ["fit", *["se_fit"] * bool(self.se_fit), *["lwr", "upr"] * bool(self.interval)]

    def build_result(self, columns: dict[str, Array], inputs: DesignInputs, index: pd.Index) -> Any:
        """Return a Series of ``fit``, or a frame if more columns were requested."""
        if len(names := self.columns) == 1:
            return pd.Series(inputs.scatter_rows(columns["fit"]), index, name="fit", copy=False)
        values = inputs.scatter_rows(np.array([columns[name] for name in names]).T)
        return pd.DataFrame(values, index, build_index(names), copy=False)

    def add_prediction_interval(
        self,
        columns: dict[str, Array],
        variance: float,
        df: float,
        weights: Array | None,
        *,
        is_new: bool,
        is_weighted: bool,
    ) -> dict[str, Array]:
        """Replace the limits by those of a prediction, fit +- t sqrt(se^2 + variance / weight), if requested."""
        if self.interval != "prediction":
            return columns
        if is_weighted and is_new:
            emit_warning("The fit has weights, and these prediction intervals are for a new response of weight 1.")
        error_sd = np.sqrt(variance / (1.0 if weights is None or is_new else weights))
        half_width = compute_critical_value(self.level, df) * np.hypot(columns["se_fit"], error_sd)
        return columns | {"lwr": columns["fit"] - half_width, "upr": columns["fit"] + half_width}


def select_inputs(result: Any, table: Table | None) -> tuple[DesignInputs, pd.Index]:
    """Return the inputs and the index of `table`, or for None those of the training rows of a `RegressionResult`."""
    return (result.inputs, result.frame.index) if table is None else (result.design.read_inputs(table), table.index)


def build_prediction(result: TrainingResult, table: Table | None, scale: str, options: PredictionOptions) -> Any:
    model, scale = result.model, match_choice_prefix("type", scale, ("link", "response", "terms"))
    band = BandOptions(options.level, on_link_scale=scale != "response") if len(options.columns) > 1 else None
    if options.interval == "prediction":
        check_prediction_interval(model.family, scale)
    inputs, index = select_inputs(result, None) if table is None else (result.read_inputs(table), table.index)
    if scale == "terms":
        return _build_term_frame(result, inputs, index, band, options.columns)
    if band is None:
        fit = result.predict_eta(inputs) if scale == "link" else result.predict_mean(inputs)
        return options.build_result({"fit": fit}, inputs, index)
    columns = result.compute_band(inputs, band)
    if options.interval == "prediction":
        weights = result.response.weights if table is None else None
        columns = options.add_prediction_interval(
            columns,
            model.dispersion,
            result.covariance.df,
            weights,
            is_new=table is not None,
            is_weighted=result.is_weighted,
        )
    return options.build_result(columns, inputs, index)


def check_prediction_interval(family: Family, scale: str) -> None:
    if not family.is_gaussian:
        raise DataError(f"Prediction intervals need Gaussian errors, not {family.name} ones. Use 'confidence'.")
    if scale == "terms" or (scale == "link" and not family.is_linear):
        raise DataError("A prediction interval is for the response itself. Use type='response'.")


def _build_term_frame(
    result: TrainingResult, inputs: DesignInputs, index: pd.Index, band: BandOptions | None, names: list[str]
) -> pd.DataFrame:
    effects, labels = TermEffects(result), [term.label for term in result.design.terms]
    parts = [effects.compute_effect(term_index, inputs, band) for term_index in range(len(labels))]
    values = np.reshape([part[name] for name in names for part in parts], (len(names) * len(parts), inputs.row_count))
    columns = build_index(labels) if band is None else pd.MultiIndex.from_product([names, labels])
    frame = pd.DataFrame(inputs.scatter_rows(values.T), index, columns, copy=False)
    frame.attrs["constant"] = effects.constant
    return frame
