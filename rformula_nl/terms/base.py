"""Design-matrix structure.

A `Term` is a sequence of `ColumnBlock`s; each block is the row-wise Kronecker product of its marginal bases.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
from scipy import sparse

from rformula_nl.bases.coding import IndicatorBasis
from rformula_nl.bases.protocol import BlockEvaluator
from rformula_nl.linalg.block_matrix import BlockMatrix, JoinedEvaluator, RowBlockFactory, Rows
from rformula_nl.linalg.dense import compute_kronecker_product
from rformula_nl.linalg.row_block import RowBlock
from rformula_nl.solvers.parameterization import ParameterizationFactory
from rformula_nl.utils.arrays import Array

MAX_DENSE_TRANSFORM_CELLS = 40_000
# From this many levels, the smooths of a ``by`` factor are evaluated once for all.
MIN_JOINED_LEVELS = 3


class MarginalBasis(NamedTuple):
    """A basis, and the indices of the design's inputs that are its variables."""

    basis: BlockEvaluator
    input_indices: tuple[int, ...]


class TrainingArrays(list[Array]):
    """The inputs on the training rows, and the raw `columns` (k, n) of the margins whose constructors computed them."""

    def __init__(self, arrays: Iterable[Array] = ()) -> None:
        super().__init__(arrays)
        self.columns: dict[MarginalBasis, Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self),)


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """All products of the columns of `margins`; without margins, the intercept.

    The nonlinear part of ``s(x, df)`` or ``lo()`` is a block without `names`, whose coefficients are not reported.
    """

    margins: tuple[MarginalBasis, ...]
    factory: ParameterizationFactory
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Term:
    """A term's label, its blocks, and the labels of the formula's `variables` that it multiplies."""

    label: str
    blocks: tuple[ColumnBlock, ...]
    variables: frozenset[str]

    # Whether it has no smoother, so that a Wald test of its coefficients is exact.
    is_parametric: ClassVar[bool] = False
    # Whether it is a linear part and a nonlinear part of fixed smoothness, as in R's gam package.
    has_linear_part: ClassVar[bool] = False
    # Whether it is one of mgcv's smooths, which are tested as a whole and left out of the coefficient table.
    is_penalized_smooth: ClassVar[bool] = False
    is_random_effect: ClassVar[bool] = False

    @property
    def input_indices(self) -> list[int]:
        indices = (index for block in self.blocks for margin in block.margins for index in margin.input_indices)
        return list(dict.fromkeys(indices))

    def remove_numeric_by(self) -> "Term":
        """Return the term without its numeric ``by`` multiplier, if it has one."""
        return self


def evaluate_margins(margins: Sequence[MarginalBasis], arrays: Sequence[Array], rows: Rows) -> RowBlock:
    """Return the raw columns of a block at `rows` of the design's input `arrays`."""
    if not margins:
        return RowBlock.from_dense(np.ones((1, rows.stop - rows.start if isinstance(rows, slice) else len(rows))))
    known = arrays.columns if isinstance(arrays, TrainingArrays) else {}
    blocks = [
        RowBlock.from_dense(known[margin][:, rows])
        if margin in known
        else margin.basis.evaluate_block(*[arrays[index][rows] for index in margin.input_indices])
        for margin in margins
    ]
    return functools.reduce(RowBlock.compute_row_kronecker, blocks)


def build_block_matrix(
    blocks: Sequence[Sequence[MarginalBasis]], arrays: Sequence[Array], row_count: int
) -> BlockMatrix:
    """Return the raw columns of `blocks`, each given by its margins."""
    evaluators: list[RowBlockFactory] = []
    for _, group in itertools.groupby(blocks, _get_level_run_key):
        run = list(group)
        parts = [functools.partial(evaluate_margins, margins, arrays) for margins in run]
        if len(run) < MIN_JOINED_LEVELS:
            evaluators += parts
            continue
        *shared, (_, indices) = run[0]
        indicator = IndicatorBasis.join([cast(IndicatorBasis, margins[-1].basis) for margins in run])
        evaluate = functools.partial(evaluate_margins, [*shared, MarginalBasis(indicator, indices)], arrays)
        evaluators.append(JoinedEvaluator(evaluate, tuple(parts)))
    return BlockMatrix(row_count, evaluators)


def _get_level_run_key(margins: Sequence[MarginalBasis]) -> object:
    """Return a key that is equal for the blocks of one smooth with a ``by`` factor, which differ only in the level."""
    if len(margins) > 1 and isinstance(basis := margins[-1].basis, IndicatorBasis) and len(basis.names) == 1:
        return [id(margin.basis) for margin in margins[:-1]], [margin.input_indices for margin in margins]
    return object()


def build_product_transform(margins: Sequence[MarginalBasis]) -> Any:
    """Return the Kronecker product of the margins' transforms, or None if all are the identity."""
    transforms = [margin.basis.transform for margin in margins]
    if len(margins) == 1 or all(transform is None for transform in transforms):
        return transforms[0]
    widths = [len(margin.basis.names) for margin in margins]
    is_sparse = math.prod(widths) ** 2 > MAX_DENSE_TRANSFORM_CELLS
    build_identity = sparse.eye_array if is_sparse else np.eye
    factors = [
        build_identity(width) if matrix is None else matrix for matrix, width in zip(transforms, widths, strict=True)
    ]
    if is_sparse:
        return sparse.csr_array(compute_kronecker_product(factors, sparse.kron))
    return compute_kronecker_product(factors)
