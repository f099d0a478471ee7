"""Read polygons into a model's CRS: a GeoDataFrame's, or a list of shapes that are in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.polygons import edges_of, ring_area
from ..data.space import Space, area_on_ellipsoid
from ..runtime.errors import InputError
from .geo import in_space, is_geo

Rings = list[np.ndarray]
"""One polygon's outline, and then its holes."""

_STEPS_AROUND = 200


@dataclass(frozen=True)
class Polygons:
    """Each shape's ``edges``, or ``None`` if it is empty.

    ``areas`` are in the units of the coordinates. ``sizes`` are in square metres where the length
    of those units is known.
    """

    edges: list[np.ndarray | None]
    areas: np.ndarray
    sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.edges)

    @property
    def corners(self) -> np.ndarray:
        """One corner of each shape that has any, to tell roughly where they are."""
        return np.reshape([edges[0, :2] for edges in self.edges if edges is not None], (-1, 2))


def holds_polygons(data: Any) -> bool:
    """Say whether it is a GeoDataFrame with polygons."""
    return is_geo(data) and bool(data.geometry.geom_type.isin(["Polygon", "MultiPolygon"]).any())


def read_polygons(shapes: Any, space: Space, name: str) -> Polygons:
    """``name`` is that of the argument, for messages."""
    metres = 1.0
    moved = False
    if is_geo(shapes):
        own = shapes.geometry
        shapes = _reprojected(own, space)
        moved = shapes.crs != own.crs
        if shapes.crs is not None:
            metres = shapes.crs.axis_info[0].unit_conversion_factor
    elif hasattr(shapes, "geom_type") or (isinstance(shapes, Mapping) and "type" in shapes):
        shapes = [shapes]

    parts = [_polygons_in(shape) for shape in shapes]
    if not any(parts):
        raise InputError(
            f"{name} holds no polygons; give a GeoDataFrame of them, or a list of shapes."
        )
    if moved and space.geographic:
        parts = [[_without_jumps(rings) for rings in own] for own in parts]
    edges = [edges_of([ring for rings in own for ring in rings]) if own else None for own in parts]
    areas = _measured(parts, ring_area)
    sizes = _measured(parts, area_on_ellipsoid) if space.geographic else areas * metres**2
    return Polygons(edges, areas, sizes)


def _reprojected(shapes: Any, space: Space) -> Any:
    """Repair them, and add vertices: an edge that is straight in one CRS curves in another."""
    if not shapes.is_valid.all():
        shapes = shapes.make_valid()
    if in_space(shapes.iloc[:0], space).crs == shapes.crs:
        return shapes
    lengths = np.array([0 if shape is None else shape.length for shape in shapes], dtype=float)
    dense = shapes.segmentize(np.where(lengths > 0, lengths / _STEPS_AROUND, 1.0))
    return in_space(dense, space)


def _polygons_in(shape: Any) -> list[Rings]:
    """Leave out lines, points, and polygons that have no place in the CRS."""
    mapping = getattr(shape, "__geo_interface__", shape)
    if not isinstance(mapping, Mapping):
        return []
    kind = mapping.get("type")
    if kind == "GeometryCollection":
        return [rings for part in mapping["geometries"] for rings in _polygons_in(part)]
    if kind not in ("Polygon", "MultiPolygon"):
        return []
    listed = [mapping["coordinates"]] if kind == "Polygon" else mapping["coordinates"]
    polygons = [[_closed(ring) for ring in rings] for rings in listed if len(rings)]
    finite = all(np.isfinite(ring).all() for rings in polygons for ring in rings)
    return polygons if finite else []


def _closed(ring: Any) -> np.ndarray:
    corners = np.array(ring, dtype=float)[:, :2]
    return corners if (corners[0] == corners[-1]).all() else np.vstack([corners, corners[:1]])


def _without_jumps(rings: Rings) -> Rings:
    """Let the longitudes of a polygon across 180° run on, where reprojection made them jump."""
    start = rings[0][0, 0]
    for ring in rings:
        turns = np.round(np.diff(ring[:, 0], prepend=start) / 360).cumsum()
        ring[:, 0] -= 360 * turns
    return rings


def _measured(parts: list[list[Rings]], measure: Any) -> np.ndarray:
    def less_holes(rings: Rings) -> float:
        return measure(rings[0]) - sum(map(measure, rings[1:]))

    return np.array([sum(map(less_holes, own)) for own in parts], dtype=float)
