"""The estimates and scalar statistics of a `Fit`."""

import math

import numpy as np
import pandas as pd

from rformula_nl.design.contrast_tables import build_contrast_tables
from rformula_nl.estimation.family_argument import FamilyText
from rformula_nl.inference.information_criteria import compute_information_criterion
from rformula_nl.models.fit_base import FitBase
from rformula_nl.utils.parallel import enter_numeric_context


class StatisticsMixin(FitBase):
    @property
    def family(self) -> FamilyText:
        """The family and its link, as R code. Its parameters, such as ``theta`` and ``p``, are attributes."""
        return FamilyText.from_family(self._model.family)

    @property
    def coef(self) -> pd.Series:
        """The coefficients under R's names; NaN for an aliased column."""
        return pd.Series(self._model.named_coefficients, self._build_coefficient_index(), name="coef", copy=True)

    @property
    @enter_numeric_context()
    def vcov(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        root = np.asarray(self._result.covariance.coefficient_root[self._model.named_indices])
        root[np.isnan(self._model.named_coefficients)] = np.nan
        return pd.DataFrame(root @ root.T, self._build_coefficient_index(), self._build_coefficient_index(), copy=False)

    @property
    def contrasts(self) -> dict[str, pd.DataFrame]:
        """The coding of each factor in a parametric term, as R's ``contrasts(f)``: a row for each level."""
        return build_contrast_tables(self._result.design)

    @property
    def deviance(self) -> float:
        """The residual deviance; for a linear model, the residual sum of squares."""
        return max(self._model.deviance, 0.0)

    @property
    @enter_numeric_context()
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return self._result.null_deviance

    @property
    def df_residual(self) -> float:
        """The number of observations, less the degrees of freedom of the model."""
        return self._model.df_residual

    @property
    def nobs(self) -> int:
        """The number of rows that were used and have positive weight."""
        return self._model.observation_count

    @property
    @enter_numeric_context()
    def sigma(self) -> float:
        """The root of the dispersion; for a linear model, the residual standard error."""
        return math.sqrt(self._model.dispersion)

    @property
    @enter_numeric_context()
    def loglik(self) -> float:
        """The log-likelihood; NaN for a quasi family."""
        return self._result.log_likelihood

    @property
    @enter_numeric_context()
    def aic(self) -> float:
        """Akaike's information criterion."""
        return compute_information_criterion(self._result)

    @property
    @enter_numeric_context()
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return compute_information_criterion(self._result, math.log(self.nobs))

    @property
    def converged(self) -> bool:
        """Whether the iterations converged."""
        return self._model.convergence.is_converged
