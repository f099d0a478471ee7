"""Kriging from many monitors, by overlapping patches that are each solved once and blended.

The patches follow from the monitors alone, so that points and rasters agree. A saved model relies
on the numbers below: they are part of the file format.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ...runtime.hashing import fixed_permutation
from ...runtime.task import SILENT, Task
from ..network import Network
from .exact import ExactKriging
from .local import LocalKriging

_CROWDED, _MOST_OWN, _MOST_AROUND = 200, 1500, 500  # Monitors.
_FEWEST_TO_CUT = 5  # Sites.
_MARGIN = 0.1  # Of a patch's side. Every monitor within two margins of it serves it.
_SURROUND = 0.3  # Of the monitors' extent.
_PROBES, _NEAR, _FAR, _THINNING = 5, 20, 6, 8
_GRID = np.indices((_PROBES, _PROBES)).reshape(2, -1).T / (_PROBES - 1)
_RIM = _GRID[(np.abs(_GRID - 0.5) % 0.5 == 0).all(axis=1)]
_RINGS = 0.5 + np.vstack([(_RIM - 0.5) * times for times in (2, 4, 8)])


@dataclass(frozen=True)
class _Patch:
    """A box of the map, open where it reaches the edge, with the ``sites`` in and beside it."""

    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray
    sites: np.ndarray

    def weights(self, xy: np.ndarray) -> np.ndarray:
        """Rise smoothly from 0, a margin outside the box, to 1 a margin inside it."""
        weights = np.ones(len(xy))
        for axis, low, high, margin in zip(xy.T, self.low, self.high, self.margin):
            for inside in (axis - low, high - axis):
                ramp = np.clip(inside / (2 * margin) + 0.5, 0, 1)
                weights *= ramp * ramp * (3 - 2 * ramp)
        return weights


@dataclass(frozen=True)
class _Split:
    """Patches on the first side reach up to ``ends[0]``, and on the second down to ``ends[1]``."""

    axis: int
    ends: tuple[float, float]
    sides: tuple[_Split | _Patch, _Split | _Patch]


class Patches:
    """A k-d tree of the monitors' places, and the monitors that serve each of its leaves.

    A box is halved while it or its surroundings are crowded, so none reaches far into a town.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self._xy = network.unwrapped(network.xy[network.first_rows])
        self._rows = np.bincount(network.sites)
        latitude = np.radians(self._xy[:, 1].mean()) if network.space.geographic else 0.0
        self._ground = np.array([max(np.cos(latitude), 0.05), 1])
        # With room around the monitors, the patches at the edge are wide, and leave no streaks.
        room = _SURROUND * np.max(np.ptp(self._xy, axis=0) * self._ground) / self._ground
        self._bounds = self._xy.min(axis=0) - room, self._xy.max(axis=0) + room
        self._root = self._grow(np.arange(len(self._xy)), np.full(2, -np.inf), np.full(2, np.inf))[
            0
        ]

    def _grow(
        self, sites: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> tuple[_Split | _Patch, np.ndarray, np.ndarray]:
        """Also return the corners of the box that the node's patches reach."""
        start, stop = np.maximum(low, self._bounds[0]), np.minimum(high, self._bounds[1])
        sides = (stop - start) * self._ground
        margin, xy = _MARGIN * np.maximum(sides, sides.max() / 4) / self._ground, self._xy[sites]
        sites = sites[((xy >= start - 2 * margin) & (xy <= stop + 2 * margin)).all(axis=1)]
        axis = int(np.argmax(sides))
        cut, across = (start[axis] + stop[axis]) / 2, np.arange(2) == axis
        crowded = self._rows[sites].sum() > _CROWDED and len(sites) >= _FEWEST_TO_CUT
        if not (crowded and start[axis] < cut < stop[axis]):
            return _Patch(low, high, margin, sites), low - margin, high + margin
        first = self._grow(sites, low, np.where(across, cut, high))
        second = self._grow(sites, np.where(across, cut, low), high)
        split = _Split(axis, (first[2][axis], second[1][axis]), (first[0], second[0]))
        return split, np.minimum(first[1], second[1]), np.maximum(first[2], second[2])

    def covering(self, xy: np.ndarray) -> Iterator[tuple[_Patch, np.ndarray, np.ndarray]]:
        """Yield each patch that weighs on some of the places, with their rows and weights."""
        xy = self._network.unwrapped(xy)
        axes, pending = np.ascontiguousarray(xy.T), [(self._root, np.arange(len(xy)))]
        while pending:
            node, rows = pending.pop()
            if isinstance(node, _Split):
                along = axes[node.axis].take(rows)
                parts = rows[along < node.ends[0]], rows[along > node.ends[1]]
                pending += [(side, part) for side, part in zip(node.sides, parts) if len(part)]
            elif (weights := node.weights(xy.take(rows, axis=0))).any():
                yield node, rows[weights > 0], weights[weights > 0]

    @cached_property
    def _levels(self) -> list[tuple[np.ndarray, cKDTree]]:
        """Ever thinner samples of the sites, through which a patch sees across a wide gap."""
        points = self._network.points[self._network.first_rows]
        sites, levels = fixed_permutation(len(points)), []
        while len(sites := sites[: len(sites) // _THINNING]) >= _FAR:
            levels.append((sites, cKDTree(points[sites], balanced_tree=False)))
        return levels

    def monitors(self, patch: _Patch) -> np.ndarray:
        network = self._network
        low = np.maximum(patch.low, self._bounds[0]) - patch.margin
        high = np.minimum(patch.high, self._bounds[1]) + patch.margin
        probes, rim, rings = (network.embed(low + s * (high - low)) for s in (_GRID, _RIM, _RINGS))
        near = network.site_tree.query(probes, k=min(_NEAR, len(self._xy)))[1].ravel()
        far = [sites[tree.query(rim, k=_FAR)[1].ravel()] for sites, tree in self._levels]
        # A town nearby would take all of those places, and hide the sites on the other side.
        far.append(network.site_tree.query(rings, k=2)[1].ravel())
        own = network.rows_at(patch.sites)
        around = network.rows_at(np.setdiff1d(np.concatenate([near, *far]), patch.sites))
        kept = (
            r[fixed_permutation(len(r))[:most]]
            for r, most in ((own, _MOST_OWN), (around, _MOST_AROUND))
        )
        return np.sort(np.concatenate(list(kept)))


class Blend:
    """Predicts with a solver for each patch, which ``solve`` makes from the patch's monitors.

    ``room`` is about how many matrix cells of those solvers may be kept.
    """

    def __init__(self, patches: Patches, solve: Callable[[np.ndarray], Any], room: int) -> None:
        self._patches, self._solve, self._room = patches, solve, room
        self._solved: dict[int, Any] = {}

    def _solver(self, patch: _Patch) -> Any:
        if (solver := self._solved.get(id(patch))) is None:
            solver = self._solve(self._patches.monitors(patch))
            if self._room > 0:
                self._room -= solver.cells
                self._solved[id(patch)] = solver
        return solver

    def mean(self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        return self.predict(xy, trend, task)[0]

    def predict(
        self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        covering, sums = list(self._patches.covering(xy[:, :2])), np.zeros((3, len(xy)))

        def solve(part: tuple[_Patch, np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            solver, rows = self._solver(part[0]), part[1]
            return solver.predict(xy.take(rows, axis=0), trend[rows], task.worker(), dense=dense)

        for moments, (_, rows, weights) in zip(
            task.stream(solve, covering, len(covering)), covering
        ):
            for total, values in zip(sums, (*moments, 1.0)):
                total[rows] += weights * values
        return sums[0] / sums[2], sums[1] / sums[2]

    def covariance(self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        """Two places are related by the patches that they share, at the root of their weights."""
        count, size = xy.shape[:2]
        joint, totals = np.zeros((count, size, size)), np.zeros((count, size))
        for patch, rows, weights in self._patches.covering(xy.reshape(count * size, -1)[:, :2]):
            task.check()
            (sets, by_set), (places, by_place) = (
                np.unique(part, return_inverse=True) for part in np.divmod(rows, size)
            )
            roots, part = np.zeros((len(sets), len(places))), np.ix_(sets, places)
            roots[by_set, by_place] = np.sqrt(weights)
            own = self._solver(patch).covariance(xy[part], trend[part], task)
            joint[np.ix_(sets, places, places)] += own * roots[:, :, None] * roots[:, None, :]
            totals[part] += roots**2
        return joint / np.sqrt(totals[:, :, None] * totals[:, None, :])


class PatchKriging(LocalKriging):
    """Each patch has its own intercept, and takes the global coefficients as its prior.

    Monitors are left out by their nearest neighbours.
    """

    def __init__(self, patches: Patches, room: int, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._blend = Blend(patches, self._of_patch, room)

    def _of_patch(self, rows: np.ndarray) -> ExactKriging:
        prior = np.linalg.inv(self._inverse)[1:] if self._trend.shape[1] > 1 else None
        known = self._trend[rows], self._residuals[rows]
        return ExactKriging(self._network.take(rows), *known, self._kernel, prior)

    def predict(
        self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self._blend.predict(xy, trend, task, dense=dense)
        return trend @ self.coefficients + mean, variance

    def covariance(self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        return self._blend.covariance(xy, trend, task)
