"""Limits on the vectors that a formula constructs."""

import numpy as np
import pytest

import rformula_nl as rf
from tests.expressions.evaluation import evaluate_expression


@pytest.mark.parametrize(
    "source",
    [
        "1:1e8",
        "seq(0, 1, 1e-9)",
        "seq(0, 1, length.out = 1e7)",
        "seq_len(Inf)",
        "rep(1:2, 1e300)",
        "rep(1:2, each = 1e9)",
        "rep(1:2, c(1, 1e9))",
        "rep(1, length.out = 1e9)",
        "c(1:1e6, 1:1e6)",
        "cbind(1:1e6, 1, 2)",
        "factor(1:1e6)",
        "factor(x, levels = 1:1e6)",
        " + ".join(["sum(1:1e6)"] * 11),
        " + ".join(["contr.sum(1000)"] * 11),
    ],
)
def test_oversized_vector_raises(source):
    with pytest.raises(rf.DataError, match="limit"):
        evaluate_expression(source)


def test_vector_limit_scales_with_row_count():
    matrix = rf.model_matrix("~ 0 + I(rep(1:2, each = 6e5) * mean(c(x, x)))", {"x": np.ones(1_200_000)})
    assert matrix.to_numpy().sum() == 1_800_000
