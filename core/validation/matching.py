"""Cluster sites so that a held-out one lies as far from the rest as the places to predict do.

This is nearest-neighbour distance matching for k folds (Linnenbrink et al. 2024). Its clusters
here are the cells of a grid, of the side that matches best, which takes linear time.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..data.space import diameter
from .area import covered_area
from .clumps import Clumps
from .units import deal, linked, renumbered

_PROBES, _DEALS = 1500, 8
_FEWEST_CLUMPS, _FEWEST_CELLS = 3, 10
_COARSEST_START = 1 / 12  # Of the sites' extent.
_LEAST_GAIN = 0.25  # In the mean gap between the logarithms of the distances.
_QUANTILES = (np.arange(50) + 0.5) / 50


@dataclass(frozen=True)
class Matching:
    """``clusters`` has an entry per site, or is ``None`` if random folds match as well.

    The rest are median distances to the nearest site: from the places to predict, from a site
    under random folds, and from a held-out site under the folds that ``seed`` deals. With
    ``whole_clumps``,
    the values showed that a plot or track must not be cut, whatever the distances.
    """

    clusters: np.ndarray | None
    wanted: float
    spacing: float
    achieved: float
    seed: int
    whole_clumps: bool = False


def match_distances(
    sites: np.ndarray,
    rows: np.ndarray,
    groups: np.ndarray,
    values: np.ndarray,
    targets: np.ndarray | None,
    count: int,
    seed: int,
) -> Matching:
    """``sites`` are distinct planar points, each with its number of ``rows``, group and ``values``.

    Without ``targets``, the places to predict are the area that the sites cover.
    """
    rng = np.random.default_rng([seed, 1])
    tree = cKDTree(sites, balanced_tree=False, compact_nodes=False)
    wanted = tree.query(covered_area(sites, rng) if targets is None else targets)[0]
    evenly = (np.arange(_PROBES) + rng.random(_PROBES)) / _PROBES * rows.sum()
    probes = np.searchsorted(np.cumsum(rows), evenly)
    apart = tree.query(sites[probes], k=2)[0][:, 1]
    typical, spacing = float(np.median(wanted)), float(np.median(apart))
    random = Matching(None, typical, spacing, spacing, seed)
    # A small even sample can look clustered by chance.
    least_gain = max(_LEAST_GAIN, 2 / np.sqrt(len(sites)))
    side = min(typical, _COARSEST_START * diameter(sites))
    if side <= 0 or -_gaps(apart, wanted, side).mean() < least_gain:
        return random

    clumps = Clumps(sites, side / 4, probes)
    first_of_group = np.unique(groups, return_index=True)[1][groups]
    if groups.max() + 1 < len(groups):
        apart = np.maximum(apart, clumps.held_out(deal(groups, rows, count, seed)))
        random = Matching(None, typical, spacing, float(np.median(apart)), seed)
    # Where nothing matches well, a test that is too hard is better than one that is too easy.
    gaps = _gaps(apart, wanted, side)
    best, least = random, np.maximum(gaps, -2 * gaps).mean() - least_gain
    for step, cells in enumerate(clumps.clusterings(side)):
        clusters = renumbered(cells[first_of_group])
        if clusters.max() + 1 < (_FEWEST_CELLS if step else _FEWEST_CLUMPS):
            break
        distances = clumps.held_out(deal(clusters, rows, count, seed))
        gaps = _gaps(distances, wanted, side)
        if (mismatch := np.abs(gaps).mean()) < least:
            best, least = Matching(clusters, typical, spacing, np.median(distances), seed), mismatch
        if gaps.mean() > _LEAST_GAIN / 2:
            break
    if best.clusters is None or not clumps.stand_apart(values, best.clusters):
        return best
    pairs = np.column_stack([clumps.labels, clumps.labels[first_of_group]])
    clusters = linked(clumps.labels.max() + 1, pairs)[clumps.labels]
    if not _FEWEST_CLUMPS <= clusters.max() + 1 < best.clusters.max() + 1:
        return best
    # That is already a hard test, so avoid a deal that puts neighbouring clumps in one fold.
    deals = {
        seed + k: clumps.held_out(deal(clusters, rows, count, seed + k)) for k in range(_DEALS)
    }
    seed = min(deals, key=lambda k: deals[k].mean())
    return Matching(clusters, typical, spacing, np.median(deals[seed]), seed, whole_clumps=True)


def _gaps(distances: np.ndarray, wanted: np.ndarray, side: float) -> np.ndarray:
    """Compare quantiles as logarithms, so that one wide void does not decide the match."""
    ours, theirs = (np.log(np.quantile(d, _QUANTILES) + side / 4) for d in (distances, wanted))
    return ours - theirs
