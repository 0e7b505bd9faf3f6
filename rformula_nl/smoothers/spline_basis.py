"""The basis and the penalty of R's smoothing spline, on a variable scaled to [0, 1].

In the Demmler-Reinsch basis the penalty, the integral of f''(x)^2, is the identity on its range space, and the Gram
matrix is diag(d). The trace of the smoother is then 2 + sum(d / (d + lambda)).

Reference: Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, section 5.4.
"""

import math
import sys
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from rformula_nl.bases.bsplines import BSplines, build_curvature_mass_matrix
from rformula_nl.bases.state import (
    State,
    read_array,
    read_increasing_array,
    read_integer,
    read_positive_number,
)
from rformula_nl.exceptions import DataError
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.utils.arrays import Array, compute_sorted_quantiles, mark_run_starts

# R's penalty integral has this where the mathematics has a third. It moves fits in the third digit.
_R_THIRD = 0.333
_KNOT_SCHEDULE = np.array([50, 200, 800, 3200]), np.log2([50, 100, 140, 200])


def mark_tie_starts(sorted_values: Array) -> Array:
    """Mark the first of each run of sorted values that R treats as one."""
    quartiles = compute_sorted_quantiles(sorted_values, np.array([0.25, 0.75]))
    tolerance = 1e-6 * (quartiles[1] - quartiles[0] or 1e-3 * (sorted_values[-1] - sorted_values[0]) or 1.0)
    return mark_run_starts(np.rint((sorted_values - sorted_values.mean()) / tolerance))


def compute_default_knot_count(distinct_count: int) -> int:
    if distinct_count < 50:
        return distinct_count
    if distinct_count >= 3200:
        return int(200 + (distinct_count - 3200) ** 0.2)
    return int(2 ** np.interp(distinct_count, *_KNOT_SCHEDULE))


class SplineBasis:
    """Cubic B-splines on `count` of the sorted distinct `values`, at evenly spaced ranks."""

    def __init__(self, values: Array, count: int) -> None:
        if len(values) < 4:
            raise DataError(f"A smoothing spline needs at least 4 distinct values of x, but there are {len(values)}.")
        self.low, self.range = values[0], values[-1] - values[0]
        ranks = np.append(1 + np.arange(count - 1) * ((len(values) - 1) / (count - 1)), len(values))
        self.breaks = (values[ranks.astype(np.intp) - 1] - self.low) / self.range
        self.splines = BSplines.from_clamped_knots(self.breaks[1:-1], self.breaks, linear_tails=True)
        self.max_df = min(len(values), count + 2)

    def get_state(self) -> State:
        return {"low": float(self.low), "range": float(self.range), "breaks": self.breaks, "max_df": self.max_df}

    @classmethod
    def from_state(cls, state: State) -> Self:
        basis = cls.__new__(cls)
        basis.low, basis.range = float(read_array(state, "low")), read_positive_number(state, "range")
        basis.breaks = read_increasing_array(state, "breaks", range(4, sys.maxsize))
        basis.max_df = read_integer(state, "max_df", 4, len(basis.breaks) + 2)
        basis.splines = BSplines.from_clamped_knots(basis.breaks[1:-1], basis.breaks, linear_tails=True)
        return basis

    def evaluate_block(self, x: Array, derivative: int = 0) -> RowBlock:
        unit = (x - self.low) / self.range
        # The last knot belongs to the cubic before it, not to the linear tail.
        block = self.splines.evaluate_block(np.where(unit == 1, 1 - 2**-53, unit) if derivative else unit, derivative)
        return block._replace(values=block.values / self.range**derivative) if derivative else block

    def compute_spar_unit(self, gram_diagonal: Array) -> float:
        """Return the ratio r in lambda = r * 256^(3 spar - 1)."""
        spacings = np.diff(self.breaks)
        at_start = self.splines.evaluate_block(self.breaks[:-1], 2)
        change = self.splines.evaluate_block(self.breaks[:-1], 3).values * spacings
        integrals = at_start.values * (at_start.values + change) + _R_THIRD * change**2
        penalty_diagonal = at_start._replace(values=integrals).multiply_transposed(spacings)
        return float(gram_diagonal[2:-3].sum() / penalty_diagonal[2:-3].sum())

    @cached_property
    def _range_space_basis(self) -> Array:
        """The (splines, knots) twice-integrated linear B-splines, transformed to an identity penalty."""
        root = lapack.dpotrf(build_curvature_mass_matrix(self.breaks, _R_THIRD))[0]
        return self.splines.integrate_twice(lapack.dtrtri(root)[0])

    def split_linear_part(self, gram: Array) -> tuple[Array, Array]:
        """Return bases of the penalty's null space, (p, 2), and range space, (p, p - 2), orthogonal under `gram`."""
        null_basis = self.splines.build_linear_coefficients()
        constant = gram @ null_basis[:, 0]
        null_basis[:, 1] -= (constant @ null_basis[:, 1]) / constant.sum()
        weighted = gram @ null_basis
        squared_norms = np.einsum("ij,ij->j", null_basis, weighted)
        return null_basis / np.sqrt(squared_norms), self._range_space_basis - null_basis @ (
            weighted.T @ self._range_space_basis / squared_norms[:, None]
        )

    def compute_spectrum(self, gram: Array, range_basis: Array) -> tuple[Array, Array]:
        """Rotate `range_basis` to the Demmler-Reinsch basis, and return it with the eigenvalues of its Gram matrix.

        Singular values resolve twice the range of magnitudes that eigenvalues do, which skewed data need.
        """
        scale = np.sqrt(gram.diagonal()) + 1e-150
        root, pivots, rank, _ = lapack.dpstrf(gram / scale / scale[:, None], tol=1e-13)
        _, singular_values, rotation = np.linalg.svd(np.triu(root[:rank]) @ (scale[:, None] * range_basis)[pivots - 1])
        eigenvalues = np.zeros(len(rotation))
        effective_rank = min(rank - 2, self.max_df - 2)
        eigenvalues[:effective_rank] = singular_values[:effective_rank] ** 2
        return range_basis @ rotation.T, eigenvalues


def convert_spar_to_lambda(spar: float, unit: float) -> float:
    return unit * 256 ** (3 * spar - 1)


def find_lambda_for_df(eigenvalues: Array, df: float) -> float:
    """Solve sum(d / (d + lambda)) = df, by Newton steps on log lambda that stay within a bracket.

    `scipy.optimize.brentq` is slower, and importing it takes far longer than a fit of ``s(x, df)``.
    """
    eigenvalues = -np.sort(-eigenvalues[eigenvalues > 0])
    if df > len(eigenvalues) + 1e-9:
        raise DataError(f"df is too large: the maximum trace for these data is {len(eigenvalues) + 2}. Lower df.")
    df = min(max(df, 1e-9), len(eigenvalues) - 1e-7)
    low, high = math.log(eigenvalues[-1]) - 25, math.log(eigenvalues[0]) + 25
    log_lambda = math.log(eigenvalues[int(df)])
    for _ in range(100):
        shrinkage = eigenvalues / (eigenvalues + math.exp(log_lambda))
        if abs(df_error := shrinkage.sum() - df) < 1e-10:
            break
        low, high = (log_lambda, high) if df_error > 0 else (low, log_lambda)
        log_lambda += df_error / (shrinkage @ (1 - shrinkage) + 1e-300)
        log_lambda = log_lambda if low < log_lambda < high else (low + high) / 2
    return math.exp(log_lambda)
