"""The clusters of rows that count as independent of each other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..data.observations import Observations
from ..data.space import k_means
from .copies import runs_of_copies
from .matching import Matching, Sites, match_distances
from .metrics import centred
from .units import linked, renumbered

_FEWEST_TO_MATCH = 10
"""Fewer sites have no distribution of distances to speak of."""

_MOST_VARIABLES = 20
"""So many measurements, and so many covariates, are enough to tell whether sites are alike."""

_BLOCKS = 10
"""A region needs about so many clusters for an interval."""

_PERCENTILE_SAMPLE = 10_000


@dataclass(frozen=True)
class Clusters:
    """Rows of one site, one group or one tight cluster share their number in ``labels``.

    :param grouped: Whether GROUP_FIELD joined some sites.
    :param matching: How VALIDATION=auto came to them.
    :param for_targets: Whether that imitated the user's places, and not the sites' area.
    :param copies: Whether neighbouring sites repeat each other.
    :param weights: The share of those places that each row is nearest to.
    :param points: The rows' own, if distance alone made the clusters.
    """

    labels: np.ndarray
    grouped: bool = False
    matching: Matching | None = None
    for_targets: bool = False
    copies: bool = False
    weights: np.ndarray | None = None
    points: np.ndarray | None = None

    def within(self, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Number the clusters of one region's ``rows`` from 0.

        A city can fill a region with two or three of the map's clusters. It is then cut into ten
        blocks, unless the ``values`` show that each cluster is all of a piece.
        """
        _, labels = np.unique(self.labels[rows], return_inverse=True)
        if self.points is None or values is None or labels.max() + 1 >= _BLOCKS:
            return labels
        points = self.points[rows]
        squares_within = np.nansum(centred(values, labels) ** 2)
        squares_overall = np.nansum(centred(values) ** 2)
        if np.isnan(points).any() or squares_within <= squares_overall / 2:
            return labels
        return renumbered(k_means(points, _BLOCKS, np.random.default_rng(0)))

    @property
    def count(self) -> int:
        """How many there are."""
        return int(self.labels.max()) + 1

    @property
    def spatial(self) -> bool:
        """Whether sites were joined for being near each other."""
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
    grouped = bool(units.max() < rows.sites.max())
    placed = np.flatnonzero(~np.isnan(rows.xy[:, 0] + rows.xy[:, 1]))
    sites = renumbered(rows.sites[placed])
    first_rows = np.empty(sites.max(initial=-1) + 1, dtype=np.intp)
    first_rows[sites[::-1]] = placed[::-1]
    if validation == "random" or len(first_rows) < _FEWEST_TO_MATCH:
        return Clusters(units, grouped)
    flat_sites, flat_targets = _on_one_plane(rows, first_rows, targets)
    if not np.ptp(flat_sites, axis=0).any():
        return Clusters(units, grouped)

    tree = cKDTree(flat_sites, leafsize=64, balanced_tree=False, compact_nodes=False)
    measured = _site_means(rows.measurements.values[placed, :_MOST_VARIABLES], sites)
    covariates = rows.covariates.values[:, :_MOST_VARIABLES]

    def values_at(some: np.ndarray) -> np.ndarray:
        return np.hstack([measured[some], covariates[first_rows[some]]])

    runs = runs_of_copies(tree, values_at) if covariates.size else None
    groups = renumbered(units[first_rows])
    if runs is not None:
        groups = _joined(groups, runs)
    rows_of_site = np.bincount(sites)
    layout = Sites(tree, rows_of_site, groups, _percentiles(measured))
    matching = match_distances(layout, flat_targets, count, seed)

    # A unit without a location stays by itself, under a number that no cluster of sites has.
    cluster_of_unit = np.arange(units.max() + 1) + len(first_rows)
    if matching.clusters is not None:
        cluster_of_unit[units[first_rows]] = matching.clusters
    elif runs is not None:
        cluster_of_unit[units[first_rows]] = groups
    places_of_site = np.bincount(matching.nearest, minlength=len(first_rows))
    weights = np.zeros(len(rows))
    weights[placed] = (places_of_site / rows_of_site)[sites]
    uncuttable = grouped or runs is not None or matching.whole_clumps
    return Clusters(
        labels=renumbered(cluster_of_unit[units]),
        grouped=grouped,
        matching=matching,
        for_targets=targets is not None,
        copies=runs is not None,
        weights=weights / weights.sum(),
        points=None if uncuttable or matching.clusters is None else rows.points,
    )


def _on_one_plane(
    rows: Observations, first_rows: np.ndarray, targets: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the sites and the targets on the plane that suits the sites."""
    space = rows.space
    sites = rows.points[first_rows]
    if targets is None:
        return space.flatten(sites), None
    flat = space.flatten(np.vstack([sites, space.embed(targets)]), about=len(sites))
    return flat[: len(sites)], flat[len(sites) :]


def bound_units(rows: Observations) -> np.ndarray:
    """Join the sites that share a group. A row without a group is bound by its site alone."""
    return rows.sites if rows.groups is None else _joined(rows.sites, rows.groups)


def _joined(units: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Link each unit to its groups in one graph, in which the groups are numbered last."""
    unit_count = units.max() + 1
    links = np.column_stack([units, unit_count + groups])[groups >= 0]
    return renumbered(linked(unit_count + groups.max() + 1, links)[units])


def _site_means(values: np.ndarray, sites: np.ndarray) -> np.ndarray:
    means = np.empty((sites.max() + 1, values.shape[1]))
    for column, mean in zip(values.T, means.T):
        counts = np.bincount(sites, ~np.isnan(column))
        mean[:] = np.bincount(sites, np.nan_to_num(column)) / np.where(counts, counts, np.nan)
    return means


def _percentiles(values: np.ndarray) -> np.ndarray:
    """Replace each column by its percentiles, so that no extreme value decides a comparison."""
    percentiles = values.copy()
    for column in percentiles.T:
        known = ~np.isnan(column)
        if known.any():
            sample = column[known][:: known.sum() // _PERCENTILE_SAMPLE + 1]
            edges = np.quantile(sample, np.arange(100) / 100)
            column[known] = np.searchsorted(edges, column[known])
    return percentiles
