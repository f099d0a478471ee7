"""The report of ``healtheffects``. It holds counts and coefficients, and nothing of a subject."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.health.results import HealthFit
from ...reports.opening import Opening
from ...reports.page import Page, significant
from .plots import add_curves, add_forest, measure
from .wording import p_is, p_value, step_name, written


def health_report(fit: HealthFit, opening: Opening, choice: str, notes: Sequence[str]) -> Page:
    page = Page(f"Effects on {fit.study.outcome.name}", opening)
    add_forest(page, fit)
    page.details()
    _add_subjects(page, fit)
    page.heading("Effects")
    page.paragraph(f"{choice} {_design(fit)}")
    per = step_name(fit)
    page.paragraph(
        "The 95% interval is in brackets. The 'ordinary' columns are what a plain regression gives."
        + " An IQR (interquartile range) is the step from a fairly low exposure to a fairly high "
        "one: it spans the middle half of the subjects." * (per == "IQR")
    )
    page.table(
        (
            "Exposure",
            "IQR" if per == "IQR" else "Increment",
            f"{measure(fit)} per {per}",
            "p",
            "Per unit",
            f"Per {per}, ordinary",
            "p, ordinary",
        ),
        [
            (
                e.label + ", per IQR of each" * (e is fit.joint and per != "IQR"),
                None if e is fit.joint else e.shown_step,
                written(fit, e, e.shown_step),
                p_value(e.interval.p),
            )
            + (
                None if e is fit.joint else written(fit, e, 1),
                written(fit, e, e.shown_step, naive=True),
                p_value(e.naive.p),
            )
            for e in (*fit.exposures, *filter(None, [fit.joint]))
        ],
    )
    if per == "IQR" and len(fit.study.used) > fit.study.count:
        page.paragraph("The IQR is that of the subjects' mean exposures over all of their rows.")
    if stepped := [e.label for e in fit.exposures if not (e.quartiles or e.increment)]:
        page.paragraph(
            f"For {', '.join(stepped)}, with only two values or mostly one, the usual difference "
            "stands in for the IQR."
        )
    if fit.joint:
        page.paragraph(
            "The test that no exposure has any effect gives "
            f"{p_is(fit.joint_p)}. It allows for "
            "testing several, and finds an effect that is split between them."
        )
    if fit.by_level:
        page.heading("Effect modification")
        page.table(
            ("Exposure", "Level", f"{measure(fit)} per {per}", "p", "p of a difference"),
            [
                (
                    e.label,
                    e.level,
                    written(fit, e, e.shown_step),
                    p_value(e.interval.p),
                    p_value(e.p_diff),
                )
                for e in fit.by_level
            ],
        )
    if fit.curves:
        page.heading("Exposure and response")
        add_curves(page, fit)
        page.table(
            ("Exposure", "p of a bend"), [(c.effect.label, p_value(c.p_curved)) for c in fit.curves]
        )
    _add_hazards(page, fit)
    if others := [e for e in fit.others if e.term != "(Intercept)"]:
        page.heading("Confounders")
        rows = [(e.label, e.reason or written(fit, e, 1), p_value(e.interval.p)) for e in others]
        page.table(("Term", f"{measure(fit)} per unit", "p"), rows)
    doubted = (e for e in (*fit.exposures, *fit.by_level) if e.reason)
    page.notes([*notes, *(f"{e.term} is not reliable: {e.reason}." for e in doubted)])
    return page


def _add_subjects(page: Page, fit: HealthFit) -> None:
    study, outcome = fit.study, fit.study.outcome
    rows: list[tuple[str, object]] = [("Subjects in the input", study.cohort.count)]
    rows += [(f"Left out: {why}", count) for why, count in study.left_out.items()]
    rows.append(("Subjects used", study.count))
    if len(study.used) > study.count:
        rows.append(("Their rows in the regression", len(study.used)))
    if fit.family == "linear":
        rows += [
            (f"Mean of {outcome.name}", outcome.values.mean()),
            ("Its SD", outcome.values.std(ddof=1)),
        ]
    else:
        rows.append(
            ("Cases" if fit.family == "logistic" else "Events", round(outcome.values.sum()))
        )
    if (missed := study.cohort.events - round(outcome.values.sum())) > 0:
        rows.append(("Events in rows or times that are left out", missed))
    if fit.family == "cox":
        name = "Person-years" if study.cohort.dated else "Person-time"
        rows += [
            (name, study.person_time),
            (f"{name} per subject", study.person_time / study.count),
        ]
    if outcome.size is not None and (offset := study.cohort.records.offset) is not None:
        rows.append((f"Sum of {offset.names[0]}, the offset", outcome.size.sum()))
    page.heading("Who was studied")
    page.table(("", "Number"), rows)


def _design(fit: HealthFit) -> str:
    study, strata = fit.study, fit.study.cohort.records.strata
    others = [*["each other"] * (len(fit.exposures) > 1), *study.confounders.names]
    text = (
        f"The effects are adjusted for {', '.join(others)}."
        if others
        else "Nothing is adjusted for."
    )
    if fit.family == "cox":
        text += " Ties are by Efron's method."
        if strata is not None:
            text += f" Each {' and '.join(strata.names)} has its own baseline hazard."
    if fit.family == "poisson" and fit.dispersion != 1:
        text += (
            f" The counts vary {significant(fit.dispersion)} times as much as Poisson counts "
            "would, which all intervals allow for."
        )
    return text + f" The analysis was repeated on {fit.replicates:,} resamples." * bool(
        fit.replicates
    )


def _add_hazards(page: Page, fit: HealthFit) -> None:
    if not fit.hazards:
        return
    page.heading("Proportional hazards")
    page.paragraph(
        "A small p says that a hazard ratio changes with the rank of the events' times (a score "
        "test on Schoenfeld residuals). For a confounder of categories, move it to STRATA."
    )
    page.table(
        ("Term", "p", "Over follow-up, its ratio"),
        [
            (c.label, p_value(c.p), "changes" if c.p < 0.05 else "shows no clear change")
            for c in fit.hazards
        ],
    )
