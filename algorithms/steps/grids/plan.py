"""Settle a run's grid, its rasters and its mask, and refuse any that do not meet."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from qgis.core import QgsProcessingUtils

from ....core.data.grid import Box, Grid
from ....core.models.protocol import Model
from ....core.runtime.errors import InputError, blame, counted, listed
from ...framework import Run
from ...io.layers.crs import Reprojection, crs_named, in_degrees, restored, working_crs
from ...io.rasters.bands import Raster
from ...io.rasters.covariates import FeatureRasters
from ...io.rasters.shapes import Mask
from .output_grid import choose_grid
from .sampled_area import area_around, drawable_crs, samples_on_grid


@dataclass(frozen=True)
class Plan:
    """``locate`` moves the grid's coordinates to where the model wants them."""

    grid: Grid
    crs: Any
    reader: FeatureRasters
    mask: Mask | None
    locate: Callable[[np.ndarray], np.ndarray]


def plan_grid(run: Run, model: Model, *, of_samples: bool = False) -> Plan:
    """Read the parameters of ``declare_grid``, and say in the log what grid they give.

    In a run that also reads the samples, CRS is theirs, and not the grid's. A map ``of_samples``
    then reaches only as far as MASK or EXTENT, or else as the area that they cover.
    """
    given = run.inputs.bands
    raster, context = given[0].raster if given else None, run.context.transformContext()
    chosen = None if of_samples else run.crs("CRS")
    crs = chosen or (raster.crs if raster else crs_named(model.space.crs if model.space else ""))
    if of_samples and not (raster or run.given("EXTENT")):
        crs = drawable_crs(model, crs, context)
    crs = restored(crs)
    reader = FeatureRasters(
        model.features, given, run.value_rules(), crs, context, "the grid", run.time
    )
    if reader.missing:
        have = f"these are named {listed(b.name for b in given)}" if given else "none is given"
        raise InputError(
            f"The model needs COVARIATE_RASTERS for {listed(reader.missing, 40)}, but {have}; a "
            "raster's name is its band description, or else its layer name."
        )
    reader.check_time()
    locate: Callable[[np.ndarray], np.ndarray] = np.asarray
    if model.space is not None:
        with blame("The grid cannot be placed"):
            locate = Reprojection(crs, working_crs(model.space), context, "the model's samples")
    source = run.optional_source("MASK")
    mask = Mask.read(source, crs, run.task) if source else None
    if of_samples and not (mask or run.given("EXTENT")):
        sites, remote = samples_on_grid(model, crs, context)
        mask = Mask("the samples' area", [area_around(sites)])
        if remote:
            run.note(
                [f"The map leaves out {counted(remote, 'remote site')}; give a MASK to widen it."]
            )
    if run.given("PIXEL_SIZE") and run.number("PIXEL_SIZE") <= 0:
        raise InputError("PIXEL_SIZE must be above zero; leave it empty to have one chosen.")
    grid = choose_grid(
        model,
        crs,
        context,
        log=run.feedback.pushInfo,
        raster=raster,
        extent=_extent(run, crs),
        mask=mask.box if mask else None,
        pixel_size=run.optional_number("PIXEL_SIZE"),
        cropped=of_samples,
    )
    if in_degrees(crs) and (grid.box[1] > 90 or max(map(abs, grid.box)) > 400):
        raise InputError(
            "The grid's CRS is in degrees, but its extent is not; end EXTENT with its own CRS, as "
            "in [EPSG:28992], or set CRS."
        )
    rasters = list(dict.fromkeys(band.raster for band in reader.found.values()))
    _check_footprints(rasters, crs, context)
    if run.given("EXTENT"):
        _check_reach(grid, rasters, crs, context)
    run.feedback.pushInfo(
        f"The grid has {grid.columns:,} by {grid.rows:,} cells of {grid.width:.10g}, with its "
        f"top left corner at {grid.left:.10g}, {grid.top:.10g}."
    )
    return Plan(grid, crs, reader, mask, locate)


def _extent(run: Run, crs: Any) -> Box | None:
    if not run.given("EXTENT"):
        return None
    box = run.algorithm.parameterAsExtent(run.parameters, "EXTENT", run.context, crs)
    if layer := QgsProcessingUtils.mapLayerFromString(run.text("EXTENT"), run.context, False):
        run.outputs.protect(layer, "EXTENT")
    if box.isEmpty() or not box.isFinite():
        raise InputError("EXTENT is empty or cannot be read; write it as xmin,xmax,ymin,ymax.")
    return box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()


def _check_footprints(rasters: list[Raster], crs: Any, context: Any) -> None:
    """Trees would predict through a raster that lies somewhere else altogether."""
    low, high = np.full(2, -np.inf), np.full(2, np.inf)
    for raster in rasters:
        outline = Reprojection(raster.crs, crs, context, "the grid")(raster.outline())
        degrees = raster.outline()[:, 0] if raster.crs.isGeographic() else np.zeros(1)
        if np.isnan(outline).any() or np.ptp(degrees) > 30 or np.abs(degrees).max() > 180:
            continue  # It may reach past the grid's CRS, so its box there says little.
        low, high = np.maximum(low, outline.min(axis=0)), np.minimum(high, outline.max(axis=0))
        if (low >= high).any():
            raise InputError(
                f"Raster '{raster.name}' does not overlap the other rasters, so one probably has "
                "the wrong CRS; check them."
            )


def _check_reach(grid: Grid, rasters: list[Raster], crs: Any, context: Any) -> None:
    left, bottom, right, top = grid.box
    x, y = np.meshgrid(np.linspace(left, right, 41), np.linspace(bottom, top, 41))
    for raster in rasters:
        xy = raster.from_crs(crs, context, "the grid")(np.column_stack([x.ravel(), y.ravel()]))
        pixels = np.column_stack(raster.to_pixels(xy))
        # A NaN compares as false: part of the grid is then past the raster's CRS, and says nothing.
        beyond = (pixels.min(axis=0) >= (raster.columns, raster.rows)) | (pixels.max(axis=0) <= 0)
        if beyond.any() or np.isnan(pixels).all():
            raise InputError(
                f"EXTENT lies outside raster '{raster.name}', so nothing can be predicted; write "
                "it as xmin,xmax,ymin,ymax, and end it with its own CRS, as in [EPSG:28992]."
            )
