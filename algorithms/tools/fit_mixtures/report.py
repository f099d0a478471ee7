"""The report of ``fitmixtures``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.models.mixtures.fit import MixtureFit
from ....core.models.mixtures.model import MixtureModel
from ....core.models.mixtures.penalty import Penalty
from ....core.runtime.errors import counted
from ....core.validation.metrics import centred
from ....core.validation.verdict import Verdict
from ...reports import fits, measurements, trust
from ...reports.figures import grid, grid_size, literal, name_rows
from ...reports.maps import ReportMap
from ...reports.methods import in_words, other_parts
from ...reports.opening import Opening
from ...reports.overview import add_overview
from ...reports.page import Page, fixed, percent
from ...reports.periods import add_long_term, add_periods, over_time
from ...reports.plots import BLUE, RED, add_scatter, add_variograms
from ...reports.validation import add_coverage, add_parts
from ...styles import palette

_SIGNS = "#f4a582", "#92c5de"


def opening(fit: MixtureFit, shown: ReportMap | None = None) -> Opening:
    """Return the report's first lines. They also speak of any map that is ``shown``."""
    model = fit.model
    verdict = model.verdict
    judged = [
        f"{name} is predicted {trust.quality(judgement)}"
        + (f" (R² {max(judgement.skill.score, 0):.2f})" if judgement.skill else "")
        for name, judgement in zip(model.terms.values(), verdict.judgements)
    ]
    outliers = int(fit.outliers.sum())
    aside = (
        f"The R² of the mixtures leaves aside {counted(outliers, 'row')} far unlike the samples "
        "around. The tables below count every row."
    )
    return Opening(
        result=(
            f"{counted(len(judged), 'mixture')} of {len(model.pollutants)} pollutants, from "
            f"{trust.sample_count(fit.study)}. A mixture is a weighted sum of pollutants, and its "
            "value is called a score."
        ),
        quality=f"At samples that the model had not seen, {'; '.join(judged)}.",
        weakness=fits.weakness(verdict, fit.study, (), shown, outliers),
        advice=_advice(fit),
        details=[
            *measurements.unexplained(fit.study.monitors),
            "An R² of 1 is perfect, and one of 0 is no better than the average.",
            *[aside] * bool(outliers),
            *measurements.how_scored(fit.study.monitors),
            *trust.unreliable_parts(verdict),
            *trust.reservations(verdict),
            f"The mixtures hold {fit.explained:.0%} of the pollutants' variance. At new places "
            f"they predict {fit.cv_r2:.0%} of it, and kriging each pollutant by itself predicts "
            f"{fit.own_surfaces.r2:.0%}.",
            *trust.intervals(verdict),
            *trust.scope(fit.study),
            *["Rows without a score still count for the pollutants that they measure."]
            * any(len(table) > len(fit.study.monitors) for table in fit.measured),
        ],
    )


def _doubted(verdict: Verdict) -> list[str]:
    """Name the mixtures that are weak or unstable, or that may stand in for another."""
    return [j.subject for j in verdict.judgements if trust.is_weak(j) or j.carries or not j.stable]


def _advice(fit: MixtureFit) -> str:
    verdict = fit.model.verdict
    failed = [judgement.subject for judgement in verdict.judgements if judgement.why_unreliable]
    if 0 < len(failed) < len(verdict.judgements):
        return f"Do not use {in_words(failed, 'mixture')}. Fit fewer mixtures, or add covariates."
    if not failed and (doubted := _doubted(verdict)):
        return f"Use {in_words(doubted, 'mixture')} with care. More samples or covariates may help."
    return fits.advice(verdict, fit.study, None, int(fit.outliers.sum()))


