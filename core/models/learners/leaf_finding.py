"""Find the leaves that rows reach in many trees, fast, in NumPy.

Walking a tree costs several array operations per level. A small tree needs no walk: for each
feature and each interval of its values, a bit mask says which leaves remain possible, and the AND
of a row's masks leaves one bit set. Many trees' masks lie side by side, so that one look-up per
feature serves them all. Trees with more leaves than a word has bits are walked.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.lazy import lazy
from ...runtime.task import slices
from .tree import LEAF, Tree

_WORD_BITS = 64
_TREES_PER_BUNDLE = 256
_CELLS_IN_CACHE = 2**16
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023

Change = tuple[int, np.ndarray]
"""A feature, and several other values of it for each row: (rows, values)."""


class _Split(NamedTuple):
    """A node of the ``tree`` at some position, with masks of the leaves under each of its sides."""

    tree: int
    feature: int
    threshold: float
    codes: np.ndarray | None
    missing_left: bool
    under_left: int
    under_right: int


def _numbered(tree: Tree, position: int) -> tuple[list[int], list[_Split]]:
    """Give each leaf a bit, from left to right. Return the leaves in that order, and the splits."""
    features = tree.feature.tolist()
    lefts = tree.left.tolist()
    rights = tree.right.tolist()
    thresholds = tree.threshold.tolist()
    missing_left = tree.missing_left.tolist()
    leaves: list[int] = []
    splits = []

    def leaves_under(node: int) -> int:
        if features[node] == LEAF:
            leaves.append(node)
            return 1 << (len(leaves) - 1)
        left = leaves_under(lefts[node])
        right = leaves_under(rights[node])
        rule = (features[node], thresholds[node], tree.categories.get(node), missing_left[node])
        splits.append(_Split(position, *rule, left, right))
        return left | right

    leaves_under(0)
    return leaves, splits


class _Cuts:
    """Sorts one feature's values into bins that no split tells apart. The last bin is missing."""

    def __init__(self, splits: Sequence[_Split]) -> None:
        thresholds = [split.threshold for split in splits if split.codes is None]
        codes = [code for split in splits if split.codes is not None for code in split.codes]
        # A category's code c stands for the values from c up to c + 1.
        ends = np.nextafter(np.concatenate([codes, np.add(codes, 1)]).astype(float), -np.inf)
        self._edges = np.unique(np.concatenate([thresholds, ends]))

    def bins(self, column: np.ndarray) -> np.ndarray:
        bins = np.searchsorted(self._edges, column)
        bins[np.isnan(column)] = len(self._edges) + 1
        return bins

    def go_left(self, splits: Sequence[_Split]) -> np.ndarray:
        """Mark the bins that each of the ``splits`` sends left: (splits, bins)."""
        examples = np.append(self._edges, [np.inf, np.inf])
        left = examples <= np.array([split.threshold for split in splits])[:, None]
        for own, split in zip(left, splits):
            if split.codes is not None:
                own[:] = np.isin(np.floor(examples), split.codes)
        left[:, -1] = [split.missing_left for split in splits]
        return left


class _FeatureMasks:
    """The leaves that each value of one feature leaves possible, in a bundle's trees.

    :ivar trees: The positions of those that have some of its ``splits``.
    :ivar of_all: For each bin and each tree of the bundle, a ``word`` with a bit for each leaf.
    """

    def __init__(self, splits: Sequence[_Split], tree_count: int, word: np.dtype) -> None:
        self.cuts = _Cuts(splits)
        under_left = np.array([split.under_left for split in splits], dtype=word)[:, None]
        under_right = np.array([split.under_right for split in splits], dtype=word)[:, None]
        possible = np.where(self.cuts.go_left(splits), ~under_right, ~under_left)
        self.trees, firsts = np.unique([split.tree for split in splits], return_index=True)
        self.of_all = np.full((possible.shape[1], tree_count), np.iinfo(word).max, dtype=word)
        self.of_all[:, self.trees] = np.bitwise_and.reduceat(possible, firsts).T

    @lazy
    def of_own_trees(self) -> np.ndarray:
        """The same as ``of_all``, for the ``trees`` alone."""
        return self.of_all.take(self.trees, axis=1)


