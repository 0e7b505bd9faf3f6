"""Conversion of text, float32, large integers, categories and frames."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

DOSES = np.float32([0.1, 0.2, 0.3, 0.4])
BASE = 1234567890123456000
IDENTIFIERS = [BASE, BASE + 1, BASE + 2] * 2


def evaluate_term(term, data, **env):
    return rf.model_matrix(f"~ {term}", data, env=env).iloc[:, 1].tolist()


@pytest.mark.parametrize("term", ["as.numeric(s)", "log(as.numeric(as.character(s)))"])
def test_unparsable_text_warns_once(term):
    with pytest.warns(rf.ModelWarning, match="could not be parsed") as records:
        evaluate_term(term, {"s": ["1", "2", "?"]})
    assert len(records) == 1


def test_as_numeric_parses_text_and_warns_of_na():
    with pytest.warns(rf.ModelWarning) as record:
        assert evaluate_term("as.numeric(s)", {"s": ["1,221", "20", "$3", "1e2", "b"]}) == [20, 100]
    assert "'1,221'" in str(record[0].message)
    assert evaluate_term("as.numeric(s)", {"s": pd.Categorical(["20", "10"])}) == [2, 1]


@pytest.mark.parametrize(
    "column",
    [DOSES, pd.Series(DOSES, dtype="Float32"), pl.Series(DOSES), pa.array(DOSES), list(DOSES), DOSES.astype("f2")],
)
@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(x == 0.2)", [0, 1, 0, 0]),
        ("I(0.2 >= x)", [1, 1, 0, 0]),
        ("I(-x < -0.2)", [0, 0, 1, 1]),
        ("I(x %in% c(0.1, 0.3))", [1, 0, 1, 0]),
        ("cut(x, c(0.1, 0.2, 0.4), include.lowest = TRUE)", [0, 0, 1, 1]),
        ("I(factor(x) == '0.3')", [0, 0, 1, 0]),
        ("as.numeric(factor(x, levels = c(0.4, 0.3, 0.2, 0.1)))", [4, 3, 2, 1]),
    ],
)
def test_low_precision_column_compares_in_its_precision(column, term, expected):
    assert evaluate_term(term, {"x": column}) == expected


@pytest.mark.parametrize("term", ["factor(x)", "I(x <= 0.2)", "cut(x, c(0, 0.2, 1))"])
@pytest.mark.parametrize("order", [1, -1])
def test_new_data_may_have_another_precision(term, order):
    training, new = [DOSES, np.array([0.1, 0.2, 0.3, 0.4])][::order]
    fit = rf.lm(f"y ~ {term}", {"x": np.tile(training, 2), "y": np.arange(8.0) ** 2})
    assert_allclose(fit.predict({"x": new}), fit.fitted[:4])


@pytest.mark.parametrize(
    "column",
    [
        np.array([*IDENTIFIERS, BASE], dtype=np.uint64),
        [*IDENTIFIERS, None],
        pd.array([*IDENTIFIERS, None], dtype="Int64"),
        pa.array([*IDENTIFIERS, None]),
        pl.Series([*IDENTIFIERS, None]),
        pl.Series([*IDENTIFIERS, None], dtype=pl.Int128),
    ],
)
def test_large_identifiers_stay_distinct(column):
    data = {"id": column, "y": [1.0, 2, 4, 2, 3, 5, 1.5]}
    fit = pickle.loads(pickle.dumps(rf.lm("y ~ factor(id)", data)))
    assert fit.coef.index[1:].tolist() == [f"factor(id){BASE + 1}", f"factor(id){BASE + 2}"]
    assert_allclose(fit.predict({"id": [BASE + 2]}), 4.5)
    assert fit.bands()["id"].tolist() == IDENTIFIERS[:3]
    with pytest.raises(rf.DataError, match="not seen"):
        fit.predict({"id": [BASE + 3]})
    for condition in ("id == key", "id %in% c(key, 5)", f"id == '{BASE + 1}'", "id %% 2 == 1"):
        assert rf.lm("y ~ 1", data, subset=condition, env={"key": BASE + 1}).fitted.index.tolist() == [1, 4]


@pytest.mark.parametrize("convert", [np.array, pd.Categorical, lambda values: np.array(values, dtype=float)])
def test_round_numbers_match_in_either_spelling(convert):
    data = {"g": convert([5, 100000, 200000] * 2), "y": np.arange(6.0)}
    for condition in ("g == 100000", "g == '100000'", "g %in% 1e5", "factor(g, levels = c(5, 1e5)) != 5"):
        assert rf.lm("y ~ 1", data, subset=condition).nobs == 2
    fit = rf.lm("y ~ factor(g)", data)
    assert_allclose([fit.predict({"g": [100000]}), fit.predict({"g": [1e5]})], 2.5)


@pytest.mark.parametrize(
    ("column", "label"),
    [
        (pd.Categorical([5, 100000]), "100000"),
        (pd.Categorical(np.float32([0.1, 0.2])), "0.2"),
        (pd.Categorical(pd.to_datetime(["2020-01-01", "2020-01-02"])), "2020-01-02"),
        (pa.DictionaryArray.from_arrays(pa.array([0, 1]), pa.array([8, 4])), "4"),
        (pl.Series(["lo", "hi"], dtype=pl.Enum(["lo", "hi"])), "hi"),
    ],
)
def test_category_labels(column, label):
    assert rf.model_matrix("~ x", {"x": column}).columns[1] == f"x{label}"


def test_enum_compares_in_level_order_in_new_data():
    data = pl.DataFrame({"x": pl.Series(["hi", "lo", "mid"], dtype=pl.Enum(["lo", "mid", "hi"])), "y": [3.0, 1, 5]})
    fit = rf.lm("y ~ I(x > 'lo')", data)
    assert_allclose(fit.predict({"x": ["hi", "lo"]}), [4, 1])
    with pytest.raises(rf.DataError, match="not seen"):
        fit.predict({"x": ["none"]})


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("term", ["X", "poly(X, degree = 2)", "scale(X)"])
def test_frame_as_matrix_is_matched_by_column_name(data, convert, term):
    fit = rf.lm(f"y ~ {term}", data, env={"X": convert(data[["u", "v"]])})
    for new in ({"X": convert(data[["v", "u"]])}, {"X": data[["u", "v"]].to_numpy()}, data):
        assert_allclose(fit.predict(new), fit.fitted)
    with pytest.raises(rf.DataError, match="expected 'u', 'v'"):
        fit.predict({"X": data[["u", "w"]]})


def test_selected_columns_of_a_frame_are_a_matrix(data):
    fit = rf.lm("y ~ other[, c('v', 'u')]", data, env={"other": data})
    assert_allclose(fit.predict(data[["u", "v"]]), rf.lm("y ~ u + v", data).fitted)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.DataFrame({"t": pd.date_range("2020-01-01", periods=2, freq="h")}), "timestamps"),
        (np.array([1, 2], dtype="m8[M]"), "length in days varies"),
        ([pd.Timestamp("2020-01-01"), "unknown"], "mixes dates"),
    ],
)
def test_column_without_a_fixed_unit_raises(column, message):
    with pytest.raises(rf.DataError, match=message):
        rf.model_matrix("~ x", {"x": column})


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (f"I(id == {BASE + 1})", [0, 1, 0]),
        (f"I(-id < -{BASE + 1})", [0, 0, 1]),
        (f"I(id %in% c({BASE}, {BASE + 2}))", [1, 0, 1]),
        (f"I(id - {BASE})", [0, 1, 2]),
        ("I(id == max(id))", [0, 0, 1]),
        (f"as.numeric(factor(id, levels = c({BASE + 2}, {BASE + 1}, {BASE})))", [3, 2, 1]),
    ],
)
def test_large_integer_literals_are_exact(term, expected):
    assert evaluate_term(term, {"id": IDENTIFIERS[:3]}) == expected


def test_text_levels_sort_as_in_an_english_locale():
    labels = ["_x", "1", "a", "A", "\u00e9", "f", "Z"]
    assert rf.model_matrix("~ 0 + I(k)", {"k": labels[::-1]}).columns.tolist() == [f"I(k){label}" for label in labels]
