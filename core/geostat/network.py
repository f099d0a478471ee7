"""Where the monitors are: the geometry that all surfaces of one model share."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..data.space import SAME_PLACE, Space, diameter, site_ids

_SPACING_SAMPLE = 5000
_RUN = 32


class Network:
    """Monitor locations, with a search tree and summaries that are computed when first needed."""

    def __init__(self, xy: np.ndarray, space: Space, sites: np.ndarray | None = None) -> None:
        self.xy = xy
        self.space = space
        self.points = space.embed(xy)
        self.sites = site_ids(self.points) if sites is None else sites

    def __len__(self) -> int:
        return len(self.xy)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False)

    @cached_property
    def diameter(self) -> float:
        return diameter(self.points)

    @cached_property
    def spacings(self) -> np.ndarray:
        """The distance from each site (or a sample of them) to the nearest other site."""
        distinct = self.points[np.unique(self.sites, return_index=True)[1]]
        tree = self.tree if len(distinct) == len(self) else cKDTree(distinct, balanced_tree=False)
        return tree.query(distinct[:: len(distinct) // _SPACING_SAMPLE + 1], k=2)[0][:, 1]

    def around(self, centre: np.ndarray, points: np.ndarray, times: float) -> np.ndarray:
        """Return the monitors within so many ``times`` the furthest point from ``centre``."""
        radius = times * np.linalg.norm(points - centre, axis=1).max()
        return np.flatnonzero(np.linalg.norm(self.points - centre, axis=1) <= radius)

    def beyond(self, xy: np.ndarray, reach: float) -> np.ndarray:
        """Mark the locations that are further than ``reach`` from every monitor."""
        points = self.space.embed(xy)
        # Consecutive rows are often close, as in a grid. One search then settles a whole run.
        anchors = points[_RUN // 2 :: _RUN] if len(points) >= _RUN else points[:0]
        run = np.minimum(np.arange(len(points)) // _RUN, len(anchors) - 1)
        far, unsure = np.zeros(len(points), dtype=bool), np.ones(len(points), dtype=bool)
        if len(anchors):
            offsets = points - anchors.take(run, axis=0)
            margin = self.tree.query(anchors)[0][run] - reach
            far, unsure = margin > 0, margin**2 <= np.einsum("ij,ij->i", offsets, offsets)
        far[unsure] = np.isinf(self.tree.query(points[unsure], distance_upper_bound=reach)[0])
        return far

    def monitor_at(self, xy: np.ndarray) -> np.ndarray:
        """Return a monitor at each location, or -1. The tolerance allows for reprojection."""
        distances, rows = self.tree.query(self.space.embed(xy))
        tolerance = min(SAME_PLACE * self.diameter, 0.01 * float(np.median(self.spacings)))
        return np.where(distances <= tolerance, rows, -1)
