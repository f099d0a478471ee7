"""The ``fitmixtures`` algorithm."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ... import compat
from ...framework import Algorithm, Declare, Run
from ...steps import fit_parameters as shared

if TYPE_CHECKING:
    from ....core.models.mixtures.fit import MixtureFit
    from ...steps.spatial_fit import MonitorLayer


class FitMixtures(Algorithm):
    NAME = "fitmixtures"
    TITLE = "Fit pollutant mixtures"
    GROUP = "fit"
    TAGS = (
        "pca",
        "principal components",
        "sparse",
        "air pollution",
        "exposure",
        "kriging",
        "air quality",
        "soil",
        "contamination",
        "metals",
        "groundwater",
        "multipollutant",
        "sources",
        "interpolate",
    )
    PERSONAL = ("TARGETS",)  # Its INPUT holds monitors.
    HELP = (
        "Finds a few mixtures of pollutants that can be predicted where nobody measured.",
        "Each mixture is a weighted sum of some of the pollutants (predictive sparse PCA). Its "
        "score is kriged from the samples and the covariates. Save the model to predict at "
        "addresses or on a grid.",
        "The whole method is tested on samples that it has not seen. Read the first lines of the "
        "report before you use the result.",
    )

    def declare(self, add: Declare) -> None:
        shared.declare_monitors(add)
        shared.declare_pollutants(add)
        shared.declare_units(add, "every pollutant")
        shared.declare_covariates(add)
        shared.declare_mixture_options(add)
        help_ = (
            "In order, such as Traffic;Dust;Sea salt. They label legends, reports and health "
            "effects; the fields stay pc1, pc2 and so on. Read the loadings first, then run again."
        )
        add.text("NAMES", "Names of the mixtures", help_)
        help_ = (
            "The method of Jandarov et al. (2017): complete samples, square roots, its rules for "
            "covariates and for the penalty, and plain kriging. It overrules the advanced settings."
        )
        add.flag("AS_PUBLISHED", "Use the method as published", help_, default=False)
        help_ = (
            "Each is cut off at 10 km and logged. It is in metres unless its name has km, mi or ft."
        )
        add.advanced.field(
            "DISTANCE_COVARIATES", "Covariates that are distances", help_, many=True, optional=True
        )
        shared.declare_targets(add)
        shared.declare_spatial_options(add.advanced)
        shared.declare_by_field(add.advanced)
        shared.declare_fit_outputs(
            add,
            "The samples with each score (pc1), its held-out prediction (pc1_cv), their "
            "difference (pc1_res), the held-out standard error (pc1_cv_se) and the fold.",
        )
        help_ = "The weight of each pollutant in each mixture, and its 95% interval."
        add.sink("LOADINGS", "Loadings", help_, compat.TABLES, default=False)

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.models.mixtures.fit import fit_mixtures
        from ....core.models.mixtures.settings import MixtureSettings
        from ...io.outputs.layout import Column
        from ...steps.captions import describe_outputs
        from ...steps.report_maps import report_maps
        from ...steps.spatial_fit import read_monitors, read_targets, write_fit
        from .methods import methods
        from .report import mixtures_report, opening

        settings = MixtureSettings(
            **shared.spatial_settings(run),
            **shared.mixture_settings(run),
            method=run.choice("METHOD"),
            sparsity=run.choice("SPARSITY"),
            rotation=run.choice("ROTATION"),
            names=names if isinstance(names := run.value("NAMES"), list) else run.text("NAMES"),
            as_published=run.flag("AS_PUBLISHED"),
        )
        if settings.penalty is not None and settings.sparsity != "fixed":
            run.note(["PENALTY is not used, because SPARSITY is not 'fixed'."])
        layer = read_monitors(run, "FIELDS", settings)
        targets = read_targets(run, layer.monitors)
        with layer.source.blame():
            fit = fit_mixtures(layer.monitors, settings, run.task.part(0.02, 0.85), targets.sample)
        run.conclude(fit.notes, opening(fit))
        describe_outputs(run, fit.model)

        model = fit.model
        _write_scores(run, layer, fit)
        run.outputs.table(
            "LOADINGS",
            [
                Column("variable", "Pollutant", str),
                *(Column(c, f"Loading on {label}") for c, label in model.terms.items()),
                *(
                    Column(f"{c}_{end}", f"95% interval, {side} end")
                    for c in model.components
                    for end, side in (("lo", "lower"), ("hi", "upper"))
                ),
            ],
            [
                (name, *model.mixtures.loadings[j], *fit.intervals[:, j].T.ravel())
                for j, name in enumerate(model.pollutants)
            ],
        )
        write_fit(
            run,
            model,
            fit.score_accuracy + fit.pollutant_accuracy,
            fit.parts,
            targets,
            lambda: mixtures_report(fit, layer.source.name, run.notes, report_maps(run, model)),
            lambda: methods(fit),
        )
        return {"CV_R2": fit.cv_r2}


def _write_scores(run: Run, layer: MonitorLayer, fit: MixtureFit) -> None:
    from ....core.models.protocol import Output
    from ...steps.spatial_fit import write_monitors

    held = fit.validation.scores
    columns = []
    for k, name in enumerate(fit.model.components):
        errors = fit.scores[:, k] - held.predicted[:, k]
        columns += [
            (fit.model.outputs()[2 * k], fit.scores[:, k]),
            (Output(f"{name}_cv", "Held-out prediction", "score"), held.predicted[:, k]),
            (Output(f"{name}_res", "Score less held-out prediction", "score"), errors),
            (
                Output(f"{name}_cv_se", "Held-out standard error", "error"),
                held.variance[:, k] ** 0.5,
            ),
        ]
    write_monitors(run, layer, fit.study, fit.model, columns, fit.model.components, fit.outliers)
