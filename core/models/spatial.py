"""What kriging and mixtures models have in common."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Places
from ..data.space import Space
from ..data.table import Feature, category_columns
from ..geostat.posterior import Posterior
from ..geostat.surfaces import Surfaces
from ..geostat.temporal.surfaces import TimeSurfaces
from ..geostat.transforms import Identity, Transform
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

    def covariances(
        self, places: Places, sets: int, task: Task = SILENT, *, noise: bool = True
    ) -> Iterator[np.ndarray]:
        """As ``Surfaces.covariances``, up to a factor, for each of a prediction's marginals."""
        return self.surfaces.covariances(places, sets, task, noise=noise)

    @property
    def when(self) -> str:
        """The end of a label, such as `` in 2020``, if all predictions are for one period."""
        time = self.surfaces.time if isinstance(self.surfaces, TimeSurfaces) else None
        if time is None or time.fixed is None:
            return ""
        return f" in {time.timeline.labels[time.timeline.nearest(np.array([time.fixed]))[0]]}"

    def objections(self, rows: int) -> Doubts:
        """Return the doubts that are about the model, and so hold everywhere."""
        return self.verdict.doubts(rows)

    def local_doubts(self, places: Places) -> Doubts:
        return self.surfaces.doubts(places)

    def doubts(self, places: Places) -> Doubts:
        return {**self.objections(len(places.xy)), **self.local_doubts(places)}

    def means(self, places: Places, task: Task = SILENT) -> np.ndarray:
        """Return ``at(places).mean``. Without a transform, that needs no variances."""
        if isinstance(self.transform, Identity):
            return self.surfaces.means(places, task)
        return self.at(places, task).mean

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.surfaces.features

    @property
    def space(self) -> Space:
        return self.surfaces.space

    @property
    def monitors(self) -> np.ndarray:
        return self.surfaces.system.network.xy

    @property
    def driver_names(self) -> tuple[str, ...]:
        names = [feature.name for feature in self.surfaces.design.features]
        return (*names, f"{LOCATION} (kriged)" if LOCATION in names else LOCATION)

    def probe(self, places: Places, task: Task = SILENT) -> Probe:
        """Split one surface into the covariates' trend and ``location``, the kriged residual.

        A sample at a monitor is predicted without that location's monitors.
        """
        surfaces, xy = self.surfaces, places.xy
        split = surfaces.split(self.explained, places, task)

        def predict(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
            columns = surfaces.trend(values[:, :-1], xy[rows])
            fitted = np.einsum("ij,ij->i", columns, split.coefficients[split.version[rows]])
            return self.transform.moments(fitted + values[:, -1], split.variance[rows])[0]

        covariates = places.values[:, : len(surfaces.design.features)]
        note = (
            f"{split.on_monitors:,} samples lie on monitors, and were predicted without those "
            "monitors."
        )
        return Probe(
            self.driver_names,
            np.column_stack([covariates, split.location]),
            predict,
            notes=(note,) if split.on_monitors else (),
            doubts=surfaces.doubts(places),
            objection=self.verdict.objection(self.explained),
            unordered=[*category_columns(surfaces.design.features), covariates.shape[1]],
        )
