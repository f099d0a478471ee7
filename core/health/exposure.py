"""The exposures of a regression's rows: predicted by a model, or the user's own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Places
from ..data.polygons import ranges
from ..models.averaging import MUCH, Weighted
from ..models.spatial import SpatialModel
from ..runtime.task import Task, slices
from ..validation.verdict import UNTESTED, Verdict
from .windows import MovingMeans

_PLACES_IN_A_DRAW = 16
_CELLS_PER_BATCH = 3_000_000
_MOST_PER_BATCH = 50


@dataclass(frozen=True)
class Exposure:
    """``values`` is (rows, terms), and ``points`` where each row is; either is NaN if unknown.

    ``sample`` has a few of each row's places, at which the ``model`` is drawn again. With
    ``moving`` means, it has those of the stretches that they are taken over.
    """

    terms: dict[str, str]
    values: np.ndarray
    points: np.ndarray
    doubts: Doubts = field(default_factory=dict)
    model: SpatialModel | None = None
    sample: Weighted | None = None
    moving: MovingMeans | None = None

    @property
    def verdict(self) -> Verdict:
        return UNTESTED if self.model is None else self.model.verdict

    def take(self, rows: np.ndarray) -> Exposure:
        """``rows`` must be in rising order."""
        doubts = {reason: marked[rows] for reason, marked in self.doubts.items()}
        kept = replace(self, values=self.values[rows], points=self.points[rows], doubts=doubts)
        if self.moving is None:
            return replace(kept, sample=self.sample and self.sample.of_groups(rows))
        moving, needed = self.moving.take(rows).trimmed()
        return replace(kept, sample=self.sample and self.sample.of_groups(needed), moving=moving)

    def in_windows(self, moving: MovingMeans) -> Exposure:
        """Take the exposures of stretches of time to their means in each row's window."""
        values = moving.means(self.values)
        values[moving.uncovered(~np.isnan(self.values).any(axis=1))] = np.nan
        doubts = {
            why: moving.means(1.0 * rows[:, None])[:, 0] > MUCH
            if rows.any()
            else np.zeros(len(values), dtype=bool)
            for why, rows in self.doubts.items()
        }
        points = moving.means(self.points)
        return replace(self, values=values, points=points, doubts=doubts, moving=moving)

    def doubted(self, batches: Iterable[Doubts]) -> Exposure:
        """Add the doubts of the ``batches`` of rows that it was predicted in."""
        parts = list(batches)
        own = {why: np.concatenate([part[why] for part in parts]) for why in parts[0]}
        return replace(self, doubts={**self.doubts, **own})

    def pooled(self, groups: np.ndarray, rows: np.ndarray) -> Exposure:
        """Give each of the ``groups``, in rising order, the plain mean of its ``rows``."""
        each = Weighted(
            Places(self.values[rows], self.points[rows]), groups, np.ones(len(rows)), groups[-1] + 1
        )
        values, points = (_known_means(each, array[rows]) for array in (self.values, self.points))
        doubts = {why: each.means(marked[rows]) > MUCH for why, marked in self.doubts.items()}
        sample = self.sample
        if sample is not None:
            member, place = ranges(*np.searchsorted(sample.groups, [rows, rows + 1]))
            shares = sample.weights[place] / sample.sums()[rows[member]]
            sample = Weighted(sample.places.take(place), groups[member], shares, each.count)
        return replace(self, values=values, points=points, doubts=doubts, sample=sample)

    def shifts(
        self, rows: np.ndarray, replicates: int, seed: int, task: Task
    ) -> Iterator[np.ndarray]:
        """Yield batches, (replicates, rows, terms), of what other monitors would have changed."""
        own = self.take(rows)
        sample = own.sample
        if self.model is None or sample is None:
            return
        posteriors = self.model.at(sample.places, task.worker())
        predicted = np.column_stack([posterior.mean for posterior in posteriors])

        def draw(batch: slice) -> np.ndarray:
            seeds = [[seed, number] for number in range(batch.start, batch.stop)]
            by_term = [posterior.resampled(seeds, task.worker()) for posterior in posteriors]
            shifts = (np.column_stack(means) - predicted for means in zip(*by_term))
            means = (_means(sample, shift) for shift in shifts)
            return np.array(list(map(own.moving.means, means) if own.moving else means))

        batches = slices(replicates, min(_CELLS_PER_BATCH // predicted.size, _MOST_PER_BATCH))
        yield from task.stream(draw, batches, len(batches))


def _means(weighted: Weighted, values: np.ndarray) -> np.ndarray:
    if len(values) == weighted.count and (np.diff(weighted.groups) > 0).all():
        return values
    return np.column_stack([weighted.means(column) for column in values.T])


def _known_means(weighted: Weighted, values: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(~np.isnan(values).any(axis=1))
    return _means(weighted.take(known), values[known])


def own_exposure(names: tuple[str, ...], weighted: Weighted, points: np.ndarray) -> Exposure:
    """The places' ``values`` are the exposures themselves, and ``points`` are those places."""
    values = _known_means(weighted, weighted.places.values)
    return Exposure(dict(zip(names, names)), values, _known_means(weighted, points))


def predicted_exposure(model: SpatialModel, batches: Iterable[tuple[Weighted, Task]]) -> Exposure:
    """Give each group of places its weighted mean. The batches' groups follow one another."""
    values, points, doubts, samples, count = [], [], [], [], 0
    for weighted, task in batches:
        means = model.means(weighted.places, task)
        values.append(_known_means(weighted, means))
        points.append(_known_means(weighted, model.space.embed(weighted.places.xy)))
        reasons = {**model.local_doubts(weighted.places), **model.extrapolations(means.T)}
        doubts.append({why: weighted.means(rows) > MUCH for why, rows in reasons.items()})
        known = weighted.take(np.flatnonzero(~np.isnan(means).any(axis=1)))
        sample = known.thinned(_PLACES_IN_A_DRAW)
        samples.append(
            (sample.places.values, sample.places.xy, sample.groups + count, sample.weights)
        )
        count += weighted.count
    covariates, xy, groups, weights = map(np.concatenate, zip(*samples))
    return Exposure(
        model.terms,
        np.vstack(values),
        np.vstack(points),
        {why: np.concatenate([part[why] for part in doubts]) for why in doubts[0]},
        model,
        Weighted(Places(covariates, xy), groups, weights, count),
    )
