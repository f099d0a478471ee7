"""The monitors of a model, and the questions about their layout that are asked of them."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..data.observations import Observations
from ..data.space import SAME_PLACE, Space, diameter, site_ids
from ..data.timeline import Timeline
from ..data.values.misplaced import remote
from ..runtime.lazy import lazy
from .anisotropy import Anisotropy, compass_axes
from .coordinates import Coordinates, Metric

_SPACING_SAMPLE = 5000
"""The distances between neighbouring sites are measured at about this many."""

_RUN = 32
"""Consecutive cells of a grid that one search can settle."""


class Network:
    """A row for each monitor, or over time for each monitor and period.

    Rows at one location are a *site*. Search trees and summaries are made when first needed. All
    distances are in the metric of the ``coordinates``.
    """

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates = coordinates.embedded()

    @classmethod
    def at(cls, xy: np.ndarray, space: Space, trend: np.ndarray) -> Network:
        """Return monitors with the ``trend``'s columns, and find which of them share a site."""
        coordinates = Coordinates(xy, Metric(space), trend).embedded()
        return cls(replace(coordinates, site=site_ids(coordinates.points)))

    @classmethod
    def of(cls, monitors: Observations, trend: np.ndarray) -> Network:
        """Return the network of some observations, with the ``trend``'s columns."""
        network = cls(Coordinates(monitors.xy, Metric(monitors.space), trend, monitors.sites))
        timeline = monitors.timeline
        return network if timeline is None else network.over_time(monitors.periods, timeline)

    def over_time(self, periods: np.ndarray, timeline: Timeline) -> Network:
        """Return the same rows, each in one of the ``periods`` of a ``timeline``."""
        return Network(replace(self.coordinates, period=periods, timeline=timeline))

    def __len__(self) -> int:
        return len(self.coordinates)

    @property
    def xy(self) -> np.ndarray:
        """Each row's location."""
        return self.coordinates.xy

    @property
    def points(self) -> np.ndarray:
        """The same in the metric."""
        return self.coordinates.points

    @property
    def trend(self) -> np.ndarray:
        """The trend's columns at each row."""
        return self.coordinates.trend

    @property
    def metric(self) -> Metric:
        """How distances are measured."""
        return self.coordinates.metric

    @property
    def space(self) -> Space:
        """What the locations are in."""
        return self.metric.space

    @property
    def timeline(self) -> Timeline | None:
        """The model's periods, if it has any."""
        return self.coordinates.timeline

    @property
    def periods(self) -> np.ndarray:
        """Each row's position among those."""
        return self.coordinates.periods

    def take(self, rows: np.ndarray) -> Network:
        """Keep some rows."""
        return Network(self.coordinates.take(rows))

    def without(self, rows: np.ndarray) -> Network:
        """Leave some rows out."""
        return self.take(np.delete(np.arange(len(self)), rows)) if len(rows) else self

    def with_trend(self, trend: np.ndarray) -> Network:
        """Return the same monitors with other columns of the trend."""
        network = copy(self)
        network.coordinates = replace(self.coordinates, trend=trend)
        vars(network).pop("trend_basis", None)
        return network

    @lazy
    def trend_basis(self) -> np.ndarray:
        """Orthonormal columns that span the trend's."""
        return np.linalg.qr(self.trend)[0]

    def stretched(self, anisotropy: Anisotropy | None) -> Network:
        """Return the monitors in the metric in which a kernel with this anisotropy has none."""
        if anisotropy is None:
            return self
        metric = Metric(self.space, anisotropy.stretch(self.compass))
        return Network(self.coordinates.in_metric(metric))

    @lazy
    def compass(self) -> np.ndarray:
        """The directions east, north and, on the globe, up at the monitors' centre: as columns."""
        return compass_axes(self.space, self.points)

    @lazy
    def sites(self) -> np.ndarray:
        """Each row's site, numbered from 0 among those that this network has."""
        return np.unique(self.coordinates.sites, return_inverse=True)[1]

    @property
    def site_count(self) -> int:
        """The number of locations."""
        return len(self._site_starts) - 1

    @lazy
    def _rows_by_site(self) -> np.ndarray:
        return np.argsort(self.sites, kind="stable")

    @lazy
    def _site_starts(self) -> np.ndarray:
        """Where each site begins in ``_rows_by_site``, and where the last ends."""
        return np.append(0, np.cumsum(np.bincount(self.sites)))

    @lazy
    def first_rows(self) -> np.ndarray:
        """The first row of each site."""
        return self._rows_by_site[self._site_starts[:-1]]

    def rows_at(self, sites: np.ndarray) -> np.ndarray:
        """Return all rows of these sites, one site after another."""
        starts = self._site_starts[sites]
        counts = self._site_starts[sites + 1] - starts
        earlier = np.cumsum(counts) - counts
        return self._rows_by_site[np.repeat(starts - earlier, counts) + np.arange(counts.sum())]

    @lazy
    def tree(self) -> cKDTree:
        """Finds the nearest rows."""
        return cKDTree(self.points, balanced_tree=False)

    @lazy
    def site_tree(self) -> cKDTree:
        """Finds the nearest sites."""
        return cKDTree(self.points[self.first_rows], balanced_tree=False)

    @lazy
    def remote(self) -> np.ndarray:
        """Marks the few rows far from all others. They are fitted, but do not set the scale."""
        return remote(self.points)

    @lazy
    def diameter(self) -> float:
        """About the longest distance between two monitors that are not remote."""
        return diameter(self.points[~self.remote])

    @lazy
    def spacings(self) -> np.ndarray:
        """The distance from each site, or from a sample of them, to the nearest other site."""
        sites = self.site_tree.data
        sample = sites[:: len(sites) // _SPACING_SAMPLE + 1]
        distances, _ = self.site_tree.query(sample, k=2)
        return distances[:, 1]

    def unwrapped(self, xy: np.ndarray) -> np.ndarray:
        """Put longitudes within half a turn of the monitors', so that 180° is no seam."""
        if not self.space.geographic:
            return xy
        longitude = (xy[:, 0] - self._opposite_meridian) % 360 + self._opposite_meridian
        return np.column_stack([longitude, xy[:, 1]])

    @lazy
    def _opposite_meridian(self) -> float:
        directions = np.exp(1j * np.radians(self.xy[:, 0]))
        return float(np.degrees(np.angle(directions.sum()))) - 180

    def beyond(self, xy: np.ndarray, reach: float) -> np.ndarray:
        """Mark the locations that are further than ``reach`` from every monitor."""
        points = self.metric.embed(xy)
        far = np.zeros(len(points), dtype=bool)
        unsure = np.ones(len(points), dtype=bool)
        if len(points) >= _RUN:
            # Consecutive rows are often close, as in a grid. One search then settles a whole run.
            anchors = points[_RUN // 2 :: _RUN]
            run = np.minimum(np.arange(len(points)) // _RUN, len(anchors) - 1)
            offsets = points - anchors.take(run, axis=0)
            margin = self.tree.query(anchors)[0][run] - reach
            far = margin > 0
            unsure = margin**2 <= np.einsum("ij,ij->i", offsets, offsets)
        distances, _ = self.tree.query(points[unsure], distance_upper_bound=reach)
        far[unsure] = np.isinf(distances)
        return far

    @lazy
    def same_place(self) -> float:
        """The distance within which a place is at a monitor. It allows for reprojection."""
        return min(SAME_PLACE * self.diameter, 0.01 * float(np.median(self.spacings)))

    def monitor_at(self, xy: np.ndarray) -> np.ndarray:
        """Return a row at each location, or -1."""
        # The tree finds only what is nearer than its bound, and needs that to have a square.
        bound = max(2 * self.same_place, 1e-100)
        distances, rows = self.tree.query(self.metric.embed(xy), distance_upper_bound=bound)
        return np.where(distances <= self.same_place, rows, -1)
