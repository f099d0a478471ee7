"""What ``makemap`` does: the work of ``kriging``, ``predictraster`` and ``printmap`` in turn."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

import numpy as np
from osgeo import gdal

from ....core.models.spatial import SpatialModel
from ....core.runtime.errors import InputError
from ...framework import Run
from ...io.datasets import open_dataset
from ...io.layers.crs import in_degrees
from ...io.rasters.geotiff import NO_DATA
from ...io.rasters.shapes import Mask
from ...reports.maps import ReportMap
from ...steps.captions import describe_outputs
from ...steps.grids.plan import plan_grid
from ...steps.grids.sampled_area import all_sites
from ...steps.grids.writing import Mapped, write_prediction
from ...steps.model_files import at_time, with_requests
from ...steps.pages.page import check_page_name
from ..kriging.fitting import fit_samples
from ..kriging.outputs import write_results
from .contours import Contours, write_contours
from .page import write_page

_CELLS_IN_THE_REPORT = 500
"""Across the map."""


def make_map(run: Run) -> dict[str, Any]:
    check_page_name("PAGE", run.outputs.file_name("PAGE"))
    if run.names("TIME_FIELD") and not run.text("TIME").strip():
        raise InputError("With a TIME_FIELD, set TIME to the period to map, such as 2020.")
    run.optional_source("MASK")  # One that cannot be opened stops the run before the fit.
    whole = run.task

    run.task = whole.part(0, 0.55)
    layer, targets, fit = fit_samples(run)
    if fit.model.classes and (run.given("THRESHOLD") or run.given("QUANTILES")):
        raise InputError(
            f"Field '{fit.model.variable}' holds classes, which have no THRESHOLD or QUANTILES; "
            "leave those empty, or choose a field of numbers."
        )
    model = at_time(run, fit.model, by_field=False)
    describe_outputs(run, model)
    model = with_requests(run, model)

    run.task = whole.part(0.55, 0.75)
    plan = plan_grid(run, model, of_samples=True)
    mapped = cast(Mapped, write_prediction(run, model, plan, kept=True))
    contours = Contours.of(mapped)
    write_contours(run, mapped, contours)
    sites = all_sites(fit.model, plan.grid, plan.crs, run.context.transformContext())
    write_page(run, mapped, contours, sites)

    run.task = whole.part(0.85, 1)
    results = write_results(
        run, layer, targets, fit, _for_report(mapped, sites, cast(SpatialModel, model).when)
    )
    return {name: results[name] for name in ("CV_R2", "CV_RMSE")}


def _for_report(mapped: Mapped, sites: np.ndarray, when: str) -> ReportMap:
    grid = mapped.plan.grid
    step = max(grid.columns, grid.rows) // _CELLS_IN_THE_REPORT + 1
    columns, rows = max(grid.columns // step, 1), max(grid.rows // step, 1)
    width, height = grid.width * grid.columns / columns, grid.height * grid.rows / rows
    coarse = replace(grid, width=width, height=height, columns=columns, rows=rows)
    raster = open_dataset(mapped.path, gdal.OF_RASTER)
    values = raster.GetRasterBand(1).ReadAsArray(buf_xsize=columns, buf_ysize=rows)
    unreliable = np.zeros(values.shape, dtype=bool)
    if mapped.unreliable:
        unreliable = Mask("", mapped.unreliable).covers(coarse).reshape(values.shape)
    return ReportMap(
        values=np.where(values == NO_DATA, np.nan, values),
        unreliable=unreliable,
        extent=grid.box,
        samples=sites,
        degrees=in_degrees(mapped.plan.crs),
        threshold=mapped.shown.threshold,
        share_over=None if mapped.shown.threshold is None else _mean_chance(raster, columns, rows),
        reason=mapped.reason,
        when=when,
    )


def _mean_chance(raster: Any, columns: int, rows: int) -> float:
    """Counting the cells predicted above a limit would miss much, since kriging smooths."""
    chances = raster.GetRasterBand(raster.RasterCount).ReadAsArray(
        buf_xsize=columns, buf_ysize=rows
    )
    known = chances[chances != NO_DATA]
    return float(known.sum() / max(len(known), 1))
