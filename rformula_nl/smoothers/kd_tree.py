"""The k-d tree whose cell corners are the vertices of an interpolated loess surface.

The root cell is the bounding box of the points, widened on each side by 0.5% of its range. A cell with more than
floor(0.2 * n * span) points is split at the lower median of the coordinate in which its points have the largest range.

R's two implementations differ where points tie with the median:

- "loess" keeps the ties together by splitting at the nearer end of their run, the upper one at equal distance. If that
  is the end of the cell, it divides the run at the median. A target on a split belongs to the lower child.
- "lo" always splits at the median, and a target on a split belongs to the upper child. In R, the number of ties that
  count towards the lower child depends on row order. Here it is the middle of its range, so that no result does.

Reference: Cleveland and Grosse (1991), Computational methods for local regression, Statistics and Computing 1, 47-62.
The margin, the tie rules and the size limit were inferred from the output of R's ``loess`` and ``gam``.
"""

import itertools
import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from rformula_nl.bases.state import State, check_state
from rformula_nl.utils.arrays import Array, count_at_or_below

TieRule: TypeAlias = Literal["loess", "lo"]

_RELATIVE_MARGIN = 0.005
_CELL_FRACTION = 0.2
_MIN_SIZE_LIMIT = 200


class KDTree(NamedTuple):
    """A k-d tree in d dimensions. Node 0 is the root.

    Attributes
    ----------
    split_axes, split_values : (nodes,) arrays
        A point belongs to the upper child if its coordinate exceeds the split value, which is infinite at a leaf.
    lower_children : (nodes,) array
        The index of the lower child, which the upper child follows. A leaf holds its own index.
    corners : (2**d, nodes) array
        Vertex indices. Bit j of the row index is set for a corner at the upper bound of axis j.
    vertices : (vertices, d) array
        Coordinates, in lexicographic order.
    """

    split_axes: Array
    split_values: Array
    lower_children: Array
    corners: Array
    vertices: Array

    def get_state(self) -> State:
        return self._asdict()

    @classmethod
    def from_state(cls, state: State) -> "KDTree":
        """Each split must lead to a later node and each leaf to itself, so that `find_leaves` terminates."""
        tree = cls(**state)
        nodes, is_leaf = np.arange(len(tree.split_values)), tree.split_values == np.inf
        is_valid = np.where(is_leaf, tree.lower_children == nodes, tree.lower_children > nodes)
        check_state(is_valid.all() and tree.vertices.shape[1] <= 4, "lower_children", "a tree in 1 to 4 dimensions")
        return tree

    def find_leaves(self, points: Array) -> Array:
        """Return the node index of the leaf that contains, or is nearest to, each of the (n, d) `points`."""
        if points.shape[1] == 1:  # The leaves are consecutive intervals, so one search replaces the descent.
            leaves = np.flatnonzero(np.isinf(self.split_values))
            descending = leaves[np.argsort(-self.corners[0, leaves])]
            return descending.take(count_at_or_below(-self.vertices[-2:0:-1, 0], -points[:, 0]))
        nodes, row_indices = np.zeros(len(points), dtype=np.intp), np.arange(len(points))
        while np.isfinite(split_values := self.split_values.take(nodes)).any():
            nodes = self.lower_children.take(nodes) + (points[row_indices, self.split_axes.take(nodes)] > split_values)
        return nodes


class _Cell(NamedTuple):
    """The (d, m) `coordinates` of its points, sorted along `sort_axis`, and its (lower, upper) `bounds` by axis."""

    coordinates: Array
    sort_axis: int
    bounds: tuple[tuple[float, float], ...]

    def list_corners(self) -> list[tuple[float, ...]]:
        """The last axis varies fastest."""
        return list(itertools.product(*self.bounds))


