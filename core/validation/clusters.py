"""The clusters of rows that count as independent of each other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..data.observations import Observations
from ..data.space import flatten, k_means
from .copies import runs_of_copies
from .matching import Matching, Sites, match_distances
from .metrics import centred
from .units import linked, renumbered

_FEWEST_TO_MATCH = 10
_MOST_VARIABLES = 20
_BLOCKS = 10


@dataclass(frozen=True)
class Clusters:
    """Numbers from 0 for the rows. Rows of one site, one group or one tight cluster share theirs.

    ``matching`` says how VALIDATION=auto came to them, and ``for_targets`` for which places.
    ``grouped`` says that GROUP_FIELD joined some sites, and ``copies`` that they repeat each other.
    ``weights`` is the share of the places that each row is nearest to. There are ``points`` where
    distance alone made the clusters.
    """

    labels: np.ndarray
    grouped: bool = False
    matching: Matching | None = None
    for_targets: bool = False
    copies: bool = False
    weights: np.ndarray | None = None
    points: np.ndarray | None = None

    def within(self, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Number the clusters of one region's rows from 0.

        A city can fill a region with two or three of the map's clusters. It is then cut into ten
        blocks, unless the ``values`` show that each cluster is all of a piece.
        """
        labels = np.unique(self.labels[rows], return_inverse=True)[1]
        if self.points is None or values is None or labels.max() + 1 >= _BLOCKS:
            return labels
        points = self.points[rows]
        if (
            np.isnan(points).any()
            or not np.nansum(centred(values, labels) ** 2) > np.nansum(centred(values) ** 2) / 2
        ):
            return labels
        return renumbered(k_means(points, _BLOCKS, np.random.default_rng(0)))

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def spatial(self) -> bool:
        return self.copies or (self.matching is not None and self.matching.clusters is not None)


def find_clusters(
    rows: Observations,
    validation: str = "auto",
    count: int = 10,
    seed: int = 0,
    targets: np.ndarray | None = None,
) -> Clusters:
    """Find what to hold out whole in ``count`` folds, to test prediction at the ``targets``.

    VALIDATION=random takes the sites, or the user's groups, as independent.
    """
    units = bound_units(rows)
    placed = np.flatnonzero(~np.isnan(rows.xy[:, 0] + rows.xy[:, 1]))
    sites = renumbered(rows.sites[placed])
    first = np.empty(sites.max(initial=-1) + 1, dtype=np.intp)
    first[sites[::-1]] = placed[::-1]
    unmatched = Clusters(units, grouped=bool(units.max() < rows.sites.max()))
    if validation == "random" or len(first) < _FEWEST_TO_MATCH:
        return unmatched
    points = rows.points[first]
    if targets is not None:
        points = np.vstack([points, rows.space.embed(targets)])
    flat = flatten(points, about=len(first))
    flat, wanted = flat[: len(first)], None if targets is None else flat[len(first) :]
    if not np.ptp(flat, axis=0).any():
        return unmatched
    tree = cKDTree(flat, leafsize=64, balanced_tree=False, compact_nodes=False)
    measured = _site_means(rows.measurements.values[placed, :_MOST_VARIABLES], sites)
    features, runs = rows.covariates.values[:, :_MOST_VARIABLES], None
    groups, counts = renumbered(units[first]), np.bincount(sites)
    if features.size:
        runs = runs_of_copies(tree, lambda some: np.hstack([measured[some], features[first[some]]]))
    if runs is not None:
        groups = _joined(groups, runs)
    matching = match_distances(
        Sites(tree, counts, groups, _percentiles(measured)), wanted, count, seed
    )
    of_unit, weights = np.arange(units.max() + 1) + len(first), np.zeros(len(rows))
    if matching.clusters is not None or runs is not None:
        of_unit[units[first]] = groups if matching.clusters is None else matching.clusters
    weights[placed] = (np.bincount(matching.nearest, minlength=len(first)) / counts)[sites]
    whole = unmatched.grouped or runs is not None or matching.whole_clumps
    return Clusters(
        renumbered(of_unit[units]),
        unmatched.grouped,
        matching,
        targets is not None,
        runs is not None,
        weights / weights.sum(),
        None if whole or matching.clusters is None else rows.points,
    )


def bound_units(rows: Observations) -> np.ndarray:
    """Join the sites that share a group. A row without a group is bound by its site alone."""
    return rows.sites if rows.groups is None else _joined(rows.sites, rows.groups)


def _joined(units: np.ndarray, groups: np.ndarray) -> np.ndarray:
    count, pairs = units.max() + 1, np.column_stack([units, groups])[groups >= 0]
    return renumbered(linked(count + groups.max() + 1, pairs + [0, count])[units])


def _site_means(values: np.ndarray, sites: np.ndarray) -> np.ndarray:
    means = np.empty((sites.max() + 1, values.shape[1]))
    for column, mean in zip(values.T, means.T):
        counts = np.bincount(sites, ~np.isnan(column))
        mean[:] = np.bincount(sites, np.nan_to_num(column)) / np.where(counts, counts, np.nan)
    return means


def _percentiles(values: np.ndarray) -> np.ndarray:
    ranks = values.copy()
    for column in ranks.T:
        if (known := ~np.isnan(column)).any():
            edges = np.quantile(column[known][:: known.sum() // 10_000 + 1], np.arange(100) / 100)
            column[known] = np.searchsorted(edges, column[known])
    return ranks
