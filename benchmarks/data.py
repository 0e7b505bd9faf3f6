"""The data that the workloads run on."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import expit

import rformula_nl as rf


@lru_cache(maxsize=1)
def load_data(source: str | int, seed: int = 0) -> pd.DataFrame:
    """Return the packaged data set named `source`, or `source` simulated rows."""
    if isinstance(source, str):
        return rf.load_dataset(source)
    data, random = simulate_base_data(source, seed), np.random.default_rng(2 * seed + 1)
    data["group"] = _sample_factor(random, 300, source)
    data["text"] = pd.Series(_sample_factor(random, 8, source)).astype(str)
    data["age"], data["exposure"] = random.integers(18, 80, source), random.uniform(0.5, 3, source)
    data["count"] = random.poisson(data.exposure * np.exp(0.5 * np.sin(6 * data.x1)))
    data["incomplete"] = np.where(random.random(source) < 0.05, np.nan, random.normal(size=source))
    data["overdispersed"], data["amount"] = (data["count"] * data.exposure**2).round(), data["count"] * data.exposure
    data["share"], data["heavy"] = expit(data.y), data.y + np.log(data.x3) ** 3 / 3
    return pd.concat([data, pd.DataFrame(random.normal(size=(source, 30))).add_prefix("v")], axis=1)


def simulate_base_data(row_count: int, seed: int = 0) -> pd.DataFrame:
    """Simulate uniform, normal and gamma predictors, a factor of 20 levels, and two responses."""
    random = np.random.default_rng(2 * seed)
    data = pd.DataFrame(
        {"x1": random.random(row_count), "x2": random.normal(size=row_count), "x3": random.gamma(2, size=row_count)}
    )
    data["g"] = _sample_factor(random, 20, row_count)
    signal = np.sin(6 * data.x1) + 0.5 * np.cos(2 * data.x2) + np.exp(-data.x3) + 0.05 * data.g.cat.codes - 0.7
    return data.assign(
        y=signal + random.normal(size=row_count), event=(random.random(row_count) < expit(signal)).astype(float)
    )


def _sample_factor(random: np.random.Generator, level_count: int, row_count: int) -> pd.Categorical:
    return pd.Categorical.from_codes(
        random.integers(level_count, size=row_count), [f"l{j:03}" for j in range(level_count)]
    )
