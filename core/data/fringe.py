"""The places that lie just outside an area, because its outline is coarse.

A county drawn with twenty vertices leaves out its barrier islands and whoever lives on them. A
border that cuts through places which go on beyond it is another matter: those are somebody else's.
So are the places in a wide gap between areas, where an area was left out of the layer.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from ..runtime.task import SILENT, Task
from .polygons import area_of, ranges

REACH = 0.25
"""How far outside is "just outside", as a share of an area's width: the root of its area."""
NEARLY_ALL = 0.9
"""Areas that hold this share of the places are meant to hold them all."""
MOST = 0.5
"""Areas that hold less are a selection, and what lies outside says nothing of their outlines."""
_DEEP = 0.5  # Of the usual reach. Outlines that fail to meet leave narrower gaps than this.
_OPPOSITE = np.cos(np.radians(120))  # From an island, two areas of one coast are less far apart.
_STEPS_IN_REACH = 100  # Distances are to points along the outline, so they are this exact.
_MOST_STEPS = 1_000_000


class _Outline:
    """Measures on the ground around one polygon: in degrees, longitudes shrink by its latitude."""

    def __init__(self, edges: np.ndarray, degrees: bool) -> None:
        corners = edges.reshape(-1, 2)
        self._edges = edges
        self._degrees = degrees
        self._centre = (corners.min(axis=0) + corners.max(axis=0)) / 2
        self._scale = np.array([np.cos(np.radians(self._centre[1])) if degrees else 1.0, 1.0])
        self._half_box = np.ptp(corners, axis=0) / 2 * self._scale
        self.width = float(np.sqrt(abs(area_of(edges) * self._scale[0])))

    def local(self, xy: np.ndarray) -> np.ndarray:
        offsets = xy - self._centre
        if self._degrees:  # One layer's longitudes may run to 360 where the other's turn negative.
            offsets[:, 0] -= 360 * np.round(offsets[:, 0] / 360)
        return offsets * self._scale

    def around(self, xy: np.ndarray, heights: np.ndarray, margin: float) -> np.ndarray:
        """Return the rows in the polygon's box and its margin. ``heights`` is y, which rises."""
        half_width, half_height = self._half_box + margin
        first = heights.searchsorted(self._centre[1] - half_height)
        after = heights.searchsorted(self._centre[1] + half_height, "right")
        if first == after:
            return np.empty(0, np.intp)
        return first + np.flatnonzero(np.abs(self.local(xy[first:after])[:, 0]) <= half_width)

    def ways_from(self, xy: np.ndarray, reach: float) -> np.ndarray:
        """Return the shortest way from each place to the outline; NaN beyond the ``reach``."""
        starts = (self._edges[:, :2] - self._centre) * self._scale
        sides = (self._edges[:, 2:] - self._edges[:, :2]) * self._scale
        lengths = np.hypot(*sides.T)
        step = max(reach / _STEPS_IN_REACH, lengths.sum() / _MOST_STEPS)
        steps = (lengths // step).astype(np.intp) + 1
        edge, position = ranges(0 * steps, steps + 1)
        points = starts[edge] + sides[edge] * (position / steps[edge])[:, None]
        places = self.local(xy)
        tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
        _, nearest = tree.query(places, distance_upper_bound=reach)
        return np.vstack([points, [np.nan, np.nan]])[nearest] - places


def fringes(
    polygons: Sequence[np.ndarray | None], xy: np.ndarray, *, degrees: bool, task: Task = SILENT
) -> list[np.ndarray]:
    """Return the rows of ``xy``, all in no polygon, that are just outside each.

    A place belongs to the nearest polygon that reaches it, and to that polygon's copies.
    """
    order = np.argsort(xy[:, 1])
    xy = xy[order]
    heights = xy[:, 1].copy()
    keys = [None if edges is None else edges.tobytes() for edges in polygons]
    shapes = {key: edges for key, edges in zip(keys, polygons) if edges is not None}
    outlines = [_Outline(edges, degrees) for edges in shapes.values()]
    # A small area is drawn no more finely than its neighbours.
    usual_width = float(np.median([outline.width for outline in outlines]))
    reaches = [REACH * max(outline.width, usual_width) for outline in outlines]

    nearest = np.full(len(xy), -1)
    shortest = np.full(len(xy), np.inf)
    ways = np.zeros((len(xy), 2))
    for number, (outline, reach) in enumerate(zip(outlines, reaches)):
        task.check()
        rows = outline.around(xy, heights, reach)
        if len(rows) and reach > 0:
            own_ways = outline.ways_from(xy[rows], reach)
            distances = np.hypot(*own_ways.T)
            nearer = distances < shortest[rows]
            nearest[rows[nearer]] = number
            shortest[rows[nearer]] = distances[nearer]
            ways[rows[nearer]] = own_ways[nearer]

    deep = np.flatnonzero((nearest >= 0) & (shortest > _DEEP * REACH * usual_width))
    nearest[deep[_between_areas(xy[deep], ways[deep], outlines, reaches, task)]] = -1

    found = dict.fromkeys(keys, np.empty(0, np.intp))
    distinct_keys = list(shapes)
    for number in np.unique(nearest[nearest >= 0]):
        task.check()
        outline = outlines[number]
        reach = reaches[number]
        rows = outline.around(xy, heights, 3 * reach)
        own = rows[nearest[rows] == number]
        beyond = rows[nearest[rows] < 0]
        if len(beyond):
            gaps = cKDTree(outline.local(xy[beyond])).query(outline.local(xy[own]))[0]
            own = own[gaps > 2 * reach]
        found[distinct_keys[number]] = np.sort(order[own])
    return [found[key] for key in keys]


def _between_areas(
    xy: np.ndarray,
    ways: np.ndarray,
    outlines: Sequence[_Outline],
    reaches: Sequence[float],
    task: Task,
) -> np.ndarray:
    """Mark the places with an area on the side opposite their nearest, to which ``ways`` lead."""
    between = np.zeros(len(xy), dtype=bool)
    if not len(xy):
        return between
    heights = xy[:, 1].copy()
    for outline, reach in zip(outlines, reaches):
        task.check()
        rows = outline.around(xy, heights, 3 * reach)
        if len(rows) and reach > 0:
            other_ways = outline.ways_from(xy[rows], 3 * reach)
            lengths = np.hypot(*ways[rows].T) * np.hypot(*other_ways.T)
            between[rows] |= np.sum(ways[rows] * other_ways, axis=1) < _OPPOSITE * lengths
    return between
