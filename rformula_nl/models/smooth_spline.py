"""Smoothing splines: R's `smooth.spline`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rformula_nl.data.times import restore_times
from rformula_nl.data.xy_input import XYInput, read_xy_input
from rformula_nl.design.design import DesignInputs
from rformula_nl.exceptions import DataError, raise_missing_rows
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.conditional_effects import build_band_frame
from rformula_nl.inference.linear_functions import LinearEstimates
from rformula_nl.inference.prediction import PredictionOptions
from rformula_nl.inference.stored import StoredSplineResult
from rformula_nl.rcompat.formatting import format_number
from rformula_nl.reporting.report import Block, Report
from rformula_nl.smoothers.limits import check_simultaneous_point_count
from rformula_nl.smoothers.smoothing_spline import AggregatedData, Smoother, SplineCurve, create_smoother
from rformula_nl.smoothers.spline_basis import convert_spar_to_lambda
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import validate_flags, validate_integer, validate_open_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SmoothSpline(Report):
    """A fit by `smooth_spline`.

    Attributes
    ----------
    lam : float
        The weight of the penalty, for x scaled to run from 0 to 1.
    df : float
        The trace of the smoother.

    Examples
    --------
    >>> round(rf.smooth_spline(wage.age, wage.wage, df=16).spar, 2)
    0.47
    """

    _xy_input: XYInput
    _smoother: Smoother
    _curve: SplineCurve
    _cv: bool
    lam: float
    df: float

    @property
    @enter_numeric_context()
    def spar(self) -> float:
        """R's scale-free form of `lam`."""
        return (math.log(self.lam / self._smoother.spar_unit, 256) + 1) / 3

    @property
    def fitted(self) -> pd.Series:
        """The curve at each row that was used."""
        data = self._smoother.data
        values = data.scatter_to_rows(
            self._smoother.block.multiply_coefficients(self._curve.coefficients) + data.center
        )
        return pd.Series(values, self._xy_input.index, name="fitted", copy=False)

    @cached_property
    @enter_numeric_context()
    def cv_crit(self) -> float:
        """The leave-one-out error if the fit was made with ``cv=True``, and otherwise the GCV score."""
        if not self._cv:
            return self._smoother.compute_gcv_score(self.lam)
        errors = self.residuals().to_numpy() / (1 - self.hatvalues().to_numpy())
        weights = self._xy_input.weights
        return float(
            np.average((errors if weights is None else np.where(weights > 0, errors, 0)) ** 2, weights=weights)
        )

    @property
    def _df_residual(self) -> float:
        return self._smoother.data.observation_count - self.df

    @cached_property
    def _sigma(self) -> float:
        return (
            math.sqrt(self._smoother.compute_rss(self.lam) / self._df_residual)
            if self._df_residual > 1e-3
            else math.nan
        )

    def residuals(self) -> pd.Series:
        """Return y less the fitted values.

        Examples
        --------
        >>> len(rf.smooth_spline(wage.age, wage.wage).residuals())
        3000
        """
        return (self._xy_input.y - self.fitted).rename("residuals")

    @enter_numeric_context()
    def hatvalues(self) -> pd.Series:
        """Return each row's leverage. Those of rows with the same x add up to R's ``lev``.

        Examples
        --------
        >>> round(rf.smooth_spline(wage.age, wage.wage, df=5).hatvalues().sum().item(), 6)
        5.0
        """
        data, weights = self._smoother.data, self._xy_input.weights
        values = data.scatter_to_rows(self._smoother.compute_variances(self.lam)) * (
            1.0 if weights is None else weights * data.scale
        )
        return pd.Series(values, self._xy_input.index, name="hatvalues", copy=False)

    @enter_numeric_context()
    def predict(self, x: Any = None, deriv: int = 0, se_fit: bool = False, *, se: bool = False) -> Any:
        """Evaluate the curve, which is a straight line beyond the data.

        Parameters
        ----------
        x : array_like, optional
            The evaluation points; by default the rows that were used.
        deriv : {0, 1, 2, 3}
            The order of the derivative.
        se_fit, se : bool
            Whether to add the posterior standard error. `se` abbreviates `se_fit`.

        Returns
        -------
        Series, or a DataFrame of ``fit`` and ``se_fit``

        Examples
        --------
        >>> rf.smooth_spline(wage.age, wage.wage, df=6).predict([25, 70], deriv=1).round(1).tolist()
        [3.4, -1.6]
        """
        order, options = validate_integer("deriv", deriv, 0, 3), PredictionOptions.from_arguments(se_fit or se)
        values, index = self._get_training_x() if x is None else self._xy_input.read_x(x)
        is_complete = ~np.isnan(values)
        columns = {"fit": self._curve.predict_values(values[is_complete], order)}
        if se_fit or se:
            columns["se_fit"] = self._compute_standard_errors(values[is_complete], order)
        return options.build_result(
            columns, DesignInputs((), None, len(values), None if is_complete.all() else is_complete), index
        )

    @enter_numeric_context()
    def bands(
        self,
        *,
        at: Any = None,
        n: int = 100,
        level: float = 0.95,
        multiplier: float | None = None,
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """Return the curve with a band from its posterior standard errors.

        Parameters
        ----------
        at, n, level, multiplier, simultaneous
            As for `Fit.bands`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> rf.smooth_spline(wage.age, wage.wage).bands().columns.tolist()
        ['age', 'fit', 'se_fit', 'lwr', 'upr']
        """
        xy_input, distinct_x = self._xy_input, self._x_range
        x = (
            np.linspace(distinct_x[0], distinct_x[-1], validate_integer("n", n, 2, 10**6))
            if at is None
            else xy_input.read_x(at)[0]
        )
        if np.isnan(x).any():
            raise DataError("at has a missing value.")
        band = BandOptions(level, multiplier, simultaneous)
        if band.simultaneous:
            check_simultaneous_point_count(len(x))
        columns = band.compute_interval(
            LinearEstimates(
                self._curve.predict_values(x),
                self._compute_standard_errors(x),
                self._df_residual,
                lambda: self._curve.compute_covariance_root(x),
            )
        )
        return build_band_frame(xy_input.x_name, restore_times(x, xy_input.x_type), columns)

    def plot(
        self,
        *,
        band: bool = True,
        level: float = 0.95,
        multiplier: float | None = None,
        simultaneous: bool = False,
        data: bool = True,
        ax: "Axes | None" = None,
        **line_style: Any,
    ) -> "Axes":
        """Draw the data, the curve and its band.

        Parameters
        ----------
        band, level, multiplier, simultaneous, data, ax, **line_style
            As for `Fit.plot`.

        Returns
        -------
        Axes

        Examples
        --------
        >>> rf.smooth_spline(wage.age, wage.wage, cv=True).plot().get_xlabel()
        'age'
        """
        from rformula_nl.plotting.model_plots import plot_xy_input  # noqa: PLC0415 - matplotlib is slow to import

        table = self.bands(n=400, level=level, multiplier=multiplier, simultaneous=simultaneous)
        style = {"label": f"smoothing spline, {self.df:.3g} df"} | line_style
        return plot_xy_input(self._xy_input, table, ax, style, band=band, data=data and bool(len(self._xy_input.x)))

    def _compute_standard_errors(self, x: Array, order: int = 0) -> Array:
        return self._sigma * np.sqrt(self._curve.predict_variances(x, order))

    @enter_numeric_context()
    def _extract_result(self) -> StoredSplineResult:
        """Return the fit without its rows."""
        xy_input = self._xy_input
        statistics = self.lam, self.df, self._df_residual, self._sigma, self.spar, self.cv_crit
        axis = xy_input.x_name, xy_input.y_name, xy_input.x_type, self._x_range
        return StoredSplineResult(self._curve, *statistics, *axis, self._build_blocks())

    @property
    def _x_range(self) -> Array:
        return self._smoother.data.x[[0, -1]]

    def _get_training_x(self) -> tuple[Array, pd.Index]:
        return self._xy_input.x, self._xy_input.index

    def _build_blocks(self) -> list[Block]:
        xy_input = self._xy_input
        lines = [
            f"Smoothing Parameter  spar= {format_number(self.spar, 7)}  lambda= {format_number(self.lam, 7)}",
            f"Equivalent Degrees of Freedom (Df): {format_number(self.df, 7)}",
            f"{'PRESS(l.o.o. CV)' if self._cv else 'GCV'}: {format_number(self.cv_crit, 7)}",
            *[f"  ({xy_input.missing_count} observations deleted due to missingness)"] * bool(xy_input.missing_count),
        ]
        return [f"Call:\nsmooth_spline(x = {xy_input.x_name}, y = {xy_input.y_name})", "\n".join(lines)]


class LoadedSmoothSpline(SmoothSpline):
    """A smoothing spline from a model file, which has no training rows."""

    _result: StoredSplineResult

    def __init__(self, result: StoredSplineResult) -> None:
        empty = np.empty(0)
        xy_input = XYInput(empty, empty, None, pd.RangeIndex(0), result.x_name, result.y_name, result.x_type, 0)
        vars(self).update(_result=result, _xy_input=xy_input, _curve=result.curve, lam=result.lam, df=result.df)
        vars(self).update(cv_crit=result.cv_crit, _sigma=result.sigma)

    @property
    def _smoother(self) -> Smoother:  # type: ignore[override]
        raise_missing_rows()

    @property
    def spar(self) -> float:
        return self._result.spar

    @property
    def _df_residual(self) -> float:
        return self._result.df_residual

    @property
    def _x_range(self) -> Array:
        return self._result.x_range

    def _get_training_x(self) -> tuple[Array, pd.Index]:
        raise_missing_rows()

    def _extract_result(self) -> StoredSplineResult:
        return self._result

    def _build_blocks(self) -> list[Block]:
        return self._result.printout


@enter_numeric_context()
def smooth_spline(
    x: Any,
    y: Any,
    w: Any = None,
    *,
    df: float | None = None,
    spar: float | None = None,
    lam: float | None = None,
    cv: bool = False,
    all_knots: bool = False,
    nknots: int | None = None,
) -> SmoothSpline:
    """Fit a cubic smoothing spline, as R's ``smooth.spline`` does.

    Parameters
    ----------
    x, y : array_like
        The predictor and the response. Series are aligned by index, and incomplete rows are dropped.
    w : array_like, optional
        Weights.
    df, spar, lam : float, optional
        At most one of: the trace of the smoother, R's scale-free smoothing parameter, or the
        weight of the penalty. Without any, the smoothness is chosen by cross-validation.
    cv : bool
        Whether that leaves out one x at a time, rather than being generalized (GCV).
    all_knots : bool
        Whether every distinct x is a knot.
    nknots : int, optional
        The number of knots, from 4 to 1,000; by default R's, which grows slowly with the data.

    Returns
    -------
    SmoothSpline

    Examples
    --------
    >>> round(rf.smooth_spline(wage.age, wage.wage, cv=True).df, 2)
    6.79
    """
    validate_flags(cv=cv, all_knots=all_knots)
    if sum(value is not None for value in (df, spar, lam)) > 1:
        raise DataError("Give just one of df, spar and lam.")
    xy_input = read_xy_input(x, y, w)
    smoother = create_smoother(AggregatedData(xy_input.x, xy_input.y, xy_input.weights), nknots, all_knots=all_knots)
    if df is not None:
        if not 2 <= validate_open_interval("df", df, 0) <= smoother.basis.max_df:
            raise DataError(f"df = {df:g} is out of range; expected 2 (a linear fit) to {smoother.basis.max_df}.")
        lam = smoother.find_lambda(df)
    elif spar is not None:
        lam = convert_spar_to_lambda(validate_open_interval("spar", spar, -3, 5), smoother.spar_unit)
    else:
        criterion = smoother.compute_cv_score if cv else smoother.compute_gcv_score
        lam = smoother.minimize_criterion(criterion) if lam is None else validate_open_interval("lam", lam, 0)
    return SmoothSpline(xy_input, smoother, smoother.create_curve(lam), cv, lam, smoother.compute_df(lam))
