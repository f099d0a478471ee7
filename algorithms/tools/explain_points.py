"""The ``explainpoints`` algorithm."""

from __future__ import annotations

from typing import Any

from .. import compat
from ..framework import Algorithm, Declare, Run

_BACKGROUND_ROWS = 20_000


class ExplainPoints(Algorithm):
    NAME = "explainpoints"
    TITLE = "Explain predictions"
    GROUP = "study"
    TAGS = (
        "shap",
        "shapley",
        "contributions",
        "explain",
        "machine learning",
        "drivers",
        "xgboost",
        "lightgbm",
        "random forest",
        "feature importance",
        "susceptibility",
    )
    HELP = (
        "Splits each prediction into a base value and what each input field or raster (feature) "
        "adds or takes away.",
        "The base and the contributions add up to the prediction, pred. For classes, pred is the "
        "log-odds. The map shows each row's largest contribution, and whether it raises or "
        "lowers the prediction. The contributions are Shapley (SHAP) values: exact for trees and "
        "linear models, and estimated for other models.",
        "For a kriging or mixtures model, 'location' is what nearby samples add to the effect of "
        "the covariates.",
        "Contributions show what the model uses, not what causes the outcome.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A Mixatlas model, XGBoost JSON, LightGBM text or ONNX.")
        help_ = "Points, polygons or a table, with the fields that the model uses."
        add.source("INPUT", "Places to explain", help_, [compat.TABLES])
        add.covariate_rasters()
        add.training()
        add.integer(
            "COMPONENT", "Mixture", "For a mixtures model: the mixture to explain.", 1, least=1
        )
        help_ = (
            "A group gets one contribution for all of its fields. Write groups like "
            "people=pop_5km,pop_10km;terrain=elev_m,relief_m."
        )
        add.advanced.text("GROUPS", "Groups of features (input fields)", help_)
        more = add.advanced
        more.time()
        more.feature_order()
        more.check_field()
        more.read_as()
        more.coordinates()
        more.value_rules()
        help_ = (
            "The input with pred, base and a field for each contribution, such as c_elev. The "
            "field top names the largest."
        )
        add.sink("OUTPUT", "Contributions", help_, compat.ANY_GEOMETRY)

    def execute(self, run: Run) -> dict[str, Any]:
        import numpy as np

        from ...core.explain.contributions.explainer import Explainer
        from ...core.explain.groups import parse_groups
        from ..steps.model_files import checked_model, open_model
        from ..steps.prediction import (
            check_targets,
            feature_reader,
            open_targets,
            write_predictions,
        )
        from ..steps.training_layer import with_training_layer
        from ..styles.layers import contribution_style

        model, task = open_model(run), run.task.worker()
        source = open_targets(run, model)
        model = with_training_layer(run, checked_model(run, model, source))
        check_targets(run, source, model.features, model.space, model.monitors)

        def background() -> np.ndarray:
            reader, rng = feature_reader(run, source, model.features), np.random.default_rng(0)
            share, found = _BACKGROUND_ROWS / max(source.count, 1), []
            for chunk in source.chunks(reader.fields, task, locate=reader.needs_locations):
                found.append(reader.read(chunk)[rng.random(len(chunk)) < share])
            return np.vstack([np.empty((0, len(model.features))), *found])

        with source.blame():
            explainer: Any = Explainer(model, background, parse_groups(run.text("GROUPS")), task)
        run.feedback.pushInfo(explainer.summary)
        if run.outputs.wanted("OUTPUT"):
            write_predictions(run, "OUTPUT", explainer, source, run.task, contribution_style)
        return {}
