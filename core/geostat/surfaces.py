"""Kriged surfaces that share monitors and covariates: the spatial part of a fitted model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Places
from ..data.space import Space
from ..runtime import sizes
from ..runtime.blas import single_threaded
from ..runtime.errors import InputError
from ..runtime.record import Record
from ..runtime.task import SILENT, Task, slices
from .anisotropy import Anisotropy
from .kernels import Kernel
from .local_variance import LocalVariance
from .network import Network
from .ridge import Ridge
from .solvers.solver import Solver
from .system import MOST_NEIGHBOURS, KrigingSystem
from .trends import Design, independent_columns

MOST_JOINT_PLACES = 5000
_TREND_CELLS = 2**23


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

    def with_local_variance(self, local: LocalVariance) -> Surfaces:
        """The solvers are the same, and are kept."""
        surfaces = replace(self, local=local)
        vars(surfaces).update({k: v for k, v in vars(self).items() if k == "solvers"})
        return surfaces

    def trend(self, values: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Return the trend's columns for these covariates; NaN where one is missing."""
        prepared = self.design.matrix(values)
        return (
            prepared if self.ridge is None else self.ridge.columns(prepared, self.space.embed(xy))
        )

    def variance_factors(self, xy: np.ndarray) -> np.ndarray:
        return np.ones(len(xy)) if self.local is None else self.local.at(xy)

    @property
    def space(self) -> Space:
        return self.system.network.space

    @cached_property
    def solvers(self) -> list[Solver]:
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
            for k, solver in enumerate(self.solvers if len(xy) else ()):
                done = i * len(self.kernels) + k
                part = task.part(done / steps, (done + 1) / steps)
                mean, variance = solver.predict(xy, trend, part, dense=places.dense)
                columns = mean, variance * factors, self.kernels[k].nugget * factors
                for array, column in zip(moments[:, k, piece], columns):
                    array[known] = column
        return moments.transpose(0, 2, 1)

    def covariance(self, places: Places, task: Task = SILENT) -> np.ndarray:
        known, xy, trend = self._known(places)
        if len(known) > MOST_JOINT_PLACES:
            raise InputError(f"At most {MOST_JOINT_PLACES:,} places can be taken jointly.")
        joint = np.full((len(self.kernels), len(known), len(known)), np.nan)
        for matrix, solver in zip(joint, self.solvers if known.any() else ()):
            scale = np.sqrt(self.variance_factors(xy))
            matrix[np.ix_(known, known)] = solver.covariance(xy, trend, task) * np.outer(
                scale, scale
            )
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
            "trend": self.system.trend if self.ridge is None else self.ridge.prepared,
            "anisotropy": self.system.anisotropy and self.system.anisotropy.to_record(),
            "ridge": self.ridge and self.ridge.to_record(),
            "local_squares": self.local and self.local.squares,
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
        ridge = local = anisotropy = neighbours = None
        if record.has("ridge"):
            ridge = Ridge.from_record(record.record("ridge"), trend, network.points.shape[1])
            trend = ridge.columns(trend, network.points)
        elif len(independent_columns(trend)) < len(design.columns):
            raise record.wrong("trend", "a matrix with independent columns")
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
