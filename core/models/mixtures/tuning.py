"""Nested cross-validation of the penalty, arranged so that few preparations are needed.

The monitors are cut into about ten blocks. A fold's penalty is tuned on the blocks that hold
none of its rows, leaving each out in turn. A preparation without blocks i and j then serves both
the folds in i and those in j, which halves the work.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Observations
from ...geostat.system import choose_neighbours
from ...runtime import sizes
from ...runtime.task import SILENT, Task
from ..study import Study
from .penalty import InnerFold, Penalty, balanced, common_errors, per_component
from .preparation import Preparation, Split
from .settings import MixtureSettings
from .sparse_pca import Mixtures

_BLOCKS = 10
_FEWEST_BLOCKS = 5

TUNED_RULES = ("balanced", "pollutants", "scores")


class Tuner:
    """Chooses penalties for any method and rule, with or without one fold.

    Of many monitors, a random sample of locations is used. That bounds the cost, and touches
    only the choice of penalty.
    """

    def __init__(
        self, study: Study, settings: MixtureSettings, *, nested: bool, task: Task
    ) -> None:
        self._study, self._settings = study, settings
        rng = np.random.default_rng(settings.seed)
        sites = study.monitors.sites
        site_order = rng.permutation(sites.max() + 1)[sites]
        self._sample = site_order < max(sizes.TUNING_ROWS * (sites.max() + 1) / len(sites), 50)
        self._sample &= study.monitors.originals
        self._blocks = _blocks(study.folds, site_order)
        self._errors: dict[tuple[frozenset[int], str], np.ndarray] = {}

        outer = [None, *np.unique(study.folds).tolist()] if nested else [None]
        needed = {without for fold in outer for without, _ in self._splits(fold)}
        keys = sorted(needed, key=sorted)
        made = task.map(lambda without: self._split(without, task.worker()), keys)
        self._made = dict(zip(keys, made))

    def _outside(self, blocks: frozenset[int]) -> np.ndarray:
        return ~np.isin(self._blocks, list(blocks))

    def _split(self, without: frozenset[int], task: Task) -> Split:
        kept = self._outside(without)
        monitors = self._study.monitors
        preparation = self._prepare(monitors.take(self._sample & kept), task)
        return Split(preparation, monitors.take(self._sample & ~kept), task)

    def _prepare(self, monitors: Observations, task: Task) -> Preparation:
        neighbours = choose_neighbours(len(self._study.monitors))
        return Preparation(monitors.take(monitors.originals), self._settings, task, neighbours)

    def _splits(self, fold: int | None) -> list[tuple[frozenset[int], int]]:
        """List the blocks that each inner training goes without, and the one it is tested on."""
        barred = frozenset(self._blocks[self._study.folds == fold].tolist())
        blocks = np.unique(self._blocks[self._sample]).tolist()
        return [(barred | {block}, block) for block in blocks if block not in barred]

    def prepare(self, monitors: Observations, task: Task) -> tuple[Preparation, int | None]:
        """Prepare the monitors, often done already for tuning, and name the fold that they lack."""
        fold = next(iter(np.setdiff1d(self._study.folds, np.asarray(monitors.folds))), None)
        kept = self._study.folds != fold
        barred = frozenset(self._blocks[~kept].tolist())
        wanted = kept & self._study.monitors.originals
        if barred in self._made and np.array_equal(self._sample & self._outside(barred), wanted):
            return self._made[barred].preparation, fold
        return self._prepare(monitors, task), fold

    def choose(
        self, preparation: Preparation, fold: int | None, method: str, rule: str, task: Task
    ) -> Penalty:
        """Apply a rule without ``fold``'s rows. An untuned rule gets the curve it passed over."""
        splits = self._splits(fold)
        tests = [
            InnerFold(
                self._made[without], self._blocks[self._sample & ~self._outside(without)] == b
            )
            for without, b in splits
        ]
        if rule in ("pollutants", "scores"):
            return per_component(rule, method, self._settings.components, tests, task)
        errors = []
        for (without, _), (split, rows) in zip(splits, tests):
            task.check()
            if (without, method) not in self._errors:
                self._errors[without, method] = common_errors(split, method)
            errors.append(self._errors[without, method][rows].sum(axis=0))
        penalty = balanced(preparation, method, tests, np.sum(errors, axis=0))
        return penalty if rule == "balanced" else replace(penalty, shares=self._untuned(rule))

    def shares(
        self, preparation: Preparation, fold: int | None, method: str, rule: str, task: Task
    ) -> np.ndarray:
        if rule in TUNED_RULES:
            return self.choose(preparation, fold, method, rule, task).shares
        return self._untuned(rule)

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
        preparation, fold = self.tuner.prepare(observations, task)
        shares = [self.tuner.shares(preparation, fold, *pair, task) for pair in self.variants]
        pairs = zip(self.variants, shares)
        return preparation, [preparation.mixtures(v[0], s[None])[0] for v, s in pairs]


def _blocks(folds: np.ndarray, site_order: np.ndarray) -> np.ndarray:
    """Use the folds as blocks, merging them where they are many and splitting where few."""
    labels, folds = np.unique(folds, return_inverse=True)
    if len(labels) >= _FEWEST_BLOCKS:
        return folds % _BLOCKS
    pieces = -(-_BLOCKS // len(labels))
    blocks = np.empty_like(folds)
    for fold in range(len(labels)):
        rank = np.unique(site_order[folds == fold], return_inverse=True)[1]
        blocks[folds == fold] = fold * pieces + rank % pieces
    return blocks
