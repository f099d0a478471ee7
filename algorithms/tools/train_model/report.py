"""The report of ``trainmodel``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.explain.regional import measure_importance
from ....core.explain.scoring import ImportanceSettings, Regions
from ....core.models.learners.forest import Forest
from ....core.models.learners.training import LearnerFit
from ....core.runtime.errors import counted
from ....core.runtime.task import Task
from ....core.validation.clusters import Clusters
from ....core.validation.metrics import FEWEST_TO_SCORE, reported_r2
from ...reports import trust
from ...reports.methods import in_words
from ...reports.opening import Opening
from ...reports.page import Page, significant
from ...reports.plots import add_scatter, draw_ranking
from ...reports.validation import add_coverage
from .classes import add_classes, result_in_words

_FEWEST_FOR_IMPORTANCE, _IMPORTANCE_SAMPLE = 20, 5000
_MOST_FEATURES = 30


def opening(trained: LearnerFit) -> Opening:
    """Return the report's first lines."""
    model = trained.model
    verdict = model.verdict
    result = (
        f"A model of {model.target} from {counted(len(model.features), 'predictor')}, trained on "
        f"{trained.trained.sum():,} samples."
    )
    weakness = [
        *trust.unreliable_parts(verdict),
        *trust.small_errors(verdict),
        "Places unlike the samples are marked as not reliable when you predict.",
    ]
    quality = "Too few samples could be held out to test the model."
    details = []
    if len(trained.tested) >= FEWEST_TO_SCORE:
        found, *more = result_in_words(trained) if model.classes else [_accuracy(trained)]
        quality = f"At {len(trained.tested):,} samples that the model had not seen, {found}"
        details = [*more, *trust.intervals(verdict), *_scope(trained)]
    return Opening(result, quality, weakness[0], _advice(trained), details)


def _accuracy(trained: LearnerFit) -> str:
    model = trained.model
    tested = trained.tested
    (judgement,) = model.verdict.judgements
    r2 = reported_r2(tested.target, tested.predicted)
    figures = trust.accuracy(r2, tested.score(trained.metric), model.units)
    return f"{model.target} is predicted {trust.quality(judgement)}: {figures}."


def _advice(trained: LearnerFit) -> str:
    (judgement,) = trained.model.verdict.judgements
    if judgement.why_unreliable:
        return "Do not use this model. Add samples, or fields and rasters that say more."
    if trust.is_weak(judgement):
        return "Use it for the broad pattern only. Other fields or rasters may sharpen it."
    return (
        "Apply it with 'Predict at points' or 'Predict a raster'. 'Map regional importance' "
        "shows where it works, and why."
    )


def _scope(trained: LearnerFit) -> list[str]:
    folds = trained.folds
    if folds.kind == "auto" or (folds.kind == "random" and folds.clusters.grouped):
        sentences = [
            f"The samples were held out {trust.units(folds.clusters, 'as whole {}', 'at random')}."
        ]
        sentences += trust.clusters_found(folds.clusters, trained.tested.samples.space, "samples")
    elif folds.kind == "spatial":
        sentences = ["Whole areas were held out, so this holds for new areas like them."]
    elif folds.kind == "given":
        sentences = ["The folds are yours."]
    else:
        sentences = ["They lie among the training samples, as asked; expect less further away."]
    if trained.by_folds:
        sentences.append("Each sample was predicted by a model of the other folds.")
    if trained.by_folds and 1 < trained.held_out.sum() < len(trained.held_out):
        sentences.append(
            f"The hold-out alone is too small to judge by; its {trained.metric.label}, which is "
            f"the SCORE, is {significant(trained.score)}."
        )
    return sentences


def methods(trained: LearnerFit) -> list[str]:
    model, folds = trained.model, trained.folds
    kind = "logistic regression" if model.classes else "least squares"
    if isinstance(model.scorer, Forest):
        kind = (
            "a random forest (Breiman 2001) and gradient boosting (Friedman 2001) of its residuals"
        )
    units = (
        "whole areas"
        if folds.kind == "spatial"
        else trust.units(folds.clusters, "whole {}", "random locations")
    )
    test = f"{len(trained.tested):,} other samples, held out as {units}"
    if trained.by_folds:
        test = f"{len(np.unique(folds.numbers))}-fold cross-validation"
        test += ", in folds that we gave" if folds.kind == "given" else f" of {units}"
    features = in_words([feature.name for feature in model.features], "predictor")
    return [
        f"We modelled {model.target} from {features} by {kind}, on {trained.trained.sum():,} "
        "samples.",
        f"Accuracy is from {test}.",
        *["Its intervals are conformal, from scaled held-out residuals (Lei et al. 2018)."]
        * bool(model.errors),
        *[
            "Places unlike the samples were flagged by importance-weighted distance (after "
            "Meyer and Pebesma 2021)."
        ]
        * bool(model.applicability and model.applicability.domain),
    ]


def training_report(trained: LearnerFit, layer: str, notes: Sequence[str], task: Task) -> Page:
    model = trained.model
    page = Page(f"A model of {model.target} in {layer}", opening(trained))
    if len(trained.tested) > 1:
        _add_held_out(page, trained)
    page.details()
    page.heading("The model")
    kind = (
        f"{len(model.scorer.trees):,} trees"
        if isinstance(model.scorer, Forest)
        else "A linear model"
    )
    page.paragraph(
        f"{kind}, trained on {trained.trained.sum():,} samples. Its predictors (features) are: "
        f"{', '.join(feature.name for feature in model.features)}."
    )
    if len(trained.tested) > 1:
        add_coverage(page, model.verdict)
        _add_importance(page, trained, task)
    page.notes(notes)
    return page


def _add_held_out(page: Page, trained: LearnerFit) -> None:
    """There is no map, because the samples may be people's homes."""
    model = trained.model
    tested = trained.tested
    if model.classes:
        add_classes(page, trained)
        return
    observed = tested.target[:, None]
    add_scatter(page, [model.target], observed, tested.predicted[:, None], units=model.units)


def _add_importance(page: Page, trained: LearnerFit, task: Task) -> None:
    tested = trained.tested
    if len(tested) < _FEWEST_FOR_IMPORTANCE:
        return
    rows = np.random.default_rng(0).permutation(len(tested))[:_IMPORTANCE_SAMPLE]
    everywhere = Regions(["all"], np.zeros(len(rows), dtype=np.intp))
    settings = ImportanceSettings(min_samples=_FEWEST_FOR_IMPORTANCE)
    clusters = Clusters(tested.samples.clusters[rows])
    result = measure_importance(
        tested.probe(rows), tested.target[rows], everywhere, settings, task, clusters
    )
    ranked = sorted((f for f in result.regions[0].features if f.rank), key=lambda f: f.rank or 0)
    ranked = ranked[:_MOST_FEATURES]

    def draw(figure: Any) -> None:
        draw_ranking(figure.add_subplot(), ranked, result.metric.change)

    if ranked:
        caption = (
            "How much worse the model does when each predictor's values are shuffled. A line is a "
            "95% interval. Strongly correlated predictors are judged together."
        )
        page.figure(caption, (6, 1 + 0.26 * len(ranked)), draw)
