"""The ``comparemethods`` algorithm."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ... import compat
from ...framework import Algorithm, Declare, Run
from ...steps import fit_parameters as shared

if TYPE_CHECKING:
    from ....core.models.mixtures.comparison import Comparison


class CompareMethods(Algorithm):
    NAME = "comparemethods"
    TITLE = "Compare mixture methods"
    GROUP = "study"
    TAGS = (
        "pca",
        "cross-validation",
        "benchmark",
        "sparsity",
        "number of components",
        "principal components",
        "multi-pollutant",
        "air quality",
        "soil",
        "geochemistry",
    )
    PERSONAL = ("TARGETS",)  # Its INPUT holds monitors.
    HELP = (
        "Tries each way of finding pollutant mixtures on your data, and recommends one.",
        "It compares traditional and predictive principal component analysis (PCA), under each "
        "rule for leaving pollutants out of a mixture (the penalty rule). All are tested on the "
        "same held-out samples, and so is kriging each pollutant alone. The report recommends a "
        "setting for 'Fit pollutant mixtures', says which differences could be chance, and plots "
        "what more mixtures would add.",
    )

    def declare(self, add: Declare) -> None:
        shared.declare_monitors(add)
        shared.declare_pollutants(add)
        shared.declare_covariates(add)
        shared.declare_mixture_options(add, compared=True)
        shared.declare_spatial_options(add.advanced)
        help_ = "A row per method and rule, and one for kriging each pollutant alone."
        add.sink("METRICS", "Comparison", help_, compat.TABLES)
        add.report("The recommendation, the table and the plots.")
        add.result("METHOD", "Recommended method", text=True)
        add.result("SPARSITY", "Recommended rule", text=True)

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.models.mixtures.comparison import compare_methods
        from ....core.models.mixtures.settings import MixtureSettings
        from ...steps.spatial_fit import read_monitors
        from .report import comparison_report, methods, opening

        settings = MixtureSettings(**shared.spatial_settings(run), **shared.mixture_settings(run))
        layer = read_monitors(run, "FIELDS", settings)
        with layer.source.blame():
            result = compare_methods(layer.monitors, settings, run.task.part(0.02, 0.97))
        run.conclude(result.notes, opening(result))
        _write_metrics(run, result)
        run.outputs.subject = f"Mixtures in {layer.source.name}"
        run.report(
            lambda: comparison_report(result, layer.source.name, run.notes),
            lambda: methods(result, settings),
        )
        return {"METHOD": result.recommended.method, "SPARSITY": result.recommended.rule}


def _write_metrics(run: Run, result: Comparison) -> None:
    from ...io.outputs.layout import Column

    names = [score.name for score in result.recommended.scores]
    columns = [
        Column("method", "Method", str),
        Column("sparsity", "Penalty rule", str),
        Column("r2", "Pollutant R²"),
        Column("total_err", "Mean squared error of the standardised pollutants"),
        Column("pred_err", "The part from predicting the scores"),
        Column("repr_err", "The part from having few mixtures"),
        Column("best", "Recommended", int),
        Column("tied", "Pollutant R² within noise of the highest", int),
        Column("corr", "Mean absolute correlation of the scores"),
        Column("zeros", "Share of zero loadings"),
        *(Column(f"{name}_r2", "Score R²") for name in names),
        *(Column(f"{name}_mse", "Score MSE") for name in names),
    ]
    rows: list[list[Any]] = [
        [c.method, c.rule, c.r2, c.prediction_error + c.representation_error]
        + [c.prediction_error, c.representation_error, c is result.recommended]
        + [any(c is other for other in result.tied), c.correlations.mean(), c.zero_share]
        + [score.r2 for score in c.scores]
        + [score.mse for score in c.scores]
        for c in result.contenders
    ]
    alone = [
        "kriging alone",
        None,
        result.own_surfaces_r2,
        result.own_surfaces_error,
        result.own_surfaces_error,
        0,
        0,
    ]
    run.outputs.table("METRICS", columns, [*rows, alone + [None] * (len(columns) - len(alone))])
