"""Histogram gradient boosting with early stopping.

One model of a few hundred rows is erratic, and so is its stopping. Several are therefore grown side
by side, each without one fold; they stop together, by all the folds, and are averaged.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...data.table import Table
from ...runtime import sizes
from ...runtime.errors import DataError
from ...runtime.task import SILENT, Task
from ...validation.units import deal, renumbered
from ..glm import apply_link, as_outputs, link_for
from .forest import Forest
from .growing import MOST_BINS, MOST_LEAVES, Binned, Growth, grow_tree
from .tree import Tree

_RATE = 0.1
_MOST_ROUNDS = 300
_PATIENCE = 20
_FEWEST_IN_LEAF = 20


def boost(
    table: Table,
    target: np.ndarray,
    classes: int,
    clusters: np.ndarray,
    *,
    seed: int = 0,
    task: Task = SILENT,
) -> tuple[Forest, np.ndarray]:
    """Fit numbers (``classes`` 0) or class positions, until held-out ``clusters`` stop improving.

    Of very many rows, a random sample is used. Also return each row's margins by the member that
    did not see it, or NaN.
    """
    for feature in table.features:
        if len(feature.levels or ()) > MOST_BINS:
            raise DataError(
                f"field '{feature.name}' has {len(feature.levels or ()):,} categories and the "
                f"limit is {MOST_BINS}; merge them, or leave the field out of FEATURES."
            )
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(target))[: sizes.BOOSTING_ROWS]
    truth, link = as_outputs(target[rows], classes), link_for(classes)
    binned = Binned(table.features, table.values[rows])
    clusters, growth = renumbered(clusters[rows]), _growth(len(rows), rng)
    folds, count = sizes.boosting_members(len(rows), int(clusters.max()) + 1)
    dealt = deal(clusters, None, folds, seed)
    # A fold with one huge cluster is the worst to go without.
    fairest = np.argsort(np.abs(np.bincount(dealt) - len(rows) / folds), kind="stable")[:count]
    members = [_Member(binned, truth, link, dealt == fold) for fold in fairest]

    best_loss, best_round = sum(member.loss() for member in members), 0
    held_out = np.full((len(target), truth.shape[1]), np.nan)
    best = [member.held_margins for member in members]
    for done in range(1, _MOST_ROUNDS + 1):
        for member in members:
            task.at(done / _MOST_ROUNDS)
            member.boost(growth)
        if (loss := sum(member.loss() for member in members)) < best_loss:
            best_loss, best_round, best = loss, done, [member.held_margins for member in members]
        if done == best_round + _PATIENCE:
            break
    trees = [
        replace(tree, value=tree.value / len(members))
        for member in members
        for tree in member.trees[: best_round * truth.shape[1]]
    ]
    for fold, margins in zip(fairest, best):
        held_out[rows[dealt == fold]] = margins
    base = np.mean([member.base for member in members], axis=0)
    return Forest(trees, base, len(table.features)), held_out


def _growth(rows: int, rng: np.random.Generator) -> Growth:
    """The fewer the rows, the smaller and more random the trees."""
    leaves = int(np.clip(np.sqrt(rows) / 3, 6, MOST_LEAVES))
    fewest = int(np.clip(rows // 100, 2 if rows < 60 else 3, _FEWEST_IN_LEAF))
    return Growth(_RATE, leaves, fewest, max(rows // 100, 4), rng)


class _Member:
    """One boosted model, which never learns from the rows ``held`` out."""

    def __init__(self, binned: Binned, truth: np.ndarray, link: str, held: np.ndarray) -> None:
        self._binned, self._truth, self._link, self._held = binned, truth, link, held
        self.base = _base(truth[~held], link)
        self._margins = np.tile(self.base, (len(truth), 1))
        self.trees: list[Tree] = []

    @property
    def held_margins(self) -> np.ndarray:
        return self._margins[self._held]

    def boost(self, growth: Growth) -> None:
        predicted = apply_link(self._link, self._margins.copy())
        for output, (p, y) in enumerate(zip(predicted.T, self._truth.T)):
            hessians = None if self._link == "identity" else p * (1 - p)
            tree, step = grow_tree(self._binned, ~self._held, p - y, hessians, growth, output)
            self.trees.append(tree)
            self._margins[:, output] += step

    def loss(self) -> float:
        """Sum the squared errors or the log losses of the held-out rows."""
        truth = self._truth[self._held]
        predicted = apply_link(self._link, self.held_margins)
        if self._link == "identity":
            return float(np.sum((truth - predicted) ** 2))
        binary = self._link == "logistic"
        likelihood = 1 - np.abs(truth - predicted) if binary else predicted[truth == 1]
        return float(-np.log(np.maximum(likelihood, 1e-15)).sum())


def _base(truth: np.ndarray, link: str) -> np.ndarray:
    if link == "identity":
        return truth.mean(axis=0)
    shares = (truth.sum(axis=0) + 0.5) / (len(truth) + 1)
    return np.log(shares / (1 - shares) if link == "logistic" else shares)
