"""The land of an area, where its mean is over something else, such as its people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ...core.data.observations import Places
from ...core.data.table import Feature, timeline_of
from ...core.models.spatial import SpatialModel
from ..framework import Run
from ..io.layers.crs import working_crs
from ..io.layers.source import Source
from ..io.rasters.covariates import FeatureRasters
from .area_sources import Found, FromRasters, Spread
from .prediction import rasters_lack

_MOST_POINTS = 20_000
"""Of one area, over all of its periods."""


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
        owner = "the model's monitors"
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
        times = np.unique(places.values[:, -1]) if self._timed else np.empty(0)
        times = times[~np.isnan(times)]
        if len(times) < 2:
            return self._filled(land, places)
        # Places in several periods give the mean over those. Each takes its turn at the points.
        step = -(-len(times) * len(land.weights) // _MOST_POINTS) or 1
        parts = []
        for turn, time in enumerate(times):
            rows = np.arange(turn % step, len(land.weights), step)
            own = Found(land.places.take(rows), land.weights[rows])
            parts.append(self._filled(own, places.take(places.values[:, -1] == time)))
        return Found(
            Places.joined([part.places for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    def _filled(self, land: Found, places: Places) -> Found:
        values = land.places.values
        if self._sampled:
            values[:, self._sampled] = self._rasters.values(land.places.xy, self._task)[
                :, self._sampled
            ]
        if self._borrowed and len(places.xy) and len(values):
            tree = cKDTree(np.nan_to_num(self._space.embed(places.xy)), balanced_tree=False)
            _, nearest = tree.query(np.nan_to_num(self._space.embed(land.places.xy)))
            values[:, self._borrowed] = places.values[np.ix_(nearest, self._borrowed)]
        return land
