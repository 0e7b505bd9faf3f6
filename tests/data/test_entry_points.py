"""Invalid, mutated and temporal data at every entry point."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

FITS = {
    "lm": lambda frame: rf.lm("y ~ ns(u, 3)", frame),
    "glm": lambda frame: rf.glm("y ~ poly(u, 2)", frame),
    "s": lambda frame: rf.gam("y ~ s(u, 3)", frame),
    "lo": lambda frame: rf.gam("y ~ lo(u)", frame),
    "tp": lambda frame: rf.gam("y ~ s(u, k=12)", frame, method="REML"),
    "ps": lambda frame: rf.gam("y ~ s(u, bs='ps')", frame),
    "loess": lambda frame: rf.loess("y ~ u", frame),
    "spline": lambda frame: rf.smooth_spline(frame["u"], frame["y"], df=5),
}


INVALID_DATA = {
    "no rows": (lambda frame: frame.iloc[:0], "[Nn]o .*rows"),
    "one row": (lambda frame: frame.iloc[:1], "constant|distinct"),
    "constant": (lambda frame: frame.assign(u=1.0), "constant|distinct"),
    "all missing": (lambda frame: frame.assign(y=np.nan), "No .*rows"),
    "infinite x": (lambda frame: frame.assign(u=[np.inf, *frame.u[1:]]), "infinite"),
    "infinite y": (lambda frame: frame.assign(y=[-np.inf, *frame.y[1:]]), "y is infinite"),
    "NA string": (lambda frame: frame.assign(u=["n/a", *map(str, frame.u[1:])]), "'n/a'"),
    "decimal commas": (lambda frame: frame.assign(y=[str(value).replace(".", ",") for value in frame.y]), "decimal="),
}


@pytest.mark.parametrize("defect", INVALID_DATA)
@pytest.mark.parametrize("fit", FITS)
def test_invalid_data_raise_with_cause(data, fit, defect):
    corrupt_data, message = INVALID_DATA[defect]
    with pytest.raises(rf.DataError, match=message):
        FITS[fit](corrupt_data(data))


@pytest.mark.parametrize("fit", FITS)
def test_fit_pickles_and_ignores_data_mutation(data, fit):
    model, expected = FITS[fit](data), FITS[fit](data.copy())
    data.loc[:, ["u", "y"]] = 0.0
    returned = model.fitted
    returned.iloc[:] = 0.0
    for candidate in (model, pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(candidate.bands(), expected.bands())
        pd.testing.assert_series_equal(candidate.fitted, expected.fitted)
    with pytest.raises(AttributeError):
        model.fitted = None


@pytest.mark.parametrize("fit", FITS)
def test_dates_are_converted_to_days(data, fit):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(data.age, "D")
    date_fit, numeric_fit = FITS[fit](data.assign(u=days.astype("datetime64[s]"))), FITS[fit](data.assign(u=data.age))
    assert_allclose(date_fit.fitted, numeric_fit.fitted, atol=1e-7)
    assert date_fit.bands(n=2)["u"].tolist() == [days.min(), days.max()]
    with pytest.raises(rf.DataError, match="dates"):
        date_fit.bands(at=[30])
