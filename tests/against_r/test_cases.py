"""Run each case in Python, and compare its quantities with R's recorded ones."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest

import rformula_nl as rf
from tests.against_r import extractors
from tests.against_r.cases import TOPICS, get_results_path, load_cases
from tests.against_r.comparison import describe_numeric_mismatch, normalize_text
from tests.datasets import load

R_RESULTS = {topic: json.loads(get_results_path(topic).read_text("utf-8")) for topic in TOPICS}
CASES = [pytest.param(topic, case, id=f"{topic}: {case.id}") for topic in TOPICS for case in load_cases(topic)]


def compute_quantities(case):
    """Run the case. The test configuration turns any `ModelWarning` that it does not declare into an error."""
    data = load(case.dataset)
    with pytest.warns(rf.ModelWarning, match=case.warning) if case.warning else contextlib.nullcontext():
        result = eval(case.python, {"rf": rf, "np": np, "pd": pd, "data": data})
        return getattr(extractors, f"extract_{case.kind}")(result, data)


@pytest.mark.parametrize(("topic", "case"), CASES)
def test_result_matches_r(topic, case):
    actual, mismatches = compute_quantities(case), {}
    for quantity, expected in R_RESULTS[topic][case.id].items():
        if quantity == "text":
            assert normalize_text(actual[quantity]).startswith(normalize_text(expected[0]))
        elif any(isinstance(item, str) for item in expected):
            assert list(map(str, actual[quantity])) == expected
        else:
            tolerance = case.tolerances.get(quantity, case.tolerances["*"])
            if mismatch := describe_numeric_mismatch(quantity, actual[quantity], expected, tolerance):
                mismatches[quantity] = mismatch
    assert not mismatches
