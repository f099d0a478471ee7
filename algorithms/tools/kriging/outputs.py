"""Write what ``kriging`` has found, and return its results."""

from __future__ import annotations

from functools import partial
from typing import Any

from ....core.models.kriging.classes import ClassFit
from ....core.models.kriging.fit import KrigingFit
from ....core.models.protocol import Output
from ....core.models.spatial import SpatialModel
from ...framework import Run
from ...reports.maps import ReportMap
from ...steps.captions import describe_outputs
from ...steps.report_maps import report_maps
from ...steps.spatial_fit import MonitorLayer, Targets, write_fit, write_monitors
from . import classes
from .methods import methods
from .report import kriging_report, opening
from .tables import write_variogram
from .wording import choices


def write_results(
    run: Run,
    layer: MonitorLayer,
    targets: Targets,
    fit: KrigingFit | ClassFit,
    shown: ReportMap | None = None,
) -> dict[str, Any]:
    """Write the outputs of either kind of fit."""
    if isinstance(fit, ClassFit):
        return write_classes(run, layer, targets, fit, shown)
    return write_numbers(run, layer, targets, fit, shown)


def write_numbers(
    run: Run, layer: MonitorLayer, targets: Targets, fit: KrigingFit, shown: ReportMap | None = None
) -> dict[str, Any]:
    """For a variable that is predicted as one number: its value, or the chance of a yes.

    The report opens with the map that is ``shown``, or else with one of its own.
    """
    model = fit.model
    report = classes.classes_report if model.of_chance else kriging_report
    run.conclude(fit.notes, (classes.opening if model.of_chance else opening)(fit, shown))
    describe_outputs(run, model)
    if not model.of_chance:
        run.feedback.pushInfo(" ".join(choices(fit)))

    in_units = partial(Output, units=model.units)
    columns = [
        (in_units("pred_cv", "Held-out prediction", "value"), fit.predicted),
        (in_units("pred_res", "Measured less predicted", "score"), fit.held_out.scored.errors),
        (in_units("pred_cv_se", "Held-out standard error", "error"), fit.errors),
    ]
    write_monitors(run, layer, fit.study, model, columns, ("pred_res", "pred_cv"), fit.outliers)
    write_variogram(run, None if model.of_chance else model)
    write_fit(
        run,
        model,
        [fit.accuracy],
        fit.parts,
        targets,
        lambda: report(fit, layer.source.name, run.notes, shown or _own_map(run, model)),
        lambda: classes.methods(fit) if model.of_chance else methods(fit),
    )
    return {
        "CV_R2": fit.accuracy.r2,
        "CV_RMSE": fit.accuracy.mse**0.5,
        "TRANSFORM": model.transform.name,
        "NUGGET": model.summary.nugget,
        "SILL": model.summary.sill,
        "RANGE": model.summary.range,
        "LOGLIK": fit.log_likelihood,
    }


def write_classes(
    run: Run, layer: MonitorLayer, targets: Targets, fit: ClassFit, shown: ReportMap | None = None
) -> dict[str, Any]:
    """For three or more classes. Each has a covariance of its own, so the results name none."""
    run.conclude(fit.notes, classes.opening(fit, shown))
    describe_outputs(run, fit.model)
    columns = classes.held_out_columns(fit)
    write_monitors(run, layer, fit.study, fit.model, columns, ("p_cv", "pred_cv"))
    write_variogram(run, None)
    write_fit(
        run,
        fit.model,
        fit.accuracies,
        fit.parts,
        targets,
        lambda: classes.classes_report(
            fit, layer.source.name, run.notes, shown or _own_map(run, fit.model)
        ),
        lambda: classes.methods(fit),
    )
    return {
        "CV_R2": fit.r2,
        "CV_RMSE": fit.brier_score**0.5,
        "TRANSFORM": fit.model.transform.name,
        **dict.fromkeys(("NUGGET", "SILL", "RANGE", "LOGLIK")),
    }


def _own_map(run: Run, model: SpatialModel) -> ReportMap | None:
    return next(iter(report_maps(run, model)), None)
