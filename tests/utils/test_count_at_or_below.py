"""Both branches of `count_at_or_below`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rformula_nl.utils import arrays


@pytest.mark.parametrize("edge_count", [0, 1, 127, 128, 300])
@pytest.mark.parametrize("value_count", [255, 256])
def test_count_at_or_below_matches_binary_search(edge_count, value_count):
    random = np.random.default_rng(edge_count)
    edges = np.sort(random.lognormal(size=edge_count).round(1))
    values = random.choice(np.r_[edges, -np.inf, np.inf, -0.0, 1e300], value_count)
    values[:2] = np.nan, np.inf
    assert_array_equal(arrays.count_at_or_below(edges, values), np.searchsorted(edges, values, side="right"))


@pytest.mark.parametrize("seed", range(5))
def test_search_by_cell_matches_binary_search(seed):
    random = np.random.default_rng(seed)
    edges = np.sort(np.round(random.lognormal(sigma=seed, size=500), 3))
    special = [np.nan, np.inf, -np.inf, -1e300, 1e300]
    x = np.r_[edges, np.nextafter(edges, 0), random.lognormal(sigma=seed + 1, size=5000), special]
    assert (arrays.count_at_or_below(edges, x) == np.searchsorted(edges, x, side="right")).all()
