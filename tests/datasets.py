"""Data for the tests. The simulated set comes from R's generator, so it is the same everywhere."""

from functools import cache

import numpy as np
import pandas as pd

import rformula_nl as rf


@cache
def simulate_data():
    row_count, random = 400, rf.RRandom(2024)

    def sample_factor(levels, **options):
        return pd.Categorical(random.sample(levels, row_count, replace=True), levels, **options)

    data = pd.DataFrame(
        {"u": random.runif(row_count), "v": random.rnorm(row_count), "skew": np.exp(random.rnorm(row_count))}
    )
    data["age"] = random.sample(45, row_count, replace=True) + 20
    data["hour"] = random.runif(row_count, 0, 24)
    data["f"], data["g"] = sample_factor(["low", "mid", "high"]), sample_factor(["no", "yes"])
    data["o"], data["site"] = (
        sample_factor(["S", "M", "L", "XL"], ordered=True),
        sample_factor([f"s{j:02}" for j in range(14)]),
    )
    data["flag"] = random.runif(row_count) < 0.4
    data["w"], data["size"] = random.runif(row_count, 0.5, 3), random.sample(8, row_count, replace=True) + 2
    signal = np.sin(5 * data.u) + 0.3 * data.v**2 + 0.4 * data.f.cat.codes + 0.5 * np.cos(data.hour * np.pi / 12)
    signal += random.rnorm(14, sd=0.4)[data.site.cat.codes]
    data["y"] = signal + random.rnorm(row_count, sd=0.6)
    probability = 1 / (1 + np.exp(0.8 - signal.to_numpy()))
    data["event"] = (random.runif(row_count) < probability).astype(int)
    data["hits"] = (
        (random.runif(9 * row_count).reshape(9, row_count) < probability)
        & (np.arange(9)[:, None] < data["size"].to_numpy())
    ).sum(0)
    data["count"] = (random.runif(60 * row_count).reshape(60, row_count) < np.exp(0.4 * signal.to_numpy()) / 25).sum(0)
    data["cost"] = np.exp(0.3 * signal) * -np.log(random.runif(5 * row_count).reshape(5, row_count)).mean(0)
    data["incomplete"] = np.where(random.runif(row_count) < 0.1, np.nan, random.rnorm(row_count))
    data["w0"] = np.where(random.runif(row_count) < 0.1, 0, data.w)
    return data.round(6)


def load(name="simulated"):
    return simulate_data().copy() if name == "simulated" else rf.load_dataset(name)
