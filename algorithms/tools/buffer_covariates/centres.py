"""The points to measure around, in a frame where straight-line distance is in metres."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from qgis.core import QgsUnitTypes

from ....core.data.doubts import Doubts
from ....core.data.space import Space
from ....core.runtime.errors import InputError
from ... import compat
from ...io.layers.crs import LONGITUDE_LATITUDE, Reprojection, crs_named, is_known, space_of
from ...io.layers.source import Source

_GLOBE = Space(geographic=True)
_MOST_DISTORTION = 0.02


@dataclass(frozen=True)
class Measured:
    """One new field. Its name is made from ``source`` and ``suffix``."""

    source: str
    suffix: str
    label: str
    values: np.ndarray
    doubts: Doubts = field(default_factory=dict)


class Centres:
    """``xy`` is in the layer's CRS and ``points`` in the frame.

    The frame is the layer's own plane if that keeps distances here to 2%, and else the globe.
    """

    def __init__(self, source: Source, xy: np.ndarray) -> None:
        if not is_known(source.crs):
            raise InputError(
                f"Layer '{source.name}' has no CRS, so metres cannot be measured in it; set one "
                "with 'Assign projection'."
            )
        self.source, self.xy = source, xy
        self._metres = QgsUnitTypes.fromUnitToUnitFactor(source.crs.mapUnits(), compat.METRES)
        self._planar = (
            not space_of(source.crs).geographic and self._distortion() <= _MOST_DISTORTION
        )
        self.points = self.in_frame(xy, source.crs)

    def _moved(self, xy: np.ndarray, crs: Any, target: Any) -> np.ndarray:
        return Reprojection(
            crs, target, self.source.transform_context, f"layer '{self.source.name}'"
        )(xy)

    def _distortion(self) -> float:
        sample = self.xy[:: len(self.xy) // 100 + 1]
        steps = np.array([[0, 0], [1, 0], [0, 1]]) * 100 / self._metres
        try:
            moved = [
                self._moved(sample + step, self.source.crs, crs_named(LONGITUDE_LATITUDE))
                for step in steps
            ]
        except InputError:
            return 0.0  # A local CRS, with no place on the globe.
        here, *there = map(_GLOBE.embed, moved)
        scales = np.linalg.norm(np.array(there) - here, axis=2) / 100
        return float(np.fmax.reduce(np.abs(scales - 1), axis=None, initial=0))

    def in_frame(self, xy: np.ndarray, crs: Any) -> np.ndarray:
        if self._planar:
            return self._moved(xy, crs, self.source.crs) * self._metres
        return _GLOBE.embed(self._moved(xy, crs, crs_named(LONGITUDE_LATITUDE)))

    def in_crs(self, crs: Any) -> np.ndarray:
        return self._moved(self.xy, self.source.crs, crs)
