"""Errors and warnings from resampling loops."""

import itertools

import pytest

import rformula_nl as rf


def test_annotate_exceptions_names_the_fold_or_replicate(data):
    with pytest.raises(rf.DataError, match=r"fold 1 of 2.*'rare'"):
        rf.cv_glm(rf.lm("y ~ k", data.assign(k=["rare", *data.g[1:]])), folds=data.index % 2)
    calls = itertools.count(-3)
    with pytest.raises(ZeroDivisionError) as captured:
        rf.boot(data, lambda *_: 1 / next(calls), 9)
    assert captured.value.__notes__ == ["Raised in replicate 3 of 9."]


def test_summarize_warnings_emits_one_warning_per_loop(data):
    with pytest.warns(rf.ModelWarning) as captured:
        rf.boot(data, lambda data, rows: rf.lm("y ~ u^2" if rows[0] else "y ~ u", data, subset=rows).coef, 5, seed=1)
    assert [str(warning.message)[:19] for warning in captured] == ["In replicate 1 of 5"]
