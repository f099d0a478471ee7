"""The parameters that say where a grid is, and the outputs that are made on it."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingParameterCrs,
    QgsProcessingParameterExtent,
    QgsProcessingParameterRasterDestination,
)

from ... import compat
from ...framework import Declare


def declare_grid(add: Declare) -> None:
    """Add COVARIATE_RASTERS, EXTENT, PIXEL_SIZE and MASK."""
    add.covariate_rasters()
    help_ = "By default that of the first raster, or else of the mask or the samples."
    add.parameter(QgsProcessingParameterExtent, "EXTENT", "Extent", help_, optional=True)
    help_ = (
        "In the grid's units. By default the first raster's, or one that gives up to 1,000 "
        "cells across."
    )
    add.number("PIXEL_SIZE", "Pixel size", help_)
    help_ = "Only cells whose centre is in one of these polygons are predicted."
    add.source("MASK", "Mask", help_, [compat.POLYGONS], optional=True)


def declare_grid_crs(add: Declare) -> None:
    """Add CRS."""
    help_ = "By default that of the first raster, or else of the samples."
    add.parameter(QgsProcessingParameterCrs, "CRS", "CRS of the grid", help_, optional=True)


def declare_grid_outputs(add: Declare, label: str, help_: str) -> None:
    """Add the raster OUTPUT, and UNRELIABLE."""
    kind = QgsProcessingParameterRasterDestination
    add.parameter(kind, "OUTPUT", label, help_, optional=True, createByDefault=True)
    help_ = "Hatched polygons over the cells that should not be trusted, with the reason."
    add.sink("UNRELIABLE", "Unreliable areas", help_, compat.POLYGONS)
