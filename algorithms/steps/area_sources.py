"""The three sources of places to average an area over: a layer, rasters, or an even spread."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.data.membership import membership, moved_edges
from ...core.data.observations import Places
from ...core.data.polygons import Cells, area_of, contains
from ...core.data.table import Feature, needed_names
from ...core.geostat.averages import thinned
from ...core.models.area_land import EvenPoints
from ...core.models.area_members import Found
from ...core.models.spatial import SpatialModel
from ...core.runtime.errors import InputError, listed
from ..framework import Run
from ..io.layers.crs import Reprojection, in_degrees, working_crs
from ..io.layers.ground import ground_weights
from ..io.layers.locations import location_of
from ..io.layers.outlines import rings_of, valid_polygons
from ..io.layers.source import Source
from ..io.rasters.bands import Raster
from ..io.rasters.covariates import FeatureRasters
from .area_members import assign
from .area_weights import WeightRaster
from .place_layers import read_places
from .prediction import check_targets, locator

MOST_CELLS_IN_AN_AREA = 500_000_000
_MOST_PREDICTED_CELLS = 250_000
_FEWEST_CELLS, _FINEST_CUT = 16, 16
_OVER_LAND = "Mean over the land of each area"


def _weighted_by(name: str) -> str:
    return f"Mean in each area, weighted by '{name}'"


class FromLayer:
    """The rows of PLACES."""

    def __init__(
        self, run: Run, model: SpatialModel, features: Sequence[Feature], areas: Source
    ) -> None:
        source = run.inputs.placed(run.inputs.source("PLACES", needed_names(features)), areas.crs)
        fields = run.fields("WEIGHT_FIELD", source)
        self._layer = read_places(run, model, source, run.task.part(0, 0.1), fields, features)
        self._weights = self._layer.weights(fields)
        self._assigned = assign(areas, self._layer, self._weights, run.task.worker())
        self.weight_label = f"Sum of {fields[0]}" if fields else "Number of places"
        self.kind_of_mean = (
            _weighted_by(fields[0]) if fields else "Mean over the places in each area"
        )

    def __call__(self, feature: Any) -> Found:
        rows = self._assigned.members[feature.id()]
        fringe = self._assigned.just_outside[feature.id()]
        return Found(self._layer.places.take(rows), self._weights[rows], fringe=fringe)

    def notes(self) -> list[str]:
        return self._layer.notes + self._assigned.notes


class FromRasters:
    """The cells of WEIGHT_RASTER, or else of the finest covariate raster, whose centre is inside.

    Cells are cut up where the covariates are finer, or an area has only a few.
    """

    def __init__(
        self,
        run: Run,
        model: SpatialModel,
        features: Sequence[Feature],
        areas: Source,
        weights: WeightRaster | None = None,
    ) -> None:
        given = run.inputs.bands
        context = areas.transform_context
        self._weights = weights
        owner = f"layer '{areas.name}'"

        def reader_in(crs: Any) -> FeatureRasters:
            return FeatureRasters(features, given, run.value_rules(), crs, context, owner, run.time)

        matched = reader_in(areas.crs)
        if matched.missing:
            raise InputError(
                f"The model needs {listed(matched.missing, 40)} throughout each area; give PLACES "
                "that have such fields, or COVARIATE_RASTERS with those names."
            )
        matched.check_time()
        rasters = list(dict.fromkeys(b.raster for b in matched.found.values() or given[:1]))
        sides = {
            r: _cell_side(r, model, context)
            for r in [*rasters, *([self._weights.raster] if self._weights else [])]
        }
        self._raster = raster = (
            self._weights.raster if self._weights else min(sides, key=sides.__getitem__)
        )
        self._cut = int(np.clip(round(sides[raster] / min(sides.values())), 1, _FINEST_CUT))
        self._to_raster = raster.from_crs(areas.crs, context, f"layer '{areas.name}'")
        self._to_model = Reprojection(
            raster.crs, working_crs(model.space), context, "the model's samples"
        )
        self._reader = reader_in(raster.crs)
        self._features, self._task, self._areas = features, run.task.worker(), areas
        self._weighed = False
        self.weight_label = f"Sum of {raster.name}" if self._weights else "Number of cells"
        self.kind_of_mean = _weighted_by(raster.name) if self._weights else _OVER_LAND
        self._fringes: dict[int, np.ndarray] = {}
        self._fringes_count = False
        self._added_weight = 0.0
        self._survey()

    def _survey(self) -> None:
        """Refuse an area that is too large before any is averaged, and find the cells outside."""
        polygons = {}
        for feature in self._areas.features():
            self._task.check()
            if (edges := self._edges(feature)) is not None:
                self._check_size(edges)
                polygons[feature.id()] = edges
        if self._weights is not None:
            centres = self._weights.inhabited()
            found = membership(list(polygons.values()), centres, self._task, degrees=False)
            self._fringes = {i: centres[r] for i, r in zip(polygons, found.fringe) if len(r)}
            self._fringes_count = found.counts

    def _edges(self, feature: Any) -> np.ndarray | None:
        """Return an area's outline in pixels."""
        return moved_edges(
            rings_of(feature.geometry(), dense=self._to_raster.transform is not None),
            lambda ring: self._raster.ring_to_pixels(self._to_raster(ring)),
        )

    def _check_size(self, edges: np.ndarray) -> None:
        if (
            np.ptp(edges[:, 1::2]) * self._cut > MOST_CELLS_IN_AN_AREA**0.5 * 100
            or area_of(edges) * self._cut**2 > MOST_CELLS_IN_AN_AREA
        ):
            raise InputError(
                f"An area of layer '{self._areas.name}' has over {MOST_CELLS_IN_AN_AREA:,} cells "
                f"of raster '{self._raster.name}'; use coarser rasters, or smaller areas."
            )

    def _fringe(self, feature: Any, edges: np.ndarray, cut: int) -> np.ndarray:
        """Return x, y and weight of the parts of cells that are just outside an area.

        An area of only a few cells has none, since the cells are coarser than its outline.
        """
        centres = self._fringes.get(feature.id())
        if centres is None or cut > self._cut:
            return np.empty((0, 3))
        offsets = (np.indices((cut, cut)).reshape(2, -1).T + 0.5) / cut - 0.5
        parts = (centres[:, None] + offsets).reshape(-1, 2)
        parts = parts[np.argsort(parts[:, 1])]
        xy = self._raster.from_pixels(*parts[~contains(edges, parts)].T)
        return np.column_stack([xy, self._weigh(xy) / cut**2])

    def _cells(self, edges: np.ndarray) -> tuple[Cells, int]:
        cut = self._cut
        while (
            len(cells := Cells(edges * cut)) < _FEWEST_CELLS
            and np.ptp(edges[:, 1::2]) * cut < 1e4
            and cut < 2**20
        ):
            cut *= 4
        return cells, cut

    def __call__(self, feature: Any) -> Found:
        raster = self._raster
        edges = self._edges(feature)
        if edges is None:
            return Found.nothing(len(self._features))
        (cells, cut), parts = self._cells(edges), []
        beyond, size = 0.0, np.array([raster.columns, raster.rows]) * cut
        for centres in cells.centres():
            beyond += ((centres < 0) | (centres > size)).any(axis=1).sum() / max(len(cells), 1)
            xy = raster.from_pixels(*(centres / cut).T)
            weights = self._weigh(xy) / cut**2
            rows = np.flatnonzero(weights)
            xy, weights = xy[rows], weights[rows]
            if len(rows) > (most := -(-_MOST_PREDICTED_CELLS * len(centres) // max(len(cells), 1))):
                rows, weights = thinned(weights, most)
                xy = xy[rows]
            parts.append(np.column_stack([xy, weights]))
        fringe = self._fringe(feature, edges, cut)
        uncounted = float(fringe[:, 2].sum())
        if self._fringes_count:
            parts.append(fringe)
            self._added_weight += uncounted
            uncounted = 0.0
        xy, weights = np.hsplit(np.vstack(parts), [2])
        values = self._reader.values(xy, self._task)
        self._weighed |= len(xy) > 0
        places = Places(values, self._to_model(xy))
        return Found(places, weights[:, 0], beyond * bool(self._weights), uncounted)

    def _weigh(self, xy: np.ndarray) -> np.ndarray:
        self._task.check()
        if self._weights is None:
            return ground_weights(xy, self._raster.crs)
        return self._weights.at(xy)

    def notes(self) -> list[str]:
        if not self._weighed:
            raise InputError(
                f"Raster '{self._raster.name}' has no weight in any area of layer "
                f"'{self._areas.name}': they do not overlap, so one probably has the wrong CRS; "
                "check both."
            )
        self._reader.check_overlap()
        notes = self._reader.notes() + (self._weights.notes() if self._weights else [])
        if self._added_weight:
            notes.append(
                "Counted cells just outside an area as part of the nearest one. They have a "
                f"weight of {self._added_weight:,.6g}."
            )
        return notes


def _cell_side(raster: Raster, model: SpatialModel, context: Any) -> float:
    """Measure a cell among the monitors, in the model's own units."""
    crs = working_crs(model.space)
    centre = raster.from_crs(crs, context, "the model's samples")(model.monitors[:1])
    column, row = raster.to_pixels(centre)
    corners = raster.from_pixels(column + np.array([0, 1]), row + np.array([0, 1]))
    ends = model.space.embed(Reprojection(raster.crs, crs, context, "the model's samples")(corners))
    return float(np.nan_to_num(np.linalg.norm(ends[1] - ends[0]), nan=1e30))


class Spread:
    """Points on a lattice that fits each area's box: more of them where it holds many monitors."""

    weight_label = "Number of points"
    kind_of_mean = _OVER_LAND

    def __init__(
        self, run: Run, model: SpatialModel, features: Sequence[Feature], areas: Source
    ) -> None:
        check_targets(run, areas, (), model.space, model.monitors)
        self._crs, self._to_model = areas.crs, locator(areas, model.space)
        self._features = features
        back = Reprojection(working_crs(model.space), areas.crs, areas.transform_context, "")
        self._lattice = EvenPoints(model, self._to_model, back, degrees=in_degrees(areas.crs))

    def __call__(self, feature: Any) -> Found:
        shape = feature.geometry()
        edges, area = (
            moved_edges(rings_of(shape), np.asarray),
            sum(p.area() for p in valid_polygons(shape)),
        )
        if edges is None or area <= 0:
            return Found.nothing(len(self._features))
        return self._lattice.over(edges, area, location_of(shape), len(self._features))

    def notes(self) -> list[str]:
        return []
