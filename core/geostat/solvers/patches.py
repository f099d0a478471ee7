"""Cut the map of many monitors into overlapping patches of a few hundred.

The patches follow from the monitors alone, so that points and rasters agree. A saved model relies
on the numbers below: they are part of the file format.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ...runtime.hashing import fixed_permutation
from ...runtime.lazy import lazy
from ..network import Network

_CROWDED = 200
"""A box with more rows in and beside it is halved."""

_FEWEST_TO_CUT = 5
"""Sites. Halving a box cannot part the many rows of fewer."""

_MOST_OWN = 1500
_MOST_AROUND = 500
"""Rows within a patch and around it. Past these, a sample keeps its system small."""

_MARGIN = 0.1
"""Of a patch's side. Its weight fades over two margins, and monitors within two of it serve it."""

_SURROUND = 0.3
"""Of the monitors' extent. The patches at the edge reach so far out, and so leave no streaks."""

_NEAR = 20
"""Each probe within a patch brings so many of its nearest sites."""

_FAR = 6
"""Each probe on its rim brings so many from each thinner sample of the sites."""

_THINNING = 8

# The probes, in a box from 0 to 1: a grid within it, its corners and sides, and rings around it.
_GRID = np.indices((5, 5)).reshape(2, -1).T / 4
_RIM = _GRID[np.isin(_GRID, (0, 0.5, 1)).all(axis=1)]
_RINGS = 0.5 + np.vstack([(_RIM - 0.5) * times for times in (2, 4, 8)])


@dataclass(frozen=True, eq=False)
class Patch:
    """A box of the map, open where it reaches the edge, with the ``sites`` in and beside it."""

    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray
    sites: np.ndarray

    @property
    def reach(self) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the box in which it has any weight."""
        return self.low - self.margin, self.high + self.margin

    def weights(self, xy: np.ndarray) -> np.ndarray:
        """Rise smoothly from 0, a margin outside the box, to 1 a margin inside it."""
        weights = np.ones(len(xy))
        for axis, low, high, margin in zip(xy.T, self.low, self.high, self.margin):
            for inside in (axis - low, high - axis):
                ramp = np.clip(inside / (2 * margin) + 0.5, 0, 1)
                weights *= ramp * ramp * (3 - 2 * ramp)
        return weights


@dataclass(frozen=True, eq=False)
class _Halves:
    """A box that was cut across an ``axis``."""

    axis: int
    lower: _Halves | Patch
    upper: _Halves | Patch

    @lazy
    def reach(self) -> tuple[np.ndarray, np.ndarray]:
        lows, highs = zip(self.lower.reach, self.upper.reach)
        return np.minimum(*lows), np.maximum(*highs)


class Cover(NamedTuple):
    """A ``patch``, the ``rows`` of the places on which it weighs, and its ``weights`` there."""

    patch: Patch
    rows: np.ndarray
    weights: np.ndarray


class Patches:
    """A k-d tree of a network's places, and the rows that serve each of its leaves.

    A box is halved while it or its surroundings are crowded, so none reaches far into a town.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self._xy = network.unwrapped(network.xy[network.first_rows])
        self._rows_at_site = np.bincount(network.sites)
        latitude = np.radians(self._xy[:, 1].mean()) if network.space.geographic else 0.0
        self._ground_per_unit = np.array([max(np.cos(latitude), 0.05), 1])
        extent = np.max(np.ptp(self._xy, axis=0) * self._ground_per_unit)
        surround = _SURROUND * extent / self._ground_per_unit
        self._lowest = self._xy.min(axis=0) - surround
        self._highest = self._xy.max(axis=0) + surround
        self._root = self._grow(np.arange(len(self._xy)), np.full(2, -np.inf), np.full(2, np.inf))

    def _closed(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """End a box that is open at the edge of the map."""
        return np.maximum(low, self._lowest), np.minimum(high, self._highest)

    def _grow(self, sites: np.ndarray, low: np.ndarray, high: np.ndarray) -> _Halves | Patch:
        start, stop = self._closed(low, high)
        sides = (stop - start) * self._ground_per_unit
        margin = _MARGIN * np.maximum(sides, sides.max() / 4) / self._ground_per_unit
        xy = self._xy[sites]
        sites = sites[((xy >= start - 2 * margin) & (xy <= stop + 2 * margin)).all(axis=1)]

        axis = int(np.argmax(sides))
        cut = (start[axis] + stop[axis]) / 2
        crowded = self._rows_at_site[sites].sum() > _CROWDED and len(sites) >= _FEWEST_TO_CUT
        if not (crowded and start[axis] < cut < stop[axis]):
            return Patch(low, high, margin, sites)
        on_axis = np.arange(2) == axis
        lower = self._grow(sites, low, np.where(on_axis, cut, high))
        upper = self._grow(sites, np.where(on_axis, cut, low), high)
        return _Halves(axis, lower, upper)

    def covering(self, xy: np.ndarray) -> Iterator[Cover]:
        """Yield each patch that weighs on some of the locations."""
        xy = self._network.unwrapped(xy)
        axes = np.ascontiguousarray(xy.T)
        pending = [(self._root, np.arange(len(xy)))]
        while pending:
            node, rows = pending.pop()
            if not len(rows):
                continue
            if isinstance(node, _Halves):
                along = axes[node.axis].take(rows)
                _, end_of_lower = node.lower.reach
                start_of_upper, _ = node.upper.reach
                pending.append((node.lower, rows[along < end_of_lower[node.axis]]))
                pending.append((node.upper, rows[along > start_of_upper[node.axis]]))
                continue
            weights = node.weights(xy.take(rows, axis=0))
            if weights.any():
                yield Cover(node, rows[weights > 0], weights[weights > 0])

    def rows_serving(self, patch: Patch) -> np.ndarray:
        """Return the network's rows in and beside a patch, and a sample of those further out."""
        network = self._network
        around = np.setdiff1d(self._sites_around(patch), patch.sites)
        own_rows = _sample(network.rows_at(patch.sites), _MOST_OWN)
        rows_around = _sample(network.rows_at(around), _MOST_AROUND)
        return np.sort(np.concatenate([own_rows, rows_around]))

    def _sites_around(self, patch: Patch) -> np.ndarray:
        low, high = self._closed(patch.low, patch.high)
        low = low - patch.margin
        high = high + patch.margin

        def nearest(tree: cKDTree, probes: np.ndarray, count: int) -> np.ndarray:
            points = self._network.metric.embed(low + probes * (high - low))
            return tree.query(points, k=count)[1].ravel()

        all_sites = self._network.site_tree
        near = nearest(all_sites, _GRID, min(_NEAR, len(self._xy)))
        far = [sites[nearest(tree, _RIM, _FAR)] for sites, tree in self._thinner_samples]
        # A town nearby would take all of those places, and hide the sites on the other side.
        beyond = nearest(all_sites, _RINGS, 2)
        return np.concatenate([near, *far, beyond])

    @lazy
    def _thinner_samples(self) -> list[tuple[np.ndarray, cKDTree]]:
        """Ever thinner samples of the sites, through which a patch sees across a wide gap."""
        points = self._network.points[self._network.first_rows]
        sites = fixed_permutation(len(points))
        samples = []
        while len(sites) // _THINNING >= _FAR:
            sites = sites[: len(sites) // _THINNING]
            samples.append((sites, cKDTree(points[sites], balanced_tree=False)))
        return samples


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[fixed_permutation(len(rows))[:most]]
