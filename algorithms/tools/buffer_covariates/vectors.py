"""Line lengths, polygon shares, point sums and distances around places."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qgis.core import QgsFeatureRequest, QgsGeometry, QgsRectangle, QgsSpatialIndex, QgsUnitTypes

from ....core.data.buffers.areas import Areas
from ....core.data.buffers.naming import radius_suffix
from ....core.data.buffers.segments import Segments, split_long
from ....core.data.values.numbers import NumberReader
from ....core.data.values.rules import ValueRules
from ....core.runtime.errors import InputError
from ....core.runtime.task import Task
from ... import compat
from ...io.layers.cells import plain_cell
from ...io.layers.crs import on_the_globe
from ...io.layers.outlines import valid_polygons
from ...io.layers.source import Source
from .centres import Centres, Measured

_WKB_LINE_HEADER = 9
_VERTICES_PER_PIECE = 64
_NOWHERE_NEAR = 300_000
_A_DOT = 0.001


class VectorMeasurer:
    """Each method returns a field per radius, and last the distance to the nearest feature."""

    def __init__(self, places: Centres, radii: Sequence[int], cap: float) -> None:
        self._places, self._radii, self._cap = places, radii, cap
        self.notes: list[str] = []

    def lines(self, layer: Source, task: Task) -> list[Measured]:
        paths = [path for f in self._nearby(layer, task) for path in _paths(f.geometry())]
        segments = Segments(*self._edges(layer, paths)[:2])
        lengths = segments.sums(self._places.points, self._radii, task=task.part(0.3, 0.9))
        return self._fields(layer, "Metres of {}", lengths, self._distances(segments, task))

    def points(
        self, layer: Source, field: str | None, rules: ValueRules, task: Task
    ) -> list[Measured]:
        """Count the points, or sum a field. A multipoint shares its value among its parts."""
        xy, cells, parts = [], [], []
        for feature in self._nearby(layer, task):
            vertices = [(vertex.x(), vertex.y()) for vertex in feature.geometry().vertices()]
            xy += vertices
            parts.append(len(vertices))
            cells.append(plain_cell(feature[field]) if field else len(vertices))
        with layer.blame():
            reader = NumberReader(
                field or "", rules, whole_column=lambda: layer.column(field or "")
            )
            amounts = reader.read(cells)
        weights = np.repeat(amounts / np.maximum(parts, 1), np.array(parts, dtype=int))
        points = self._places.in_frame(np.reshape(xy, (-1, 2)), layer.crs)
        placed = np.isfinite(points).all(axis=1)
        segments = Segments(points[placed], points[placed])
        sums = segments.sums(
            self._places.points, self._radii, np.nan_to_num(weights[placed]), task.part(0.3, 0.9)
        )
        doubts = {}
        if (gaps := np.isnan(weights[placed])).any():
            self.notes += [f"Layer '{layer.name}': {note}" for note in reader.notes()]
            missing = segments.sums(
                self._places.points, [max(self._radii)], gaps * 1.0, task.worker()
            )
            doubts[f"a point of {layer.name} nearby has no {field}"] = missing[:, 0] > 0
        label = f"Sum of {field} in {{}}" if field else "Count of {}"
        fields = self._fields(layer, label, sums, self._distances(segments, task))
        return [replace(measured, doubts=doubts) for measured in fields]

    def polygons(self, layer: Source, task: Task) -> list[Measured]:
        """Ground that several polygons cover counts once."""
        shapes = [p for f in self._nearby(layer, task) for p in valid_polygons(f.geometry())]
        rings, owners = [], []
        for number, piece in enumerate(disjoint_pieces(shapes, task)):
            clockwise = piece.forceRHR()
            found = list(_paths(QgsGeometry(clockwise.constGet().boundary())))
            rings += [ring[::-1] for ring in found]
            owners += [number] * len(found)
        starts, ends, ring = self._edges(layer, rings)
        areas = Areas(starts, ends, np.array(owners, dtype=int)[ring])
        shares = areas.shares(self._places.points, [*self._radii, _A_DOT], task.part(0.3, 0.9))
        distances = np.where(shares[:, -1] > 0.5, 0, self._distances(Segments(starts, ends), task))
        return self._fields(layer, "Share covered by {}", shares[:, :-1], distances)

    def _distances(self, segments: Segments, task: Task) -> np.ndarray:
        return segments.distances(self._places.points, self._cap, task.part(0.9, 1))

    def _fields(
        self, layer: Source, label: str, by_radius: np.ndarray, distances: np.ndarray
    ) -> list[Measured]:
        what = label.replace("{}", layer.name)
        fields = [
            Measured(layer.name, radius_suffix(radius), f"{what} within {radius:,} m", values)
            for radius, values in zip(self._radii, by_radius.T)
        ]
        return [
            *fields,
            Measured(layer.name, "_d", f"Metres to the nearest of {layer.name}", distances),
        ]

    def _nearby(self, layer: Source, task: Task) -> Iterator[Any]:
        """Yield the features that can matter, once the layer is known to be in the area."""
        places = self._places
        layer.reprojection(places.source.crs, f"layer '{places.source.name}'")
        self._check_overlap(layer)
        if layer.coordinate_fields:
            for chunk in layer.chunks([], task.part(0, 0.3), whole=True):
                yield from chunk.features
            return
        xy, request = places.in_crs(layer.crs), QgsFeatureRequest()
        if np.isfinite(xy).all():
            # Ten times the reach allows for any projection's scale, and degrees to 84° north.
            per_metre = QgsUnitTypes.fromUnitToUnitFactor(compat.METRES, layer.crs.mapUnits())
            margin = 10 * per_metre * max(*self._radii, self._cap)
            low, high = xy.min(axis=0) - margin, xy.max(axis=0) + margin
            wraps = layer.crs.isGeographic() and (
                max(-low[0], high[0], layer.extent().xMaximum()) > 180 or max(-low[1], high[1]) > 84
            )
            if not wraps:
                request.setFilterRect(QgsRectangle(*low.tolist(), *high.tolist()))
        for done, feature in enumerate(layer.features(request)):
            if not done % 1000:
                task.at(0.3 * done / max(layer.count, 1))
            yield feature

    def _check_overlap(self, layer: Source) -> None:
        box = layer.extent()
        if not layer.count or box.isNull():
            return
        columns = np.linspace(box.xMinimum(), box.xMaximum(), 15)
        rows = np.linspace(box.yMinimum(), box.yMaximum(), 15)
        with layer.blame():
            outline = on_the_globe(np.array([(x, y) for x in columns for y in rows]), layer.crs)
        theirs, ours = self._places.in_frame(outline, layer.crs), self._places.points
        gaps = np.fmax(
            np.fmin.reduce(theirs) - ours.max(axis=0), ours.min(axis=0) - np.fmax.reduce(theirs)
        )
        if not gaps.max() <= max(_NOWHERE_NEAR, self._cap):
            raise InputError(
                f"Layer '{layer.name}' does not overlap layer '{self._places.source.name}' or lie "
                "anywhere near it, so one probably has the wrong CRS; check both."
            )

    def _edges(
        self, layer: Source, paths: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the starts, ends and paths of short segments in the frame."""
        vertices = np.vstack([np.empty((0, 2)), *paths])
        path = np.repeat(np.arange(len(paths)), np.array([len(p) for p in paths], dtype=int))
        framed = self._places.in_frame(vertices, layer.crs)
        lengths = np.linalg.norm(np.diff(framed, axis=0), axis=1)
        first = np.flatnonzero((path[1:] == path[:-1]) & (lengths > 0))
        parts = np.ceil(lengths[first] / np.clip(max(self._radii) / 4, 200, 2000)).astype(np.intp)
        starts, ends = vertices[first], vertices[first + 1]
        if layer.crs.isGeographic():
            # A short step over the antimeridian must not be drawn the long way round.
            turns = np.round((ends[:, 0] - starts[:, 0]) / 360) * (
                np.abs(ends[:, 0] - starts[:, 0]) < 360
            )
            ends[:, 0] -= 360 * turns * (layer.geometry_type != compat.POLYGON_GEOMETRY)
        # Cut in the layer's own CRS, which is where its edges are straight.
        starts, ends, owner = split_long(starts, ends, parts)
        moved_starts, moved_ends = framed[first][owner], framed[first + 1][owner]
        inner = np.flatnonzero(owner[1:] == owner[:-1])
        moved_ends[inner] = moved_starts[inner + 1] = self._places.in_frame(ends[inner], layer.crs)
        placed = np.isfinite(moved_starts + moved_ends).all(axis=1)
        return moved_starts[placed], moved_ends[placed], path[first][owner][placed]


