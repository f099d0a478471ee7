"""Polygons as arrays."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsGeometry

from ... import compat

_WKB_LINE_HEADER = 9


def valid_polygons(geometry: QgsGeometry) -> list[QgsGeometry]:
    """Return a shape's polygons, flat and valid."""
    if geometry.isEmpty():
        return []
    flat = QgsGeometry(geometry.constGet().segmentize())
    flat.get().dropZValue()
    flat.get().dropMValue()
    parts = (flat if flat.isGeosValid() else flat.makeValid()).asGeometryCollection()
    # A repair can give a collection that holds a multipolygon.
    polygons = (part for part in parts if part.type() == compat.POLYGON_GEOMETRY)
    return [single for part in polygons for single in part.asGeometryCollection()]


def rings_of(geometry: QgsGeometry, *, dense: bool = False) -> list[np.ndarray]:
    """With ``dense``, add vertices, since an edge that is straight in one CRS curves in another."""
    rings = []
    for part in valid_polygons(geometry):
        part = part.densifyByDistance(part.length() / 200) if dense else part
        polygon = part.constGet()
        holes = map(polygon.interiorRing, range(polygon.numInteriorRings()))
        for ring in (polygon.exteriorRing(), *holes):
            rings.append(np.frombuffer(bytes(ring.asWkb()), offset=_WKB_LINE_HEADER).reshape(-1, 2))
    return rings
