"""Errors that follow how well the monitors nearby, and in the same period, are predicted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..runtime.lazy import lazy
from .coordinates import Coordinates
from .network import Network

# A saved model relies on these numbers: they are part of the file format.
_NEIGHBOURS = 30
"""Sites. The mean of so many squares is good to about a quarter."""

_LARGEST_SQUARE = 12.0
"""A z-score counts as at most 3.5, so that one outlier cannot widen a whole region's errors."""

_SHRINKAGE = 0.2
"""The share of the way back from the local mean to 1."""

_PRIOR_ROWS = 20
"""A period's own squares are pooled with so many of the usual size."""

_KNOTS_PER_ROOT = 6
"""Along each axis, per root of the number of monitors: several between two neighbours."""

_MOST_KNOTS = 1500


@dataclass(frozen=True, eq=False)
class LocalVariance:
    """A factor for each variance. ``squares`` holds each row's squared leave-one-out z-score.

    Over the map, it is the weighted mean of the nearest squares. That is worked out on a lattice
    which is finer where the monitors are, and interpolated. It is then quick to look up,
    continuous, and the same for points and rasters.
    """

    network: Network
    squares: np.ndarray

    @classmethod
    def learn(cls, network: Network, squares: np.ndarray) -> LocalVariance:
        """A row that could not be predicted has NaN, and counts as a usual one."""
        return cls(network, np.minimum(np.nan_to_num(squares, nan=1.0), _LARGEST_SQUARE))

    def at(self, places: Coordinates) -> np.ndarray:
        """Return the factor for each place in its period.

        The squares are learnt at new sites, and say nothing of a monitor's own other periods.
        """
        over_map = np.where(places.on_site, 1.0, self.over_map(places.xy))
        return over_map * self.by_period[places.periods]

    @lazy
    def by_period(self) -> np.ndarray:
        """The factor for each period. Some are harder to predict than others, as winters are."""
        periods = self.network.periods
        count = self.network.coordinates.period_count
        if count == 1 or not self.squares.any():
            return np.ones(count)
        sums = np.bincount(periods, self.squares / self.squares.mean(), count)
        sizes = np.bincount(periods, minlength=count)
        return (sums + _PRIOR_ROWS) / (sizes + _PRIOR_ROWS)

    def over_map(self, xy: np.ndarray) -> np.ndarray:
        """Return the factor at each location, between the four nodes of the lattice around it."""
        x_knots, y_knots = self._knots
        x, y = self.network.unwrapped(xy).T
        column, east_share = _between(x_knots, x)
        row, north_share = _between(y_knots, y)

        # Nodes are numbered northwards within each column. Each is worked out at its first use.
        height = len(y_knots)
        south_west = column * height + row
        corners = np.array([0, 1, height, height + 1])
        in_use = np.zeros(len(x_knots) * height, dtype=bool)
        in_use[south_west] = True
        nodes = np.unique(np.flatnonzero(in_use)[:, None] + corners)
        factors = self._node_factors
        nodes = nodes[np.isnan(factors[nodes])]
        node_xy = np.column_stack([x_knots[nodes // height], y_knots[nodes % height]])
        factors[nodes] = self._exactly(node_xy)

        sw, nw, se, ne = (factors.take(south_west + corner) for corner in corners)
        west = sw + north_share * (nw - sw)
        east = se + north_share * (ne - se)
        return west + east_share * (east - west)

    @lazy
    def _node_factors(self) -> np.ndarray:
        return np.full(len(self._knots[0]) * len(self._knots[1]), np.nan)

    @lazy
    def _knots(self) -> list[np.ndarray]:
        """For each axis: half at even steps, and half at quantiles of the monitors."""
        count = min(int(_KNOTS_PER_ROOT * np.sqrt(len(self.network))), _MOST_KNOTS)
        knots = []
        for axis in self.network.unwrapped(self.network.xy).T:
            margin = max(np.ptp(axis) / 10, 1e-9 * (1 + abs(axis[0])))
            even = np.linspace(axis.min() - margin, axis.max() + margin, count // 2)
            knots.append(np.union1d(even, np.quantile(axis, np.linspace(0, 1, count // 2))))
        return knots

    def _exactly(self, xy: np.ndarray) -> np.ndarray:
        """A weight falls to zero at the first site left out, so no site enters with a jump.

        From far away, the nearest sites are one small spot at the edge of a gap, and count less.
        """
        count = min(_NEIGHBOURS + 1, len(self._by_site))
        distances, near = self.network.site_tree.query(self.network.metric.embed(xy), k=count)
        weights = (1 - (distances / distances[:, -1:]) ** 2) ** 2 + 1e-9
        local_mean = np.sum(weights * self._by_site[near], axis=1) / weights.sum(axis=1)
        closeness = weights[:, 0]
        return 1 + (1 - _SHRINKAGE) * closeness * (local_mean - 1)

    @lazy
    def _by_site(self) -> np.ndarray:
        sites = self.network.sites
        return np.bincount(sites, self.squares) / np.bincount(sites)


def _between(knots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the knot below each value, and the share of the way to the next."""
    position = np.interp(values, knots, np.arange(len(knots)))
    below = np.minimum(position.astype(np.intp), len(knots) - 2)
    return below, position - below
