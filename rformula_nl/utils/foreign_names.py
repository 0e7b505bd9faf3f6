"""The names that R and statsmodels use for what this package spells differently. They serve only in error messages."""

import functools
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from rformula_nl.utils.messages import format_suggestion


def _index_by_name(rows: Mapping[str, str]) -> dict[str, list[str]]:
    return {name: spellings.split(" | ") for names, spellings in rows.items() for name in names.split()}


# Foreign attributes and generic functions, and our spellings. The first spelling that a result has applies to it.
_ATTRIBUTES = _index_by_name(
    {
        "params coefficients coefs coef coef_ intercept_": "coef | coefficients['Estimate']",
        "bse se std_errors stderr": "to_frame()['std_error'] | coefficients['Std. Error']",
        "tvalues zvalues": "to_frame()['statistic'] | coefficients.iloc[:, 2]",
        "pvalues": "to_frame()['p_value'] | coefficients.iloc[:, 3]",
        "tidy summary_frame": "to_frame(conf_int=True) | coefficients",
        "summary summary2 glance": "summary",
        "fitted fittedvalues fitted_values mu": "fitted",
        "linear_predictors linear": "predict",
        "predict": "predict",
        "get_prediction": "predict(newdata, se_fit=True)",
        "resid residuals": "residuals",
        "resid_response": "residuals(type='response')",
        "resid_pearson": "residuals(type='pearson')",
        "resid_deviance": "residuals(type='deviance')",
        "resid_working": "residuals(type='working')",
        "conf_int confint boot_ci": "confint",
        "cov_params vcov cov": "vcov",
        "get_robustcov_results vcovHC HC0_se HC1_se HC2_se HC3_se": "summary(cov='HC3')",
        "rsquared r_squared r2 r": "r_squared | summary().r_squared",
        "rsquared_adj adj_r_squared adj": "adj_r_squared | summary().adj_r_squared",
        "dev dev_expl": "deviance_explained | summary().deviance_explained",
        "fvalue fstatistic": "fstatistic.value | summary().fstatistic.value",
        "f_pvalue": "fstatistic.pvalue | summary().fstatistic.pvalue",
        "scale dispersion mse_resid": "dispersion | summary().dispersion",
        "s_table": "smooth_terms | summary().smooth_terms",
        "p_table": "coefficients | summary().coefficients",
        "llf logLik": "loglik",
        "AIC": "aic",
        "BIC": "bic",
        "ssr deviance": "deviance",
        "null": "null_deviance",
        "df df_resid df_residual": "df_residual",
        "nobs n": "nobs",
        "sigma": "sigma",
        "get_influence influence hat hatvalues": "hatvalues",
        "cooks cooks_distance": "cooks_distance",
        "rstandard": "rstandard",
        "rstudent": "rstudent",
        "vif": "vif",
        "drop1": "drop1",
        "anova_lm aov": "anova",
        "update": "update",
        "exog": "model_matrix",
        "plot lines": "plot",
        "termplot plot_partial": "plot_terms",
        "lambda_": "lam",
        "cv": "cv_crit",
    }
)
# Foreign keywords, and ours. The first spelling that a function accepts applies to it.
_KEYWORDS = _index_by_name(
    {
        "se se_fit": "se_fit=True | band=True",
        "exog new_data newx newdata x data": "newdata | x",
        "alpha conf_level": "level=0.95, the coverage",
        "linear which": "type",
        "cov_type vcov": "cov",
        "clusters groups cov_kwds": "cluster",
        "var_weights sample_weight": "weights",
        "exposure": "offset, with the logarithm of the exposure",
        "select": "terms",
    }
)
# R's graphical parameters, and what replaces each.
_PLOT_KEYWORDS = _index_by_name(
    {
        "se shade se_fit": "band=True or band=False",
        "col": "color=",
        "lty": "linestyle=, such as '--'",
        "lwd": "linewidth=",
        "pch": "marker=",
        "cex": "markersize=",
        "main title": "ax.set_title(...) on the returned Axes",
        "xlab xlabel": "ax.set_xlabel(...) on the returned Axes",
        "ylab ylabel": "ax.set_ylabel(...) on the returned Axes",
        "xlim": "ax.set_xlim(...) on the returned Axes",
        "ylim": "ax.set_ylim(...) on the returned Axes",
        "log": "ax.set_xscale('log') or ax.set_yscale('log') on the returned Axes",
        "add pages mfrow figsize": "ax=, with Axes from matplotlib's subplots()",
        "select terms residuals rug": "fit.plot_terms(terms, residuals=, rug=)",
        "which": "fit.plot_diagnostics(which=)",
    }
)
# Foreign functions whose counterparts are not attributes of a result.
_FUNCTIONS = _index_by_name(
    {
        "ols OLS wls WLS aov": "rf.lm(formula, data)",
        "GLM logit Logit": "rf.glm(formula, data, family='binomial'), or another family",
        "GLMGam": "rf.gam(formula, data)",
        "anova_lm": "rf.anova(*fits)",
        "lowess": "rf.loess(formula, data)",
        "smooth": "rf.smooth_spline(x, y)",
        "cv": "rf.cv_glm(...)",
        "model dmatrix dmatrices": "rf.model_matrix(formula, data)",
        "gamm gamm4": "rf.gam(...) with s(g, bs = 're'); gamm() itself is not supported",
        "set set_seed": "seed=, or rf.RRandom(seed)",
        "binomial poisson gaussian Gamma quasibinomial quasipoisson nb tw": "text, as in family='binomial'",
    }
)
# A spelling begins with the attribute or keyword that it needs. Only a `Fit` lists the prefix "summary().".
SUMMARY_PREFIX = "summary()."
_REQUIRED_NAME = re.compile(rf"{re.escape(SUMMARY_PREFIX)}|\w+")


