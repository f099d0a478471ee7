"""The share of a circle that polygons cover, exactly, from their edges."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from ...runtime.task import SILENT, Task, slices


class Areas:
    """Small polygons that do not overlap, as directed edges with the interior on their left.

    ``owners`` gives each edge's polygon, in rising order. Coordinates are in metres: planar, or
    on the earth's surface in three dimensions.
    """

    def __init__(self, starts: np.ndarray, ends: np.ndarray, owners: np.ndarray) -> None:
        self._edges = np.stack([starts, ends])
        _, self._first, self._counts = np.unique(owners, return_index=True, return_counts=True)
        low = np.minimum.reduceat(starts, self._first) if len(owners) else starts
        high = np.maximum.reduceat(starts, self._first) if len(owners) else starts
        self._centres, self._sizes = (low + high) / 2, np.linalg.norm(high - low, axis=1) / 2
        # Each polygon's area as a vector across its plane, which any tangent plane projects.
        a, b = (
            _in_space(end - np.repeat(self._centres, self._counts, axis=0)) for end in self._edges
        )
        self._areas = np.add.reduceat(np.cross(a, b) / 2, self._first) if len(owners) else a
        # A tree per size class, so that one huge polygon does not widen every search.
        classes = np.ceil(np.log2(np.maximum(self._sizes, 1)) / 2)
        groups = [np.flatnonzero(classes == size) for size in np.unique(classes)]
        self._trees = [(cKDTree(self._centres[g]), g, self._sizes[g].max()) for g in groups]

    def shares(self, points: np.ndarray, radii: Sequence[float], task: Task = SILENT) -> np.ndarray:
        """Return (points, radii), from 0 to 1."""
        shares = np.zeros((len(points), len(radii)))
        for piece in slices(len(points) if self._trees else 0, 50):
            task.at(piece.start / len(points))
            found = [
                tree.query_ball_point(points[piece], max(radii) + size)
                for tree, _, size in self._trees
            ]
            for row, *near in zip(range(piece.start, piece.stop), *found):
                if any(near):
                    polygons = np.concatenate([g[n] for (_, g, _), n in zip(self._trees, near)])
                    shares[row] = self._around(points[row], polygons, np.array(radii, dtype=float))
        return np.clip(shares, 0, 1).round(12)

    def _around(self, point: np.ndarray, polygons: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """Only the polygons that a circle cuts need their edges."""
        distances = np.linalg.norm(self._centres[polygons] - point, axis=1)
        whole = distances + self._sizes[polygons] <= radii[:, None]
        plane = _plane_at(point)
        covered = whole @ (
            self._areas[polygons] @ np.cross(*_in_space(np.array([plane.real, plane.imag])))
        )
        circle, polygon = np.nonzero(~whole & (distances - self._sizes[polygons] <= radii[:, None]))
        counts = self._counts[polygons[polygon]]
        edges = np.repeat(self._first[polygons[polygon]] - np.cumsum(counts) + counts, counts)
        circle = np.repeat(circle, counts)
        offsets = self._edges[:, edges + np.arange(len(edges))] - point
        a, b = (offsets @ plane.real + 1j * (offsets @ plane.imag)) / radii[circle]
        return (covered / radii**2 + np.bincount(circle, _wedges(a, b), len(radii))) / np.pi


def _in_space(vectors: np.ndarray) -> np.ndarray:
    return np.pad(vectors, ((0, 0), (0, 3 - vectors.shape[1])))


def _plane_at(point: np.ndarray) -> np.ndarray:
    """Return the vector that maps an offset to east + i·north."""
    if len(point) == 2:
        return np.array([1, 1j])
    longitude, latitude = np.arctan2(point[1], point[0]), np.arctan2(point[2], np.hypot(*point[:2]))
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    north = np.array([-np.sin(latitude) * east[1], np.sin(latitude) * east[0], np.cos(latitude)])
    return east + 1j * north


def _wedges(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the signed area that the unit circle shares with each triangle (0, a, b).

    The part of the edge inside the circle spans a triangle, and the parts outside span sectors.
    """
    step = b - a
    squared = np.maximum(np.abs(step) ** 2, 1e-300)
    foot = -(a * step.conj()).real / squared
    half = np.sqrt(np.maximum(1 - np.abs(a + foot * step) ** 2, 0) / squared)
    enter, leave = np.clip(foot - half, 0, 1), np.clip(foot + half, 0, 1)
    first, last = a + enter * step, a + leave * step
    sectors = np.angle(first * a.conj()) * (enter > 0) + np.angle(b * last.conj()) * (leave < 1)
    return (sectors + (last * first.conj()).imag) / 2
