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
        """Return the ``rows`` with these folds, and with the clusters as their groups."""
        labels = self.clusters.labels
        return replace(rows, folds=self.numbers, known_sites=rows.sites, groups=labels)


def check_fold_count(count: int) -> None:
    """Refuse a number of FOLDS outside the stated limits."""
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
    """Give each row a fold from 1 to ``count``, unless the rows have folds of the user's own.

    :param targets: A sample of the places to be predicted, which VALIDATION=auto imitates.
    :param regions: Each row's, for VALIDATION=regions.
    """
    check_fold_count(count)
    clusters = find_clusters(rows, validation, count, seed, targets)
    if rows.folds is not None:
        return _given(rows.folds, bound_units(rows), clusters)
    if clusters.count < 2:
        raise InputError("GROUP_FIELD puts all rows in one group; choose a field with several.")
    if validation == "spatial":
        numbers = _by_place(rows, count, seed)
    elif validation == "regions" and regions is not None:
        numbers = _by_region(rows, regions, count, seed)
    elif clusters.spatial or rows.groups is not None:
        matched_seed = clusters.matching.seed if clusters.matching else seed
        numbers = _dealt(rows, clusters, count, matched_seed)
    else:
        shuffled = np.random.default_rng(seed).permutation(clusters.count)
        numbers = shuffled[clusters.labels] % count
    if not np.ptp(numbers):
        raise InputError(f"GROUP_FIELD joins all folds of VALIDATION={validation}; use auto.")
    return Folds(numbers + 1, validation, clusters)


def _dealt(rows: Observations, clusters: Clusters, count: int, seed: int) -> np.ndarray:
    """Deal each class's clusters in turn.

    A fold with more than its share of a class leaves less of it to train on, and so scores below
    chance.
    """
    labels = clusters.labels
    features = rows.measurements.features
    if not features or features[0].levels is None:
        return deal(labels, None, count, seed)
    classes = np.nan_to_num(rows.measurements.values[:, 0], nan=-1)
    counts = [np.bincount(labels, classes == k) for k in range(len(features[0].levels))]
    commonest = np.argmax(counts, axis=0)[labels]
    numbers = np.empty_like(labels)
    dealt = 0
    for k in np.unique(commonest):
        own = renumbered(labels[commonest == k])
        numbers[commonest == k] = (deal(own, None, count, seed) + dealt) % count
        dealt += own.max() + 1
    return numbers


def _as_first(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Give each row the value of its unit's first row."""
    _, first_rows = np.unique(units, return_index=True)
    return values[first_rows][units]


def _by_region(rows: Observations, regions: np.ndarray, count: int, seed: int) -> np.ndarray:
    if not np.ptp(regions):
        raise InputError("VALIDATION=regions needs samples in at least two regions; use auto.")
    _, numbered = np.unique(regions, return_inverse=True)
    numbers = deal(numbered, None, count, seed)
    return numbers if rows.groups is None else _as_first(numbers, bound_units(rows))


def _by_place(rows: Observations, count: int, seed: int) -> np.ndarray:
    points = rows.points.copy()
    unplaced = np.isnan(points).any(axis=1)
    if unplaced.all() or not np.ptp(points[~unplaced], axis=0).any():
        raise InputError("VALIDATION=spatial needs samples at different locations; use auto.")
    points[unplaced] = points[~unplaced].mean(axis=0)
    units = bound_units(rows)
    _, first_rows = np.unique(units, return_index=True)
    areas = k_means(points[first_rows], min(count, len(first_rows)), np.random.default_rng(seed))
    return areas[units]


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
