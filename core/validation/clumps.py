"""The clumps that sites form, such as plots or tracks, and clusters made of them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import stdtrit

from .units import linked, renumbered

_NEAREST = 256
"""So many sites around each probe are searched for one of another fold."""

_LINK = 2.4
"""Sides of a cell. Sites in neighbouring cells are then of one clump, nearly always."""

_STEP = 2**0.5
"""Each clustering's cells have twice the area of the last."""

# Keeping clumps whole must leave enough of them, and even enough, to make folds.
_FEWEST_TO_KEEP_WHOLE = 5
_LARGEST_TO_KEEP_WHOLE = 0.25

_SAME_DISTANCE = 0.2
"""A pair within a clump is set against one between clumps if their distances agree so well."""

# Clumps stand apart if so many such pairs differ this much more between than within, this surely.
_FEWEST_PAIRS = 50
_LEAST_EXCESS = 1.15
_CONFIDENCE = 0.95


def _cells(points: np.ndarray, side: float) -> np.ndarray:
    """Return a number for the cell of a square grid that holds each point."""
    column, row = np.minimum(points / side, 2**30).astype(np.int64).T
    return column << 31 | row


class Clumps:
    """Keeps one of the planar ``sites`` from each cell of a grid, and links those into clumps.

    :param side: Of a cell, which is small beside the distances to be matched.
    :param probes: The sites at which distances are measured. They may repeat.
    """

    def __init__(self, sites: np.ndarray, side: float, probes: np.ndarray) -> None:
        sites = sites - sites.min(axis=0)
        _, self._kept, self._kept_of_site = np.unique(
            _cells(sites, side), return_index=True, return_inverse=True
        )
        self._points = sites[self._kept]
        self._probes, self._repeats = np.unique(probes, return_inverse=True)
        tree = cKDTree(self._points, balanced_tree=False, compact_nodes=False)
        ranks = list(range(1, min(_NEAREST, len(self._kept)) + 1))
        self._distances, self._near = tree.query(sites[self._probes], k=ranks)
        links = tree.query_pairs(_LINK * side, output_type="ndarray")
        self._clumps = linked(len(self._kept), links)

    @property
    def labels(self) -> np.ndarray:
        """Each site's clump."""
        return self._clumps[self._kept_of_site]

    def held_out(self, folds: np.ndarray) -> np.ndarray:
        """Return each probe's distance to another of the sites' ``folds``.

        If there is none nearby, it is that to the furthest site searched.
        """
        other = folds[self._kept][self._near] != folds[self._probes, None]
        other[:, -1] = True
        nearest = self._distances[np.arange(len(other)), other.argmax(axis=1)]
        return nearest[self._repeats]

    def clusterings(self, side: float) -> Iterator[np.ndarray]:
        """Yield the sites' clumps, and then their cells of ever more than this ``side``.

        Only a clump that is wider than a cell is cut.
        """
        centres, widths = self._boxes()
        cells = np.where(widths <= side, -1 - self._clumps, _cells(self._points, side))
        while True:
            _, clusters = np.unique(cells, return_inverse=True)
            yield clusters[self._kept_of_site]
            cells = _cells(np.where(widths[:, None] <= side, centres, self._points), side)
            side *= _STEP

    def _boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and the longer side of the box around each kept site's clump."""
        order = np.argsort(self._clumps, kind="stable")
        starts = np.flatnonzero(np.diff(self._clumps[order], prepend=-1))
        low = np.minimum.reduceat(self._points[order], starts)[self._clumps]
        high = np.maximum.reduceat(self._points[order], starts)[self._clumps]
        return (low + high) / 2, (high - low).max(axis=1)

    def stand_apart(self, values: np.ndarray) -> bool:
        """Test whether sites differ more between clumps than within one, at the same distance.

        A clump then shares something that the places around it do not, such as a sensor's drift
        or a polygon's label. ``values`` is (sites, variables).
        """
        sizes = np.bincount(self.labels)
        if len(sizes) < _FEWEST_TO_KEEP_WHOLE or sizes.max() > _LARGEST_TO_KEEP_WHOLE * sizes.sum():
            return False
        probes, between, within = self._paired_squares(values)
        if len(probes) < _FEWEST_PAIRS or between.sum() <= _LEAST_EXCESS * within.sum():
            return False
        excess = between - within
        by_clump = np.bincount(renumbered(self.labels[probes]), excess - excess.mean())
        standard_error = np.sqrt(by_clump @ by_clump)
        return bool(excess.sum() > stdtrit(len(by_clump) - 1, _CONFIDENCE) * standard_error)

    def _paired_squares(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pair each probe with the nearest site of another clump, and one of its own as far away.

        Return the probes that have both, and their squared differences from each.
        """
        rows = np.arange(len(self._probes))
        own = self._clumps[self._near] == self.labels[self._probes, None]
        across = own.argmin(axis=1)
        gap = self._distances[rows, across]
        mismatch = np.where(own, np.abs(self._distances - gap[:, None]), np.inf)
        along = mismatch.argmin(axis=1)

        def squares(partner: np.ndarray) -> np.ndarray:
            differences = values[self._kept[self._near[rows, partner]]] - values[self._probes]
            return (differences**2).sum(axis=1)

        between = squares(across)
        within = squares(along)
        paired = ~own.all(axis=1) & (mismatch[rows, along] < _SAME_DISTANCE * gap)
        paired &= ~np.isnan(between + within)
        return self._probes[paired], between[paired], within[paired]
