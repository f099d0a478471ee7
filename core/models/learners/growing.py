"""Grow one regression tree on binned features, best leaf first."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...data.table import Feature
from .tree import ABOVE_ALL, LEAF, Tree

MOST_BINS = 255
MOST_LEAVES = 31
_RIDGE = 1.0
_CATEGORY_SMOOTHING = 10.0
_SMALLEST_HESSIAN = 1e-3

_GRADIENTS = 0
_ROWS = 1
_HESSIANS = -1
"""Where each is among some sums. If all hessians are 1, the count of rows serves for them too."""


class Binned:
    """Training features as bin numbers. Each feature's last bin holds its missing values.

    A split cuts a *line* of bins in two. Each feature has a line. A number with missing values has
    a second one, after all the others, in which those come first.
    """

    def __init__(self, features: Sequence[Feature], values: np.ndarray) -> None:
        self.categorical = np.array([feature.levels is not None for feature in features])
        self.edges = [
            _edges(column) if feature.levels is None else np.arange(len(feature.levels) - 1) + 0.5
            for feature, column in zip(features, values.T)
        ]
        self.width = max(map(len, self.edges)) + 2
        bins = np.array([np.searchsorted(e, column) for e, column in zip(self.edges, values.T)])
        self.missing = np.ascontiguousarray(np.isnan(values.T))
        bins[self.missing] = self.width - 1
        self.bins = bins.astype(np.uint8)

        self.category_lines = np.flatnonzero(self.categorical)
        self.incomplete = np.flatnonzero(self.missing.any(axis=1) & ~self.categorical)
        self.feature_of_line = np.append(np.arange(len(features)), self.incomplete)
        cuts = np.where(self.categorical, 1, [len(edges) for edges in self.edges])
        self.choices = cuts[self.feature_of_line]

        cells = bins.T + self.width * np.arange(len(features))
        self._cells = np.ascontiguousarray(cells, dtype=np.min_scalar_type(cells.max()))
        rolled = np.roll(np.arange(self.width), 1)
        self._missing_first = self.width * self.incomplete[:, None] + rolled

    def running_sums(
        self, rows: np.ndarray, gradients: np.ndarray, hessians: np.ndarray | None
    ) -> np.ndarray:
        """Sum the gradients, rows and any hessians up to each bin: shape (sums, lines, bins)."""
        cells = self._cells.take(rows, axis=0).ravel().astype(np.intp)
        weights = [gradients, None] if hessians is None else [gradients, None, hessians]
        running = np.empty((len(weights), len(self.feature_of_line), self.width))
        count = len(self.edges)
        for own, lines in zip(weights, running):
            of_cells = None if own is None else own.take(rows).repeat(count)
            sums = np.bincount(cells, of_cells, count * self.width).reshape(count, -1)
            if len(self.incomplete):
                sums = np.concatenate([sums, sums.take(self._missing_first)])
            lines[...] = sums.cumsum(axis=1)
        return running

    def threshold(self, feature: int, last_bin: int) -> float:
        """Return the highest value of a number that is in a bin up to the ``last_bin``."""
        edges = self.edges[feature]
        if last_bin < 0:
            return -ABOVE_ALL
        return float(edges[last_bin]) if last_bin < len(edges) else ABOVE_ALL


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


def _cuts_to_try(binned: Binned, growth: Growth, nodes: int) -> Sequence[np.ndarray | slice]:
    """Draw those of each of a tree's ``nodes``, as positions among the bins of all lines."""
    width = binned.width
    if growth.cuts >= width and growth.features >= 1:
        return [slice(None)] * nodes
    draws = growth.rng.random((nodes, len(binned.edges)))
    tried = draws <= np.maximum(growth.features, draws.min(axis=1, keepdims=True))
    node, line = np.nonzero(tried[:, binned.feature_of_line])

    chances = growth.cuts / np.maximum(binned.choices[line, None], 1)
    drawn = np.flatnonzero(growth.rng.random((len(line), width)) < chances)
    of_line, cut = np.divmod(drawn, width)
    positions = line[of_line] * width + cut
    ends = np.searchsorted(node[of_line], np.arange(nodes + 1)).tolist()
    return [positions[start:stop] for start, stop in zip(ends, ends[1:])]


class _Split(NamedTuple):
    """The bins of a ``line`` go left up to the one at ``cut``.

    :param left: The sums of the rows that go left.
    :param order: That of the line's bins, if they are categories.
    """

    gain: float
    line: int
    cut: int
    left: np.ndarray
    order: np.ndarray | None


