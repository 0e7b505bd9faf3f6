"""Print a Markdown table of the times of rformula_nl, R and the Python peers that are installed."""

import argparse
import shutil
import sys
import warnings
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import matplotlib as mpl

from benchmarks.data import load_data
from benchmarks.timing import PythonRunner, RRunner, measure_median_times
from benchmarks.workloads import SUITES, load_workloads

PACKAGE = "rformula_nl"


def format_duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def measure_workload(workload, seed):
    """Return a row of the table, and whether the result matches R's."""
    data = load_data(workload.data, seed)
    runners = {PACKAGE: PythonRunner.from_workload(workload, data)}
    for module, run in workload.peers:
        if find_spec(name := module.partition(".")[0]):
            import_module(module)
            runners[name] = PythonRunner(partial(run, data))
    with ExitStack() as stack:
        if workload.timed.r and shutil.which("Rscript"):
            runners["R"] = stack.enter_context(RRunner.from_workload(workload, data))
        times = measure_median_times(runners)
    seconds, actual, expected = times.pop(PACKAGE), runners[PACKAGE].value, runners.get("R", runners[PACKAGE]).value
    is_match = workload.tolerance is None or abs(actual - expected) <= workload.tolerance * abs(expected)
    ratio = min(times.values(), default=float("nan")) / seconds
    target = f"{workload.target:g}{' (missed)' if ratio < workload.target else ''}"
    cells = [
        workload.name,
        workload.data if isinstance(workload.data, str) else f"{workload.data:,}",
        format_duration(seconds),
        ", ".join(f"{name} {format_duration(times[name])}" for name in sorted(times, key=times.get)),
        f"{ratio:.1f}",
        target if is_match else f"{target} MISMATCH: {actual}; expected {expected}",
    ]
    return f"| {' | '.join(cells)} |", is_match


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default, all but the long ones")
    parser.add_argument("-k", default="", help="run only workloads whose name or size contains this text")
    parser.add_argument("--seed", type=int, default=0, help="selects the sample of the simulated data")
    arguments = parser.parse_args()
    if unknown_suites := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suites {sorted(unknown_suites)}; expected any of {SUITES}")
    warnings.simplefilter("ignore")
    mpl.use("Agg")
    print(f"| Workload | Data | {PACKAGE} | Peers | Ratio | Target |\n| --- | --- | --- | --- | --- | --- |")
    matches = []
    for workload in load_workloads(arguments.suites):
        if arguments.k in f"{workload.name} {workload.data}":
            row, is_match = measure_workload(workload, arguments.seed)
            print(row, flush=True)
            matches.append(is_match)
    sys.exit(not all(matches))


main()
