"""Local regression: R's `loess`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rformula_nl.data.table import is_row_series, is_table
from rformula_nl.design.frame import build_frame, to_new_table, to_table
from rformula_nl.estimation.loess import LoessSettings
from rformula_nl.expressions.environment import get_caller_variables
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.loess_result import LoessResult
from rformula_nl.inference.prediction import PredictionOptions, select_inputs
from rformula_nl.inference.stored import StoredLoessResult
from rformula_nl.models.formula_model import FormulaModel
from rformula_nl.reporting.numbers import format_significant
from rformula_nl.reporting.report import Block
from rformula_nl.reporting.summary import format_caller_scalars
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import (
    match_choice_prefix,
    validate_flags,
    validate_integer,
    validate_open_interval,
)


@dataclass(frozen=True, eq=False, repr=False)
class Loess(FormulaModel[LoessResult]):
    """A fit by `loess`. Its statistics are exact, and are computed on first use.

    Examples
    --------
    >>> round(rf.loess("wage ~ age", wage, span=0.5).trace_hat, 2)
    7.85
    """

    @property
    def nobs(self) -> int:
        """The number of rows that were used."""
        return self._result.observation_count

    @property
    @enter_numeric_context()
    def sigma(self) -> float:
        """The residual standard error."""
        return self._result.sigma

    @property
    @enter_numeric_context()
    def trace_hat(self) -> float:
        """The trace of the smoother matrix, which maps the response to the fitted values."""
        return self._result.df_model

    @property
    @enter_numeric_context()
    def enp(self) -> float:
        """The equivalent number of parameters: the squared Frobenius norm of the smoother matrix."""
        return self._result.enp

    @enter_numeric_context()
    def residuals(self) -> pd.Series:
        """Return the response less the fitted values.

        Examples
        --------
        >>> len(rf.loess("wage ~ age", wage).residuals())
        3000
        """
        return self._build_series(self._result.response.y - self._result.mu, "residuals")

    @enter_numeric_context()
    def predict(
        self,
        newdata: Any = None,
        *,
        se_fit: bool = False,
        se: bool = False,
        interval: str | None = None,
        level: float = 0.95,
    ) -> Any:
        """Predict for new data, or for the rows that were fitted.

        Parameters
        ----------
        newdata, se_fit, se, interval, level
            As for `Fit.predict`. Beyond the data the result is NaN, unless the surface is "direct".
            With one predictor, `newdata` can be just its values.

        Returns
        -------
        Series or DataFrame

        Examples
        --------
        >>> rf.loess("wage ~ age", wage, span=0.5).predict({"age": [40]}, se_fit=True).round(2)
              fit  se_fit
        0  119.14    1.66
        """
        result, options = self._result, PredictionOptions.from_arguments(se_fit or se, interval, level)
        names = result.design.inputs_by_name
        is_vector = newdata is not None and not is_table(newdata) and not is_row_series(newdata, names)
        if is_vector and len(result.design.inputs) == 1:
            newdata = {node.name: newdata for node in result.design.inputs.values()}
        table = to_new_table(newdata, names)
        inputs, index = select_inputs(result, table)
        if len(options.columns) == 1:
            fit = result.mu.copy() if table is None else result.predict_mean(inputs)
            return options.build_result(result.apply_range_policy(inputs, {"fit": fit}), inputs, index)
        columns, df = result.compute_band(inputs, BandOptions(level)), result.df_residual
        columns = options.add_prediction_interval(
            columns,
            self.sigma**2,
            df,
            result.response.weights if table is None else None,
            is_new=table is not None,
            is_weighted=result.is_weighted,
        )
        return options.build_result(columns, inputs, index)

    def summary(self) -> "Loess":
        """Return the fit itself, which prints as R's summary does.

        Examples
        --------
        >>> "Number of Observations: 3000" in str(rf.loess("wage ~ age", wage).summary())
        True
        """
        return self

    def _build_blocks(self) -> list[Block]:
        if isinstance(self._result, StoredLoessResult):
            return self._result.printout
        settings, n_missing = self._result.settings, self._result.frame.missing_count
        scale = "Standard Error" if settings.family == "gaussian" else "Scale Estimate"
        lines = [
            f"Number of Observations: {self.nobs}"
            + (f" ({format_count(n_missing, 'row')} lacked a value)" if n_missing else ""),
            f"Equivalent Number of Parameters: {round(self.enp, 2):g}",
            f"Residual {scale}: {format_significant(self.sigma, 4)}",
            f"Trace of smoother matrix: {round(self.trace_hat, 2):g}  (exact)",
        ]
        controls = "\n".join(f"  {name:9}:  {value}" for name, value in settings._asdict().items())
        return [
            f"Call:\nloess(formula = {self.formula})",
            "\n".join(lines),
            f"Control settings:\n{controls}",
            *format_caller_scalars(self._result.frame),
        ]


@enter_numeric_context()
def loess(
    formula: str,
    data: Any = None,
    *,
    span: float = 0.75,
    degree: int = 2,
    family: str = "gaussian",
    surface: str = "interpolate",
    normalize: bool = True,
    weights: Any = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Loess:
    """Fit a local regression, as R's ``loess`` does.

    Parameters
    ----------
    formula : str
        A response and one to four numeric predictors.
    data, weights, subset, env
        As for `lm`.
    span : float
        The fraction of the rows that each local fit uses.
    degree : {0, 1, 2}
        The degree of the local polynomials.
    family : {"gaussian", "symmetric"}
        Least squares, or a fit that resists outliers.
    surface : {"interpolate", "direct"}
        Whether to interpolate local fits at the vertices of R's k-d tree, in time linear in the rows, or to
        fit at every point, in time quadratic in the number of distinct points.
    normalize : bool
        Whether to divide each of several predictors by its trimmed standard deviation.

    Returns
    -------
    Loess

    Examples
    --------
    >>> round(rf.loess("wage ~ age", wage, span=0.2).sigma, 2)
    39.92
    """
    family = match_choice_prefix("family", family, ("gaussian", "symmetric"))
    surface = match_choice_prefix("surface", surface, ("interpolate", "direct"))
    validate_flags(normalize=normalize)
    settings = LoessSettings(
        validate_open_interval("span", span, 0), validate_integer("degree", degree, 0, 2), family, surface, normalize
    )
    return Loess(
        LoessResult.fit_frame(
            build_frame(formula, to_table(data), get_caller_variables(env), subset, weights), settings
        )
    )
