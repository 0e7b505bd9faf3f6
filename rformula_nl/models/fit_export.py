"""The coefficients of a `Fit` in the layouts of other libraries: broom's, and the plug-in interface of maketables."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.exceptions import DataError
from rformula_nl.inference.bands import compute_critical_value
from rformula_nl.inference.coefficients import build_coefficient_table, count_table_coefficients
from rformula_nl.models.fit_statistics import StatisticsMixin
from rformula_nl.models.fit_tables import TablesMixin
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import validate_flags

# The statistics under maketables' keys. None leaves a cell empty.
_STATISTICS: dict[str, Callable[["ExportMixin"], Any]] = {
    "N": lambda fit: fit.nobs,
    "r2": lambda fit: fit.summary().r_squared,
    "adj_r2": lambda fit: fit.summary().adj_r_squared,
    "deviance_explained": lambda fit: fit.summary().deviance_explained,
    "ll": lambda fit: fit.loglik,
    "aic": lambda fit: fit.aic,
    "bic": lambda fit: fit.bic,
    "df_model": lambda fit: fit._model.df_model - fit._model.design.has_intercept,
    "df_resid": lambda fit: fit.df_residual,
    "deviance": lambda fit: fit.deviance,
    "null_deviance": lambda fit: fit.null_deviance,
    "fvalue": lambda fit: getattr(fit.summary().fstatistic, "value", None),
    "f_pvalue": lambda fit: getattr(fit.summary().fstatistic, "pvalue", None),
    "sigma": lambda fit: fit.sigma,
    "family": lambda fit: fit.family,
    "se_type": lambda fit: fit.__maketables_vcov_info__["vcov_type"],
    "smooths": lambda fit: fit._format_smooth_labels(),
}
_STATISTIC_LABELS = {
    "deviance_explained": "Deviance explained",
    "sigma": "Residual S.E.",
    "family": "Family",
    "smooths": "Smooth terms",
}


class ExportMixin(StatisticsMixin, TablesMixin):
    @enter_numeric_context()
    def to_frame(self, *, conf_int: bool = False, exponentiate: bool = False) -> pd.DataFrame:
        """Return one row for each parametric coefficient, as broom's ``tidy`` does. An aliased one has NaN.

        Parameters
        ----------
        conf_int : bool
            Whether to add the 95% intervals of `confint`.
        exponentiate : bool
            Whether to exponentiate the estimates and intervals, for odds ratios or rate ratios. As in broom,
            the standard errors and tests stay on the link scale.

        Returns
        -------
        DataFrame
            ``term``, ``estimate``, ``std_error``, ``statistic``, ``p_value``; then ``conf_low`` and ``conf_high``.

        Examples
        --------
        >>> rf.lm("wage ~ age", wage).to_frame().round(2)
                  term  estimate  std_error  statistic  p_value
        0  (Intercept)     81.70       2.85      28.71      0.0
        1          age      0.71       0.06      10.92      0.0
        """
        validate_flags(conf_int=conf_int, exponentiate=exponentiate)
        row_count = count_table_coefficients(self._model)
        values = np.full((row_count, 4), np.nan)
        is_estimable = ~np.isnan(self._model.named_coefficients[:row_count])
        values[is_estimable] = build_coefficient_table(self._result.covariance).to_numpy()
        columns = dict(zip(("estimate", "std_error", "statistic", "p_value"), values.T, strict=True))
        if conf_int:
            columns["conf_low"], columns["conf_high"] = self.confint().to_numpy()[:row_count].T
        if exponentiate:
            columns |= {name: np.exp(columns[name]) for name in columns.keys() & {"estimate", "conf_low", "conf_high"}}
        return pd.DataFrame({"term": self._build_coefficient_index()[:row_count], **columns})

    def _format_smooth_labels(self) -> str | None:
        """Return the labels of the terms that a coefficient table omits, wholly or in their nonlinear part."""
        terms = self._model.design.terms
        return ", ".join(term.label for term in terms if term.is_penalized_smooth or term.has_linear_part) or None

    @property
    @enter_numeric_context()
    def __maketables_coef_table__(self) -> pd.DataFrame:
        # maketables reads this several times, even if it shows no interval, so profiling would be too slow.
        covariance = self._result.covariance
        table = build_coefficient_table(covariance).set_axis(["b", "se", "t", "p"], axis=1)
        half_widths = compute_critical_value(0.95, covariance.df) * table["se"]
        return table.assign(ci95l=table["b"] - half_widths, ci95u=table["b"] + half_widths).rename_axis("Coefficient")

    def __maketables_stat__(self, key: str) -> Any:
        try:
            value = _STATISTICS[key](self) if key in _STATISTICS else None
        except DataError:
            if self._result.training_data is not None:
                raise
            return None
        return None if isinstance(value, float) and math.isnan(value) else value

    @property
    def __maketables_depvar__(self) -> str:
        return self._model.response_labels.response

    @property
    def __maketables_vcov_info__(self) -> dict[str, Any]:
        return {"vcov_type": self._result.covariance.description or "model-based", "clustervar": None}

    @property
    def __maketables_stat_labels__(self) -> dict[str, str]:
        return dict(_STATISTIC_LABELS)

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        smooth_keys = ["smooths"] if self._format_smooth_labels() else []
        return ["N", "r2" if self._model.family.is_gaussian else "aic", *smooth_keys]
