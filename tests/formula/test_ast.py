"""Deparsing of syntax trees."""

import pytest

from rformula_nl.formula.parser import parse_expression


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("I(x*100000)", "I(x * 1e+05)"),
        ("I(x**2L)", "I(x^2)"),
        ("f(a=.5,'b')", 'f(a = 0.5, "b")'),
        ("`my var` / x %% 2", "`my var`/x%%2"),
        ("d[,1]+d[['a']]", 'd[, 1] + d[["a"]]'),
        ("bs(x, knots=[1, 2], intercept=True)", "bs(x, knots = c(1, 2), intercept = TRUE)"),
        ("y \u223c x\u02c62 \u2212 \u201ca\u201d", 'y ~ x^2 - "a"'),
    ],
)
def test_deparsed_text_matches_r(source, expected):
    assert parse_expression(source).text == expected


@pytest.mark.parametrize("source", ["C(f, , 1)", "f(a, )", "f(, a)", "f(a = , b)", "f(, )", "f()", "f(g(a, ))"])
def test_empty_arguments_deparse_as_in_r(source):
    assert parse_expression(source.replace(" ", "")).text == source


def test_large_integer_literals_keep_every_digit():
    assert parse_expression("id==1234567890123456001").text == "id == 1234567890123456001"
