"""Shuffle features within regions, stacking many shuffles into each call of the model."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ..models.protocol import Probe
from ..runtime.task import Task, slices
from ..validation.metrics import Metric

_BATCH_ROWS = 65_536
_MOST_SHORTCUT_ROWS = 2**20
_SHUFFLES_IN_A_SHORTCUT = 20
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Block:
    """One region's scored samples, with what the unshuffled model makes of them."""

    name: str
    rows: np.ndarray
    target: np.ndarray
    baseline: np.ndarray
    error: float
    influence: np.ndarray

    @classmethod
    def of(
        cls, name: str, rows: np.ndarray, target: np.ndarray, baseline: np.ndarray, metric: Metric
    ) -> Block:
        error, influence = metric.measure(target[rows], baseline[rows][None])
        return cls(name, rows, target[rows], baseline[rows], float(error[0]), influence[0])


@dataclass(frozen=True)
class Shuffled:
    """For one block: the rise in error, (groups, repeats), and influences, (groups, rows).

    A row sways a shuffle's error twice, as the row that is scored and as the donor of a value to
    another row. Its influence counts both; without the second, intervals are far too narrow.
    """

    rises: np.ndarray
    influences: np.ndarray


@dataclass(frozen=True)
class _Unit:
    block: int
    group: int
    repeats: slice


class Shuffler:
    """``groups`` maps a name to the probe's columns that move together."""

    def __init__(
        self,
        probe: Probe,
        blocks: Sequence[Block],
        groups: Mapping[str, Sequence[int]],
        metric: Metric,
        repeats: int,
        seed: int,
    ) -> None:
        self._probe, self._blocks, self._metric = probe, blocks, metric
        self._names, self._columns = list(groups), [list(columns) for columns in groups.values()]
        self._repeats, self._seed = repeats, seed

    def run(self, task: Task) -> Iterator[Shuffled]:
        """Yield each block's result in turn."""
        batches = self._batches()
        results = (r for batch in task.stream(self._score, batches, len(batches)) for r in batch)
        for block, parts in groupby(results, key=lambda result: result[0].block):
            rises = np.zeros((len(self._names), self._repeats))
            influences = np.zeros((len(self._names), len(self._blocks[block].rows)))
            for unit, rise, influence in parts:
                rises[unit.group, unit.repeats] = rise
                influences[unit.group] += influence / self._repeats
            yield Shuffled(rises, influences)

    def _batches(self) -> list[list[_Unit]]:
        batches: list[list[_Unit]] = []
        room = 0
        for b, block in enumerate(self._blocks):
            for g in range(len(self._names)):
                for repeats in slices(self._repeats, _BATCH_ROWS // len(block.rows)):
                    size = len(block.rows) * (repeats.stop - repeats.start)
                    if size > room:
                        batches.append([])
                        room = self._room_for(block)
                    batches[-1].append(_Unit(b, g, repeats))
                    room -= size
        return batches

    def _room_for(self, block: Block) -> int:
        """A shortcut reads a block once for each batch, which pays only over many shuffles."""
        if not self._probe.shortcut:
            return _BATCH_ROWS
        wanted = _SHUFFLES_IN_A_SHORTCUT * len(block.rows)
        return max(_BATCH_ROWS, min(wanted, _MOST_SHORTCUT_ROWS))

    def _donors(self, unit: _Unit) -> np.ndarray:
        """Draw permutations from the region's and the group's own names, and nothing else."""
        block = self._blocks[unit.block]
        identity = [self._seed, block.name, self._names[unit.group], unit.repeats.start]
        digest = hashlib.sha256(json.dumps(identity).encode()).digest()
        rng = np.random.default_rng(int.from_bytes(digest, "big"))
        count = unit.repeats.stop - unit.repeats.start
        return rng.permuted(np.tile(np.arange(len(block.rows)), (count, 1)), axis=1)

    def _score(self, batch: list[_Unit]) -> list[tuple[_Unit, np.ndarray, np.ndarray]]:
        donors = [self._donors(unit) for unit in batch]
        predict = self._by_block if self._probe.shortcut else self._stacked
        found = []
        for unit, d, predicted in zip(batch, donors, predict(batch, donors)):
            block = self._blocks[unit.block]
            predicted = predicted.reshape(*d.shape[::-1], *block.baseline.shape[1:]).swapaxes(0, 1)
            found.append((unit, *score_shuffles(self._metric, block, d, predicted)))
        return found

    def _by_block(self, batch: list[_Unit], donors: list[np.ndarray]) -> list[np.ndarray]:
        found = []
        for block, pairs in groupby(zip(batch, donors), key=lambda pair: pair[0].block):
            rows, values = self._blocks[block].rows, self._probe.values
            own = [(self._columns[unit.group], rows[d.T]) for unit, d in pairs]
            found += self._probe.changed(rows, [(c, values[d[:, :, None], c]) for c, d in own])
        return found

    def _stacked(self, batch: list[_Unit], donors: list[np.ndarray]) -> list[np.ndarray]:
        # A row's repeats lie together, so that a tree library's branches are mostly foreseen.
        rows = np.concatenate(
            [np.repeat(self._blocks[unit.block].rows, len(d)) for unit, d in zip(batch, donors)]
        )
        ends = np.cumsum([d.size for d in donors])
        values = self._probe.values.take(rows, axis=0)
        for unit, d, end in zip(batch, donors, ends):
            donor_rows = self._blocks[unit.block].rows[d.T.ravel()]
            for column in self._columns[unit.group]:
                values[end - d.size : end, column] = self._probe.values[donor_rows, column]
        pieces = slices(len(rows), _BATCH_ROWS)
        predictions = np.concatenate([self._probe.predict(values[p], rows[p]) for p in pieces])
        return np.split(predictions, ends[:-1])


def score_shuffles(
    metric: Metric, block: Block, donors: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each repeat's rise in error, and the rows' influences summed over the repeats.

    ``donors`` is (repeats, rows). One that is not in the block has a number past its last row.
    """
    repeats, rows = donors.shape
    if not np.isfinite(predicted).all():
        return np.full(repeats, np.nan), np.zeros(rows)
    # A row's place in a batch can change the last bits of its prediction.
    unmoved = np.abs(predicted - block.baseline) <= _ROUNDING * np.abs(block.baseline)
    if unmoved.all():
        return np.zeros(repeats), np.zeros(rows)
    errors, influences = metric.measure(block.target, np.where(unmoved, block.baseline, predicted))
    influences = influences - block.influence
    as_donor = np.bincount(donors.ravel(), influences.ravel(), rows)[:rows]
    return errors - block.error, influences.sum(axis=0) + as_donor
