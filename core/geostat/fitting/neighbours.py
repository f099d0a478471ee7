"""The likelihood of many monitors, each given its nearest predecessors (Vecchia 1988)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ...runtime import sizes
from ...runtime.hashing import fixed_permutation
from ...runtime.task import Task, slices
from ..coordinates import Coordinates
from ..kernels.pairs import diagonal
from ..process import Process
from .blocks import BlockBackward, Slopes, StretchedPairs, Sums
from .stretch import Stretch

_TERMS_PER_COEFFICIENT = 15
"""However few terms are asked for, the trend gets enough to be estimated."""

_MANY_MONITORS = 20_000
"""From this many on, building search trees is most of the work, so batches grow faster."""

_SLOW_GROWTH = 1.15
_FAST_GROWTH = 1.6


def conditioning_sets(
    points: np.ndarray, trend: np.ndarray, neighbours: int, terms: int, task: Task
) -> np.ndarray:
    """Return a row for each term of the likelihood: its ``neighbours``, and last its own monitor.

    Monitors come in a random order. Of more than ``terms``, only a sample get a term, but their
    neighbours are still among all: thinning the monitors would lose the short distances.
    """
    order = fixed_permutation(len(points))
    neighbours = min(neighbours, len(points) // 3)
    terms = max(terms, _TERMS_PER_COEFFICIENT * trend.shape[1])
    sample = neighbours + fixed_permutation(len(points) - neighbours, 1)[:terms]
    # A rare category must have a term, or nothing would estimate its effect.
    extreme_rows = np.argmax(np.abs(trend[:, 1:]), axis=0)
    extremes = np.argsort(order)[extreme_rows]
    positions = np.union1d(sample, extremes[extremes >= neighbours])
    earlier = _nearest_predecessors(points[order], positions, neighbours, task)
    return order[np.column_stack([earlier, positions])]


def _nearest_predecessors(
    points: np.ndarray, positions: np.ndarray, neighbours: int, task: Task
) -> np.ndarray:
    """For the points at some rising ``positions``, return the positions of earlier ones nearby.

    The order is cut into growing batches, and a point looks only at the batches before its own.
    Any earlier points make a valid likelihood, and this needs just a few search trees.
    """
    growth = _SLOW_GROWTH if len(points) < _MANY_MONITORS else _FAST_GROWTH
    found = []
    start = neighbours
    while start < len(points):
        task.check()
        stop = int(start * growth) + 1
        batch = positions[(positions >= start) & (positions < stop)]
        if len(batch):
            tree = cKDTree(points[:start], balanced_tree=False, compact_nodes=False)
            _, nearest = tree.query(points[batch], k=neighbours)
            found.append(nearest.reshape(len(batch), -1))
        start = stop
    return np.vstack(found)


def neighbour_blocks(
    places: Coordinates, columns: np.ndarray, sets: np.ndarray
) -> list[NeighbourBlock]:
    """Cut :func:`conditioning_sets` into blocks whose matrices fit the processor's cache."""
    pieces = slices(len(sets), sizes.CELLS_IN_CACHE // sets.shape[1] ** 2)
    return [NeighbourBlock(places, columns, sets[piece]) for piece in pieces]


class _Innovations(NamedTuple):
    """What is new in each term's monitor, once its neighbours are known."""

    weights: np.ndarray
    """On the set's rows: minus the simple kriging weights, and then 1."""
    variance: np.ndarray
    columns: np.ndarray


class NeighbourBlock:
    """Some ``sets`` from :func:`conditioning_sets`. ``places`` and ``columns`` have all rows."""

    def __init__(self, places: Coordinates, columns: np.ndarray, sets: np.ndarray) -> None:
        self._sets = sets
        self._columns = columns
        self._pairs = StretchedPairs(places.take(sets))

    def __len__(self) -> int:
        return len(self._sets)

    def sums(self, process: Process, stretch: Stretch | None) -> Sums:
        """Return the block's part of the likelihood."""
        return _sums_of(self._innovations(process, stretch))

    def differentiate(
        self, process: Process, stretch: Stretch | None
    ) -> tuple[Sums, BlockBackward]:
        """Return :meth:`sums`, and the way to their slopes."""
        innovations = self._innovations(process, stretch)

        def backward(combinations: np.ndarray) -> Slopes:
            # All blocks' matrices together would fill the memory, so these are made again.
            pairs = self._pairs.under(stretch)
            covariance, kernel_backward = process.kernel.differentiate(pairs)
            among = process.add_noise(covariance[:, :-1, :-1].copy(), self._sets[:, :-1])
            weights = self._weights_of_pairs(innovations, among, combinations)
            of_kernel = kernel_backward(weights)
            return Slopes(
                kernel=of_kernel.parameters,
                noise=process.noise.gradient(diagonal(weights)),
                stretch=self._pairs.gradient(stretch, pairs, of_kernel),
            )

        return _sums_of(innovations), backward

    def _innovations(self, process: Process, stretch: Stretch | None) -> _Innovations:
        covariance = process.kernel.covariance(self._pairs.under(stretch))
        own_noise = process.noise.variances(self._sets[:, -1], covariance[:, -1, -1])
        process.add_noise(covariance, self._sets)
        weights = np.ones(self._sets.shape)
        weights[:, :-1] = -np.linalg.solve(covariance[:, :-1, :-1], covariance[:, :-1, -1:])[..., 0]
        variance = np.einsum("ij,ij->i", weights, covariance[:, -1])
        columns = (weights[:, None] @ self._columns.take(self._sets, axis=0))[:, 0]
        return _Innovations(weights, np.maximum(variance, own_noise), columns)

    def _weights_of_pairs(
        self, innovations: _Innovations, among: np.ndarray, combinations: np.ndarray
    ) -> np.ndarray:
        """Return the slope of log(variance) + error² / variance in each entry of a set's matrix.

        With u the innovation's weights, the variance changes by uᵀ·dK·u. The error changes by
        −aᵀ·dK·u, where a solves the neighbours' matrix for their own values.
        """
        variance = innovations.variance[:, None]
        errors = innovations.columns @ combinations
        by_variance = (1 - np.sum(errors**2, axis=1, keepdims=True) / variance) / variance
        of_neighbours = self._columns.take(self._sets[:, :-1], axis=0)
        solved = np.linalg.solve(among, of_neighbours @ (errors @ combinations.T)[:, :, None])
        left = by_variance * innovations.weights
        left[:, :-1] -= 2 * solved[..., 0] / variance
        return left[:, :, None] * innovations.weights[:, None, :]


def _sums_of(innovations: _Innovations) -> Sums:
    white = innovations.columns / np.sqrt(innovations.variance)[:, None]
    return Sums(white.T @ white, float(np.log(innovations.variance).sum()))
