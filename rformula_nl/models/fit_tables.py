"""The summary, tests and intervals of a `Fit`."""

from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.inference import intervals
from rformula_nl.inference.bands import compute_critical_value
from rformula_nl.inference.hypotheses import build_hypothesis_table
from rformula_nl.inference.nonlinearity import build_nonlinearity_table
from rformula_nl.models import anova_tables
from rformula_nl.models.fit_base import FitBase
from rformula_nl.reporting.summary import Summary
from rformula_nl.reporting.tables import create_anova_table
from rformula_nl.utils.foreign_names import SUMMARY_PREFIX
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import validate_choice, validate_closed_interval

_ANOVA_TYPES = (1, 2, 3, "I", "II", "III")


class TablesMixin(FitBase):
    def _list_public_names(self) -> list[str]:
        return [*super()._list_public_names(), SUMMARY_PREFIX]

    @enter_numeric_context()
    def summary(self, cov: str | None = None) -> Summary:
        """Return the coefficient table and the tests.

        Parameters
        ----------
        cov : {"HC0", "HC1", "HC2", "HC3"}, optional
            A sandwich covariance, which does not assume that the variance is modelled rightly.

        Examples
        --------
        >>> rf.glm("wage ~ ns(age, df=4)", wage).summary().coefficients.iloc[0, :2].round(3).tolist()
        [58.556, 4.235]
        """
        return Summary(self._result.replace_covariance(cov))

    @enter_numeric_context()
    def anova(self, test: str | None = None, *, type: int | str = 1) -> pd.DataFrame:
        """Test the terms in order, each given those before it; for a GAM, test its smooths.

        Parameters
        ----------
        test : {"F", "Chisq", "LRT", "Wald"}, optional
            For a `glm`; by default F where the dispersion is estimated, and the likelihood ratio for `type` 2 or 3.
        type : {1, 2, 3}
            As in ``Anova`` of R's car package, type 2 tests each term given all that do not contain it, and type 3
            given all others.

        Examples
        --------
        >>> rf.lm("wage ~ education + poly(age, 2)", wage).anova()["F value"].round(1).tolist()
        [246.3, 108.6, nan]
        """
        validate_choice("type", type, _ANOVA_TYPES)
        if (test_type := _ANOVA_TYPES.index(type) % 3 + 1) == 1:
            return anova_tables.build_term_anova(self._result, test)
        return anova_tables.build_marginal_anova(self._result, test_type, test)

    @enter_numeric_context()
    def test_hypothesis(self, restrictions: Any, *, rhs: Any = 0) -> pd.DataFrame:
        """Test linear restrictions on the coefficients jointly, as ``linearHypothesis`` of R's car package does.

        Parameters
        ----------
        restrictions : str, list of str, or array_like
            Equations in the coefficients' names, or a matrix with a column for each coefficient.
        rhs : float or array_like
            What each row of a matrix times the coefficients equals.

        Returns
        -------
        DataFrame
            One row with the Wald test.

        Examples
        --------
        >>> rf.lm("wage ~ age + year", wage).test_hypothesis("2 * age = year")["F value"].round(2).tolist()
        [0.26]
        """
        covariance = self._result.covariance
        table = build_hypothesis_table(covariance, restrictions, rhs)
        equations = [item for item in np.ravel(restrictions).tolist() if isinstance(item, str)]
        heading = "\n".join(["Linear hypothesis test", *equations])
        return create_anova_table(heading + anova_tables.format_covariance_note(covariance), table)

    @enter_numeric_context()
    def test_nonlinearity(self) -> pd.DataFrame:
        """Test each spline, polynomial or smooth term against its straight line.

        The test of a term includes the interactions that contain it.

        Examples
        --------
        >>> rf.lm("wage ~ rcs(age, 4) + education", wage).test_nonlinearity().iloc[0, :2].round(1).tolist()
        [2.0, 60.6]
        """
        note = anova_tables.format_covariance_note(self._result.covariance)
        return create_anova_table(f"Tests against a straight line{note}", build_nonlinearity_table(self._result))

    @enter_numeric_context()
    def drop1(self, test: str | None = None, *, scope: Any = None, k: float = 2) -> pd.DataFrame:
        """Compare the fit with that without each term that no other term contains.

        Parameters
        ----------
        test : {"F", "Chisq", "LRT"}, optional
            The test to add.
        scope : str or list of str, optional
            The terms to drop instead, such as ``"~ age + year"``.
        k : float
            The penalty for each parameter in AIC.

        Examples
        --------
        >>> rf.lm("wage ~ education + age", wage).drop1(test="F").columns.tolist()
        ['Df', 'Sum of Sq', 'RSS', 'AIC', 'F value', 'Pr(>F)']
        """
        return anova_tables.build_deletion_anova(self._result, test, scope, validate_closed_interval("k", k, 0))

    @enter_numeric_context()
    def add1(self, scope: Any, test: str | None = None, *, k: float = 2) -> pd.DataFrame:
        """Compare the fit with that after adding each term of `scope` whose own terms are in the model.

        Parameters
        ----------
        scope : str, list of str or Fit
            The largest model, as a formula in which a dot stands for the fit's terms.
        test, k
            As for `drop1`.

        Examples
        --------
        >>> rf.lm("wage ~ age", wage).add1("~ . * year + jobclass", test="F").index.tolist()
        ['<none>', 'year', 'jobclass']
        """
        return anova_tables.build_addition_anova(self, scope, test, validate_closed_interval("k", k, 0))

    @enter_numeric_context()
    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Return confidence intervals for the coefficients.

        They come from the profile likelihood for a `glm`, and from the standard errors for `lm` and beside smooths.

        Parameters
        ----------
        level : float
            The coverage.

        Examples
        --------
        >>> rf.lm("wage ~ age", wage).confint().round(2)
                     2.5 %  97.5 %
        (Intercept)  76.12   87.29
        age           0.58    0.83
        """
        covariance = self._result.covariance
        model = self._model
        if model.conventions.is_least_squares_report or model.is_penalized or not covariance.is_model_based:
            endpoints = intervals.compute_wald_intervals(covariance, compute_critical_value(level, covariance.df))
        else:
            endpoints = intervals.compute_profile_intervals(self._result, level)
        return pd.DataFrame(endpoints, self._build_coefficient_index(), intervals.format_interval_headings(level))
