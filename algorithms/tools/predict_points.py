"""The ``predictpoints`` algorithm."""

from __future__ import annotations

from typing import Any

from .. import compat
from ..framework import Algorithm, Declare, Run


class PredictPoints(Algorithm):
    NAME = "predictpoints"
    TITLE = "Predict at points"
    GROUP = "predict"
    TAGS = (
        "addresses",
        "cohort",
        "exposure",
        "interpolate",
        "apply model",
        "polygons",
        "threshold",
        "limit",
        "exceedance",
        "probability",
        "soil",
        "contamination",
        "groundwater",
        "air quality",
        "census",
    )
    HELP = (
        "Predicts a model's values at points, such as addresses, or at a point inside each "
        "polygon.",
        "For the mean over a polygon, plain or weighted by people, use 'Mean over areas'.",
        "The model's covariates are matched to the layer's fields by name, in any order or letter "
        "case. The layer may be in any CRS, and of any size.",
        "Every row is kept. A doubtful one gets reliable = 0 and a reason, and is drawn hollow "
        "or hatched. That happens if it is far from every sample, or if a covariate is missing, "
        "out of range or of a new class.",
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
            "The input with the prediction (pred), its standard error (pred_se) and its 95% "
            "interval (pred_lo, pred_hi). Mixtures have pc1, pc1_se and so on instead. Then come "
            "any quantiles, p_over, reliable and reason. A machine-learning model adds "
            "dissimilarity, which is over 1 where a place is unlike the training samples."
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
