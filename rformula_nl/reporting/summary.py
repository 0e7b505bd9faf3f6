"""R's printouts of lm, glm, gam and mgcv fits, followed by our additions."""

from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np

from rformula_nl.design.frame import ModelFrame
from rformula_nl.expressions.environment import find_scalars
from rformula_nl.formula.ast import Constant
from rformula_nl.inference.coefficients import count_table_coefficients
from rformula_nl.inference.diagnostics import compute_residuals
from rformula_nl.inference.information_criteria import compute_information_criterion, compute_smoothness_score
from rformula_nl.inference.likelihood import compute_theta_standard_error
from rformula_nl.inference.result import TrainingResult
from rformula_nl.inference.summary_statistics import SummaryStatistics
from rformula_nl.rcompat.formatting import format_number, format_numbers
from rformula_nl.reporting import numbers
from rformula_nl.reporting.numbers import format_significant
from rformula_nl.reporting.report import Block, Report, TextTable, wrap_text
from rformula_nl.reporting.tables import format_anova_table, format_coefficient_table, format_row_table
from rformula_nl.utils.arrays import compute_sorted_quantiles
from rformula_nl.utils.messages import format_count
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.warnings import capture_warnings

# R lists every residual if there are at most this many residual df; we also bound the number of rows.
_MAX_LISTED_DF, _MAX_LISTED_ROWS = 5, 30


