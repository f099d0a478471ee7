"""The report of ``kriging``."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.models.kriging.fit import KrigingFit
from ...reports import trust
from ...reports.page import Page, fixed, percent, significant
from ...reports.plots import add_scatter, add_variograms
from ...reports.validation import add_coverage, add_parts


def verdict(fit: KrigingFit) -> list[str]:
    accuracy, found = fit.accuracy, fit.model.verdict
    return [
        f"At monitors that the model had not seen, {accuracy.name} is predicted "
        f"{trust.quality(found.judgements[0])}: R² {accuracy.r2:.2f}, with a typical error "
        "(RMSE) of "
        f"{significant(accuracy.mse**0.5)}.",
        *trust.over_the_map(fit.study, fit.observed - fit.predicted),
        *trust.objections(found),
        *trust.failing_parts(fit.parts),
        *trust.intervals(found),
        *trust.scope(fit.study),
    ]


def kriging_report(fit: KrigingFit, layer: str, notes: Sequence[str]) -> str:
    model, accuracy = fit.model, fit.accuracy
    page = Page(f"Kriging of {model.variable} in {layer}", verdict(fit))
    page.heading("Validation")
    page.table(
        ("Variable", "Monitors", "Mean", "SD", "R²", "RMSE", "In the 95% interval"),
        [
            (model.variable, len(fit.observed), fit.observed.mean(), fit.observed.std(ddof=1))
            + (fixed(accuracy.r2), accuracy.mse**0.5, percent(accuracy.coverage))
        ],
    )
    add_scatter(page, [model.variable], fit.observed[:, None], fit.predicted[:, None])
    add_parts(page, fit.parts)
    add_coverage(page, model.verdict)
    page.heading("Spatial model")
    name = model.transform.name
    scale = model.variable if name == "none" else f"{name} of {model.variable}"
    covariates = ", ".join(feature.name for feature in model.features) or "none"
    page.paragraph(
        f"Covariates: {covariates}. Log-likelihood: {fit.log_likelihood:,.2f}. Predictions further "
        f"than {model.space.describe(model.surfaces.reach)} from every monitor are marked "
        "unreliable."
    )
    add_variograms(page, [scale], model.surfaces)
    page.notes(notes)
    return page.html()
