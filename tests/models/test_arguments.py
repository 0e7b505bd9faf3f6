"""Column names as arguments, rows as new data, and the caller's scalars."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf


@pytest.mark.parametrize("argument", ["offset", "weights"])
@pytest.mark.parametrize("name", ["log(skew)", "log exposure", "it's", "a`b\\c", "NA", "2"])
def test_column_name_is_never_parsed(data, argument, name):
    extended = data.assign(**{name: data.w})
    expected, fit = (rf.lm("y ~ u", extended, **{argument: value}) for value in ("w", name))
    assert_allclose(fit.predict(extended), expected.fitted)
    assert_allclose(rf.lm("y ~ u", extended).update(**{argument: name}).coef, expected.coef)
    assert_allclose(rf.cv_glm(fit, 4, seed=1).delta, rf.cv_glm(expected, 4, seed=1).delta)
    assert f"{argument} = `" in str(fit)
    with pytest.raises(rf.FormulaError, match="no column"):
        fit.update(data=data)


def test_update_does_not_reread_a_variable_that_matches_a_keyword(data):
    df = 3
    fit = rf.lm("y ~ ns(u, df)", data)
    df = 6
    assert len(fit.update("~ . + ns(v, df = 2)").coef) == 1 + 3 + 2
    assert len(fit.update("~ . + ns(v, df)").coef) == 1 + 2 * df


@pytest.mark.parametrize("formula", ["y ~ u", "y ~ ns(u, 3) + f + flag + factor(size)"])
@pytest.mark.parametrize("has_text_index", [False, True])
def test_row_series_is_one_row_of_new_data(data, formula, has_text_index):
    labelled = data.rename(index="row {}".format) if has_text_index else data
    fit = rf.lm(formula, labelled)
    assert fit.predict(labelled.iloc[1]).to_dict() == pytest.approx(fit.fitted.iloc[[1]].to_dict())
    search = rf.regsubsets("y ~ u + v", labelled)
    assert_allclose(search.predict(labelled.iloc[1], 2), search.predict(labelled.iloc[[1]], 2))


def test_summary_prints_the_scalars_of_the_caller(data):
    env = {"k": np.int64(3), "c": {"limit": 0.25, "unused": 9}, "level": "<b>", "flip": True, "z": data.v, "other": 1}
    summary = rf.lm("y ~ ns(u, k) + I(flip & z > c$limit)", data, subset="f != level", env=env).summary()
    assert str(summary).endswith('from the caller: k = 3, flip = TRUE, c$limit = 0.25, level = "<b>"')
    assert "level = &quot;&lt;b&gt;&quot;" in summary._repr_html_()
    assert "caller" not in str(rf.lm("y ~ u", data).summary())
