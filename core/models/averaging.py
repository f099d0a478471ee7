"""Weighted means of a model's predictions: over the places of an area, or of a person's life."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..data.doubts import Doubts, any_doubt
from ..data.observations import Places
from ..geostat.averages import Averager
from ..runtime import sizes
from ..runtime.blas import single_threaded
from ..runtime.errors import InputError
from ..runtime.task import SILENT, Task, slices
from .protocol import Model, Prediction
from .requests import Requested
from .spatial import SpatialModel

MUCH = 0.25
"""The share of an average's weight that may be doubtful."""
_PLACES_AT_ONCE, _PAIRS_AT_ONCE = 4096, 2**20


@dataclass(frozen=True)
class Weighted:
    """Places that belong to ``count`` groups, in rising order of those. Weights are above zero."""

    places: Places
    groups: np.ndarray
    weights: np.ndarray
    count: int

    def sums(self, values: np.ndarray | float = 1.0) -> np.ndarray:
        return np.bincount(self.groups, self.weights * values, self.count)

    def means(self, values: np.ndarray) -> np.ndarray:
        totals = self.sums()
        return self.sums(values) / np.where(totals > 0, totals, np.nan)

    def take(self, rows: np.ndarray) -> Weighted:
        return Weighted(self.places.take(rows), self.groups[rows], self.weights[rows], self.count)

    def of_groups(self, groups: np.ndarray) -> Weighted:
        """Keep some groups, which are in rising order, and number them from 0 again."""
        numbers = np.full(self.count, -1)
        numbers[groups] = np.arange(len(groups))
        kept = self.take(np.flatnonzero(numbers[self.groups] >= 0))
        return Weighted(kept.places, numbers[kept.groups], kept.weights, len(groups))

    def thinned(self, most: int) -> Weighted:
        """Keep so many places of each larger group, at equal steps of its weight."""
        large = np.bincount(self.groups, minlength=self.count) > most
        shares = self.weights / self.sums()[self.groups]
        hits = np.diff(np.round(np.append(0, np.cumsum(shares)) * most))
        weights = np.where(large[self.groups], hits, self.weights)
        return replace(self, weights=weights).take(np.flatnonzero(weights))


@dataclass(frozen=True)
class Averaged:
    """``known`` is each group's weight that has a prediction, and ``doubtful`` the share of all
    of its weight that has none, or an unreliable one. ``share_over`` is there with a threshold.
    """

    prediction: Prediction
    known: np.ndarray
    doubtful: np.ndarray
    share_over: np.ndarray | None


def averaging(model: Model, asked: Model) -> Requested:
    """Return what was ``asked`` of a model in the form that :func:`average` takes."""
    if not isinstance(model, SpatialModel):
        raise InputError(
            "MODEL does not say how its errors at different places go together; give a kriging or "
            "mixtures model."
        )
    return asked if isinstance(asked, Requested) else Requested(asked, (), None, "", False)


def thinned(weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw at most ``count`` places at equal steps of weight. Return them with new weights."""
    ends = np.cumsum(weights)
    rows, hits = np.unique(
        np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count), return_counts=True
    )
    return rows, hits * ends[-1] / count


@single_threaded()
def average(
    model: Requested, weighted: Weighted, what: str, task: Task = SILENT, *, noise: bool
) -> Averaged:
    """Average each group, less its places without a prediction. ``what`` names the weight.

    With ``noise``, the errors are those of a mean of new measurements.
    """
    each = model.model.predict(weighted.places, task.part(0, 0.4))
    known = np.flatnonzero(np.isfinite(sum(m.normal_mean for m in each.marginals.values())))
    usable = weighted.take(known)
    rows, weights = _for_errors(usable)
    sample = Weighted(usable.places.take(rows), usable.groups[rows], weights, usable.count)
    shares = weights / sample.sums()[sample.groups]
    averagers = {
        name: Averager(marginals.take(known[rows]), sample.groups, shares, noise=noise)
        for name, marginals in each.marginals.items()
    }

    def relate(sets: np.ndarray) -> None:
        places = sample.places.take(sets.ravel())
        found = model.covariances(places, len(sets), task.worker(), noise=noise)
        for averager, covariance in zip(averagers.values(), found):
            averager.relate(sets, covariance)

    task.part(0.4, 0.9).map(relate, list(_equal_sets(sample.groups)))
    averages = {
        name: averager.averages(usable.means(each.marginals[name].mean[known]))
        for name, averager in averagers.items()
    }
    share_over = None
    if model.threshold is not None:
        chances = each.marginals[model.variable].exceedance(model.threshold)
        share_over = usable.means(chances[known])
    doubtful, doubts = _doubts(weighted, each.doubts, model.objections(weighted.count), what)
    prediction = Prediction(model.columns(averages, task.worker()), doubts)
    return Averaged(prediction, usable.sums(), doubtful, share_over)


def _for_errors(weighted: Weighted) -> tuple[np.ndarray, np.ndarray]:
    """Return all rows and their weights, but only a sample of a very large group's."""
    counts, weights = np.bincount(weighted.groups), weighted.weights.copy()
    for end, count in np.column_stack([counts.cumsum(), counts])[counts > sizes.JOINT_PLACES]:
        xy, own = weighted.places.xy[end - count : end], weights[end - count : end]
        # In strips, so that equal steps of weight are spread over the area.
        strips = np.argsort(np.argsort(xy[:, 0])) * int(sizes.JOINT_PLACES**0.5) // count
        order = np.lexsort((xy[:, 1], strips))
        drawn, new = thinned(own[order], sizes.JOINT_PLACES)
        own[:] = np.bincount(order[drawn], new, count)
    return np.flatnonzero(weights), weights[weights > 0]


def _equal_sets(groups: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rows of groups of one size together, as (groups, places)."""
    counts = np.bincount(groups)
    starts = np.cumsum(counts) - counts
    for size in np.unique(counts[counts > 0])[::-1].tolist():
        own = starts[counts == size]
        for piece in slices(len(own), min(_PLACES_AT_ONCE // size, _PAIRS_AT_ONCE // size**2)):
            yield own[piece, None] + np.arange(size)


def _doubts(
    weighted: Weighted, of_places: Doubts, of_model: Doubts, what: str
) -> tuple[np.ndarray, Doubts]:
    """A group that is largely doubtful gets the reason that carries most of its weight."""
    own = {why: rows for why, rows in of_places.items() if why not in of_model and rows.any()}
    doubtful = weighted.means(any_doubt(own, len(weighted.groups)))
    doubts = dict(of_model)
    if own:
        leading = np.argmax([weighted.sums(rows) for rows in own.values()], axis=0)
        for j, why in enumerate(own):
            reason = f"over {MUCH:.0%} of its {what} is not reliable: {why}"
            doubts[reason] = (doubtful > MUCH) & (leading == j)
    return doubtful, doubts
