"""The land of an area, where its mean is over something else, such as its people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...core.data.observations import Places
from ...core.data.table import Feature, timeline_of
from ...core.models.area_land import borrow, in_periods
from ...core.models.area_members import Found
from ...core.models.spatial import SpatialModel
from ..framework import Run
from ..io.layers.crs import working_crs
from ..io.layers.source import Source
from ..io.rasters.covariates import FeatureRasters
from .area_sources import FromRasters, Spread
from .prediction import rasters_lack


class Land:
    """The cells of the covariate rasters, or else points spread evenly.

    Of a covariate that only the places have, each point takes the nearest place's.
    """

    def __init__(
        self, run: Run, model: SpatialModel, features: Sequence[Feature], areas: Source
    ) -> None:
        by_cells = run.inputs.bands and not rasters_lack(run, features)
        self._source = (FromRasters if by_cells else Spread)(run, model, features, areas)
        self._space = model.space
        crs = working_crs(model.space)
        self._timed = timeline_of(features) is not None
        # Where each place has a time of its own, a point takes all covariates with it.
        bands = [] if by_cells or self._timed else run.inputs.bands
        context = areas.transform_context
        owner = "the model's samples"
        self._rasters = FeatureRasters(
            features, bands, run.value_rules(), crs, context, owner, run.time
        )
        self._task = run.task.worker()
        self._sampled = [j for j, feature in enumerate(features) if feature in self._rasters.found]
        self._borrowed = [
            j for j, f in enumerate(features) if not by_cells and f.name in self._rasters.missing
        ]

    def __call__(self, feature: Any, places: Places) -> Found:
        """Return the land of an area that has these ``places``."""
        land = self._source(feature)
        return in_periods(land, places, self._filled) if self._timed else self._filled(land, places)

    def _filled(self, land: Found, places: Places) -> Found:
        values = land.places.values
        if self._sampled:
            values[:, self._sampled] = self._rasters.values(land.places.xy, self._task)[
                :, self._sampled
            ]
        borrow(land.places, places, self._borrowed, self._space)
        return land