class Summary(SummaryStatistics, Report):
    """The tables and tests of a fit: R's printout in a terminal, and HTML in a notebook.

    An attribute that does not apply to the model is None.

    Attributes
    ----------
    coefficients : DataFrame
        R's four columns, without the aliased rows.
    r_squared, adj_r_squared, deviance_explained, sigma, dispersion : float
    fstatistic : tuple
        The ``value``, ``numdf``, ``dendf`` and ``pvalue`` of the test of all terms together.
    term_tests : DataFrame
        An F or likelihood-ratio test of each term that no other contains. With a robust
        covariance or beside mgcv's smooths, they are Wald tests of the parametric terms.
    parametric, nonparametric : DataFrame
        The two tables of R's gam package, for ``s(x, df)`` and ``lo()``.
    smooth_terms : DataFrame
        mgcv's table of its smooths.

    Examples
    --------
    >>> summary = rf.lm("wage ~ ns(age, df=4)", wage).summary()
    >>> round(summary.r_squared, 4), round(summary.fstatistic.value, 2)
    (0.086, 70.43)
    """

    # A model file holds quartiles instead, since a list would disclose rows.
    _lists_residuals = True

    @enter_numeric_context()
    def _build_blocks(self) -> list[Block]:
        if self._result.stored:
            return self._result.stored["summary_printout"]
        result, format_body = self._result, self._LAYOUTS[self._model.conventions.summary_layout]
        with capture_warnings():
            return [
                _format_call(result),
                *format_body(self),
                *self._format_notes(),
                *format_caller_scalars(result.frame),
            ]

    def _format_lm(self) -> Iterator[Block]:
        weights, df = self._result.response.weights, _format_df(self._model.df_residual)
        yield self._format_residuals("Weighted Residuals:" if weights is not None and np.ptp(weights) else "Residuals:")
        yield self._format_coefficients("Coefficients:")
        error = f"Residual standard error: {format_significant(self.sigma, 4)} on {df} degrees of freedom"
        yield "\n".join([error, *self._format_missing_count(), *self._format_overall_test()])
        yield from self._format_term_tests()
        yield from self._format_smooth_tests()

    def _format_glm(self) -> Iterator[Block]:
        result, model = self._result, self._model
        yield self._format_coefficients("Coefficients:")
        yield f"(Dispersion parameter for {model.family.label} family taken to be {format_number(self.dispersion, 7)})"
        deviances = _align_right(format_numbers([result.null_deviance, model.deviance], 5))
        df = _align_right([_format_df(result.df_null), _format_df(model.df_residual)])
        rows = zip(("Null", "Residual"), deviances, df, strict=True)
        lines = [f"{name:>8} deviance: {deviance}  on {count}  degrees of freedom" for name, deviance, count in rows]
        aic = format_number(compute_information_criterion(result), 5)
        yield "\n".join([*lines, *self._format_missing_count(), f"AIC: {aic}"])
        yield f"Number of Fisher Scoring iterations: {self._count_iterations()}"
        if result.training.spec.function_name == "glm_nb":
            theta, error = vars(model.family)["theta"], compute_theta_standard_error(result.training)
            yield f"Theta:  {theta:.4g}\nStd. Err.:  {error:.3g}\n2 x log-likelihood:  {2 * result.log_likelihood:.3f}"
        if self.r_squared is not None and (overall_test := self._format_overall_test()):
            yield "\n".join(overall_test)
        yield from self._format_term_tests()
        yield from self._format_smooth_tests()

    def _format_gam(self) -> Iterator[Block]:
        result, model = self._result, self._model
        statistics = self.dispersion, result.null_deviance, model.deviance, model.df_residual
        dispersion, null_deviance, deviance, df = map(_format_four_decimals, statistics)
        yield self._format_residuals("Deviance Residuals:")
        yield f"(Dispersion Parameter for {model.family.label} family taken to be {dispersion})"
        lines = [
            f"    Null Deviance: {null_deviance} on {result.df_null} degrees of freedom",
            f"Residual Deviance: {deviance} on {df} degrees of freedom",
            f"AIC: {_format_four_decimals(compute_information_criterion(result))}",
        ]
        yield "\n".join([*lines, *self._format_missing_count()])
        yield f"Number of Local Scoring Iterations: {self._count_iterations()}"
        assert self.parametric is not None
        yield format_anova_table("Anova for Parametric Effects", self.parametric)
        yield from self._format_smooth_tests()
        yield self._format_coefficients("Parametric coefficients:")

    def _format_mgcv(self) -> Iterator[Block]:
        model, (criterion, score) = self._model, compute_smoothness_score(self._result.training)
        yield f"Family: {model.family.label}\nLink function: {model.family.link.name}"
        yield self._format_coefficients("Parametric coefficients:")
        yield from self._format_smooth_tests()
        lines = [
            f"R-sq.(adj) = {self.adj_r_squared:6.3g}   Deviance explained = {100 * self.deviance_explained:4.3g}%",
            f"{criterion} = {format_number(score, 5)}  Scale est. = {self.dispersion:<8.5g}  "
            f"n = {model.observation_count}",
        ]
        yield "\n".join([*lines, *self._format_missing_count()])
        yield from self._format_term_tests()

    _LAYOUTS: ClassVar[dict[str, Callable[["Summary"], Iterator[Block]]]] = {
        "lm": _format_lm,
        "glm": _format_glm,
        "gam": _format_gam,
        "mgcv": _format_mgcv,
    }

    def _format_residuals(self, title: str) -> Block:
        residuals = compute_residuals(self._result.training, "deviance")
        if self._lists_residuals and self._model.df_residual <= _MAX_LISTED_DF and len(residuals) <= _MAX_LISTED_ROWS:
            return format_row_table(title, list(map(str, self._result.frame.index)), residuals, 4)
        quartiles = compute_sorted_quantiles(np.sort(residuals), np.linspace(0, 1, 5))
        return format_row_table(title, ["Min", "1Q", "Median", "3Q", "Max"], numbers.round_negligible(quartiles, 5), 4)

    def _format_coefficients(self, title: str) -> Block:
        if not (count := count_table_coefficients(self._model)):
            return "No Coefficients"
        is_aliased, values = np.isnan(self._model.named_coefficients[:count]), np.full((count, 4), np.nan)
        values[~is_aliased] = self.coefficients.to_numpy()
        title += f" ({is_aliased.sum()} not defined because of singularities)" if is_aliased.any() else ""
        names = self._model.design.coefficient_names[:count]
        return format_coefficient_table(title, names, list(self.coefficients.columns), values)

    def _format_missing_count(self) -> list[str]:
        observations = format_count(count := self._result.frame.missing_count, "observation").replace(",", "")
        return [f"  ({observations} deleted due to missingness)"] if count else []

    def _count_iterations(self) -> int:
        """R's second iteration only confirms the first of a linear model, but R counts it."""
        return 2 if self._model.family.is_linear else self._model.convergence.iteration_count

    def _format_overall_test(self) -> list[str]:
        if (test := self.fstatistic) is None:
            return []
        return [
            f"Multiple R-squared:  {self.r_squared:.4g},\tAdjusted R-squared:  {self.adj_r_squared:.4g}",
            f"F-statistic: {test.value:5.4g} on {_format_df(test.numdf)} and {_format_df(test.dendf)} DF,  "
            f"p-value: {numbers.format_p_values(np.array([test.pvalue]), 4)[0]}",
        ]

    def _format_term_tests(self) -> Iterator[Block]:
        """For terms of one column they would only repeat the tests of the coefficients."""
        has_wide_term = any(term.is_parametric and len(term.blocks[0].names) > 1 for term in self._model.design.terms)
        if has_wide_term and self._model.df_residual > 0:
            yield format_anova_table("Tests of whole terms, each given the others:", self.term_tests)

    def _format_smooth_tests(self) -> Iterator[Block]:
        if self.nonparametric is not None:
            rounded = self.nonparametric.assign(**{"Npar Df": self.nonparametric["Npar Df"].round(1)})
            yield format_anova_table("Anova for Nonparametric Effects", rounded)
        if self.smooth_terms is not None:
            yield format_anova_table("Approximate significance of smooth terms:", self.smooth_terms, 4)

    def _format_notes(self) -> Iterator[Block]:
        model, event, covariance = self._model, self._model.response_labels.event, self._result.covariance.description
        notes = {
            f"The model is for the probability that {event}.": event,
            f"Standard errors and Wald tests use {covariance}.": covariance,
            "Smooths of fixed df or span are those of R's gam package; the coefficient of each is its linear part.": (
                model.design.has_fixed_smooths
            ),
            f"Automatic smooths are mgcv's, with smoothness chosen by {model.method}.": (
                model.design.has_penalized_smooths
            ),
            "The data are separated, so some coefficients are infinite.": model.convergence.is_separated,
            "The fit did not converge.": not model.convergence.is_converged,
        }
        yield from (wrap_text(note) for note, applies in notes.items() if applies)


