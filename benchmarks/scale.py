"""Print the time and the peak memory beyond the data at one and ten million rows, and the cost of importing."""

import statistics
import subprocess
import sys
import warnings
from functools import partial

import rformula_nl as rf
from benchmarks.data import simulate_base_data
from benchmarks.growth import measure_peak_memory
from benchmarks.timing import PythonRunner, measure_median_times
from benchmarks.workloads.core import CUBIC_SMOOTHS, SPLINES

FITS = {
    "lm of three bases and a factor": lambda data: rf.lm(f"y ~ {SPLINES}", data).summary(),
    "the same, logistic": lambda data: rf.glm(f"event ~ {SPLINES}", data, family="binomial").summary(),
    "three s(x, 5) and a factor": lambda data: rf.gam("y ~ s(x1, 5) + s(x2, 5) + s(x3, 5) + g", data).summary(),
    "three smooths by REML": lambda data: rf.gam(f"y ~ {CUBIC_SMOOTHS}", data, method="REML").summary(),
}
IMPORT_TIMER = """
import formulaic, pandas, scipy.linalg, time
start = time.perf_counter()
import rformula_nl
print(time.perf_counter() - start)
"""


def main():
    warnings.simplefilter("ignore")
    small, large = simulate_base_data(10**6), simulate_base_data(10**7)
    print("| Fit | 1,000,000 rows | 10,000,000 rows | Ratio | Peak memory |\n| --- | --- | --- | --- | --- |")
    for name, fit in FITS.items():
        small_time, large_time = measure_median_times(
            {len(data): PythonRunner(lambda data=data, fit=fit: fit(data).sigma) for data in (small, large)}
        ).values()
        peak = measure_peak_memory(partial(fit, large))
        times = f"{small_time:.2f} s | {large_time:.1f} s | {large_time / small_time:.1f}"
        print(f"| {name} | {times} | {peak / 1e9:.2f} GB |", flush=True)
    seconds = statistics.median(float(subprocess.check_output([sys.executable, "-c", IMPORT_TIMER])) for _ in range(5))
    print(f"\nImporting adds {seconds:.2f} s to pandas, scipy.linalg and formulaic.")


if __name__ == "__main__":
    main()
