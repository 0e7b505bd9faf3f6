"""mgcv's tests that a penalized smooth is zero.

A smooth with an unpenalized part has the Wald statistic f' V_f^(r-) f of its fitted values f, with a pseudo-inverse of
fractional rank r (Wood 2013a). A fully penalized one is tested as a variance component.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from rformula_nl.inference.covariance import Covariance
from rformula_nl.inference.distributions import compute_f_tail, compute_weighted_chi_square_tail
from rformula_nl.inference.information_criteria import compute_reference_df
from rformula_nl.inference.tables import build_table
from rformula_nl.inference.variance_tests import VarianceComponentTest
from rformula_nl.linalg.dense import factor_psd_matrix, to_dense
from rformula_nl.linalg.split_matrix import compact_root
from rformula_nl.utils.arrays import EPSILON, Array


class SmoothTest(NamedTuple):
    reference_df: float
    chi_square: float
    p_value: float


def build_smooth_table(covariance: Covariance) -> pd.DataFrame:
    """Return mgcv's table of smooth terms."""
    model, tester = covariance.model, SmoothTester(covariance)
    pairs = zip(model.design.terms, model.design.term_block_indices, strict=True)
    blocks = {term.label: block for term, (block, *_) in pairs if term.is_penalized_smooth}
    df, statistics, p_values = np.reshape([tester.test_block(block) for block in blocks.values()], (-1, 3)).T
    columns = {"edf": model.solution.block_df[list(blocks.values())], "Ref.df": df}
    columns |= {"Chi.sq": statistics} if covariance.df == math.inf else {"F": statistics / df}
    return build_table(columns | {"p-value": p_values}, blocks)


class SmoothTester:
    """`gram` is X'WX (p, p), dense or sparse."""

    def __init__(self, covariance: Covariance) -> None:
        self.covariance, self.model, self.df = covariance, covariance.model, covariance.df
        self.gram, self.reference_df = self.model.solution.build_gram(), compute_reference_df(self.model.solution)

    def test_block(self, block_index: int) -> SmoothTest:
        columns = self.model.find_named_columns([block_index])
        if np.isin(columns, self.model.solution.penalized_indices).all():
            return SmoothTest(*VarianceComponentTest(self.covariance, self.gram, columns).run())
        return self._test_function(columns, min(self.reference_df[block_index], len(columns)))

    def _test_function(self, columns: Array, rank: float) -> SmoothTest:
        root = factor_psd_matrix(to_dense(self.gram[columns][:, columns])).T
        # An exact fit has no dispersion, so the model-based root is taken without it.
        unscaled = self.model.solution.covariance_root[columns]
        if not self.covariance.is_model_based:
            unscaled = self.covariance.root[columns] * self.model.dispersion**-0.5
        projected = root @ compact_root(unscaled)
        eigenvalues, eigenvectors = np.linalg.eigh(projected @ projected.T)
        order = np.flatnonzero(eigenvalues > eigenvalues[-1] * EPSILON**0.9)[::-1]
        components = eigenvectors.T @ root @ self.model.coefficients[columns]
        scores = components[order] / np.sqrt(eigenvalues[order] * self.model.dispersion)
        rank = min(rank, len(scores))
        count, fraction = int(rank), rank % 1
        if not count or fraction < 1e-9:
            count = max(count, 1)
            statistic = float(scores[:count] @ scores[:count])
            return SmoothTest(rank, statistic, float(compute_f_tail(statistic / count, count, self.df)))
        statistic = float(scores[:count] @ scores[:count] + fraction * scores[count] ** 2)
        # The sign of the cross term is that of two eigenvectors, which is arbitrary, so both signs are averaged.
        cross_term = math.sqrt(2 * fraction * (1 - fraction)) * scores[count - 1] * scores[count]
        last_weights = (1 + fraction + np.array([1, -1]) * math.sqrt(1 - fraction**2)) / 2
        weights = np.append(np.ones(count - 1), last_weights)
        p_values = [
            compute_weighted_chi_square_tail(statistic + sign * cross_term, weights, self.df) for sign in (1, -1)
        ]
        return SmoothTest(rank, statistic, sum(p_values) / 2)
