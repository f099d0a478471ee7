"""The ``predictraster`` algorithm."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingParameterCrs,
    QgsProcessingParameterExtent,
    QgsProcessingParameterRasterDestination,
)

from ... import compat
from ...framework import Algorithm, Declare, Run


class PredictRaster(Algorithm):
    NAME = "predictraster"
    TITLE = "Predict a raster"
    GROUP = "predict"
    TAGS = ("grid", "surface", "interpolate", "geotiff", "kriging", "map", "apply model")
    STACK = ("UNRELIABLE",)
    HELP = (
        "Applies a model at the centre of every cell of a grid.",
        "Each of the model's covariates needs a raster, in any CRS and resolution. The grid is "
        "the first raster's unless you give one; without rasters it covers the monitors. The "
        "output has named bands: predictions first, then standard errors, then any quantiles "
        "and p_over.",
        "Lay the unreliable areas over the raster before you publish it. They hatch the cells "
        "that are far from every monitor, or whose covariates are new or out of range.",
        "Runs over adjoining extents, with one pixel size, mosaic without gaps.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A Mixatlas model, XGBoost JSON, LightGBM text or ONNX.")
        add.covariate_rasters()
        help_ = "By default that of the first raster, or else of the mask or the monitors."
        add.parameter(QgsProcessingParameterExtent, "EXTENT", "Extent", help_, optional=True)
        help_ = (
            "In the grid's units. By default the first raster's, or one that gives up to 1,000 "
            "cells across."
        )
        add.number("PIXEL_SIZE", "Pixel size", help_)
        help_ = "Only cells whose centre is in one of these polygons are predicted."
        add.source("MASK", "Mask", help_, [compat.POLYGONS], optional=True)
        add.time(by_field=False)
        add.distribution()
        more = add.advanced
        help_ = "By default that of the first raster, or else of the monitors."
        more.parameter(QgsProcessingParameterCrs, "CRS", "CRS of the grid", help_, optional=True)
        more.pollutants()
        more.feature_order()
        more.read_as()
        more.value_rules()
        add.parameter(
            QgsProcessingParameterRasterDestination,
            "OUTPUT",
            "Predicted raster",
            "A tiled, compressed GeoTIFF.",
            optional=True,
            createByDefault=True,
        )
        help_ = "Hatched polygons over the cells that should not be trusted, with the reason."
        add.sink("UNRELIABLE", "Unreliable areas", help_, compat.POLYGONS)

    def execute(self, run: Run) -> dict[str, Any]:
        from ...steps.model_files import open_model, with_requests
        from .cells import plan_grid, write_grid

        model = with_requests(run, open_model(run))
        plan = plan_grid(run, model)
        grid = plan.grid
        run.feedback.pushInfo(
            f"The grid has {grid.columns:,} by {grid.rows:,} cells of {grid.width:.10g}, with its "
            f"top left corner at {grid.left:.10g}, {grid.top:.10g}."
        )
        if run.outputs.wanted("OUTPUT") or run.outputs.wanted("UNRELIABLE"):
            write_grid(run, model, plan)
        return {}
