"""What the results of all formula models share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import pandas as pd

from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.conditional_effects import CurveOptions, build_band_table
from rformula_nl.inference.prediction_view import build_prediction_view
from rformula_nl.inference.protocol import RegressionResult
from rformula_nl.reporting.report import Report
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import enter_numeric_context

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Result = TypeVar("Result", bound=RegressionResult)


@dataclass(frozen=True, eq=False, repr=False)
class FormulaModel(Report, Generic[Result]):
    """An immutable facade over `_result`. Each output is the caller's own copy."""

    _result: Result

    # The default copies go through the pickle state, which omits the columns that `update` may need.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @property
    def formula(self) -> str:
        """The formula, as R would write it."""
        return self._result.formula_text

    @property
    @enter_numeric_context()
    def fitted(self) -> pd.Series:
        """The fitted mean of each row that was used."""
        return self._build_series(self._result.mu.copy(), "fitted")

    def _build_series(self, values: Array, name: str) -> pd.Series:
        return pd.Series(values, self._result.frame.index, name=name, copy=False)

    @enter_numeric_context()
    def bands(
        self,
        variable: str | None = None,
        *,
        at: Any = None,
        n: int = 100,
        level: float = 0.95,
        multiplier: float | None = None,
        type: str = "response",
        simultaneous: bool = False,
        fixed: Mapping[str, Any] | None = None,
        reference: Mapping[str, Any] | None = None,
        deriv: int = 0,
        interval: str = "confidence",
        exclude: str | Sequence[str] | None = None,
        unconditional: bool = False,
    ) -> pd.DataFrame:
        """Return the fitted curve along one variable, with a confidence band.

        The band is built on the link scale and then transformed, so a probability's stays within 0 and 1.

        Parameters
        ----------
        variable : str, optional
            A column that the formula uses; it can be left out if there is only one.
        at : array_like, optional
            Its values; by default `n` even steps over its range, or each of its levels.
        n : int
            The number of steps.
        level : float
            The coverage, by t quantiles if the dispersion is estimated and by normal ones if not.
        multiplier : float, optional
            A number of standard errors to use instead, such as 2.
        type : {"response", "link", "ratio"}
            The scale of the result. A ratio, of odds or of means, needs a `reference` and a logit or log link.
        simultaneous : bool
            Whether the band should hold the whole curve, not each point, with probability `level`.
        fixed : dict, optional
            Values for other variables, which otherwise are held at their median or most frequent level.
        reference : dict, optional
            Subtract the prediction with these values substituted: ``{"age": 40}`` for a dose-response curve, or
            ``{"sex": "F"}`` for the difference between two groups' curves.
        deriv : {0, 1, 2}
            The order of the derivative along `variable`.
        interval : {"confidence", "prediction"}
            A band for the mean, or, in a Gaussian model, for a new response.
        exclude : str or list of str, optional
            Terms to set to zero, by their labels, such as ``"s(site)"`` or ``"(Intercept)"``.
        unconditional : bool
            Whether standard errors include the uncertainty of smoothing parameters that REML or ML estimated.

        Returns
        -------
        DataFrame
            The variable, ``fit``, ``se_fit``, ``lwr`` and ``upr``.

        Examples
        --------
        >>> rf.lm("wage ~ ns(age, df=4)", wage).bands(at=[30, 60]).round(1)
            age    fit  se_fit    lwr    upr
        0  30.0  103.1     1.5  100.2  106.1
        1  60.0  115.7     1.6  112.5  118.9
        >>> fit = rf.glm("I(wage > 150) ~ ns(age, df=4)", wage, family="binomial")
        >>> fit.bands(at=[30], reference={"age": 40}, type="ratio").round(2)
            age   fit  se_fit   lwr   upr
        0  30.0  0.25    0.05  0.17  0.37
        """
        options = CurveOptions.from_arguments(
            BandOptions(level, multiplier, simultaneous), type, reference, deriv, interval
        )
        result = build_prediction_view(self._result, exclude, unconditional)
        return build_band_table(result, variable, at, n, options, fixed)

    @enter_numeric_context()
    def plot(
        self,
        variable: str | None = None,
        *,
        by: str | None = None,
        fixed: Mapping[str, Any] | None = None,
        band: bool = True,
        level: float = 0.95,
        multiplier: float | None = None,
        simultaneous: bool = False,
        type: str = "response",
        reference: Mapping[str, Any] | None = None,
        deriv: int = 0,
        interval: str = "confidence",
        exclude: str | Sequence[str] | None = None,
        unconditional: bool = False,
        data: bool = True,
        knots: bool = False,
        ax: "Axes | None" = None,
        **line_style: Any,
    ) -> Any:
        """Draw the data, the fitted curve and its band.

        A model with several predictors shows its terms, unless you name a `variable`.

        Parameters
        ----------
        variable, fixed, level, multiplier, simultaneous, type, reference, deriv, interval, exclude, unconditional
            As for `bands`. A ratio has a logarithmic axis, and the reference is marked.
        by : str, optional
            A factor, for each of whose levels to draw a curve.
        band, data, knots : bool
            Whether to draw the band, the data (as a rug, unless the axis is the response's), and a line at each knot.
        ax : Axes, optional
            Where to draw. Curves that share axes get a legend, and the data are drawn once.
        **line_style
            For matplotlib's ``plot``, such as ``color`` and ``label``.

        Returns
        -------
        Axes, or an array of them for the terms

        Examples
        --------
        >>> ax = rf.lm("wage ~ ns(age, df=4)", wage).plot(knots=True)
        >>> ax = rf.lm("wage ~ cut(age, 4)", wage).plot(ax=ax)
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['ns(age, df = 4)', 'cut(age, 4)']
        """
        from rformula_nl.plotting.model_plots import plot_model  # noqa: PLC0415 - matplotlib is slow to import

        options = CurveOptions.from_arguments(
            BandOptions(level, multiplier, simultaneous), type, reference, deriv, interval
        )
        result = build_prediction_view(self._result, exclude, unconditional)
        return plot_model(result, variable, by, fixed, options, ax, line_style, band=band, data=data, knots=knots)
