"""Dates, timestamps, time differences and times of day, at each entry point."""

import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import rformula_nl as rf

HOURS = np.arange(96)
NAIVE_TIMES = pd.date_range("2022-05-01", periods=96, freq="h")
TOKYO_TIMES = NAIVE_TIMES.tz_localize("Asia/Tokyo")
Y = np.sin(HOURS / 9) + np.cos(HOURS**2) / 9
CONTAINERS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "arrow dtypes": lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "dict": lambda frame: frame.to_dict("list"),
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
}
FITS = {
    "lm": lambda data: rf.lm("y ~ ns(t, 3)", data),
    "gam": lambda data: rf.gam("y ~ s(t, 4)", data),
    "loess": lambda data: rf.loess("y ~ t", data),
    "smooth_spline": lambda data: rf.smooth_spline(data["t"], data["y"], df=5),
}


def evaluate_term(term, **columns):
    return rf.model_matrix(f"~ {term}", columns, env={}).iloc[:, 1].to_numpy()


@pytest.mark.parametrize("container", CONTAINERS)
def test_zoned_timestamps_are_seconds_and_compare_in_their_zone(container):
    data = CONTAINERS[container](pd.DataFrame({"t": TOKYO_TIMES, "y": Y}))
    assert rf.model_matrix("~ t", data)["t"].tolist() == [time.timestamp() for time in TOKYO_TIMES]
    assert rf.lm("y ~ 1", data, subset="t < '2022-05-01 10:00'").nobs == 10
    assert rf.lm("y ~ 1", data, subset="t < '2022-05-01T10:00Z'").nobs == 19


@pytest.mark.parametrize("fit", FITS)
def test_unit_is_fixed_at_fit(fit):
    model = FITS[fit](pd.DataFrame({"t": NAIVE_TIMES, "y": Y}))
    for restored in (model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_allclose(restored.bands(at=NAIVE_TIMES[::24])["fit"], model.fitted.iloc[::24], atol=1e-8)
    daily = FITS[fit](pd.DataFrame({"t": pd.date_range("2022-05-01", periods=96), "y": Y}))
    numeric = FITS[fit](pd.DataFrame({"t": HOURS, "y": Y}))
    assert_allclose(daily.bands(at=NAIVE_TIMES)["fit"], numeric.bands(at=HOURS / 24)["fit"], atol=1e-6)


@pytest.mark.parametrize("fit", FITS)
def test_new_timestamps_convert_between_zones_but_not_from_naive(fit):
    model = FITS[fit](pd.DataFrame({"t": TOKYO_TIMES, "y": Y}))
    band = model.bands(at=TOKYO_TIMES.tz_convert("Europe/Paris"))
    assert_allclose(band["fit"], model.fitted, atol=1e-8)
    assert band["t"].astype(str).tolist() == TOKYO_TIMES.astype(str).tolist()
    with pytest.raises(rf.DataError, match="time zone"):
        model.bands(at=NAIVE_TIMES)
    ax = model.plot(ax=Figure().subplots())
    assert ax.get_lines()[0].get_xdata()[0] == np.datetime64("2022-04-30T15:00")
    assert str(ax.xaxis.get_units()) == "Asia/Tokyo"


@pytest.mark.parametrize("term", ["I(a - b)", "I(a > b)", "I(a %in% b)", "pmin(a, b)", "difftime(a, b)", "mixed"])
def test_naive_and_zoned_values_do_not_mix(term):
    with pytest.raises(rf.DataError, match="time zone"):
        evaluate_term(term, a=TOKYO_TIMES, b=NAIVE_TIMES, mixed=[*TOKYO_TIMES[:48], *NAIVE_TIMES[48:]])


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(t - min(t))", HOURS / 24),
        ("I(t - day)", HOURS % 24 / 24),
        ("as.numeric(t - day, units = 'hours')", HOURS % 24),
        ("difftime(t, '2022-05-01', units = 'mins')", 60 * HOURS),
        ("I(day + clock == t)", np.ones(96)),
        ("I(t - elapsed == min(day))", np.ones(96)),
        ("I(elapsed / as.difftime(2, units = 'hours'))", HOURS / 2),
        ("I(t > day)", HOURS % 24 > 0),
        ("clock", HOURS % 24 * 3600),
        ("I(clock >= '12:00')", HOURS % 24 >= 12),
        ("I(ifelse(t > day, t, day) == t)", np.ones(96)),
        (
            "as.numeric(factor(day, levels = c('2022-05-04', '2022-05-03', '2022-05-02', '2022-05-01')))",
            4 - HOURS // 24,
        ),
    ],
)
def test_temporal_arithmetic(term, expected):
    columns = {"t": NAIVE_TIMES, "day": NAIVE_TIMES.date, "clock": NAIVE_TIMES.time}
    assert_allclose(evaluate_term(term, **columns, elapsed=NAIVE_TIMES - NAIVE_TIMES[0]), expected, rtol=1e-14)


