"""The ``buffercovariates`` algorithm."""

from __future__ import annotations

from typing import Any

from ....core.runtime.errors import InputError
from ... import compat
from ...framework import Algorithm, Declare, Run


class BufferCovariates(Algorithm):
    NAME = "buffercovariates"
    TITLE = "Covariates in buffers"
    GROUP = "prepare"
    TAGS = (
        "land use regression",
        "lur",
        "zonal",
        "road length",
        "distance",
        "focal",
        "radius",
        "buffer",
        "zonal statistics",
        "proximity",
        "land cover",
        "traffic",
        "predictors",
        "air quality",
    )
    HELP = (
        "Measures rasters, lines, polygons and points in circles around each place.",
        "Each layer gets a field per radius: roads_500 is the length of road within 500 m, and "
        "elev_5k the mean elevation within 5 km. Each vector layer also gets the distance to its "
        "nearest feature, such as roads_d. min_d is the shortest of those distances. Radii and "
        "results are in metres, whatever the CRS.",
        "Run it twice with the same layers and radii: on your samples, and on the addresses or "
        "grid cells to predict at. The fields get the same names, so a model fitted to the "
        "samples can predict at the others.",
    )

    def declare(self, add: Declare) -> None:
        help_ = (
            "Points, a table with coordinates, or polygons, which are measured at a point inside."
        )
        add.source("INPUT", "Places", help_, [compat.TABLES])
        add.text("RADII", "Radii in metres", "Separated by semicolons.", "100;500;1000;5000")
        help_ = (
            "Gives the mean of the cells whose centres are in the circle. A raster of classes "
            "gives each class's share."
        )
        add.layers("RASTERS", "Rasters", help_, compat.RASTERS)
        add.layers(
            "LINES", "Line layers", "Gives the length of the lines in the circle.", compat.LINES
        )
        add.layers(
            "POLYGONS",
            "Polygon layers",
            "Gives the share of the circle that the polygons cover.",
            compat.POLYGONS,
        )
        help_ = "Gives the number of points in the circle. Tables with coordinates will do."
        add.layers("POINTS", "Point layers", help_, compat.TABLES)
        more = add.advanced
        more.categorical_rasters()
        help_ = (
            "Adds up this field, such as emissions, instead of counting the points. It applies "
            "to each point layer that has it."
        )
        more.text("SUM_FIELD", "Field of points to sum", help_)
        help_ = "In metres. If the nearest feature is further away, the distance is set to this."
        more.number("MAX_DISTANCE", "Longest distance", help_, 10_000)
        more.coordinates()
        more.value_rules()
        help_ = "The input with the new fields."
        add.sink("OUTPUT", "Places with covariates", help_, compat.ANY_GEOMETRY)

    def execute(self, run: Run) -> dict[str, Any]:
        import numpy as np

        from .centres import Centres
        from .measuring import measure_all, open_inputs, write_covariates

        source, sources = open_inputs(run)
        rows = source.read([], run.task.part(0, 0.05))
        source.check_units(rows.xy)
        source.check_slips(rows.xy)
        source.check_copyable(run.task.worker())
        placed = ~np.isnan(rows.xy).any(axis=1)
        if not placed.any():
            raise InputError(f"Layer '{source.name}' has no locations; at least one is needed.")
        fields = measure_all(
            run, sources, Centres(source, rows.xy[placed]), run.task.part(0.05, 0.9)
        )
        write_covariates(run, source, rows.ids, placed, fields)
        return {}
