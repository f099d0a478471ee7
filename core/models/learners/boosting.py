"""A small random forest, and gradient boosting of what it leaves.

The forest is steady where the rows are few or clustered, and boosting finds the detail where they
are many. A model is grown without each fold. How far to go is then read off those folds' losses,
and never off the fold that a model is tested on.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data.table import Table
from ...runtime import sizes
from ...runtime.errors import DataError
from ...runtime.task import SILENT, Task
from ...validation.units import renumbered
from ..glm import apply_link, as_outputs, link_for
from .forest import Forest
from .growing import MOST_BINS, MOST_LEAVES, Binned, Growth, grow_tree
from .stopping import FOREST_STEPS, Shares, shares_of_trees
from .tree import Tree

_RATE = 0.1
_MOST_ROUNDS = 300
_PATIENCE = 20
_FEWEST_IN_LEAF = 20

_SEEN = 0.7
_MOST_SEEN = 50_000
"""The share of the rows that one tree learns from, and the most."""

_FOREST_ROWS = 90_000
"""Rows times the forest's trees. The more rows there are, the less it needs to average."""

_STEEPEST_CHANCE = 0.25
"""The slope of a chance in its log-odds. A step that assumes it can never overshoot."""

_BLOCKS = 100
"""Of each fold's clusters, for which losses are kept apart."""

_MOST_SAY = 0.1
"""Of all rows. A larger cluster's losses count only for so many, or it would decide alone."""


class Boosted(NamedTuple):
    """A model ``without`` each fold, and the way to grow one from the ``whole`` of the rows."""

    without: list[Forest]
    whole: Callable[[], Forest]


def boost(
    table: Table,
    target: np.ndarray,
    classes: int,
    clusters: np.ndarray,
    folds: np.ndarray,
    seed: int = 0,
    task: Task = SILENT,
    *,
    forest_trees: int = 120,
) -> Boosted:
    """Fit numbers (``classes`` 0) or class positions. Of very many rows, a sample is used.

    ``folds`` are numbered from 0, and hold whole ``clusters``.
    """
    _check_categories(table)
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(len(target))[: sizes.BOOSTING_ROWS])
    lesson = _Lesson(table.take(rows), target[rows], classes, renumbered(clusters[rows]), rng)
    count = int(folds.max()) + 1
    folds = folds[rows]
    trees = int(np.clip(_FOREST_ROWS / len(rows) / lesson.outputs, 5, forest_trees))

    members = []
    for fold in range(count):
        task.at(0.3 * fold / count)
        members.append(_Member(lesson, folds == fold, trees, task))
    steps = np.linspace(0, 1, FOREST_STEPS + 1)
    losses = [[member.losses(share) for member in members] for share in steps]
    totals = [np.sum(losses[-1])]
    for done in range(1, _MOST_ROUNDS + 1):
        for member in members:
            task.part(0.3, 0.85).at(done / _MOST_ROUNDS)
            member.boost()
        losses.append([member.losses() for member in members])
        totals.append(np.sum(losses[-1]))
        if done == np.argmin(totals) + _PATIENCE:
            break

    by_step = np.array(losses)

    def shares_without(fold: int) -> Shares:
        others = by_step[:, np.arange(count) != fold].reshape(len(by_step), -1)
        return shares_of_trees(others, len(np.unique(lesson.clusters[folds != fold])))

    def whole() -> Forest:
        shares = shares_without(-1)
        member = _Member(lesson, np.zeros(len(rows), dtype=bool), trees, task)
        for done in range(len(shares.of_rounds)):
            task.part(0.85, 1).at(done / len(shares.of_rounds))
            member.boost()
        return member.as_forest(shares)

    return Boosted([member.as_forest(shares_without(k)) for k, member in enumerate(members)], whole)


def _check_categories(table: Table) -> None:
    for feature in table.features:
        if len(feature.levels or ()) > MOST_BINS:
            raise DataError(
                f"field '{feature.name}' has {len(feature.levels or ()):,} categories and the "
                f"limit is {MOST_BINS}; merge them, or leave the field out of FEATURES."
            )


