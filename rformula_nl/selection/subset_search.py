"""Forward, backward and exhaustive searches for the subset of each size with the least residual sum of squares.

Each search takes `columns`, of shape (m, p + 1): any matrix with the Gram matrix of [X, y], scaled to unit column
norms. It returns the column indices of one subset for each size from 1 to `max_size`. The searches use orthogonal
projections, since forming the Gram matrix would square the condition number.

Adding a column x reduces the RSS by (x'y)^2 / x'x, after which x is projected out of y and the other columns.
Deletion is the same operation on the dual basis, the rows w of R^-1 where X = QR. With z = Q'y, the coefficient of a
column is w'z, and deleting it increases the RSS by (w'z)^2 / w'w. An array of `duals` has z as its last row.

Reference: Furnival and Wilson (1974), Regressions by leaps and bounds.
"""

from typing import NamedTuple

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.linalg.dense import compute_qr_r_factor
from rformula_nl.linalg.factorization import ALIASING_TOLERANCE, invert_triangular
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.parallel import split_range

# A subset is a bit mask in an int64, and the worst-case time doubles with each column.
_MAX_EXHAUSTIVE_COLUMNS = 50
# The total number of array elements that a search may process: about 30 seconds.
_MAX_PROCESSED_ELEMENTS = 6e9
# Array elements per batch of nodes: enough to amortize NumPy's call overhead, and small enough for the CPU cache.
_BATCH_ELEMENTS = 100_000
# Makes R invertible, while the RSS changes by less than its rounding error.
_RIDGE_SCALE = 1e-10


def _project_out(vectors: Array, direction: Array) -> Array:
    """Remove the component along `direction`, of shape (..., m), from each row of `vectors`, of shape (..., k, m)."""
    unit_vector = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
    return vectors - (vectors @ unit_vector[..., None]) * unit_vector[..., None, :]


def _compute_squared_norms(vectors: Array) -> Array:
    return np.einsum("...j,...j->...", vectors, vectors)


def _compute_rss_changes(vectors: Array) -> Array:
    """Return (v'z)^2 / v'v, of shape (..., k), for `vectors` of shape (..., k + 1, m) with rows v and last row z."""
    candidates = vectors[..., :-1, :]
    return (candidates @ vectors[..., -1, :, None])[..., 0] ** 2 / _compute_squared_norms(candidates)


def search_forward(columns: Array, max_size: int) -> list[list[int]]:
    """Repeatedly add the column that reduces the RSS most."""
    residuals, selected = columns.T, list[int]()
    while len(selected) < max_size:
        is_independent = _compute_squared_norms(residuals[:-1]) > ALIASING_TOLERANCE**2
        if not is_independent.any():
            break
        selected.append(int(np.where(is_independent, _compute_rss_changes(residuals), -1).argmax()))
        residuals = _project_out(residuals, residuals[selected[-1]])
    return [selected[: size + 1] for size in range(len(selected))]


def _ensure_full_rank(columns: Array) -> Array:
    """Append ridge rows if any predictor is aliased, so that every column remains a candidate."""
    column_count = columns.shape[1] - 1
    if len(columns) > column_count and np.abs(compute_qr_r_factor(columns).diagonal()[:-1]).min() > ALIASING_TOLERANCE:
        return columns
    return np.vstack([columns, _RIDGE_SCALE * np.eye(column_count, column_count + 1)])


def _compute_duals(columns: Array) -> Array:
    """Return R^-1 above z', of shape (p + 1, p)."""
    r_factor = compute_qr_r_factor(columns)
    return np.vstack([invert_triangular(r_factor[:-1, :-1]), r_factor[:-1, -1]])


def _rank_by_elimination(columns: Array) -> list[int]:
    """Return the column indices in reverse order of their deletion by backward elimination."""
    duals, remaining, deleted = _compute_duals(columns), list(range(columns.shape[1] - 1)), list[int]()
    while remaining:
        index = int(_compute_rss_changes(duals).argmin())
        deleted.append(remaining.pop(index))
        duals = _project_out(np.delete(duals, index, axis=0), duals[index])
    return deleted[::-1]


def search_backward(columns: Array, max_size: int) -> list[list[int]]:
    """Repeatedly delete the column that increases the RSS least."""
    order = _rank_by_elimination(_ensure_full_rank(columns))
    return [order[: size + 1] for size in range(max_size)]


class _NodeBatch(NamedTuple):
    """Nodes at one depth of the search tree, where each column is included, deleted or undecided.

    `duals` has shape (nodes, undecided + 1, p), and the other arrays (nodes,). `explained_ss` is the sum of squares
    that the included and undecided columns explain together. `sizes` and `masks` describe the included columns.
    """

    duals: Array
    explained_ss: Array
    sizes: Array
    masks: Array

    @property
    def undecided_count(self) -> int:
        return self.duals.shape[1] - 1


