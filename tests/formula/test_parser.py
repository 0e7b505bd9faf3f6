"""Messages and source locations of formula errors."""

import pytest

import rformula_nl as rf


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ ns(u, df=4", "never closed"),
        ("y ~ u +", "Unexpected end"),
        ("y u", "operator missing"),
        ("y ~ u ~ v", "exactly one ~"),
        ("~ u", "needs a response"),
        ("y ~ hours", "Did you mean 'hour'"),
        ("y ~ nss(u)", "Did you mean 'ns'"),
        ("y ~ ns(u, dff=4)", "Did you mean 'df'"),
        ("y ~ u + (1 | f)", "bs='re'"),
        ("y ~ s(u, 4):f", "interaction"),
        ("y ~ log(s(u))", "term of its own"),
        ("y ~ s(u, 4, k=5)", "two s"),
        ("y ~ lo(u, 0.5)", "span = 0.5"),
        ("y ~ lo(u) + s(v, k=5)", "cannot be combined with"),
        ("y ~ 2 * u", "constant is not a term"),
        ("y ~ I(0 < u < 1)", "do not chain"),
        ("y ~ I(open('x'))", "no function 'open'"),
        ("y ~ " + "(" * 500 + "u" + ")" * 500, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_formula_raises_with_cause(data, formula, message):
    with pytest.raises(rf.FormulaError, match=message):
        rf.lm(formula, data, env={})


def test_error_underlines_source_span(data):
    with pytest.raises(rf.FormulaError) as error_info:
        rf.lm("y ~ u + oops", data)
    *_, text, underline = str(error_info.value).splitlines()
    assert text[underline.index("^") :][: underline.count("^")] == "oops"
