"""Nested cross-validation of the penalty, arranged so that few preparations are needed.

The monitors are cut into about ten blocks. A fold's penalty is tuned on the blocks that hold
none of its rows, leaving each out in turn. A preparation without blocks i and j then serves both
the folds in i and those in j, which halves the work.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...data.observations import Observations
from ...runtime import sizes
from ...runtime.task import SILENT, Task
from .penalty import InnerFold, Penalty, balanced, common_errors, per_component, rotations
from .preparation import Preparation
from .settings import MixtureSettings
from .sparse_pca import Mixtures
from .split import TrainTestSplit

_BLOCKS = 10

_FEWEST_BLOCKS = 5
"""Fewer folds are cut up, or an inner split would have too little to learn from."""

_FEWEST_SAMPLED_SITES = 50
"""However many rows each has."""

TUNED_RULES = ("balanced", "pollutants", "scores")


class _InnerTest(NamedTuple):
    """The blocks that an inner split goes ``without``, and the one of them it is ``tested_on``."""

    without: frozenset[int]
    tested_on: int


class Tuner:
    """Chooses penalties for any method and rule, with or without one of the ``monitors``' folds.

    Of many monitors, a random sample of locations is used. That bounds the cost, and touches
    only the choice of penalty. Unless it is ``nested``, it can tune only with all folds.
    """

    def __init__(
        self, monitors: Observations, settings: MixtureSettings, *, nested: bool, task: Task
    ) -> None:
        self._monitors = monitors
        self._settings = settings
        self._folds = np.asarray(monitors.folds)
        self._sample = _sample_of_sites(monitors, settings.seed) & monitors.originals
        self._blocks = _blocks(self._folds, _shuffled(monitors.clusters, settings.seed))
        self._errors: dict[tuple[frozenset[int], str], np.ndarray] = {}

        outer_folds = [None, *np.unique(self._folds).tolist()] if nested else [None]
        needed = {test.without for fold in outer_folds for test in self._inner_tests(fold)}
        in_order = sorted(needed, key=sorted)
        splits = task.map(lambda without: self._split(without, task.worker()), in_order)
        self._splits = dict(zip(in_order, splits))

    def _outside(self, blocks: frozenset[int]) -> np.ndarray:
        return ~np.isin(self._blocks, list(blocks))

    def _blocks_of(self, fold: int | None) -> frozenset[int]:
        return frozenset(self._blocks[self._folds == fold].tolist())

    def _split(self, without: frozenset[int], task: Task) -> TrainTestSplit:
        kept = self._outside(without)
        preparation = self._prepare(self._sample & kept, task)
        return TrainTestSplit(preparation, self._monitors.take(self._sample & ~kept), task)

    def _prepare(self, rows: np.ndarray, task: Task) -> Preparation:
        monitors = self._monitors.take(rows & self._monitors.originals)
        return Preparation(monitors, self._settings, task, fold=True)

    def _inner_tests(self, fold: int | None) -> list[_InnerTest]:
        barred = self._blocks_of(fold)
        blocks = np.unique(self._blocks[self._sample]).tolist()
        return [_InnerTest(barred | {block}, block) for block in blocks if block not in barred]

    def _inner_fold(self, test: _InnerTest) -> InnerFold:
        unseen = self._sample & ~self._outside(test.without)
        return InnerFold(self._splits[test.without], self._blocks[unseen] == test.tested_on)

    def serving(self, monitors: Observations, task: Task) -> tuple[Tuner, int | None]:
        """Return this tuner and a fold, if ``monitors`` are its own less that; else a new tuner."""
        absent = np.setdiff1d(self._folds, np.asarray(monitors.folds))
        fold = absent[0] if len(absent) else None
        if monitors.equals(self._monitors.take(self._folds != fold)):
            return self, fold
        return Tuner(monitors, self._settings, nested=False, task=task), None

    def prepare(self, fold: int | None, task: Task) -> Preparation:
        """Return the preparation without ``fold``, which tuning has often made already."""
        kept = self._folds != fold
        barred = self._blocks_of(fold)
        wanted = kept & self._monitors.originals
        if barred in self._splits and np.array_equal(self._sample & self._outside(barred), wanted):
            return self._splits[barred].preparation
        return self._prepare(kept, task)

    def choose(
        self, preparation: Preparation, fold: int | None, method: str, rule: str, task: Task
    ) -> Penalty:
        """Apply a rule without ``fold``'s rows. An untuned rule gets the curve it passed over."""
        tests = self._inner_tests(fold)
        inner = [self._inner_fold(test) for test in tests]
        if rule in ("pollutants", "scores"):
            return per_component(rule, method, self._settings.components, inner, task)
        errors = [
            self._common_errors(test.without, method, task)[inner_fold.rows].sum(axis=0)
            for test, inner_fold in zip(tests, inner)
        ]
        penalty = balanced(preparation, method, inner, np.sum(errors, axis=0))
        if rule == "balanced":
            return penalty
        return replace(penalty, shares=self._untuned(rule), rotated=self._always_rotated)

    def _common_errors(self, without: frozenset[int], method: str, task: Task) -> np.ndarray:
        task.check()
        if (without, method) not in self._errors:
            self._errors[without, method] = common_errors(self._splits[without], method)
        return self._errors[without, method]

    def mixtures(
        self, preparation: Preparation, fold: int | None, method: str, rule: str, task: Task
    ) -> Mixtures:
        """Return the mixtures of a ``preparation`` under the penalty that :meth:`choose` gives."""
        shares = self._untuned(rule)
        rotated = self._always_rotated
        if rule in TUNED_RULES:
            penalty = self.choose(preparation, fold, method, rule, task)
            shares = penalty.shares
            rotated = penalty.rotated
        (mixtures,) = preparation.mixtures(method, shares[None], rotated=rotated)
        return mixtures

    @property
    def _always_rotated(self) -> bool:
        return all(rotations(self._settings))

    def _untuned(self, rule: str) -> np.ndarray:
        share = self._settings.penalty if rule == "fixed" else None
        return np.full(self._settings.components, share or 0.0)


