"""The report of ``trainmodel``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.data.observations import Places
from ....core.explain.regional import ImportanceSettings, Regions, measure_importance
from ....core.models.learners.forest import Forest
from ....core.models.learners.training import LearnerFit
from ....core.runtime.task import Task
from ....core.validation.metrics import METRICS, reported_r2
from ...reports import trust
from ...reports.page import Page, significant
from ...reports.plots import add_scatter, draw_ranking

_IMPORTANCE_SAMPLE = 5000
_MOST_FEATURES = 30


def _likeliest(trained: LearnerFit) -> np.ndarray:
    predicted = trained.predicted
    return (predicted > 0.5).astype(int) if predicted.ndim == 1 else predicted.argmax(axis=1)


def verdict(trained: LearnerFit, validation: str) -> list[str]:
    model, truth = trained.model, trained.target
    if not math.isfinite(trained.score):
        return ["Too few samples were held out to test the model, so nothing shows how good it is."]
    score = f"{trained.metric.label} {significant(trained.score)}"
    if model.classes:
        right = METRICS["accuracy"].score_of(truth, trained.predicted)
        guess = np.bincount(truth.astype(int)).max() / len(truth)
        result = (
            f"the class of {model.target} was right for {right:.0%} ({score}). Always naming the "
            f"commonest class would be right for {guess:.0%}."
        )
    else:
        r2 = reported_r2(truth, trained.predicted)
        result = f"{model.target} is predicted {trust.quality(r2)}: R² {r2:.2f}, {score}."
    scope = (
        "They were whole clusters, so this holds for new areas like them."
        if validation == "spatial"
        else "They lie among the training samples; expect less in new areas."
    )
    return [f"At {len(truth):,} samples that the model had not seen, {result}", scope]


def training_report(
    trained: LearnerFit, validation: str, layer: str, notes: Sequence[str], task: Task
) -> str:
    model = trained.model
    page = Page(f"A model of {model.target} in {layer}", verdict(trained, validation))
    kind = (
        f"{len(model.scorer.trees):,} boosted trees"
        if isinstance(model.scorer, Forest)
        else "A linear model"
    )
    page.paragraph(
        f"{kind}, trained on {trained.trained.sum():,} samples. Features: "
        f"{', '.join(feature.name for feature in model.features)}."
    )
    if math.isfinite(trained.score):
        page.heading("The held-out samples")
        if model.classes:
            _add_confusion(page, trained)
        else:
            add_scatter(page, [model.target], trained.target[:, None], trained.predicted[:, None])
        _add_importance(page, trained, task)
    page.notes(notes)
    return page.html()


def _add_confusion(page: Page, trained: LearnerFit) -> None:
    classes = trained.model.classes
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (trained.target.astype(int), _likeliest(trained)), 1)
    header = ("True class", *(f"Predicted {name}" for name in classes))
    page.table(header, [(name, *row) for name, row in zip(classes, counts.tolist())])


def _add_importance(page: Page, trained: LearnerFit, task: Task) -> None:
    rows = np.random.default_rng(0).permutation(len(trained.target))[:_IMPORTANCE_SAMPLE]
    probe = trained.model.probe(Places(trained.values[rows], np.full((len(rows), 2), np.nan)))
    everywhere = Regions(["all"], np.zeros(len(rows), dtype=np.intp))
    settings = ImportanceSettings(min_samples=20)
    result = measure_importance(probe, trained.target[rows], everywhere, settings, task)
    ranked = sorted((f for f in result.regions[0].features if f.rank), key=lambda f: f.rank or 0)
    ranked = ranked[:_MOST_FEATURES]

    def draw(figure: Any) -> None:
        draw_ranking(figure.add_subplot(), ranked, result.metric.change)

    if ranked:
        caption = "Importance of each feature over the held-out samples, with its 95% interval."
        page.figure(caption, (6, 1 + 0.26 * len(ranked)), draw)
