"""The samples' area as polygons, and regions made within it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from qgis.core import QgsGeometry, QgsPointXY, QgsUnitTypes

from ....core.data.plane import Plane
from ....core.data.response import Response
from ....core.data.space import Space
from ....core.explain.zoning import equal_zones, footprint, hexagons, strays
from ....core.runtime.errors import InputError, counted
from ... import compat
from ...framework import Run
from ...io.layers.crs import is_known, working_crs
from ...io.layers.outlines import valid_polygons
from ...io.layers.regions import RegionMap
from ...io.layers.source import Source

_SEGMENTS = 4


def _polygon(rings: list[np.ndarray]) -> QgsGeometry:
    return QgsGeometry.fromPolygonXY([[QgsPointXY(*p) for p in ring.tolist()] for ring in rings])


class SampleArea:
    """Shapes are made on a ``plane``, and come back in the ``crs`` of the samples' ``xy``."""

    def __init__(self, source: Source, xy: np.ndarray, space: Space) -> None:
        self._source, self._xy, self.space = source, xy, space
        self.placed = ~np.isnan(xy.sum(axis=1))
        self.crs: Any = working_crs(space) if space.geographic else source.crs

    @cached_property
    def plane(self) -> Plane:
        if not self.placed.any():
            raise InputError(f"No sample of layer '{self._source.name}' has a location.")
        return Plane.about(self._xy[self.placed], self.space.geographic)

    @cached_property
    def points(self) -> np.ndarray:
        return self.plane.forward(self._xy)

    @cached_property
    def strays(self) -> np.ndarray:
        return strays(self.points)

    @property
    def notes(self) -> list[str]:
        """On the outline."""
        if not len(rows := np.flatnonzero(self.strays)):
            return []
        return [
            f"Drew the samples' area without {counted(len(rows), 'sample')} far from all others, "
            f"the first in row {rows[0] + 1}; check those coordinates."
        ]

    def outline(self, rows: np.ndarray) -> QgsGeometry:
        """Return the area of some rows, on the plane."""
        points, margin, gap = footprint(self.points[rows & self.placed & ~self.strays])
        discs = [
            QgsGeometry.fromPointXY(QgsPointXY(*point)).buffer(margin + gap / 2, _SEGMENTS)
            for point in points.tolist()
        ]
        return QgsGeometry.unaryUnion(discs).buffer(-0.48 * gap, _SEGMENTS)

    def on_the_map(self, shape: QgsGeometry) -> QgsGeometry | None:
        if self.space.geographic:
            shape = shape.densifyByDistance(20_000)
        parts = [
            _polygon(
                [self.plane.back(np.array([(p.x(), p.y()) for p in r])) for r in part.asPolygon()]
            )
            for part in shape.asGeometryCollection()
            if part.type() == compat.POLYGON_GEOMETRY and not part.isEmpty()
        ]
        parts = [polygon for part in parts for polygon in valid_polygons(part)]
        if not parts:
            return None
        (whole := QgsGeometry.unaryUnion(parts)).convertToMultiType()
        return whole

    def regions(self, run: Run, usable: np.ndarray, target: Response | None) -> RegionMap:
        """Make hexagons if REGION_SIZE asks, or else regions of equal counts of ``usable`` rows."""
        if (size := run.optional_number("REGION_SIZE")) is not None:
            if is_known(self.crs) and not self.space.geographic:
                size *= QgsUnitTypes.fromUnitToUnitFactor(compat.METRES, self.crs.mapUnits())
            if self.plane.globe:
                raise InputError(
                    "The samples span too much of the globe for hexagons of one size; leave out "
                    "REGION_SIZE, or give REGIONS."
                )
            zones = hexagons(self.points, size)
            shapes = [_polygon([ring]) for ring in zones.rings]
        else:
            classes = target.values if target and target.classes else None
            usable = usable & self.placed
            if classes is not None:  # Under METRIC=shift, rows without a class are scored too.
                classes = np.where(classes >= 0, classes, 0)
            zones = equal_zones(self.points, usable, classes, run.integer("MIN_SAMPLES"))
            outline = self.outline(self.placed)
            shapes = [_polygon([ring]).intersection(outline) for ring in zones.rings]
            run.note(self.notes)
        run.note([f"Made {counted(len(shapes), 'region' if size is None else 'hexagon')}."])
        geometries = run.task.worker().map(self.on_the_map, shapes)
        return RegionMap(zones.regions, geometries, self.crs)
