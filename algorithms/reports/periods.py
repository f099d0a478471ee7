"""What the report of a fit says about time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.data.space import Space
from ...core.geostat.summary import Summary
from ...core.models.study import Study
from ...core.validation.long_term import LongTerm
from ..styles import palette
from .figures import literal
from .page import Page, fixed, with_units
from .plots import BLUE
from .shares import whole_percentages

_MOST_TICKS = 8
_NOTABLY_WIDER = 1.05


def over_time(summary: Summary, space: Space) -> str:
    """Say what lasts and what passes; nothing for a model without time."""
    if summary.over_time is None:
        return ""
    persistent, transient, correlation = summary.over_time

    parts = [persistent.variance, transient.variance, *(part.variance for part in summary.others)]
    noise, lasting, changing, *_ = whole_percentages([max(summary.total - sum(parts), 0), *parts])
    text = (
        f"Each period has its own level. Of the variation that is left, {lasting}% is a pattern "
        f"that lasts (over about {space.describe(persistent.range)}), {changing}% is one that "
        f"changes (over about {space.describe(transient.range)}), and {noise}% is noise."
    )
    if correlation is None:
        return f"{text} The periods are names, so no two are taken as closer than others."
    return f"{text} The changing pattern has a correlation of {correlation:.2f} with the next one."


def long_term_verdict(found: LongTerm | None, units: str) -> list[str]:
    """Say how well the held-out sites' means over time were predicted."""
    if found is None:
        return []
    text = (
        f"The long-term means of {found.sites} unseen sites, which is what a cohort study uses, "
        f"are predicted with R² {found.r2:.2f} and an RMSE of {with_units(found.rmse, units)}."
    )
    if found.wider < _NOTABLY_WIDER:
        return [text]
    return [
        text,
        f"To cover those, the errors of such means are made {found.wider:.1f} times as large.",
    ]


def long_term_methods(found: Sequence[LongTerm | None]) -> list[str]:
    """Return the sentence for a methods paragraph, if any errors were fitted to long-term means."""
    if not any(own and own.lasting for own in found):
        return []
    return [
        "Away from the samples, an error that lasts over time was added, so that errors matched "
        "those of the held-out sites' long-term means."
    ]


def add_long_term(page: Page, titles: Sequence[str], found: Sequence[LongTerm | None]) -> None:
    """Tabulate the validation of the sites' means over time, if there was one."""
    rows = [
        (title, own.sites, fixed(own.r2), own.rmse, own.inside_before, fixed(own.wider), own.inside)
        for title, own in zip(titles, found)
        if own is not None
    ]
    if not rows:
        return
    page.paragraph(
        "Each held-out site's mean over time. Where the model's errors are too small for those, an "
        "error that lasts is added away from the samples. Only the last count, which is of the "
        "same sites, includes it."
    )
    page.table(
        ("Long-term mean", "Sites", "R²", "RMSE", "Inside at first", "Widened by", "Inside"), rows
    )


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
        "Each period's mean, as measured and as predicted. A pale bar spans the middle 80% of that "
        "period's measurements. The grey bars count them.",
        (10, 1.4 + 1.7 * len(titles)),
        draw,
    )
