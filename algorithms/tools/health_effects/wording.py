"""The opening of a health report: what was found, and how far to trust it."""

from __future__ import annotations

import numpy as np

from ....core.data.doubts import tally
from ....core.health.intervals import Interval
from ....core.health.results import MOSTLY, Effect, HealthFit
from ....core.runtime.errors import counted
from ...reports import trust
from ...reports.methods import in_words
from ...reports.opening import Opening
from ...reports.page import Number, significant

RATIOS = {"logistic": "odds ratio", "poisson": "rate ratio", "cox": "hazard ratio"}


def scaled(fit: HealthFit, estimate: float, interval: Interval, step: float) -> np.ndarray:
    """Return an estimate and its interval for a step in the exposure: ratios, unless linear."""
    values = np.array([estimate, interval.low, interval.high]) * step
    return np.exp(np.minimum(values, 700)) if fit.family in RATIOS else values


def written(fit: HealthFit, effect: Effect, step: float, *, naive: bool = False) -> Number:
    """A ratio gets as many decimals as tell its interval from it."""
    values = scaled(fit, effect.estimate, effect.naive if naive else effect.interval, step)
    if np.isnan(values[0]):
        return Number("–")
    texts: list[str] = list(map(significant, values))
    if fit.family in RATIOS and 0 < np.ptp(values) < 5 and values[1] > 0.1:
        decimals = int(np.clip(1 - np.floor(np.log10(np.ptp(values))), 2, 8))
        texts = [f"{value:.{decimals}f}" for value in values]
    return Number("{} ({} to {})".format(*texts))


def p_value(p: float) -> Number:
    return Number("–" if np.isnan(p) else "under 0.001" if p < 0.001 else f"{p:.2g}")


def p_is(p: float) -> str:
    return f"p {'= ' * (p >= 0.001)}{p_value(p)}"


def events(fit: HealthFit) -> str:
    """Finish the sentence "Among 100 subjects ..."."""
    study = fit.study
    if fit.family == "linear":
        return ""
    count = round(study.outcome.values.sum())
    if fit.family != "cox":
        return f", with {counted(count, 'case' if fit.family == 'logistic' else 'event')}"
    unit = "person-years" if study.cohort.dated else "units of follow-up time, over all subjects"
    return f", with {counted(count, 'event')} in {significant(study.person_time)} {unit}"


def opening(fit: HealthFit, timing: list[str]) -> Opening:
    """Return the report's first lines. ``timing`` says what the window is."""
    grave = _grave_doubts(fit)
    reservations = trust.reservations(fit.study.exposure.verdict)
    findings = _findings(fit)
    details = [*grave, *reservations, *findings, *timing]
    if not any(np.isfinite(effect.interval.p) for effect in fit.exposures):
        advice = "Do not report these effects. The details below say why."
        return Opening(findings[0], weakness=" ".join(grave[:1]), advice=advice, details=details)
    failed = _failed_checks(fit)
    allowances = _allowances(fit)
    confounders = "No interval allows for a confounder that you left out."
    return Opening(
        result=" ".join(findings[:2]),
        quality=allowances[-1] if fit.neighbourhoods is None else allowances[0],
        weakness=[*grave, *reservations, *failed, confounders][0],
        advice=_advice(fit),
        details=[*details, *_modification(fit), *failed, *allowances, confounders],
    )


def _grave_doubts(fit: HealthFit) -> list[str]:
    study = fit.study
    sentences = trust.unreliable_parts(study.exposure.verdict)
    if study.doubtful > MOSTLY:
        sentences.append(
            f"The exposure is not reliable for {study.doubtful:.0%} of the subjects "
            f"({tally(study.doubts)}), so every effect of it is marked unreliable."
        )
    if fit.neighbourhoods and (why_unreliable := fit.neighbourhoods.why_unreliable):
        sentences.append(f"No effect is reliable, because {why_unreliable}.")
    return sentences


def _advice(fit: HealthFit) -> str:
    doubted = [effect.label for effect in fit.exposures if effect.reason]
    if len(doubted) == len(fit.exposures):
        return "Do not report these effects until that weak spot is mended."
    if doubted:
        return f"Leave out {in_words(doubted, 'exposure')}. Report the others with their intervals."
    return "Report each effect with its interval, as an association. It does not prove a cause."


