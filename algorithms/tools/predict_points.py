"""The ``predictpoints`` algorithm."""

from __future__ import annotations

from typing import Any

from .. import compat
from ..framework import Algorithm, Declare, Run


class PredictPoints(Algorithm):
    NAME = "predictpoints"
    TITLE = "Predict at points"
    GROUP = "predict"
    TAGS = ("addresses", "cohort", "exposure", "interpolate", "apply model", "polygons")
    HELP = (
        "Applies a model at addresses, or at a point inside each polygon.",
        "For the mean over a polygon, plain or weighted by people, use 'Mean over areas'.",
        "The model's covariates are matched to the layer's fields by name, in any order or letter "
        "case. The layer may be in any CRS, and of any size.",
        "Every row is kept. One whose covariate is missing, new or out of range, or that is far "
        "from every monitor, gets reliable = 0 and a reason, and is drawn hollow or hatched.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A Mixatlas model, XGBoost JSON, LightGBM text or ONNX.")
        help_ = "Points, polygons or a table with coordinates, and the model's covariates."
        add.source("INPUT", "Places to predict at", help_, [compat.TABLES])
        add.covariate_rasters()
        add.training()
        add.time()
        add.pollutants()
        add.distribution()
        add.advanced.feature_order()
        add.advanced.check_field()
        add.advanced.read_as()
        add.advanced.coordinates()
        add.advanced.value_rules()
        help_ = (
            "The input with pc1, pc1_se and so on for mixtures, or pred, pred_se, pred_lo and "
            "pred_hi for one variable; then any quantiles, p_over, reliable and reason. A learned "
            "model adds dissimilarity."
        )
        add.sink("OUTPUT", "Predictions", help_, compat.ANY_GEOMETRY)

    def execute(self, run: Run) -> dict[str, Any]:
        from ..steps.model_files import checked_model, open_model, with_requests
        from ..steps.prediction import check_targets, open_targets, write_predictions
        from ..steps.training_layer import with_training_layer

        model = open_model(run)
        source = open_targets(run, model)
        model = with_requests(run, with_training_layer(run, checked_model(run, model, source)))
        check_targets(run, source, model.features, model.space, model.monitors)
        if source.geometry_type == compat.POLYGON_GEOMETRY and model.space is not None:
            run.feedback.pushWarning(
                "Each polygon is predicted at one point inside it. For its mean, with the error of "
                "that mean, use 'Mean over areas' (mixatlas:areameans)."
            )
        if run.outputs.wanted("OUTPUT"):
            write_predictions(run, "OUTPUT", model, source, run.task)
        return {}
