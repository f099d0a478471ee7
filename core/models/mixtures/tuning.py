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
from ...runtime import sizes
from ...runtime.task import SILENT, Task
from .penalty import InnerFold, Penalty, balanced, common_errors, per_component, rotations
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
        self, monitors: Observations, settings: MixtureSettings, *, nested: bool, task: Task
    ) -> None:
        self._monitors, self._folds, self._settings = monitors, np.asarray(monitors.folds), settings
        sites = monitors.sites
        site_order, cluster_order = (
            np.random.default_rng(settings.seed).permutation(units.max() + 1)[units]
            for units in (sites, monitors.clusters)
        )
        self._sample = site_order < max(sizes.TUNING_ROWS * (sites.max() + 1) / len(sites), 50)
        self._sample &= monitors.originals
        self._blocks = _blocks(self._folds, cluster_order)
        self._errors: dict[tuple[frozenset[int], str], np.ndarray] = {}

        outer = [None, *np.unique(self._folds).tolist()] if nested else [None]
        needed = {without for fold in outer for without, _ in self._splits(fold)}
        keys = sorted(needed, key=sorted)
        made = task.map(lambda without: self._split(without, task.worker()), keys)
        self._made = dict(zip(keys, made))

    def _outside(self, blocks: frozenset[int]) -> np.ndarray:
        return ~np.isin(self._blocks, list(blocks))

    def _split(self, without: frozenset[int], task: Task) -> Split:
        kept = self._outside(without)
        preparation = self._prepare(self._sample & kept, task)
        return Split(preparation, self._monitors.take(self._sample & ~kept), task)

    def _prepare(self, rows: np.ndarray, task: Task) -> Preparation:
        monitors = self._monitors.take(rows & self._monitors.originals)
        return Preparation(monitors, self._settings, task, fold=True)

    def _splits(self, fold: int | None) -> list[tuple[frozenset[int], int]]:
        """List the blocks that each inner split goes without, and the one it is tested on."""
        barred = frozenset(self._blocks[self._folds == fold].tolist())
        blocks = np.unique(self._blocks[self._sample]).tolist()
        return [(barred | {block}, block) for block in blocks if block not in barred]

    def serving(self, monitors: Observations, task: Task) -> tuple[Tuner, int | None]:
        """Return this tuner and a fold, if ``monitors`` are its own less that; else a new tuner."""
        fold = next(iter(np.setdiff1d(self._folds, np.asarray(monitors.folds))), None)
        if monitors.equals(self._monitors.take(self._folds != fold)):
            return self, fold
        return Tuner(monitors, self._settings, nested=False, task=task), None

    def prepare(self, fold: int | None, task: Task) -> Preparation:
        """Return the preparation without ``fold``, which tuning has often made already."""
        kept = self._folds != fold
        barred = frozenset(self._blocks[~kept].tolist())
        wanted = kept & self._monitors.originals
        if barred in self._made and np.array_equal(self._sample & self._outside(barred), wanted):
            return self._made[barred].preparation
        return self._prepare(kept, task)

    def choose(
        self, preparation: Preparation, fold: int | None, method: str, rule: str, task: Task
    ) -> Penalty:
        """Apply a rule without ``fold``'s rows. An untuned rule gets the curve it passed over."""
        splits = self._splits(fold)
        inner = [
            InnerFold(
                self._made[without], self._blocks[self._sample & ~self._outside(without)] == b
            )
            for without, b in splits
        ]
        if rule in ("pollutants", "scores"):
            return per_component(rule, method, self._settings.components, inner, task)
        errors = []
        for (without, _), (split, rows) in zip(splits, inner):
            task.check()
            if (without, method) not in self._errors:
                self._errors[without, method] = common_errors(split, method)
            errors.append(self._errors[without, method][rows].sum(axis=0))
        penalty = balanced(preparation, method, inner, np.sum(errors, axis=0))
        if rule == "balanced":
            return penalty
        return replace(penalty, shares=self._untuned(rule), rotated=self._always_rotated)

    def mixtures(
        self, preparation: Preparation, fold: int | None, method: str, rule: str, task: Task
    ) -> Mixtures:
        shares, rotated = self._untuned(rule), self._always_rotated
        if rule in TUNED_RULES:
            penalty = self.choose(preparation, fold, method, rule, task)
            shares, rotated = penalty.shares, penalty.rotated
        return preparation.mixtures(method, shares[None], rotated=rotated)[0]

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
        tuner, fold = self.tuner.serving(observations, task)
        preparation = tuner.prepare(fold, task)
        return preparation, [tuner.mixtures(preparation, fold, *v, task) for v in self.variants]


def _blocks(folds: np.ndarray, cluster_order: np.ndarray) -> np.ndarray:
    """Use the folds as blocks, merging them where they are many and splitting where few."""
    labels, folds = np.unique(folds, return_inverse=True)
    if len(labels) >= _FEWEST_BLOCKS:
        return folds % _BLOCKS
    pieces = -(-_BLOCKS // len(labels))
    blocks = np.empty_like(folds)
    for fold in range(len(labels)):
        rank = np.unique(cluster_order[folds == fold], return_inverse=True)[1]
        blocks[folds == fold] = fold * pieces + rank % pieces
    return blocks
