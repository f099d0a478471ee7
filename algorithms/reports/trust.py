"""Plain words for a verdict. Each sentence is written only where its test has passed."""

from __future__ import annotations

import numpy as np

from ...core.data.space import Space
from ...core.models.study import Study
from ...core.runtime.errors import counted
from ...core.validation.coverage import OVERALL, Coverage
from ...core.validation.folds import Clusters, Folds
from ...core.validation.verdict import THE_MODEL, WEAK_R2, Judgement, Verdict

_FEW_CLUSTERS = 50
_MOST_NAMED = 3
_WELL_MATCHED = 2.0


def quality(judgement: Judgement) -> str:
    """Finish the sentence "It is predicted ..."."""
    skill = judgement.skill
    if skill is None:
        return "at too few places to be tested"
    if not skill.shown:
        return "with no skill"
    for least, words in ((0.7, "well"), (WEAK_R2, "moderately well"), (0.15, "poorly")):
        if skill.score >= least:
            return words
    return "hardly at all"


def objections(verdict: Verdict) -> list[str]:
    return [
        f"{_opening(reason)}{' beyond sampling error' * bool(judgement.skill)}, so whatever rests "
        "on it is marked unreliable."
        for judgement in verdict.judgements
        if (reason := judgement.objection)
    ]


def _opening(text: str) -> str:
    """A mixture's name keeps its letter case."""
    return text[0].upper() + text[1:] if text.startswith(THE_MODEL) else text


def reservations(verdict: Verdict) -> list[str]:
    """Say what the fit doubted, short of an objection."""
    sentences = []
    for judgement in verdict.judgements:
        skill, subject = judgement.skill, _opening(judgement.subject)
        if skill and skill.shown and skill.measure == "r2" and skill.score < WEAK_R2:
            sentences.append(
                f"{subject} is weak (R² {skill.score:.2f}): its maps and exposures miss most of "
                "the real differences between places."
            )
        if not judgement.stable:
            sentences.append(
                f"{subject} is unstable: leaving out a few monitors changes what it is made of, "
                "so its loadings and R² are not to be relied on."
            )
    return sentences


def cautions(verdict: Verdict) -> list[str]:
    """Return all that someone who uses the model later should be told."""
    return [*objections(verdict), *reservations(verdict), *_faults(verdict, "too narrow")]


_FAULTS = {
    "too narrow": "are too small",
    "unclear": "may be too small",
    "too wide": "are on the cautious side",
}


def _faults(verdict: Verdict, finding: str) -> list[str]:
    sentences = []
    for judgement in verdict.judgements:
        found = [c for c in judgement.coverage if c.finding == finding and not _merely_few(c)]
        found.sort(key=lambda c: (c.where != OVERALL, -abs(c.share - 0.95)))
        if found:
            whose = "" if judgement.subject == THE_MODEL else f" of {judgement.subject}"
            *first, last = (f"{c.where} ({c.share:.0%} held)" for c in found[:_MOST_NAMED])
            where = f"{', '.join(first)} and {last}" if first else last
            sentences.append(f"The standard errors{whose} {_FAULTS[finding]} {where}.")
    return sentences


def _merely_few(coverage: Coverage) -> bool:
    return coverage.finding == "unclear" and coverage.share >= 0.9


def intervals(verdict: Verdict) -> list[str]:
    overall = [judgement.coverage[0] for judgement in verdict.judgements if judgement.coverage]
    if not overall:
        return []
    low, high = (f"{extreme(c.share for c in overall):.0%}" for extreme in (min, max))
    span = low if low == high else f"{low} to {high}"
    held = f"The 95% intervals held {span} of the held-out values"
    if faults := [sentence for finding in _FAULTS for sentence in _faults(verdict, finding)]:
        return [f"{held}.", *faults]
    if any(map(_merely_few, overall)) or len(overall) < len(verdict.judgements):
        return [f"{held}, but those are too few to vouch for the standard errors."]
    parts = all(len(judgement.coverage) > 1 for judgement in verdict.judgements)
    alike = ", and about as many at every level and in every part of the map" * parts
    return [f"{held}{alike}, so the standard errors can be taken at face value."]


def folds_chosen(folds: Folds, space: Space, noun: str = "monitors") -> list[str]:
    """Say which folds were used, why, and for which places their figures hold."""
    count = len(np.unique(folds.numbers))
    if folds.kind == "auto":
        kind = "folds of whole clusters" if folds.clusters.spatial else "random folds"
        return [f"Validation used {count} {kind}.", *clusters_found(folds.clusters, space, noun)]
    return [
        {
            "random": f"Validation used {count} random folds, as asked. Its figures hold for "
            f"places as close to the {noun} as they are to each other; expect less further away.",
            "spatial": f"Validation held out {count} whole areas, as asked, so places among the "
            f"{noun} should do better.",
            "regions": f"Validation held out whole regions in {count} folds, as asked.",
            "given": f"Validation used your {count} folds. Its figures hold for places as far from "
            f"the {noun} as those folds are from each other.",
        }[folds.kind]
    ]


def clusters_found(clusters: Clusters, space: Space, noun: str) -> list[str]:
    """The distance to TARGETS is left unsaid, since they may be a cohort's addresses."""
    matching = clusters.matching
    if matching is None:
        return [f"The {noun} have too few locations to tell whether they are clustered."]
    places = "the places to predict at" if clusters.for_targets else "most places in their area"
    distances = f"The {noun} lie about {space.describe(matching.spacing)} apart"
    if not clusters.for_targets:
        distances += f", and a place in their area about {space.describe(matching.wanted)} from one"
    short = matching.wanted > _WELL_MATCHED * matching.achieved
    if clusters.spatial:
        sentences = [
            f"{distances}, so a neighbour would be too easy a test for {places}. They count as "
            f"{counted(clusters.count, 'cluster')}, which puts a held-out one about "
            f"{space.describe(matching.achieved)} from the rest."
        ]
    else:
        sentences = [distances + f", which is a fair test for {places}" * (not short) + "."]
    if matching.whole_clumps:
        sentences.append(
            "Values differ more between tracks or plots than within one, so none was cut."
        )
    if short:
        sentences.append(f"No folds reach as far as {places}, so expect larger errors there.")
    return sentences


def scope(study: Study) -> list[str]:
    """Say what the figures rest on, and where they hold."""
    sentences = [f"These figures rest on {len(study.monitors):,} monitors."]
    if not study.used.all():
        sentences.append(f"Another {(~study.used).sum():,} could not be used.")
    if study.periods is not None:
        sentences.append(
            f"R² is measured against the mean of each {study.periods.name}, since telling those "
            "apart is no skill in mapping."
        )
    sentences += folds_chosen(study.folds, study.monitors.space)
    if study.folds.clusters.count < _FEW_CLUSTERS:
        units = "clusters" if study.folds.clusters.spatial else "locations"
        sentences.append(f"With so few {units}, the figures themselves are uncertain.")
    return sentences
