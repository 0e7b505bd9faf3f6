"""The term plots and diagnostic plots of a `Fit`."""

from collections.abc import Sequence
from typing import Any

from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.prediction_view import build_prediction_view
from rformula_nl.models.fit_base import FitBase
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import validate_choice


class PlotsMixin(FitBase):
    @enter_numeric_context()
    def plot_terms(
        self,
        terms: Any = None,
        *,
        band: bool = True,
        level: float = 0.95,
        multiplier: float | None = None,
        simultaneous: bool = False,
        residuals: bool = False,
        rug: bool = True,
        unconditional: bool = False,
        surface: str | Sequence[str] = "fit",
        ax: Any = None,
        **line_style: Any,
    ) -> Any:
        """Draw each term's centred effect on the link scale, as R's ``plot.Gam`` does.

        A random effect has a normal Q-Q plot. A surface has a panel for each level of a factor in it, and for three
        quantiles of a third and a fourth variable.

        Parameters
        ----------
        terms : str or list of str, optional
            The terms to draw, each by its label or by a variable in it; by default all.
        level, multiplier, simultaneous, unconditional
            As for `bands`.
        band, residuals, rug : bool
            Whether to draw the band, the partial residuals, and the variable's values.
        surface : {"fit", "se_fit", "lwr", "upr"} or a list of them
            What to draw for a term of several continuous variables, in one panel each.
        ax : Axes or array of Axes, optional
            One for each panel.
        **line_style
            For matplotlib's ``plot``.

        Returns
        -------
        ndarray of Axes

        Examples
        --------
        >>> axes = rf.gam("wage ~ s(age, 5) + education", wage).plot_terms()
        >>> [ax.get_xlabel() for ax in axes]
        ['age', 'education']
        """
        from rformula_nl.plotting.term_plots import TermPanels  # noqa: PLC0415 - matplotlib is slow to import

        result = build_prediction_view(self._result, None, unconditional)
        options = BandOptions(level, multiplier, simultaneous)
        panels = TermPanels(result, options, line_style, band=band, residuals=residuals, rug=rug, surface=surface)
        return panels.draw_terms(terms, ax)

    @enter_numeric_context()
    def plot_diagnostics(
        self,
        which: int | Sequence[int] = (1, 2, 3, 5),
        *,
        envelope: bool | None = None,
        ax: Any = None,
        **line_style: Any,
    ) -> Any:
        """Draw the panels of R's ``plot.lm``.

        Parameters
        ----------
        which : int or sequence of int
            R's panel numbers: 1, residuals against fitted values; 2, Q-Q; 3, scale-location; 4, Cook's distances;
            5, residuals against leverage; 6, Cook's distance against leverage. They are drawn in increasing order.
        envelope : bool, optional
            Whether the Q-Q panel compares the deviance residuals with those of responses simulated from the fit, with
            a pointwise 95% envelope. That is the default for a generalized model with mgcv's smooths.
        ax : Axes or array of Axes, optional
            One for each panel.
        **line_style
            For matplotlib's ``plot`` of the trend lines.

        Returns
        -------
        ndarray of Axes

        Examples
        --------
        >>> rf.lm("wage ~ age", wage).plot_diagnostics()[0].get_title()
        'Residuals vs Fitted'
        """
        from rformula_nl.plotting.diagnostic_plots import plot_diagnostics  # noqa: PLC0415 - as above

        validate_choice("envelope", envelope, (None, False, True))
        return plot_diagnostics(self._result, which, ax, line_style, envelope)
