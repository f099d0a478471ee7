"""The report of ``nextsamples``: what each further sample buys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.decisions.siting import Sites
from ....core.runtime.errors import counted
from ...reports import trust
from ...reports.page import Number, Page, significant
from ...reports.plots import BLUE
from .inputs import Plan

_ALL_BUT_SURE = 0.0005


def error_label(plan: Plan) -> str:
    """Name what ``Sites.errors`` holds."""
    if plan.goal.threshold is None:
        return "Typical error of the map"
    return f"Share on the wrong side of {plan.goal.threshold:g}"


def _error(plan: Plan, value: float) -> Number:
    if plan.goal.threshold is not None:
        return Number.of(value, ".1%")
    return significant(value) if value >= 100 else Number.of(value, "#.3g")


def headline(plan: Plan, sites: Sites) -> str:
    """Say in one sentence what all of the sites buy."""
    what = f"the typical error in {plan.subject}"
    if plan.goal.threshold is not None:
        what = f"the share that is mapped on the wrong side of {plan.goal.threshold:g}"
    first, last = (_error(plan, value) for value in sites.errors[[0, -1]])
    samples = counted(len(sites.rows), "new sample")
    return f"With {samples}, expect {what} to fall from {first} to {last}, {plan.where}."


def verdict(plan: Plan, sites: Sites) -> list[str]:
    """Return the report's first lines."""
    lines = [headline(plan, sites)]
    falls = sites.errors[0] - sites.errors
    if len(sites.rows) > 3 and falls[-1] > 0:
        half = int(np.argmax(falls >= falls[-1] / 2))
        lines.append(f"Half of that fall comes with the first {counted(half, 'sample')}.")
    if plan.goal.threshold is not None and sites.errors[0] < _ALL_BUT_SURE:
        lines.append("Nearly nowhere is it in doubt; check that THRESHOLD is in the right units.")
    if plan.in_hull:
        lines.append(
            "The sites may lie anywhere among the samples, even at sea, unless you give an AREA."
        )
    summaries = [surface.summary for surface in plan.goal.model.surfaces]
    if not any(summary.sill for summary in summaries):
        lines.append(
            "The model found no pattern between samples, so one gap is as good as another."
        )
    return [*lines, *trust.cautions(plan.verdict)]


def siting_report(plan: Plan, sites: Sites, notes: Sequence[str]) -> Page:
    """It gives no coordinates, since the places may be people's homes."""
    page = Page(f"Where to sample {plan.subject} next", verdict(plan, sites))
    page.heading("What each sample buys")

    def draw(figure: Any) -> None:
        axes = figure.add_subplot()
        percent = plan.goal.threshold is not None
        axes.plot(sites.errors * (100 if percent else 1), "o-", color=BLUE, ms=3)
        axes.set(xlabel="New samples", ylabel=error_label(plan) + " (%)" * percent)
        axes.locator_params(axis="x", integer=True)

    page.figure("Stop where the curve flattens, or where it is low enough for you.", (6, 3.2), draw)
    page.paragraph(_meaning(plan))
    falls = 1 - sites.errors[1:] / max(sites.errors[0], 1e-100)
    page.table(
        ("Rank", "Gain", error_label(plan), "Fall so far"),
        [
            (rank, Number.of(gain, ".2%"), _error(plan, error), Number.of(fall, ".1%"))
            for rank, (gain, error, fall) in enumerate(zip(sites.gains, sites.errors[1:], falls), 1)
        ],
    )
    page.paragraph(
        "A gain is the share of today's uncertainty, as a variance, that one sample takes away. "
        "These are the model's expectations. Fit it again with the new samples before a next round."
    )
    page.notes(notes)
    return page


def _meaning(plan: Plan) -> str:
    if plan.goal.threshold is None:
        return (
            "The typical error is the root of the surface's mean squared error. It leaves out the "
            "noise of a single measurement (the nugget), which no sample elsewhere can lower."
        )
    return (
        "A spot is on the wrong side if the map makes it likelier over the threshold while a "
        "measurement there would be under it, or the reverse. The noise of a measurement keeps "
        "that share above zero, however many samples you take."
    )


def methods(plan: Plan, sites: Sites) -> list[str]:
    """Return the sentences for a paper."""
    weighing = "in the variable's own units"
    if plan.goal.threshold is not None:
        weighing = (
            "as a share of the whole variance at each place, and weighted by the normal density "
            f"of its distance from {plan.goal.threshold:g} in standard errors"
        )
    return [
        f"We chose {counted(len(sites.rows), 'site')} among {counted(sites.usable, 'candidate')}, "
        f"one at a time. Each was the one that most lowered the mean kriging variance (Cressie "
        f"1993) of {plan.subject} {plan.where}, {weighing}.",
        "The model's parameters were held fixed.",
    ]
