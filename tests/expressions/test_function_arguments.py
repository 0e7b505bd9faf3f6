"""Arguments that formula functions accept and reject."""

import re

import numpy as np
import pytest

import rformula_nl as rf
from tests.expressions.evaluation import evaluate_expression


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("log(, 2)", "needs the argument x"),
        ("pmax(x, , 1)", "empty argument"),
        ("pmax(m, 0, na = TRUE)", "no argument 'na'"),
        ("poly(z, 2, r = TRUE)", "no argument 'r'"),
        ("ns(z, 2, b = c(0, 10))", "no argument 'b'"),
        ("mean(x, TRIM = 0.1)", "Did you mean 'trim'"),
        ("pnorm(x, l = TRUE)", "lower.tail, log.p"),
        ("mean(x, tr = 0.1, t = 0.2)", "twice"),
        ("median(x, z)", "na.rm must be a single"),
        ("pnorm(x, 0, 1, b)", "lower.tail must be a single"),
        ("var(m, TRUE)", "y has length 1"),
        ("rank(x, ties.method = 'random')", "ties.method must be one of"),
        ("sort(x, method = 'radix')", "no argument 'method'"),
        ("unique(z, 1)", "incomparables is not supported"),
        ("contr.sum(3, FALSE)", "contrasts = FALSE"),
        ("cbind(x, deparse.level = 0)", "deparse.level is not supported"),
        ("factor(m, exclude = 1)", "NA cannot be a level"),
        ("scale(x, scale = z)", "one value for each column"),
        ("ifelse(TRUE, x, z)", "test has length 1"),
        ("cbind(x, , z)", "empty"),
        ("c(f, 1)", "only with factors"),
        ("rev(cbind(x, z))", "2 columns"),
        ("levels(x)", "not a factor"),
        ("seq(1, NA)", "to must not be NA"),
        ("rep(1, -1)", "times must be finite and not negative"),
        ("interaction(1:2000, 1:2000)", "at most 1,000,000"),
    ],
)
def test_unsupported_argument_is_rejected(source, message):
    with pytest.raises((rf.DataError, rf.FormulaError), match=re.escape(message)):
        evaluate_expression(source)


def test_full_names_may_be_spelled_as_in_python():
    expected = evaluate_expression("ns(z, 2, Boundary.knots = c(0, 10))")
    assert np.array_equal(evaluate_expression("ns(z, 2, boundary_knots = [0, 10,])"), expected)


def test_ifelse_warns_that_it_uses_factor_codes():
    with pytest.warns(rf.ModelWarning, match="as.character"):
        assert evaluate_expression("ifelse(z > 0, g, 0)").tolist() == [1, 2, 1, 1, 2, 2, 1, 2]
