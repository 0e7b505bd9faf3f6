"""The weighted, centred columns of one least-squares problem, and the passes over their rows that restore accuracy."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.linalg.dense import compute_qr_r_factor
from rformula_nl.linalg.factorization import PartitionedFactorization, Refinement, undo_centring
from rformula_nl.linalg.gram import accumulate_combination_products
from rformula_nl.linalg.refinement import refine_factor
from rformula_nl.linalg.streaming_qr import merge_r_factors, partition_r_factor
from rformula_nl.solvers.parameterization import Parameterization
from rformula_nl.utils.arrays import Array

# A sum of squares that is at least this fraction of the squares of its terms is accurate without a pass over the rows.
MIN_CANCELLATION_RATIO = 1e-3


@dataclass(frozen=True, eq=False)
class WeightedColumns:
    """`raw_gram` is the Gram matrix of [`matrix`, `response`] less `raw_centres`, under `weights` (n,).

    If `is_centred`, the first column is the intercept.
    """

    matrix: BlockMatrix
    weights: Array | None
    response: Array
    parameterization: Parameterization
    raw_centres: Array
    raw_gram: Any
    is_centred: bool

    @property
    def other_indices(self) -> Array:
        return self.parameterization.other_indices

    @property
    def weight_sum(self) -> float:
        return len(self.response) if self.weights is None else float(self.weights.sum())

    @property
    def centres(self) -> Array:
        """The centres (p + 1,) of the model's columns and the response."""
        return self.parameterization.from_raw(self.raw_centres)

    def undo_centring(self, factorization: PartitionedFactorization) -> PartitionedFactorization:
        if self.is_centred:
            undo_centring(factorization, self.centres, self.other_indices)
        return factorization

    def bind_refinement(self, indices: Array) -> Refinement:
        """Return `refine_factor` for the Gram matrix of the columns `indices`."""
        return partial(refine_factor, compute_products=partial(self.compute_products, indices))

    def compute_products(self, indices: Array, combinations: Array) -> Array:
        """Return the products of the columns `indices` (r,) with their `combinations` (r, k)."""
        coefficients = np.zeros((self.parameterization.column_count, combinations.shape[1]))
        coefficients[indices] = combinations
        raw = self.parameterization.to_raw(coefficients)
        if (products := self._compute_products_from_gram(raw)) is None:
            products = accumulate_combination_products(self.matrix, self.weights, self.raw_centres, raw)
        return self.parameterization.from_raw(products)[indices]

    def _compute_products_from_gram(self, raw: Array) -> Array | None:
        """The intercept less all B-splines but one is that B-spline, whose products `raw_gram` holds exactly."""
        pairs = zip(self.parameterization.blocks, self.parameterization.raw_column_slices, strict=True)
        if not self.is_centred or not (slices := [columns for block, columns in pairs if block.sums_to_one]):
            return None
        null_vectors, scales = np.zeros((len(raw), len(slices))), np.sqrt(np.abs(self.raw_gram.diagonal()[:-1, None]))
        for index, columns in enumerate(slices):
            null_vectors[0, index], null_vectors[columns, index] = -1.0, 1.0
        raw = raw - null_vectors @ np.linalg.lstsq(scales * null_vectors, scales * raw, rcond=None)[0]
        products, squared_norms = self.raw_gram[:-1, :-1] @ raw, np.square(scales * raw).sum(axis=0)
        return products if ((raw * products).sum(axis=0) > MIN_CANCELLATION_RATIO * squared_norms).all() else None

    def factorize_rows(self) -> PartitionedFactorization:
        """Factorize by a streaming QR factorization."""
        parameterization, unpenalized_indices = self.parameterization, self.parameterization.unpenalized_indices
        order = np.concatenate([unpenalized_indices, self.other_indices])

        def factorize_block(rows: slice) -> Array:
            raw = np.vstack([self.matrix.build_dense_block(rows).T, self.response[rows]]) - self.raw_centres[:, None]
            columns = parameterization.from_raw(raw)[order]
            return compute_qr_r_factor((columns if self.weights is None else columns * np.sqrt(self.weights[rows])).T)

        r_factor = merge_r_factors(self.matrix.map_blocks(factorize_block))
        centres = self.centres[unpenalized_indices]
        factorization = partition_r_factor(
            r_factor, unpenalized_indices, centres, is_centred=bool(self.raw_centres.any())
        )
        if not (np.isfinite(factorization.r11).all() and np.isfinite(np.asarray(factorization.schur_complement)).all()):
            raise DataError("The sums of squares of the columns overflow float64. Rescale the largest variables.")
        return factorization
