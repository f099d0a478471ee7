"""Lengths, counts and distances of lines and points around places. Coordinates are in metres."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from ...runtime.task import SILENT, Task, slices

_PAIRS_AT_ONCE = 500_000


def split_long(
    starts: np.ndarray, ends: np.ndarray, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut each segment into a number of equal parts. Also return each part's segment."""
    owner = np.repeat(np.arange(len(parts)), parts)
    position = (np.arange(len(owner)) - (np.cumsum(parts) - parts)[owner])[:, None]
    step = (ends - starts)[owner] / parts[owner, None]
    return starts[owner] + position * step, starts[owner] + (position + 1) * step, owner


class Segments:
    """Short straight segments, indexed by their midpoints. A point is one of no length."""

    def __init__(self, starts: np.ndarray, ends: np.ndarray) -> None:
        self._middles = (starts + ends) / 2
        self._halves = np.linalg.norm(ends - starts, axis=1) / 2
        self._directions = (ends - starts) / np.maximum(2 * self._halves, 1e-300)[:, None]
        self._reach = float(self._halves.max(initial=0))
        self._tree = cKDTree(self._middles, balanced_tree=False)

    def _offsets(self, points: np.ndarray, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far along its segment's line a point lies, and its squared distance off."""
        offsets = points - self._middles[segments]
        directions = self._directions[segments]
        along = np.einsum("ij,ij->i", offsets, directions)
        offsets -= along[:, None] * directions
        return along, np.einsum("ij,ij->i", offsets, offsets)

    def sums(
        self,
        points: np.ndarray,
        radii: Sequence[float],
        weights: np.ndarray | None = None,
        task: Task = SILENT,
    ) -> np.ndarray:
        """Return (points, radii): the length within each radius, or the points' ``weights``."""
        reach, sums = max(radii) + self._reach, np.zeros((len(points), len(radii)))
        order = cKDTree(points).indices
        sample = points[order[:: len(points) // 200 + 1]]
        crowd = int(np.max(self._tree.query_ball_point(sample, reach, return_length=True))) + 1

        def add(piece: slice) -> None:
            rows = order[piece]
            pairs = cKDTree(points[rows]).sparse_distance_matrix(
                self._tree, reach, output_type="ndarray"
            )
            point, segment, distance = (np.ascontiguousarray(pairs[key]) for key in "ijv")
            half = self._halves[segment]
            for k in np.argsort(radii)[::-1]:
                radius = radii[k]
                near = np.flatnonzero(distance - half <= radius)
                point, segment, distance, half = (
                    point[near],
                    segment[near],
                    distance[near],
                    half[near],
                )
                amounts = 2 * half if weights is None else weights[segment]
                cut = np.flatnonzero(distance + half > radius)
                along, off = self._offsets(points[rows[point[cut]]], segment[cut])
                chord = np.sqrt(np.maximum(radius**2 - off, 0))
                inside = np.minimum(along + chord, half[cut]) - np.maximum(
                    along - chord, -half[cut]
                )
                amounts[cut] = np.maximum(inside, 0)
                sums[rows, k] = np.bincount(point, amounts, len(rows))

        task.map(add, slices(len(points), min(_PAIRS_AT_ONCE // crowd, 5000)))
        return sums

    def distances(self, points: np.ndarray, cap: float, task: Task = SILENT) -> np.ndarray:
        """Return the distance to the nearest segment, or ``cap`` if that is less."""

        def nearest(piece: slice) -> np.ndarray:
            chunk = points[piece]
            found, rows, count = np.full(len(chunk), float(cap)), np.arange(len(chunk)), 4
            while len(rows) and len(self._middles):
                task.check()
                middles, segments = self._tree.query(
                    chunk[rows], k=count, distance_upper_bound=cap + self._reach
                )
                row, column = np.nonzero(np.isfinite(middles))
                along, off = self._offsets(chunk[rows[row]], segments[row, column])
                beyond = np.maximum(np.abs(along) - self._halves[segments[row, column]], 0)
                exact = np.full(middles.shape, np.inf)
                exact[row, column] = np.sqrt(off + beyond**2)
                found[rows] = np.minimum(found[rows], exact.min(axis=1))
                # A segment whose midpoint is further than all of these may still come nearer.
                rows, count = rows[middles[:, -1] - self._reach < found[rows]], count * 4
            return found

        return np.concatenate(task.map(nearest, slices(len(points), 1000)))
