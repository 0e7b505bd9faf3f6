"""The benchmarks stay in step with the API. Nothing is timed here."""

import numpy as np
import pytest

from benchmarks.data import load_data
from benchmarks.timing import PythonRunner
from benchmarks.workloads import SUITES, load_workloads

WORKLOADS = {(workload.timed.python, workload.setup.python): workload for workload in load_workloads(SUITES)}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")
@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=lambda workload: workload.name)
def test_workload_returns_finite_number(workload):
    data = load_data(workload.data if isinstance(workload.data, str) else 2000)
    assert np.isfinite(PythonRunner.from_workload(workload, data).run())
