"""The ``kriging`` algorithm."""

from __future__ import annotations

from typing import Any

from ....core.geostat.transforms import kriging_transform_choices
from ...framework import Algorithm, Declare, Run
from ...steps import fit_parameters as shared


class Kriging(Algorithm):
    NAME = "kriging"
    TITLE = "Fit kriging of one variable"
    GROUP = "fit"
    TAGS = ("universal", "ordinary", "interpolation", "variogram", "geostatistics", "regression")
    PERSONAL = ("TARGETS",)  # Its INPUT holds monitors.
    HELP = (
        "Fits and cross-validates kriging of one variable, with nothing to set.",
        "The variable is a trend in the covariates plus a spatially correlated residual. The "
        "transform, the scales and direction of the correlation, the trend's shape and the size of "
        "the errors in each part of the map are all learnt, and the report says what was found.",
        "For plain universal kriging, as in gstat, name a covariance model and a transform.",
        "Predictions come back in the variable's own units, with the standard error of a new "
        "measurement. Save the model to predict at addresses or on a grid.",
    )

    def declare(self, add: Declare) -> None:
        shared.declare_monitors(add)
        add.field("FIELD", "Variable", "The measurement to interpolate.")
        shared.declare_covariates(add)
        shared.declare_targets(add)
        more = add.advanced
        help_ = (
            "Each row's own standard error, in the variable's units, such as a laboratory or a "
            "sensor states. The less precise a value, the less it counts. An empty cell is 0."
        )
        more.field("ERROR_FIELD", "Field of standard errors", help_, optional=True)
        help_ = (
            "'auto' takes the likeliest. With a nugget, sill or range it is 'none', unless the "
            "nugget and sill clearly belong to the square root or the logarithm."
        )
        more.choice("TRANSFORM", "Transform", help_, kriging_transform_choices())
        help_ = (
            "Estimated if empty. This, or a sill or range, asks for plain kriging. On the "
            "transformed scale."
        )
        more.number("NUGGET", "Nugget", help_)
        more.number("SILL", "Partial sill", "The sill less the nugget. Estimated if empty.")
        help_ = (
            "The r of exp(-d/r), or where the spherical model levels off. In the CRS's units, or "
            "in metres if the CRS is geographic or Web Mercator. Estimated if empty."
        )
        more.number("RANGE", "Range", help_)
        help_ = "In degrees clockwise from north. If empty, only the automatic model has one."
        more.number("ANGLE", "Direction of the longest range", help_, signed=True)
        help_ = "Above 0 and at most 1. The range is then the longest, as in gstat."
        more.number("RATIO", "Shortest range over the longest", help_)
        help_ = "For each prediction, at most 300. If empty: all, or patches past 2,500 monitors."
        more.integer("NEIGHBORS", "Nearest monitors to use", help_)
        shared.declare_spatial_options(more, covariance="auto")
        shared.declare_by_field(more)
        shared.declare_fit_outputs(
            add,
            "The monitors with the held-out prediction (pred_cv), its standard error (pred_cv_se), "
            "measured less predicted (pred_res) and the fold.",
        )
        add.result("CV_RMSE", "Cross-validated RMSE")
        add.result("TRANSFORM", "The transform, on whose scale the next four are", text=True)
        add.result("NUGGET", "Nugget")
        add.result("SILL", "Partial sill")
        add.result("RANGE", "Range")
        add.result("LOGLIK", "Log-likelihood")

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.models.kriging.fit import fit_kriging
        from ....core.models.kriging.settings import KrigingSettings
        from ....core.models.protocol import Output
        from ...steps import spatial_fit
        from ...steps.captions import describe_outputs
        from .methods import methods
        from .report import kriging_report, verdict
        from .wording import choices

        settings = KrigingSettings(
            **shared.spatial_settings(run),
            transform=run.choice("TRANSFORM"),
            nugget=run.optional_number("NUGGET"),
            sill=run.optional_number("SILL"),
            range=run.optional_number("RANGE"),
            angle=run.optional_number("ANGLE"),
            ratio=run.optional_number("RATIO"),
            neighbors=run.optional_integer("NEIGHBORS"),
        )
        layer = spatial_fit.read_monitors(run, "FIELD", settings)
        targets = spatial_fit.read_targets(run, layer.monitors)
        with layer.source.blame():
            fit = fit_kriging(layer.monitors, settings, run.task.part(0.02, 0.85), targets.sample)
        run.conclude(fit.notes, verdict(fit))
        describe_outputs(run, fit.model)
        run.feedback.pushInfo(" ".join(choices(fit)))

        columns = [
            (Output("pred_cv", "Held-out prediction", "value"), fit.predicted),
            (Output("pred_res", "Measured less predicted", "score"), fit.observed - fit.predicted),
            (Output("pred_cv_se", "Held-out standard error", "error"), fit.errors),
        ]
        spatial_fit.write_monitors(
            run, layer, fit.study, fit.model, columns, ("pred_res", "pred_cv")
        )
        spatial_fit.write_fit(
            run,
            fit.model,
            [fit.accuracy],
            fit.parts,
            targets,
            lambda: kriging_report(fit, layer.source.name, run.notes),
            lambda: methods(fit),
        )
        summary = fit.model.summary
        return {
            "CV_R2": fit.accuracy.r2,
            "CV_RMSE": fit.accuracy.mse**0.5,
            "TRANSFORM": fit.model.transform.name,
            "NUGGET": summary.nugget,
            "SILL": summary.sill,
            "RANGE": summary.range,
            "LOGLIK": fit.log_likelihood,
        }
