"""How much ground polygons and the cells of a lattice cover."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import QgsCsException, QgsDistanceArea, QgsGeometry, QgsUnitTypes

from ....core.data.space import ground_covered
from ... import compat
from .crs import in_degrees, is_known, space_of
from .outlines import valid_polygons
from .source import Source


def ground_weights(xy: np.ndarray, crs: Any) -> np.ndarray:
    """Weigh the points of a lattice in a ``crs`` by the ground that each stands for."""
    return ground_covered(xy, degrees=in_degrees(crs))


class AreaMeter:
    """Measures a layer's polygons in square metres, or without a CRS in its own ``unit``."""

    def __init__(self, areas: Source) -> None:
        self.unit = "m²" if is_known(areas.crs) else "square map units"
        self._metres = 1.0
        self._on_ellipsoid = None
        if space_of(areas.crs).geographic:
            self._on_ellipsoid = QgsDistanceArea()
            self._on_ellipsoid.setSourceCrs(areas.crs, areas.transform_context)
            self._on_ellipsoid.setEllipsoid("WGS84")
        elif is_known(areas.crs):
            self._metres = QgsUnitTypes.fromUnitToUnitFactor(areas.crs.mapUnits(), compat.METRES)

    def __call__(self, shape: QgsGeometry) -> float:
        """Return NaN for a shape that has no place on the globe."""
        polygons = valid_polygons(shape)
        if self._on_ellipsoid is None:
            return sum(polygon.area() for polygon in polygons) * self._metres**2
        # Between two far corners, an edge follows the map and not the shortest way.
        dense = (polygon.densifyByDistance(polygon.length() / 200) for polygon in polygons)
        try:
            return sum(map(self._on_ellipsoid.measureArea, dense))
        except QgsCsException:
            return float("nan")
