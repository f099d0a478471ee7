"""The report of ``kriging``."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.models.kriging.fit import KrigingFit
from ....core.runtime.errors import counted
from ...reports import measurements, trust
from ...reports.maps import ReportMap, add_surface
from ...reports.page import Page, fixed, percent, significant
from ...reports.periods import add_long_term, add_periods, long_term_verdict
from ...reports.plots import add_scatter, covariance_cells
from ...reports.validation import add_coverage, add_parts
from .plots import add_directional_variograms, add_effects, add_errors
from .wording import choices


def verdict(fit: KrigingFit) -> list[str]:
    """Return the sentences that open the report."""
    found = fit.model.verdict
    return [
        *measurements.unexplained(fit.study.monitors),
        *_accuracy(fit),
        *long_term_verdict(fit.held_out.long_term),
        *measurements.how_scored(fit.study.monitors),
        *trust.unreliable_parts(found),
        *trust.failing_parts(fit.parts),
        *trust.intervals(found),
        *trust.scope(fit.study),
    ]


def _accuracy(fit: KrigingFit) -> list[str]:
    accuracy = fit.accuracy
    (judgement,) = fit.model.verdict.judgements
    if judgement.skill is None:
        return [f"The map of {accuracy.name} is untested: it rests on too few monitors."]
    opening = f"At monitors that the model had not seen, {accuracy.name} is predicted"
    figures = (
        f"R² {accuracy.r2:.2f}, with a typical error (RMSE) of {significant(accuracy.mse**0.5)}"
    )
    if not fit.outliers.any():
        errors = fit.held_out.scored.errors
        return [
            f"{opening} {trust.quality(judgement)}: {figures}.",
            *trust.over_the_map(fit.study, errors),
        ]
    return [
        f"{opening} {trust.quality(judgement)}: R² {max(judgement.skill.score, 0):.2f}.",
        f"That leaves aside {counted(int(fit.outliers.sum()), 'value')} far unlike the monitors "
        "around. Nothing could foretell such a hot spot or error, and there may be others between "
        f"the monitors. Counting every row gives {figures}.",
    ]


def kriging_report(
    fit: KrigingFit, layer: str, notes: Sequence[str], shown: ReportMap | None = None
) -> Page:
    model, accuracy = fit.model, fit.accuracy
    page = Page(f"Kriging of {model.variable} in {layer}", verdict(fit))
    if shown:
        add_surface(page, shown, model.outputs()[0])
    page.heading("What was chosen")
    page.bullets(choices(fit))
    page.heading("Validation")
    below = fit.held_out.scored.below
    # Limits are not values, and the detected ones alone would be too high.
    mean_and_sd = (None, None) if below.any() else (fit.observed.mean(), fit.observed.std(ddof=1))
    page.table(
        ("Variable", "Values", "Mean", "SD", "R²", "RMSE", "CRPS", "In the 95% interval"),
        [
            (model.variable, len(fit.observed), *mean_and_sd)
            + (fixed(accuracy.r2), accuracy.mse**0.5, accuracy.crps, percent(accuracy.coverage))
        ],
    )
    add_scatter(
        page, [model.variable], fit.observed[:, None], fit.predicted[:, None], below[:, None]
    )
    add_errors(page, fit)
    add_parts(page, fit.parts)
    add_coverage(page, model.verdict)
    add_periods(page, [model.variable], fit.study, fit.observed[:, None], fit.predicted[:, None])
    add_long_term(page, [model.variable], [fit.held_out.long_term])
    measurements.add_offsets(page, fit.offsets, fit.study.monitors)
    if model.surfaces.design.features:
        page.heading("The covariates")
        add_effects(page, fit)
    page.heading("Spatial model")
    page.paragraph(trust.reach(model.surfaces))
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
