"""The outputs of ``kriging`` for a yes or no, and for classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.models.kriging.classes import ClassFit
from ....core.models.kriging.fit import KrigingFit
from ....core.models.protocol import Output
from ...reports import fits, measurements, trust
from ...reports.figures import literal
from ...reports.maps import ReportMap
from ...reports.methods import cross_validation, solving, trend
from ...reports.opening import Opening
from ...reports.overview import add_overview
from ...reports.page import Page, fixed, percent
from ...reports.plots import BLUE
from ...reports.validation import add_parts
from ...styles import palette
from .plots import add_effects

_BINS = 8
"""Of the held-out probabilities, in the plot of their calibration."""


def _chances(fit: KrigingFit | ClassFit) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """Return the classes, and (monitors, classes) for whether each was seen and its probability."""
    classes = fit.model.classes or ("0", "1")
    predicted = fit.predicted
    if predicted.ndim == 1:
        predicted = np.column_stack([1 - predicted, predicted])
    return classes, fit.observed[:, None] == np.arange(len(classes)), predicted


def held_out_columns(fit: ClassFit) -> list[tuple[Output, np.ndarray]]:
    """Return the fields that the validated samples get."""
    of_own = fit.predicted[np.arange(len(fit.observed)), fit.observed]
    likeliest = 1.0 * fit.predicted.argmax(axis=1)
    return [
        (Output("pred_cv", "Held-out class", "class", fit.model.classes), likeliest),
        (Output("p_cv", "Held-out probability of its own class", "chance"), of_own),
    ]


def opening(fit: KrigingFit | ClassFit, shown: ReportMap | None = None) -> Opening:
    """Return the report's first lines. They also speak of any map that is ``shown``."""
    verdict = fit.model.verdict
    classes, seen, predicted = _chances(fit)
    what = f"The probability that {fit.model.variable} is {classes[1]}"
    if len(classes) > 2:
        what = f"The likeliest of {len(classes)} classes of {fit.model.variable}"
    quality = "It is untested: it rests on too few samples."
    details = []
    if skill := verdict.judgements[0].skill:
        right = seen[np.arange(len(seen)), predicted.argmax(axis=1)].mean()
        quality = (
            f"The likeliest class is right at {right:.0%} of the samples that the model had not "
            f"seen. Always naming the commonest would be right at {seen.mean(axis=0).max():.0%}."
        )
        details.append(
            f"The probabilities have an AUC of {skill.score:.2f}, where 0.5 is chance and 1 is "
            "perfect."
        )
    return Opening(
        result=f"{what}, from {trust.sample_count(fit.study)}.",
        quality=quality,
        weakness=fits.weakness(verdict, fit.study, (), shown),
        advice=fits.advice(verdict, fit.study, shown),
        details=[
            *measurements.unexplained(fit.study.monitors),
            *details,
            *trust.unreliable_parts(verdict),
            *measurements.how_scored(fit.study.monitors),
            *trust.scope(fit.study),
        ],
    )


def classes_report(
    fit: KrigingFit | ClassFit, layer: str, notes: Sequence[str], shown: ReportMap | None = None
) -> Page:
    """Return the whole report."""
    model = fit.model
    classes, seen, predicted = _chances(fit)
    picked = predicted.argmax(axis=1)[:, None] == np.arange(len(classes))
    page = Page(f"Kriging of {model.variable} in {layer}", opening(fit, shown))
    held_out = predicted[:, 1] if len(classes) == 2 else 1.0 * predicted.argmax(axis=1)
    add_overview(page, model, [shown] if shown else [], fit.study, held_out[:, None])
    page.details()
    page.heading("Validation")
    page.paragraph(
        "A class's mean probability should be close to its share. A rare class can be mapped well "
        "by its probability, and still be the likeliest nowhere. The Brier score is the mean "
        "squared error of the probabilities; lower is better."
    )
    page.table(
        ("Class", "Samples", "Share", "Mean probability", "Found as the likeliest", "Brier score"),
        [
            (name, int(own.sum()), percent(own.mean()), percent(chances.mean()))
            + (percent(found[own].mean()), fixed(np.mean((own - chances) ** 2), 3))
            for name, own, chances, found in zip(classes, seen.T, predicted.T, picked.T)
        ],
    )
    drawn = slice(1, None) if len(classes) == 2 else slice(None)
    _add_calibration(page, classes[drawn], seen[:, drawn].ravel(), predicted[:, drawn].ravel())
    add_parts(page, fit.parts)
    if isinstance(fit, KrigingFit):
        measurements.add_offsets(page, fit.offsets, fit.study.monitors)
        if model.surfaces.design.features:
            page.heading("The covariates")
            add_effects(page, fit)
    page.heading("Spatial model")
    page.paragraph(trust.reach(model.surfaces))
    page.table(
        ("Class", "Range", "Share of noise"),
        [
            (name, model.space.describe(summary.range), percent(summary.nugget / summary.total))
            for name, summary in zip(classes[drawn], (own.summary for own in model.surfaces))
        ],
    )
    page.notes(notes)
    return page


def _add_calibration(
    page: Page, classes: Sequence[str], seen: np.ndarray, predicted: np.ndarray
) -> None:
    bins = np.array_split(np.argsort(predicted), min(_BINS, len(predicted)))
    expected = [100 * predicted[rows].mean() for rows in bins]
    observed = [100 * seen[rows].mean() for rows in bins]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.plot([0, 100], [0, 100], color=palette.INK, lw=0.8)
        axes.plot(expected, observed, "o-", color=BLUE)
        title = literal(classes[0]) if len(classes) == 1 else "All classes"
        axes.set(title=title, xlabel="Held-out probability (%)", ylabel="Share observed (%)")

    page.figure("Probabilities that are right lie on the line.", (4.5, 3.6), draw)


def methods(fit: KrigingFit | ClassFit) -> list[str]:
    """Return the sentences, for a paper or an appendix."""
    model = fit.model
    subject = (
        f"Each of the {len(model.classes)} classes" if len(model.surfaces) > 1 else "The class"
    )
    return [
        f"{subject} of {model.variable} was modelled at {len(fit.observed):,} samples by a probit "
        f"Gaussian process with {trend(model.surfaces)}, fitted by expectation propagation "
        "(Minka 2001).",
        *["The probabilities were scaled to add up to 1."] * (len(model.surfaces) > 1),
        *measurements.methods_for(fit.study.monitors, model.surfaces),
        *solving(model.surfaces),
        f"Accuracy is from {cross_validation(fit.study.folds)}, with the model fitted again in "
        "each fold.",
    ]