def _find_spelling(table: Mapping[str, list[str]], name: str, known_names: Collection[str]) -> str | None:
    spellings = table.get(name.replace(".", "_"), [])
    return next((spelling for spelling in spellings if _REQUIRED_NAME.findall(spelling)[0] in known_names), None)


def _format_access(owner: type, spelling: str) -> str:
    """Return `spelling`, or a plain call if it is a bare method name or has keywords that `owner` lacks."""
    name = spelling.partition("(")[0]
    if not inspect.isfunction(method := getattr(owner, name, None)):
        return spelling
    has_keywords = set(re.findall(r"(\w+)=", spelling)) <= inspect.signature(method).parameters.keys()
    return spelling if spelling != name and has_keywords else f"{name}()"


def format_attribute_hint(owner: type, name: str, known_names: Collection[str]) -> str:
    """Return the sentence that follows the error for the missing attribute `name` of an instance of `owner`."""
    if name in ("fit", "fit_regularized"):
        return " The model is already fitted; remove .fit()."
    if spelling := _find_spelling(_ATTRIBUTES, name, known_names):
        return f" Use .{_format_access(owner, spelling)}."
    return format_suggestion(name, known_names)


def format_function_hint(fit_class: type, name: str, known_names: Collection[str]) -> str:
    """Return the sentence that follows the error for the missing module attribute `name`."""
    if name in _FUNCTIONS:
        return f" Use {_FUNCTIONS[name][0]}."
    attributes = [SUMMARY_PREFIX, *(key for key in dir(fit_class) if not key.startswith("_"))]
    if spelling := name if name in attributes else _find_spelling(_ATTRIBUTES, name, attributes):
        return f" Use fit.{_format_access(fit_class, spelling)}, where fit is the fitted model."
    return format_suggestion(name, known_names)


def format_keyword_error(function_name: str, name: str, known_names: Collection[str]) -> str:
    """Return the message for the keyword `name`, which is not among a function's `known_names`."""
    spelling = _find_spelling(_KEYWORDS, name, known_names)
    if not spelling and function_name.startswith("plot") and name in _PLOT_KEYWORDS:
        spelling = _PLOT_KEYWORDS[name][0]
    hint = f" Use {spelling}." if spelling else format_suggestion(name, known_names)
    return f"{function_name}() has no argument {name!r}.{hint}"


def add_keyword_check(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `method` so that an unknown keyword raises a `TypeError` with our spelling, before any work is done."""
    parameters = inspect.signature(method).parameters
    names = [name for name, item in parameters.items() if item.kind is not item.VAR_KEYWORD and name != "self"]
    has_line_style = "line_style" in parameters
    if not has_line_style and any(item.kind is item.VAR_KEYWORD for item in parameters.values()):
        return method

    @functools.wraps(method)
    def call_method(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name not in names and (not has_line_style or name in _PLOT_KEYWORDS):
                raise TypeError(format_keyword_error(method.__name__, name, names))
        return method(*args, **kwargs)

    return call_method
