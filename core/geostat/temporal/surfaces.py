"""Surfaces that change from period to period."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...data.doubts import Doubts
from ...data.observations import Places
from ...data.table import UNSEEN, Feature
from ...data.timeline import Timeline
from ...runtime import sizes
from ...runtime.errors import InputError
from ...runtime.hashing import fixed_permutation
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ..kernels import Kernel
from ..solvers.patches import Blend, Patches
from ..solvers.solver import LeaveOneOut
from ..surfaces import Split, Surfaces
from .kernel import SpaceTime
from .smoother import Smoother, same_places

_MOST_CELLS = 600_000_000
_INNER_FOLDS = 4
_PRIOR_ROWS = 20


@dataclass(frozen=True)
class Time:
    """A model's ``timeline``, and the position in it of each monitor's period.

    Places give their time in a last feature, which has the ``name``, unless it is ``fixed``.
    """

    name: str
    timeline: Timeline
    periods: np.ndarray
    fixed: float | None = None


class _Patched(Blend):
    """Many sites, by patches. The global trend is that of a thin sample of them."""

    def __init__(self, surfaces: TimeSurfaces, k: int, rows: np.ndarray, task: Task) -> None:
        network = surfaces.system.stretched.take(rows)

        def solve(sites: np.ndarray) -> Smoother:
            return surfaces.smoother(k, rows[np.sort(network.rows_at(sites))], task)

        room = sizes.SMOOTHED_CELLS // len(surfaces.kernels)
        super().__init__(Patches(network.take(network.first_rows)), solve, room)
        self._thin = lambda: solve(fixed_permutation(len(network.first_rows))[: sizes.BLOCK])

    @cached_property
    def coefficients(self) -> np.ndarray:
        return self._thin().coefficients


@dataclass(frozen=True)
class TimeSurfaces(Surfaces):
    """A row of ``values`` is one site in one period. A time outside them takes the nearest."""

    kernels: tuple[SpaceTime, ...]
    time: Time = None  # type: ignore[assignment]  # Always given; it follows defaults.

    @property
    def features(self) -> tuple[Feature, ...]:
        own = Feature(self.time.name, timeline=self.time.timeline)
        return self.design.features + (own,) * (self.time.fixed is None)

    @property
    def periods(self) -> np.ndarray:
        return self.time.periods

    def smoother(self, k: int, rows: np.ndarray, task: Task = SILENT) -> Smoother:
        system, time = self.system, self.time
        when = time.periods[rows], time.timeline.steps
        known = system.trend[rows], self.values[rows, k]
        return Smoother(system.stretched.take(rows), *when, *known, self.kernels[k], task)

    def solver(self, k: int, rows: np.ndarray | None = None, task: Task = SILENT) -> Any:
        """Solve one surface from some ``rows``, less those at which it has a gap."""
        rows = np.arange(len(self.values)) if rows is None else rows
        rows = rows[~np.isnan(self.values[rows, k])]
        if len(np.unique(self.system.network.sites[rows])) > sizes.SMOOTHED_SITES:
            return _Patched(self, k, rows, task)
        return self.smoother(k, rows, task)

    def solve(self, task: Task) -> list[Any]:
        sites, count = len(self.system.network.first_rows), len(self.kernels)
        cells = 3 * len(self.time.timeline) * sites**2 * (sites <= sizes.SMOOTHED_SITES)
        if count * cells > _MOST_CELLS:
            raise InputError(
                f"With so many sites and periods, at most {_MOST_CELLS // cells} surfaces fit in "
                f"memory, not {count}; ask for one pollutant by VARIABLE and THRESHOLD, or fit "
                "fewer mixtures or longer periods."
            )
        return [self.solver(k, None, task.worker()) for k in range(count)]

    def _times(self, places: Places) -> np.ndarray:
        if self.time.fixed is None:
            return places.values[:, -1]
        return np.full(len(places.xy), self.time.fixed)

    def periods_of(self, places: Places) -> np.ndarray:
        return self.time.timeline.nearest(self._times(places))

    def _unknown(self, times: np.ndarray) -> np.ndarray:
        return (times == UNSEEN) & (self.time.timeline.kind == "names")

    def _known(self, places: Places) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A place at a monitor is moved onto it, and gains its period as a third column."""
        times, network = self._times(places), self.system.network
        xy = np.where(self._unknown(times)[:, None], np.nan, places.xy)
        known, xy, trend = super()._known(replace(places, xy=xy))
        monitor = network.monitor_at(xy)
        own = network.xy[network.first_rows[network.sites[monitor]]]
        xy = np.where((monitor >= 0)[:, None], own, xy)
        return known, np.column_stack([xy, self.time.timeline.nearest(times[known])]), trend

    def variance_factors(self, xy: np.ndarray) -> np.ndarray:
        """Local errors are learnt at new sites, and say nothing of a monitor's other periods."""
        if self.local is None:
            return np.ones(len(xy))
        return np.where(self._on_site(xy), 1, self.local.at(xy[:, :2])) * self._roughness(xy)

    def _roughness(self, where: np.ndarray) -> np.ndarray:
        """Some periods are harder to predict than others, as winters often are."""
        if self.local is None:
            return np.ones(len(where))
        squares, count = self.local.squares, len(self.time.timeline)
        sums = np.bincount(self.periods, squares / max(squares.mean(), 1e-300), count)
        by_period = (sums + _PRIOR_ROWS) / (np.bincount(self.periods, None, count) + _PRIOR_ROWS)
        return by_period[where[:, 2].astype(np.intp)]

    def _on_site(self, where: np.ndarray) -> np.ndarray:
        return self.system.network.monitor_at(where[:, :2]) >= 0

    def _nuggets(self, k: int, where: np.ndarray) -> np.ndarray:
        """At a monitor, the effects of the site are part of the surface."""
        return np.where(self._on_site(where), self.kernels[k].noise, self.kernels[k].nugget)

    def _add_nuggets(self, joint: np.ndarray, k: int, where: np.ndarray) -> None:
        kernel, steps = self.kernels[k], self.time.timeline.steps[where[:, :, 2].astype(np.intp)]
        away = ~self._on_site(where.reshape(-1, 3))
        fading = kernel.persistence(steps[:, :, None] - steps[:, None, :])
        shared = same_places(where) & away.reshape(*steps.shape, 1)
        joint += shared * (kernel.lasting.nugget + kernel.passing.nugget * fading)
        np.einsum("gii->gi", joint)[...] += kernel.noise

    def doubts(self, places: Places) -> Doubts:
        times, timeline = self._times(places), self.time.timeline
        unknown = self._unknown(times)
        return {
            **super().doubts(places),
            "its time is missing": np.isnan(times),
            "its period is not among the model's": unknown,
            f"its time is outside the data ({timeline.describe()}), and took the nearest period": (
                timeline.outside(times) & ~unknown
            ),
        }

    def unmeasured(self, k: int, places: Places) -> np.ndarray:
        """Mark the places in whose period a surface has nothing but gaps."""
        timeline, times = self.time.timeline, self._times(places)
        known = np.bincount(self.periods, ~np.isnan(self.values[:, k]), len(timeline))
        return (known == 0)[timeline.nearest(times)] & ~np.isnan(times)

    def means_from(self, rows: np.ndarray, places: Places, task: Task) -> np.ndarray:
        """Return (surfaces, places) as some monitors alone predict them. No place has a gap."""
        _, where, trend = self._known(places)
        solvers = (self.solver(k, rows, task) for k in range(len(self.kernels)))
        return np.array([solver.mean(where, trend, task.worker()) for solver in solvers])

    def _without_own_sites(
        self, k: int, sites: np.ndarray, where: np.ndarray, trend: np.ndarray, task: Task
    ) -> np.ndarray:
        """Return the mean and variance at some sites, each from three quarters of the others."""
        network, moments = self.system.network, np.empty((2, len(sites)))
        folds = fixed_permutation(len(network.first_rows)) % _INNER_FOLDS
        for fold in np.unique(folds[sites]):
            solver = self.solver(k, np.flatnonzero(folds[network.sites] != fold), task)
            own = folds[sites] == fold
            moments[:, own] = solver.predict(where[own], trend[own], task.worker())
        return moments

    def held_out(self, task: Task = SILENT) -> LeaveOneOut:
        network = self.system.network
        where = np.column_stack([network.xy, self.time.periods])
        mean, variance = self._without_own_sites(0, network.sites, where, self.system.trend, task)
        return LeaveOneOut(mean, variance, np.empty(0))

    def split(self, k: int, places: Places, task: Task = SILENT) -> Split:
        network, solver = self.system.network, self.solvers[k]
        known, where, trend = self._known(places)
        monitor, moments = network.monitor_at(where[:, :2]), np.empty((2, len(where)))
        own = monitor >= 0
        moments[:, ~own] = solver.predict(where[~own], trend[~own], task)
        sites = network.sites[monitor[own]]
        moments[:, own] = self._without_own_sites(k, sites, where[own], trend[own], task)
        residuals = self.values[:, k] - self.system.trend @ solver.coefficients
        count = len(self.time.timeline)
        rows = np.maximum(np.bincount(self.periods, minlength=count), 1)
        # A period's level goes with the intercept, so that shuffling places leaves it alone.
        coefficients = np.tile(solver.coefficients, (count, 1))
        coefficients[:, 0] += np.bincount(self.periods, residuals, count) / rows
        version, (location, variance) = (
            np.zeros(len(known), np.intp),
            np.full((2, len(known)), np.nan),
        )
        version[known] = where[:, 2]
        location[known] = moments[0] - np.einsum("ij,ij->i", trend, coefficients[version[known]])
        variance[known] = moments[1] * super().variance_factors(where) * self._roughness(where)
        return Split(location, variance, coefficients, version, int(own.sum()))

    def to_record(self) -> dict[str, Any]:
        time = {"name": self.time.name, **self.time.timeline.to_record(), "periods": self.periods}
        return {**super().to_record(), "time": time}

    @classmethod
    def read_kernel(cls, record: Record, columns: int) -> Kernel:
        return SpaceTime.read(record, columns)


def read_surfaces(record: Record) -> Surfaces:
    """Read surfaces with or without time."""
    if not record.has("time"):
        return Surfaces.from_record(record)
    surfaces, entry = TimeSurfaces.from_record(record), record.record("time")
    timeline = Timeline.from_record(entry)
    periods = entry.indices("periods", len(surfaces.values), 0, len(timeline))
    return replace(surfaces, time=Time(entry.text("name"), timeline, periods))  # type: ignore[call-arg]