def _with_categories_ordered(binned: Binned, running: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Put categories in the order of their mean gradients, where the best subset comes first.

    Return the ``running`` sums in that order, and the order of each line of categories.
    """
    lines = binned.category_lines
    sums = running[:, lines]
    sums[:, :, 1:] = sums[:, :, 1:] - sums[:, :, :-1]
    means = sums[_GRADIENTS] / (sums[_HESSIANS] + _CATEGORY_SMOOTHING)
    orders = np.where(sums[_ROWS] > 0, means, np.inf).argsort(axis=1, kind="stable")
    ordered = running.copy()
    ordered[:, lines] = sums[:, np.arange(len(lines))[:, None], orders].cumsum(axis=2)
    return ordered, orders


def _best_split(
    binned: Binned, running: np.ndarray, tried: np.ndarray | slice, fewest: int
) -> _Split | None:
    """Return the best of the ``tried`` cuts that leave the ``fewest`` rows on either side."""
    total = running[:, 0, -1:]
    orders = None
    if len(binned.category_lines):
        running, orders = _with_categories_ordered(binned, running)
    left = running.reshape(len(running), -1)
    if not isinstance(tried, slice):
        left = left.take(tried, axis=1)
    if not left.size:
        return None
    right = total - left

    scores = _score(left) + _score(right)
    smaller = np.minimum(left[_ROWS:], right[_ROWS:])
    scores *= smaller[0] >= fewest
    if len(smaller) > 1:
        scores *= smaller[_HESSIANS] >= _SMALLEST_HESSIAN
    best = int(scores.argmax())
    score = scores.item(best)
    gain = score - _score(total[:, 0].tolist())
    if gain <= 1e-12 * score:
        return None

    line, cut = divmod(best if isinstance(tried, slice) else tried.item(best), binned.width)
    order = None
    if orders is not None and line in binned.category_lines:
        order = orders[binned.category_lines.searchsorted(line)]
    return _Split(gain, line, cut, left[:, best], order)


def _score(sums: Any) -> Any:
    """Return twice the fall in the loss, if the rows with these ``sums`` take their best step."""
    gradients = sums[_GRADIENTS]
    return gradients * gradients / (sums[_HESSIANS] + _RIDGE)


class _Sapling:
    """A tree that is still growing. It starts as one leaf, whose rows have some ``sums``.

    :ivar members: For each leaf, a mask of all the binned rows that reach it.
    :ivar sums: Of each node's training rows.
    """

    def __init__(self, binned: Binned, sums: np.ndarray, nodes: int) -> None:
        self._binned = binned
        self._feature = np.full(nodes, LEAF)
        self._left = np.full(nodes, LEAF)
        self._threshold = np.zeros(nodes)
        self._missing_left = np.zeros(nodes, dtype=bool)
        self._categories: dict[int, np.ndarray] = {}
        self.members = {0: np.ones(binned.bins.shape[1], dtype=bool)}
        self.sums = [sums]

    def divide(self, node: int, split: _Split, running: np.ndarray) -> tuple[int, int]:
        """Split a leaf that has these ``running`` sums. Return its children, the smaller first."""
        left = len(self.sums)
        right = left + 1
        self.sums += [split.left, self.sums[node] - split.left]
        left_is_larger = self.sums[left][_ROWS] >= self.sums[right][_ROWS]

        feature = self._binned.feature_of_line.item(split.line)
        self._feature[node] = feature
        self._left[node] = left
        if running.item(_ROWS, feature, -1) == running.item(_ROWS, feature, -2):
            # No training row here lacks the feature, so any other follows the majority.
            self._missing_left[node] = left_is_larger
        elif split.order is None:
            self._missing_left[node] = split.line != feature
        else:
            self._missing_left[node] = self._binned.width - 1 in split.order[: split.cut + 1]

        inside = self.members.pop(node)
        self.members[left] = inside & self._set_rule(node, feature, split)
        self.members[right] = inside ^ self.members[left]
        return (right, left) if left_is_larger else (left, right)

    def _set_rule(self, node: int, feature: int, split: _Split) -> np.ndarray:
        """Note a node's threshold or categories, and mark all the rows that it would send left."""
        binned = self._binned
        if split.order is not None:
            left_bins = np.zeros(binned.width, dtype=bool)
            left_bins[split.order[: split.cut + 1]] = True
            left_bins[-1] = self._missing_left[node]
            self._categories[node] = np.flatnonzero(left_bins[:-1])
            return left_bins.take(binned.bins[feature])
        stop = split.cut + 1 if split.line == feature else split.cut
        self._threshold[node] = binned.threshold(feature, stop - 1)
        goes_left = binned.bins[feature] < stop
        if self._missing_left[node]:
            goes_left |= binned.missing[feature]
        return goes_left

    def finished(self, rate: float, output: int) -> tuple[Tree, np.ndarray]:
        """Return the tree, and its value at every binned row."""
        sums = np.array(self.sums).T
        value = -rate * sums[_GRADIENTS] / (sums[_HESSIANS] + _RIDGE)
        used = slice(len(value))
        left = self._left[used]
        tree = Tree(
            feature=self._feature[used],
            threshold=self._threshold[used],
            left=left,
            right=np.where(left == LEAF, LEAF, left + 1),
            missing_left=self._missing_left[used],
            value=value[:, None],
            output=output,
            categories=self._categories,
            cover=sums[_ROWS],
        )
        masks = np.array(list(self.members.values())).view(np.uint8)
        masks *= np.array(list(self.members), dtype=np.uint8)[:, None]
        return tree, value.take(np.bitwise_or.reduce(masks, axis=0))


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
    nodes = 2 * growth.leaves - 1
    tried = _cuts_to_try(binned, growth, nodes)
    running = binned.running_sums(training.nonzero()[0], gradients, hessians)
    sapling = _Sapling(binned, running[:, 0, -1], nodes)
    waiting: list[tuple[float, int, _Split, np.ndarray]] = []

    def can_split(node: int) -> bool:
        return bool(sapling.sums[node][_ROWS] >= 2 * growth.fewest)

    def consider(node: int, running: np.ndarray) -> None:
        if can_split(node) and (split := _best_split(binned, running, tried[node], growth.fewest)):
            heapq.heappush(waiting, (-split.gain, node, split, running))

    consider(0, running)
    while waiting:
        _, node, split, running = heapq.heappop(waiting)
        small, large = sapling.divide(node, split, running)
        if len(sapling.members) == growth.leaves:
            break
        if can_split(large):
            # Only the smaller child is counted. The other is what is left of the parent.
            (rows,) = (sapling.members[small] & training).nonzero()
            counted = binned.running_sums(rows, gradients, hessians)
            consider(small, counted)
            consider(large, running - counted)
    return sapling.finished(growth.rate, output)
