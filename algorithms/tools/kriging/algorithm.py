"""The ``kriging`` algorithm."""

from __future__ import annotations

from typing import Any

from ....core.geostat.transforms import single_transforms
from ...framework import Algorithm, Declare, Run
from ...steps import fit_parameters as shared


class Kriging(Algorithm):
    NAME = "kriging"
    TITLE = "Fit kriging of one variable"
    GROUP = "fit"
    TAGS = ("universal", "ordinary", "interpolation", "variogram", "geostatistics", "regression")
    HELP = (
        "Fits and cross-validates universal kriging of one variable.",
        "The variable is a trend in the covariates plus a spatially correlated residual; without "
        "covariates this is ordinary kriging. Nugget, sill and range are estimated by maximum "
        "likelihood, so there is no variogram to fit by hand.",
        "Predictions come back in the variable's own units, with the standard error of a new "
        "measurement. Save the model to predict at addresses or on a grid.",
    )

    def declare(self, add: Declare) -> None:
        shared.declare_monitors(add)
        add.field("FIELD", "Variable", "The measurement to interpolate.")
        shared.declare_covariates(add)
        help_ = "'sqrt' or 'log' suits a skewed variable, such as a concentration."
        add.choice("TRANSFORM", "Transform", help_, single_transforms())
        shared.declare_targets(add)
        more = add.advanced
        more.number("NUGGET", "Nugget", "On the transformed scale. Estimated if empty.")
        more.number("SILL", "Partial sill", "The sill less the nugget. Estimated if empty.")
        help_ = (
            "The r of exp(-d/r), or where the spherical model levels off. In the CRS's units, or "
            "in metres if the CRS is geographic or Web Mercator. Estimated if empty."
        )
        more.number("RANGE", "Range", help_)
        help_ = "For each prediction, at most 300. If empty: all, or 60 past 2,500 monitors."
        more.integer("NEIGHBORS", "Nearest monitors to use", help_)
        shared.declare_spatial_options(more)
        shared.declare_by_field(more)
        shared.declare_fit_outputs(
            add,
            "The monitors with the held-out prediction (pred_cv), its standard error (pred_cv_se), "
            "measured less predicted (pred_res) and the fold.",
        )
        add.result("CV_RMSE", "Cross-validated RMSE")
        add.result("NUGGET", "Nugget")
        add.result("SILL", "Partial sill")
        add.result("RANGE", "Range")
        add.result("LOGLIK", "Log-likelihood")

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.models.kriging.estimator import KrigingSettings
        from ....core.models.kriging.fit import fit_kriging
        from ....core.models.protocol import Output
        from ...steps import spatial_fit
        from .report import kriging_report, verdict

        settings = KrigingSettings(
            **shared.spatial_settings(run),
            transform=run.choice("TRANSFORM"),
            nugget=run.optional_number("NUGGET"),
            sill=run.optional_number("SILL"),
            range=run.optional_number("RANGE"),
            neighbors=run.optional_integer("NEIGHBORS"),
        )
        layer = spatial_fit.read_monitors(run, "FIELD")
        targets = spatial_fit.read_targets(run, layer.monitors)
        with layer.source.blame():
            fit = fit_kriging(layer.monitors, settings, run.task.part(0.02, 0.85), targets.sample)
        run.conclude(fit.notes, verdict(fit))

        columns = [
            (Output("pred_cv", "Held-out prediction", "value"), fit.predicted),
            (Output("pred_res", "Measured less predicted", "score"), fit.observed - fit.predicted),
            (Output("pred_cv_se", "Held-out standard error", "error"), fit.errors),
        ]
        spatial_fit.write_monitors(run, layer, fit.study, columns, ("pred_res", "pred_cv"))
        spatial_fit.write_fit(
            run,
            fit.model,
            [fit.accuracy],
            fit.parts,
            targets,
            lambda: kriging_report(fit, layer.source.name, run.notes),
        )
        kernel, accuracy = fit.model.kernel, fit.accuracy
        results = {"NUGGET": kernel.nugget, "SILL": kernel.sill, "RANGE": kernel.range}
        results.update(CV_R2=accuracy.r2, CV_RMSE=accuracy.mse**0.5, LOGLIK=fit.log_likelihood)
        return results
