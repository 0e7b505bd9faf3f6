"""Number formatting against R's `format(values, trim = TRUE)`."""

import math

import pytest

from rformula_nl.rcompat.formatting import format_numbers


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 10, 100], ["1", "10", "100"]),
        ([1e5], ["1e+05"]),
        ([123456, 0.5], ["123456.0", "0.5"]),
        ([1e-10, 1], ["1e-10", "1e+00"]),
        ([math.pi, math.nan, math.inf], ["3.141593", "NA", "Inf"]),
    ],
)
def test_format_numbers_matches_r(values, expected):
    assert format_numbers(values) == expected
