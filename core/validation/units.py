"""Number, link and deal the units that are held out whole."""

from __future__ import annotations

import heapq

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

_DEALT_BY_LOAD = 2000
"""Past so many of the largest units, the rest are small enough to be dealt in turn."""


def renumbered(labels: np.ndarray) -> np.ndarray:
    """Close the gaps between whole numbers from 0, and keep their order."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def deal(units: np.ndarray, rows: np.ndarray | None, count: int, seed: int) -> np.ndarray:
    """Deal whole ``units`` to ``count`` folds from 0, largest first and each to the emptiest.

    ``rows`` says how many rows each entry of ``units`` stands for, if that is not one.
    """
    sizes = np.bincount(units, rows)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    order = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    folds = np.empty(len(sizes), dtype=np.int64)
    folds[order] = np.arange(len(sizes)) % count
    loads = [(0.0, fold) for fold in range(min(count, len(sizes)))]
    for unit in order[:_DEALT_BY_LOAD].tolist():
        load, emptiest = loads[0]
        folds[unit] = emptiest
        heapq.heapreplace(loads, (load + sizes[unit], emptiest))
    return folds[units]


def linked(count: int, pairs: np.ndarray) -> np.ndarray:
    """Number the sets of ``count`` items that (links, 2) ``pairs`` connect."""
    graph = coo_matrix((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), (count, count))
    _, sets = connected_components(graph, directed=False)
    return sets.astype(np.intp)