def _findings(fit: HealthFit) -> list[str]:
    count, endpoint = fit.study.count, fit.study.outcome.name
    sentences = [
        f"No interval could be computed for {effect.label}: {effect.reason}."
        for effect in fit.exposures
        if not np.isfinite(effect.interval.p)
    ]
    sound = [effect for effect in fit.exposures if effect.reason is None]
    if not sound:
        return [
            f"The {count:,} subjects say nothing reliable of effects on {endpoint}.",
            *sentences,
        ]
    found = [effect for effect in sound if effect.interval.p < 0.05]
    kind = "reliable " * (len(sound) < len(fit.exposures))
    change = (
        "a change of"
        if fit.family == "linear"
        else f"{'an' if fit.family == 'logistic' else 'a'} {RATIOS[fit.family]} of"
    )
    shown = f"{len(found) or 'none'} of {len(sound)} {kind}exposures showed an"
    if len(sound) == 1:
        shown = f"{sound[0].label} showed {'an' if found else 'no'}"
    sentences.insert(
        0,
        f"Among {count:,} subjects{events(fit)}, {shown} association with {endpoint} at the 5% "
        "level.",
    )
    sentences += [
        f"{_step_in_words(e)} more of {e.label} goes with {change} {written(fit, e, e.shown_step)}."
        for e in (found if len(fit.exposures) > 1 else sound)
    ]
    if fit.joint and fit.joint.reason is None and np.isfinite(fit.joint_p):
        shown = "an association" if fit.joint_p < 0.05 else "no clear association"
        chance = ", so that may be chance" * (bool(found) and fit.joint_p >= 0.05)
        sentences.append(
            f"Tested together, the exposures show {shown} ({p_is(fit.joint_p)}){chance}. An "
            f"interquartile range more of all of them goes with {change} "
            f"{written(fit, fit.joint, 1)}."
        )
    return sentences


def _step_in_words(effect: Effect) -> str:
    if effect.increment:
        return f"{effect.increment:g} unit{'s' * (effect.increment != 1)}"
    return (
        "An interquartile range (from fairly low to fairly high)"
        if effect.quartiles
        else significant(effect.step)
    )


def step_name(fit: HealthFit) -> str:
    """Name what the tables and plots give the effects per."""
    increments = {effect.increment for effect in fit.exposures}
    if None in increments:
        return "IQR"
    return f"{increments.pop():g} units" if len(increments) == 1 else "increment"


def _modification(fit: HealthFit) -> list[str]:
    if fit.study.modifier is None or not np.isfinite(fit.modifier_p):
        return []
    differ = "differ" if fit.modifier_p < 0.05 else "do not clearly differ"
    return [f"The effects {differ} by {fit.study.modifier.names[0]} ({p_is(fit.modifier_p)})."]


def _failed_checks(fit: HealthFit) -> list[str]:
    """With several exposures, a check must fail at 5% over all of them."""
    level = 0.05 / len(fit.exposures)
    sentences = [
        f"The effect of {c.effect.label} is not a straight line ({p_is(c.p_curved)}); see its "
        "curve."
        for c in fit.curves
        if c.p_curved < level
    ]
    return sentences + [
        f"The hazard ratio of {check.label} {'rises' if check.rising else 'falls'} over follow-up "
        f"({p_is(check.p)}), so the one given is an average."
        for check in fit.hazards
        if check.is_exposure and check.p < level
    ]


def _allowances(fit: HealthFit) -> list[str]:
    allowed, ignored = [], []
    if places := fit.neighbourhoods:
        seen = "they are" if places.shared else "no sign of that"
        allowed.append(f"neighbours being alike in risk ({seen} in {places.count} areas)")
    else:
        ignored.append("the risk that neighbours share")
    if fit.study.clusters is not None:
        allowed.append("risk shared within the clusters of CLUSTER_FIELD")
    if fit.family != "cox" and fit.study.count < len(fit.study.used):
        allowed.append("the repeated rows of a subject")
    (allowed if fit.replicates else ignored).append("any error in the exposures")
    sentences = [f"The intervals allow for {', and for '.join(allowed)}."] * bool(allowed)
    widths = [
        (e.interval.high - e.interval.low) / (e.naive.high - e.naive.low)
        for e in fit.exposures
        if np.isfinite(e.interval.p + e.naive.p)
    ]
    if allowed and widths and np.mean(widths) > 1.005:
        sentences.append(f"The intervals are {np.mean(widths):.2f} times as wide as ordinary ones.")
    if places is None:
        cause = (
            "the rows have no places"
            if np.isnan(fit.study.exposure.points).all()
            else "BOOTSTRAP=0"
        )
        sentences.append(
            f"Since {cause}, the intervals ignore {' and '.join(ignored)}, and can be far too "
            "narrow."
        )
    elif ignored:
        sentences.append("The intervals take your exposures as exact.")
    return sentences
