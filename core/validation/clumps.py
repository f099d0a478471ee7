"""The clumps that sites form, such as plots or tracks, and clusters made of them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import stdtrit

from .units import linked, renumbered

_NEAREST = 256
_STEP = 2**0.5
_FEWEST_TO_KEEP_WHOLE, _LARGEST_TO_KEEP_WHOLE = 5, 0.25
_FEWEST_PAIRS, _LEAST_EXCESS, _SURE = 50, 1.15, 0.95


def _cells(points: np.ndarray, side: float) -> np.ndarray:
    column, row = np.minimum(points / side, 2**30).astype(np.int64).T
    return column << 31 | row


class Clumps:
    """Keeps one site from each cell of a grid that is fine beside the distances to be matched."""

    def __init__(self, sites: np.ndarray, side: float, probes: np.ndarray) -> None:
        sites = sites - sites.min(axis=0)
        _, self._kept, self._cell = np.unique(
            _cells(sites, side), return_index=True, return_inverse=True
        )
        self._points = sites[self._kept]
        self._probes, self._repeats = np.unique(probes, return_inverse=True)
        tree = cKDTree(self._points, balanced_tree=False, compact_nodes=False)
        nearest = list(range(1, min(_NEAREST, len(self._kept)) + 1))
        self._distances, self._near = tree.query(sites[self._probes], k=nearest)
        self._clumps = linked(len(self._kept), tree.query_pairs(2.4 * side, output_type="ndarray"))

    def held_out(self, folds: np.ndarray) -> np.ndarray:
        """Return each probe's distance to another fold, or to the furthest site searched."""
        other = folds[self._kept][self._near] != folds[self._probes, None]
        other[:, -1] = True
        return self._distances[np.arange(len(other)), other.argmax(axis=1)][self._repeats]

    def clusterings(self, side: float) -> Iterator[np.ndarray]:
        """Yield the clumps, such as plots, then ever larger cells. Only wider clumps are cut."""
        points, clumps = self._points, self._clumps
        order = np.argsort(clumps, kind="stable")
        starts = np.flatnonzero(np.diff(clumps[order], prepend=-1))
        low, high = (f.reduceat(points[order], starts)[clumps] for f in (np.minimum, np.maximum))
        centres, widths = (low + high) / 2, (high - low).max(axis=1, keepdims=True)
        cells = np.where(widths[:, 0] <= side, -1 - clumps, _cells(points, side))
        while True:
            yield np.unique(cells, return_inverse=True)[1][self._cell]
            cells = _cells(np.where(widths <= side, centres, points), side)
            side *= _STEP

    @property
    def labels(self) -> np.ndarray:
        return self._clumps[self._cell]

    def stand_apart(self, values: np.ndarray) -> bool:
        """Test whether sites differ more between clumps than within one, at the same distance.

        A clump then shares something that the places around it do not, such as a sensor's drift
        or a polygon's label. ``values`` is (sites, variables).
        """
        sizes = np.bincount(self.labels)
        if len(sizes) < _FEWEST_TO_KEEP_WHOLE or sizes.max() > _LARGEST_TO_KEEP_WHOLE * sizes.sum():
            return False
        probes, distances, near = self._probes, self._distances, self._near
        own, rows = self._clumps[near] == self.labels[probes, None], np.arange(len(probes))
        across = own.argmin(axis=1)
        gap = distances[rows, across]
        mismatch = np.where(own, np.abs(distances - gap[:, None]), np.inf)
        along = mismatch.argmin(axis=1)
        between, within = (
            ((values[self._kept[near[rows, other]]] - values[probes]) ** 2).sum(axis=1)
            for other in (across, along)
        )
        paired = ~own.all(axis=1) & (mismatch[rows, along] < gap / 5) & ~np.isnan(between + within)
        excess = (between - within)[paired]
        if (
            len(excess) < _FEWEST_PAIRS
            or between[paired].sum() <= _LEAST_EXCESS * within[paired].sum()
        ):
            return False
        sums = np.bincount(renumbered(self.labels[probes[paired]]), excess - excess.mean())
        return bool(excess.sum() > stdtrit(len(sums) - 1, _SURE) * np.sqrt(sums @ sums))
