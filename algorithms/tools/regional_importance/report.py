"""The report of ``regionalimportance``."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from ....core.explain.diagnosis import HIGH_ERROR, LOW_IMPORTANCE, REAL_SKILL
from ....core.explain.groups import STRONG_CORRELATION
from ....core.explain.result import Importance
from ....core.explain.summary import Cause, RegionImportance
from ....core.runtime.errors import Advice, counted
from ...io.layers.regions import RegionMap
from ...reports.opening import Opening
from ...reports.page import Page, significant, with_units
from ...styles import palette
from .maps import add_contrast_map, add_diagnosis_map, add_dominant_map
from .plots import add_curves, add_ranking_and_heat_map
from .rival import add_gains
from .rival import sentences as on_the_rival
from .surface import MappedSurface

_MOST_ROWS = 500
_POOR = ("missing driver", "over-reliant")
_WAYS: dict[str | None, str] = {"raises": "is upward", "lowers": "is downward", "mixed": "is mixed"}
_REMEDIES = {
    Cause.FEW_SAMPLES: "Use larger regions, or lower MIN_SAMPLES.",
    Cause.FEW_OF_A_CLASS: "Use larger regions, so that each holds both classes.",
    Cause.FEW_CLUSTERS: "Use larger regions.",
    Cause.NO_SKILL_HERE: "The model has skill overall; larger regions may show it.",
}


def opening(
    result: Importance, scope: Sequence[str], surface: MappedSurface | None, units: str
) -> Opening:
    """Return the report's first lines. The ``units`` are those of what is predicted."""
    scored = [region for region in result.regions if region.reason is None]
    leaders = _leaders(scored)
    weaknesses = _weaknesses(result)
    details = [
        *leaders,
        *weaknesses,
        *_directions(scored, result.groups),
        *_contrasts(scored),
        *(surface.sentences if surface else ()),
    ]
    if result.groups:
        groups = counted(len(result.groups), "group")
        details.append(f"Strongly correlated predictors are judged together, in {groups}.")
    rival = on_the_rival(result)
    details += [*rival, *scope]
    if result.correlated:
        hint = f"to shuffle them together, set GROUPS to {result.groups_hint}"
        details.append(
            Advice(f"Some predictors are strongly correlated, and hide each other; {hint}")
        )
    return Opening(
        result=" ".join([*leaders[:1], *rival[:1]]) or "No predictor leads in any region.",
        quality=" ".join([_reliable(result), *_score(result, units)]),
        weakness=" ".join(weaknesses[:2]),
        advice=_advice(result),
        details=details,
    )


def _leaders(regions: Sequence[RegionImportance]) -> list[str]:
    leaders = Counter(region.dominant.name for region in regions if region.dominant)
    if not leaders:
        return []
    counts = ", ".join(f"{name} in {counted(n, 'region')}" for name, n in leaders.most_common(3))
    clear = counted(sum(bool(region.clear) for region in regions), "region")
    return [
        f"Of the reliable regions, the model relies most on {counts}.",
        f"In {clear}, the leading predictor is clearly first: chance could not explain its lead.",
    ]


def _score(result: Importance, units: str) -> list[str]:
    if math.isfinite(result.score):
        name = result.metric.label
        score: str = significant(result.score)
        if result.metric.name in ("rmse", "mae"):
            name = f"typical error ({name})"
            score = with_units(result.score, units)
        return [f"Over all scored samples, the model's {name} is {score}."]
    if result.skill is None:
        return ["Without a target, this shows what moves the prediction, right or wrong."]
    return []


def _poor_regions(result: Importance) -> int:
    return sum(region.diagnosis in _POOR for region in result.regions)


def _weaknesses(result: Importance) -> list[str]:
    sentences = []
    if result.why_unreliable:
        sentences.append(f"Nothing can be read into this map, because {result.why_unreliable}.")
    if result.causes:
        counts = "; ".join(
            f"{counted(n, 'region')} ({why.value})" for why, n in result.causes.items()
        )
        sentences.append(f"Hatched as not reliable: {counts}.")
    if poor := _poor_regions(result):
        diagnoses = Counter(region.diagnosis for region in result.regions)
        found = " and ".join(f"'{name}' in {diagnoses[name]}" for name in _POOR if diagnoses[name])
        sentences.append(
            f"The model works poorly in {counted(poor, 'region')}, hatched or not: the diagnosis "
            f"is {found}."
        )
    return sentences


def _advice(result: Importance) -> str:
    if result.why_unreliable:
        return "Do not use this map. It needs a model that predicts samples it has not seen."
    if all(region.reason for region in result.regions):
        cause = next(iter(result.causes))
        return _REMEDIES.get(cause, "Do not use this map. The table of regions says why.")
    if _poor_regions(result):
        return "Look at the map of diagnoses below. Its table says what to try in the poor regions."
    return "Read the map as what the model uses in each region. It does not show causes."


def _reliable(result: Importance) -> str:
    sound = sum(region.reason is None for region in result.regions)
    verb = "has" if sound == 1 else "have"
    return f"{sound:,} of {counted(len(result.regions), 'region')} {verb} a reliable result."


def one_line(result: Importance) -> str:
    if result.why_unreliable:
        return f"Nothing can be read into this map, because {result.why_unreliable}."
    score = f" The model's {result.metric.label} is {significant(result.score)}."
    return (
        f"{_reliable(result)}"
        f"{score * math.isfinite(result.score)} Importance shows what a model uses, not causes."
    )


