"""The report of ``trainmodel``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.explain.regional import measure_importance
from ....core.explain.scoring import ImportanceSettings, Regions
from ....core.models.learners.forest import Forest
from ....core.models.learners.training import LearnerFit
from ....core.runtime.task import Task
from ....core.validation.clusters import Clusters
from ....core.validation.metrics import FEWEST_TO_SCORE, reported_r2
from ...reports import trust
from ...reports.methods import in_words
from ...reports.page import Page, significant
from ...reports.plots import add_scatter, draw_ranking
from ...reports.validation import add_coverage
from .classes import add_classes, result_in_words

_FEWEST_FOR_IMPORTANCE, _IMPORTANCE_SAMPLE = 20, 5000
_MOST_FEATURES = 30


def verdict(trained: LearnerFit) -> list[str]:
    """Return the report's first lines."""
    model = trained.model
    tested = trained.tested
    (judgement,) = model.verdict.judgements
    if len(tested) < FEWEST_TO_SCORE:
        return [
            "Too few samples could be held out to test the model.",
            *trust.unreliable_parts(model.verdict),
        ]
    if model.classes:
        result, *more = result_in_words(trained)
    else:
        r2 = reported_r2(tested.target, tested.predicted)
        score = f"{trained.metric.label} {significant(tested.score(trained.metric))}"
        result = f"{model.target} is predicted {trust.quality(judgement)}: R² {r2:.2f}, {score}."
        more = []
    return [
        f"At {len(tested):,} samples that the model had not seen, {result}",
        *trust.unreliable_parts(model.verdict),
        *more,
        *trust.intervals(model.verdict),
        *_scope(trained),
    ]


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
    features = in_words([feature.name for feature in model.features], "feature")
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
    page = Page(f"A model of {model.target} in {layer}", verdict(trained))
    kind = (
        f"{len(model.scorer.trees):,} trees"
        if isinstance(model.scorer, Forest)
        else "A linear model"
    )
    page.paragraph(
        f"{kind}, trained on {trained.trained.sum():,} samples. Features: "
        f"{', '.join(feature.name for feature in model.features)}."
    )
    if len(trained.tested) > 1:
        page.heading("The held-out samples")
        if model.classes:
            add_classes(page, trained)
        else:
            add_scatter(
                page,
                [model.target],
                trained.tested.target[:, None],
                trained.tested.predicted[:, None],
            )
        add_coverage(page, model.verdict)
        _add_importance(page, trained, task)
    page.notes(notes)
    return page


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
            "Importance over the held-out samples, with 95% intervals. Strongly correlated "
            "features are judged together."
        )
        page.figure(caption, (6, 1 + 0.26 * len(ranked)), draw)
