"""Kriged surfaces that share monitors and covariates: the spatial part of a fitted model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Places
from ..data.space import Space
from ..runtime import sizes
from ..runtime.errors import InputError
from ..runtime.record import Record
from ..runtime.task import SILENT, Task
from .kernels import Kernel
from .network import Network
from .solvers.solver import Solver
from .system import MOST_NEIGHBOURS, KrigingSystem
from .trends import Design, independent_columns

MOST_JOINT_PLACES = 5000


@dataclass(frozen=True)
class Surfaces:
    """``values`` is (monitors, surfaces) on the modelled scale, with a kernel per surface."""

    system: KrigingSystem
    design: Design
    values: np.ndarray
    kernels: tuple[Kernel, ...]

    @property
    def space(self) -> Space:
        return self.system.network.space

    @cached_property
    def solvers(self) -> list[Solver]:
        return [self.system.solver(v, c) for v, c in zip(self.values.T, self.kernels)]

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
        xy, trend = places.xy, self.design.matrix(places.values)
        known = ~np.isnan(trend.sum(axis=1) + xy[:, 0] + xy[:, 1])
        return (known, xy, trend) if known.all() else (known, xy[known], trend[known])

    def predict(self, places: Places, task: Task = SILENT) -> tuple[np.ndarray, np.ndarray]:
        """Return means and variances, (places, surfaces), with NaN where an input is missing."""
        known, xy, trend = self._known(places)
        count = len(self.kernels)
        mean, variance = np.full((2, count, len(known)), np.nan)
        for k, solver in enumerate(self.solvers):
            part = task.part(k / count, (k + 1) / count)
            mean[k, known], variance[k, known] = solver.predict(xy, trend, part, dense=places.dense)
        return mean.T, variance.T

    def covariance(self, places: Places, task: Task = SILENT) -> np.ndarray:
        known, xy, trend = self._known(places)
        if len(known) > MOST_JOINT_PLACES:
            raise InputError(f"At most {MOST_JOINT_PLACES:,} places can be taken jointly.")
        joint = np.full((len(self.kernels), len(known), len(known)), np.nan)
        for matrix, solver in zip(joint, self.solvers if known.any() else ()):
            matrix[np.ix_(known, known)] = solver.covariance(xy, trend, task)
        return joint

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
            "trend": self.system.trend,
            "values": self.values,
        }

    @classmethod
    def from_record(cls, record: Record) -> Surfaces:
        design = Design.from_record(record.record("design"))
        kernels = tuple(Kernel.from_record(c) for c in record.records("covariances"))
        if not kernels:
            raise record.wrong("covariances", "a list of at least one")
        xy = record.array("xy", None, 2)
        if len(xy) < 4 or not np.ptp(xy, axis=0).any():
            raise record.wrong("xy", "at least four locations")
        network = Network(xy, Space.from_record(record.record("space")))
        trend = record.array("trend", len(xy), len(design.columns))
        if len(independent_columns(trend)) < len(design.columns):
            raise record.wrong("trend", "a matrix with independent columns")
        values = record.array("values", len(xy), len(kernels))
        neighbours = None
        if record.has("neighbours") or len(xy) > sizes.EXACT_KRIGING:
            neighbours = record.integer("neighbours", 1, MOST_NEIGHBOURS)
        return cls(KrigingSystem(network, trend, neighbours), design, values, kernels)