def _directions(regions: Sequence[RegionImportance], groups: dict[str, list[str]]) -> list[str]:
    found = [region.dominant for region in regions if region.dominant and region.dominant.direction]
    sentences = []
    for name, _ in Counter(feature.name for feature in found).most_common(2):
        ways = Counter(feature.direction for feature in found if feature.name == name)
        counts = ", ".join(f"{_WAYS[way]} in {count}" for way, count in ways.most_common())
        what = f"the group of {groups[name][0]}" if name in groups else name
        sentences.append(f"Where {what} leads, its effect on the prediction {counts}.")
    return sentences


def _contrasts(regions: Sequence[RegionImportance]) -> list[str]:
    if len(regions) < 2:
        return []
    found = Counter(region.stands_out.name for region in regions if region.stands_out)
    if not found:
        return ["No predictor clearly matters more in one region than in the others."]
    counts = ", ".join(f"{name} in {count}" for name, count in found.most_common(4))
    return [
        f"In {counted(sum(found.values()), 'region')} a predictor stands out, mattering more than "
        f"it does elsewhere: {counts}."
    ]


def importance_report(
    result: Importance,
    first_lines: Opening,
    model: str,
    region_map: RegionMap,
    surface: MappedSurface | None,
    notes: Sequence[str],
) -> Page:
    """Return the whole report."""
    page = Page("Regional importance", first_lines)
    caption = "The predictor that the model relies on most in each region."
    add_dominant_map(page, result, region_map, caption)
    page.paragraph(
        f"Model: {model}. A predictor, or feature, is a field or raster that the model uses. Its "
        f"importance is the {result.metric.change} when its values are shuffled. That shows what "
        "the model uses, not what causes the outcome."
    )
    page.details()
    if result.groups or result.correlated:
        page.heading("Correlated predictors")
    if result.groups:
        page.paragraph(
            f"Rank correlations of {STRONG_CORRELATION} or more link the predictors of each group "
            "below. One at a time they hide each other, so the group competes in their place. "
            "Their own importances are kept, without a rank."
        )
        page.table(("Group", "Predictors"), [(g, ", ".join(m)) for g, m in result.groups.items()])
    if result.correlated:
        page.paragraph(
            f"These predictors have rank correlations of {STRONG_CORRELATION} or more. Shuffled "
            "one at a time they hide each other, so do not read much into their order."
        )
        page.bullets(", ".join(names) for names in result.correlated)
        page.paragraph("To shuffle them together, paste this as GROUPS:")
        page.code(result.groups_hint)
    add_gains(page, result)
    page.heading("Importance overall, and in each region")
    add_ranking_and_heat_map(page, result)
    add_contrast_map(page, result, region_map)
    if surface:
        caption = "The leading predictor among each place's nearest samples."
        add_dominant_map(page, surface.classes, surface.shapes, caption)
    add_curves(page, result)
    _add_diagnoses(page, result, region_map)
    _add_regions(page, result)
    page.notes(notes)
    return page


def _add_diagnoses(page: Page, result: Importance, region_map: RegionMap) -> None:
    counts = Counter(region.diagnosis for region in result.regions if region.diagnosis)
    if not counts:
        return
    advice = {
        "healthy": "The model works here, through its predictors.",
        "easy": "The errors are small, and no one predictor matters much.",
        "missing driver": "Look for a predictor that the model lacks. If a driver may act "
        "differently here, add the coordinates as predictors. Try the new model as the RIVAL.",
        "over-reliant": "The model leans on a predictor that serves it badly here.",
        "no skill": "The model has none anywhere, so its importances say nothing.",
    }
    page.heading("Diagnosis")
    add_diagnosis_map(page, result, region_map)
    page.paragraph(
        f"The model works in a region where its AUC is at least {REAL_SKILL['auc']}, or its R² "
        f"{REAL_SKILL['r2']}, or its errors are small beside the spread in most regions. An error "
        f"over {HIGH_ERROR} times the regions' mean counts against it, unless its "
        "skill there is strong. Importance is low where it is slight, or under "
        f"{LOW_IMPORTANCE} times the mean of the regions' largest."
    )
    page.table(
        ("Diagnosis", "Meaning", "Reading", "Regions"),
        [
            (name, meaning, advice[name], counts[name])
            for name, (_, meaning) in palette.DIAGNOSIS.items()
        ],
    )


def _add_regions(page: Page, result: Importance) -> None:
    page.heading("Regions")
    rows = []
    for region in sorted(result.regions, key=lambda r: r.reason is not None)[:_MOST_ROWS]:
        first = region.dominant
        lead = (None,) * 4
        rows.append(
            (region.name, region.n, region.score)
            + (
                lead
                if first is None
                else (
                    first.name + f" ({first.direction})" * bool(first.direction),
                    first.importance,
                    f"{significant(first.low)} to {significant(first.high)}",
                    "yes" if region.clear else "no",
                )
            )
            + (region.diagnosis, region.reason or "")
        )
    header = (
        "Region",
        "Samples",
        "Score",
        "Leading predictor",
        "Importance",
        "95% interval",
        "Clearly first",
    )
    page.table((*header, "Diagnosis", "Why it is not reliable"), rows)
    if len(result.regions) > _MOST_ROWS:
        page.paragraph(f"These are the first {_MOST_ROWS}; the output layer has them all.")
