"""Errors that follow how well the monitors nearby are themselves predicted."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from .network import Network

_NEIGHBOURS = 30
_LARGEST_SQUARE = 12.0
_SHRINKAGE = 0.2
_KNOTS_PER_ROOT, _MOST_KNOTS = 6, 1500


@dataclass(frozen=True)
class LocalVariance:
    """``squares`` holds each monitor's squared leave-one-out z-score.

    A variance is multiplied by the weighted mean of the nearest of them. That is worked out on a
    lattice which is finer where the monitors are, and interpolated: it is then quick to look up,
    continuous, and the same for points and rasters.
    """

    network: Network
    squares: np.ndarray

    @classmethod
    def learn(cls, network: Network, z_scores: np.ndarray) -> LocalVariance:
        return cls(network, np.minimum(np.nan_to_num(z_scores, nan=1.0) ** 2, _LARGEST_SQUARE))

    @cached_property
    def _knots(self) -> list[np.ndarray]:
        count = min(int(_KNOTS_PER_ROOT * np.sqrt(len(self.network))), _MOST_KNOTS)
        knots = []
        for axis in self.network.unwrapped(self.network.xy).T:
            margin = max(np.ptp(axis) / 10, 1e-9 * (1 + abs(axis[0])))
            even = np.linspace(axis.min() - margin, axis.max() + margin, count // 2)
            knots.append(np.union1d(even, np.quantile(axis, np.linspace(0, 1, count // 2))))
        return knots

    def at(self, xy: np.ndarray) -> np.ndarray:
        """Return the factor for the variance at each place."""
        (xs, ys), lower, shares = self._knots, [], []
        for knots, axis in zip(self._knots, self.network.unwrapped(xy).T):
            position = np.interp(axis, knots, np.arange(len(knots)))
            lower.append(np.minimum(position.astype(np.intp), len(knots) - 2))
            shares.append(position - lower[-1])
        corner, steps = lower[0] * len(ys) + lower[1], (0, 1, len(ys), len(ys) + 1)
        used = np.zeros(len(xs) * len(ys), dtype=bool)
        used[corner] = True
        nodes = np.unique(np.flatnonzero(used)[:, None] + steps)
        values = np.empty(len(used))
        values[nodes] = self._exactly(np.column_stack([xs[nodes // len(ys)], ys[nodes % len(ys)]]))
        a, b, c, d = (values.take(corner + step) for step in steps)
        west, east = a + shares[1] * (b - a), c + shares[1] * (d - c)
        return west + shares[0] * (east - west)

    def _exactly(self, xy: np.ndarray) -> np.ndarray:
        """A weight falls to zero at the first site left out, so no site enters with a jump.

        From far away, the nearest sites are one small spot at the edge of a gap, and count less.
        """
        tree, means = self._by_site
        distances, near = tree.query(self.network.embed(xy), k=min(_NEIGHBOURS + 1, len(means)))
        weights = (1 - (distances / distances[:, -1:]) ** 2) ** 2 + 1e-9
        local = (weights * means[near]).sum(axis=1) / weights.sum(axis=1)
        return 1 + (1 - _SHRINKAGE) * weights[:, 0] * (local - 1)

    @cached_property
    def _by_site(self) -> tuple[cKDTree, np.ndarray]:
        sites = self.network.sites
        means = np.bincount(sites, self.squares) / np.bincount(sites)
        return self.network.site_tree, means
