"""What kriging and mixtures models have in common."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..data.space import Space
from ..data.table import Feature
from ..geostat.surfaces import Surfaces
from ..runtime.task import Task
from .protocol import Probe

LOCATION = "location"


class SpatialModel:
    """The part of the ``Model`` protocol that any model with ``surfaces`` meets alike."""

    surfaces: Surfaces

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.surfaces.design.features

    @property
    def space(self) -> Space:
        return self.surfaces.space

    @property
    def monitors(self) -> np.ndarray:
        return self.surfaces.engine.network.xy

    def _probe(
        self,
        covariates: np.ndarray,
        xy: np.ndarray,
        surface: int,
        finish: Callable[[np.ndarray, np.ndarray], np.ndarray],
        task: Task,
    ) -> Probe:
        """Split one surface into the covariates' trend and ``location``, the kriged residual.

        A sample at a monitor is predicted without that location's monitors. ``finish`` turns a
        mean and a variance into the prediction that is scored.
        """
        surfaces = self.surfaces
        solver, network = surfaces.solvers[surface], surfaces.engine.network
        trend = surfaces.design.matrix(covariates)
        known = np.flatnonzero(~np.isnan(trend.sum(axis=1) + xy.sum(axis=1)))
        monitor = network.monitor_at(xy[known])
        away, own, monitor = known[monitor < 0], known[monitor >= 0], monitor[monitor >= 0]

        location, variance = np.full((2, len(xy)), np.nan)
        mean, variance[away] = solver.predict(xy[away], trend[away], task)
        location[away] = mean - trend[away] @ solver.coefficients
        held = solver.held_out(monitor, task)
        location[own] = held.mean - (surfaces.engine.trend[monitor] * held.coefficients).sum(axis=1)
        variance[own] = held.variance
        coefficients = np.vstack([solver.coefficients, held.coefficients])
        version = np.zeros(len(xy), dtype=np.intp)
        version[own] = np.arange(1, len(own) + 1)

        def predict(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
            columns = surfaces.design.matrix(values[:, :-1])
            fitted = np.einsum("ij,ij->i", columns, coefficients[version[rows]])
            return finish(fitted + values[:, -1], variance[rows])

        names = [feature.name for feature in surfaces.design.features]
        names.append(f"{LOCATION} (kriged)" if LOCATION in names else LOCATION)
        note = f"{len(own):,} samples lie on monitors, and were predicted without those monitors."
        return Probe(
            tuple(names),
            np.column_stack([covariates, location]),
            predict,
            notes=(note,) if len(own) else (),
            doubts=surfaces.doubts(covariates, xy),
        )
