"""Cross-validation folds, of whole clusters."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..data.observations import Observations
from ..data.space import k_means
from ..runtime.errors import InputError, counted
from .clusters import Clusters, bound_units, find_clusters
from .units import deal, renumbered

MOST_FOLDS = 1000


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


def check_fold_count(count: int) -> None:
    if not 2 <= count <= MOST_FOLDS:
        raise InputError(f"FOLDS must be between 2 and {MOST_FOLDS:,}, not {count}.")


def make_folds(
    rows: Observations,
    validation: str = "auto",
    count: int = 10,
    seed: int = 0,
    targets: np.ndarray | None = None,
    regions: np.ndarray | None = None,
) -> Folds:
    """Give each row a fold from 1 to ``count``, unless the rows have folds of the user's own."""
    check_fold_count(count)
    clusters = find_clusters(rows, validation, count, seed, targets)
    if rows.folds is not None:
        return _given(rows.folds, bound_units(rows), clusters)
    if clusters.count < 2:
        raise InputError("GROUP_FIELD puts all rows in one group; choose a field with several.")
    if validation == "spatial":
        numbers = _by_place(rows, count, seed)
    elif validation == "regions" and regions is not None:
        if not np.ptp(regions):
            raise InputError("VALIDATION=regions needs samples in at least two regions; use auto.")
        numbers = deal(np.unique(regions, return_inverse=True)[1], None, count, seed)
        numbers = numbers if rows.groups is None else _as_first(numbers, bound_units(rows))
    elif clusters.spatial or rows.groups is not None:
        numbers = _dealt(
            rows, clusters, count, clusters.matching.seed if clusters.matching else seed
        )
    else:
        numbers = (np.random.default_rng(seed).permutation(clusters.count) % count)[clusters.labels]
    if not np.ptp(numbers):
        raise InputError(f"GROUP_FIELD joins all folds of VALIDATION={validation}; use auto.")
    return Folds(numbers + 1, validation, clusters)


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


def _as_first(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    return values[np.unique(units, return_index=True)[1]][units]


def _by_place(rows: Observations, count: int, seed: int) -> np.ndarray:
    points, unplaced = rows.points.copy(), np.isnan(rows.points).any(axis=1)
    if unplaced.all() or not np.ptp(points[~unplaced], axis=0).any():
        raise InputError("VALIDATION=spatial needs samples at different locations; use auto.")
    points[unplaced] = points[~unplaced].mean(axis=0)
    units = bound_units(rows)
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
