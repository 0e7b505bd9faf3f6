"""The residuals, influence measures and collinearity of a `Fit`."""

import pandas as pd

from rformula_nl.inference import coefficients, diagnostics
from rformula_nl.models.fit_base import FitBase
from rformula_nl.utils.parallel import enter_numeric_context


class DiagnosticsMixin(FitBase):
    @enter_numeric_context()
    def vif(self) -> pd.DataFrame:
        """Return each term's generalized variance inflation factor, as ``car::vif`` does.

        Examples
        --------
        >>> rf.lm("wage ~ age + education", wage).vif()["GVIF"].round(2).tolist()
        [1.01, 1.01]
        """
        return coefficients.compute_variance_inflation(self._model)

    @enter_numeric_context()
    def residuals(self, type: str | None = None) -> pd.Series:
        """Return the residuals.

        Parameters
        ----------
        type : {"deviance", "pearson", "working", "response"}, optional
            By default, as in R, response residuals for `lm` and deviance residuals otherwise.

        Examples
        --------
        >>> round(rf.lm("wage ~ age", wage).residuals().iloc[0].item(), 2)
        -19.39
        """
        residual_type = type or self._model.conventions.default_residual_type
        return self._build_series(diagnostics.compute_residuals(self._result.training, residual_type), "residuals")

    @enter_numeric_context()
    def hatvalues(self) -> pd.Series:
        """Return each row's leverage.

        Examples
        --------
        >>> round(rf.lm("wage ~ ns(age, 4)", wage).hatvalues().sum().item(), 6)
        5.0
        """
        return self._build_series(diagnostics.compute_leverages(self._result.training), "hatvalues")

    @enter_numeric_context()
    def rstandard(self, type: str = "deviance") -> pd.Series:
        """Return the residuals over their standard errors.

        Parameters
        ----------
        type : {"deviance", "pearson"}
            The residuals to start from.

        Examples
        --------
        >>> round(rf.lm("wage ~ age", wage).rstandard().max().item(), 2)
        5.03
        """
        return self._build_series(
            diagnostics.compute_standardized_residuals(
                self._model, self._result.training, diagnostics.compute_leverages(self._result.training), type
            ),
            "rstandard",
        )

    @enter_numeric_context()
    def rstudent(self) -> pd.Series:
        """Return each residual, standardized by the fit without its row.

        Examples
        --------
        >>> round(rf.lm("wage ~ age", wage).rstudent().max().item(), 2)
        5.05
        """
        return self._build_series(
            diagnostics.compute_studentized_residuals(
                self._model, self._result.training, diagnostics.compute_leverages(self._result.training)
            ),
            "rstudent",
        )

    @enter_numeric_context()
    def cooks_distance(self) -> pd.Series:
        """Return how far the fit moves when each row is left out.

        Examples
        --------
        >>> round(rf.lm("wage ~ age", wage).cooks_distance().max().item(), 3)
        0.015
        """
        return self._build_series(
            diagnostics.compute_cooks_distances(
                self._model, self._result.training, diagnostics.compute_leverages(self._result.training)
            ),
            "cooks_distance",
        )
