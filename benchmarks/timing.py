"""Time several implementations in interleaved rounds, so that changes in machine load affect all equally."""

import io
import json
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import rformula_nl as rf

ROUND_COUNT, ROUND_SECONDS, BUDGET_SECONDS = 7, 0.1, 3


def measure_median_times(runners):
    """Return the median time of each runner. A runner takes a minimum duration, and returns its run times."""
    times = {name: runner(0) for name, runner in runners.items()}
    # The first run is a warm-up, unless it alone exceeds the time budget.
    times |= {name: [] for name, (first,) in times.items() if first < BUDGET_SECONDS}
    for _ in range(ROUND_COUNT):
        for name, runner in runners.items():
            if sum(times[name]) < BUDGET_SECONDS:
                times[name] += runner(ROUND_SECONDS)
    return {name: statistics.median(samples) for name, samples in times.items()}


class PythonRunner:
    """Calls a function repeatedly for a minimum duration, and stores its last result in `value`."""

    def __init__(self, run):
        self.run = run

    @classmethod
    def from_workload(cls, workload, data):
        names = {"rf": rf, "io": io, "data": data}
        exec(workload.setup.python, names)
        code = compile(f"({workload.timed.python},)[-1]", "<workload>", "eval")
        return cls(lambda: eval(code, names))

    def __call__(self, seconds):
        times = []
        while not times or sum(times) < seconds:
            start = time.perf_counter()
            self.value = self.run()
            times.append(time.perf_counter() - start)
        return times


class RRunner:
    """Runs a workload repeatedly in a persistent R process, and stores its last result in `value`."""

    def __init__(self, process):
        self.process = process

    def __call__(self, seconds):
        print(seconds, file=self.process.stdin, flush=True)
        self.value, *times = map(float, self.process.stdout.readline().split())
        return times

    @classmethod
    @contextmanager
    def from_workload(cls, workload, data):
        code, levels = workload.timed.r, {}
        package = re.search(r"(gam|mgcv)::", code)
        with tempfile.TemporaryDirectory() as directory:
            text = f"{code} {workload.setup.r}"
            for name in (name for name in data.columns if "~ ." in text or name in re.findall(r"\w+", text)):
                column = data[name] if pd.api.types.is_numeric_dtype(data[name]) else data[name].astype("category")
                levels[name] = list(column.cat.categories) if column.dtype == "category" else []
                np.asarray(column.cat.codes if levels[name] else column, dtype=float).tofile(Path(directory, name))
            Path(directory, "levels.json").write_text(json.dumps(levels))
            library = f"library({package[1]})" if package else ""
            Path(directory, "workload.R").write_text(f"{library}\n{workload.setup.r}\nrun <- function() {{{code}}}\n")
            command, pipe = ["Rscript", Path(__file__).with_name("r_worker.R")], subprocess.PIPE
            with subprocess.Popen(command, cwd=directory, stdin=pipe, stdout=pipe, text=True) as process:
                yield cls(process)
