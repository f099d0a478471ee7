"""Grow one regression tree on binned features, best leaf first."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.table import Feature
from .tree import ABOVE_ALL, LEAF, Tree

MOST_BINS = 255
MOST_LEAVES = 31
_RIDGE = 1.0
_CATEGORY_SMOOTHING = 10.0
_SMALLEST_HESSIAN = 1e-3


class Binned:
    """Training features as bin numbers. Each feature's last bin holds its missing values."""

    def __init__(self, features: Sequence[Feature], values: np.ndarray) -> None:
        self.categorical = np.array([feature.levels is not None for feature in features])
        self.edges = [
            _edges(column) if feature.levels is None else np.arange(len(feature.levels) - 1) + 0.5
            for feature, column in zip(features, values.T)
        ]
        self.width = max(map(len, self.edges)) + 2
        bins = np.array([np.searchsorted(e, column) for e, column in zip(self.edges, values.T)])
        bins[np.isnan(values.T)] = self.width - 1
        self.bins = bins.astype(np.uint8)
        self.incomplete = np.flatnonzero(np.isnan(values).any(axis=0) & ~self.categorical)
        cuts = np.where(self.categorical, 1, [len(edges) for edges in self.edges])
        self.choices = np.concatenate([cuts, cuts[self.incomplete]])[:, None]
        self._cells = np.ascontiguousarray(bins.T + self.width * np.arange(len(features)))

    def histogram(
        self, rows: np.ndarray, gradients: np.ndarray, hessians: np.ndarray | None
    ) -> np.ndarray:
        """Return the sums of gradients, hessians and rows: shape (3, features, bins)."""
        count = len(self.edges)
        cells, size = self._cells.take(rows, axis=0).ravel(), count * self.width
        histogram = np.empty((3, size))
        histogram[0] = np.bincount(cells, gradients[rows].repeat(count), size)
        histogram[1] = histogram[2] = np.bincount(cells, minlength=size)
        if hessians is not None:
            histogram[1] = np.bincount(cells, hessians[rows].repeat(count), size)
        return histogram.reshape(3, count, self.width)


def _edges(column: np.ndarray) -> np.ndarray:
    """Cut halfway between neighbouring values, at quantiles if there are too many."""
    distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    halfway = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= MOST_BINS:
        return halfway
    after = np.searchsorted(np.cumsum(counts), np.arange(1, MOST_BINS) * counts.sum() / MOST_BINS)
    return np.unique(halfway[np.minimum(after, len(halfway) - 1)])


@dataclass(frozen=True)
class Growth:
    """How trees grow: ``rate`` is the share of a Newton step, and a leaf has ``fewest`` rows.

    Each split tries about so many random ``cuts`` of a feature, which smooths the sum of trees. It
    tries only a share of the ``features``, so that the trees do not all lean on the same one.
    """

    rate: float
    leaves: int
    fewest: int
    cuts: int
    features: float
    rng: np.random.Generator


@dataclass(frozen=True)
class _Split:
    """``left_bins`` marks the bins that go left, the missing one included."""

    gain: float
    feature: int
    left_bins: np.ndarray


