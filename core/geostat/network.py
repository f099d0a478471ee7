"""Where the monitors are: the geometry that all surfaces of one model share."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..data.space import SAME_PLACE, Space, diameter, site_ids
from ..data.values.misplaced import remote

_SPACING_SAMPLE = 5000
_RUN = 32


class Network:
    """Monitor locations, with a search tree and summaries that are computed when first needed.

    With a ``stretch``, all distances are those of an anisotropic kernel, and not of the ground.
    """

    def __init__(
        self,
        xy: np.ndarray,
        space: Space,
        sites: np.ndarray | None = None,
        stretch: np.ndarray | None = None,
    ) -> None:
        self.xy, self.space, self._stretch = xy, space, stretch
        self.points = self.embed(xy)
        self.sites = site_ids(self.points) if sites is None else sites

    def embed(self, xy: np.ndarray) -> np.ndarray:
        points = self.space.embed(xy)
        return points if self._stretch is None else points @ self._stretch

    def unwrapped(self, xy: np.ndarray) -> np.ndarray:
        """Put longitudes within half a turn of the monitors', so that 180° is no seam."""
        if not self.space.geographic:
            return xy
        return np.column_stack([(xy[:, 0] - self._west) % 360 + self._west, xy[:, 1]])

    @cached_property
    def _west(self) -> float:
        return float(np.degrees(np.angle(np.exp(1j * np.radians(self.xy[:, 0])).sum()))) - 180

    def take(self, rows: np.ndarray) -> Network:
        sites = np.unique(self.sites[rows], return_inverse=True)[1]
        return Network(self.xy[rows], self.space, sites, self._stretch)

    @cached_property
    def _by_site(self) -> tuple[np.ndarray, np.ndarray]:
        return np.argsort(self.sites, kind="stable"), np.append(
            0, np.cumsum(np.bincount(self.sites))
        )

    @property
    def first_rows(self) -> np.ndarray:
        order, starts = self._by_site
        return order[starts[:-1]]

    def rows_at(self, sites: np.ndarray) -> np.ndarray:
        order, starts = self._by_site
        counts = starts[sites + 1] - starts[sites]
        return order[
            np.repeat(starts[sites + 1] - np.cumsum(counts), counts) + np.arange(counts.sum())
        ]

    @cached_property
    def site_tree(self) -> cKDTree:
        return cKDTree(self.points[self.first_rows], balanced_tree=False)

    def __len__(self) -> int:
        return len(self.xy)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False)

    @cached_property
    def remote(self) -> np.ndarray:
        """The few monitors far from all others. They are fitted, but do not set the map's scale."""
        return remote(self.points)

    @cached_property
    def diameter(self) -> float:
        return diameter(self.points[~self.remote])

    @cached_property
    def spacings(self) -> np.ndarray:
        """The distance from each site (or a sample of them) to the nearest other site."""
        distinct = self.site_tree.data
        return self.site_tree.query(distinct[:: len(distinct) // _SPACING_SAMPLE + 1], k=2)[0][:, 1]

    def around(self, centre: np.ndarray, points: np.ndarray, times: float) -> np.ndarray:
        """Return the monitors within so many ``times`` the furthest point from ``centre``."""
        radius = times * np.linalg.norm(points - centre, axis=1).max()
        return np.flatnonzero(np.linalg.norm(self.points - centre, axis=1) <= radius)

    def beyond(self, xy: np.ndarray, reach: float) -> np.ndarray:
        """Mark the locations that are further than ``reach`` from every monitor."""
        points = self.embed(xy)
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
        distances, rows = self.tree.query(self.embed(xy))
        tolerance = min(SAME_PLACE * self.diameter, 0.01 * float(np.median(self.spacings)))
        return np.where(distances <= tolerance, rows, -1)
