"""The report of ``kriging``."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....core.geostat.variogram import directional_variograms, overall_rows
from ....core.models.kriging.fit import KrigingFit
from ....core.runtime.errors import counted
from ...reports import fits, measurements, trust
from ...reports.maps import ReportMap
from ...reports.opening import Opening
from ...reports.overview import add_overview
from ...reports.page import Page, fixed, percent, significant, titled, with_units
from ...reports.periods import add_long_term, add_periods, long_term_verdict
from ...reports.plots import COVARIANCE_TERMS, add_scatter, covariance_cells
from ...reports.validation import add_coverage, add_parts
from .plots import add_directional_variograms, add_effects, add_errors, add_histogram
from .tables import add_coefficients, add_variogram_table
from .wording import choices


def opening(fit: KrigingFit, shown: ReportMap | None = None) -> Opening:
    """Return the report's first lines. They also speak of any map that is ``shown``."""
    verdict = fit.model.verdict
    outliers = int(fit.outliers.sum())
    quality, *more = _accuracy(fit)
    return Opening(
        result=" ".join([_result(fit), *_over_the_limit(fit, shown)]),
        quality=quality,
        weakness=fits.weakness(verdict, fit.study, fit.parts, shown, outliers),
        advice=fits.advice(verdict, fit.study, shown, outliers),
        details=[
            *measurements.unexplained(fit.study.monitors),
            *more,
            *long_term_verdict(fit.held_out.long_term, fit.model.units),
            *measurements.how_scored(fit.study.monitors),
            *trust.unreliable_parts(verdict),
            *trust.failing_parts(fit.parts),
            *trust.intervals(verdict),
            *trust.scope(fit.study),
        ],
    )


def _result(fit: KrigingFit) -> str:
    below = fit.held_out.scored.below
    lowest = (
        f"non-detects ({below.mean():.0%} of them)"
        if below.any()
        else significant(fit.observed.min())
    )
    highest = with_units(fit.observed[~below].max(), fit.model.units)
    return (
        f"A model of {fit.model.variable} from {trust.sample_count(fit.study)}. The values run "
        f"from {lowest} to {highest}."
    )


def _over_the_limit(fit: KrigingFit, shown: ReportMap | None) -> list[str]:
    if shown is None or shown.threshold is None or shown.share_over is None:
        return []
    over = int(np.sum((fit.observed > shown.threshold) & ~fit.held_out.scored.below))
    share = "under 1%" if shown.share_over < 0.01 else f"an estimated {shown.share_over:.0%}"
    limit = f"{shown.threshold:g} {fit.model.units}".strip()
    return [f"Over the limit of {limit}: {over:,} of those values, and {share} of the mapped area."]


def _accuracy(fit: KrigingFit) -> list[str]:
    """Return the line for the opening, and then any details."""
    accuracy = fit.accuracy
    units = fit.model.units
    (judgement,) = fit.model.verdict.judgements
    if judgement.skill is None:
        return [f"The map of {accuracy.name} is untested: it rests on too few samples."]
    grade = f"{accuracy.name} is predicted {trust.quality(judgement)}"
    unseen = "At samples that the model had not seen"
    figures = trust.accuracy(accuracy.r2, accuracy.mse**0.5, units)
    if not fit.outliers.any():
        errors = fit.held_out.scored.errors
        return [f"{grade}. {unseen}, {figures}.", *trust.over_the_map(fit.study, errors, units)]
    aside = counted(int(fit.outliers.sum()), "value")
    return [
        f"{grade}, apart from {aside} far unlike the samples around. {unseen}, "
        f"{trust.accuracy(max(judgement.skill.score, 0), None)}.",
        "Nothing could foretell such a hot spot or error, and there may be others between the "
        f"samples. Counting every row, {figures}.",
    ]


def kriging_report(
    fit: KrigingFit, layer: str, notes: Sequence[str], shown: ReportMap | None = None
) -> Page:
    """Return the whole report. Without a map to be ``shown``, it maps the samples' predictions."""
    model = fit.model
    page = Page(f"Kriging of {model.variable} in {layer}", opening(fit, shown))
    add_overview(page, model, [shown] if shown else [], fit.study, fit.predicted[:, None])
    page.details()
    page.heading("The samples")
    add_histogram(page, fit)
    page.heading("What was chosen")
    page.bullets(choices(fit))
    _add_validation(page, fit)
    measurements.add_offsets(page, fit.offsets, fit.study.monitors)
    if model.surfaces.design.features:
        page.heading("The covariates")
        add_coefficients(page, fit)
        add_effects(page, fit)
    _add_spatial_model(page, fit)
    page.notes(notes)
    return page


def _add_validation(page: Page, fit: KrigingFit) -> None:
    model = fit.model
    accuracy = fit.accuracy
    below = fit.held_out.scored.below
    page.heading("Validation")
    page.paragraph(
        "SD is the spread of the values, and RMSE the typical error of a prediction. CRPS is an "
        "error that also judges the intervals; lower is better."
    )
    # Limits are not values, and the detected ones alone would be too high.
    mean_and_sd = (None, None) if below.any() else (fit.observed.mean(), fit.observed.std(ddof=1))
    variable = titled(model.variable, model.units)
    sites = int(fit.study.monitors.sites.max()) + 1
    page.table(
        ("Variable", "Values", "Sites", "Mean", "SD", "R²", "RMSE", "CRPS", "In the 95% interval"),
        [
            (variable, len(fit.observed), sites, *mean_and_sd)
            + (fixed(accuracy.r2), accuracy.mse**0.5, accuracy.crps, percent(accuracy.coverage))
        ],
    )
    observed = fit.observed[:, None]
    predicted = fit.predicted[:, None]
    add_scatter(page, [model.variable], observed, predicted, below[:, None], model.units)
    add_errors(page, fit)
    add_parts(page, fit.parts)
    add_coverage(page, model.verdict)
    add_periods(page, [variable], fit.study, observed, predicted)
    add_long_term(page, [variable], [fit.held_out.long_term])


def _add_spatial_model(page: Page, fit: KrigingFit) -> None:
    model = fit.model
    page.heading("Spatial model")
    page.paragraph(trust.reach(model.surfaces))
    variograms = directional_variograms(model.surface)
    add_directional_variograms(page, model.surfaces, variograms)
    page.paragraph(COVARIANCE_TERMS)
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
    add_variogram_table(page, model, overall_rows(model.surface, variograms))
