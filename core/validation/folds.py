"""Cross-validation folds, and the clusters of rows that count as independent of each other."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..data.observations import Observations
from ..data.space import flatten, k_means
from ..runtime.errors import InputError, counted
from .matching import Matching, match_distances
from .units import deal, linked, renumbered

MOST_FOLDS = 1000
_FEWEST_TO_MATCH = 10
_MOST_VARIABLES = 20


@dataclass(frozen=True)
class Clusters:
    """Numbers from 0 for the rows. Rows of one site, one group or one tight cluster share theirs.

    ``matching`` says how VALIDATION=auto came to them, and ``for_targets`` for which places.
    """

    labels: np.ndarray
    matching: Matching | None = None
    for_targets: bool = False

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def spatial(self) -> bool:
        return self.matching is not None and self.matching.clusters is not None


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
    first = placed[np.unique(sites, return_index=True)[1]]
    if validation == "random" or len(first) < _FEWEST_TO_MATCH:
        return Clusters(units)
    points = rows.points[first]
    if targets is not None:
        points = np.vstack([points, rows.space.embed(targets)])
    flat = flatten(points, about=len(first))
    flat, wanted = flat[: len(first)], None if targets is None else flat[len(first) :]
    if not np.ptp(flat, axis=0).any():
        return Clusters(units)
    groups = renumbered(units[first])
    values = _site_ranks(rows.measurements.values[placed, :_MOST_VARIABLES], sites)
    matching = match_distances(flat, np.bincount(sites), groups, values, wanted, count, seed)
    if matching.clusters is not None:
        of_unit = np.arange(units.max() + 1) + len(first)
        of_unit[units[first]] = matching.clusters
        units = renumbered(of_unit[units])
    return Clusters(units, matching, targets is not None)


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
    if rows.groups is None:
        return rows.sites
    sites, grouped = rows.sites.max() + 1, rows.groups >= 0
    pairs = np.column_stack([rows.sites, sites + rows.groups])[grouped]
    return renumbered(linked(sites + rows.groups.max() + 1, pairs)[rows.sites])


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


def _site_ranks(values: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Return each site's mean of each variable, as a percentile."""
    ranks = np.full((sites.max() + 1, values.shape[1]), np.nan)
    for column, ranked in zip(values.T, ranks.T):
        if (known := ~np.isnan(column)).any():
            counts = np.bincount(sites, known)
            means = np.bincount(sites, np.nan_to_num(column))[counts > 0] / counts[counts > 0]
            ranked[counts > 0] = np.searchsorted(np.quantile(means, np.arange(100) / 100), means)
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
