"""What the report of ``trainmodel`` says and shows of classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.models.learners.prevalence import population_weights
from ....core.models.learners.training import LearnerFit
from ....core.validation.classes import Curve, auc_interval, calibration, precision
from ....core.validation.metrics import METRICS
from ...reports.figures import grid, grid_size, literal
from ...reports.page import Page, fixed, percent, significant
from ...styles import palette

_MOST_CURVES = 10
_MOST_POINTS = 400


def _auc(fit: LearnerFit) -> str:
    tested = fit.tested
    auc, low, high = auc_interval(tested.target, tested.predicted, tested.samples.clusters)
    return f"{auc:.2f}" + ("" if np.isnan(low) else f" (95% interval {low:.2f} to {high:.2f})")


def _counts(fit: LearnerFit) -> np.ndarray:
    """Return (true classes, given classes)."""
    counts = np.zeros((len(fit.model.classes),) * 2, dtype=int)
    np.add.at(counts, (fit.tested.target.astype(int), fit.tested.classes), 1)
    return counts


def _shares(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def _share(value: float) -> str:
    return f"{100 * value:.2g}%" if value < 0.1 else f"{value:.0%}"


def result_in_words(fit: LearnerFit) -> list[str]:
    """Finish the sentence "At so many samples that the model had not seen, ...", and go on."""
    model = fit.model
    counts = _counts(fit)
    found = _shares(np.diag(counts), counts.sum(axis=1))
    if np.isnan(found).sum() >= len(found) - 1:
        return ["only one class occurs, so nothing can be said of its skill."]
    if len(model.classes) > 2:
        right = METRICS["accuracy"].score_of(fit.tested.target, fit.tested.predicted)
        guess = counts.sum(axis=1).max() / counts.sum()
        worst = int(np.nanargmin(found))
        return [
            f"the class of {model.target} was right for {right:.0%}, with an AUC of {_auc(fit)}.",
            f"Always naming the commonest class would be right for {guess:.0%}.",
            f"It does worst on '{model.classes[worst]}', of which it finds {found[worst]:.0%}.",
        ]
    negative, positive = model.classes
    return [
        f"the AUC for {model.target} is {_auc(fit)}, where 0.5 is chance and 1 is perfect.",
        f"The map of classes says '{positive}' above a probability of {model.threshold:.2g}. That "
        f"finds {found[1]:.0%} of '{positive}' (sensitivity), and leaves {found[0]:.0%} of "
        f"'{negative}' alone (specificity).",
        *_prevalence(fit, found),
    ]


def _prevalence(fit: LearnerFit, found: np.ndarray) -> list[str]:
    prevalence = fit.model.prevalence or 0.0
    positive = fit.model.classes[1]
    if fit.learner.background and fit.learner.prevalence is None:
        return [
            "The probabilities only rank the places, since their level depends on the number of "
            "background points. If you know the share of the map that has it, set PREVALENCE."
        ]
    source = "as you gave it"
    if fit.learner.prevalence is None:
        source = "as in the samples; if the true share is another, set PREVALENCE"
    sentences = [
        f"The probabilities assume that {_share(prevalence)} of places are '{positive}', {source}."
    ]
    right = float(precision(found[1], found[0], prevalence))
    if not (fit.learner.background or np.isnan(right)):
        sentences.append(
            f"The map is then right at {_share(right)} of its '{positive}' (precision)."
        )
    return sentences


def add_classes(page: Page, fit: LearnerFit) -> None:
    """Add what each class was taken for, and the curves of the commonest ones."""
    classes = fit.model.classes
    counts = _counts(fit)
    recall = _shares(np.diag(counts), counts.sum(axis=1))
    right = _shares(np.diag(counts), counts.sum(axis=0))
    page.table(
        (
            "True class",
            *(f"Called {name}" for name in classes),
            "Recall",
            "Precision in the samples",
        ),
        [
            (name, *row, percent(recall[k]), percent(right[k]))
            for k, (name, row) in enumerate(zip(classes, counts.tolist()))
        ],
    )
    present = np.flatnonzero(counts.sum(axis=1)).tolist()
    if len(present) < 2:
        return
    shown = (
        [1] if len(classes) == 2 else sorted(present, key=lambda k: -counts[k].sum())[:_MOST_CURVES]
    )
    _add_curves(page, fit, shown, recall)
    if len(classes) == 2:
        _add_thresholds(page, fit)


def _add_curves(page: Page, fit: LearnerFit, shown: list[int], recall: np.ndarray) -> None:
    model = fit.model
    truth = fit.tested.target
    two = len(model.classes) == 2
    weights = np.ones(len(truth))
    if fit.learner.prevalence is not None and not fit.learner.background:
        weights = population_weights(truth, fit.learner.prevalence, background=False)
    # Beside a background, only the order of the probabilities can be checked.
    panels = 1 if fit.learner.background else 3

    def draw(figure: Any) -> None:
        roc, *others = grid(figure, panels)
        roc.plot([0, 1], [0, 1], color=palette.NEUTRAL, lw=0.8)
        roc.set(
            title="ROC curve", xlabel="False alarms (1 − specificity)", ylabel="Found (sensitivity)"
        )
        for k, colour in zip(shown, palette.category_colours(list(map(str, shown))).values()):
            chances = fit.tested.predicted if two else fit.tested.predicted[:, k]
            curve = Curve.of(truth == k, chances)
            points = np.unique(np.linspace(0, len(curve.thresholds) - 1, _MOST_POINTS).astype(int))
            found = curve.sensitivity[points]
            spared = curve.specificity[points]
            roc.plot(1 - spared, found, color=colour, label=literal(model.classes[k]))
            if others:
                prevalence = float(np.average(truth == k, weights=weights))
                others[0].plot(found, precision(found, spared, prevalence), color=colour)
                others[0].axhline(prevalence, color=colour, lw=0.6, ls=":")
                others[1].plot(
                    *calibration(truth == k, chances, weights).T, "o-", color=colour, ms=3
                )
        if two:
            roc.plot(1 - recall[0], recall[1], "o", color=palette.INK)
        else:
            roc.legend(fontsize=7, loc="lower right")
        if others:
            others[0].set(
                title="Precision and recall",
                xlabel="Found (recall)",
                ylabel="Right (precision)",
                ylim=(0, 1.03),
            )
            others[1].axline((0, 0), slope=1, color=palette.NEUTRAL, lw=0.8)
            others[1].set(title="Calibration", xlabel="Predicted probability", ylabel="True share")

    caption = "The nearer the ROC curve is to the top left corner, the better."
    if two:
        caption += " The dot is the map of classes."
    if panels > 1:
        caption += (
            " Guessing would have the dotted precision. Probabilities that can be taken at their "
            "word lie on the line of the calibration."
        )
    page.figure(caption, grid_size(panels), draw)


def _add_thresholds(page: Page, fit: LearnerFit) -> None:
    curve = Curve.of(fit.tested.target == 1, fit.tested.predicted)
    steps = np.unique(np.searchsorted(curve.sensitivity, [0.5, 0.6, 0.7, 0.8, 0.9, 0.95]))
    page.paragraph(
        "The threshold of the map of classes is the one nearest to finding all and raising no "
        "false alarm. Each fold was tested with one that was chosen on the others. If one kind of "
        "mistake costs you more, apply another to pred yourself."
    )
    page.table(
        ("Threshold", "Sensitivity", "Specificity"),
        [
            (
                significant(curve.thresholds[k]),
                fixed(curve.sensitivity[k]),
                fixed(curve.specificity[k]),
            )
            for k in steps
        ],
    )
