"""Sample stacks of rasters at places whose time is known only after they have been read."""

from __future__ import annotations

from typing import Any

from ...core.data.observations import Places
from ...core.data.table import timeline_of
from ..framework import Run
from ..io.layers.crs import working_crs
from ..io.rasters.covariates import FeatureRasters
from ..io.rasters.naming import find_band
from ..io.rasters.stacks import Stack


class ChangingCovariates:
    """Fills in those of a ``model``'s covariates that COVARIATE_RASTERS has by period.

    An address is read once for all of its periods, and so are the places in an area.
    """

    def __init__(self, run: Run, model: Any) -> None:
        bands = run.inputs.bands
        timeline = timeline_of(model.features)
        self._columns = [
            column
            for column, feature in enumerate(model.features[:-1])
            if timeline and isinstance(find_band(feature.name, bands, timeline), Stack)
        ]
        self._task = run.task.worker()
        self._rasters = FeatureRasters(
            [model.features[column] for column in self._columns],
            bands,
            run.value_rules(),
            working_crs(model.space),
            run.context.transformContext(),
            "the model's samples",
            run.time,
        )

    def __call__(self, places: Places) -> Places:
        """Return ``places`` that have all else that the model needs, with these covariates."""
        if not self._columns:
            return places
        values = places.values.copy()
        values[:, self._columns] = self._rasters.values(places.xy, self._task, values[:, -1])
        return Places(values, places.xy)

    def notes(self) -> list[str]:
        """Say which periods a stack lacked."""
        return self._rasters.notes()
