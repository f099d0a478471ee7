"""What the report of a fit says about time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.data.space import Space
from ...core.geostat.summary import Scale, Summary
from ...core.models.study import Study
from ..styles import palette
from .figures import literal
from .page import Page
from .plots import BLUE

_MOST_TICKS = 8


def over_time(summary: Summary, space: Space) -> str:
    """Say what lasts and what passes; nothing for a model without time."""
    if summary.over_time is None:
        return ""
    persistent, transient, correlation = summary.over_time

    def describe(part: Scale) -> str:
        return f"{part.variance / summary.total:.0%} (over about {space.describe(part.range)})"

    others = sum(part.variance for part in summary.others)
    noise = 1 - (persistent.variance + transient.variance + others) / summary.total
    text = (
        f"Each period has its own level. Of the residual variance, {describe(persistent)} is a "
        f"pattern that lasts, {describe(transient)} one that changes, and {noise:.0%} is noise."
    )
    if correlation is None:
        return f"{text} The periods are names, so no two are taken as closer than others."
    return f"{text} What changes correlates {correlation:.2f} with the next period."


def add_periods(
    page: Page, titles: Sequence[str], study: Study, observed: np.ndarray, predicted: np.ndarray
) -> None:
    """Plot (rows, panels) of held-out predictions through time, if there is a TIME_FIELD."""
    if (timeline := study.monitors.timeline) is None or study.periods is None:
        return
    codes, x = study.periods.codes, timeline.steps
    ticks = np.arange(len(x))[:: -(-len(x) // _MOST_TICKS)]
    line = ("" if timeline.kind == "names" else "-") + "o" * (len(x) <= 40)

    def draw(figure: Any) -> None:
        heights = {"height_ratios": [2] * len(titles) + [1]}
        *panels, counts = figure.subplots(len(titles) + 1, sharex=True, gridspec_kw=heights)
        for axes, title, measured, held in zip(panels, titles, observed.T, predicted.T):
            rows = [(codes == t) & ~np.isnan(measured) for t in range(len(x))]
            low, high, mean, error = np.array(
                [
                    [*np.quantile(measured[r], [0.1, 0.9]), measured[r].mean(), held[r].mean()]
                    if r.any()
                    else [np.nan] * 4
                    for r in rows
                ]
            ).T
            axes.vlines(x, low, high, color=BLUE, alpha=0.25, lw=min(400 / (x[-1] + 1), 8))
            axes.plot(x, mean, line, ms=4, color=BLUE, label="Measured")
            axes.plot(x, error, line, ms=2, lw=0.7, color=palette.INK, label="Held out")
            axes.set_ylabel(literal(title))
        panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=2)
        counts.bar(x, np.bincount(codes, minlength=len(x)), 0.8, color="#999999")
        counts.set(ylabel="Values", xticks=x[ticks])
        counts.set_xticklabels([literal(timeline.labels[t]) for t in ticks])

    page.figure(
        "Each period's mean, with bars that span four values in five, and how many it has.",
        (10, 1.4 + 1.7 * len(titles)),
        draw,
    )
