"""Turn coordinates into points between which straight-line distance is the right distance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from ..runtime import sizes
from ..runtime.record import Record
from .polygons import ring_area
from .table import row_groups

SAME_PLACE = 1e-5
A_WHOLE_LAYER = 10
"""A few rows far from everything are predicted and flagged. This many are a mistake."""

_MOST_SPELLINGS = 8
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

    def flatten(self, points: np.ndarray, about: int | None = None) -> np.ndarray:
        """Lay embedded points on a plane: if geographic, azimuthal equidistant about their centre.

        With ``about``, the centre is that of so many first points.
        """
        if not self.geographic:
            return points
        directions = points / np.linalg.norm(points, axis=1, keepdims=True)
        mean = directions[:about].mean(axis=0)
        _, _, axes = np.linalg.svd(mean[None])
        centre = axes[0] if axes[0] @ mean >= 0 else -axes[0]
        tangent = directions @ axes[1:].T
        sine = np.linalg.norm(tangent, axis=1)
        angle = np.arctan2(sine, directions @ centre)
        return tangent * (_WGS84_RADIUS * angle / np.maximum(sine, 1e-15))[:, None]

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


class Vicinity:
    """The box around some samples, widened on every side by their whole extent."""

    def __init__(self, space: Space, xy: np.ndarray) -> None:
        points = space.embed(xy)
        extent = diameter(points)
        self._space = space
        self._low = points.min(axis=0) - extent
        self._high = points.max(axis=0) + extent

    def holds_any(self, xy: np.ndarray) -> bool:
        """Say whether at least one of some places is in it."""
        points = self._space.embed(xy)
        return bool(((points >= self._low) & (points <= self._high)).all(axis=1).any())


def area_on_ellipsoid(ring: np.ndarray) -> float:
    """Return the square metres within a closed ring of longitudes and latitudes.

    The ring is drawn on a cylindrical equal-area map. Its edges curve there, so they are cut up.
    """
    along = np.append(0, np.hypot(*np.diff(ring, axis=0).T).cumsum())
    steps = np.union1d(along, np.linspace(0, along[-1], 1000))
    longitude = np.radians(np.interp(steps, along, ring[:, 0]))
    sine = np.sin(np.radians(np.interp(steps, along, ring[:, 1])))
    squared = _WGS84_ECCENTRICITY_SQUARED
    eccentricity = np.sqrt(squared)
    height = sine / (1 - squared * sine**2) + np.arctanh(eccentricity * sine) / eccentricity
    return ring_area(np.column_stack([longitude, height])) * _WGS84_RADIUS**2 * (1 - squared) / 2


def ground_covered(xy: np.ndarray, *, degrees: bool) -> np.ndarray:
    """Weigh the points of a lattice. Equal steps in degrees cover less ground towards the poles."""
    return np.maximum(np.cos(np.radians(xy[:, 1])), 0) if degrees else np.ones(len(xy))


def diameter(points: np.ndarray) -> float:
    """Approximate the longest distance by two sweeps, which turning the axes does not change."""
    far = points[np.argmax(np.linalg.norm(points - points.mean(axis=0), axis=1))]
    return float(np.linalg.norm(points - far, axis=1).max())


def site_ids(points: np.ndarray) -> np.ndarray:
    """Number the distinct locations.

    Points within about a hundred-thousandth of the extent count as one, as when two sources
    round the same address differently; split between folds, they would validate each other.
    """
    firsts, exact = row_groups(points)
    distinct = points[firsts] - np.median(points[firsts], axis=0)
    tolerance = SAME_PLACE * 2 * np.quantile(np.linalg.norm(distinct, axis=1), 0.9)
    if tolerance == 0:
        return exact
    # Two points within the tolerance share a cell in at least one of these staggered grids.
    grids = points.shape[1] + 1
    labels = np.arange(len(distinct))
    for shift in range(grids):
        cells = np.clip(np.floor(distinct / (grids * tolerance) + shift / grids), -1e18, 1e18)
        keys = cells.astype(np.int64) @ np.array([2**42, 2**21, 1])[: points.shape[1]]
        _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
        labels = np.minimum(labels, labels[first][cell])
    _, sites, counts = np.unique(labels[labels], return_inverse=True, return_counts=True)
    # A crowd is a dense survey within a wide network, not one address.
    crowded = counts[sites] > _MOST_SPELLINGS
    sites[crowded] = len(counts) + np.arange(crowded.sum())
    return np.unique(sites, return_inverse=True)[1][exact]


def k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return each point's cluster. The k-means++ start is ours: that of SciPy 1.5 takes no seed."""
    points = points - points.mean(axis=0)
    sample = points[rng.permutation(len(points))[: sizes.CLUSTER_ROWS]]
    centres = np.repeat(sample[:1], count, axis=0)
    squared = np.full(len(sample), np.inf)
    for k in range(1, count):
        squared = np.minimum(squared, ((sample - centres[k - 1]) ** 2).sum(axis=1))
        if not squared.any():
            centres = centres[:k]
            break
        centres[k] = sample[rng.choice(len(sample), p=squared / squared.sum())]
    return vq(points, kmeans2(sample, centres, 50, minit="matrix")[0])[0]