def build_kd_tree(points: Array, span: float, tie_rule: TieRule) -> KDTree:
    """Build the tree of (n, d) `points`, which are in lexicographic order and include repeats."""
    point_count, dimension = points.shape
    capacity = math.floor(point_count * span * _CELL_FRACTION)
    size_limit = max(point_count, _MIN_SIZE_LIMIT)
    minima, maxima = points.min(axis=0), points.max(axis=0)
    margins = _RELATIVE_MARGIN * (maxima - minima)
    cells = [_Cell(points.T, 0, tuple(zip((minima - margins).tolist(), (maxima + margins).tolist(), strict=True)))]
    cell_corners = [cells[0].list_corners()]
    vertices = set(cell_corners[0])
    nodes = []
    for index, cell in enumerate(cells):  # Breadth first, which decides the cells that the size limit leaves unsplit.
        is_within_limit = max(len(cells) + 2, len(vertices) + 2 ** (dimension - 1)) <= size_limit
        if is_within_limit and cell.coordinates.shape[1] > capacity and (children := _split_cell(cell, tie_rule)):
            axis = children[0].sort_axis
            nodes.append((axis, children[0].bounds[axis][1], len(cells)))
            cells.extend(children)
            cell_corners += [child.list_corners() for child in children]
            vertices.update(cell_corners[-1])
        else:
            nodes.append((0, math.inf, index))
    vertex_indices = {vertex: index for index, vertex in enumerate(sorted(vertices))}
    corners = np.array([vertex_indices[corner] for corner in itertools.chain(*cell_corners)])
    corners = corners.reshape(len(cells), *[2] * dimension).T.reshape(-1, len(cells))
    split_axes, split_values, lower_children = map(np.array, zip(*nodes, strict=True))
    if tie_rule == "lo":
        split_values = np.where(np.isinf(split_values), np.inf, np.nextafter(split_values, -np.inf))
    return KDTree(
        split_axes, split_values, lower_children, np.ascontiguousarray(corners), np.array(list(vertex_indices))
    )


def _split_cell(cell: _Cell, tie_rule: TieRule) -> tuple[_Cell, _Cell] | None:
    """Return the lower and upper child, or None if the split would coincide with a face of `cell`."""
    coordinates = cell.coordinates
    axis = int((coordinates.max(axis=1) - coordinates.min(axis=1)).argmax()) if len(coordinates) > 1 else 0
    if axis != cell.sort_axis:
        coordinates = coordinates.take(coordinates[axis].argsort(), axis=1)
    x, median_rank = coordinates[axis], (coordinates.shape[1] + 1) // 2
    median = float(x[median_rank - 1])
    ties = slice(int(x.searchsorted(median)), int(x.searchsorted(median, "right")))
    lower_count = _count_lower_points(len(x), median_rank, ties, tie_rule)
    split_value, (lower, upper) = float(x[lower_count - 1]), cell.bounds[axis]
    if not lower < split_value < upper:
        return None
    if len(coordinates) > 1 and ties.start < lower_count < ties.stop:
        coordinates = _divide_ties(coordinates, ties, lower_count - ties.start)
    before, after = cell.bounds[:axis], cell.bounds[axis + 1 :]
    return (
        _Cell(coordinates[:, :lower_count], axis, (*before, (lower, split_value), *after)),
        _Cell(coordinates[:, lower_count:], axis, (*before, (split_value, upper), *after)),
    )


def _count_lower_points(point_count: int, median_rank: int, ties: slice, tie_rule: TieRule) -> int:
    """Return the size of the lower child. `ties` indexes the sorted points that equal the median; ranks start at 1."""
    if tie_rule == "lo":
        return (ties.start + 1 + median_rank) // 2
    if median_rank - ties.start < ties.stop - median_rank:
        return ties.start
    return ties.stop if ties.stop < point_count else median_rank


def _divide_ties(coordinates: Array, ties: slice, lower_count: int) -> Array:
    """Reorder the columns `ties` so that the first `lower_count` of them are an evenly spaced sample of all."""
    tied = coordinates[:, ties]
    tied = tied[:, np.lexsort(tied[::-1])]
    is_lower = np.zeros(tied.shape[1], dtype=bool)
    is_lower[(2 * np.arange(lower_count) + 1) * tied.shape[1] // (2 * lower_count)] = True
    return np.hstack([coordinates[:, : ties.start], tied[:, is_lower], tied[:, ~is_lower], coordinates[:, ties.stop :]])
