"""Read GeoDataFrames and CRS objects through their own methods, without importing geopandas."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.space import Space
from ..runtime.errors import InputError

LONGITUDE_LATITUDE = "EPSG:4326"

_DEGREES = (LONGITUDE_LATITUDE, "EPSG:4269", "EPSG:4258")
_WEB_MERCATOR = "EPSG:3857"
_UNITS = {"metre": "m", "meter": "m", "foot": "feet", "US survey foot": "feet"}


def is_geo(data: Any) -> bool:
    """Say whether it is a GeoDataFrame or a GeoSeries that has its shapes."""
    return hasattr(type(data), "to_crs") and hasattr(data, "geometry")


def attribute_keys(data: Any) -> list[Any]:
    """List the keys of a table's columns, less those that hold shapes."""
    return [key for key in data if str(getattr(data[key], "dtype", "")) != "geometry"]


def space_of_shapes(data: Any, crs: Any = None) -> Space:
    """Return how to measure distances between shapes: in their own CRS, or in another ``crs``."""
    if crs and data.crs is not None:
        crs = data.geometry.iloc[:0].to_crs(crs).crs
    elif crs is None:
        crs = data.crs or ""
    if _is_web_mercator(crs):
        return Space(True, _name_of(crs), "m")
    return space_of_columns(crs)


def space_of_columns(crs: Any) -> Space:
    """Return how to measure distances between coordinates that cannot be reprojected."""
    if crs is None:
        raise InputError(
            "The CRS of xy is not known; pass one such as crs='EPSG:4326', or crs='' for a local "
            "grid."
        )
    name = _name_of(crs)
    if _is_web_mercator(crs):
        raise InputError("Web Mercator distorts distances; pass longitude and latitude instead.")
    if name in _DEGREES or getattr(crs, "is_geographic", False):
        return Space(True, name, "m")
    for axis in getattr(crs, "axis_info", ()):
        return Space(False, name, _UNITS.get(axis.unit_name, axis.unit_name))
    return Space(False, name)


def _name_of(crs: Any) -> str:
    """Write a CRS as a model file has it: ``EPSG:n``, or else WKT."""
    if isinstance(crs, (int, np.integer)):
        return f"EPSG:{crs}"
    if isinstance(crs, str):
        return crs.upper() if crs[:5].upper() == "EPSG:" else crs
    if not hasattr(crs, "to_epsg"):
        raise InputError(
            f"crs is a {type(crs).__name__}; pass a text such as 'EPSG:4326', or the crs of a "
            "GeoDataFrame."
        )
    code = crs.to_epsg()
    return f"EPSG:{code}" if code else crs.to_wkt()


def _is_web_mercator(crs: Any) -> bool:
    name = _name_of(crs)
    return name == _WEB_MERCATOR or "Pseudo Mercator" in name


def in_space(shapes: Any, space: Space) -> Any:
    """Reproject a GeoSeries to the CRS that a model's coordinates are in."""
    if space.crs and shapes.crs is None:
        raise InputError(
            "The GeoDataFrame has no CRS, unlike the samples; give it one with set_crs."
        )
    if not space.crs and shapes.crs is not None:
        raise InputError(
            "The GeoDataFrame has a CRS, but the samples have none; give them one, or remove this "
            "one with set_crs(None, allow_override=True)."
        )
    if not space.crs:
        return shapes
    return shapes.to_crs(LONGITUDE_LATITUDE if space.geographic else space.crs)


def shape_locations(data: Any, space: Space | None) -> np.ndarray:
    """Return (rows, 2): a point itself, the centre of a multipoint, or a point on another shape.

    A row without a shape has NaN. Without a ``space``, nothing is reprojected.
    """
    points = data.geometry.reset_index(drop=True)
    kinds = points.geom_type
    if not (kinds == "Point").all():
        several = np.flatnonzero(kinds == "MultiPoint").tolist()
        centres = [points.iloc[row].centroid for row in several]
        points = points.representative_point()
        for row, centre in zip(several, centres):
            points.iloc[row] = centre
    if space is not None:
        points = in_space(points, space)
    xy = np.array(points.bounds, dtype=float)[:, :2]
    xy[~np.isfinite(xy).all(axis=1)] = np.nan
    return xy


def points_like(data: Any, xy: np.ndarray, space: Space) -> Any:
    """Return a GeoSeries of points in the CRS of ``data``. ``xy`` is in a model's ``space``."""
    own = in_space(data.geometry.iloc[:0], space)
    points = type(own).from_xy(xy[:, 0], xy[:, 1], crs=own.crs)
    return points if data.crs is None else points.to_crs(data.crs)
