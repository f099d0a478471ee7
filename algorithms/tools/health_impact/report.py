"""The report of ``healthimpact``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.data.doubts import any_doubt, reasons
from ....core.decisions.impact import Impact
from ....core.decisions.scenarios import Interval
from ....core.models.protocol import Output
from ....core.runtime.errors import counted, listed
from ...io.layers.crs import in_degrees
from ...reports import trust
from ...reports.figures import literal, name_rows
from ...reports.maps import add_areas
from ...reports.opening import Opening
from ...reports.page import Number, Page, significant, titled
from ...reports.plots import BLUE
from ...styles import palette
from .inputs import Study

EVERYONE = "everyone"

_MOST_AREAS = 5000
"""More would be slow to draw, and too small to see."""

_MOST_PLOTTED = 40
_NOTABLE = 0.001
_MOST_ATTRIBUTABLE = 0.5
_USUAL_RATES = (5e-7, 0.2)


def _count(value: float) -> Number:
    """Write three digits of an estimate, since more would claim too much."""
    if not math.isfinite(value) or abs(value) < 1000:
        return significant(value)
    number = significant(float(f"{value:.3g}"))
    number.value = float(value)
    return number


def total_in_words(study: Study, impact: Impact) -> str:
    """Finish the sentence "In all, ..."."""
    estimate, low, high = (_count(float(part)) for part in impact.total)
    level = f"{study.risk.counterfactual:g} {study.variable.output.units}".rstrip()
    above = f" above {level}" if study.risk.counterfactual else ""
    subject = study.variable.output.subject
    when = f" over {study.periods} periods" if study.periods > 1 else ""
    return f"{estimate} cases{when} are due to {subject}{above} (95% interval {low} to {high})"


def opening(study: Study, impact: Impact) -> Opening:
    """Return the report's first lines."""
    variable = study.variable
    result = [f"In all, {total_in_words(study, impact)}."]
    if impact.baseline:
        share = impact.total.estimate / impact.baseline
        result.append(
            f"That is {share:.1%} of the {_count(impact.baseline)} cases from all causes among "
            f"{impact.groups.counted[0]:,.0f} people, in the time that the rate is for."
        )
    details = []
    if study.periods > 1:
        details.append("People count once in each period that they have a row for.")
    if study.risk.relative < 1:
        details.append("The risk is below 1, so the cases are negative: they were prevented.")
    doubts = [*trust.cautions(variable.verdict), *_left_out(study, impact)]
    if not study.risk.uncertain:
        doubts.append("The interval takes the risk as certain, since it was given without one.")
    return Opening(
        result=" ".join(result),
        quality=trust.one_line(variable.judgement, variable.output.subject),
        weakness=doubts[0] if doubts else "The people and their rates are taken as exact.",
        advice=_advice(study, impact),
        details=[*slips(impact), *details, *_disparities(study, impact), *doubts],
    )


def _advice(study: Study, impact: Impact) -> str:
    if questions := slips(impact):
        return questions[0]
    if trust.unreliable_parts(study.variable.verdict):
        return "Do not quote these cases. Improve the map of the exposure first."
    if not study.risk.uncertain:
        return "Give RISK_LO and RISK_HI, so that the interval allows for the risk as well."
    return "Quote the cases with their interval, and name the study that the risk comes from."


def slips(impact: Impact) -> list[str]:
    """Question figures that are possible, but far likelier to be in the wrong unit."""
    lines = []
    if abs(impact.total.estimate) > _MOST_ATTRIBUTABLE * impact.baseline:
        lines.append(
            "Few exposures account for so much. Check that RISK is a ratio, such as 1.08 for 8% "
            "more, and that INCREMENT is in the variable's units."
        )
    rate = impact.baseline / impact.groups.counted[0]
    if rate and not _USUAL_RATES[0] < rate < _USUAL_RATES[1]:
        lines.append(f"A rate of {rate:.2g} for each person is unusual; check it, and RATE_PER.")
    return lines


def _disparities(study: Study, impact: Impact) -> list[str]:
    difference = impact.difference.take(slice(1, None))
    lines = []
    for side, clear in (("above", difference.low > 0), ("below", difference.high < 0)):
        if clear.any():
            names = listed([name for name, is_so in zip(study.groups, clear) if is_so])
            lines.append(f"Exposure is clearly {side} everyone's for {names}.")
    return lines or ["No group's exposure clearly differs from everyone's."] * bool(study.groups)


def _left_out(study: Study, impact: Impact) -> list[str]:
    places = impact.places
    cases = places.cases.estimate
    lines = []
    if uncounted := int(np.isnan(cases).sum()):
        people = 1 - impact.groups.counted[0] / impact.groups.people[0]
        lines.append(
            f"The total leaves out {counted(uncounted, 'place')} without a result, with "
            f"{people:.1%} of the known people."
        )
    total = float(np.nansum(np.abs(cases)))
    doubted = float(np.nansum(np.abs(cases[any_doubt(places.doubts, len(cases))])))
    if doubted > _NOTABLE * total:
        lines.append(
            f"{doubted / total:.1%} of the cases rest on an exposure that is not reliable."
        )
    if study.assigned and (outside := float(np.nansum(cases[study.assigned.outside]))):
        lines.append(f"Of the total, {_count(outside)} cases are at places in none of the areas.")
    return lines