@pytest.mark.parametrize("knot", ["2022-05-03", datetime.date(2022, 5, 3), pd.Timestamp("2022-05-03")])
def test_knots_and_breaks_are_converted_to_the_variable_unit(knot):
    expected = np.asarray(rf.ns(HOURS, knots=48))
    basis = rf.ns(NAIVE_TIMES, knots=knot)
    assert_allclose(basis.predict(NAIVE_TIMES[::24]), expected[::24], atol=1e-9)
    assert_allclose(rf.model_matrix("~ 0 + ns(t, knots = knot)", {"t": NAIVE_TIMES}), expected, atol=1e-9)
    breaks = [pd.Timestamp("2022-05-01"), pd.Timestamp(knot), pd.Timestamp("2022-06-01")]
    assert rf.cut(NAIVE_TIMES, breaks).value_counts().to_dict() == {"2022-05-01": 48, "2022-05-03": 48}


@pytest.mark.parametrize("term", ["cut(t, 'day')", "factor(as.Date(t, tz = 'Asia/Tokyo'))"])
def test_calendar_terms_cross_validate_and_plot(term):
    data, folds = {"t": TOKYO_TIMES, "y": Y, "day": HOURS // 24}, HOURS % 5
    fit, expected = rf.lm(f"y ~ {term}", data), rf.lm("y ~ factor(day)", data)
    assert_allclose(rf.cv_glm(fit, folds=folds).delta, rf.cv_glm(expected, folds=folds).delta)
    assert_allclose(fit.bands(n=96)["fit"], expected.fitted)


def test_user_function_result_keeps_its_unit():
    fit = rf.lm("y ~ parse(t)", {"t": NAIVE_TIMES.astype(str)[1:], "y": Y[1:]}, env={"parse": pd.to_datetime})
    assert_allclose(fit.predict({"t": ["2022-05-02 00:00:00"]}), fit.fitted.iloc[23])


@pytest.mark.parametrize(
    "text_format",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%b %d, %Y",
        "%d-%b-%y",
        "%A %d %B %Y",
        "%Y-%m-%dT%H:%M:%S+01:00",
        "%H:%M",
        "%I:%M %p",
        "%Y-%m",
        "%b %Y",
    ],
)
def test_date_text_is_a_factor_only_on_request(text_format):
    data = {"t": pd.date_range("2020-01-01", periods=16, freq="745h").strftime(text_format)}
    with pytest.raises(rf.DataError, match=r"dates or times.*factor\(t\)"):
        rf.model_matrix("~ t", data)
    assert rf.model_matrix("~ factor(t)", data).shape == (16, 16)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("cut(t, 'sec')", "intervals"),
        ("cut(t, 'fortnight')", "breaks must be one of"),
        ("cut(t, '0 days')", "invalid"),
        ("cut(as.numeric(t), 1:20000)", "at most 10,000"),
        ("I(t > '01/05/2022')", "format"),
        ("I(t + t)", "cannot be added"),
        ("as.numeric(t, units = 'hours')", "time difference"),
        ("as.POSIXct(t, tz = 'Nowhere')", "not a time zone"),
    ],
)
def test_invalid_temporal_expression_raises(term, message):
    with pytest.raises(rf.DataError, match=message):
        evaluate_term(term, t=NAIVE_TIMES)


@pytest.mark.parametrize(
    ("condition", "count"),
    [("t != '2020-02-01'", 399), ("t < '2020-02-01'", 31), ("t %in% c('2020-1-5', '2020-1-9')", 2)],
)
def test_dates_compare_with_text(data, condition, count):
    assert rf.lm("y ~ 1", data.assign(t=pd.date_range("2020-01-01", periods=400)), subset=condition).nobs == count
