"""Places and times, by name: all that kernels and solvers know of monitors and of targets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..data.space import Space
from ..data.timeline import Timeline
from ..runtime.lazy import lazy

NEW_SITE = -1
"""Stands for the site of a place that is on no monitor."""


@dataclass(frozen=True, eq=False)
class Metric:
    """Turns (x, y) into points between which a kernel takes the straight distance.

    The ``space`` embeds them. ``stretch`` is a matrix that then makes an anisotropy isotropic.
    """

    space: Space
    stretch: np.ndarray | None = None

    def embed(self, xy: np.ndarray) -> np.ndarray:
        """Return the points of (..., 2) coordinates."""
        points = self.space.embed(xy.reshape(-1, 2))
        if self.stretch is not None:
            points = points @ self.stretch
        return points.reshape(*xy.shape[:-1], points.shape[1])


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Some places, with a row for each in every array. Places in sets have two leading axes.

    :param xy: In the metric's space.
    :param trend: The trend's columns, of which the first is 1.
    :param site: The number of the monitors' site that each place is on, or ``NEW_SITE``.
        Without it, all places count as new.
    :param period: Each place's position in the ``timeline``, if the model has one.
    :param known_points: Saves embedding places again that were taken from others.
    """

    xy: np.ndarray
    metric: Metric
    trend: np.ndarray
    site: np.ndarray | None = None
    period: np.ndarray | None = None
    timeline: Timeline | None = None
    known_points: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.xy)

    @property
    def shape(self) -> tuple[int, ...]:
        """(places,), or (sets, places in each)."""
        return self.xy.shape[:-1]

    @lazy
    def points(self) -> np.ndarray:
        """The places in the metric."""
        return self.metric.embed(self.xy) if self.known_points is None else self.known_points

    @property
    def sites(self) -> np.ndarray:
        """Each place's site, or ``NEW_SITE``."""
        return np.full(self.shape, NEW_SITE) if self.site is None else self.site

    @property
    def on_site(self) -> np.ndarray:
        """Marks the places that are on a monitor's site."""
        return self.sites != NEW_SITE

    @property
    def periods(self) -> np.ndarray:
        """Each place's period. Without time, all are in the first and only one."""
        return np.zeros(self.shape, dtype=np.intp) if self.period is None else self.period

    @property
    def period_count(self) -> int:
        """The length of the timeline, which is 1 without time."""
        return 1 if self.timeline is None else len(self.timeline)

    @property
    def time(self) -> np.ndarray:
        """Each place's time, in usual intervals from the first period."""
        if self.timeline is None:
            return np.zeros(self.shape)
        return self.timeline.steps[self.periods]

    def take(self, rows: np.ndarray | slice) -> Coordinates:
        """Keep some places. A matrix of row numbers gives a set for each of its rows."""
        return self._with_arrays(lambda array: _rows_of(array, rows))

    def reshaped(self, *shape: int) -> Coordinates:
        """Cut the places into sets, or with the shape -1 join their sets."""
        axes = len(self.shape)
        return self._with_arrays(lambda array: array.reshape(*shape, *array.shape[axes:]))

    def in_metric(self, metric: Metric) -> Coordinates:
        """Return the same places, with distances measured another way."""
        return self if metric is self.metric else replace(self, metric=metric, known_points=None)

    def at_points(self, points: np.ndarray) -> Coordinates:
        """Return the same places, between which distances are those between ``points``."""
        return replace(self, known_points=points)

    def without_trend(self) -> Coordinates:
        """Leave out the trend's columns, which are costly to copy and few kernels look at."""
        return replace(self, trend=self.trend[..., :0])

    def embedded(self) -> Coordinates:
        """Return the same places, whose subsets will share their ``points``."""
        return self if self.known_points is not None else self.at_points(self.points)

    def _with_arrays(self, change: Callable[[np.ndarray], np.ndarray]) -> Coordinates:
        def changed(array: np.ndarray | None) -> np.ndarray | None:
            return None if array is None else change(array)

        return Coordinates(
            xy=change(self.xy),
            metric=self.metric,
            trend=change(self.trend),
            site=changed(self.site),
            period=changed(self.period),
            timeline=self.timeline,
            known_points=changed(self.known_points),
        )


def _rows_of(array: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """NumPy's ``take`` is the quicker, but would first copy all of an array in another layout."""
    if isinstance(rows, slice) or rows.dtype == bool or not array.flags.c_contiguous:
        return array[rows]
    return array.take(rows, axis=0)
