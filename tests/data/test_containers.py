"""All supported containers give the same results at every entry point."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf

ENTRY_POINTS = {
    "lm": lambda frame: rf.lm("y ~ ns(u, 3) + incomplete + f + flag + I(age^6)", frame).predict(frame),
    "glm": lambda frame: rf.glm("flag ~ poly(age, 2) + f", frame, family="binomial").bands("age")["upr"],
    "gam": lambda frame: rf.gam("y ~ s(u, 3) + lo(age) + f", frame).fitted,
    "mgcv": lambda frame: rf.gam("y ~ s(age, k=5) + s(f, bs='re')", frame).fitted,
    "loess": lambda frame: rf.loess("y ~ incomplete", frame).predict(frame),
    "spline": lambda frame: rf.smooth_spline(frame["incomplete"], frame["y"], df=4).predict(frame["incomplete"]),
    "basis": lambda frame: np.asarray(rf.bs(frame["incomplete"], df=5)),
    "cv": lambda frame: rf.cv_glm(rf.lm("y ~ cut(age, 3) + incomplete + f", frame), K=4, seed=1).delta,
}


CONTAINERS = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "decimal": lambda frame: frame.assign(u=[Decimal(str(value)) for value in frame.u]),
    "int8": lambda frame: frame.astype({"age": "int8"}),
    "repeated index": lambda frame: frame.set_axis([0] * len(frame)),
    "dict": lambda frame: frame.to_dict("list"),
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "csv": lambda frame: pd.read_csv(io.StringIO(frame.to_csv())),
    "categorical": lambda frame: frame.assign(f=pd.Categorical(frame.f, ["unused", "high", "low", "mid"])),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_results_are_independent_of_container(data, entry, container):
    reference = data[["y", "u", "incomplete", "f", "flag", "age"]].astype({"f": str})
    assert_allclose(ENTRY_POINTS[entry](CONTAINERS[container](reference)), ENTRY_POINTS[entry](reference), rtol=1e-9)
