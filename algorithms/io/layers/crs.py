"""Coordinate systems: which distances they call for, and moving arrays between them."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsLineString,
    QgsUnitTypes,
)

from ....core.data.space import Space
from ....core.runtime.errors import DataError
from ... import compat

LONGITUDE_LATITUDE = "EPSG:4326"
_WKB_LINE_HEADER = 9


def is_known(crs: QgsCoordinateReferenceSystem) -> bool:
    """A GeoPackage without a CRS names a placeholder, which some releases take for a real one."""
    return crs.isValid() and not crs.description().lower().startswith("undefined")


def in_degrees(crs: QgsCoordinateReferenceSystem) -> bool:
    return is_known(crs) and crs.isGeographic()


def space_of(crs: QgsCoordinateReferenceSystem) -> Space:
    if not is_known(crs):
        return Space()
    web_mercator = crs.projectionAcronym() == "webmerc" or (
        crs.projectionAcronym() == "merc" and "+a=6378137 +b=6378137" in crs.toProj()
    )
    name = crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt(compat.PREFERRED_WKT)
    if crs.isGeographic() or web_mercator:
        return Space(True, name, "m")
    metres = crs.mapUnits() == compat.METRES
    return Space(False, name, "m" if metres else QgsUnitTypes.encodeUnit(crs.mapUnits()))


def crs_named(name: str) -> QgsCoordinateReferenceSystem:
    if name.startswith("EPSG:"):
        return QgsCoordinateReferenceSystem(name)
    return QgsCoordinateReferenceSystem.fromWkt(name)


def equal_area_crs(longitude: float, latitude: float) -> QgsCoordinateReferenceSystem:
    """Return a projection in metres that is true about a place."""
    return QgsCoordinateReferenceSystem.fromProj(
        f"+proj=laea +lat_0={latitude:.2f} +lon_0={longitude:.2f} +datum=WGS84 +units=m"
    )


def restored(crs: QgsCoordinateReferenceSystem) -> QgsCoordinateReferenceSystem:
    """Rebuild a CRS that lost its definition with the thread on which another tool made it."""
    if crs.isValid() and not crs.toWkt():
        rebuilt = QgsCoordinateReferenceSystem(crs.authid() or crs.toWkt(compat.PREFERRED_WKT))
        return rebuilt if rebuilt.isValid() else crs
    return crs


def working_crs(space: Space) -> QgsCoordinateReferenceSystem:
    """Return the CRS that a model's coordinates are in."""
    return crs_named(LONGITUDE_LATITUDE if space.geographic else space.crs)


class Reprojection:
    """Moves (n, 2) coordinates to another CRS, with NaN for a point that has no place there.

    ``other`` names the owner of the target CRS, for messages about the source layer.
    """

    def __init__(
        self,
        source: QgsCoordinateReferenceSystem,
        target: QgsCoordinateReferenceSystem,
        transform_context: Any,
        other: str,
    ) -> None:
        if is_known(target) and not is_known(source):
            raise DataError(f"it has no CRS, unlike {other}; set one with 'Assign projection'.")
        if is_known(source) and not is_known(target):
            raise DataError(
                f"it has a CRS, unlike {other}; give that one its CRS with 'Assign projection'."
            )
        self.transform = None
        if is_known(source) and source != target:
            self.transform = QgsCoordinateTransform(
                restored(source), restored(target), transform_context
            )
            if not self.transform.isValid():
                raise DataError(f"its CRS cannot be converted to that of {other}; check both.")

    def __call__(self, xy: np.ndarray) -> np.ndarray:
        if self.transform is None:
            return xy
        placed = ~np.isnan(xy[:, 0] + xy[:, 1])
        moved = np.full(xy.shape, np.nan)
        if placed.any():
            moved[placed] = self._move(xy[placed])
        moved[~np.isfinite(moved[:, 0] + moved[:, 1])] = np.nan
        return moved

    def _move(self, xy: np.ndarray) -> np.ndarray:
        # A line is the one geometry that QGIS transforms in bulk. One bad point fails it whole.
        line = QgsLineString(xy[:, 0].tolist(), xy[:, 1].tolist())
        try:
            line.transform(self.transform)
        except QgsCsException:
            if len(xy) == 1:
                return np.full((1, 2), np.nan)
            return np.vstack([self._move(half) for half in np.array_split(xy, 2)])
        return np.frombuffer(bytes(line.asWkb()), offset=_WKB_LINE_HEADER).reshape(-1, 2)


def on_the_globe(xy: np.ndarray, crs: QgsCoordinateReferenceSystem) -> np.ndarray:
    """Blank the odd impossible longitude or latitude, and refuse a layer that is full of them."""
    if not in_degrees(crs):
        return xy
    impossible = (np.abs(xy[:, 0]) > 360) | (np.abs(xy[:, 1]) > 90)
    if impossible.sum() > max(0.2 * len(xy), 1) or (len(xy) and impossible.all()):
        swapped = np.nanmax(np.abs(xy[:, 0])) <= 90 and np.nanmax(np.abs(xy[:, 1])) <= 360
        cause = (
            "longitude and latitude are probably swapped; use 'Swap X and Y coordinates'"
            if swapped
            else "they are probably metres or feet; set the right CRS, as with 'Assign projection'"
        )
        raise DataError(
            f"its CRS is in degrees, but its coordinates are not on the globe: {cause}."
        )
    xy[impossible] = np.nan
    return xy
