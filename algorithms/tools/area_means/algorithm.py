"""The ``areameans`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run
from ...steps.area_parameters import declare_places, declare_weight_raster


class AreaMeans(Algorithm):
    NAME = "areameans"
    TITLE = "Mean over areas"
    GROUP = "predict"
    TAGS = (
        "block kriging",
        "county",
        "population-weighted",
        "exposure",
        "zonal",
        "polygons",
        "exceedance",
        "area over a limit",
    )
    HELP = (
        "Predicts the mean over each polygon, plain or weighted by people, with its error.",
        "The mean is over the places that you give, such as census tracts with their population. "
        "Or it is over the cells of rasters, or, for a model without covariates, over points "
        "spread evenly through the polygon. Its standard error allows for how the errors at those "
        "places go together.",
        "With a threshold, area_over is how much land is above it, and share_over the share of "
        "the weight that is. Both have a 95% interval. Multiply the share by weight for a number "
        "of people. p_over is the chance that the area's mean is above it.",
        "An area is hatched where over a quarter of its weight has no reliable prediction.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A kriging or mixtures model.")
        add.source("INPUT", "Areas", "Polygons. They may overlap.", [compat.POLYGONS])
        declare_places(add)
        add.covariate_rasters()
        declare_weight_raster(add)
        add.time()
        add.pollutants()
        add.distribution(errors=False)
        add.advanced.coordinates(of="PLACES")
        add.advanced.seed()
        add.advanced.value_rules()
        help_ = (
            "The areas with the fields of 'Predict at points', now about the mean; then "
            "share_over and area_over with their intervals, weight, and doubtful, the share of "
            "the weight that is not reliable."
        )
        add.sink("OUTPUT", "Area means", help_, compat.POLYGONS)

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.models.averaging import averaging
        from ...steps.area_places import AreaPlaces
        from ...steps.model_files import open_model, with_requests
        from .layer import write_means

        model = open_model(run)
        means = averaging(model, with_requests(run, model))
        areas = run.inputs.source("INPUT")
        run.outputs.check_rows("OUTPUT", areas.count)
        places = AreaPlaces(run, model, areas)
        if run.outputs.wanted("OUTPUT"):
            write_means(run, means, places)
        return {}
