"""Which points, or which cells of a grid, lie inside a polygon.

A polygon is its edges, (edges, 4) as x and y of the lower end and then of the upper. Its top and
right borders are not part of it, so a point on a shared border is in exactly one polygon.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..runtime.task import slices

_PAIRS_AT_ONCE = 2**21


def edges_of(rings: Sequence[np.ndarray]) -> np.ndarray:
    edges = np.vstack([np.hstack([ring[:-1], ring[1:]]) for ring in rings])
    return np.where(edges[:, [1]] < edges[:, [3]], edges, edges[:, [2, 3, 0, 1]])


def area_of(edges: np.ndarray) -> float:
    """Approximate it from a few hundred lines across."""
    low, step = edges[:, 1].min(), np.ptp(edges[:, 1::2]) / 400
    return float(step * np.sum(np.diff(_spans(edges, low + step * (np.arange(400) + 0.5))[1])))


def ring_area(ring: np.ndarray) -> float:
    """Return the exact area within a closed ring."""
    x, y = (ring - ring[0]).T
    return abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the ranges of whole numbers. Return which range each number is from, and the numbers."""
    counts = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(counts) + counts)[owners]


def _crossings(edges: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where the edges cross lines at rising ``heights``: each line's position, and x."""
    edge, line = ranges(*np.searchsorted(heights, edges[:, 1::2].T))
    x0, y0, x1, y1 = edges[edge].T
    return line, x0 + (heights[line] - y0) / (y1 - y0) * (x1 - x0)


def _spans(edges: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the line of each stretch that is inside, and (stretches, 2) of its ends."""
    line, x = _crossings(edges, heights)
    order = np.lexsort((x, line))
    return line[order[::2]], x[order].reshape(-1, 2)


def contains(edges: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Mark the points inside. They must be in rising order of y."""
    inside = np.empty(len(xy), dtype=bool)
    for rows in slices(len(xy), _PAIRS_AT_ONCE // 32):
        line, x = _crossings(edges, xy[rows, 1])
        inside[rows] = np.bincount(line[x > xy[rows, 0][line]], minlength=len(xy[rows])) % 2
    return inside


class Cells:
    """The unit cells whose centres are inside a polygon."""

    def __init__(self, edges: np.ndarray) -> None:
        rows = np.arange(np.floor(edges[:, 1].min()), np.ceil(edges[:, 3].max())) + 0.5
        line, ends = _spans(edges, rows)
        self._y, self._ends = rows[line], np.ceil(ends - 0.5).astype(np.int64)
        self._counts = np.diff(self._ends)[:, 0]

    def __len__(self) -> int:
        return int(self._counts.sum())

    def centres(self, most: int = _PAIRS_AT_ONCE) -> Iterator[np.ndarray]:
        """Yield (cells, 2), about so many at a time."""
        cuts = np.flatnonzero(np.diff(np.cumsum(self._counts) // most)) + 1
        for ends, y in zip(np.split(self._ends, cuts), np.split(self._y, cuts)):
            span, x = ranges(*ends.T)
            yield np.column_stack([x + 0.5, y[span]])