@enter_numeric_context()
def format_fit_repr(result: TrainingResult) -> list[Block]:
    """Return the call, the coefficients and the deviance."""
    if result.stored:
        return result.stored["printout"]
    model, count = result.model, count_table_coefficients(result.model)
    names, values = model.design.coefficient_names[:count], format_numbers(model.named_coefficients[:count], 4)
    deviance, df = format_significant(model.deviance, 4), _format_df(model.df_residual)
    table = TextTable("Coefficients:", names, ["Estimate"], [values])
    return [_format_call(result), table, f"Residual deviance: {deviance} on {df} degrees of freedom"]


def format_caller_scalars(frame: ModelFrame) -> list[Block]:
    """Return a paragraph with the value of each scalar that the model took from the caller, if there is any."""
    assignments = [f"{name} = {_format_scalar(value)}" for name, value in find_scalars(frame.captured)]
    return [f"Values taken from the caller: {', '.join(assignments)}"] if assignments else []


def _format_call(result: TrainingResult) -> str:
    return f"Call:\n{result.training.spec.format_call(result.model.formula_text)}"


def _format_scalar(value: object) -> str:
    value = bool(value) if isinstance(value, np.bool_) else value
    return Constant(value).text if value is None or isinstance(value, bool | float | str) else str(value)


def _format_df(value: float) -> str:
    return format_number(round(value, 2)) if value % 1 else str(int(value))


def _format_four_decimals(value: float) -> str:
    return format_number(round(value, 4) if abs(value) > 0.01 else value, 7)


def _align_right(cells: list[str]) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]
