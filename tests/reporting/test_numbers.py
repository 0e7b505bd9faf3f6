"""Table columns against R's `format.pval` and `zapsmall`."""

import numpy as np
import pytest

from rformula_nl.reporting.numbers import format_p_values, round_negligible


@pytest.mark.parametrize(
    ("values", "digits", "expected"),
    [
        ([0.5, 0.012345, 1e-6, 1e-20], 3, ["0.5000", "0.0123", "1e-06", "<2e-16"]),
        ([1e-20], 4, ["< 2.2e-16"]),
        ([0.5, 1e-20], 3, ["0.5", "<2e-16"]),
    ],
)
def test_format_p_values_matches_r(values, digits, expected):
    assert format_p_values(np.array(values), digits) == expected


def test_round_negligible_matches_r():
    assert round_negligible(np.array([1234.5678, 1e-9, 0.26]), 5) == [1234.57, 0, 0.26]
