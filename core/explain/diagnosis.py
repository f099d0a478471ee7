"""Say where a model works and where it does not, and which regions cannot be trusted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.doubts import any_doubt
from ..models.protocol import Probe
from ..validation.metrics import Metric
from ..validation.skill import FEWEST_CLUSTERS
from .summary import Cause, RegionImportance

REAL_SKILL = {"auc": 0.7, "r2": 0.3}
"""Within a region. With less, the model does not work there."""

STRONG_SKILL = {"auc": 0.9, "r2": 0.8}
HIGH_ERROR = 1.25
"""Times its mean over the regions. Only strong skill makes up for such an error."""

SMALL_ERROR = 0.25
"""Of a target's mean variance within regions. Where so little is missed, no skill is needed."""

LOW_IMPORTANCE = 0.5
"""Times the mean over the regions of their top importance."""

SLIGHT = 0.05
"""Of the error; or of the score, if that runs up to 1. A smaller importance is low anywhere."""

MOST_DOUBTFUL_SHARE = 0.25
NO_SKILL = "no skill"
_UNJUDGED = (Cause.FEW_CLUSTERS, Cause.FLATTERED)


def judged(
    region: RegionImportance,
    probe: Probe,
    rows: np.ndarray,
    why_unreliable: str | None,
) -> RegionImportance:
    """Keep but doubt a result, for the gravest reason that applies.

    ``why_unreliable`` is the model's want of any skill.
    """
    if probe.flattered and why_unreliable:
        return replace(region, clear=False).doubted(Cause.FLATTERED, why_unreliable)
    skill = region.skill
    if why_unreliable or (skill and not skill.shown):
        region = replace(
            region, diagnosis=NO_SKILL if skill and why_unreliable else None, clear=False
        )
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


def diagnose(regions: list[RegionImportance], metric: Metric) -> list[RegionImportance]:
    """Cross whether the model works in each region with whether it relies on a feature there.

    A region is praised only on its own merits, and never for being less bad than the others.
    """
    scored = [region for region in regions if np.isfinite(region.error)]
    if not scored:
        return regions
    weights = [region.n for region in scored]
    mean_error = float(np.average([region.error for region in scored], weights=weights))
    low_importance = LOW_IMPORTANCE * float(np.average([_top(r) for r in scored], weights=weights))
    small_error = SMALL_ERROR * np.average([r.variance for r in scored], weights=weights)

    def diagnosis(region: RegionImportance) -> str | None:
        if region.diagnosis or region.skill is None or region.cause in _UNJUDGED:
            return region.diagnosis
        slight = SLIGHT * (1 if metric.complement else region.error)
        relies = _top(region) >= max(low_importance, slight) and _top(region) > 0
        score = region.skill.score
        high_error = max(HIGH_ERROR * mean_error, mean_error + region.error_margin)
        high = region.error > high_error and score < STRONG_SKILL[region.skill.measure]
        if not high and score >= REAL_SKILL[region.skill.measure]:
            if not region.skill.shown:
                return None
            return "healthy" if relies else "easy"
        if not high and not relies and region.squared_error <= small_error:
            return "easy"
        misled = any(feature.high < -slight for feature in region.features)
        return "over-reliant" if relies or misled else "missing driver"

    return [replace(r, diagnosis=diagnosis(r)) if np.isfinite(r.error) else r for r in regions]


def _top(region: RegionImportance) -> float:
    return region.dominant.importance if region.dominant else 0.0
