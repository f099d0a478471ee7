"""95% intervals of anything that is worked out from a whole map."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..geostat.draws import Draws
from ..geostat.posterior import Posterior
from ..models.spatial import SpatialModel
from ..runtime import sizes
from ..runtime.task import Task

_TAILS = 40
"""One part in so many lies beyond each end of an interval."""


class Interval(NamedTuple):
    """An ``estimate``, with the ends of its 95% interval."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, estimate: np.ndarray, outcomes: np.ndarray) -> Interval:
        """Take the ends from the ``outcomes``, whose last axis has one for each scenario.

        The mean of something very unlikely can lie outside them, and then it is the end.
        """
        first = (outcomes.shape[-1] + 1) // _TAILS - 1
        last = outcomes.shape[-1] - 1 - first
        ordered = np.sort(outcomes, axis=-1)  # In NumPy 2, far quicker than a partition.
        low = np.minimum(ordered[..., first], estimate)
        return cls(estimate, low, np.maximum(ordered[..., last], estimate))

    def times(self, factor: np.ndarray | float) -> Interval:
        """Multiply by something that is not negative."""
        return Interval(*(part * factor for part in self))

    def take(self, rows: np.ndarray | slice | int) -> Interval:
        """Keep some of its rows."""
        return Interval(*(part[rows] for part in self))


class Scenarios:
    """So many ``pairs`` of draws whose errors mirror each other, which halves their cost.

    The last lacks its mirror image. Of 399 scenarios, say, the 10th is then the 2.5% point exactly.
    """

    def __init__(self, pairs: int, seed: int) -> None:
        self._draws = Draws(pairs, seed)
        self.count = 2 * pairs - 1

    @classmethod
    def for_model(cls, model: SpatialModel, pairs: int, seed: int) -> Scenarios:
        """Take fewer ``pairs`` of a model that has too many rows for their memory."""
        step = _TAILS // 2
        fitting = sizes.DRAWN_CELLS // model.most_rows // step * step
        return cls(min(pairs, max(fitting, step)), seed)

    def errors(self, posterior: Posterior, task: Task, *, noise: bool) -> np.ndarray:
        """Return (places, scenarios) of errors on the normal scale."""
        errors = posterior.errors(self._draws, noise=noise, task=task)
        return np.hstack([errors, -errors[:, :-1]])

    @property
    def scores(self) -> np.ndarray:
        """A standard normal value for each, at even steps of chance, for some other uncertainty."""
        lower_half = ndtri(np.arange(1, self._draws.count + 1) / (self.count + 1))
        return np.append(lower_half, -lower_half[:-1])
