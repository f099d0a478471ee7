"""Ranges that differ by direction, as a stretch of the coordinates."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..runtime.record import Record


@dataclass(frozen=True)
class Anisotropy:
    """As in gstat: the range is longest at ``angle`` degrees clockwise from north.

    Across that direction it is ``ratio`` times as long.
    """

    angle: float
    ratio: float

    @classmethod
    def from_exponent(cls, a: float, b: float) -> Anisotropy:
        """Describe the stretch exp([[a, b], [b, -a]]) of east and north."""
        shortest = np.degrees(np.arctan2(b, a)) / 2  # Anticlockwise from east.
        return cls(float(-shortest % 180), float(np.exp(-2 * np.hypot(a, b))))

    @property
    def exponent(self) -> tuple[float, float]:
        size, doubled = -np.log(self.ratio) / 2, np.radians(-2 * self.angle)
        return size * np.cos(doubled), size * np.sin(doubled)

    def stretch(self, points: np.ndarray) -> np.ndarray:
        """Return the matrix that takes embedded points to where distances are isotropic."""
        sine, cosine = np.sin(np.radians(self.angle)), np.cos(np.radians(self.angle))
        turn = np.array(
            [[sine, cosine / self.ratio, 0], [cosine, -sine / self.ratio, 0], [0, 0, 0]]
        )
        turn[2, 2] = self.ratio**-0.5
        axes = points.shape[1]
        return compass_axes(points) @ turn[:axes, :axes]

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: Record) -> Anisotropy:
        if not SMALLEST_RATIO <= record.number("ratio") <= 1:
            raise record.wrong("ratio", f"from {SMALLEST_RATIO:g} to 1")
        return cls(record.number("angle"), record.number("ratio"))


SMALLEST_RATIO = 1e-4


def compass_axes(points: np.ndarray) -> np.ndarray:
    """Return columns for east and north and, on the globe, up: at the centre of the points."""
    if points.shape[1] == 2:
        return np.eye(2)
    x, y, z = points.mean(axis=0)
    longitude, latitude = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    up = np.array([np.cos(latitude) * east[1], -np.cos(latitude) * east[0], np.sin(latitude)])
    return np.column_stack([east, np.cross(up, east), up])