def _paths(geometry: QgsGeometry) -> Iterator[np.ndarray]:
    for part in () if geometry.isEmpty() else geometry.constParts():
        line = part.curveToLine()
        vertices = np.frombuffer(bytes(line.asWkb()), offset=_WKB_LINE_HEADER)
        yield vertices.reshape(-1, 2 + line.is3D() + line.isMeasure())[:, :2]


def disjoint_pieces(shapes: Sequence[QgsGeometry], task: Task) -> Iterator[QgsGeometry]:
    """Yield small polygons that cover the same ground as ``shapes``, and none of it twice."""
    index = QgsSpatialIndex()
    pieces: list[QgsGeometry] = []
    for shape in shapes:
        small = shape.constGet().nCoordinates() <= _VERTICES_PER_PIECE
        # Part by part: parts that touch are not valid together, and repairing would merge them.
        parts = [] if small else shape.subdivide(_VERTICES_PER_PIECE).asGeometryCollection()
        own = [piece for part in parts for piece in valid_polygons(part)] or [shape]
        for piece in own:
            task.check()
            near = (pieces[i] for i in index.intersects(piece.boundingBox()))
            earlier = [other for other in near if other.intersects(piece)]
            yield from (
                valid_polygons(piece.difference(QgsGeometry.unaryUnion(earlier)))
                if earlier
                else [piece]
            )
        # Only now, since the pieces of one shape touch but never overlap.
        for piece in own:
            index.addFeature(len(pieces), piece.boundingBox())
            pieces.append(piece)