def _best_split(binned: Binned, histogram: np.ndarray, growth: Growth) -> _Split | None:
    """Try every cut of every feature; those with missing values also with them on the left."""
    total, fewest = histogram[:, 0].sum(axis=1), growth.fewest
    if total[2] < 2 * fewest:
        return None
    width, count = binned.width, len(binned.edges)
    ordered, orders = histogram, {}
    if len(binned.incomplete) or binned.categorical.any():
        ordered = np.concatenate(
            [histogram, np.roll(histogram[:, binned.incomplete], 1, axis=2)], 1
        )
        orders = {count + i: np.roll(np.arange(width), 1) for i in range(len(binned.incomplete))}
    for feature in np.flatnonzero(binned.categorical).tolist():
        # In the order of their mean gradients, the best subset of categories is a prefix.
        gradients, hessians, rows = histogram[:, feature]
        means = np.where(rows > 0, gradients / (hessians + _CATEGORY_SMOOTHING), np.inf)
        orders[feature] = np.argsort(means, kind="stable")
        ordered[:, feature] = histogram[:, feature, orders[feature]]

    left = ordered.cumsum(axis=2)
    right = total[:, None, None] - left
    gains = left[0] ** 2 / (left[1] + _RIDGE) + right[0] ** 2 / (right[1] + _RIDGE)
    gains *= (np.minimum(left[2], right[2]) >= fewest) & (
        np.minimum(left[1], right[1]) >= _SMALLEST_HESSIAN
    )
    if growth.cuts < width:
        gains *= growth.rng.random(gains.shape) * binned.choices < growth.cuts
    if growth.features < 1:
        chances = growth.rng.random(count)
        tried = chances <= max(growth.features, chances.min())
        gains *= np.append(tried, tried[binned.incomplete])[: len(gains), None]
    line, cut = divmod(int(gains.argmax()), width)
    gain = float(gains[line, cut] - total[0] ** 2 / (total[1] + _RIDGE))
    if gain <= 1e-12 * gains[line, cut]:
        return None
    feature = line if line < count else int(binned.incomplete[line - count])
    left_bins = np.zeros(width, dtype=bool)
    left_bins[orders[line][: cut + 1] if line in orders else slice(cut + 1)] = True
    if histogram[2, feature, -1] == 0:
        left_bins[-1] = left[2, line, cut] >= right[2, line, cut]
    return _Split(gain, feature, left_bins)


def grow_tree(
    binned: Binned,
    training: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray | None,
    growth: Growth,
    output: int,
) -> tuple[Tree, np.ndarray]:
    """Return the tree, and its value at every binned row.

    The rows that ``training`` marks train it; the others are only sent down it. ``None`` stands
    for hessians of 1.
    """
    size = 2 * growth.leaves - 1
    feature, left, right = np.full((3, size), LEAF)
    threshold, value, cover = np.zeros((3, size))
    missing_left, categories = np.zeros(size, dtype=bool), {}
    members = {0: np.arange(binned.bins.shape[1])}
    waiting: list[tuple[float, int, _Split, np.ndarray]] = []

    def consider(node: int, histogram: np.ndarray) -> None:
        value[node] = -growth.rate * histogram[0, 0].sum() / (histogram[1, 0].sum() + _RIDGE)
        cover[node] = histogram[2, 0].sum()
        if len(members) < growth.leaves and (split := _best_split(binned, histogram, growth)):
            heapq.heappush(waiting, (-split.gain, node, split, histogram))

    consider(0, binned.histogram(np.flatnonzero(training), gradients, hessians))
    while waiting and len(members) < growth.leaves:
        _, node, split, histogram = heapq.heappop(waiting)
        children = left[node], right[node] = 2 * len(members) - 1, 2 * len(members)
        feature[node], missing_left[node] = split.feature, split.left_bins[-1]
        codes = np.flatnonzero(split.left_bins[:-1])
        if binned.categorical[split.feature]:
            categories[node] = codes
        else:
            edges = np.concatenate([[-ABOVE_ALL], binned.edges[split.feature], [ABOVE_ALL]])
            threshold[node] = edges[min(len(codes), len(edges) - 1)]
        inside = members.pop(node)
        goes_left = split.left_bins[binned.bins[split.feature, inside]]
        members.update(zip(children, (inside[goes_left], inside[~goes_left])))
        # Only the smaller child is counted. The other is what is left of the parent.
        small, large = sorted(children, key=lambda child: len(members[child]))
        counted = binned.histogram(members[small][training[members[small]]], gradients, hessians)
        consider(small, counted)
        consider(large, histogram - counted)

    fitted = np.empty(binned.bins.shape[1])
    for node, inside in members.items():
        fitted[inside] = value[node]
    used = slice(2 * len(members) - 1)
    arrays = (feature[used], threshold[used], left[used], right[used], missing_left[used])
    return Tree(*arrays, value[used, None], output, categories, cover[used]), fitted
