"""Tail probabilities, against scipy.stats."""

import numpy as np
import pytest
from scipy import stats

from rformula_nl.inference.distributions import compute_weighted_chi_square_tail


@pytest.mark.parametrize("statistic", [0.01, 1, 7, 40, 400])
@pytest.mark.parametrize(("count", "df"), [(1, np.inf), (6, np.inf), (150, np.inf), (1, 3), (5, 40), (9, 1e6)])
def test_weighted_chi_square_tail_matches_scipy_for_equal_weights(statistic, count, df):
    expected = stats.chi2.sf(statistic, count) if df == np.inf else stats.f.sf(statistic / count, count, df)
    assert compute_weighted_chi_square_tail(2 * statistic, np.full(count, 2.0), df) == pytest.approx(
        expected, rel=1e-6, abs=0
    )
