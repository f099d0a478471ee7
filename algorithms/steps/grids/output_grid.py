"""Settle the grid to predict on, from what the user gave and what the inputs suggest."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ....core.data.grid import Box, Grid, bounds, default_pixel_size, grid_over
from ....core.models.protocol import Model
from ....core.runtime.errors import InputError, counted
from ...io.layers.crs import Reprojection
from ...io.rasters.bands import Raster
from .sampled_area import samples_on_grid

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
    cropped: bool = False,
) -> Grid:
    """Fill in the extent and pixel size from the first raster, else the mask or the samples.

    A raster's own extent is kept, unless it is to be ``cropped`` to the mask.
    """
    if raster is not None:
        raster.from_crs(crs, transform_context, "the grid")
        outline = Reprojection(raster.crs, crs, transform_context, "the grid")(raster.outline())
        box = _bounds(outline, f"raster '{raster.name}'")
        if cropped and mask and not extent:
            extent = _overlap(box, mask)
        left, width, skew, top, other_skew, height = raster.geotransform
        if not pixel_size and raster.crs == crs and skew == other_skew == 0:
            return grid_over(extent or box, abs(width), abs(height), (left, top))
        area = (box[2] - box[0]) * (box[3] - box[1])
        size = pixel_size or float(f"{math.sqrt(area / (raster.columns * raster.rows)):.2g}")
        return grid_over(extent or box, size, size)

    monitors = None
    if model.space is not None:
        xy, remote = samples_on_grid(model, crs, transform_context)
        if remote and not (extent or mask):
            log(f"The grid leaves out {counted(remote, 'remote sample')}; an EXTENT can widen it.")
        monitors = _bounds(xy, "the samples", _MARGIN)
    chosen = extent or mask or monitors
    if chosen is None:
        raise InputError("Nothing says where to predict; give COVARIATE_RASTERS or an EXTENT.")
    size = pixel_size or default_pixel_size(chosen, monitors)
    return grid_over(chosen, size, size, None if extent else (0.0, 0.0))


def _bounds(xy: np.ndarray, owner: str, margin: float = 0.0) -> Box:
    if np.isnan(xy).all():
        raise InputError(f"The grid's CRS does not reach {owner}; choose another CRS.")
    return bounds(xy, margin)


def _overlap(box: Box, other: Box) -> Box:
    """Return what two boxes share, or the first if that is nothing."""
    left, bottom = max(box[0], other[0]), max(box[1], other[1])
    right, top = min(box[2], other[2]), min(box[3], other[3])
    return (left, bottom, right, top) if left < right and bottom < top else box