class _Lesson:
    """What all models of one run learn from, and how their trees grow."""

    def __init__(
        self,
        table: Table,
        target: np.ndarray,
        classes: int,
        clusters: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.binned = Binned(table.features, table.values)
        self.truth = as_outputs(target, classes)
        self.outputs = self.truth.shape[1]
        self.link = link_for(classes)
        self.clusters = clusters
        self.rng = rng
        # The fewer the rows, the smaller and more random the trees.
        rows = len(target)
        self.boosting = Growth(
            rate=_RATE,
            leaves=int(np.clip(np.sqrt(rows) / 3, 6, MOST_LEAVES)),
            fewest=int(np.clip(rows // 100, 2 if rows < 60 else 3, _FEWEST_IN_LEAF)),
            cuts=max(rows // 200, 3),
            features=float(np.clip(rows / 10_000, 1 / 3, 1)),
            rng=rng,
        )
        fewest = max(self.boosting.fewest // 2, 2)
        self.forest = replace(self.boosting, rate=1.0, leaves=MOST_LEAVES, fewest=fewest)

    def bag(self, allowed: np.ndarray, *, by_cluster: bool) -> np.ndarray:
        """Mark the rows for one tree, among those that are ``allowed``."""
        share = min(_SEEN, _MOST_SEEN / len(allowed))
        if by_cluster and share == _SEEN:
            drawn = allowed & (self.rng.random(self.clusters.max() + 1) < share)[self.clusters]
        else:
            drawn = allowed & (self.rng.random(len(allowed)) < share)
        return drawn if drawn.any() else allowed


class _Member:
    """One model, which never learns from the rows ``held`` out. It starts as a forest."""

    def __init__(self, lesson: _Lesson, held: np.ndarray, trees: int, task: Task) -> None:
        self._lesson = lesson
        self._allowed = ~held
        self._held = np.flatnonzero(held)
        self._held_truth = lesson.truth[held]
        self._blocks = np.unique(lesson.clusters[held], return_inverse=True)[1] % _BLOCKS
        sizes_of_blocks = np.bincount(self._blocks, minlength=_BLOCKS)[self._blocks]
        self._weights = np.minimum(_MOST_SAY * len(held) / np.maximum(sizes_of_blocks, 1), 1)
        self._base = _base(lesson.truth[~held], lesson.link)
        self._margins = np.tile(self._base, (len(held), 1))
        self._boosted: list[Tree] = []
        self._forest: list[Tree] = []

        gradients = apply_link(lesson.link, self._margins.copy()) - lesson.truth
        hessians = None if lesson.link == "identity" else np.full(len(held), _STEEPEST_CHANCE)
        growth = replace(lesson.forest, rate=1 / trees)
        for output in list(range(lesson.outputs)) * trees:
            task.check()
            rows = lesson.bag(self._allowed, by_cluster=False)
            tree, step = grow_tree(
                lesson.binned, rows, gradients[:, output], hessians, growth, output
            )
            self._forest.append(tree)
            self._margins[:, output] += step

    def boost(self) -> None:
        """Add a tree for each output."""
        lesson = self._lesson
        predicted = apply_link(lesson.link, self._margins.copy())
        rows = lesson.bag(self._allowed, by_cluster=True)
        for output, (p, y) in enumerate(zip(predicted.T, lesson.truth.T)):
            hessians = None if lesson.link == "identity" else p * (1 - p)
            tree, step = grow_tree(lesson.binned, rows, p - y, hessians, lesson.boosting, output)
            self._boosted.append(tree)
            self._margins[:, output] += step

    def losses(self, share: float = 1.0) -> np.ndarray:
        """Sum the held-out rows' squared errors or log losses by block, at a ``share`` of it."""
        link = self._lesson.link
        truth = self._held_truth
        margins = self._margins.take(self._held, axis=0)
        predicted = apply_link(link, self._base + share * (margins - self._base))
        if link == "identity":
            return np.bincount(
                self._blocks, self._weights * (truth - predicted)[:, 0] ** 2, _BLOCKS
            )
        chances = (
            1 - np.abs(truth - predicted)[:, 0] if link == "logistic" else predicted[truth == 1]
        )
        return np.bincount(
            self._blocks, -self._weights * np.log(np.maximum(chances, 1e-15)), _BLOCKS
        )

    def as_forest(self, shares: Shares) -> Forest:
        """Return the model in which its trees count by these ``shares``."""
        of_trees = shares.of_rounds.repeat(self._lesson.outputs)
        trees = [replace(tree, value=tree.value * shares.of_forest) for tree in self._forest]
        trees += [replace(t, value=t.value * share) for t, share in zip(self._boosted, of_trees)]
        return Forest(trees, self._base, len(self._lesson.binned.edges))


def _base(truth: np.ndarray, link: str) -> np.ndarray:
    if link == "identity":
        return truth.mean(axis=0)
    shares = (truth.sum(axis=0) + 0.5) / (len(truth) + 1)
    return np.log(shares / (1 - shares) if link == "logistic" else shares)
