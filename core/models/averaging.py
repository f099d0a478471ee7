"""Weighted means of a model's predictions: over the places of an area, or of a person's life."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..data.doubts import Doubts, any_doubt
from ..data.observations import Places
from ..geostat.posterior import Posterior
from ..runtime.blas import single_threaded
from ..runtime.errors import InputError
from ..runtime.task import SILENT, Task
from .protocol import Model, Prediction
from .requests import Requested
from .spatial import SpatialModel

MUCH = 0.25
"""The share of an average's weight that may be doubtful."""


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

    def completed(self, complete: Callable[[Places], Places]) -> Weighted:
        """Give the places the covariates that depend on their time."""
        return replace(self, places=complete(self.places))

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
    of its weight that has none, or an unreliable one. ``posteriors`` are at the places, by output.
    """

    prediction: Prediction
    known: np.ndarray
    doubtful: np.ndarray
    posteriors: dict[str, Posterior]


def spatial(model: Model) -> SpatialModel:
    """Refuse a model that has no joint errors."""
    if not isinstance(model, SpatialModel):
        raise InputError(
            "MODEL does not say how its errors at different places go together; give a kriging or "
            "mixtures model."
        )
    return model


def averaging(model: Model, asked: Model) -> Requested:
    """Return what was ``asked`` of a model in the form that :func:`average` takes."""
    spatial(model)
    return asked if isinstance(asked, Requested) else Requested(asked, (), None, "", False)


@single_threaded()
def average(
    model: Requested,
    weighted: Weighted,
    what: str,
    task: Task = SILENT,
    *,
    noise: bool,
    of_areas: bool = False,
) -> Averaged:
    """Average each group, less its places without a prediction. ``what`` names the weight.

    With ``noise``, the errors are those of a mean of new measurements.
    """
    each = model.posteriors(weighted.places, task.part(0, 0.4))
    known = np.flatnonzero(np.isfinite(sum(posterior.normal_mean for posterior in each.values())))
    usable = weighted.take(known)
    averages = {}
    for done, (name, posterior) in enumerate(each.items()):
        share = task.part(0.4, 0.9).part(done / len(each), (done + 1) / len(each))
        averages[name] = posterior.take(known).average(
            usable.groups, usable.weights, usable.count, noise=noise, task=share
        )
    of_places = {
        **model.place_doubts(each.values()),
        **(model.unsampled(weighted.places) if of_areas else {}),
    }
    doubtful, doubts = group_doubts(weighted, of_places, model.model_doubts(weighted.count), what)
    prediction = Prediction(model.columns(averages, task.worker()), doubts)
    return Averaged(prediction, usable.sums(), doubtful, each)


def group_doubts(
    weighted: Weighted, of_places: Doubts, of_model: Doubts, what: str
) -> tuple[np.ndarray, Doubts]:
    """Return each group's doubtful share, and its doubts. ``what`` names the weight.

    A group that is largely doubtful gets the reason that carries most of its weight.
    """
    own = {why: rows for why, rows in of_places.items() if rows.any()}
    doubtful = weighted.means(any_doubt(own, len(weighted.groups)))
    doubts = dict(of_model)
    if own:
        leading = np.argmax([weighted.sums(rows) for rows in own.values()], axis=0)
        for j, why in enumerate(own):
            reason = f"over {MUCH:.0%} of its {what} is not reliable: {why}"
            doubts[reason] = (doubtful > MUCH) & (leading == j)
    return doubtful, doubts