def impact_report(study: Study, impact: Impact, notes: Sequence[str]) -> Page:
    """It names no place, since those may be people's homes."""
    page = Page(f"Health impact of {study.variable.output.subject}", opening(study, impact))
    _add_map(page, study, impact)
    page.details()
    _add_sources(page, study, impact)
    _add_groups(page, study, impact)
    places = impact.places
    if doubts := {reason: rows for reason, rows in places.doubts.items() if rows.any()}:
        page.heading("Places that are not reliable")
        page.table(
            ("Reason", "Places", "People", "Cases"),
            [
                (
                    reason,
                    int(rows.sum()),
                    round(np.nansum(places.people[rows])),
                    _count(np.nansum(places.cases.estimate[rows])),
                )
                for reason, rows in doubts.items()
            ],
        )
    page.notes(notes)
    return page


def _add_map(page: Page, study: Study, impact: Impact) -> None:
    """Only AREAS are drawn, and never the places."""
    if not (study.areas and study.assigned) or study.areas.count > _MOST_AREAS:
        return
    by_id = {area.id(): area.geometry() for area in study.areas.features()}
    geometries = [by_id[id_] for id_ in study.assigned.members]
    label = f"Cases due to {study.variable.output.subject}, per 100,000 people"
    add_areas(
        page,
        geometries,
        impact.areas.per_100k,
        any_doubt(impact.areas.doubts, len(geometries)),
        Output("per_100k", label, "amount"),
        degrees=in_degrees(study.areas.crs),
    )


def _add_sources(page: Page, study: Study, impact: Impact) -> None:
    page.heading("What the interval rests on")
    rows = [("The map's errors", impact.from_map)]
    if study.risk.uncertain:
        rows += [("The risk's interval", impact.from_risk), ("Both", impact.total)]
    page.table(
        ("Allowing for", "Cases", "Lower end", "Upper end"),
        [(label, *(_count(float(part)) for part in interval)) for label, interval in rows],
    )
    page.paragraph(
        "More samples would narrow only the map's part. The people and their rates are taken as "
        "exact, and the risk as true of these people at every level of exposure."
    )


def _with_ends(interval: Interval, row: int) -> list[Any]:
    estimate, low, high = (_count(float(part)) for part in interval.take(row))
    return [estimate, f"{low} to {high}".replace(" ", "\N{NO-BREAK SPACE}")]


def _add_groups(page: Page, study: Study, impact: Impact) -> None:
    page.heading("Who is exposed")
    groups = impact.groups
    names = [EVERYONE, *study.groups]
    why = reasons(groups.doubts, len(names))
    ends = "95% interval"
    units = study.variable.output.units
    exposure = titled("Exposure", units)
    page.table(
        ("Group", "People", exposure, ends, "Difference", ends, "Cases", ends, "Per 100,000", ""),
        [
            (
                name,
                round(groups.counted[row]),
                *_with_ends(impact.exposure, row),
                *(_with_ends(impact.difference, row) if row else ["", ""]),
                *_with_ends(groups.cases, row),
                groups.per_100k[row],
                f"Not reliable: {why[row]}" if why[row] else "",
            )
            for row, name in enumerate(names)
        ],
    )
    if not study.groups:
        return
    page.paragraph(
        "Much of the map's error is the same for all groups, so a difference can be clear where "
        "two exposures' intervals overlap. A group is taken to have the rate and the exposure of "
        "the places where it lives. Differences within a place are not seen."
    )
    shown = impact.difference.take(slice(1, _MOST_PLOTTED + 1))

    def draw(figure: Any) -> None:
        axes = figure.add_subplot()
        rows = np.arange(len(shown.estimate))
        axes.axvline(0, color=palette.INK, lw=0.8)
        axes.hlines(rows, shown.low, shown.high, color=BLUE)
        axes.plot(shown.estimate, rows, "o", color=BLUE)
        name_rows(axes, [literal(name) for name in study.groups[:_MOST_PLOTTED]])
        subject = literal(study.variable.output.subject)
        label = titled(f"Difference in {subject}", literal(units))
        axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))

    caption = "Each group's mean exposure less everyone's, with its 95% interval."
    page.figure(caption, (6, 1 + 0.3 * len(shown.estimate)), draw)


def methods(study: Study, impact: Impact) -> list[str]:
    """Return the sentences for a paper."""
    risk = study.risk
    interval = f" (95% interval {risk.low:g} to {risk.high:g})" if risk.uncertain else ""
    drawn = "the map, with the noise of a measurement," if study.noise else "the map"
    return [
        f"We kriged (Cressie 1993) {study.variable.output.subject} at "
        f"{counted(len(study.layer.ids), 'place')}.",
        f"The cases at each were its people, times {study.rate}, times the attributable fraction "
        f"1 − 1/RR. RR was {risk.relative:g}{interval} for each {risk.increment:g} above "
        f"{risk.counterfactual:g}, and log-linear.",
        "Estimates are means over the uncertainty of the exposure.",
        f"Intervals are percentiles of sums within {impact.scenarios} conditional simulations "
        f"(Shinozuka 1971) of {drawn}{' and of the risk' if risk.uncertain else ''}.",
    ]
