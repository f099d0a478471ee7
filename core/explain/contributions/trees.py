"""Exact Shapley values of trees, where an absent feature follows the training rows (TreeSHAP).

For one leaf and one feature j on its path, let z be the share of the rows that the splits on j let
through, and o be 1 if they let this row through. Feature i then gets the leaf's value times

    (o_i - z_i) ∫ Π (z_j (1 - t) + o_j t) dt,   over j ≠ i and t from 0 to 1.

That is a polynomial, which Gauss-Legendre quadrature integrates exactly. Its logarithm is linear in
the o, so that many leaves and rows take two matrix products.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.sparse import csr_matrix

from ...models.learners.forest import Forest
from ...models.learners.tree import LEAF, Tree
from ...runtime.task import Task, slices

_NODES_PER_BUNDLE, _LEAVES_AT_ONCE, _ROWS_AT_ONCE = 8192, 128, 256
_EMPTY = 1e-12  # Stands for the cover of a node that no row reached.


class _Leaves:
    """Some leaves with as many features on their paths. ``last`` is the deepest node of each."""

    def __init__(
        self, last: np.ndarray, shares: np.ndarray, features: np.ndarray, values: np.ndarray
    ) -> None:
        roots, weights = leggauss((last.shape[1] + 1) // 2)
        t, weights = (roots + 1) / 2, weights / 2
        barred = shares[:, :, None] * (1 - t)
        self._last, self._logs = last, np.log(barred).sum(axis=1)[:, :, None]
        self._rises = np.ascontiguousarray(np.log1p(t / barred).transpose(0, 2, 1))
        self._against = (weights / (1 - t))[None]
        self._towards = weights * (1 - shares[:, :, None]) / (barred + t) + self._against
        leaf, output = np.nonzero(values)
        cells = features[leaf] * values.shape[1] + output[:, None]
        self.cells, lines = np.unique(cells.ravel(), return_inverse=True)
        columns = (leaf[:, None] * last.shape[1] + np.arange(last.shape[1])).ravel()
        entries = values[leaf, output].repeat(last.shape[1])
        self._sums = csr_matrix((entries, (lines, columns)), (len(self.cells), last.size))

    def contributions(self, passed: np.ndarray) -> np.ndarray:
        """Take (nodes, rows), and return a line for each of the ``cells``."""
        through = passed[self._last].astype(float)
        products = self._rises @ through
        products += self._logs
        np.exp(products, out=products)
        through *= self._towards @ products
        through -= self._against @ products
        return self._sums @ through.reshape(-1, passed.shape[1])


class _Bundle:
    """Some trees, with their nodes numbered through. A node stands for the branch to it."""

    def __init__(self, trees: Sequence[Tree], outputs: int, background: np.ndarray | None) -> None:
        starts = np.cumsum([0, *(len(tree.feature) for tree in trees)])
        self._feature, self._threshold, self._missing_left = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "missing_left")
        )
        left, right = (
            np.concatenate([getattr(tree, side) + start for tree, start in zip(trees, starts)])
            for side in ("left", "right")
        )
        self._categories = {
            start + node: codes
            for tree, start in zip(trees, starts)
            for node, codes in tree.categories.items()
        }
        self._levels, nodes = [], starts[:-1]
        while len(nodes := nodes[self._feature[nodes] != LEAF]):
            self._levels.append((nodes, left[nodes], right[nodes]))
            nodes = np.concatenate(self._levels[-1][1:])
        paths = self._trace(starts[:-1])
        if background is None:
            cover = np.concatenate([np.asarray(tree.cover) for tree in trees])
        else:
            parents = [nodes for nodes, _, _ in self._levels]
            pieces = slices(background.shape[1], _ROWS_AT_ONCE)
            cover = np.sum([self._passed(background[:, p], parents).sum(1) for p in pieces], axis=0)
        values = np.zeros((starts[-1], outputs))
        for tree, start, stop in zip(trees, starts, starts[1:]):
            values[start:stop, tree.output : tree.output + tree.value.shape[1]] = tree.value
        self._group(paths, self._shares(np.maximum(cover, _EMPTY)), values)

    def _trace(self, roots: np.ndarray) -> dict[int, dict[int, int]]:
        """Return for each leaf the deepest node that a split on each feature leads to.

        Also note, for each split, that node for its own feature; a root stands for none.
        """
        paths: dict[int, dict[int, int]] = {root: {} for root in roots.tolist()}
        self._earlier = []
        for level in self._levels:
            earlier = []
            columns = (array.tolist() for array in (*level, self._feature[level[0]]))
            for node, left, right, feature in zip(*columns):
                path = paths.pop(node)
                earlier.append(path.get(feature, 0))
                paths[left], paths[right] = {**path, feature: left}, {**path, feature: right}
            self._earlier.append(np.array(earlier))
        return paths

    def _shares(self, cover: np.ndarray) -> np.ndarray:
        shares = np.ones(len(cover))
        for (_, left, right), earlier in zip(self._levels, self._earlier):
            for side in (left, right):
                shares[side] = shares[earlier] * cover[side] / (cover[left] + cover[right])
        return np.maximum(shares, 1e-100)

    def _group(
        self, paths: dict[int, dict[int, int]], shares: np.ndarray, values: np.ndarray
    ) -> None:
        by_depth = defaultdict(list)
        for leaf, path in paths.items():
            by_depth[len(path)].append((leaf, *path, *path.values()))
        self.mean, self._leaves = np.zeros(values.shape[1]), []
        for depth, lines in by_depth.items():
            leaves, features, last = np.hsplit(np.array(lines), [1, 1 + depth])
            own = values[leaves[:, 0]]
            self.mean += shares[last].prod(axis=1) @ own
            self._leaves += [
                _Leaves(last[p], shares[last[p]], features[p], own[p])
                for p in slices(len(lines) * (depth > 0), _LEAVES_AT_ONCE)
            ]

    def _passed(self, columns: np.ndarray, before: Sequence[np.ndarray]) -> np.ndarray:
        """Mark the rows that take each branch, and that passed the node ``before`` its split."""
        passed = np.ones((len(self._feature), columns.shape[1]), dtype=bool)
        gaps = np.isnan(columns).any()
        for (nodes, left, right), earlier in zip(self._levels, before):
            values = columns[self._feature[nodes]]
            goes_left = values <= self._threshold[nodes, None]
            for i, node in enumerate(nodes.tolist() if self._categories else ()):
                if node in self._categories:
                    goes_left[i] = np.isin(np.floor(values[i]), self._categories[node])
            if gaps:
                goes_left |= np.isnan(values) & self._missing_left[nodes, None]
            passed[left], passed[right] = passed[earlier] & goes_left, passed[earlier] & ~goes_left
        return passed

    def add_to(self, sums: np.ndarray, columns: np.ndarray) -> None:
        passed = self._passed(columns, self._earlier)
        for leaves in self._leaves:
            sums[leaves.cells] += leaves.contributions(passed)


def _bundled(trees: Sequence[Tree]) -> Iterator[list[Tree]]:
    bundle, nodes = [], 0
    for tree in trees:
        bundle.append(tree)
        if (nodes := nodes + len(tree.feature)) >= _NODES_PER_BUNDLE:
            yield bundle
            bundle, nodes = [], 0
    if bundle:
        yield bundle


class TreeShares:
    """Trees that do not know their covers get them from some ``background`` rows."""

    def __init__(self, forest: Forest, background: np.ndarray | None, task: Task) -> None:
        self._forest, self._bundles = forest, []
        columns = None if background is None else forest.as_split(background)
        for trees in _bundled(forest.trees):
            task.check()
            self._bundles.append(_Bundle(trees, forest.width, columns))
        self.base = forest.base + sum(bundle.mean for bundle in self._bundles)

    def of(self, values: np.ndarray, task: Task) -> np.ndarray:
        """Return (rows, features, outputs)."""
        forest = self._forest

        def explain(rows: slice) -> np.ndarray:
            columns = forest.as_split(values[rows])
            sums = np.zeros((forest.features * forest.width, columns.shape[1]))
            for bundle in self._bundles:
                task.check()
                bundle.add_to(sums, columns)
            return sums.T

        found = task.map(explain, slices(len(values), _ROWS_AT_ONCE))
        return np.vstack(found).reshape(len(values), forest.features, forest.width)
