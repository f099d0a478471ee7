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
        "zonal statistics",
        "threshold",
        "limit",
        "census",
        "population",
        "soil",
        "contamination",
        "air quality",
        "groundwater",
        "average",
    )
    HELP = (
        "Predicts the mean over each polygon, plain or weighted by people, with its error.",
        "Give places, such as census tracts with their population, and the mean is over those. "
        "Otherwise it is over the cells of your rasters. A model without covariates needs "
        "neither: points are spread evenly through each polygon. The standard error allows for "
        "nearby places having similar errors.",
        "A threshold adds three results. area_over is how much land is above it. share_over is "
        "the share of the people, or other weight, above it: multiply it by the field 'weight' "
        "for their number. Both have a 95% interval. p_over is the chance that the area's mean "
        "is above the threshold.",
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
            "Each area with its mean, in the same fields as 'Predict at points' writes. It also "
            "has share_over and area_over with their intervals, the total weight, and doubtful: "
            "the share of that weight without a reliable prediction."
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
