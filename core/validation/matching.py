"""Cluster sites so that a held-out one lies as far from the rest as the places to predict do.

This is nearest-neighbour distance matching for k folds (Linnenbrink et al. 2024). Its clusters
here are the cells of a grid, of the side that matches best, which takes linear time.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ..data.space import diameter
from .area import covered_area
from .clumps import Clumps
from .units import deal, linked, renumbered

_PROBES = 3000
"""Distances are measured from so many rows."""

_DEALS = 8
"""So many ways of dealing whole clumps to folds are tried."""

# Folds need so many clusters, of which none has more than this share of the rows. Natural clumps
# are allowed more than the cells of a grid.
_FEWEST_CLUMPS = 3
_LARGEST_CLUMP = 0.4
_FEWEST_CELLS = 10
_LARGEST_CELL = 0.25

_COARSEST_START = 1 / 12
"""Of the sites' extent: the widest cell that the search begins with."""

_FINE = 1 / 4
"""Of the side of a cell. Distances are told apart down to this."""

_MOST_REFINEMENTS = 12

_LEAST_GAIN = 0.25
"""Clusters must match better than random folds by this, in the mean gap between log distances."""

_QUANTILES = (np.arange(50) + 0.5) / 50


class Sites(NamedTuple):
    """A tree of distinct planar points, each with its number of rows, its group and its values."""

    tree: cKDTree
    rows: np.ndarray
    groups: np.ndarray
    values: np.ndarray

    @property
    def first_of_group(self) -> np.ndarray:
        """For each site, the first site of its group."""
        _, first = np.unique(self.groups, return_index=True)
        return first[self.groups]


@dataclass(frozen=True)
class Matching:
    """The clusters that match best, and three median distances to the nearest site.

    :param clusters: An entry for each site, or ``None`` if random folds match as well.
    :param wanted: From the places to predict.
    :param spacing: From another site.
    :param achieved: From a held-out site, in the folds that ``seed`` deals.
    :param nearest: The site that is nearest to each place.
    :param whole_clumps: Whether the values showed that no plot or track may be cut.
    """

    clusters: np.ndarray | None
    wanted: float
    spacing: float
    achieved: float
    seed: int
    nearest: np.ndarray
    whole_clumps: bool = False


def match_distances(sites: Sites, targets: np.ndarray | None, count: int, seed: int) -> Matching:
    """Find clusters of ``sites`` whose ``count`` folds imitate prediction at planar ``targets``.

    Without those, the places to predict are the area that the sites cover.
    """
    rng = np.random.default_rng([seed, 1])
    tree = sites.tree
    wanted, nearest = tree.query(covered_area(tree.data, rng) if targets is None else targets)
    probes = _probes(sites.rows, rng)
    to_next_site = tree.query(tree.data[probes], k=2)[0][:, 1]
    # Over half of the places may lie on the sites themselves.
    typical = float(max(np.median(wanted), np.quantile(wanted, 0.75) / 3))
    spacing = float(np.median(to_next_site))
    best = Matching(None, typical, spacing, spacing, seed, nearest)
    # A small even sample can look clustered by chance.
    least_gain = max(_LEAST_GAIN, 2 / np.sqrt(tree.n))
    side = min(typical, _COARSEST_START * diameter(tree.data))
    if side <= 0 or _gaps(to_next_site, wanted, side).mean() > -least_gain:
        return best

    clumps, side = _fine_enough(sites, side, probes)

    def held_out(clusters: np.ndarray) -> np.ndarray:
        return clumps.held_out(deal(clusters, sites.rows, count, seed))

    unclustered = to_next_site
    if sites.groups.max() + 1 < tree.n:
        unclustered = np.maximum(to_next_site, held_out(sites.groups))
        best = replace(best, achieved=np.median(unclustered))
    # Where nothing matches well, a test that is too hard is better than one that is too easy.
    gaps = _gaps(unclustered, wanted, side)
    least_mismatch = np.maximum(gaps, -2 * gaps).mean() - least_gain

    for clusters in _clusterings(clumps, sites, side):
        distances = held_out(clusters)
        gaps = _gaps(distances, wanted, side)
        mismatch = np.abs(gaps).mean()
        if mismatch < least_mismatch:
            best = replace(best, clusters=clusters, achieved=np.median(distances))
            least_mismatch = mismatch
        if gaps.mean() > _LEAST_GAIN / 2:  # Larger cells would only be further too hard.
            break
    return _with_whole_clumps(best, clumps, sites, count)


def _probes(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw sites evenly along their order, each as often as it has ``rows``."""
    positions = (np.arange(_PROBES) + rng.random(_PROBES)) / _PROBES * rows.sum()
    return np.searchsorted(np.cumsum(rows), positions)


def _clusterings(clumps: Clumps, sites: Sites, side: float) -> Iterator[np.ndarray]:
    """Yield ever coarser clusters that keep each group whole, as long as they can make folds."""
    first_of_group = sites.first_of_group
    for step, cells in enumerate(clumps.clusterings(side)):
        clusters = renumbered(cells[first_of_group])
        if clusters.max() + 1 < (_FEWEST_CELLS if step else _FEWEST_CLUMPS):
            return
        if step and _largest_share(clusters, sites.rows) > _LARGEST_CELL:
            return
        yield clusters


def _largest_share(clusters: np.ndarray, rows: np.ndarray) -> float:
    return float(np.bincount(clusters, rows).max() / rows.sum())


def _fine_enough(sites: Sites, side: float, probes: np.ndarray) -> tuple[Clumps, float]:
    """Cut a city among a few rural sites, which could not be predicted from those alone."""
    for _ in range(_MOST_REFINEMENTS):
        clumps = Clumps(sites.tree.data, _FINE * side, probes)
        finest = next(clumps.clusterings(side))
        if _largest_share(finest, sites.rows) <= _LARGEST_CLUMP:
            break
        side /= 3
    return clumps, side


def _with_whole_clumps(best: Matching, clumps: Clumps, sites: Sites, count: int) -> Matching:
    """Hold out whole clumps instead, if the values show that each has something of its own."""
    if best.clusters is None or not clumps.stand_apart(sites.values):
        return best
    labels = clumps.labels
    joined_by_groups = np.column_stack([labels, labels[sites.first_of_group]])
    clusters = linked(labels.max() + 1, joined_by_groups)[labels]
    if not _FEWEST_CLUMPS <= clusters.max() + 1 < best.clusters.max() + 1:
        return best
    # That is already a hard test, so avoid a deal that puts neighbouring clumps in one fold.
    distances = {
        seed: clumps.held_out(deal(clusters, sites.rows, count, seed))
        for seed in range(best.seed, best.seed + _DEALS)
    }
    easiest = min(distances, key=lambda seed: distances[seed].mean())
    achieved = np.median(distances[easiest])
    return replace(best, clusters=clusters, achieved=achieved, seed=easiest, whole_clumps=True)


def _gaps(distances: np.ndarray, wanted: np.ndarray, side: float) -> np.ndarray:
    """Compare quantiles as logarithms, so that one wide void does not decide the match."""

    def log_quantiles(sample: np.ndarray) -> np.ndarray:
        return np.log(np.quantile(sample, _QUANTILES) + _FINE * side)

    return log_quantiles(distances) - log_quantiles(wanted)
