"""Cross-validation folds, and the clusters of rows that count as independent of each other."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from ..data.observations import Observations
from ..data.space import flatten, k_means
from ..runtime.errors import InputError, counted
from .copies import runs_of_copies
from .matching import Matching, Sites, match_distances
from .metrics import centred
from .units import deal, linked, renumbered

MOST_FOLDS = 1000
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


@dataclass(frozen=True)
class Folds:
    """Each row's fold. ``kind`` is a choice of VALIDATION, or ``given``."""

    numbers: np.ndarray
    kind: str
    clusters: Clusters
    notes: tuple[str, ...] = ()

    def applied(self, rows: Observations) -> Observations:
        labels = self.clusters.labels
        return replace(rows, folds=self.numbers, known_sites=rows.sites, groups=labels)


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
    units = _units(rows)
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


def make_folds(
    rows: Observations,
    validation: str = "auto",
    count: int = 10,
    seed: int = 0,
    targets: np.ndarray | None = None,
    regions: np.ndarray | None = None,
) -> Folds:
    """Give each row a fold from 1 to ``count``, unless the rows have folds of the user's own."""
    if not 2 <= count <= MOST_FOLDS:
        raise InputError(f"FOLDS must be between 2 and {MOST_FOLDS:,}, not {count}.")
    clusters = find_clusters(rows, validation, count, seed, targets)
    if rows.folds is not None:
        return _given(rows.folds, _units(rows), clusters)
    if clusters.count < 2:
        raise InputError("GROUP_FIELD puts all rows in one group; choose a field with several.")
    if validation == "spatial":
        numbers = _by_place(rows, count, seed)
    elif validation == "regions" and regions is not None:
        if not np.ptp(regions):
            raise InputError("VALIDATION=regions needs samples in at least two regions; use auto.")
        numbers = deal(np.unique(regions, return_inverse=True)[1], None, count, seed)
        numbers = numbers if rows.groups is None else _as_first(numbers, _units(rows))
    elif clusters.spatial or rows.groups is not None:
        numbers = _dealt(
            rows, clusters, count, clusters.matching.seed if clusters.matching else seed
        )
    else:
        numbers = (np.random.default_rng(seed).permutation(clusters.count) % count)[clusters.labels]
    if not np.ptp(numbers):
        raise InputError(f"GROUP_FIELD joins all folds of VALIDATION={validation}; use auto.")
    return Folds(numbers + 1, validation, clusters)


def _units(rows: Observations) -> np.ndarray:
    """Join the sites that share a group. A row without a group is bound by its site alone."""
    return rows.sites if rows.groups is None else _joined(rows.sites, rows.groups)


def _joined(units: np.ndarray, groups: np.ndarray) -> np.ndarray:
    count, pairs = units.max() + 1, np.column_stack([units, groups])[groups >= 0]
    return renumbered(linked(count + groups.max() + 1, pairs + [0, count])[units])


def _dealt(rows: Observations, clusters: Clusters, count: int, seed: int) -> np.ndarray:
    """Deal each class's clusters in turn.

    A fold with more than its share of a class leaves less of it to train on, and so scores below
    chance.
    """
    labels, features = clusters.labels, rows.measurements.features
    if not features or features[0].levels is None:
        return deal(labels, None, count, seed)
    classes = np.nan_to_num(rows.measurements.values[:, 0], nan=-1)
    shares = [np.bincount(labels, classes == k) for k in range(len(features[0].levels))]
    commonest, numbers, dealt = np.argmax(shares, axis=0)[labels], np.empty_like(labels), 0
    for k in np.unique(commonest):
        own = renumbered(labels[commonest == k])
        numbers[commonest == k] = (deal(own, None, count, seed) + dealt) % count
        dealt += own.max() + 1
    return numbers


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


def _as_first(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    return values[np.unique(units, return_index=True)[1]][units]


def _by_place(rows: Observations, count: int, seed: int) -> np.ndarray:
    points, unplaced = rows.points.copy(), np.isnan(rows.points).any(axis=1)
    if unplaced.all() or not np.ptp(points[~unplaced], axis=0).any():
        raise InputError("VALIDATION=spatial needs samples at different locations; use auto.")
    points[unplaced] = points[~unplaced].mean(axis=0)
    units = _units(rows)
    first = np.unique(units, return_index=True)[1]
    return k_means(points[first], min(count, len(first)), np.random.default_rng(seed))[units]


def _given(labels: np.ndarray, units: np.ndarray, clusters: Clusters) -> Folds:
    """Use the user's folds, moving each row to that of its location's or group's first row."""
    folds = _as_first(labels, units).astype(np.int64)
    count = len(np.unique(folds))
    if not 2 <= count <= MOST_FOLDS:
        raise InputError(
            f"FOLD_FIELD gives {counted(count, 'fold')} once the rows at each location are kept "
            f"together; choose a field that gives between 2 and {MOST_FOLDS:,}."
        )
    moved = int((folds != labels).sum())
    note = f"Moved {counted(moved, 'row')} to the fold of another row at its location or group."
    return Folds(folds, "given", clusters, (note,) if moved else ())
