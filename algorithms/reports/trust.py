"""Plain words for a verdict. Each sentence is written only where its test has passed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.data.space import Space
from ...core.geostat.surfaces import Surfaces
from ...core.models.study import Part, Study
from ...core.runtime.errors import counted, listed
from ...core.validation.clusters import Clusters
from ...core.validation.coverage import OVERALL, Coverage
from ...core.validation.folds import Folds
from ...core.validation.metrics import FEWEST_TO_SCORE
from ...core.validation.verdict import THE_MODEL, WEAK_R2, Judgement, Verdict
from .page import with_units

_FEW_CLUSTERS = 50
_MOST_NAMED = 3
_WELL_MATCHED = 2.0
_NOTABLE = 0.1


def quality(judgement: Judgement) -> str:
    """Finish the sentence "It is predicted ..."."""
    skill = judgement.skill
    if skill is None or not (skill.shown or skill.lacking):
        return "at too few separate places to be judged"
    if skill.lacking:
        return f"{'no' if skill.ruled_out else 'not clearly'} better than the average"
    for least, words in ((0.7, "well"), (WEAK_R2, "moderately well"), (0.15, "poorly")):
        if round(skill.score, 2) >= least:
            return words
    return "hardly at all"


def one_line(judgement: Judgement | None, subject: str = "it") -> str:
    """For the foot of a map."""
    if judgement is None:
        return "The model was not validated by Mixatlas."
    if judgement.skill is None or judgement.why_unreliable:
        return f"Do not rely on this: {judgement.why_unreliable}."
    if judgement.skill.measure == "auc":
        score = f"{judgement.skill.score:.2f}"
        return (
            f"Tested on samples left out, it has an AUC of {score} (0.5 is chance, 1 is perfect)."
        )
    line = (
        f"Tested on samples left out, {subject} is predicted {quality(judgement)} "
        f"(R² {judgement.skill.score:.2f})"
    )
    if judgement.coverage:
        line += f", and {judgement.coverage[0].share:.0%} of them lay within their 95% interval"
    if any(coverage.finding == "too narrow" for coverage in judgement.coverage):
        line += ". In places, the intervals are too narrow"
    return line + ("." if judgement.stable else ". The mixture is unstable.")


def unreliable_parts(verdict: Verdict) -> list[str]:
    sentences = []
    for judgement in verdict.judgements:
        if reason := judgement.why_unreliable:
            reason += " beyond sampling error" * bool(judgement.skill and judgement.skill.ruled_out)
            sentences.append(f"{_opening(reason)}, so whatever rests on it is marked unreliable.")
    return sentences


def _opening(text: str) -> str:
    """A mixture's name keeps its letter case."""
    return text[0].upper() + text[1:] if text.startswith((THE_MODEL, "skill not shown")) else text


def is_weak(judgement: Judgement) -> bool:
    """Say whether it beats the mean, and yet misses most of the differences between places."""
    skill = judgement.skill
    return bool(skill and skill.shown and skill.measure == "r2" and round(skill.score, 2) < WEAK_R2)


def accuracy(r2: float, rmse: float | None, units: str = "") -> str:
    """Give the two figures of a validation, and say what they mean."""
    error = "" if rmse is None else f"the typical error (RMSE) is {with_units(rmse, units)}, and "
    return f"{error}R² is {r2:.2f}, where 1 is perfect and 0 is no better than the average"


def reservations(verdict: Verdict) -> list[str]:
    """Say what the fit doubted, short of calling it unreliable."""
    sentences = []
    for judgement in verdict.judgements:
        skill, subject = judgement.skill, _opening(judgement.subject)
        if skill and is_weak(judgement):
            sentences.append(
                f"{subject} is weak (R² {skill.score:.2f}): its predictions miss most of the "
                "real differences between places."
            )
        if judgement.carries:
            others = listed(judgement.carries)
            sentences.append(
                f"The predictions of {judgement.subject} may also follow the measured {others}. "
                f"In a health study it would take on a part of the effect of {others}, so its own "
                "is marked unreliable."
            )
        if not judgement.stable:
            sentences.append(
                f"{subject} is unstable: leaving out a few samples changes what it is made of, "
                "so its loadings and R² are not to be relied on."
            )
    return sentences


def cautions(verdict: Verdict) -> list[str]:
    """Return all that someone who uses the model later should be told."""
    return [*unreliable_parts(verdict), *reservations(verdict), *small_errors(verdict)]


def small_errors(verdict: Verdict) -> list[str]:
    """Say where the standard errors claim too much."""
    return _faults(verdict, "too narrow")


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
            *first, last = (f"{c.share:.0%} of the values {c.where}" for c in found[:_MOST_NAMED])
            held = f"{', '.join(first)} and {last}" if first else last
            sentences.append(
                f"The standard errors{whose} {_FAULTS[finding]}: the 95% intervals held {held}."
            )
    return sentences


def _merely_few(coverage: Coverage) -> bool:
    return coverage.finding == "unclear" and coverage.share >= 0.9


def intervals(verdict: Verdict) -> list[str]:
    """Nothing is said for the errors of what has no skill."""
    verdict = Verdict(tuple(j for j in verdict.judgements if not j.why_unreliable))
    overall = [judgement.coverage[0] for judgement in verdict.judgements if judgement.coverage]
    if not overall:
        return []
    low, high = (f"{extreme(c.share for c in overall):.0%}" for extreme in (min, max))
    span = low if low == high else f"{low} to {high}"
    held = f"The 95% intervals held {span} of the held-out values"
    if faults := [sentence for finding in _FAULTS for sentence in _faults(verdict, finding)]:
        return [f"{held}.", *faults]
    if any(map(_merely_few, overall)) or len(overall) < len(verdict.judgements):
        return [f"{held}, but that is too little evidence to vouch for the standard errors."]
    tested = [
        where
        for where, by_level in (("at every level", True), ("in every part of the map", False))
        if all(any(c.by_level == by_level for c in j.coverage[1:]) for j in verdict.judgements)
    ]
    alike = f", and about as many {' and '.join(tested)}" * bool(tested)
    return [f"{held}{alike}, so the standard errors can be taken at face value."]


