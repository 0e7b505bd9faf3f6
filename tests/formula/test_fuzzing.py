"""Any text either parses and fits, or raises one of the package's errors."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rformula_nl as rf
from rformula_nl.formula.parser import parse_expression
from tests.datasets import load

pytestmark = pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")


OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "<", "==", "&", "|"]


FUNCTIONS = (
    "I log ns bs poly cut s lo te c factor scale ifelse quantile cbind seq rep C offset mean interaction".split()
)


expressions = st.recursive(
    st.sampled_from(
        [
            "u",
            "v",
            "f",
            "o",
            "flag",
            "incomplete",
            "`a b`",
            "0",
            "1",
            "3",
            "2.5",
            "1e5",
            "T",
            "NA",
            "NULL",
            "Inf",
            "'low'",
            ".",
        ]
    ),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds(
            lambda template, text: template.format(text), st.sampled_from(["({})", "-{}", "!{}", "u[{}]"]), inner
        ),
        st.builds(
            lambda name, first, rest: f"{name}({', '.join([first, *map(''.join, rest)])})",
            st.sampled_from(FUNCTIONS),
            inner,
            st.lists(
                st.tuples(st.sampled_from(["", "", "df=", "k=", "degree=", "knots=", "by=", "labels="]), inner),
                max_size=2,
            ),
        ),
    ),
    max_leaves=6,
)


@pytest.mark.slow
@settings(max_examples=500)
@given(expressions | st.text(max_size=30) | st.text("ab.01e ()[],=~+-^%`'\"\\$:", max_size=12))
def test_parse_expression_round_trips_or_raises_formula_error(text):
    with contextlib.suppress(rf.FormulaError):
        tree = parse_expression(text)
        try:
            reparsed = parse_expression(tree.text)
        except rf.FormulaError as error:
            pytest.fail(f"{tree.text!r} does not parse: {error}")
        assert reparsed.text == tree.text
        assert [type(node) for node in reparsed.walk()] == [type(node) for node in tree.walk()]


@pytest.mark.slow
@settings(max_examples=500)
@given(expressions)
def test_lm_fits_any_formula_or_raises_package_error(text):
    data = load().iloc[:60].rename(columns={"skew": "a b"})[["y", "u", "v", "f", "o", "flag", "incomplete", "a b"]]
    try:
        model = rf.lm(f"y ~ {text}", data, env={})
    except (rf.FormulaError, rf.DataError):
        return
    assert np.isfinite(model.fitted).all()
    assert "Call" in str(model.summary())
