"""Cross-validation folds that keep the rows of one location together."""

from __future__ import annotations

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from ..runtime import sizes
from ..runtime.errors import InputError, counted

MOST_FOLDS = 1000


def make_folds(
    points: np.ndarray, sites: np.ndarray, count: int, validation: str = "random", seed: int = 0
) -> np.ndarray:
    """Give each row a fold from 1 to ``count``: at random, or by k-means clusters of the sites."""
    if not 2 <= count <= MOST_FOLDS:
        raise InputError(f"FOLDS must be between 2 and {MOST_FOLDS:,}, not {count}.")
    first_rows, sites = np.unique(sites, return_index=True, return_inverse=True)[1:]
    count = min(count, len(first_rows))
    rng = np.random.default_rng(seed)
    if validation == "spatial":
        return _cluster(points[first_rows], count, rng)[sites] + 1
    return (rng.permutation(len(first_rows)) % count)[sites] + 1


def given_folds(labels: np.ndarray, sites: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Use the user's integer folds, moving each row to the fold of its location's first row."""
    first_rows, sites = np.unique(sites, return_index=True, return_inverse=True)[1:]
    folds = labels[first_rows][sites].astype(np.int64)
    count = len(np.unique(folds))
    if not 2 <= count <= MOST_FOLDS:
        raise InputError(
            f"FOLD_FIELD gives {counted(count, 'fold')} once the rows at each location are kept "
            f"together; choose a field that gives between 2 and {MOST_FOLDS:,}."
        )
    moved = int((folds != labels).sum())
    note = f"Moved {counted(moved, 'row')} to the fold of another row at the same location."
    return folds, [note] if moved else []


def region_folds(regions: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Deal whole regions to folds, largest first and each to the emptiest fold."""
    _, regions, counts = np.unique(regions, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        raise InputError("VALIDATION=regions needs samples in at least two regions; use random.")
    shuffled = np.random.default_rng(seed).permutation(len(counts))
    loads, folds = np.zeros(min(count, len(counts))), np.empty(len(counts), dtype=np.int64)
    for region in shuffled[np.argsort(-counts[shuffled], kind="stable")]:
        folds[region] = np.argmin(loads)
        loads[folds[region]] += counts[region]
    return folds[regions] + 1


def _cluster(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """k-means. The k-means++ start is ours, because that of SciPy 1.5 takes no seed."""
    points = points - points.mean(axis=0)
    sample = points[rng.permutation(len(points))[: sizes.CLUSTER_ROWS]]
    centres = np.repeat(sample[:1], count, axis=0)
    squared = np.full(len(sample), np.inf)
    for k in range(1, count):
        squared = np.minimum(squared, ((sample - centres[k - 1]) ** 2).sum(axis=1))
        if squared.any():
            centres[k] = sample[rng.choice(len(sample), p=squared / squared.sum())]
    return vq(points, kmeans2(sample, centres, 50, minit="matrix")[0])[0]
