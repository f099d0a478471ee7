"""Say where a model works and where it does not, and which regions cannot be trusted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.doubts import any_doubt
from ..models.protocol import Probe
from ..validation.skill import FEWEST_CLUSTERS, Skill
from .summary import Cause, RegionImportance

HIGH_ERROR = 1.25
LOW_IMPORTANCE = 0.5
MOST_DOUBTFUL_SHARE = 0.25
NO_SKILL = "no skill"


def judged(
    region: RegionImportance,
    probe: Probe,
    rows: np.ndarray,
    skill: Skill | None,
    why_unreliable: str | None,
) -> RegionImportance:
    """Keep but doubt a result, for the gravest reason that applies.

    ``skill`` is the model's in this region, and ``why_unreliable`` its want of any.
    """
    if why_unreliable or (skill and not skill.shown):
        lacking = skill and (skill.lacking or why_unreliable)
        region = replace(region, diagnosis=NO_SKILL if lacking else None, clear=False)
    if why_unreliable:
        return region.doubted(Cause.NO_SKILL_AT_ALL, why_unreliable)
    if region.clusters < FEWEST_CLUSTERS or (skill and not skill.shown and not skill.lacking):
        reason = f"too few clusters of samples to judge by: {region.clusters}"
        return replace(region, clear=False).doubted(Cause.FEW_CLUSTERS, reason)
    if skill and not skill.shown:
        rival = "chance" if skill.measure == "auc" else "the region's own mean"
        reason = f"no skill here: the model does not beat {rival} beyond sampling error"
        return region.doubted(Cause.NO_SKILL_HERE, reason)
    doubts = {reason: mask[rows] for reason, mask in probe.doubts.items()}
    share = any_doubt(doubts, len(rows)).mean()
    if share <= MOST_DOUBTFUL_SHARE:
        return region
    commonest = max(doubts, key=lambda reason: doubts[reason].sum())
    reason = f"the model is not reliable at {share:.0%} of the samples: {commonest}"
    return region.doubted(Cause.DOUBTFUL, reason)


def diagnose(regions: list[RegionImportance]) -> list[RegionImportance]:
    """Cross each region's error with its top importance, against their means over regions.

    The pooled error would be the wrong yardstick: it also credits a model for telling regions
    apart, so most regions would fall short of it.
    """
    scored = [region for region in regions if np.isfinite(region.error)]
    if not scored:
        return regions

    def top(region: RegionImportance) -> float:
        return region.dominant.importance if region.dominant else 0.0

    weights = [region.n for region in scored]
    high_error = HIGH_ERROR * np.average([region.error for region in scored], weights=weights)
    low_importance = LOW_IMPORTANCE * np.average([top(r) for r in scored], weights=weights)

    def diagnosis(region: RegionImportance) -> str:
        relies = top(region) > 0 and top(region) >= low_importance
        if region.error > high_error:
            return "over-reliant" if relies else "missing driver"
        return "healthy" if relies else "easy"

    return [
        replace(r, diagnosis=r.diagnosis or diagnosis(r))
        if np.isfinite(r.error) and r.cause != Cause.FEW_CLUSTERS
        else r
        for r in regions
    ]
