"""Where a feature is, and coordinates that are not what they claim to be."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from qgis.core import QgsGeometry

from ....core.data.values.coordinates import (
    fit_the_globe,
    is_stray,
    look_like_degrees,
    names_degrees,
)
from ....core.runtime.errors import DataError, InputError, counted
from ... import compat
from ..datasets import quietly
from .crs import LONGITUDE_LATITUDE, Reprojection, crs_named, is_known

_NOWHERE = (math.nan, math.nan)


def location_of(geometry: QgsGeometry) -> tuple[float, float]:
    """Return a point itself, the centre of a multipoint, or a point on any other shape."""
    if geometry.isEmpty():
        return _NOWHERE
    if geometry.type() != compat.POINT_GEOMETRY:
        inside = geometry.pointOnSurface()
        geometry = geometry.makeValid().pointOnSurface() if inside.isEmpty() else inside
    elif geometry.isMultipart():
        geometry = geometry.centroid()
    if geometry.isEmpty():
        return _NOWHERE
    point = geometry.asPoint()
    return point.x(), point.y()


class Strays:
    """Finds a layer's rows that were typed as (0, 0), also if it has been reprojected since."""

    def __init__(
        self, name: str, crs: Any, transform_context: Any, log: Callable[[str], object]
    ) -> None:
        self._name, self._log, self._local = name, log, not is_known(crs)
        self._tolerances = {(0.0, 0.0): 0.0}
        self._far: dict[tuple[float, float], bool] = {}
        if is_known(crs) and not crs.isGeographic():
            with suppress(InputError), quietly():
                move = Reprojection(crs_named(LONGITUDE_LATITUDE), crs, transform_context, "")
                x, y = move(np.zeros((1, 2)))[0].tolist()
                self._tolerances[x, y] = 1.0

    def among(self, xy: np.ndarray, everywhere: Callable[[], np.ndarray]) -> np.ndarray:
        """Mark them. ``everywhere()`` gives all of the layer's places, and is seldom needed."""
        marked = np.zeros(len(xy), dtype=bool)
        for origin in self._tolerances:
            there = self._at(origin, xy)
            if there.any() and origin not in self._far:
                self._judge(origin, everywhere())
            marked |= there & self._far.get(origin, False)
        return marked

    def _at(self, origin: tuple[float, float], xy: np.ndarray) -> np.ndarray:
        offsets = np.abs(xy - origin)
        return np.maximum(offsets[:, 0], offsets[:, 1]) <= self._tolerances[origin]

    def _judge(self, origin: tuple[float, float], xy: np.ndarray) -> None:
        there = self._at(origin, xy)
        self._far[origin] = is_stray(np.array(origin), xy[~there], local=self._local)
        if self._far[origin]:
            self._log(
                f"Layer '{self._name}' has {counted(int(there.sum()), 'row')} at (0, 0), far from "
                "the others. Failed geocoding is the usual cause, so they have no location in "
                "this run."
            )


def check_not_degrees(xy: np.ndarray, crs: Any, fields: Sequence[str]) -> None:
    """Refuse degrees that are labelled as metres. ``fields`` hold them, if they are a table's."""
    if not is_known(crs) or crs.isGeographic():
        return
    by_name = bool(fields) and all(map(names_degrees, fields))
    if (by_name and fit_the_globe(xy)) or look_like_degrees(xy):
        remedy = "set CRS" if fields else "use 'Assign projection' to set it"
        raise DataError(
            f"its CRS, {crs.authid() or crs.description()}, is not in degrees, but its coordinates "
            f"look like longitudes and latitudes; {remedy} to EPSG:4326, or to none for a local "
            "grid."
        )
