"""The predictions and model matrix of a `Fit`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from rformula_nl.design.frame import to_new_table
from rformula_nl.inference.prediction import PredictionOptions, build_prediction, select_inputs
from rformula_nl.inference.prediction_view import build_prediction_view
from rformula_nl.models.fit_base import FitBase
from rformula_nl.utils.parallel import enter_numeric_context


class PredictionMixin(FitBase):
    @enter_numeric_context()
    def predict(
        self,
        newdata: Any = None,
        *,
        type: str = "link",
        se_fit: bool = False,
        se: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        exclude: str | Sequence[str] | None = None,
        unconditional: bool = False,
    ) -> Any:
        """Predict for new data, or for the rows that were fitted.

        Parameters
        ----------
        newdata : DataFrame, dict or Series, optional
            Every row gets a result, which is NaN if the row lacks a value. A Series is one row or one column.
        type : {"link", "response", "terms"}
            The linear predictor, as in R; the mean; or each term's centred part of the linear
            predictor, with the rest in ``attrs["constant"]``.
        se_fit, se : bool
            Whether to add standard errors. As in R, `se` abbreviates `se_fit`.
        interval : {"confidence", "prediction"}, optional
            An interval for the mean, or, in a Gaussian model, for a new response.
        level : float
            The interval's coverage.
        exclude : str or list of str, optional
            Terms to set to zero, by their labels, such as ``"s(site)"`` or ``"(Intercept)"``.
            `newdata` does not need the variables that only they use.
        unconditional : bool
            Whether standard errors include the uncertainty of smoothing parameters that REML or ML estimated.

        Returns
        -------
        Series or DataFrame
            ``fit``, with ``se_fit``, ``lwr`` and ``upr`` as asked. For terms, each is a group of columns.

        Examples
        --------
        >>> rf.lm("wage ~ poly(age, 4)", wage).predict({"age": [40]}, interval="prediction").round(1)
             fit   lwr    upr
        0  117.4  39.1  195.6
        """
        result = build_prediction_view(self._result, exclude, unconditional)
        table = None if newdata is None else to_new_table(newdata, result.input_design.inputs_by_name)
        return build_prediction(result, table, type, PredictionOptions.from_arguments(se_fit or se, interval, level))

    @enter_numeric_context()
    def model_matrix(self, newdata: Any = None) -> pd.DataFrame:
        """Return the column of each coefficient, for new data or for the rows that were fitted.

        Parameters
        ----------
        newdata : DataFrame, dict or Series, optional
            As for `predict`.

        Examples
        --------
        >>> rf.lm("wage ~ ns(age, 3)", wage).model_matrix().shape
        (3000, 4)
        """
        design = self._result.design
        table = None if newdata is None else to_new_table(newdata, design.inputs_by_name)
        inputs, index = select_inputs(self._result, table)
        return pd.DataFrame(
            inputs.scatter_rows(design.build_model_matrix(inputs)), index, self._build_coefficient_index()
        )
