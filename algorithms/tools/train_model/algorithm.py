"""The ``trainmodel`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run
from ...steps.fit_parameters import declare_units


class TrainModel(Algorithm):
    NAME = "trainmodel"
    TITLE = "Train a model"
    GROUP = "fit"
    TAGS = (
        "machine learning",
        "gradient boosting",
        "regression",
        "classification",
        "logistic",
        "random forest",
        "land cover",
        "species distribution",
        "susceptibility",
        "digital soil mapping",
        "land use regression",
    )
    HELP = (
        "Trains boosted trees or a linear model on labelled samples, and tests it on samples "
        "that it has not seen.",
        "A target of words or of two values is taken as classes; list any other target in the "
        "fields that hold classes to have it taken so. The score is AUC for two classes, log loss "
        "for more, and RMSE for numbers.",
        "With rasters, a training polygon gives all of its pixels. If you have only places where "
        "something is present, ask for background points.",
        "Numbers are predicted with 95% intervals. A place whose fields and rasters are unlike "
        "those of the samples is marked as not reliable.",
        "The model learns from every sample. It also keeps the model of each fold, so 'Map "
        "regional importance' can explain it on these same samples without flattering it.",
    )

    def declare(self, add: Declare) -> None:
        add.source("INPUT", "Samples", "Points, polygons or a table.", [compat.TABLES])
        help_ = "What the model should predict. Presences with background points need none."
        add.field("TARGET", "Target", help_, optional=True)
        declare_units(add, "the target")
        help_ = "The fields that it may predict from, beside any rasters."
        add.field("FEATURES", "Fields to predict from (features)", help_, many=True, optional=True)
        add.covariate_rasters()
        add.categorical("Fields that hold classes")
        help_ = (
            "For samples that are all presences: so many random cells of the rasters to set them "
            "against. 10,000 is usual."
        )
        add.integer("BACKGROUND", "Background points", help_)
        help_ = (
            "Of two classes, the share of all places that are positive, such as 0.02. By default "
            "the probabilities assume that of the samples."
        )
        add.number("PREVALENCE", "True share of the positive class", help_)
        help_ = (
            "'boosting' finds curves and interactions, and predicts through missing values. "
            "'linear' is least squares or logistic regression."
        )
        more = add.advanced
        more.choice("LEARNER", "Kind of model", help_, ("boosting", "linear"))
        help_ = "A further test, of whole clusters that the model never learns from."
        more.number("HOLDOUT", "Share held out", help_, 0)
        help_ = (
            "'auto' holds out samples as far from the rest as places in their area are. 'random' "
            "tests next to a sample. 'spatial' holds out large parts of the map."
        )
        more.choice("VALIDATION", "How to hold out", help_, ("random", "spatial", "auto"))
        more.integer(
            "FOLDS", "Folds", "Each is scored by a model of the others. At most 20.", 5, least=2
        )
        more.field(
            "FOLD_FIELD", "Field of folds", "Your own folds, instead of made ones.", optional=True
        )
        more.group_field()
        more.polygon_samples()
        more.categorical_rasters()
        more.positive_class()
        more.seed()
        more.coordinates()
        more.value_rules()
        add.model_file()
        help_ = (
            "Each sample with its fold, and the prediction of a model that never saw it. With a "
            "share held out, only those samples."
        )
        add.sink("HELD_OUT", "Held-out samples", help_, compat.ANY_GEOMETRY, default=False)
        add.report("How well the model predicts the held-out samples.")
        add.result("SCORE", "Score on the held-out samples")

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.models.learners.learning import Learner
        from ....core.models.learners.training import train_model
        from ...steps.captions import describe_outputs
        from ...steps.class_colours import with_class_colours
        from ...steps.model_files import write_model
        from ...steps.samples import has_background
        from .held_out import write_held_out
        from .inputs import read_training
        from .report import methods, opening, training_report

        source, rows, samples = read_training(run)
        learner = Learner(
            kind=run.choice("LEARNER"),
            seed=run.integer("SEED"),
            prevalence=run.optional_number("PREVALENCE"),
            background=has_background(run),
            units=run.text("UNITS"),
        )
        with source.blame():
            trained = train_model(
                samples,
                learner,
                holdout=run.number("HOLDOUT"),
                validation=run.choice("VALIDATION"),
                folds=run.integer("FOLDS"),
                task=run.task.part(0.1, 0.8),
            )
        trained = with_class_colours(run, trained, trained.model.target)
        run.conclude(trained.notes, opening(trained))
        describe_outputs(run, trained.model)

        if run.outputs.wanted("HELD_OUT"):
            write_held_out(run, trained, source, rows, run.task.part(0.8, 0.9))
        report_task = run.task.part(0.9, 1)
        run.report(
            lambda: training_report(trained, source.name, run.notes, report_task),
            lambda: methods(trained),
        )
        write_model(run, trained.model)
        return {"SCORE": trained.score}
