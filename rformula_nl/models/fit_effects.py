"""The marginal effects, marginal means and contrasts of a `Fit`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pandas as pd

from rformula_nl.exceptions import DataError
from rformula_nl.families.links import IDENTITY, Link
from rformula_nl.inference.marginal_means import MarginalMeans
from rformula_nl.inference.multiplicity import ADJUSTMENTS
from rformula_nl.inference.slopes import build_slope_table
from rformula_nl.models.fit_base import FitBase
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import match_choice_prefix

Names = str | Sequence[str]


class EstimateTable(pd.DataFrame):
    """A DataFrame of estimates whose `plot` draws their intervals. Operations on it return ordinary DataFrames."""

    _metadata: ClassVar[list[str]] = ["_plot_settings"]  # type: ignore[misc]

    def plot(self, *, ax: Any = None, **line_style: Any) -> Any:  # type: ignore[override]
        """Draw each estimate as a point with its interval, and return the axes.

        Examples
        --------
        >>> rf.lm("wage ~ education + age", wage).estimate_means("education").plot().get_xlabel()
        'wage'
        """
        from rformula_nl.plotting.estimate_plots import plot_estimates  # noqa: PLC0415 - matplotlib is slow to import

        by, quantity, is_effect = self._plot_settings
        return plot_estimates(self, by, quantity, ax, line_style, is_effect=is_effect)


def _list_names(names: Any) -> list[str]:
    if names is None:
        return []
    return list(names) if pd.api.types.is_list_like(names) else [names]


class EffectsMixin(FitBase):
    def _select_link(self, scale: str) -> Link:
        return (
            IDENTITY if match_choice_prefix("type", scale, ("response", "link")) == "link" else self._model.family.link
        )

    def _wrap_estimates(self, frame: pd.DataFrame, by: Names | None, link: Link, prefix: str = "") -> EstimateTable:
        table, quantity = EstimateTable(frame), self._model.response_labels.mean
        if link is not (own_link := self._model.family.link):
            quantity = f"{own_link.name}({quantity})"
        stop = list(frame.columns).index("estimate")
        table._plot_settings = list(frame.columns[stop - len(_list_names(by)) : stop]), prefix + quantity, bool(prefix)
        return table

    def _compute_means(self, factors: Names, by: Names | None, fixed: Mapping[str, Any] | None) -> MarginalMeans:
        if not _list_names(factors):
            raise DataError("Name at least one factor of the model.")
        return MarginalMeans(self._result, [*_list_names(factors), *_list_names(by)], fixed)

    @enter_numeric_context()
    def estimate_slopes(
        self, variables: Names | None = None, *, by: Names | None = None, type: str = "response", level: float = 0.95
    ) -> EstimateTable:
        """Estimate average marginal effects, as ``avg_slopes`` of R's marginaleffects does.

        Parameters
        ----------
        variables : str or list of str, optional
            Columns that the formula uses; by default all but random effects. The effect of a number is the derivative
            of the prediction, through every term that contains it. That of a factor is the change from its first level.
        by : str or list of str, optional
            Variables within whose values to average, instead of over all fitted rows.
        type : {"response", "link"}
            The scale of the prediction.
        level : float
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            With ``estimate``, ``std_error``, ``statistic``, ``p_value``, ``conf_low``, ``conf_high``, and a ``plot()``.

        Examples
        --------
        >>> rf.lm("wage ~ age + I(age^2)", wage).estimate_slopes()[["term", "estimate"]].round(3)
          term  estimate
        0  age     0.798
        """
        link = self._select_link(type)
        frame = build_slope_table(self._result, _list_names(variables), _list_names(by), link, level)
        return self._wrap_estimates(frame, by, link, "Effect on ")

    @enter_numeric_context()
    def estimate_means(
        self,
        factors: Names,
        *,
        by: Names | None = None,
        type: str = "response",
        level: float = 0.95,
        fixed: Mapping[str, Any] | None = None,
    ) -> EstimateTable:
        """Estimate marginal means, as R's emmeans does.

        Numbers are at their means, and the linear predictor is averaged equally over the levels of other factors.

        Parameters
        ----------
        factors, by : str or list of str
            The factors at whose combinations to estimate the mean. A plot gives each level of `by` a color.
        type : {"response", "link"}
            The scale of the estimates and intervals. Tests are on the link scale.
        level : float
            The coverage of the intervals.
        fixed : dict, optional
            Values for other variables, instead of their averages.

        Returns
        -------
        DataFrame
            With the columns of `estimate_slopes`, and a ``plot()``.

        Examples
        --------
        >>> rf.lm("wage ~ jobclass + ns(age, 3)", wage).estimate_means("jobclass").estimate.round(1).tolist()
        [112.4, 127.4]
        """
        link = self._select_link(type)
        return self._wrap_estimates(self._compute_means(factors, by, fixed).build_mean_table(link, level), by, link)

    @enter_numeric_context()
    def estimate_contrasts(
        self,
        factor: Names,
        *,
        by: Names | None = None,
        type: str = "response",
        adjust: str = "tukey",
        level: float = 0.95,
        fixed: Mapping[str, Any] | None = None,
    ) -> EstimateTable:
        """Estimate the differences between all pairs of marginal means, in the order of R's emmeans.

        Parameters
        ----------
        factor, by, type, level, fixed
            As for `estimate_means`. The levels of `factor` are compared within each level of `by`.
        adjust : {"tukey", "bonferroni", "holm", "sidak", "none"}
            How p-values and intervals allow for the number of comparisons within a level of `by`.

        Returns
        -------
        DataFrame
            With the columns of `estimate_slopes`, and a ``plot()``.

        Examples
        --------
        >>> rf.lm("wage ~ jobclass + ns(age, 3)", wage).estimate_contrasts("jobclass").iloc[:, :2].round(1)
                                 contrast  estimate
        0  1. Industrial - 2. Information     -15.1
        """
        link, adjust = self._select_link(type), match_choice_prefix("adjust", adjust, ADJUSTMENTS)
        means = self._compute_means(factor, by, fixed)
        frame = means.build_contrast_table(len(_list_names(factor)), link, level, adjust)
        return self._wrap_estimates(frame, by, link, "Difference in ")
