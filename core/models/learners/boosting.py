"""Histogram gradient boosting with early stopping."""

from __future__ import annotations

import numpy as np

from ...data.table import Table
from ...runtime import sizes
from ...runtime.errors import DataError
from ...runtime.task import SILENT, Task
from ..glm import apply_link, as_outputs, link_for
from .forest import Forest
from .growing import MOST_BINS, Binned, grow_tree
from .tree import Tree

_RATE = 0.1
_MOST_ROUNDS = 300
_PATIENCE = 20
_STOPPING_SHARE = 0.1
_FEWEST_IN_LEAF = 20


def train_boosting(
    table: Table,
    target: np.ndarray,
    classes: int,
    sites: np.ndarray,
    *,
    seed: int = 0,
    task: Task = SILENT,
) -> Forest:
    """Fit numbers (``classes`` 0) or class positions, until a tenth of the sites stops improving.

    Of very many rows, a random sample is used.
    """
    for feature in table.features:
        if len(feature.levels or ()) > MOST_BINS:
            raise DataError(
                f"field '{feature.name}' has {len(feature.levels or ()):,} categories and the "
                f"limit is {MOST_BINS}; merge them, or leave the field out of FEATURES."
            )
    rows, training = _training_first(sites, np.random.default_rng(seed))
    binned = Binned(table.features, table.values[rows])
    truth, link = as_outputs(target[rows], classes), link_for(classes)
    base = _base(truth[:training], link)
    margins = np.tile(base, (len(rows), 1))
    fewest = int(np.clip(training // 20, 2, _FEWEST_IN_LEAF))

    trees: list[Tree] = []
    best_loss, best_round = np.inf, 0
    for done in range(_MOST_ROUNDS + 1):
        predicted = apply_link(link, margins)
        loss = _loss(truth[training:], predicted[training:], link)
        if loss < best_loss:
            best_loss, best_round = loss, done
        if done in (best_round + _PATIENCE, _MOST_ROUNDS):
            break
        for output, (p, y) in enumerate(zip(predicted[:training].T, truth[:training].T)):
            task.at(done / _MOST_ROUNDS)
            hessians = p * (1 - p) if classes else None
            tree, step = grow_tree(
                binned, p - y, hessians, rate=_RATE, fewest=fewest, output=output
            )
            trees.append(tree)
            margins[:, output] += step
    return Forest(trees[: best_round * len(base)], base, len(table.features))


def _training_first(sites: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Order a sample of the rows so that whole sites at the end can judge when to stop."""
    rows = rng.permutation(len(sites))[: sizes.BOOSTING_ROWS]
    distinct, sites = np.unique(sites[rows], return_inverse=True)
    judges = max(round(_STOPPING_SHARE * len(distinct)), min(len(distinct) // 4, 50), 1)
    judging = rng.permutation(len(distinct))[sites] < judges
    return rows[np.argsort(judging, kind="stable")], int((~judging).sum())


def _base(truth: np.ndarray, link: str) -> np.ndarray:
    if link == "identity":
        return truth.mean(axis=0)
    shares = (truth.sum(axis=0) + 0.5) / (len(truth) + 1)
    return np.log(shares / (1 - shares) if link == "logistic" else shares)


def _loss(truth: np.ndarray, predicted: np.ndarray, link: str) -> float:
    if link == "identity":
        return float(np.mean((truth - predicted) ** 2))
    likelihood = 1 - np.abs(truth - predicted) if link == "logistic" else predicted[truth == 1]
    return float(-np.log(np.maximum(likelihood, 1e-15)).mean())
