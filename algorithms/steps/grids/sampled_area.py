"""Where a model's samples lie on a grid, and the area that they cover."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import QgsGeometry, QgsPointXY
from scipy.spatial import cKDTree

from ....core.data.grid import Grid
from ....core.data.space import diameter
from ....core.data.values.misplaced import remote
from ....core.models.protocol import Model
from ....core.models.spatial import SpatialModel
from ....core.validation.area import covering_triangles
from ...io.layers.crs import Reprojection, equal_area_crs, in_degrees, working_crs

_LEAST_MARGIN = 0.02
_MOST_MARGIN = 0.1
"""Of the samples' extent. Between these, the margin is their usual spacing."""

_SEGMENTS = 6
"""In a quarter of a circle."""


def samples_on_grid(model: Model, crs: Any, context: Any) -> tuple[np.ndarray, int]:
    """Return the distinct sites in a grid's ``crs``, and how many remote ones are left out."""
    if model.space is None:
        return np.empty((0, 2)), 0
    far = remote(model.space.embed(model.monitors))
    to_grid = Reprojection(working_crs(model.space), crs, context, "the grid")
    xy = to_grid(np.unique(model.monitors[~far], axis=0))
    if in_degrees(crs) and np.ptp(xy[:, 0] % 360) + 1 < np.ptp(xy[:, 0]):
        xy = np.column_stack([xy[:, 0] % 360, xy[:, 1]])
    return xy, len(np.unique(model.monitors[far], axis=0))


def drawable_crs(model: Model, crs: Any, context: Any) -> Any:
    """Give up degrees for samples across the date line, since QGIS draws no raster past 180°."""
    if not in_degrees(crs):
        return crs
    sites, _ = samples_on_grid(model, crs, context)
    if sites[:, 0].max() <= 180:
        return crs
    longitude, latitude = (sites.min(axis=0) + sites.max(axis=0)) / 2
    return equal_area_crs((longitude + 180) % 360 - 180, latitude)


def all_sites(model: SpatialModel, grid: Grid, crs: Any, context: Any) -> np.ndarray:
    """Return every site to draw over a ``grid``, on its own side of any date line."""
    to_grid = Reprojection(working_crs(model.space), crs, context, "the grid")
    xy = np.array(to_grid(np.unique(model.monitors, axis=0)))
    if in_degrees(crs):
        opposite = (grid.box[0] + grid.box[2]) / 2 - 180
        xy[:, 0] = opposite + (xy[:, 0] - opposite) % 360
    return xy[np.isfinite(xy).all(axis=1)]


def area_around(sites: np.ndarray) -> QgsGeometry:
    """Return the area that validation speaks for, with a margin so that no site is on its edge."""
    extent = diameter(sites)
    spacing = float(np.median(cKDTree(sites).query(sites, k=2)[0][:, 1]))
    margin = min(max(spacing, _LEAST_MARGIN * extent), _MOST_MARGIN * extent)
    triangles = [_points(corners).convexHull() for corners in covering_triangles(sites)]
    inner = QgsGeometry.unaryUnion(triangles)
    # Many sites are outlined by a sample of them, and a stray site is in no triangle.
    cells = np.unique(np.round(sites / (margin / 2)), axis=0, return_index=True)[1]
    dots = _points(sites[cells]).difference(inner)
    parts = [shape.buffer(margin, _SEGMENTS) for shape in (inner, dots) if not shape.isEmpty()]
    return QgsGeometry.unaryUnion(parts)


def _points(xy: np.ndarray) -> QgsGeometry:
    return QgsGeometry.fromMultiPointXY([QgsPointXY(x, y) for x, y in xy.tolist()])
