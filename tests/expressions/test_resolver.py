"""How the evaluator treats Python variables: as columns, constants or subscripts."""

from typing import TypeVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

DATA = pd.DataFrame({"x": np.arange(12.0), "y": np.cos(np.arange(12.0) ** 2)})
FOLDS = np.arange(12) % 3


@pytest.mark.parametrize(
    ("term", "equivalent"),
    [
        ("I(x %in% codes)", "I(x >= 6)"),
        ("I(x %in% other$code)", "I(x >= 6)"),
        ("I(x %in% 6:17)", "I(x >= 6)"),
        ("I(x %in% (codes + 1))", "I(x >= 7)"),
        ("np.isin(x, codes)", "I(x >= 6)"),
        ("I(x %in% np.abs(codes))", "I(x >= 6)"),
        ("I(x >= min(codes))", "I(x >= 6)"),
        ("cut(x, 6 * (codes - 7) - 0.5, labels = FALSE)", "I(x >= 6)"),
        ("as.numeric(factor(x, levels = 17 - codes))", "x"),
        (
            "ns(x, knots = quantile(codes, 0.1), Boundary.knots = c(0, 11))",
            "ns(x, knots = 7.1, Boundary.knots = c(0, 11))",
        ),
    ],
)
def test_constant_with_row_count_length_is_not_a_column(term, equivalent):
    codes = pd.Series(np.arange(6, 18), index=np.arange(6, 18))
    env = {"codes": codes if term == "I(x %in% codes)" else codes.to_numpy(), "other": codes.to_frame("code")}
    fit, expected = rf.lm(f"y ~ {term}", DATA, env=env | {"np": np}), rf.lm(f"y ~ {equivalent}", DATA)
    assert_allclose(rf.cv_glm(fit, folds=FOLDS).delta, rf.cv_glm(expected, folds=FOLDS).delta)
    assert_allclose(fit.predict(DATA[4:8]), expected.fitted[4:8])


@pytest.mark.parametrize("term", ["I(pmax(w, median(w)))", "I(pmax(x, mean(x * w)))", "I(x > mean(x[w > 0.3]))"])
def test_elementwise_operand_is_sliced_in_folds(term):
    w = np.sin(DATA.x) ** 2
    fit, expected = rf.lm(f"y ~ {term}", DATA, env={"w": w[::-1]}), rf.lm(f"y ~ {term}", DATA.assign(w=w))
    assert_allclose(rf.cv_glm(fit, folds=FOLDS).delta, rf.cv_glm(expected, folds=FOLDS).delta)


@pytest.mark.parametrize("subscript", ["index", "-index", "c(index)", "sort(index)", "items", "np.sort(index)"])
def test_python_array_subscript_is_rejected(subscript):
    env = {"y": DATA.y, "index": np.arange(1, 7), "items": [1, 2, 3], "np": np}
    with pytest.raises(rf.FormulaError, match=r"counts from 0.*subset="):
        rf.lm(f"y[{subscript}] ~ 1", env=env)


@pytest.mark.parametrize("subscript", ["index + 1", "1:6", "mask", "-(7:length(y))"])
def test_unambiguous_subscript_is_accepted(subscript):
    env = {"y": DATA.y.to_numpy(), "index": np.arange(6), "mask": np.arange(12) < 6}
    assert_allclose(rf.lm(f"y[{subscript}] ~ 1", env=env).coef, DATA.y[:6].mean())


@pytest.mark.parametrize(("env", "divisor"), [({"T": 12}, 12), ({"T": TypeVar("T")}, 1), ({"T": len}, 1), ({}, 1)])
def test_variable_named_t_overrides_the_constant(env, divisor):
    assert_allclose(rf.model_matrix("~ I(x / T)", DATA, env=env).iloc[:, 1], DATA.x / divisor)
