"""The tables behind a verdict."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.models.study import Part
from ...core.validation.metrics import FEWEST_TO_SCORE
from ...core.validation.verdict import THE_MODEL, Verdict
from .page import Number, Page, fixed, percent


def add_coverage(page: Page, verdict: Verdict) -> None:
    """Tabulate coverage, with a column for the model or for each mixture."""
    tested = [judgement for judgement in verdict.judgements if judgement.coverage]
    if not tested:
        return
    found = [{coverage.where: coverage for coverage in j.coverage} for j in tested]
    rows = []
    for where in dict.fromkeys(where for coverages in found for where in coverages):
        cells = [coverages.get(where) for coverages in found]
        texts = [
            c and Number(f"{c.share:.0%}" + f", {c.finding}" * (c.finding != "right"))
            for c in cells
        ]
        rows.append((where.capitalize(), max(c.count for c in cells if c), *texts))
    page.paragraph(
        "If the standard errors are right, about 95% of the held-out values lie inside their 95% "
        "interval:"
    )
    titles = ("Inside" if j.subject == THE_MODEL else j.subject for j in tested)
    page.table(("Where", "Values", *titles), rows)


def add_parts(page: Page, parts: Sequence[Part]) -> None:
    if not parts:
        return
    page.paragraph(f"For each {parts[0].field}. An R² of 0 is no better than the average there.")
    page.table(
        (parts[0].field, "Variable", "Samples", "R²", "RMSE", "In the 95% interval"),
        [
            (label, a.name, count, fixed(a.r2), a.mse**0.5, percent(a.coverage))
            for _, label, count, a in parts
            if count >= FEWEST_TO_SCORE
        ],
    )
    if few := len({part.label for part in parts if part.monitors < FEWEST_TO_SCORE}):
        page.paragraph(f"Another {few:,} have under {FEWEST_TO_SCORE} samples, too few to score.")
