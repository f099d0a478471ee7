"""Cluster sites so that a held-out one lies as far from the rest as the places to predict do.

This is nearest-neighbour distance matching for k folds (Linnenbrink et al. 2024). Its clusters
here are the cells of a grid, of the side that matches best, which takes linear time.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ..data.space import diameter
from .area import covered_area
from .clumps import Clumps
from .units import deal, linked, renumbered

_PROBES, _DEALS = 3000, 8
_FEWEST_CLUMPS, _FEWEST_CELLS = 3, 10
_LARGEST_CLUMP, _LARGEST_CELL = 0.4, 0.25  # Of the rows.
_COARSEST_START = 1 / 12  # Of the sites' extent.
_MOST_REFINEMENTS = 12
_LEAST_GAIN = 0.25  # In the mean gap between the logarithms of the distances.
_QUANTILES = (np.arange(50) + 0.5) / 50


class Sites(NamedTuple):
    """A tree of distinct planar points, each with its number of rows, its group and its values."""

    tree: cKDTree
    rows: np.ndarray
    groups: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Matching:
    """``clusters`` has an entry per site, or is ``None`` if random folds match as well.

    Three median distances to the nearest site follow: from the places to predict, from another
    site, and from a held-out site in the folds that ``seed`` deals. ``nearest`` lists the site
    nearest to each place. With ``whole_clumps``, the values showed that no plot or track may be
    cut.
    """

    clusters: np.ndarray | None
    wanted: float
    spacing: float
    achieved: float
    seed: int
    nearest: np.ndarray
    whole_clumps: bool = False


def match_distances(sites: Sites, targets: np.ndarray | None, count: int, seed: int) -> Matching:
    """Without ``targets``, the places to predict are the area that the sites cover."""
    tree, rows, groups, _ = sites
    rng = np.random.default_rng([seed, 1])
    points = tree.data
    wanted, nearest = tree.query(covered_area(points, rng) if targets is None else targets)
    evenly = (np.arange(_PROBES) + rng.random(_PROBES)) / _PROBES * rows.sum()
    probes = np.searchsorted(np.cumsum(rows), evenly)
    apart = tree.query(points[probes], k=2)[0][:, 1]
    # Over half of the places may lie on the sites themselves.
    typical = float(max(np.median(wanted), np.quantile(wanted, 0.75) / 3))
    best = Matching(None, typical, np.median(apart), np.median(apart), seed, nearest)
    # A small even sample can look clustered by chance.
    least_gain = max(_LEAST_GAIN, 2 / np.sqrt(len(points)))
    side = min(typical, _COARSEST_START * diameter(points))
    if side <= 0 or _gaps(apart, wanted, side).mean() > -least_gain:
        return best

    first_of_group = np.unique(groups, return_index=True)[1][groups]
    clumps, side = _fine_enough(sites, side, probes)
    if groups.max() + 1 < len(groups):
        apart = np.maximum(apart, clumps.held_out(deal(groups, rows, count, seed)))
        best = replace(best, achieved=np.median(apart))
    # Where nothing matches well, a test that is too hard is better than one that is too easy.
    gaps = _gaps(apart, wanted, side)
    least = np.maximum(gaps, -2 * gaps).mean() - least_gain
    for step, cells in enumerate(clumps.clusterings(side)):
        clusters = renumbered(cells[first_of_group])
        if clusters.max() + 1 < (_FEWEST_CELLS if step else _FEWEST_CLUMPS):
            break
        if step and _largest(clusters, rows) > _LARGEST_CELL:
            break
        distances = clumps.held_out(deal(clusters, rows, count, seed))
        gaps = _gaps(distances, wanted, side)
        if (mismatch := np.abs(gaps).mean()) < least:
            best, least = replace(best, clusters=clusters, achieved=np.median(distances)), mismatch
        if gaps.mean() > _LEAST_GAIN / 2:
            break
    return _uncut(best, clumps, sites, first_of_group, count)


def _largest(clusters: np.ndarray, rows: np.ndarray) -> float:
    return float(np.bincount(clusters, rows).max() / rows.sum())


def _fine_enough(sites: Sites, side: float, probes: np.ndarray) -> tuple[Clumps, float]:
    """Cut a city among a few rural sites, which could not be predicted from those alone."""
    for _ in range(_MOST_REFINEMENTS):
        clumps = Clumps(sites.tree.data, side / 4, probes)
        largest = _largest(next(clumps.clusterings(side)), sites.rows)
        if largest <= _LARGEST_CLUMP:
            break
        side /= 3
    return clumps, side


def _uncut(
    best: Matching, clumps: Clumps, sites: Sites, first_of_group: np.ndarray, count: int
) -> Matching:
    if best.clusters is None or not clumps.stand_apart(sites.values):
        return best
    pairs = np.column_stack([clumps.labels, clumps.labels[first_of_group]])
    clusters = linked(clumps.labels.max() + 1, pairs)[clumps.labels]
    if not _FEWEST_CLUMPS <= clusters.max() + 1 < best.clusters.max() + 1:
        return best
    # That is already a hard test, so avoid a deal that puts neighbouring clumps in one fold.
    seeds = range(best.seed, best.seed + _DEALS)
    deals = {seed: clumps.held_out(deal(clusters, sites.rows, count, seed)) for seed in seeds}
    seed = min(deals, key=lambda k: deals[k].mean())
    achieved = np.median(deals[seed])
    return replace(best, clusters=clusters, achieved=achieved, seed=seed, whole_clumps=True)


def _gaps(distances: np.ndarray, wanted: np.ndarray, side: float) -> np.ndarray:
    """Compare quantiles as logarithms, so that one wide void does not decide the match."""
    ours, theirs = (np.log(np.quantile(d, _QUANTILES) + side / 4) for d in (distances, wanted))
    return ours - theirs
