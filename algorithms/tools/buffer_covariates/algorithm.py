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
    TAGS = ("land use regression", "lur", "zonal", "road length", "distance", "focal", "radius")
    HELP = (
        "Measures rasters, lines, polygons and points in circles around each place.",
        "Each source gets a field per radius, such as roads_500 or elev_5k. Each vector layer "
        "also gets the distance to its nearest feature, such as roads_d, and min_d is the least "
        "of those. Radii and results are in metres, whatever the CRS.",
        "Run it with the same sources and radii on the monitors and on the addresses or grid "
        "cells: the fields get the same names, so a model of one applies to the other.",
    )

    def declare(self, add: Declare) -> None:
        help_ = (
            "Points, a table with coordinates, or polygons, which are measured at a point inside."
        )
        add.source("INPUT", "Places", help_, [compat.TABLES])
        add.text("RADII", "Radii in metres", "Separated by semicolons.", "100;500;1000;5000")
        help_ = "The mean of the cells whose centres are in the circle, or each class's share."
        add.layers("RASTERS", "Rasters", help_, compat.RASTERS)
        add.layers("LINES", "Line layers", "Their length in the circle.", compat.LINES)
        add.layers(
            "POLYGONS", "Polygon layers", "The share of the circle they cover.", compat.POLYGONS
        )
        help_ = "Their count in the circle. Tables with coordinates will do."
        add.layers("POINTS", "Point layers", help_, compat.TABLES)
        more = add.advanced
        more.categorical_rasters()
        help_ = "In point layers that have this field, it is summed instead of counting."
        more.text("SUM_FIELD", "Field of points to sum", help_)
        help_ = "In metres. A feature that is further away counts as being this far."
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
