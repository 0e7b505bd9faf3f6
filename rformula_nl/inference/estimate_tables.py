"""The columns that all tables of estimates share, and the cells into which factors divide them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rformula_nl.data.values import Value
from rformula_nl.exceptions import DataError
from rformula_nl.families.links import IDENTITY, Link
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.distributions import compute_two_sided_p_value
from rformula_nl.inference.linear_functions import LinearEstimates
from rformula_nl.inference.reference_grid import ReferenceGrid
from rformula_nl.linalg.dense import compute_norms
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.messages import format_list

ESTIMATE_COLUMNS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
MAX_ESTIMATE_COUNT = 100_000


def create_estimates(estimates: Array, root: Array, df: float) -> LinearEstimates:
    """`root` (k, r) is the gradient of `estimates` (k,) times the covariance root."""
    return LinearEstimates(estimates, compute_norms(root, axis=1), df, lambda: root)


def compute_estimate_columns(linear: LinearEstimates, band: BandOptions, link: Link = IDENTITY) -> dict[str, Array]:
    """With a link, the test is on its scale, and the rest are transformed to the response's."""
    interval, statistics = band.compute_interval(linear, link), linear.estimates / linear.standard_errors
    values = interval["fit"], interval["se_fit"], statistics, compute_two_sided_p_value(statistics, linear.df)
    return dict(zip(ESTIMATE_COLUMNS, (*values, interval["lwr"], interval["upr"]), strict=True))


def build_estimate_frame(labels: Sequence[tuple[str, Any]], columns: Mapping[str, Array]) -> pd.DataFrame:
    """A variable that is named as an earlier or a numeric column gets backticks."""
    table: dict[str, Any] = {}
    for name, values in labels:
        table[f"`{name}`" if name in table or name in columns else name] = values
    return pd.DataFrame({**table, **columns})


def read_variable_names(grid: ReferenceGrid, names: Sequence[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise DataError(f"Each variable can be named once, but these were given: {format_list(names)}.")
    return [grid.resolve_variable(name) for name in names]


def cross_levels(levels: Mapping[str, Value]) -> dict[str, Array]:
    """Return the index into each of `levels` for all their combinations. The first varies fastest."""
    sizes = [len(values) for values in levels.values()]
    if (count := math.prod(sizes)) > MAX_ESTIMATE_COUNT:
        raise DataError(f"{format_list(levels)} have {count:,} combinations; the limit is {MAX_ESTIMATE_COUNT:,}.")
    return dict(zip(levels, np.indices(sizes[::-1]).reshape(len(sizes), count)[::-1], strict=True))
