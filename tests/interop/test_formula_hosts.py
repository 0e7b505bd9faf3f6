"""The public bases inside formulaic and patsy, and formulaic's formulas inside this package."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.sklearn import FormulaRegressor, FormulaTransformer

CONTEXT = {"rf": rf, "np": np, **{name: getattr(rf, name) for name in ("ns", "bs", "poly", "cut", "s")}}
TERMS = ["ns(x, df=4)", "bs(x, 5)", "poly(x, 3)", "poly(x, z, degree=2)", "cut(x, 4)", "ns(x, 3) * g"]


@pytest.fixture
def frame():
    x, z, y = np.random.default_rng(0).uniform(1, 2, size=(3, 90))
    return pd.DataFrame({"x": x, "z": z, "y": y, "g": list("abc") * 30}, index=range(100, 190))


@pytest.fixture(params=["formulaic", "patsy"])
def build_matrix(request):
    """Return a function that gives the training matrix, and a function of new data."""
    host = pytest.importorskip(request.param)

    def build(formula, frame):
        if host is formulaic:
            matrix = host.model_matrix(formula, frame, context=CONTEXT)
            spec = pickle.loads(pickle.dumps(matrix.model_spec))
            return matrix, lambda rows: spec.get_model_matrix(rows, context=CONTEXT)
        matrix = host.dmatrix(formula, frame, eval_env=host.EvalEnvironment([CONTEXT]))
        return matrix, lambda rows: host.dmatrix(matrix.design_info, rows)

    return build


@pytest.mark.parametrize("term", [*TERMS, *(f"s(x, k=5, fx=True, bs='{code}')" for code in ("tp", "cr", "cc", "ps"))])
def test_host_keeps_state_and_drops_missing_rows(term, frame, build_matrix):
    frame.loc[150, "x"] = np.nan
    if "x, z" in term:
        frame = frame.dropna()
    matrix, build_new = build_matrix(term, frame)
    matrix, response = np.asarray(matrix, dtype=float), frame.dropna().y
    expected = rf.gam("y ~ " + term.replace("True", "TRUE"), frame).fitted
    assert_allclose(matrix @ np.linalg.lstsq(matrix, response, rcond=None)[0], expected, rtol=1e-7)
    assert_allclose(np.asarray(build_new(frame[:4]), dtype=float), matrix[:4], atol=1e-10)


def test_call_without_state_raises(frame, build_matrix, monkeypatch):
    monkeypatch.setitem(CONTEXT, "build_spline", lambda x: np.asarray(rf.ns(x, 3)))
    with pytest.raises(Exception, match="from rformula_nl import ns"):
        build_matrix("build_spline(x)", frame)


@pytest.mark.parametrize("term", ["bs(x, df=5)", "poly(x, 3)"])
def test_fallback_to_formulaic_builtin_raises(term, frame):
    spec = formulaic.model_matrix(term, frame, context=CONTEXT).model_spec
    with pytest.raises(Exception, match="from rformula_nl import"):
        spec.get_model_matrix(frame[:20])


def test_s_requires_fx(frame):
    with pytest.raises(rf.DataError, match="fx=True"):
        rf.s(frame.x)


@pytest.mark.parametrize(
    "text", ["y ~ x * g - 1", "y ~ (x + z + g)**2", "np.log(y) ~ {x**2} + C(g)", "y ~ bs(x, df=5) + poly(z, 2)"]
)
def test_formulaic_formula_gives_formulaic_model(text, frame):
    response, matrix = map(np.asarray, formulaic.model_matrix(text, frame, context={}))
    expected = matrix @ np.linalg.lstsq(matrix, response[:, 0], rcond=None)[0]
    assert_allclose(rf.lm(formulaic.Formula(text), frame).fitted, expected)


@pytest.mark.parametrize("text", ["y ~ x | z", "y + z ~ x", "y ~ I(x ^ 2)", "y ~ C(g, contr.sum)", "y ~ 2:x"])
def test_untranslatable_formulaic_formula_raises(text, frame):
    with pytest.raises(rf.FormulaError, match=r"formulaic\.Formula"):
        rf.lm(formulaic.Formula(text), frame)


@pytest.mark.parametrize(
    "build_columns",
    [
        lambda x: np.asarray(rf.ns(x, knots=[1.5], boundary_knots=[1, 2])),
        lambda x: np.asarray(rf.poly(x, degree=2, raw=True)),
        lambda x: rf.cut(x, [1, 1.5, 2], labels=False),
    ],
)
def test_wrapped_call_that_learns_nothing_is_allowed(build_columns, frame, build_matrix, monkeypatch):
    monkeypatch.setitem(CONTEXT, "build_columns", build_columns)
    build_new = build_matrix("0 + build_columns(x)", frame)[1]
    assert_allclose(build_new(frame[:4]), np.reshape(build_columns(frame.x)[:4], (4, -1)))


def test_wrapped_call_keeps_state_in_our_formulas(frame):
    fit = rf.lm("y ~ build_spline(x)", frame, env={"build_spline": lambda x: rf.ns(x, 4)})
    assert_allclose(fit.predict(frame[:4]), rf.lm("y ~ ns(x, 4)", frame).fitted[:4])


@pytest.mark.parametrize(
    ("text", "compute_result"),
    [
        ("y ~ ns(x, 3) * g", lambda formula, frame: rf.glm(formula, frame, family="Gamma").coef),
        ("y ~ s(x, df=3) + lo(z, span=0.6)", lambda formula, frame: rf.gam(formula, frame).fitted),
        ("y ~ te(x, z, k=3)", lambda formula, frame: rf.gam(formula, frame).fitted),
        ("y ~ x + z", lambda formula, frame: rf.loess(formula, frame).fitted),
        ("y ~ x + z", lambda formula, frame: rf.lm("y ~ g", frame).update(formula).coef),
        ("y ~ poly(x, k)", lambda formula, frame: rf.cv_grid(formula, frame, {"k": [1, 2]}, seed=1).table),
        ("y ~ x + z + g", lambda formula, frame: rf.regsubsets(formula, frame).coef(2)),
        ("~ ns(x, 3)", lambda formula, frame: FormulaRegressor(formula).fit(frame, frame.y).predict(frame)),
        ("~ ns(x, 3)", lambda formula, frame: FormulaTransformer(formula).fit_transform(frame)),
    ],
)
def test_formulaic_formula_is_accepted_in_place_of_text(text, compute_result, frame):
    assert_allclose(compute_result(formulaic.Formula(text), frame), compute_result(text, frame))
