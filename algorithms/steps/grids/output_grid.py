"""Settle the grid to predict on, from what the user gave and what the inputs suggest."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ....core.data.grid import Box, Grid, bounds, default_pixel_size, grid_over
from ....core.data.values.misplaced import remote
from ....core.models.protocol import Model
from ....core.runtime.errors import InputError, counted
from ...io.layers.crs import Reprojection, in_degrees, working_crs
from ...io.rasters.bands import Raster

_MARGIN = 0.05


def choose_grid(
    model: Model,
    crs: Any,
    transform_context: Any,
    *,
    raster: Raster | None,
    extent: Box | None,
    mask: Box | None,
    pixel_size: float | None,
    log: Callable[[str], object],
) -> Grid:
    """Fill in the extent and pixel size from the first raster, else the mask or the monitors."""
    if raster is not None:
        raster.from_crs(crs, transform_context, "the grid")
        outline = Reprojection(raster.crs, crs, transform_context, "the grid")(raster.outline())
        box = _bounds(outline, f"raster '{raster.name}'")
        left, width, skew, top, other_skew, height = raster.geotransform
        if not pixel_size and raster.crs == crs and skew == other_skew == 0:
            return grid_over(extent or box, abs(width), abs(height), (left, top))
        area = (box[2] - box[0]) * (box[3] - box[1])
        size = pixel_size or float(f"{math.sqrt(area / (raster.columns * raster.rows)):.2g}")
        return grid_over(extent or box, size, size)

    monitors = None
    if model.space is not None:
        far = remote(model.space.embed(model.monitors))
        if far.any() and not (extent or mask):
            places = len(np.unique(model.monitors[far], axis=0))
            log(f"The grid leaves out {counted(places, 'remote monitor')}; an EXTENT can widen it.")
        to_grid = Reprojection(working_crs(model.space), crs, transform_context, "the grid")
        xy = to_grid(model.monitors[~far])
        if in_degrees(crs) and np.ptp(xy[:, 0] % 360) + 1 < np.ptp(xy[:, 0]):
            xy = np.column_stack([xy[:, 0] % 360, xy[:, 1]])
        monitors = _bounds(xy, "the monitors", _MARGIN)
    chosen = extent or mask or monitors
    if chosen is None:
        raise InputError("Nothing says where to predict; give COVARIATE_RASTERS or an EXTENT.")
    size = pixel_size or default_pixel_size(chosen, monitors)
    return grid_over(chosen, size, size, None if extent else (0.0, 0.0))


def _bounds(xy: np.ndarray, owner: str, margin: float = 0.0) -> Box:
    if np.isnan(xy).all():
        raise InputError(f"The grid's CRS does not reach {owner}; choose another CRS.")
    return bounds(xy, margin)
