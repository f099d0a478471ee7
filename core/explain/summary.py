"""Summarise a region's shuffles: importances, their intervals, the leader and the diagnosis."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import stdtrit

from .shuffling import Shuffled

HIGH_ERROR = 1.25
LOW_IMPORTANCE = 0.5


@dataclass(frozen=True)
class FeatureImportance:
    """``sd`` is over the repeats: shuffle noise only. ``low`` to ``high`` adds sampling error."""

    name: str
    importance: float = np.nan
    sd: float = np.nan
    low: float = np.nan
    high: float = np.nan
    rank: int | None = None
    reason: str | None = None
    repeats: np.ndarray = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class RegionImportance:
    """``n`` counts the samples scored. A ``reason`` says why the result is absent or doubtful."""

    name: str
    n: int
    features: tuple[FeatureImportance, ...]
    score: float = np.nan
    error: float = np.nan
    dominant: FeatureImportance | None = None
    runner_up: FeatureImportance | None = None
    clear: bool | None = None
    diagnosis: str | None = None
    reason: str | None = None


def unscored(name: str, n: int, groups: list[str], reason: str) -> RegionImportance:
    features = tuple(FeatureImportance(group, reason=reason) for group in groups)
    return RegionImportance(name, n, features, reason=reason)


def summarise(
    name: str, groups: list[str], shuffled: Shuffled, constant: list[bool]
) -> RegionImportance:
    """Rank a region's features. ``constant`` marks those that take one value in it."""
    rises, influences = shuffled.rises, shuffled.influences
    means = rises.mean(axis=1)
    order = [int(g) for g in np.argsort(-means, kind="stable") if np.isfinite(means[g])]
    features = []
    for g, group in enumerate(groups):
        if g not in order:
            reason = "the model gives no prediction for some shuffled samples"
            features.append(FeatureImportance(group, reason=reason))
            continue
        mean, margin = float(means[g]), _margin(rises[g], influences[g])
        features.append(
            FeatureImportance(
                group,
                mean,
                float(rises[g].std(ddof=1)),
                mean - margin,
                mean + margin,
                order.index(g) + 1,
                "constant in this region, so shuffling cannot show its effect"
                if constant[g]
                else None,
                rises[g],
            )
        )
    region = RegionImportance(name, influences.shape[1], tuple(features), clear=False)
    if len(order) < len(groups):
        region = replace(region, reason="some features could not be shuffled")
    if not order or means[order[0]] <= 0:
        return region
    first, second = order[0], order[1] if len(order) > 1 else None
    if second is None or means[second] <= 0:
        return replace(region, dominant=features[first], clear=features[first].low > 0)
    lead = rises[first] - rises[second]
    clear = bool(lead.mean() > _margin(lead, influences[first] - influences[second]))
    return replace(region, dominant=features[first], runner_up=features[second], clear=clear)


def _margin(rises: np.ndarray, influence: np.ndarray) -> float:
    """Half a 95% interval, by the infinitesimal jackknife: row resampling in closed form."""
    rows = len(influence)
    shuffle_noise = rises.var(ddof=1) / len(rises)
    # Each shuffled pair enters the influences twice, so its noise is taken out once.
    variance = max(influence.var(ddof=1) / rows - shuffle_noise, shuffle_noise)
    # A few large losses can carry a variance, which then has few degrees of freedom.
    kurtosis = np.mean((influence / (influence.std() or 1)) ** 4)
    freedom = float(np.clip(2 * rows / max(kurtosis - 1, 1e-9), 1, rows - 1))
    return float(stdtrit(freedom, 0.975) * np.sqrt(variance))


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

    return [replace(r, diagnosis=diagnosis(r)) if np.isfinite(r.error) else r for r in regions]
