"""Kriged surfaces that share monitors and covariates: the spatial part of a fitted model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.doubts import Doubts
from ..data.space import Space
from ..runtime.record import Record
from ..runtime.task import SILENT, Task
from .kernels import Covariance
from .network import Network
from .solvers.solver import Solver
from .system import MOST_EXACT_MONITORS, MOST_NEIGHBOURS, Engine
from .trends import Design, independent_columns


@dataclass(frozen=True)
class Surfaces:
    """``values`` is (monitors, surfaces) on the modelled scale, with a covariance per surface."""

    engine: Engine
    design: Design
    values: np.ndarray
    covariances: tuple[Covariance, ...]

    @property
    def space(self) -> Space:
        return self.engine.network.space

    @cached_property
    def solvers(self) -> list[Solver]:
        return [self.engine.solver(v, c) for v, c in zip(self.values.T, self.covariances)]

    @cached_property
    def reach(self) -> float:
        """The distance from the nearest monitor past which a prediction is doubtful.

        Validation says little of gaps over twice the wider ones between monitors. A long range
        carries further, but is trusted only to a tenth of the network's extent.
        """
        network = self.engine.network
        longest = max((c.range for c in self.covariances if c.sill > 0), default=0.0)
        wide_gap = float(np.quantile(network.spacings, 0.95))
        return max(2 * wide_gap, min(longest, network.diameter / 10))

    def predict(
        self, covariates: np.ndarray, xy: np.ndarray, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return means and variances, (rows, surfaces), with NaN where an input is missing."""
        trend = self.design.matrix(covariates)
        known = ~np.isnan(trend.sum(axis=1) + xy[:, 0] + xy[:, 1])
        if not known.all():
            xy, trend = xy[known], trend[known]
        count = len(self.covariances)
        mean, variance = np.full((2, count, len(known)), np.nan)
        for k, solver in enumerate(self.solvers):
            part = task.part(k / count, (k + 1) / count)
            mean[k, known], variance[k, known] = solver.predict(xy, trend, part, dense=dense)
        return mean.T, variance.T

    def doubts(self, covariates: np.ndarray, xy: np.ndarray) -> Doubts:
        placed = ~np.isnan(xy[:, 0] + xy[:, 1])
        far = np.zeros(len(xy), dtype=bool)
        far[placed] = self.engine.network.beyond(xy[placed], self.reach)
        return {
            "no location": ~placed,
            **self.design.doubts(covariates),
            f"far from every monitor (over {self.space.describe(self.reach)})": far,
        }

    def to_record(self) -> dict[str, Any]:
        return {
            "space": self.space.to_record(),
            "design": self.design.to_record(),
            "covariances": [covariance.to_record() for covariance in self.covariances],
            "neighbours": self.engine.neighbours,
            "xy": self.engine.network.xy,
            "trend": self.engine.trend,
            "values": self.values,
        }

    @classmethod
    def from_record(cls, record: Record) -> Surfaces:
        design = Design.from_record(record.record("design"))
        covariances = tuple(Covariance.from_record(c) for c in record.records("covariances"))
        if not covariances:
            raise record.wrong("covariances", "a list of at least one")
        xy = record.array("xy", None, 2)
        if len(xy) < 4 or not np.ptp(xy, axis=0).any():
            raise record.wrong("xy", "at least four locations")
        network = Network(xy, Space.from_record(record.record("space")))
        trend = record.array("trend", len(xy), len(design.columns))
        if len(independent_columns(trend)) < len(design.columns):
            raise record.wrong("trend", "a matrix with independent columns")
        values = record.array("values", len(xy), len(covariances))
        neighbours = None
        if record.has("neighbours") or len(xy) > MOST_EXACT_MONITORS:
            neighbours = record.integer("neighbours", 1, MOST_NEIGHBOURS)
        return cls(Engine(network, trend, neighbours), design, values, covariances)
