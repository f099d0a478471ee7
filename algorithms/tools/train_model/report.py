"""The report of ``trainmodel``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.data.observations import Places
from ....core.explain.regional import measure_importance
from ....core.explain.scoring import ImportanceSettings, Regions
from ....core.models.learners.forest import Forest
from ....core.models.learners.training import LearnerFit, response_of
from ....core.runtime.task import Task
from ....core.validation.clusters import Clusters
from ....core.validation.metrics import FEWEST_TO_SCORE, METRICS, reported_r2
from ...reports import trust
from ...reports.methods import in_words
from ...reports.page import Page, significant
from ...reports.plots import add_scatter, draw_ranking
from ...reports.validation import add_coverage

_FEWEST_FOR_IMPORTANCE, _IMPORTANCE_SAMPLE = 20, 5000
_MOST_FEATURES = 30


def _likeliest(trained: LearnerFit) -> np.ndarray:
    predicted = trained.predicted
    return (predicted > 0.5).astype(int) if predicted.ndim == 1 else predicted.argmax(axis=1)


def verdict(trained: LearnerFit) -> list[str]:
    model, truth = trained.model, trained.target
    (judgement,) = model.verdict.judgements
    if len(truth) < FEWEST_TO_SCORE:
        return [
            "Too few samples could be held out to test the model.",
            *trust.unreliable_parts(model.verdict),
        ]
    score = (
        f"{trained.metric.label} {significant(trained.metric.score_of(truth, trained.predicted))}"
    )
    if model.classes:
        right = METRICS["accuracy"].score_of(truth, trained.predicted)
        guess = np.bincount(truth.astype(int)).max() / len(truth)
        result = (
            f"the class of {model.target} was right for {right:.0%} ({score}). Always naming the "
            f"commonest class would be right for {guess:.0%}."
        )
    else:
        r2 = reported_r2(truth, trained.predicted)
        result = f"{model.target} is predicted {trust.quality(judgement)}: R² {r2:.2f}, {score}."
    return [
        f"At {len(truth):,} samples that the model had not seen, {result}",
        *trust.unreliable_parts(model.verdict),
        *trust.intervals(model.verdict),
        *_scope(trained),
    ]


def _scope(trained: LearnerFit) -> list[str]:
    folds = trained.folds
    if folds.kind == "auto" or (folds.kind == "random" and folds.clusters.grouped):
        sentences = [
            f"They were held out {trust.units(folds.clusters, 'as whole {}', 'at random')}."
        ]
        sentences += trust.clusters_found(folds.clusters, trained.tested.space, "samples")
    elif folds.kind == "spatial":
        sentences = ["They were whole areas, so this holds for new areas like them."]
    else:
        sentences = ["They lie among the training samples, as asked; expect less further away."]
    if trained.by_folds:
        sentences.append("Each sample was predicted by a model of the other folds.")
    if trained.by_folds and len(trained.held_out) > 1:
        sentences.append(
            f"The hold-out alone is too small to judge by; its {trained.metric.label}, which is "
            f"the SCORE, is {significant(trained.score)}."
        )
    return sentences


def methods(trained: LearnerFit) -> list[str]:
    model, folds = trained.model, trained.folds
    kind = "logistic regression" if model.classes else "least squares"
    if isinstance(model.scorer, Forest):
        kind = "gradient-boosted trees (Friedman 2001), with early stopping"
    units = (
        "whole areas"
        if folds.kind == "spatial"
        else trust.units(folds.clusters, "whole {}", "random locations")
    )
    test = f"{len(trained.tested):,} other samples, held out as {units}"
    if trained.by_folds:
        test = f"5-fold cross-validation of {units}"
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
        * bool(model.domain),
    ]


def training_report(trained: LearnerFit, layer: str, notes: Sequence[str], task: Task) -> Page:
    model = trained.model
    page = Page(f"A model of {model.target} in {layer}", verdict(trained))
    kind = (
        f"{len(model.scorer.trees):,} boosted trees"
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
            _add_confusion(page, trained)
        else:
            add_scatter(page, [model.target], trained.target[:, None], trained.predicted[:, None])
        add_coverage(page, model.verdict)
        _add_importance(page, trained, task)
    page.notes(notes)
    return page


def _add_confusion(page: Page, trained: LearnerFit) -> None:
    classes = trained.model.classes
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (trained.target.astype(int), _likeliest(trained)), 1)
    header = ("True class", *(f"Predicted {name}" for name in classes))
    page.table(header, [(name, *row) for name, row in zip(classes, counts.tolist())])


def _add_importance(page: Page, trained: LearnerFit, task: Task) -> None:
    held = trained.held_out
    if len(held) < _FEWEST_FOR_IMPORTANCE:
        return
    rows = held.take(np.random.default_rng(0).permutation(len(held))[:_IMPORTANCE_SAMPLE])
    probe = trained.model.probe(Places(rows.covariates.values, np.full((len(rows), 2), np.nan)))
    everywhere = Regions(["all"], np.zeros(len(rows), dtype=np.intp))
    settings = ImportanceSettings(min_samples=_FEWEST_FOR_IMPORTANCE)
    target = response_of(rows).values
    result = measure_importance(probe, target, everywhere, settings, task, Clusters(rows.clusters))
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