@dataclass(frozen=True)
class MixtureEstimator:
    """Fits mixtures by each (method, rule) of ``variants``. They share one preparation."""

    tuner: Tuner
    variants: Sequence[tuple[str, str]]

    def fit(
        self, observations: Observations, task: Task = SILENT
    ) -> tuple[Preparation, list[Mixtures]]:
        """Return the preparation of these ``observations``, and each variant's mixtures."""
        tuner, fold = self.tuner.serving(observations, task)
        preparation = tuner.prepare(fold, task)
        return preparation, [
            tuner.mixtures(preparation, fold, method, rule, task) for method, rule in self.variants
        ]


def _shuffled(units: np.ndarray, seed: int) -> np.ndarray:
    """Number the same units in a random order."""
    return np.random.default_rng(seed).permutation(units.max() + 1)[units]


def _sample_of_sites(monitors: Observations, seed: int) -> np.ndarray:
    """Mark all rows of as many random sites as hold about the rows that tuning can afford."""
    affordable = sizes.TUNING_ROWS * (monitors.sites.max() + 1) / len(monitors)
    return _shuffled(monitors.sites, seed) < max(affordable, _FEWEST_SAMPLED_SITES)


def _blocks(folds: np.ndarray, cluster_order: np.ndarray) -> np.ndarray:
    """Use the folds as blocks, merging them where they are many and splitting where few."""
    labels, folds = np.unique(folds, return_inverse=True)
    if len(labels) >= _FEWEST_BLOCKS:
        return folds % _BLOCKS
    pieces = int(np.ceil(_BLOCKS / len(labels)))
    blocks = np.empty_like(folds)
    for fold in range(len(labels)):
        _, rank = np.unique(cluster_order[folds == fold], return_inverse=True)
        blocks[folds == fold] = fold * pieces + rank % pieces
    return blocks
