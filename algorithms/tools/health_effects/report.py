"""The report of ``healtheffects``. It holds counts and coefficients, and nothing of a subject."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.health.effects import Effect, HealthFit, Interval
from ...reports.figures import literal, name_rows
from ...reports.page import Number, Page, significant
from ...styles import palette


def _scaled(fit: HealthFit, effect: Effect, interval: Interval, step: float) -> np.ndarray:
    """Return the estimate and its interval for a step in the exposure; odds ratios if logistic."""
    values = np.array([effect.estimate, interval.low, interval.high]) * step
    return np.exp(np.minimum(values, 700)) if fit.logistic else values


def _written(values: np.ndarray) -> Number:
    return Number("{} ({} to {})".format(*map(significant, values)))


def verdict(fit: HealthFit) -> list[str]:
    known = [effect for effect in fit.exposures if np.isfinite(effect.interval.p)]
    found = [effect for effect in known if effect.interval.p < 0.05]
    change = "an odds ratio of" if fit.logistic else "a change of"
    sentences = [
        f"Among {fit.subjects:,} subjects, {len(found)} of {len(known)} exposures had a "
        f"95% interval that excludes no effect on {fit.endpoint}."
    ]
    if not known:
        sentences = [f"The {fit.subjects:,} subjects say nothing of effects on {fit.endpoint}."]
    if unknown := [effect.label for effect in fit.exposures if not np.isfinite(effect.interval.p)]:
        sentences.append(f"No interval could be computed for {', '.join(unknown)}.")
    for effect in found:
        per_iqr = _written(_scaled(fit, effect, effect.interval, effect.iqr))
        sentences.append(
            f"An interquartile range more of {effect.label} goes with {change} {per_iqr}."
        )
    if not fit.replicates:
        sentences.append("These intervals ignore the error in the predicted exposures.")
    elif known:
        ratio = np.mean([effect.interval.se / effect.naive.se for effect in known])
        sentences.append(
            f"The intervals allow for error in the predicted exposures, and are {ratio:.2f} times "
            "as wide as the ordinary ones."
        )
    return [
        *sentences,
        "They do not allow for missing confounders, or for testing several exposures.",
    ]


def health_report(fit: HealthFit, confounders: Sequence[str], notes: Sequence[str]) -> str:
    page = Page(f"Effects on {fit.endpoint}", verdict(fit))
    measure = "Odds ratio" if fit.logistic else f"Change in {fit.endpoint}"
    page.paragraph(
        f"{'Logistic' if fit.logistic else 'Linear'} regression on all exposures together, "
        f"adjusted for: {', '.join(confounders) or 'nothing'}. "
        f"Bootstrap replicates: {fit.replicates:,}."
    )

    def draw(figure: Any) -> None:
        axes = figure.add_subplot()
        styles = [("Ordinary", "naive", "#999999", 0.15)]
        if fit.replicates:
            styles.insert(0, ("Bootstrap", "interval", palette.DIVERGING[0], -0.1))
        for label, kind, colour, offset in styles:
            middle, low, high = np.array(
                [_scaled(fit, e, getattr(e, kind), e.iqr) for e in fit.exposures]
            ).T
            rows = np.arange(len(middle)) + offset
            axes.hlines(rows, low, high, color=colour)
            axes.plot(middle, rows, "s", ms=5, color=colour, label=label)
        axes.axvline(int(fit.logistic), color=palette.INK, lw=0.8)
        name_rows(axes, [literal(effect.label) for effect in fit.exposures])
        axes.set(xlabel=f"{literal(measure)} per interquartile range", ylim=(len(rows) - 0.5, -0.5))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=2)

    page.figure(
        "Each exposure's effect, with 95% intervals.", (7.5, 1.3 + 0.55 * len(fit.exposures)), draw
    )
    page.table(
        (
            "Exposure",
            f"{measure} per unit",
            "IQR",
            "Per IQR",
            "p",
            "Per IQR, ordinary",
            "p, ordinary",
        ),
        [
            (e.label, _written(_scaled(fit, e, e.interval, 1)), e.iqr)
            + (_written(_scaled(fit, e, e.interval, e.iqr)), e.interval.p)
            + (_written(_scaled(fit, e, e.naive, e.iqr)), e.naive.p)
            for e in fit.exposures
        ],
    )
    page.notes(
        [*notes, *(f"No interval for {e.label}: {e.reason}." for e in fit.exposures if e.reason)]
    )
    return page.html()
