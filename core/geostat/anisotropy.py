"""Ranges that differ by direction, as a stretch of the coordinates."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..data.space import Space
from ..runtime.record import Record

SMALLEST_RATIO = 1e-4
"""Of the shortest range to the longest. Below it, distances would lose too many digits."""


@dataclass(frozen=True)
class Anisotropy:
    """As in gstat: the range is longest at ``angle`` degrees clockwise from north.

    Across that direction it is ``ratio`` times as long. A kernel's ranges are the longest ones.
    """

    angle: float
    ratio: float

    def stretch(self, compass: np.ndarray) -> np.ndarray:
        """Return the matrix that takes embedded points to where distances are isotropic.

        ``compass`` is from :func:`compass_axes`.
        """
        sine = np.sin(np.radians(self.angle))
        cosine = np.cos(np.radians(self.angle))
        turn = np.eye(len(compass))
        turn[:2, 0] = sine, cosine
        turn[:2, 1] = cosine / self.ratio, -sine / self.ratio
        # On the globe, a height is stretched as much as the ground is on average.
        turn[2:, 2:] *= self.ratio**-0.5
        return compass @ turn

    def to_record(self) -> dict[str, Any]:
        """Return its entry in a model file."""
        return asdict(self)

    @classmethod
    def from_record(cls, record: Record) -> Anisotropy:
        """Read and check what :meth:`to_record` wrote."""
        if not SMALLEST_RATIO <= record.number("ratio") <= 1:
            raise record.wrong("ratio", f"from {SMALLEST_RATIO:g} to 1")
        return cls(record.number("angle"), record.number("ratio"))


def compass_axes(space: Space, points: np.ndarray) -> np.ndarray:
    """Return columns for east and north and, on the globe, up: at the centre of the points."""
    if not space.geographic:
        return np.eye(2)
    x, y, z = points.mean(axis=0)
    longitude = np.arctan2(y, x)
    latitude = np.arctan2(z, np.hypot(x, y))
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    up = np.array([np.cos(latitude) * east[1], -np.cos(latitude) * east[0], np.sin(latitude)])
    return np.column_stack([east, np.cross(up, east), up])
