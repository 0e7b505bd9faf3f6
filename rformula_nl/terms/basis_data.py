"""The rows from which a smooth's basis is built. As in mgcv, smooths with the same ``id`` pool theirs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rformula_nl.linalg.block_matrix import BlockMatrix
from rformula_nl.linalg.streaming_qr import merge_r_factors
from rformula_nl.terms.base import MarginalBasis, build_block_matrix
from rformula_nl.terms.inputs import BasisInputRegistry
from rformula_nl.utils.arrays import Array


class BasisData(NamedTuple):
    """Each of `index_maps` maps the smooth's input indices to those of one pooled smooth, itself included."""

    registry: BasisInputRegistry
    index_maps: Sequence[Mapping[int, int]]

    def get_variable(self, index: int) -> Array:
        arrays = [self.registry.arrays[index_map[index]] for index_map in self.index_maps]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def map_margins(self, margins: Sequence[MarginalBasis]) -> tuple[tuple[MarginalBasis, ...], ...]:
        """Return `margins` on the variables of each pooled smooth."""
        return tuple(
            tuple(MarginalBasis(basis, tuple(index_map[index] for index in indices)) for basis, indices in margins)
            for index_map in self.index_maps
        )

    def compute_raw_means(self, margins: Sequence[MarginalBasis]) -> Array:
        weights = np.full(self.registry.row_count, 1 / (self.registry.row_count * len(self.index_maps)))
        return np.sum([matrix.multiply_transposed(weights) for matrix in self._build_matrices(margins)], axis=0)

    def compute_r_factor(self, margins: Sequence[MarginalBasis], transform: Array) -> Array:
        """Return R (k, k) such that R'R is the mean cross product of the raw columns times `transform`."""
        r_factor = merge_r_factors(matrix.compute_r_factor(transform) for matrix in self._build_matrices(margins))
        return r_factor / np.sqrt(self.registry.row_count * len(self.index_maps))

    def _build_matrices(self, margins: Sequence[MarginalBasis]) -> list[BlockMatrix]:
        arrays, row_count = self.registry.arrays, self.registry.row_count
        return [build_block_matrix([mapped], arrays, row_count) for mapped in self.map_margins(margins)]
