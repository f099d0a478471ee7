"""Find the places of a layer that belong to each of some areas."""

from __future__ import annotations

import numpy as np

from ...core.data.membership import moved_edges
from ...core.models.area_members import LEFT_OUT, Assignment, assign_places
from ...core.runtime.errors import InputError
from ...core.runtime.task import Task
from .. import compat
from ..io.layers.crs import in_degrees
from ..io.layers.outlines import rings_of
from ..io.layers.source import Source
from .place_layers import PlaceLayer


def require_polygons(areas: Source, remedy: str) -> None:
    """Refuse a layer of areas that has another kind of shape."""
    if areas.geometry_type != compat.POLYGON_GEOMETRY:
        raise InputError(f"Layer '{areas.name}' holds no polygons; {remedy}.")


def assign(
    areas: Source,
    layer: PlaceLayer,
    weights: np.ndarray,
    task: Task,
    strays: str = LEFT_OUT,
) -> Assignment:
    """Apply :func:`assign_places` to two layers, and refuse them if they do not overlap."""
    polygons = {}
    for feature in areas.features():
        task.check()
        polygons[feature.id()] = moved_edges(rings_of(feature.geometry()), np.asarray)
    xy = layer.source.reprojection(areas.crs, f"layer '{areas.name}'")(layer.xy)
    assigned = assign_places(
        polygons, xy, weights, task, degrees=in_degrees(areas.crs), strays=strays
    )
    if assigned.outside.all():
        raise InputError(
            f"No place of layer '{layer.source.name}' lies in an area of layer '{areas.name}': "
            "the layers do not overlap, so one probably has the wrong CRS; check both."
        )
    return assigned
