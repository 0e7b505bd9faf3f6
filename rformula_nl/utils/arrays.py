"""Array helpers that every layer shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# The maximum number of terms or columns in a model. The solver allocates a few square matrices of this order.
MAX_COLUMNS = 10_000
# The maximum number of further columns for the levels of one factor, which need no square matrix.
MAX_LEVEL_COLUMNS = 1_000_000
# From this length, a search among many edges is faster by a table of `_CELL_COUNT` cells.
MIN_CELL_SEARCH_LENGTH, _CELL_COUNT = 3000, 32_768
EPSILON = float(np.finfo(float).eps)


def drop_nan(x: Array) -> Array:
    """Return the elements of the vector `x` that are not NaN."""
    return x[~np.isnan(x)] if len(x) and np.isnan(x.min()) else x


def compute_sorted_quantiles(sorted_values: Array, probabilities: Array) -> Array:
    """Return the type-7 quantiles of `sorted_values`. Sorting first is faster than `np.quantile` at every size."""
    fractional_index = (len(sorted_values) - 1) * probabilities
    lower_index = fractional_index.astype(np.intp)
    low, high = sorted_values[lower_index], sorted_values[np.minimum(lower_index + 1, len(sorted_values) - 1)]
    fraction = fractional_index - lower_index
    return np.where((low == high) | (fraction == 0), low, (1 - fraction) * low + fraction * high)


def mark_run_starts(sorted_values: Array) -> Array:
    """Return the mask of the first element of each run of equal values."""
    is_run_start = np.ones(len(sorted_values), dtype=bool)
    np.not_equal(sorted_values[1:], sorted_values[:-1], out=is_run_start[1:])
    return is_run_start


def find_unique_rows(points: Array) -> tuple[Array, Array]:
    """Return the sorted unique rows of `points`, of shape (n, d), and the inverse indices, of shape (n,)."""
    order = np.lexsort(points.T[::-1]) if points.shape[1] > 1 else np.argsort(points[:, 0])
    sorted_values = points[order]
    is_run_start = np.logical_or.reduce([mark_run_starts(column) for column in sorted_values.T])
    inverse_indices = np.empty(len(points), dtype=np.intp)
    inverse_indices[order] = np.cumsum(is_run_start) - 1
    return sorted_values[is_run_start], inverse_indices


def count_at_or_below(edges: Array, x: Array) -> Array:
    """Count the sorted `edges` at or below each x. NaN sorts above every edge."""
    # On unsorted x a binary search mispredicts its branches, so comparing with every edge is faster.
    # The counts must fit in int8, and for short x the call overhead dominates.
    if len(edges) > 127 or len(x) < 256:
        is_long = len(x) >= MIN_CELL_SEARCH_LENGTH and len(edges) < _CELL_COUNT // 4
        return _search_by_cell(edges, x) if is_long else np.searchsorted(edges, x, side="right")
    above_counts = np.add.reduce((x < edges[:, None]).view(np.int8), axis=0, dtype=np.int8)
    return (len(edges) - above_counts).astype(np.intp)


def _search_by_cell(edges: Array, x: Array) -> Array:
    """Look up a uniform grid, and search only for the x whose cell has an edge. Cells never decrease in x."""
    scale = (_CELL_COUNT - 1) / (edges[-1] - edges[0] or 1.0)
    edge_cells, cells = (
        np.fmin((values - edges[0]) * scale, _CELL_COUNT).clip(-1).astype(np.intp) for values in (edges, x)
    )
    # The last entry, which the index -1 selects, is for the x below every edge.
    table = np.repeat(
        np.append(np.arange(len(edges) + 1), 0), np.diff(np.r_[0, edge_cells, _CELL_COUNT + 1, _CELL_COUNT + 2])
    )
    table[edge_cells] = -1
    counts = table.take(cells)
    undecided = np.flatnonzero(counts < 0)
    counts[undecided] = np.searchsorted(edges, x[undecided], side="right")
    return counts


def mark_rows_with_any(mask: Array) -> Array:
    """Reduce `mask`, of shape (n, k), to the mask of the rows with a true element."""
    return np.logical_or.reduce(mask, axis=1)
