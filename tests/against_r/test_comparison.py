"""The comparison detects the errors that a norm-wise one would miss."""

import numpy as np
import pytest

from tests.against_r.comparison import describe_numeric_mismatch


@pytest.mark.parametrize(
    ("quantity", "actual", "expected"),
    [
        ("coefficients", [1000, 1.00001e-2], [1000, 1e-2]),
        ("coefficients", [1, 2], [1, None]),
        ("coefficients", [1, np.nan], [1, 2]),
        ("coefficients", [1], [1, 1]),
        ("p_values", [0.5, 1.01e-200], [0.5, 1e-200]),
        ("Pr(>F)", [0.5, 0], [0.5, 1e-200]),
    ],
)
def test_describe_numeric_mismatch_reports_one_wrong_element(quantity, actual, expected):
    assert describe_numeric_mismatch(quantity, actual, expected, 1e-6)


def test_describe_numeric_mismatch_accepts_rounding_error_at_zero():
    assert describe_numeric_mismatch("coefficients", [1, 1e-15, np.nan], [1, 0, None], 1e-8) is None
