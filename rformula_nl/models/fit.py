"""The result of `lm`, `glm` and `gam`, and the comparison of several."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rformula_nl.estimation.spec import ModelSpec
from rformula_nl.exceptions import DataError
from rformula_nl.inference.fit_warnings import emit_fit_warnings
from rformula_nl.inference.result import TrainingResult
from rformula_nl.interop.statsmodels import export_to_statsmodels
from rformula_nl.models import anova_tables
from rformula_nl.models.fit_checks import ChecksMixin
from rformula_nl.models.fit_diagnostics import DiagnosticsMixin
from rformula_nl.models.fit_effects import EffectsMixin
from rformula_nl.models.fit_export import ExportMixin
from rformula_nl.models.fit_plots import PlotsMixin
from rformula_nl.models.fit_prediction import PredictionMixin
from rformula_nl.models.fit_smooths import SmoothsMixin
from rformula_nl.models.fit_statistics import StatisticsMixin
from rformula_nl.models.fit_tables import TablesMixin
from rformula_nl.models.loess import Loess
from rformula_nl.models.update import update_spec, update_variables
from rformula_nl.utils.parallel import enter_numeric_context


@dataclass(frozen=True, eq=False, repr=False)
class Fit(
    ChecksMixin,
    EffectsMixin,
    ExportMixin,
    SmoothsMixin,
    StatisticsMixin,
    TablesMixin,
    PredictionMixin,
    DiagnosticsMixin,
    PlotsMixin,
):
    """A model fitted by `lm`, `glm` or `gam`. It is immutable, and later changes to the data do not reach it.

    Examples
    --------
    >>> fit = rf.lm("wage ~ age", wage)
    >>> fit.nobs, fit.df_residual, round(fit.sigma, 2)
    (3000, 2998, 40.93)
    """

    def update(self, formula: str | None = None, **changes: Any) -> "Fit":
        """Fit again, with some arguments changed.

        Parameters
        ----------
        formula : str, optional
            A formula in which a dot on either side stands for that side of this one.
        **changes
            Any other arguments of `glm`. Your variables keep the values that they had at the fit,
            except those that `formula` or a change names, which are read anew for the whole model.

        Examples
        --------
        >>> rf.lm("wage ~ age + year", wage).update("log(.) ~ . - year + education").formula
        'log(wage) ~ age + education'
        """
        env = changes.pop("env", None)
        spec = update_spec(self._result, formula, changes, has_env=env is not None)
        return fit_spec(spec, update_variables(self._result.frame.captured, spec, formula, changes, env))

    @enter_numeric_context()
    def to_statsmodels(self) -> Any:
        """Return statsmodels' results for the same model, under our names and without aliased columns.

        An `lm` with an offset becomes a Gaussian GLM. Likelihoods and AIC follow statsmodels' own conventions.

        Examples
        --------
        >>> rf.lm("wage ~ I(age^2)", wage).to_statsmodels().params.index.tolist()
        ['(Intercept)', 'I(age^2)']
        """
        return export_to_statsmodels(self._result, self.model_matrix())


@enter_numeric_context()
def fit_spec(spec: ModelSpec, variables: Mapping[str, Any]) -> Fit:
    """Fit the model that `spec` describes, given the caller's `variables`."""
    result = TrainingResult.fit_frame(spec, spec.build_frame(variables))
    emit_fit_warnings(result)
    return Fit(result)


@enter_numeric_context()
def anova(*fits: Fit | Loess, test: str | None = None) -> pd.DataFrame:
    """Compare nested fits, or test the terms of one.

    Parameters
    ----------
    *fits : Fit or Loess
        Fits to the same rows and response, usually from the simplest to the richest.
    test : {"F", "Chisq", "LRT"}, optional
        By default R's choice: F where the dispersion is estimated, but chi-square for the gam package's fits.

    Returns
    -------
    DataFrame
        With R's columns, and R's printout.

    Examples
    --------
    >>> fits = [rf.lm(f"wage ~ poly(age, {degree})", wage) for degree in (1, 2, 3)]
    >>> rf.anova(*fits)["F"].round(2).tolist()
    [nan, 143.47, 9.88]
    """
    results = [fit._result for fit in fits if isinstance(fit, Fit)]
    if len(fits) > 1 and all(isinstance(fit, Loess) for fit in fits):
        return anova_tables.build_loess_anova([fit._result for fit in fits], test)
    if not fits or len(results) < len(fits):
        raise DataError(
            "anova() takes fits from lm(), glm() or gam(), or two or more from loess(), one by one. For a list, write "
            "anova(*fits)."
        )
    if len(fits) == 1:
        return anova_tables.build_term_anova(results[0], test)
    return anova_tables.build_comparison_anova(results, test)
