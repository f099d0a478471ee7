"""The parameters that say where in an area its people are."""

from __future__ import annotations

from qgis.core import QgsProcessingParameterRasterLayer

from .. import compat
from ..framework import Declare


def declare_places(add: Declare) -> None:
    help_ = (
        "Such as homes or census tracts: points, polygons or a table with coordinates. They need "
        "the model's covariates, as fields or from rasters."
    )
    add.source("PLACES", "Places within the areas", help_, [compat.TABLES], optional=True)
    help_ = "Such as each place's population. If empty, all places count alike."
    add.field("WEIGHT_FIELD", "Weight of a place", help_, of="PLACES", optional=True)


def declare_weight_raster(add: Declare) -> None:
    help_ = (
        "Instead of places: a raster with a count in each cell, such as its population. No data "
        "counts as 0."
    )
    kind = QgsProcessingParameterRasterLayer
    add.parameter(kind, "WEIGHT_RASTER", "Raster of weights", help_, optional=True)
