"""Names from R and statsmodels raise standard errors that give our spelling."""

import copy
import pickle
import re

import matplotlib.pyplot as plt
import pytest

import rformula_nl as rf
from rformula_nl.utils import foreign_names


@pytest.fixture(scope="module")
def wage():
    return rf.load_dataset("Wage").iloc[:200]


@pytest.fixture(scope="module")
def results(wage):
    fit = rf.lm("wage ~ age + education", wage)
    return {
        "fit": fit,
        "summary": fit.summary(),
        "loess": rf.loess("wage ~ age", wage),
        "spline": rf.smooth_spline(wage["age"], wage["wage"], df=4),
    }


@pytest.mark.parametrize(
    ("kind", "name", "expected"),
    [
        ("fit", "params", "Use .coef."),
        ("fit", "coefficients", "Use .coef."),
        ("fit", "fit", "already fitted"),
        ("fit", "conf_int", "Use .confint()."),
        ("fit", "rsquared", "Use .summary().r_squared."),
        ("fit", "devience", "Did you mean 'deviance'?"),
        ("summary", "r", "Use .r_squared."),
        ("loess", "fittedvalues", "Use .fitted."),
        ("spline", "resid", "Use .residuals()."),
    ],
)
def test_attribute_error_names_our_spelling(results, kind, name, expected):
    with pytest.raises(AttributeError, match=re.escape(expected)):
        getattr(results[kind], name)


@pytest.mark.parametrize("kind", ["fit", "summary", "loess", "spline"])
def test_every_suggested_spelling_runs(results, wage, kind):
    result, spellings = results[kind], set()
    for name in foreign_names._ATTRIBUTES:
        try:
            getattr(result, name)
        except AttributeError as error:
            spellings.update(re.findall(r"Use (\..*)\.$", str(error)))
    assert spellings
    for spelling in spellings - {".vif()"}:
        eval(f"result{spelling}", {"result": result, "newdata": wage["age"] if kind == "spline" else wage})
        plt.close("all")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("summary", "fit.summary()"), ("predict", "fit.predict()"), ("AIC", "fit.aic"), ("ols", "rf.lm(")],
)
def test_module_attribute_error_names_our_spelling(name, expected):
    with pytest.raises(AttributeError, match=re.escape(expected)):
        getattr(rf, name)


@pytest.mark.parametrize("kind", ["fit", "loess", "spline"])
@pytest.mark.parametrize(
    ("method", "keyword", "expected"),
    [
        ("plot", "se", "band="),
        ("plot", "col", "color="),
        ("plot", "main", "set_title"),
        ("predict", "se.fit", "se_fit"),
        ("bands", "alpha", "level"),
    ],
)
def test_keyword_error_names_our_spelling_before_drawing(results, kind, method, keyword, expected):
    figures = plt.get_fignums()
    with pytest.raises(TypeError, match=expected):
        getattr(results[kind], method)(**{keyword: True})
    assert plt.get_fignums() == figures


def test_attribute_protocols_work(results):
    for result in results.values():
        assert not hasattr(result, "params")
        assert not hasattr(result, "_ipython_canary_method_should_not_exist_")
        assert repr(pickle.loads(pickle.dumps(result))) == repr(copy.deepcopy(result)) == repr(result)


@pytest.mark.parametrize("variable", ["age", "education"])
def test_matplotlib_aliases_override_default_style(results, variable):
    ax = results["fit"].plot(variable, data=False, ls="--", lw=3, c="red", ms=9)
    line = ax.get_lines()[0]
    assert (line.get_ls(), line.get_lw(), line.get_c(), line.get_ms()) == ("--", 3, "red", 9)
    plt.close("all")


def test_missing_data_argument_is_named():
    with pytest.raises(rf.FormulaError, match="No `data` was given"):
        rf.lm("income ~ age")


def test_equals_sign_in_place_of_tilde_is_named(wage):
    with pytest.raises(rf.FormulaError, match="write ~ in place of ="):
        rf.lm("wage = age", wage)


def test_diagnostic_plot_styles_its_trend_lines(results):
    ax = results["fit"].plot_diagnostics(ls="--")[0]
    assert [line.get_ls() for line in ax.get_lines() if line.get_gid() == "trend"] == ["--"]
    plt.close("all")
