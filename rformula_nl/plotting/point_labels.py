"""Labels of outlying points, positioned at draw time so that they avoid the frame, lines, points and other labels."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

from rformula_nl.plotting.layout import escape_label
from rformula_nl.plotting.primitives import get_foreground_color
from rformula_nl.utils.arrays import Array

# `id.n` of R's `plot.lm`.
_LABEL_COUNT = 3
# Candidate positions, in order of preference. Distances are in points; beyond the first, a label has a leader line.
_DISTANCES = (4, 12, 22, 34)
_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
_PADDING = 2  # Points.
# The cost of each kind of collision, in units of one covered point.
_FRAME_COST, _TEXT_COST, _LINE_COST = 1e6, 1e4, 20


class PointLabel(Annotation):
    """An annotation that moves to its least obstructed position, which is known only once the layout is final."""

    def draw(self, renderer: Any) -> None:
        ax = self.axes
        assert isinstance(ax, Axes) and self.arrow_patch is not None
        scale, anchor = renderer.points_to_pixels(1.0), ax.transData.transform(self.xy)
        self.update_positions(renderer)
        half_size = np.asarray(Text.get_window_extent(self, renderer).size) / 2
        obstacles, candidates = _Obstacles(ax, self, renderer), []
        for distance, direction in itertools.product(_DISTANCES, np.array(_DIRECTIONS)):
            offset = direction * (half_size + scale * distance / np.hypot(*direction))
            box = Bbox([anchor + offset - half_size, anchor + offset + half_size]).padded(scale * _PADDING)
            candidates.append((obstacles.compute_cost(box), distance, offset))
            if candidates[-1][0] == 0:
                break
        _, distance, offset = min(candidates, key=lambda candidate: candidate[0])
        self.xyann = tuple(offset / scale)
        self.arrow_patch.set_visible(distance > _DISTANCES[0])
        super().draw(renderer)


class _Obstacles:
    """The artists of `ax` that `label` must avoid, in display coordinates."""

    def __init__(self, ax: Axes, label: PointLabel, renderer: Any) -> None:
        self.frame = ax.bbox
        # Labels are drawn in order, so only the earlier ones have their final positions.
        earlier = list(itertools.takewhile(lambda text: text is not label, ax.texts))
        fixed = [text for text in ax.texts if not isinstance(text, PointLabel)]
        for text in fixed:
            text.get_window_extent(renderer)  # Updates an annotation's transform.
        self.text_boxes = [Text.get_window_extent(text, renderer) for text in (*earlier, *fixed)]
        self.paths = [
            line.get_transform().transform_path(line.get_path()) for line in ax.lines if line.get_linestyle() != "None"
        ]
        points, stems = [np.empty((0, 2))], [np.empty((0, 2))]
        for collection in ax.collections:
            if isinstance(collection, PathCollection):
                points.append(np.asarray(collection.get_offsets()))
            elif isinstance(collection, LineCollection):
                stems.extend(np.asarray(path.vertices) for path in collection.get_paths())
        self.points = ax.transData.transform(np.concatenate(points))
        self.stem_tops = ax.transData.transform(np.concatenate(stems)[1::2])

    def compute_cost(self, box: Bbox) -> float:
        is_inside = self.frame.contains(*box.min) and self.frame.contains(*box.max)
        stem_x, stem_y = self.stem_tops.T
        return float(
            _FRAME_COST * (not is_inside)
            + _TEXT_COST * sum(box.overlaps(other) for other in self.text_boxes)
            + _LINE_COST * sum(path.intersects_bbox(box, filled=False) for path in self.paths)
            + _LINE_COST * np.count_nonzero((box.x0 < stem_x) & (stem_x < box.x1) & (box.y0 < stem_y))
            + box.count_contains(self.points)
        )


def label_outliers(ax: Axes, x: Array, y: Array, outlier_scores: Array, row_labels: pd.Index) -> None:
    """Mark and label the points with the largest `outlier_scores`. All arrays have shape (n,)."""
    ax.margins(y=0.1)  # Padding for the label of the extreme point.
    label_count, color = min(_LABEL_COUNT, len(x)), get_foreground_color()
    rows = np.argpartition(outlier_scores, -label_count)[-label_count:]
    ax.plot(x[rows], y[rows], "o", markersize=2.5, color=color, gid="outliers")
    for row in rows[np.argsort(-outlier_scores[rows])].tolist():
        label = PointLabel(
            escape_label(row_labels[row]),
            (x[row], y[row]),
            xytext=(0, 0),
            textcoords="offset points",
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "color": color, "shrinkA": 0, "shrinkB": 2},
            fontsize="x-small",
            ha="center",
            va="center",
            in_layout=False,
        )
        ax.add_artist(label)
