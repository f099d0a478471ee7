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
    TAGS = ("shap", "shapley", "contributions", "explain", "machine learning", "drivers")
    HELP = (
        "Splits each prediction into a base value and what each feature adds or takes away.",
        "The contributions are Shapley values: exact for trees and linear models, and sampled for "
        "the rest. With the base they add up to pred, which for classes is the log-odds. The map "
        "shows each row's largest, and whether it raises or lowers the prediction.",
        "For a kriging or mixtures model, 'location' is what the covariates leave to the monitors "
        "nearby.",
        "Contributions show what the model uses, not what causes the outcome.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A Mixatlas model, XGBoost JSON, LightGBM text or ONNX.")
        help_ = "Points, polygons or a table, and the model's features."
        add.source("INPUT", "Places to explain", help_, [compat.TABLES])
        add.covariate_rasters()
        add.training()
        add.integer("COMPONENT", "Mixture", "Which mixture of a mixtures model.", 1, least=1)
        help_ = (
            "Each gets one contribution, in place of its members, as in "
            "people=pop_5km,pop_10km;terrain=elev_m,relief_m."
        )
        add.advanced.text("GROUPS", "Groups of features", help_)
        more = add.advanced
        more.time()
        more.feature_order()
        more.check_field()
        more.read_as()
        more.coordinates()
        more.value_rules()
        help_ = "The input with pred, base, c_ and the name of each feature, and top."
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
