"""Polygons as the regions of regional importance."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.membership import points_within
from ..data.space import Space
from ..data.values.categories import name_codes
from ..explain.scoring import Regions
from ..runtime.errors import InputError
from ..runtime.task import Task
from .frames import columns_named
from .polygons import read_polygons


def regions_containing(
    polygons: Any, name_field: str | None, xy: np.ndarray, space: Space, task: Task
) -> tuple[Regions, Any]:
    """Return the region of each place, and a GeoSeries with the shape of each region.

    Polygons of one name are merged. A place in an overlap counts once, for the smallest region.
    """
    if np.isnan(xy).all():
        raise InputError(
            "Regions that are polygons need the rows' locations; give a GeoDataFrame, or pass xy."
        )
    names, codes = _named(polygons, name_field)
    shapes = polygons.geometry.reset_index(drop=True)
    if len(names) < len(shapes):
        shapes = shapes.make_valid().to_frame("geometry").dissolve(by=codes).geometry
    else:
        shapes = shapes.iloc[np.argsort(codes)]
    shapes = shapes.reset_index(drop=True)

    outlines = read_polygons(shapes, space, "regions")
    members = points_within(outlines.edges, xy, task, degrees=space.geographic)
    region_of = np.full(len(xy), -1)
    for region in np.argsort(outlines.sizes, kind="stable")[::-1]:
        region_of[members[region]] = region
    if (region_of < 0).all():
        raise InputError(
            "No row lies in a region, so one of the two probably has the wrong CRS; check both."
        )
    return Regions(names, region_of), shapes


def _named(polygons: Any, name_field: str | None) -> tuple[list[str], np.ndarray]:
    """A polygon without a name is a region of its own, and is named after its index."""
    cells = columns_named(polygons, [name_field])[0] if name_field else [None] * len(polygons)
    known, codes = name_codes(cells)
    names = list(known)
    for row in np.flatnonzero(codes < 0):
        codes[row] = len(names)
        index = polygons.index[row]
        names.append(f"(unnamed {index})" if name_field else str(index))
    return names, codes
