"""The ``makemap`` algorithm."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameterRasterDestination

from ... import compat
from ...framework import Algorithm, Declare, Run
from ...steps.pages.parameters import declare_page, declare_words
from ..kriging.algorithm import Kriging
from ..predict_raster import PredictRaster

_OF_THE_FIT = (
    *("X_FIELD", "Y_FIELD", "KIND", "LOWER", "UPPER", "TRANSFORM", "COVARIANCE"),
    *("CATEGORICAL_RASTERS", "NUMERIC_RASTERS", "SECONDARY", "SECONDARY_LAYER"),
    *("INSTRUMENT_FIELD", "REFERENCE", "ERROR_FIELD", "POOL_FIELDS"),
    *("MISSING_CODES", "VALUE_CODES", "NONDETECTS", "DETECTION_LIMIT", "LIMIT_FIELD"),
    *("NEGATIVES", "ENCODING", "FOLDS", "VALIDATION", "GROUP_FIELD", "SEED"),
    *("TIME_FIELD", "DATE_ORDER"),
)


class MakeMap(Algorithm):
    NAME = "makemap"
    TITLE = "Make a map from samples"
    GROUP = "start"
    TAGS = (
        *("interpolate", "interpolation", "kriging", "contours", "isolines", "heat map", "surface"),
        *("soil", "contamination", "contaminated land", "groundwater", "air quality", "pollution"),
        *("exceedance", "limit", "threshold", "pdf", "print"),
    )
    STACK = ("CONTOURS", "UNRELIABLE")
    PERSONAL = ()  # Its INPUT holds samples.
    LENDERS = (Kriging, PredictRaster)
    HELP = (
        "Turns samples into a map with contours, a report and a printed page, in one step.",
        "Choose the samples and the field to map. The rest is optional: a boundary to map within, "
        "a limit to mark, and the units for the legend.",
        "The values between the samples are found by kriging. The map is tested on samples that "
        "were left out, and the first lines of the report say how good it is. Parts that should "
        "not be trusted are hatched.",
        "To map many fields of one table, use 'Run as Batch Process'.",
    )

    def declare(self, add: Declare) -> None:
        add.borrow("INPUT", "FIELD", "UNITS")
        help_ = "Polygons to map within. If empty, the map covers the area of the samples."
        add.source("MASK", "Boundary", help_, [compat.POLYGONS], optional=True)
        help_ = (
            "Such as a limit in the law. The map changes colour there, and the raster gains "
            "p_over, the chance of a value above it."
        )
        add.number("THRESHOLD", "Limit", help_, signed=True)
        add.borrow("CRS", "COVARIATE_RASTERS")
        more = add.advanced
        declare_words(more)
        more.borrow("PIXEL_SIZE", "EXTENT", "QUANTILES", "ERRORS", *_OF_THE_FIT, "TIME")

        help_ = "The prediction, its standard error, and with a limit p_over, each in a band."
        kind = QgsProcessingParameterRasterDestination
        add.parameter(kind, "OUTPUT", "Map", help_, optional=True, createByDefault=True)
        add.borrow("UNRELIABLE")
        help_ = "Labelled lines where the map changes colour, with their value in level."
        add.sink("CONTOURS", "Contours", help_, compat.LINES)
        declare_page(add, "PAGE")
        add.report("How good the map is, where it is not, and how it was made.")
        add.model_file()
        add.result("CV_R2", "Cross-validated R²")
        add.result("CV_RMSE", "Cross-validated RMSE")

    def execute(self, run: Run) -> dict[str, Any]:
        from .steps import make_map

        return make_map(run)
