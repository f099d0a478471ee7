"""A plane on which to draw shapes around samples, with the way back to their coordinates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_RADIUS = 6_371_007.0  # Of the sphere with the Earth's area, in metres.


@dataclass(frozen=True)
class Plane:
    """Longitudes and latitudes go to Lambert's equal-area plane about an ``origin``, in metres.

    Samples all round the ``globe`` or a pole have no such plane, and keep their degrees, scaled to
    metres along a meridian. With neither, coordinates are planar already.
    """

    origin: tuple[float, float] | None = None
    globe: bool = False

    @classmethod
    def about(cls, xy: np.ndarray, geographic: bool) -> Plane:
        if not geographic:
            return cls()
        longitude, latitude = np.radians(xy.T.copy())
        east = np.mean(np.cos(latitude) * np.exp(1j * longitude))
        middle = np.angle(east)
        middle += 2 * np.pi * np.round((np.median(longitude) - middle) / (2 * np.pi))
        turns = np.abs(np.angle(np.exp(1j * (longitude - middle))))
        if np.quantile(turns, 0.99) > np.radians(100):
            return cls(globe=True)
        return cls((float(middle), float(np.arctan2(np.sin(latitude).mean(), abs(east)))))

    def forward(self, xy: np.ndarray) -> np.ndarray:
        if self.origin is None:
            return np.radians(xy) * _RADIUS if self.globe else xy
        turn, latitude = np.radians(xy[:, 0]) - self.origin[0], np.radians(xy[:, 1])
        sine, cosine, ahead = (
            np.sin(self.origin[1]),
            np.cos(self.origin[1]),
            np.cos(latitude) * np.cos(turn),
        )
        scale = np.sqrt(2 / np.maximum(1 + sine * np.sin(latitude) + cosine * ahead, 1e-9))
        east, north = np.cos(latitude) * np.sin(turn), cosine * np.sin(latitude) - sine * ahead
        return _RADIUS * scale[:, None] * np.column_stack([east, north])

    def back(self, points: np.ndarray) -> np.ndarray:
        """Longitudes stay within 180° of the origin's, so the date line tears no shape."""
        if self.origin is None:
            return (
                np.clip(np.degrees(points / _RADIUS), [-720, -90], [720, 90])
                if self.globe
                else points
            )
        x, y = points.T / _RADIUS
        half = np.minimum((x**2 + y**2) / 4, 1)
        near, stretch = 1 - 2 * half, np.sqrt(1 - half)
        sine, cosine = np.sin(self.origin[1]), np.cos(self.origin[1])
        turn = np.arctan2(x * stretch, cosine * near - sine * y * stretch)
        latitude = np.arcsin(np.clip(sine * near + cosine * y * stretch, -1, 1))
        return np.degrees(np.column_stack([self.origin[0] + turn, latitude]))
