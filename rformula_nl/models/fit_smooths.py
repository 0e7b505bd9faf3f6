"""The smoothing parameters and the effective degrees of freedom of a `Fit`."""

import pandas as pd

from rformula_nl.data.labels import build_index
from rformula_nl.inference.smoothing_parameters import compute_coefficient_df, compute_sp
from rformula_nl.models.fit_base import FitBase
from rformula_nl.utils.parallel import enter_numeric_context


class SmoothsMixin(FitBase):
    @property
    @enter_numeric_context()
    def sp(self) -> pd.Series:
        """The estimated smoothing parameters of mgcv's terms, with mgcv's names and in its units.

        Examples
        --------
        >>> rf.gam("wage ~ s(age, bs = 'cr')", wage, select=True).sp.index.tolist()
        ['s(age)1', 's(age)2']
        """
        pairs = compute_sp(self._model, self._result.training)
        return pd.Series([value for _, value in pairs], build_index([label for label, _ in pairs]), float, "sp")

    @property
    @enter_numeric_context()
    def edf(self) -> pd.Series:
        """The effective degrees of freedom of each coefficient, as in mgcv. The summary has their sums by term.

        Examples
        --------
        >>> round(float(rf.gam("wage ~ s(age) + education", wage, method="REML").edf.sum()))
        10
        """
        return pd.Series(compute_coefficient_df(self._model), self._build_coefficient_index(), name="edf")