class _Incumbents(NamedTuple):
    """The best known subset of each size, as arrays indexed by size. Sizes that are not searched have infinite SS."""

    explained_ss: Array
    masks: Array

    def update_subset(self, size: int, explained_ss: float | Array, mask: int) -> None:
        if explained_ss > self.explained_ss[size]:
            self.explained_ss[size], self.masks[size] = explained_ss, mask


def search_exhaustive(columns: Array, max_size: int) -> list[list[int]]:
    """Find the optimal subsets by depth-first branch and bound, vectorized over batches of nodes."""
    if (column_count := columns.shape[1] - 1) > _MAX_EXHAUSTIVE_COLUMNS:
        raise DataError(
            f"method='exhaustive' supports at most {_MAX_EXHAUSTIVE_COLUMNS} candidate columns; got {column_count}. "
            "Use method='forward'."
        )
    columns = _ensure_full_rank(columns)
    order = _rank_by_elimination(columns)  # Branching on important columns first prunes more nodes.
    columns = columns[:, [*order, column_count]]
    incumbents, duals = _initialize_incumbents(columns, max_size), _compute_duals(columns)[None]
    stack = [_NodeBatch(duals, _compute_squared_norms(duals[:, -1]), np.zeros(1, np.intp), np.zeros(1, np.int64))]
    processed_elements = 0
    while stack:
        nodes = _branch_nodes(stack.pop(), column_count)
        processed_elements += nodes.duals.size
        if processed_elements > _MAX_PROCESSED_ELEMENTS:
            raise DataError(
                f"method='exhaustive' exceeded its work limit with {column_count} columns and nvmax={max_size}, "
                "because too many subsets have a similar RSS. Lower nvmax, or use method='forward' or 'backward'."
            )
        _update_incumbents(incumbents, nodes, column_count)
        stack += reversed(_prune_nodes(nodes, incumbents))
    masks = incumbents.masks[1 : max_size + 1].tolist()
    return [[order[bit] for bit in range(column_count) if mask >> bit & 1] for mask in masks]


def _initialize_incumbents(columns: Array, max_size: int) -> _Incumbents:
    """Start from the forward and backward subsets. `columns` is in the order of `_rank_by_elimination`."""
    size_count = columns.shape[1] + 1
    incumbents = _Incumbents(np.full(size_count, np.inf), np.zeros(size_count, dtype=np.int64))
    incumbents.explained_ss[1 : max_size + 1] = -np.inf
    for subset in [*search_forward(columns, max_size), *(list(range(size + 1)) for size in range(max_size))]:
        explained_ss = _compute_squared_norms(compute_qr_r_factor(columns[:, [*subset, -1]])[:-1, -1])
        incumbents.update_subset(len(subset), explained_ss, sum(1 << column for column in subset))
    return incumbents


def _branch_nodes(nodes: _NodeBatch, column_count: int) -> _NodeBatch:
    """Return the children that include the next undecided column, followed by those that delete it."""
    included_duals, column = nodes.duals[:, 1:], column_count - nodes.undecided_count
    deleted_duals = _project_out(included_duals, nodes.duals[:, 0])
    return _NodeBatch(
        np.concatenate([included_duals, deleted_duals]),
        np.append(nodes.explained_ss, _compute_squared_norms(deleted_duals[:, -1])),
        np.append(nodes.sizes + 1, nodes.sizes),
        np.append(nodes.masks | 1 << column, nodes.masks),
    )


def _update_incumbents(incumbents: _Incumbents, nodes: _NodeBatch, column_count: int) -> None:
    """Compare the incumbents with each node's subset of included and undecided columns."""
    sizes = nodes.sizes + nodes.undecided_count
    undecided_mask = (1 << column_count) - (1 << column_count - nodes.undecided_count)
    for node in np.flatnonzero(nodes.explained_ss > incumbents.explained_ss[sizes]).tolist():
        incumbents.update_subset(sizes[node], nodes.explained_ss[node], nodes.masks[node] | undecided_mask)


def _prune_nodes(nodes: _NodeBatch, incumbents: _Incumbents) -> list[_NodeBatch]:
    """Return, in batches, the nodes whose upper bound exceeds the incumbent at some size that they can reach."""
    # Deleting k columns increases the RSS by at least the k-th smallest increase from deleting one.
    upper_bounds = nodes.explained_ss[:, None] - np.sort(_compute_rss_changes(nodes.duals), axis=1)
    reachable_sizes = nodes.sizes[:, None] + np.arange(nodes.undecided_count)[::-1]
    unpruned_indices = np.flatnonzero((upper_bounds > incumbents.explained_ss[reachable_sizes]).any(axis=1))
    if not len(unpruned_indices):
        return []
    batches = split_range(len(unpruned_indices), _BATCH_ELEMENTS // nodes.duals[0].size)
    return [_NodeBatch(*(array[unpruned_indices[batch]] for array in nodes)) for batch in batches]


SEARCH_METHODS = {"exhaustive": search_exhaustive, "forward": search_forward, "backward": search_backward}
