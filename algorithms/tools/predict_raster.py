"""The ``predictraster`` algorithm."""

from __future__ import annotations

from typing import Any

from ..framework import Algorithm, Declare, Run
from ..steps.grids.parameters import declare_grid, declare_grid_crs, declare_grid_outputs


class PredictRaster(Algorithm):
    NAME = "predictraster"
    TITLE = "Predict a raster"
    GROUP = "predict"
    TAGS = (
        *("grid", "surface", "interpolate", "geotiff", "kriging", "map", "apply model"),
        *("exceedance", "threshold", "limit", "soil", "contamination", "heat map"),
    )
    STACK = ("UNRELIABLE",)
    HELP = (
        "Applies a model at the centre of every cell of a grid.",
        "Each of the model's covariates needs a raster, in any CRS and resolution. The grid is "
        "the first raster's unless you give one; without rasters it covers the samples. The "
        "output has named bands: predictions first, then standard errors, then any quantiles "
        "and p_over. A learned model adds dissimilarity, which is over 1 where it does not apply.",
        "Lay the unreliable areas over the raster before you publish it. They hatch the cells "
        "that are far from every sample, or whose covariates are new or out of range.",
        "Runs over adjoining extents, with one pixel size, mosaic without gaps.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A Mixatlas model, XGBoost JSON, LightGBM text or ONNX.")
        declare_grid(add)
        add.training()
        add.time(by_field=False)
        add.distribution()
        more = add.advanced
        declare_grid_crs(more)
        more.pollutants()
        more.feature_order()
        more.read_as()
        more.value_rules()
        declare_grid_outputs(add, "Predicted raster", "A tiled, compressed GeoTIFF.")

    def execute(self, run: Run) -> dict[str, Any]:
        from ..steps.grids.plan import plan_grid
        from ..steps.grids.writing import write_prediction
        from ..steps.model_files import open_model, with_requests
        from ..steps.training_layer import with_training_layer

        model = with_requests(run, with_training_layer(run, open_model(run)))
        write_prediction(run, model, plan_grid(run, model))
        return {}
