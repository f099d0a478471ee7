"""Give each area its weighted places, a batch of areas at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Places
from ..data.table import needed_names, timeline_of
from ..data.values.rules import ValueRules
from ..models.area_land import EvenPoints, borrow, in_periods
from ..models.area_members import Found, area_doubts, gathered, places_at_once
from ..models.averaging import Weighted
from ..models.spatial import SpatialModel
from ..models.timing import time_wanted
from ..runtime.errors import InputError, listed
from ..runtime.task import Task
from .frames import feature_values
from .places import assign, check_one_period, check_overlap, has_column, read_places, read_weights
from .polygons import read_polygons


class Batch(NamedTuple):
    """Consecutive ``areas``. ``land`` is there if asked for, and the places do not stand for it."""

    areas: slice
    weighted: Weighted
    doubts: Doubts
    land: Weighted | None


class AreaPlaces:
    """The ``places`` in each of some ``areas``, or without any, points spread evenly.

    The time is in a column of the areas, or else in one of the places.
    """

    def __init__(
        self,
        model: SpatialModel,
        areas: Any,
        places: Any,
        weight_field: str | None,
        xy: Sequence[str] | None,
        rules: ValueRules,
        task: Task,
    ) -> None:
        if weight_field and places is None:
            raise InputError("weight_field is a column of places; give those too.")
        self.polygons = read_polygons(areas, model.space, "areas")
        self._model = model
        self._even = EvenPoints(model, np.asarray, np.asarray, degrees=model.space.geographic)

        times = [f for f in model.features if f.timeline and has_column(areas, f.name)]
        self._features = [feature for feature in model.features if feature not in times]
        self._times = np.empty((len(self.polygons), 0))
        if times:
            self._times = feature_values(areas, times, rules)

        self._assigned = None
        if places is None:
            self._check_needs_no_places()
            check_overlap(model, self.polygons.corners, "areas")
            return
        check_one_period(model, self._features, places, "places")
        self._places = read_places(model, places, "places", xy, rules, self._features)
        self._weights = read_weights(places, weight_field, rules)
        self._assigned = assign(model, self.polygons, self._places, self._weights, task)

    def _check_needs_no_places(self) -> None:
        if timeline := timeline_of(self._features):
            raise time_wanted(timeline, "pass time, or time_field with a column of the areas")
        if needed := needed_names(self._features):
            raise InputError(
                f"The model needs {listed(needed, 40)} throughout each area; give places that "
                "have such columns, such as the cells of a grid."
            )

    def batches(self, *, land: bool = False) -> Iterator[Batch]:
        """Yield all areas in their order, and their ``land`` too if that is asked for."""
        most = places_at_once(self._model)
        start = 0
        size = 0
        found: list[Found] = []
        lands: list[Found] = []
        for area in range(len(self.polygons)):
            found.append(self._members(area))
            size += len(found[-1].weights)
            if land and self._assigned:
                lands.append(self._land(area, found[-1].places))
                size += len(lands[-1].weights)
            if size >= most or area + 1 == len(self.polygons):
                yield self._batch(slice(start, area + 1), found, lands)
                start = area + 1
                size = 0
                found = []
                lands = []

    def _batch(self, areas: slice, found: list[Found], lands: list[Found]) -> Batch:
        weighted = gathered(found, self._times[areas])
        shapeless = np.array([edges is None for edges in self.polygons.edges[areas]])
        land = gathered(lands, self._times[areas]) if lands else None
        return Batch(areas, weighted, area_doubts(shapeless, found, weighted), land)

    def _members(self, area: int) -> Found:
        if self._assigned is None:
            return self._spread(area)
        rows = self._assigned.members[area]
        fringe = self._assigned.just_outside[area]
        return Found(self._places.take(rows), self._weights[rows], fringe=fringe)

    def _spread(self, area: int) -> Found:
        edges = self.polygons.edges[area]
        if edges is None or self.polygons.areas[area] <= 0:
            return Found.nothing(len(self._features))
        corner = edges[0, :2].tolist()
        return self._even.over(edges, self.polygons.areas[area], corner, len(self._features))

    def _land(self, area: int, places: Places) -> Found:
        """Each point of the land takes the covariates of the nearest place."""
        columns = [j for j, feature in enumerate(self._features) if not feature.optional]

        def filled(land: Found, nearby: Places) -> Found:
            borrow(land.places, nearby, columns, self._model.space)
            return land

        if timeline_of(self._features):
            return in_periods(self._spread(area), places, filled)
        return filled(self._spread(area), places)
