"""What kriging and mixtures models have in common."""

from __future__ import annotations

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Places
from ..data.space import Space
from ..data.table import Feature
from ..geostat.posterior import Posterior
from ..geostat.surfaces import Surfaces
from ..geostat.transforms import Transform
from ..runtime.task import SILENT, Task
from ..validation.verdict import Verdict
from .protocol import Probe

LOCATION = "location"


class SpatialModel:
    """The part of the ``Model`` protocol that any model with ``surfaces`` meets alike."""

    surfaces: Surfaces
    verdict: Verdict
    transform: Transform
    """The scale of the surfaces."""
    explained: int = 0
    """The surface that :meth:`probe` is about."""

    @property
    def terms(self) -> dict[str, str]:
        """The name and label of each surface."""
        raise NotImplementedError

    def at(self, places: Places, task: Task = SILENT) -> Posterior:
        mean, variance, noise = self.surfaces.predict(places, task)
        return Posterior(self.transform, mean, variance, noise, self.surfaces, places)

    def doubts(self, places: Places) -> Doubts:
        return {**self.verdict.doubts(len(places.xy)), **self.surfaces.doubts(places)}

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.surfaces.design.features

    @property
    def space(self) -> Space:
        return self.surfaces.space

    @property
    def monitors(self) -> np.ndarray:
        return self.surfaces.system.network.xy

    def probe(self, places: Places, task: Task = SILENT) -> Probe:
        """Split one surface into the covariates' trend and ``location``, the kriged residual.

        A sample at a monitor is predicted without that location's monitors.
        """
        surfaces, covariates, xy = self.surfaces, places.values, places.xy
        solver, network = surfaces.solvers[self.explained], surfaces.system.network
        trend = surfaces.trend(covariates, xy)
        known = np.flatnonzero(~np.isnan(trend.sum(axis=1) + xy.sum(axis=1)))
        monitor = network.monitor_at(xy[known])
        away, own, monitor = known[monitor < 0], known[monitor >= 0], monitor[monitor >= 0]

        location, variance = np.full((2, len(xy)), np.nan)
        mean, variance[away] = solver.predict(xy[away], trend[away], task)
        location[away] = mean - trend[away] @ solver.coefficients
        held = solver.held_out(monitor, task)
        location[own] = held.mean - (surfaces.system.trend[monitor] * held.coefficients).sum(axis=1)
        variance[own] = held.variance
        variance[known] *= surfaces.variance_factors(xy[known])
        coefficients = np.vstack([solver.coefficients, held.coefficients])
        version = np.zeros(len(xy), dtype=np.intp)
        version[own] = np.arange(1, len(own) + 1)

        def predict(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
            columns = surfaces.trend(values[:, :-1], xy[rows])
            fitted = np.einsum("ij,ij->i", columns, coefficients[version[rows]])
            return self.transform.moments(fitted + values[:, -1], variance[rows])[0]

        names = [feature.name for feature in surfaces.design.features]
        names.append(f"{LOCATION} (kriged)" if LOCATION in names else LOCATION)
        note = f"{len(own):,} samples lie on monitors, and were predicted without those monitors."
        return Probe(
            tuple(names),
            np.column_stack([covariates, location]),
            predict,
            notes=(note,) if len(own) else (),
            doubts=surfaces.doubts(places),
            objection=self.verdict.objection(self.explained),
        )
