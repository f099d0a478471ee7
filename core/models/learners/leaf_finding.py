"""Find the leaves that rows reach in many trees, fast, in NumPy.

Walking a tree costs several array operations per level. A small tree needs no walk: for each
feature and each interval of its values, a bit mask says which leaves remain possible, and the AND
of a row's masks leaves one bit set. Many trees' masks lie side by side, so that one look-up per
feature serves them all. Trees with more leaves than a word has bits are walked.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...runtime.task import slices
from .tree import LEAF, Tree

_WORD_BITS = 64
_TREES_PER_BUNDLE = 256
_CELLS_IN_CACHE = 2**16
_FLOAT32_BIAS = 127

Change = tuple[int, np.ndarray]
"""A feature, and several other values of it for each row: (rows, values)."""


class _Cuts:
    """Sorts one feature's values into bins that no split tells apart. The last bin is missing."""

    def __init__(self, thresholds: list[float], codes: list[int]) -> None:
        # A category's code c stands for the values from c up to c + 1.
        ends = np.nextafter(np.concatenate([codes, np.add(codes, 1)]).astype(float), -np.inf)
        self._edges = np.unique(np.concatenate([thresholds, ends]))
        self.examples = np.append(self._edges, [np.inf, np.nan])

    def bins(self, column: np.ndarray) -> np.ndarray:
        bins = np.searchsorted(self._edges, column)
        bins[np.isnan(column)] = len(self._edges) + 1
        return bins


def _goes_left(tree: Tree, node: int, values: np.ndarray) -> np.ndarray:
    if node in tree.categories:
        left = np.isin(np.floor(values), tree.categories[node])
    else:
        left = values <= tree.threshold[node]
    left[np.isnan(values)] = tree.missing_left[node]
    return left


def _cuts(trees: Sequence[Tree]) -> dict[int, _Cuts]:
    splits: dict[int, tuple[list[float], list[int]]] = defaultdict(lambda: ([], []))
    for tree in trees:
        for node in np.flatnonzero(tree.feature != LEAF).tolist():
            thresholds, codes = splits[int(tree.feature[node])]
            if node in tree.categories:
                codes += tree.categories[node].tolist()
            else:
                thresholds.append(tree.threshold[node])
    return {feature: _Cuts(*found) for feature, found in splits.items()}


class _Bundle:
    """Small trees with one output, evaluated together by masks."""

    def __init__(self, trees: Sequence[Tree], outputs: int) -> None:
        self._cuts = _cuts(trees)
        bits = 32 if max(map(_leaves, trees)) <= 32 else _WORD_BITS
        self._word = np.dtype(f"uint{bits}")
        self._masks = {
            feature: np.full((len(cuts.examples), len(trees)), 2**bits - 1, dtype=self._word)
            for feature, cuts in self._cuts.items()
        }
        self._all_leaves = np.zeros(len(trees), dtype=self._word)
        self._values = np.zeros((len(trees), bits))
        self._to_outputs = np.eye(outputs)[[tree.output for tree in trees]]
        self._offsets = (np.arange(len(trees)) * bits - _FLOAT32_BIAS).astype(np.int32)
        for position, tree in enumerate(trees):
            self._all_leaves[position] = self._mark(tree, position, 0, 0)

    def _mark(self, tree: Tree, position: int, node: int, first_bit: int) -> int:
        """Number the leaves under a node from ``first_bit``, and return their mask."""
        if tree.feature[node] == LEAF:
            self._values[position, first_bit] = tree.value[node, 0]
            return 1 << first_bit
        left = self._mark(tree, position, int(tree.left[node]), first_bit)
        right = self._mark(tree, position, int(tree.right[node]), left.bit_length())
        feature, word = int(tree.feature[node]), self._word.type
        goes_left = _goes_left(tree, node, self._cuts[feature].examples)
        self._masks[feature][:, position] &= np.where(goes_left, ~word(right), ~word(left))
        return left | right

    def add_to(self, sums: np.ndarray, columns: np.ndarray) -> None:
        bins = {feature: cuts.bins(columns[feature]) for feature, cuts in self._cuts.items()}
        for rows in slices(len(sums), _CELLS_IN_CACHE // len(self._all_leaves)):
            possible = np.tile(self._all_leaves, (rows.stop - rows.start, 1))
            for feature, masks in self._masks.items():
                possible &= masks.take(bins[feature][rows], axis=0)
            sums[rows] += self._reached(possible, slice(None))

    def _reached(self, possible: np.ndarray, trees: np.ndarray | slice) -> np.ndarray:
        """Sum the leaves whose bits are left."""
        # The exponent of a power of two, as a float, is the position of its bit.
        leaves = possible.astype(np.float32).view(np.int32)
        leaves >>= 23
        leaves += self._offsets[trees]
        return self._values.take(leaves) @ self._to_outputs[trees]

    def add_changes(
        self, sums: Sequence[np.ndarray], columns: np.ndarray, changes: Sequence[Change]
    ) -> None:
        """A leaf that only the changed feature rules out is possible again without it."""
        bins = {feature: cuts.bins(columns[feature]) for feature, cuts in self._cuts.items()}
        once, twice = np.zeros((2, columns.shape[1], len(self._all_leaves)), dtype=self._word)
        for feature, masks in self._masks.items():
            barred = ~masks.take(bins[feature], axis=0)
            twice |= once & barred
            once |= barred
        for total, (feature, values) in zip(sums, changes):
            if feature not in self._masks:
                continue
            trees = np.flatnonzero((~self._masks[feature]).any(axis=0))
            masks = self._masks[feature][:, trees]
            own = masks.take(bins[feature], axis=0)
            others = self._all_leaves[trees] & ~twice[:, trees] & ~(once[:, trees] & own)
            moved = masks.take(self._cuts[feature].bins(values.ravel()), axis=0)
            moved = (moved.reshape(*values.shape, -1) & others[:, None]).reshape(values.size, -1)
            total += self._reached(moved, trees).reshape(total.shape)
            total -= self._reached(others & own, trees)[:, None]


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

    def changes(self, columns: np.ndarray, changes: Sequence[Change]) -> list[np.ndarray]:
        """Return what each change adds to the sums of small trees: (rows, values, outputs)."""
        found = [np.zeros((*values.shape, self._outputs)) for _, values in changes]
        for rows in slices(columns.shape[1], 1024):
            own = [(feature, values[rows]) for feature, values in changes]
            for bundle in self._bundles:
                bundle.add_changes([sums[rows] for sums in found], columns[:, rows], own)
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
