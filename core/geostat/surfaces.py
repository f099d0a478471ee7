"""Kriged surfaces that share monitors and covariates: the spatial part of a fitted model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Places
from ..data.space import Space
from ..data.table import Feature
from ..runtime import sizes
from ..runtime.blas import single_threaded
from ..runtime.record import Record
from ..runtime.task import SILENT, Task, slices
from .anisotropy import Anisotropy
from .kernels import Kernel
from .local_variance import LocalVariance
from .network import Network
from .ridge import Ridge
from .solvers.solver import LeaveOneOut, Solver
from .system import MOST_NEIGHBOURS, KrigingSystem
from .trends import Design, independent_columns

_TREND_CELLS = 2**23


class Split(NamedTuple):
    """A prediction is its trend, by the row ``version`` of ``coefficients``, plus ``location``."""

    location: np.ndarray
    variance: np.ndarray
    coefficients: np.ndarray
    version: np.ndarray
    on_monitors: int


@dataclass(frozen=True)
class Surfaces:
    """``values`` is (monitors, surfaces) on the modelled scale, with a kernel per surface.

    The automatic model expands its trend by a ``ridge``, and scales its errors by ``local``.
    """

    system: KrigingSystem
    design: Design
    values: np.ndarray
    kernels: tuple[Kernel, ...]
    ridge: Ridge | None = None
    local: LocalVariance | None = None
    _solved: list[Solver] = field(default_factory=list, init=False, repr=False, compare=False)

    def with_local_variance(self, local: LocalVariance) -> Surfaces:
        """The solvers are the same, and are kept."""
        surfaces = replace(self, local=local)
        surfaces._solved.extend(self._solved)
        return surfaces

    def trend(self, values: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Return the trend's columns for these covariates; NaN where one is missing."""
        prepared = self.design.matrix(values)
        return (
            prepared if self.ridge is None else self.ridge.columns(prepared, self.space.embed(xy))
        )

    def variance_factors(self, xy: np.ndarray) -> np.ndarray:
        return np.ones(len(xy)) if self.local is None else self.local.at(xy[:, :2])

    @property
    def space(self) -> Space:
        return self.system.network.space

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.design.features

    @property
    def periods(self) -> np.ndarray:
        """Each monitor's period."""
        return np.zeros(len(self.values), dtype=np.intp)

    @property
    def solvers(self) -> list[Solver]:
        return self._solvers(SILENT)

    def _solvers(self, task: Task) -> list[Solver]:
        if not self._solved:
            self._solved[:] = self.solve(task)
        return self._solved

    def solve(self, task: Task) -> list[Solver]:
        room = sizes.SOLVED_CELLS // len(self.kernels)
        return [self.system.solver(v, c, room) for v, c in zip(self.values.T, self.kernels)]

    @cached_property
    def reach(self) -> float:
        """The distance from the nearest monitor past which a prediction is doubtful.

        Validation says little of gaps over twice the wider ones between monitors. A long range
        carries further, but is trusted only to a tenth of the network's extent.
        """
        network = self.system.network
        longest = max((c.range for c in self.kernels if c.sill > 0), default=0.0)
        wide_gap = float(np.quantile(network.spacings, 0.95))
        return max(2 * wide_gap, min(longest, network.diameter / 10))

    def _known(self, places: Places) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Mark the places that have every input, and return their coordinates and trend."""
        values, xy = places.values, places.xy
        known = ~np.isnan(values.sum(axis=1) + xy[:, 0] + xy[:, 1])
        values, xy = (values, xy) if known.all() else (values[known], xy[known])
        return known, xy, self.trend(values, xy)

    @single_threaded()
    def predict(self, places: Places, task: Task = SILENT) -> np.ndarray:
        """Return means, variances and their nuggets, each (places, surfaces), or NaN for a gap."""
        moments = np.full((3, len(self.kernels), len(places.xy)), np.nan)
        pieces = slices(len(places.xy), _TREND_CELLS // self.system.trend.shape[1])
        steps = len(pieces) * len(self.kernels)
        for i, piece in enumerate(pieces):
            known, xy, trend = self._known(places.take(piece))
            factors = self.variance_factors(xy)
            for k, solver in enumerate(self._solvers(task) if len(xy) else ()):
                done = i * len(self.kernels) + k
                part = task.part(done / steps, (done + 1) / steps)
                mean, variance = solver.predict(xy, trend, part, dense=places.dense)
                noise = self._nuggets(k, xy) * factors
                if self.local is not None:
                    # Monitors that agree say more of the noise than of the surface between them.
                    calm = np.maximum(factors**-0.5 - 1, 0)
                    noise = np.maximum(noise - calm * (variance * factors - noise), 0)
                columns = mean, variance * factors, noise
                for array, column in zip(moments[:, k, piece], columns):
                    array[known] = column
        return moments.transpose(0, 2, 1)

    def means(self, places: Places, task: Task = SILENT) -> np.ndarray:
        """Return the first of :meth:`predict` alone, which is quicker."""
        solvers = self._solvers(task)
        if self.system.patched:
            return self.predict(places, task)[0]

        def solve(piece: slice) -> np.ndarray:
            known, xy, trend = self._known(places.take(piece))
            means = np.full((len(known), len(solvers)), np.nan)
            if len(xy):
                means[known] = np.column_stack([solver.mean(xy, trend) for solver in solvers])
            return means

        return np.vstack(
            [np.empty((0, len(solvers))), *task.map(solve, slices(len(places.xy), 8192))]
        )

    def _nuggets(self, k: int, xy: np.ndarray) -> Any:
        return self.kernels[k].nugget

    def _add_nuggets(self, joint: np.ndarray, k: int, xy: np.ndarray) -> None:
        np.einsum("gii->gi", joint)[...] += self.kernels[k].nugget

    def covariances(
        self, places: Places, sets: int, task: Task = SILENT, *, noise: bool = True
    ) -> Iterator[np.ndarray]:
        """Cut places that have every input into equal ``sets``, and relate those of each.

        Yield (sets, places, places) for each surface: of new measurements, or without ``noise``.
        """
        _, xy, trend = self._known(places)
        scale = np.sqrt(self.variance_factors(xy)).reshape(sets, -1)
        xy, trend = (array.reshape(*scale.shape, -1) for array in (xy, trend))
        for k, solver in enumerate(self.solvers):
            joint = solver.covariance(xy, trend, task)
            if noise:
                self._add_nuggets(joint, k, xy)
            if self.local is not None:
                joint *= scale[:, :, None] * scale[:, None, :]
            yield joint

    def held_out(self, task: Task = SILENT) -> LeaveOneOut:
        """Predict the first surface at each monitor without its site, by neighbours if many."""
        system, rows = self.system, np.arange(len(self.values))
        if len(rows) <= sizes.EXACT_KRIGING:
            return self.solvers[0].held_out(rows, task)
        neighbours = min(system.neighbours or sizes.TUNING_NEIGHBOURS, sizes.TUNING_NEIGHBOURS)
        solver = replace(system, neighbours=neighbours).solver(self.values[:, 0], self.kernels[0])
        return solver.held_out(rows, task)

    def split(self, k: int, places: Places, task: Task = SILENT) -> Split:
        """Part one surface into trend and residual. A place on a monitor goes without its site."""
        solver, xy, trend = self.solvers[k], places.xy, self.trend(places.values, places.xy)
        known = np.flatnonzero(~np.isnan(trend.sum(axis=1) + xy.sum(axis=1)))
        monitor = self.system.network.monitor_at(xy[known])
        away, own, monitor = known[monitor < 0], known[monitor >= 0], monitor[monitor >= 0]
        location, variance = np.full((2, len(xy)), np.nan)
        mean, variance[away] = solver.predict(xy[away], trend[away], task)
        location[away] = mean - trend[away] @ solver.coefficients
        held = solver.held_out(monitor, task)
        location[own] = held.mean - (self.system.trend[monitor] * held.coefficients).sum(axis=1)
        variance[own] = held.variance
        variance[known] *= self.variance_factors(xy[known])
        version = np.zeros(len(xy), dtype=np.intp)
        version[own] = np.arange(1, len(own) + 1)
        coefficients = np.vstack([solver.coefficients, held.coefficients])
        return Split(location, variance, coefficients, version, len(own))

    def doubts(self, places: Places) -> Doubts:
        xy = places.xy
        placed = ~np.isnan(xy[:, 0] + xy[:, 1])
        far = np.zeros(len(xy), dtype=bool)
        far[placed] = self.system.network.beyond(xy[placed], self.reach)
        return {
            "no location": ~placed,
            **self.design.doubts(places.values),
            f"far from every monitor (over {self.space.describe(self.reach)})": far,
        }

    def to_record(self) -> dict[str, Any]:
        return {
            "space": self.space.to_record(),
            "design": self.design.to_record(),
            "covariances": [kernel.to_record() for kernel in self.kernels],
            "neighbours": self.system.neighbours,
            "xy": self.system.network.xy,
            "trend": self.system.trend if self.ridge is None else self.ridge.prepared,
            "anisotropy": self.system.anisotropy and self.system.anisotropy.to_record(),
            "ridge": self.ridge and self.ridge.to_record(),
            "local_squares": self.local and self.local.squares,
            "values": self.values,
        }

    @classmethod
    def read_kernel(cls, record: Record, columns: int) -> Kernel:
        return Kernel.from_record(record)

    @classmethod
    def from_record(cls, record: Record) -> Surfaces:
        design = Design.from_record(record.record("design"))
        xy = record.array("xy", None, 2)
        if len(xy) < 4 or not np.ptp(xy, axis=0).any():
            raise record.wrong("xy", "at least four locations")
        network = Network(xy, Space.from_record(record.record("space")))
        trend = record.array("trend", len(xy), len(design.columns))
        ridge = local = anisotropy = neighbours = None
        if record.has("ridge"):
            ridge = Ridge.from_record(record.record("ridge"), trend, network.points.shape[1])
            trend = ridge.columns(trend, network.points)
        elif len(independent_columns(trend)) < len(design.columns):
            raise record.wrong("trend", "a matrix with independent columns")
        kernels = tuple(cls.read_kernel(c, trend.shape[1]) for c in record.records("covariances"))
        if not kernels:
            raise record.wrong("covariances", "a list of at least one")
        if record.has("local_squares"):
            local = LocalVariance(network, np.abs(record.array("local_squares", len(xy))))
        if record.has("anisotropy"):
            anisotropy = Anisotropy.from_record(record.record("anisotropy"))
        if record.has("neighbours"):
            neighbours = record.integer("neighbours", 1, MOST_NEIGHBOURS)
        system = KrigingSystem(
            network, trend, neighbours, anisotropy=anisotropy, shrinkage=float(bool(ridge))
        )
        return cls(
            system, design, record.array("values", len(xy), len(kernels)), kernels, ridge, local
        )
