"""The report of ``fitmixtures``."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.mixtures.fit import MixtureFit
from . import trust
from .fit_plots import add_loadings, add_penalty_curve, add_scatter, add_variograms
from .page import Page, fixed, percent

_WEAK_R2 = 0.4


def verdict(fit: MixtureFit) -> list[str]:
    scores = [(fit.model.describe(k), a) for k, a in enumerate(fit.score_accuracy)]
    tested = [(name, a) for name, a in scores if np.isfinite(a.r2)]
    judged = [f"{name} is predicted {trust.quality(a.r2)} (R² {a.r2:.2f})" for name, a in tested]
    sentences = [f"At monitors that the model had not seen, {'; '.join(judged)}."] if tested else []
    if weak := [a.name for _, a in tested if a.r2 < _WEAK_R2]:
        sentences.append(f"Do not rely on maps or exposures of {', '.join(weak)}.")
    if untested := [a.name for _, a in scores if not np.isfinite(a.r2)]:
        sentences.append(
            f"Too few monitors have all the pollutants of {', '.join(untested)} to test it."
        )
    if unstable := [a.name for (_, a), flag in zip(scores, fit.validation.unstable) if flag]:
        sentences.append(
            f"Leaving out a few monitors changes what {', '.join(unstable)} is made of, so its "
            "loadings and R² are not to be relied on."
        )
    coverages = [a.coverage for _, a in tested] or [a.coverage for a in fit.pollutant_accuracy]
    return [
        *sentences,
        f"The mixtures hold {fit.explained:.0%} of the pollutants' variance, and predict "
        f"{fit.cv_r2:.0%} of it.",
        trust.intervals(coverages),
        *trust.scope(fit.study, fit.settings),
    ]


def mixtures_report(fit: MixtureFit, layer: str, notes: Sequence[str]) -> str:
    model, settings = fit.model, fit.settings
    titles = [model.describe(k) for k in range(len(model.components))]
    page = Page(f"Pollutant mixtures in {layer}", verdict(fit))

    page.heading("The mixtures")
    page.paragraph(
        f"Method: {settings.method} sparse PCA, with the '{settings.sparsity}' penalty rule and "
        f"the '{settings.transform}' transform. {fit.zero_share:.0%} of the loadings are zero. The "
        f"mean absolute correlation of the scores is {fit.correlation:.2f}."
    )
    add_loadings(page, model)

    page.heading("Validation of the scores")
    page.table(
        ("Mixture", "Penalty", "R²", "MSE", "In the 95% interval"),
        [
            (title, fixed(share), fixed(a.r2), a.mse, percent(a.coverage))
            for title, share, a in zip(titles, fit.penalty.shares, fit.score_accuracy)
        ],
    )
    add_scatter(page, titles, fit.validation.scores.observed, fit.validation.scores.predicted)
    add_penalty_curve(page, fit.penalty, model.components)

    page.heading("Spatial model")
    covariates = ", ".join(feature.name for feature in model.features) or "none"
    page.paragraph(
        f"Covariates: {covariates}. Predictions further than "
        f"{model.space.describe(model.surfaces.reach)} from every monitor are marked unreliable."
    )
    add_variograms(page, titles, model.surfaces)
    _add_pollutants(page, fit)
    page.notes(notes)
    return page.html()


def _add_pollutants(page: Page, fit: MixtureFit) -> None:
    page.heading("The pollutants")
    page.paragraph(
        "Summaries are in each pollutant's own units, and R² is held out, on the transformed "
        "scale. For a pollutant that does much better alone, use 'Fit kriging of one variable'."
    )
    rows = []
    values = fit.study.monitors.measurements.values
    for a, alone, column, loadings in zip(
        fit.pollutant_accuracy, fit.alone_r2, values.T, fit.model.mixtures.loadings
    ):
        seen = column[~np.isnan(column)]
        rows.append(
            (a.name, len(seen), seen.mean(), seen.std(ddof=1), seen.min(), seen.max())
            + (fixed(a.r2), fixed(alone), percent(a.coverage))
            + tuple(fixed(loading) if loading else "" for loading in loadings)
        )
    header = (
        "Pollutant",
        "Monitors",
        "Mean",
        "SD",
        "Min",
        "Max",
        "R² by mixtures",
        "R² kriged alone",
    )
    page.table((*header, "In the 95% interval", *fit.model.components), rows)
