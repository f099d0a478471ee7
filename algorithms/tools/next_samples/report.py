"""The report of ``nextsamples``: what each further sample buys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.decisions.siting import Sites
from ....core.runtime.errors import counted
from ...reports import trust
from ...reports.figures import literal
from ...reports.maps import add_proposed_sites
from ...reports.opening import Opening
from ...reports.page import Number, Page, significant, titled
from ...reports.plots import BLUE
from .inputs import Plan

_ALL_BUT_SURE = 0.0005


def _units(plan: Plan) -> str:
    """Return those of the errors. A share has none, and nor have scores."""
    if plan.goal.threshold is not None:
        return ""
    return next(o.units for o in plan.goal.model.outputs() if o.name in plan.goal.outputs)


def error_label(plan: Plan) -> str:
    """Name what ``Sites.errors`` holds."""
    if plan.goal.threshold is None:
        return titled("Typical error of the map", _units(plan))
    return f"Share on the wrong side of {plan.goal.threshold:g}"


def _error(plan: Plan, value: float) -> Number:
    if plan.goal.threshold is not None:
        return Number.of(value, ".1%")
    return significant(value) if value >= 100 else Number.of(value, "#.3g")


def headline(plan: Plan, sites: Sites) -> str:
    """Say in one sentence what all of the sites buy."""
    what = f"the typical error in {plan.subject}"
    if plan.goal.threshold is not None:
        what = f"the share wrongly mapped as over or under {plan.goal.threshold:g}"
    first, last = (_error(plan, value) for value in sites.errors[[0, -1]])
    fall = f"from {first} to {last} {_units(plan)}".rstrip()
    samples = counted(len(sites.rows), "new sample")
    return f"With {samples}, expect {what} to fall {fall}, {plan.where}."


def opening(plan: Plan, sites: Sites) -> Opening:
    """Return the report's first lines."""
    doubts = trust.cautions(plan.verdict)
    if plan.goal.threshold is not None and sites.errors[0] < _ALL_BUT_SURE:
        doubts.append("Nearly nowhere is it in doubt; check that THRESHOLD is in the right units.")
    if not any(surface.summary.sill for surface in plan.goal.model.surfaces):
        doubts.append("The model found no pattern between samples, so one gap is as good as any.")
    if plan.in_hull:
        doubts.append(
            "The sites may lie anywhere among the samples, even at sea, unless you give an AREA."
        )
    advice = "Sample in the order of the ranks, and then fit the model again."
    falls = sites.errors[0] - sites.errors
    if len(sites.rows) > 3 and falls[-1] > 0:
        half = int(np.argmax(falls >= falls[-1] / 2))
        advice += f" Half of the gain comes with the first {counted(half, 'sample')}."
    quality = "These are the model's own expectations, and are as good as it is."
    if len(plan.verdict.judgements) == 1:
        quality += f" {trust.one_line(plan.verdict.judgements[0], plan.subject)}"
    return Opening(headline(plan, sites), quality, " ".join(doubts[:1]), advice, doubts)


def _add_map(page: Page, plan: Plan, sites: Sites) -> None:
    """Only sites on our own lattice are drawn, since the user's places may be people's homes."""
    if plan.candidates.source or plan.of_places:
        return
    network = plan.goal.model.surfaces.network
    proposed = network.unwrapped(plan.candidates.places.xy[sites.rows])
    samples = network.unwrapped(network.xy[network.first_rows])
    add_proposed_sites(page, samples, proposed, degrees=network.space.geographic)


def siting_report(plan: Plan, sites: Sites, notes: Sequence[str]) -> Page:
    """It gives no coordinates, since the places may be people's homes."""
    page = Page(f"Where to sample {plan.subject} next", opening(plan, sites))
    _add_map(page, plan, sites)
    page.details()
    page.heading("What each sample buys")

    def draw(figure: Any) -> None:
        axes = figure.add_subplot()
        percent = plan.goal.threshold is not None
        axes.plot(sites.errors * (100 if percent else 1), "o-", color=BLUE, ms=3)
        label = error_label(plan) + " (%)" if percent else "Typical error of the map"
        axes.set(xlabel="New samples", ylabel=titled(label, literal(_units(plan))))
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
        "A gain is the share of today's uncertainty, as a variance, that one sample takes away."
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
