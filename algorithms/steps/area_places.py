"""Give each area its weighted places, a batch of areas at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...core.data.doubts import Doubts
from ...core.data.names import find_name
from ...core.models.area_members import Found, area_doubts, gathered, places_at_once
from ...core.models.averaging import Weighted
from ...core.runtime.errors import InputError
from ...core.runtime.task import Task
from ..framework import Run
from ..io.layers.source import Source
from .area_land import Land
from .area_members import require_polygons
from .area_sources import FromLayer, FromRasters, Spread
from .area_weights import open_weights
from .changing_covariates import ChangingCovariates
from .prediction import feature_reader


@dataclass(frozen=True)
class Batch:
    """Consecutive areas. ``doubts`` are about those that have nothing to average.

    ``land`` is there if it was asked for, and the ``weighted`` places do not stand for it.
    """

    features: list[Any]
    weighted: Weighted
    doubts: Doubts
    task: Task
    land: Weighted | None = None


class AreaPlaces:
    """Reads PLACES, WEIGHT_FIELD, WEIGHT_RASTER and COVARIATE_RASTERS for a spatial ``model``.

    The time is in a field of the areas, or else in one of the places.
    """

    def __init__(self, run: Run, model: Any, areas: Source) -> None:
        require_polygons(areas, "for points, use 'Predict at points'")
        if run.given("PLACES") and run.given("WEIGHT_RASTER"):
            raise InputError("PLACES and WEIGHT_RASTER are both given; give one of them.")
        if run.names("WEIGHT_FIELD") and not run.given("PLACES"):
            raise InputError("WEIGHT_FIELD is a field of PLACES; give that layer too.")
        fields, listed = areas.fields.names(), run.given("PLACES")
        times = [
            f
            for f in model.features
            if f.timeline and (not listed or find_name(f.name, fields) is not None)
        ]
        features = [feature for feature in model.features if feature not in times]
        needed = any(not feature.optional for feature in features)
        rasters = needed or run.given("WEIGHT_RASTER") or run.inputs.layers("COVARIATE_RASTERS")
        self.areas, self._times = areas, feature_reader(run, areas, times)
        self._source: FromLayer | FromRasters | Spread
        if listed:
            self._source = FromLayer(run, model, features, areas)
        elif rasters:
            self._source = FromRasters(run, model, features, areas, open_weights(run))
        else:
            self._source = Spread(run, model, features, areas)
        self._is_land = not (listed or run.given("WEIGHT_RASTER"))
        self._open_land = partial(Land, run, model, features, areas)
        self._changing = ChangingCovariates(run, model)
        self._most = places_at_once(model)
        self.weight_label: str = self._source.weight_label
        self.kind_of_mean = self._source.kind_of_mean

    def batches(self, task: Task, *, land: bool = False) -> Iterator[Batch]:
        """Yield all areas in their order, and their ``land`` too if that is asked for."""
        find_land = self._open_land() if land and not self._is_land else None
        done = 0
        for chunk in self.areas.chunks(self._times.fields, task.worker(), locate=False, whole=True):
            times = self._times.read(chunk)
            start = size = 0
            found: list[Found] = []
            lands: list[Found] = []
            for stop, feature in enumerate(chunk.features, 1):
                task.check()
                found.append(self._source(feature))
                size += len(found[-1].weights)
                if find_land:
                    lands.append(find_land(feature, found[-1].places))
                    size += len(lands[-1].weights)
                if size < self._most and stop < len(chunk):
                    continue
                ends = np.array([done + start, done + stop]) / max(self.areas.count, 1)
                features = chunk.features[start:stop]
                weighted = self._weighted(found, times[start:stop])
                of_land = self._weighted(lands, times[start:stop]) if lands else None
                shapeless = np.array([own.geometry().isEmpty() for own in features])
                doubts = area_doubts(shapeless, found, weighted)
                yield Batch(features, weighted, doubts, task.part(*ends.tolist()), of_land)
                start = stop
                size = 0
                found = []
                lands = []
            done += len(chunk)

    def _weighted(self, found: list[Found], times: np.ndarray) -> Weighted:
        weighted = gathered(found, times)
        return weighted.completed(self._changing) if self._times.fields else weighted

    def notes(self) -> list[str]:
        """Call it after the last batch."""
        return list(dict.fromkeys(self._source.notes() + self._changing.notes()))
