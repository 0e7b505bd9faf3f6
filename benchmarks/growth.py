"""Print how the time and the peak memory change between two fits that differ in one respect."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd

import rformula_nl as rf
from benchmarks.timing import PythonRunner, measure_median_times


def simulate_levels(row_count, level_count, *, has_rare_reference=False, predictor_count=1):
    random = np.random.default_rng(0)
    codes = random.integers(has_rare_reference, level_count, row_count)
    codes[0] = 0
    data = pd.DataFrame(random.random((row_count, predictor_count))).add_prefix("x")
    y = np.sin(6 * data.x0) + random.normal(size=level_count)[codes] + random.normal(size=row_count)
    return data.assign(g=pd.Categorical(codes), y=y)


def create_fit(formula, *sizes, **options):
    """Return a call that fits the model and computes its tests."""
    data = simulate_levels(*sizes, **options)
    if "s(" not in formula:
        return lambda: rf.lm(formula, data).summary()
    return lambda: str(rf.gam(formula, data, method="REML" if "bs =" in formula else None).summary())


def create_thirty_terms(arguments):
    return create_fit(
        "y ~ " + " + ".join(f"s(x{index}, {arguments})" for index in range(30)), 5000, 2, predictor_count=30
    )


RANDOM = "y ~ s(x0) + s(g, bs = 're')"
PAIRS = {
    "`y ~ g` on 500 levels and 120,000 rows; a reference level of one row": (
        partial(create_fit, "y ~ g", 120_000, 500),
        partial(create_fit, "y ~ g", 120_000, 500, has_rare_reference=True),
    ),
    "A random effect of 300 levels with 20 rows each; 3,000 levels": (
        partial(create_fit, RANDOM, 6000, 300),
        partial(create_fit, RANDOM, 60_000, 3000),
    ),
    "The same with 5,000 levels; 50,000 levels on a million rows": (
        partial(create_fit, RANDOM, 100_000, 5000),
        partial(create_fit, RANDOM, 1_000_000, 50_000),
    ),
    "Thirty `s(x, bs = 'cr')` on 5,000 rows; thirty `s(x, 4)`": (
        partial(create_thirty_terms, "bs = 'cr'"),
        partial(create_thirty_terms, "4"),
    ),
}


def measure_peak_memory(run):
    """Return the peak of the bytes that `run` allocates."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    warnings.simplefilter("ignore")
    print("| First fit; second fit | Times | Ratio | Peak memory |\n| --- | --- | --- | --- |")
    for name, factories in PAIRS.items():
        fits = [create() for create in factories]
        first, second = measure_median_times(dict(enumerate(map(PythonRunner, fits)))).values()
        peaks = "; ".join(f"{measure_peak_memory(fit) / 1e6:.0f} MB" for fit in fits)
        print(f"| {name} | {first:.3g} s; {second:.3g} s | {second / first:.1f} | {peaks} |", flush=True)


if __name__ == "__main__":
    main()