class _Bundle:
    """Small trees with one output, evaluated together by masks."""

    def __init__(self, trees: Sequence[Tree], outputs: int) -> None:
        bits = 32 if max(map(_leaves, trees)) <= 32 else _WORD_BITS
        word = np.dtype(f"uint{bits}")
        self._all_leaves = np.zeros(len(trees), dtype=word)
        self._values = np.zeros((len(trees), bits))
        self._to_outputs = np.eye(outputs)[[tree.output for tree in trees]]
        self._offsets = np.arange(len(trees)) * bits - _EXPONENT_BIAS

        by_feature: dict[int, list[_Split]] = defaultdict(list)
        for position, tree in enumerate(trees):
            leaves, splits = _numbered(tree, position)
            self._all_leaves[position] = (1 << len(leaves)) - 1
            self._values[position, : len(leaves)] = tree.value[leaves, 0]
            for split in splits:
                by_feature[split.feature].append(split)
        self._masks = {j: _FeatureMasks(own, len(trees), word) for j, own in by_feature.items()}

    def _bins(self, columns: np.ndarray) -> dict[int, np.ndarray]:
        return {j: masks.cuts.bins(columns[j]) for j, masks in self._masks.items()}

    def add_to(self, sums: np.ndarray, columns: np.ndarray) -> None:
        bins = self._bins(columns)
        for rows in slices(len(sums), _CELLS_IN_CACHE // len(self._all_leaves)):
            possible = np.tile(self._all_leaves, (rows.stop - rows.start, 1))
            for feature, masks in self._masks.items():
                possible &= masks.of_all.take(bins[feature][rows], axis=0)
            sums[rows] += self._reached(possible, slice(None))

    def _reached(self, possible: np.ndarray, trees: np.ndarray | slice) -> np.ndarray:
        """Sum the leaves whose bits are left."""
        # The exponent of a power of two, as a float, is the position of its bit.
        leaves = possible.astype(np.float64).view(np.int64)
        leaves >>= _MANTISSA_BITS
        leaves += self._offsets[trees]
        return self._values.take(leaves) @ self._to_outputs[trees]

    def add_changed(
        self, sums: Sequence[np.ndarray], columns: np.ndarray, changes: Sequence[Change]
    ) -> None:
        """Do :meth:`add_to` with each of the ``changes``, without a new look at other features.

        A leaf that only the changed feature rules out is possible again without it.
        """
        bins = self._bins(columns)
        once = np.tile(np.zeros_like(self._all_leaves), (columns.shape[1], 1))
        twice = once.copy()
        for feature, masks in self._masks.items():
            barred = ~masks.of_all.take(bins[feature], axis=0)
            twice |= once & barred
            once |= barred
        unchanged = self._reached(self._all_leaves & ~once, slice(None))
        barred_by_one_at_most = self._all_leaves & ~twice

        for total, (feature, values) in zip(sums, changes):
            total += unchanged[:, None]
            if feature not in self._masks:
                continue
            masks = self._masks[feature]
            trees = masks.trees
            own = masks.of_own_trees.take(bins[feature], axis=0)
            others = barred_by_one_at_most.take(trees, axis=1) & ~(once.take(trees, axis=1) & own)
            total -= self._reached(others & own, trees)[:, None]
            new_bins = masks.cuts.bins(values)
            for rows in slices(len(total), _CELLS_IN_CACHE // (len(trees) * values.shape[1])):
                possible = masks.of_own_trees.take(new_bins[rows], axis=0)
                possible &= others[rows, None]
                reached = self._reached(possible.reshape(-1, len(trees)), trees)
                total[rows] += reached.reshape(total[rows].shape)


def _leaves(tree: Tree) -> int:
    return int((tree.feature != LEAF).sum()) + 1


def _walk(tree: Tree, columns: np.ndarray) -> np.ndarray:
    """Return each row's leaf, moving all rows down one level at a time."""
    count = columns.shape[1]
    is_category = np.zeros(len(tree.feature), dtype=bool)
    is_category[list(tree.categories)] = True
    members = np.concatenate([[-1], *(node * 2**32 + c for node, c in tree.categories.items())])
    leaves = np.zeros(count, dtype=np.intp)
    rows = np.arange(count if tree.feature[0] != LEAF else 0)
    nodes = leaves[rows]
    while len(rows):
        values = columns.take(tree.feature[nodes] * count + rows)
        left = values <= tree.threshold[nodes]
        if tree.categories:
            at = np.flatnonzero(is_category[nodes])
            known = (values[at] >= 0) & (values[at] < 2**31)
            codes = np.where(known, values[at], 2**31).astype(np.int64)
            left[at] = np.isin(nodes[at].astype(np.int64) * 2**32 + codes, members)
        missing = np.flatnonzero(np.isnan(values))
        left[missing] = tree.missing_left[nodes[missing]]
        leaves[rows] = nodes = np.where(left, tree.left[nodes], tree.right[nodes])
        going = tree.feature[nodes] != LEAF
        rows, nodes = rows[going], nodes[going]
    return leaves


class Evaluator:
    """Sums the leaf values of validated trees."""

    def __init__(self, trees: Sequence[Tree], outputs: int) -> None:
        def is_small(tree: Tree) -> bool:
            return _leaves(tree) <= _WORD_BITS and tree.value.shape[1] == 1

        small = [tree for tree in trees if is_small(tree)]
        self._bundles = [_Bundle(small[s], outputs) for s in slices(len(small), _TREES_PER_BUNDLE)]
        self._large = [tree for tree in trees if not is_small(tree)]
        self._outputs = outputs

    @property
    def all_small(self) -> bool:
        return not self._large

    def sums_changed(self, columns: np.ndarray, changes: Sequence[Change]) -> list[np.ndarray]:
        """Return the sums of the small trees with each change: (rows, values, outputs)."""
        found = [np.zeros((*values.shape, self._outputs)) for _, values in changes]
        for rows in slices(columns.shape[1], 1024):
            own = [(feature, values[rows]) for feature, values in changes]
            for bundle in self._bundles:
                bundle.add_changed([sums[rows] for sums in found], columns[:, rows], own)
        return found

    def sums(self, columns: np.ndarray) -> np.ndarray:
        """Take contiguous (features, rows), and return (rows, outputs)."""
        sums = np.zeros((columns.shape[1], self._outputs))
        for bundle in self._bundles:
            bundle.add_to(sums, columns)
        for tree in self._large:
            sums[:, tree.output : tree.output + tree.value.shape[1]] += tree.value[
                _walk(tree, columns)
            ]
        return sums
