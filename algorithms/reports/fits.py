"""The opening lines that the reports of all spatial fits share."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.models.study import Part, Study
from ...core.runtime.errors import counted
from ...core.validation.verdict import Verdict
from . import measurements, trust
from .maps import ReportMap

_MOST_OF_THE_MAP = 0.5


def weakness(
    verdict: Verdict,
    study: Study,
    parts: Sequence[Part],
    shown: ReportMap | None,
    outliers: int = 0,
) -> str:
    """Name the gravest weak spots, and say how much is hatched. The details have the rest."""
    if grave := trust.unreliable_parts(verdict):
        return grave[0]
    findings = [
        *measurements.unexplained(study.monitors)[:1],
        *trust.reservations(verdict)[:1],
        *["There may be more hot spots between the samples."] * bool(outliers),
        *trust.small_errors(verdict)[:1],
        *trust.failing_parts(parts),
    ]
    hatched = _hatched(shown)
    return " ".join(findings[: 2 - len(hatched)] + hatched) or (
        "Validation found none. Places far from the samples, or unlike them, are marked as not "
        "reliable when you predict."
    )


def _hatched(shown: ReportMap | None) -> list[str]:
    if shown is None or not shown.unreliable_share:
        return []
    share = shown.unreliable_share
    amount = "Under 1%" if share < 0.01 else f"{share:.0%}"
    reason = f" (commonest reason: {shown.reason})" if shown.reason else ""
    return [f"{amount} of the map is hatched as not reliable{reason}."]


def advice(verdict: Verdict, study: Study, shown: ReportMap | None, outliers: int = 0) -> str:
    """Say the one thing that is most worth doing."""
    remedy = " ".join(measurements.unexplained(study.monitors)[1:])
    if trust.unreliable_parts(verdict):
        return f"Do not use this map. {remedy or 'Add covariates, or take more samples.'}"
    if shown is not None and shown.unreliable_share > _MOST_OF_THE_MAP:
        return (
            "Most of this map is not reliable. Check that its boundary and CRS fit the samples, or "
            "take samples in the hatched parts."
        )
    if remedy:
        return f"Use the map with care. {remedy}"
    if outliers:
        return (
            f"Check the {counted(outliers, 'value')} far unlike the samples nearby, listed at the "
            "end of the report. Correct any errors, and sample around any real hot spot."
        )
    if any(map(trust.is_weak, verdict.judgements)):
        return "Use it for the broad pattern only. More samples or covariates may sharpen it."
    if trust.small_errors(verdict):
        return "Use the predictions, but allow for larger errors than the standard errors say."
    return "Use the predictions, except where they are hatched or marked as not reliable."
