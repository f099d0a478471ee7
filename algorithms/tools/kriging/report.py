"""The report of ``kriging``."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.models.kriging.fit import KrigingFit
from ...reports import trust
from ...reports.page import Page, fixed, percent, significant
from ...reports.periods import add_periods
from ...reports.plots import add_scatter, covariance_cells
from ...reports.validation import add_coverage, add_parts
from .plots import add_directional_variograms, add_effects, add_errors
from .wording import choices


def verdict(fit: KrigingFit) -> list[str]:
    accuracy, found = fit.accuracy, fit.model.verdict
    return [
        f"At monitors that the model had not seen, {accuracy.name} is predicted "
        f"{trust.quality(found.judgements[0])}: R² {accuracy.r2:.2f}, with a typical error "
        "(RMSE) of "
        f"{significant(accuracy.mse**0.5)}.",
        *trust.over_the_map(fit.study, fit.observed - fit.predicted),
        *trust.unreliable_parts(found),
        *trust.failing_parts(fit.parts),
        *trust.intervals(found),
        *trust.scope(fit.study),
    ]


def kriging_report(fit: KrigingFit, layer: str, notes: Sequence[str]) -> Page:
    model, accuracy = fit.model, fit.accuracy
    page = Page(f"Kriging of {model.variable} in {layer}", verdict(fit))
    page.heading("What was chosen")
    page.bullets(choices(fit))
    page.heading("Validation")
    page.table(
        ("Variable", "Values", "Mean", "SD", "R²", "RMSE", "CRPS", "In the 95% interval"),
        [
            (model.variable, len(fit.observed), fit.observed.mean(), fit.observed.std(ddof=1))
            + (fixed(accuracy.r2), accuracy.mse**0.5, accuracy.crps, percent(accuracy.coverage))
        ],
    )
    add_scatter(page, [model.variable], fit.observed[:, None], fit.predicted[:, None])
    add_errors(page, fit)
    add_parts(page, fit.parts)
    add_coverage(page, model.verdict)
    add_periods(page, [model.variable], fit.study, fit.observed[:, None], fit.predicted[:, None])
    if model.surfaces.design.features:
        page.heading("The covariates")
        add_effects(page, fit)
    page.heading("Spatial model")
    page.paragraph(
        f"Predictions further than {model.space.describe(model.surfaces.reach)} from every monitor "
        "are marked unreliable."
    )
    add_directional_variograms(page, model.surfaces)
    parameters = covariance_cells(model.summary, model.space)
    page.table(
        ("Transform", "Covariance", "Nugget", "Partial sill", "Range", "Log-likelihood"),
        [(model.transform.name, *parameters, fixed(fit.log_likelihood))],
    )
    if fit.settings.covariance == "auto":
        page.paragraph(
            "These numbers only sum up the automatic model. Given as NUGGET, SILL and RANGE, they "
            "ask for plain kriging, which is simpler. To get this model again, leave them empty."
        )
    page.notes(notes)
    return page