def units(clusters: Clusters, whole: str, otherwise: str) -> str:
    """Put the name of what is held out together into ``whole``, if that is more than a site."""
    if not (clusters.spatial or clusters.grouped):
        return otherwise
    return whole.format("clusters" if clusters.spatial else "groups")


def folds_chosen(folds: Folds, space: Space, noun: str = "samples") -> list[str]:
    """Say which folds were used, why, and for which places their figures hold."""
    count = len(np.unique(folds.numbers))
    if folds.kind == "auto" or (folds.kind == "random" and folds.clusters.grouped):
        kind = units(folds.clusters, "folds of whole {}", "random folds")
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
    matching, sentences = clusters.matching, []
    count = counted(clusters.count, units(clusters, "{}", "places")[:-1])
    if clusters.copies:
        sentences.append(f"Runs of neighbouring {noun} all but repeat each other.")
    if clusters.grouped or clusters.copies:
        kept = "Each run" if clusters.copies else "Each group"
        return [
            *sentences,
            f"{kept} was kept together, so they count as {count}, and the figures hold for a "
            "new one.",
        ]
    if matching is None:
        return [f"The {noun} have too few locations to tell whether they are clustered."]
    places = "the places to predict at" if clusters.for_targets else "most places in their area"
    distances = f"The {noun} lie about {space.describe(matching.spacing)} apart"
    if not clusters.for_targets:
        wanted = space.describe(matching.wanted)
        distances += f", and a typical place in their area is {wanted} from the nearest"
    short = matching.wanted > _WELL_MATCHED * matching.achieved
    if clusters.spatial:
        sentences.append(
            f"The {noun} are clustered, so whole clusters were held out, as a fair test for "
            f"{places}. {distances}. They form {count}, and a held-out sample was about "
            f"{space.describe(matching.achieved)} from the rest."
        )
    else:
        sentences.append(f"{distances}." + f" So the test is fair for {places}." * (not short))
    if matching.whole_clumps:
        sentences.append(
            "Values differ more between tracks or plots than within one, so none was cut. "
            "Standard errors close to one can be too small."
        )
    if short:
        sentences.append(
            f"No test could be as far from the {noun} as {places} are, so expect larger errors "
            "there."
        )
    return sentences


def failing_parts(parts: Sequence[Part]) -> list[str]:
    labels = list(dict.fromkeys(part.label for part in parts if part.accuracy.r2 == 0))
    if not labels:
        return []
    where = f"Where {parts[0].field} is {listed(labels, 5)}"
    return [f"{where}, the model is no better than the average there."]


def over_the_map(study: Study, errors: np.ndarray, in_units: str) -> list[str]:
    """Monitors often crowd where values are high, and so do not have the map's typical error."""
    if (weights := study.folds.clusters.weights) is None:
        return []
    precision = np.ones(len(errors)) if study.weights is None else study.weights
    weighted = np.sqrt(np.average(errors**2, weights=weights * precision))
    plain = np.sqrt(np.average(errors**2, weights=precision))
    if abs(weighted - plain) <= _NOTABLE * plain:
        return []
    places = "the places to predict at" if study.folds.clusters.for_targets else "the area"
    return [
        f"The samples are spread unevenly. Weighted to stand for {places}, their typical error "
        f"(RMSE) is {with_units(weighted, in_units)}."
    ]


def reach(surfaces: Surfaces) -> str:
    """Say how far from the monitors a prediction is still trusted."""
    distance = surfaces.space.describe(surfaces.reach)
    return f"Predictions further than {distance} from every sample are marked unreliable."


def sample_count(study: Study) -> str:
    """Count the samples, and also their sites if those are fewer."""
    rows = len(study.monitors)
    sites = int(study.monitors.sites.max()) + 1
    if timeline := study.monitors.timeline:
        periods = f"{counted(len(timeline), 'period')} ({timeline.describe()})"
        return f"{rows:,} values at {sites:,} sites in {periods}"
    return f"{rows:,} samples" + f" at {sites:,} sites" * (sites < rows)


def scope(study: Study) -> list[str]:
    """Say what the figures rest on, and where they hold."""
    sentences = [
        f"These figures rest on {sample_count(study)}. They were split into groups (folds). Each "
        "fold was held out in turn, and predicted from the others."
    ]
    if study.monitors.timeline:
        sentences.append("A site was held out in all of its periods at once.")
    if not study.used.all():
        sentences.append(f"Another {counted(int((~study.used).sum()), 'row')} could not be used.")
    if study.periods is not None:
        sentences.append(
            f"R² is measured against the mean of each {study.periods.name}, since telling those "
            "apart is no skill in mapping."
        )
    if study.monitors.sites.max() + 1 < FEWEST_TO_SCORE:
        return [*sentences, "Each location was held out by itself, and they are too few to go by."]
    sentences += folds_chosen(study.folds, study.monitors.space)
    if study.folds.clusters.count < _FEW_CLUSTERS:
        few = units(study.folds.clusters, "{}", "locations")
        sentences.append(f"With so few {few}, the figures themselves are uncertain.")
    return sentences
