"""The report of ``healtheffects``. It holds counts and coefficients, and nothing of a subject."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.data.doubts import tally
from ....core.health.effects import MOSTLY, Effect, HealthFit
from ....core.health.intervals import Interval
from ....core.runtime.errors import counted
from ...reports import trust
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
    sentences = [*trust.objections(fit.verdict), *trust.reservations(fit.verdict)]
    if fit.doubtful > MOSTLY * fit.subjects:
        sentences.append(
            f"The exposure is not reliable for {fit.doubtful / fit.subjects:.0%} of the subjects "
            f"({tally(fit.doubts)}), so every effect of it is marked unreliable."
        )
    if objection := fit.uncertainty.objection:
        sentences.append(f"No effect is reliable, because {objection}.")
    if not any(np.isfinite(effect.interval.p) for effect in fit.exposures):
        return [*sentences, *_findings(fit)]
    return [
        *sentences,
        *_findings(fit),
        _allowances(fit),
        "They do not allow for missing confounders, or for testing several exposures.",
    ]


def _findings(fit: HealthFit) -> list[str]:
    sentences = [
        f"No interval could be computed for {effect.label}: {effect.reason}."
        for effect in fit.exposures
        if not np.isfinite(effect.interval.p)
    ]
    sound = [effect for effect in fit.exposures if effect.reason is None]
    if not sound:
        nothing = (
            f"The {fit.subjects:,} subjects say nothing reliable of effects on {fit.endpoint}."
        )
        return [nothing, *sentences]
    found = [effect for effect in sound if effect.interval.p < 0.05]
    kind = "reliable " * (len(sound) < len(fit.exposures))
    change = "an odds ratio of" if fit.logistic else "a change of"
    return [
        f"Among {fit.subjects:,} subjects, {len(found)} of "
        f"{counted(len(sound), f'{kind}exposure')} "
        f"showed an association with {fit.endpoint} at the 5% level.",
        *sentences,
        *(
            f"An interquartile range more of {effect.label} goes with {change} "
            f"{_written(_scaled(fit, effect, effect.interval, effect.iqr))}."
            for effect in found
        ),
    ]


def _allowances(fit: HealthFit) -> str:
    errors, allowed = fit.uncertainty, []
    if errors.by_place and errors.neighbourhoods:
        seen = (
            "which the residuals show"
            if errors.neighbourhoods.shared
            else "of which the residuals show none"
        )
        allowed.append(f"risk that neighbours share, {seen} ({errors.by_place.clusters} areas)")
    if errors.by_field:
        allowed.append("risk shared within the clusters of CLUSTER_FIELD")
    if errors.replicates:
        allowed.append("error in the predicted exposures")
    ignored = (
        "With BOOTSTRAP=0, the intervals ignore both the risk that neighbours share and the "
        "error in the predicted exposures, and can be far too narrow."
    )
    if not allowed:
        return ignored
    ratios = [
        (e.interval.high - e.interval.low) / (e.naive.high - e.naive.low)
        for e in fit.exposures
        if np.isfinite(e.interval.p + e.naive.p)
    ]
    sentence = f"The intervals allow for {', and for '.join(allowed)}."
    if ratios:
        sentence += f" They are {np.mean(ratios):.2f} times as wide as the ordinary ones."
    return sentence if errors.replicates else f"{sentence} {ignored}"


def health_report(fit: HealthFit, confounders: Sequence[str], notes: Sequence[str]) -> str:
    page = Page(f"Effects on {fit.endpoint}", verdict(fit))
    measure = "Odds ratio" if fit.logistic else f"Change in {fit.endpoint}"
    page.paragraph(
        f"{'Logistic' if fit.logistic else 'Linear'} regression on all exposures together, "
        f"adjusted for: {', '.join(confounders) or 'nothing'}. "
        f"Bootstrap replicates: {fit.uncertainty.replicates:,}."
    )

    def draw(figure: Any) -> None:
        axes = figure.add_subplot()
        styles = [("Ordinary", "naive", "#999999", 0.15)]
        if fit.uncertainty.replicates or fit.uncertainty.by_field:
            styles.insert(0, ("With shared risk", "interval", palette.DIVERGING[0], -0.1))
        for label, kind, colour, offset in styles:
            middle, low, high = np.array(
                [_scaled(fit, e, getattr(e, kind), e.iqr) for e in fit.exposures]
            ).T
            rows = np.arange(len(middle)) + offset
            axes.hlines(rows, low, high, color=colour)
            axes.plot(middle, rows, "s", ms=5, color=colour, label=label)
        axes.axvline(int(fit.logistic), color=palette.INK, lw=0.8)
        name_rows(
            axes, [literal(e.label) + "\n(not reliable)" * bool(e.reason) for e in fit.exposures]
        )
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
        [*notes, *(f"{e.label} is not reliable: {e.reason}." for e in fit.exposures if e.reason)]
    )
    return page.html()