def mixtures_report(
    fit: MixtureFit, layer: str, notes: Sequence[str], maps: Sequence[ReportMap] = ()
) -> Page:
    """Return the whole report. Without ``maps`` of the scores, it maps the samples' predictions."""
    model, settings = fit.model, fit.settings
    titles = [model.describe(k) for k in range(len(model.components))]
    page = Page(f"Pollutant mixtures in {layer}", opening(fit, maps[0] if maps else None))
    add_overview(page, model, maps, fit.study, fit.validation.scores.predicted)
    page.details()

    page.heading("The mixtures")
    page.paragraph(
        f"Method: {settings.method} sparse PCA, with the '{settings.sparsity}' penalty rule and "
        f"the '{settings.transform}' transform{', rotated by varimax' * fit.penalty.rotated}. "
        f"{fit.zero_share:.0%} of the loadings are zero. The "
        f"mean absolute correlation of the scores is {fit.correlation:.2f}."
    )
    _add_loadings(page, model, fit.intervals)
    if len(titles) > 1:
        page.paragraph("The correlations of the scores at the samples:")
        correlations = zip(
            titles, np.corrcoef(centred(fit.scores, fit.study.period_codes), rowvar=False)
        )
        page.table(("", *model.components), [(t, *map(fixed, row)) for t, row in correlations])
    measurements.add_offsets(page, fit.offsets, fit.study.monitors)

    page.heading("Validation of the scores")
    page.table(
        ("Mixture", "Penalty", "R²", "Mean squared error", "In the 95% interval"),
        [
            (title, fixed(share), fixed(a.r2), a.mse, percent(a.coverage))
            for title, share, a in zip(titles, fit.penalty.shares, fit.score_accuracy)
        ],
    )
    add_scatter(page, titles, fit.validation.scores.observed, fit.validation.scores.predicted)
    add_parts(page, fit.parts)
    add_coverage(page, model.verdict)
    add_periods(
        page,
        model.components,
        fit.study,
        fit.validation.scores.observed,
        fit.validation.scores.predicted,
    )
    add_long_term(page, titles, fit.validation.long_term)
    _add_penalty_curve(page, fit.penalty, model.components)

    page.heading("Spatial model")
    covariates = ", ".join(feature.name for feature in model.surfaces.design.features) or "none"
    page.paragraph(f"Covariates: {covariates}. {trust.reach(model.surfaces)}")
    for name, surface in zip(model.components, model.surfaces):
        sentences = [over_time(surface.summary, model.space), *other_parts(surface.summary)]
        if text := " ".join(sentences).strip():
            page.paragraph(f"{name}: {text}")
    add_variograms(page, titles, model.surfaces)
    _add_pollutants(page, fit)
    page.notes(notes)
    return page


def _add_pollutants(page: Page, fit: MixtureFit) -> None:
    page.heading("The pollutants")
    units = fit.model.units or "each pollutant's own units"
    page.paragraph(
        f"Summaries are in {units}. R² is at held-out samples, on the transformed scale. "
        "Predictions of a pollutant come from a surface of its own, of all these samples"
        + (", and are its share of their sum." if fit.model.scale.transform.compositional else ".")
    )
    rows = []
    by_scores = fit.validation.pollutants.accuracies(fit.model.pollutants, "pollutant")
    for a, through, table, loadings in zip(
        fit.pollutant_accuracy, by_scores, fit.measured, fit.model.mixtures.loadings
    ):
        column = table.values[:, 0]
        below = table.below[:, 0]
        seen = column[~np.isnan(column)]
        # Limits are not values, and the detected ones alone would be too high.
        summary = (None,) * 3 if below.any() else (seen.mean(), seen.std(ddof=1), seen.min())
        rows.append(
            (a.name, len(seen), *summary, np.nanmax(column[~below]))
            + (fixed(through.r2), fixed(a.r2), percent(a.coverage))
            + tuple(fixed(loading, 2 if loading else 0) for loading in loadings)
        )
    header = ("Pollutant", "Samples", "Mean", "SD", "Min", "Max", "R² by mixtures")
    page.table((*header, "R² as predicted", "In the 95% interval", *fit.model.components), rows)


def _add_loadings(page: Page, model: MixtureModel, intervals: np.ndarray) -> None:
    loadings = model.mixtures.loadings
    count, components = loadings.shape

    def draw(figure: Any) -> None:
        limit = 1.05 * np.abs(intervals).max()
        for k, axes in enumerate(grid(figure, components)):
            axes.barh(range(count), loadings[:, k], color=np.where(loadings[:, k] > 0, *_SIGNS))
            axes.hlines(range(count), *intervals[:, :, k], color=palette.INK, lw=1)
            axes.axvline(0, color=palette.INK, lw=0.8)
            name_rows(axes, [literal(name) for name in model.pollutants])
            axes.set(title=literal(model.describe(k)), xlabel="Loading", ylim=(count - 0.4, -0.6))
            axes.set_xlim(-limit if intervals.min() < 0 else 0, limit)

    caption = (
        "Loadings: each pollutant's weight in each mixture, with a line for its 95% interval. No "
        "bar means a weight of zero."
    )
    page.figure(caption, grid_size(components, 1.1 + 0.17 * count), draw)


def _add_penalty_curve(page: Page, penalty: Penalty, components: Sequence[str]) -> None:
    titles = components if len(penalty.curve) > 1 else ["All mixtures"]

    def draw(figure: Any) -> None:
        x, barred = penalty.candidates, ~penalty.eligible
        for axes, title, y, share in zip(
            grid(figure, len(titles)), titles, penalty.curve, penalty.shares
        ):
            axes.plot(x, y, "o-", color=BLUE)
            if barred.any():
                label = "Scores correlate too much"
                axes.plot(x[barred], y[barred], "o", color=BLUE, mfc="white", label=label)
            axes.axvline(share, color=RED, ls="--", lw=1, label="Used")
            axes.set(title=title, xlabel="Penalty (larger is sparser)", ylabel=penalty.measure)
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncol=2)

    page.figure(
        "A larger penalty leaves fewer pollutants in each mixture. This shows what that costs in "
        "accuracy. Each test above chose its own penalty, so the choice does not flatter it.",
        grid_size(len(titles)),
        draw,
    )
