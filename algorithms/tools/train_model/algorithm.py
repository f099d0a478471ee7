"""The ``trainmodel`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run


class TrainModel(Algorithm):
    NAME = "trainmodel"
    TITLE = "Train a model"
    GROUP = "fit"
    TAGS = ("machine learning", "gradient boosting", "regression", "classification", "logistic")
    HELP = (
        "Trains boosted trees or a linear model on labelled samples, and tests it on others.",
        "A target of words or of two values is taken as classes; list any other target in the "
        "fields that are codes to have it taken so. The score is AUC for two classes, log loss "
        "for more, and RMSE for numbers.",
        "Numbers are predicted with 95% intervals. A place whose features are unlike those of the "
        "samples, alone or in combination, is marked as not reliable.",
        "The model remembers which rows it was trained on, and 'Map regional importance' leaves "
        "them out. Give that algorithm the held-out samples, or let it train its own models so "
        "that every sample counts.",
    )

    def declare(self, add: Declare) -> None:
        add.source("INPUT", "Samples", "Points, polygons or a table.", [compat.TABLES])
        add.field("TARGET", "Target", "What the model should predict.")
        help_ = "The fields that it may predict from, beside any rasters."
        add.field("FEATURES", "Features", help_, many=True, optional=True)
        add.covariate_rasters()
        add.categorical("Fields that are codes")
        help_ = (
            "'boosting' finds curves and interactions, and predicts through missing features. "
            "'linear' is least squares or logistic regression."
        )
        more = add.advanced
        more.choice("LEARNER", "Kind of model", help_, ("boosting", "linear"))
        help_ = "Whole clusters are held out. With 0, every row is trained on, and scored by folds."
        more.number("HOLDOUT", "Share held out", help_, 0.3)
        help_ = (
            "'auto' holds out samples as far from the rest as places in their area are. 'random' "
            "tests next to a sample. 'spatial' holds out large parts of the map."
        )
        more.choice("VALIDATION", "How to hold out", help_, ("random", "spatial", "auto"))
        more.group_field()
        more.categorical_rasters()
        more.positive_class()
        more.seed()
        more.coordinates()
        more.value_rules()
        add.model_file()
        help_ = "The rows that the model never saw, with its predictions."
        add.sink("HELD_OUT", "Held-out samples", help_, compat.ANY_GEOMETRY, default=False)
        add.report("How well the model predicts the held-out samples.")
        add.result("SCORE", "Score on the held-out samples")

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.models.learners.training import train_model
        from ...steps.captions import describe_outputs
        from ...steps.model_files import write_model
        from ...steps.prediction import write_predictions
        from ...steps.samples import (
            check_sample_count,
            read_samples,
            training_fields,
        )
        from .report import methods, training_report, verdict

        bands = run.inputs.bands
        source = run.inputs.points(partner=bands[0].raster.crs if bands else None)
        check_sample_count(source)
        if run.outputs.wanted("HELD_OUT"):
            source.check_copyable(run.task.worker())
        fields = [*training_fields(run, source), *run.fields("GROUP_FIELD", source)]
        rows = source.read(fields, run.task.part(0, 0.1))
        samples = read_samples(run, source, rows)
        with source.blame():
            trained = train_model(
                samples,
                learner=run.choice("LEARNER"),
                holdout=run.number("HOLDOUT"),
                validation=run.choice("VALIDATION"),
                seed=run.integer("SEED"),
                task=run.task.part(0.1, 0.8),
            )
        run.conclude(trained.notes, verdict(trained))
        describe_outputs(run, trained.model)

        if run.outputs.wanted("HELD_OUT"):
            held = source.only(
                {i for i, seen in zip(rows.ids, trained.trained.tolist()) if not seen}
            )
            write_predictions(run, "HELD_OUT", trained.model, held, run.task.part(0.8, 0.9))
        report_task = run.task.part(0.9, 1)
        run.report(
            lambda: training_report(trained, source.name, run.notes, report_task),
            lambda: methods(trained),
        )
        write_model(run, trained.model)
        return {"SCORE": trained.score}
