"""Turn coordinates into points between which straight-line distance is the right distance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .record import Record
from .table import row_groups

_WGS84_RADIUS = 6378137.0
_WGS84_ECCENTRICITY_SQUARED = 0.00669437999014


@dataclass(frozen=True)
class Space:
    """How to read (x, y).

    Geographic coordinates are longitude and latitude in degrees, and their distances are chords
    through the WGS 84 ellipsoid in metres. A chord keeps every covariance family valid and has no
    seam at 180°. Other coordinates are planar. ``crs`` (WKT or ``EPSG:n``) and ``unit`` are only
    carried along, for the code that reprojects and reports.
    """

    geographic: bool = False
    crs: str = ""
    unit: str = "map units"

    def embed(self, xy: np.ndarray) -> np.ndarray:
        """Return shape (n, 2) for planar coordinates and (n, 3) for geographic ones."""
        if not self.geographic:
            return xy
        longitude, latitude = np.radians(xy[:, 0]), np.radians(xy[:, 1])
        sine = np.sin(latitude)
        normal = _WGS84_RADIUS / np.sqrt(1 - _WGS84_ECCENTRICITY_SQUARED * sine**2)
        across = normal * np.cos(latitude)
        up = normal * (1 - _WGS84_ECCENTRICITY_SQUARED) * sine
        return np.column_stack([across * np.cos(longitude), across * np.sin(longitude), up])

    def describe(self, distance: float) -> str:
        """Write a distance with its unit."""
        unit = "m" if self.geographic else self.unit
        if unit == "m" and distance >= 10_000:
            distance, unit = distance / 1000, "km"
        return f"{distance:,.0f} {unit}" if distance >= 100 else f"{distance:.3g} {unit}"

    def to_record(self) -> dict[str, Any]:
        return {"geographic": self.geographic, "crs": self.crs, "unit": self.unit}

    @classmethod
    def from_record(cls, record: Record) -> Space:
        return cls(record.flag("geographic"), record.text("crs"), record.text("unit"))


def flatten(points: np.ndarray) -> np.ndarray:
    """Lay embedded points on a plane: azimuthal equidistant about their centre if geographic."""
    if points.shape[1] == 2:
        return points
    directions = points / np.linalg.norm(points, axis=1, keepdims=True)
    axes = np.linalg.svd(directions.mean(axis=0, keepdims=True))[2]
    centre = axes[0] if axes[0] @ directions.sum(axis=0) >= 0 else -axes[0]
    tangent = directions @ axes[1:].T
    sine = np.linalg.norm(tangent, axis=1)
    angle = np.arctan2(sine, directions @ centre)
    return tangent * (_WGS84_RADIUS * angle / np.maximum(sine, 1e-15))[:, None]


def diameter(points: np.ndarray) -> float:
    """Approximate the longest distance by two sweeps, which turning the axes does not change."""
    far = points[np.argmax(np.linalg.norm(points - points.mean(axis=0), axis=1))]
    return float(np.linalg.norm(points - far, axis=1).max())


def site_ids(points: np.ndarray) -> np.ndarray:
    """Number the distinct locations, ignoring differences of rounding size."""
    step = max(diameter(points) * 1e-8, float(np.abs(points).max()) * 1e-13, 1e-300)
    return row_groups(np.round((points - points.min(axis=0)) / step))[1]
