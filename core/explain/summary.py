"""Summarise a region's shuffles: importances, their intervals and the leader."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from ..validation.intervals import margin_of
from ..validation.skill import Skill
from .shuffling import Shuffled


class Cause(Enum):
    """The kinds of reason for which a region is hatched."""

    FEW_SAMPLES = "too few samples"
    FEW_OF_A_CLASS = "too few samples outside the commonest class"
    CONSTANT = "a constant target"
    NO_SKILL_AT_ALL = "a model without skill"
    FLATTERED = "samples that the model was trained on"
    NO_SKILL_HERE = "no skill there"
    FEW_CLUSTERS = "too few clusters of samples"
    DOUBTFUL = "unreliable predictions"
    UNSHUFFLED = "features that could not be shuffled"


class Curve(NamedTuple):
    """How far the prediction is from its mean at some of a feature's ``values``."""

    values: np.ndarray
    effects: np.ndarray


class Gain(NamedTuple):
    """How much lower a rival model's error is on the same rows, with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class FeatureImportance:
    """``sd`` is over the repeats: shuffle noise only. ``low`` to ``high`` adds sampling error.

    A feature that is judged within a group has no ``rank`` of its own.
    """

    name: str
    importance: float = np.nan
    sd: float = np.nan
    low: float = np.nan
    high: float = np.nan
    rank: int | None = None
    reason: str | None = None
    repeats: np.ndarray = field(default_factory=lambda: np.empty(0))
    direction: str | None = None
    curve: Curve | None = None

    @property
    def measured(self) -> bool:
        return bool(np.isfinite(self.importance))


@dataclass(frozen=True)
class RegionImportance:
    """``n`` samples were scored, in so many ``clusters``.

    A ``reason`` says why the result is absent or doubtful, and ``cause`` is its kind. A feature
    that ``stands_out`` matters more here than its importance ``elsewhere``. ``skill`` is
    the model's within the region. A numeric target has a ``variance`` there, and the model a mean
    ``squared_error``. The 95% interval of the ``error`` reaches its ``error_margin`` either way.
    """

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
    cause: Cause | None = None
    clusters: int = 0
    stands_out: FeatureImportance | None = None
    elsewhere: float = np.nan
    skill: Skill | None = None
    error_margin: float = np.nan
    variance: float = np.nan
    squared_error: float = np.nan
    gain: Gain | None = None

    def row(self) -> dict[str, object]:
        """Return its fields in the table of regions, by name."""
        first = self.dominant
        return {
            "region": self.name,
            "n": self.n,
            "score": self.score,
            "error": self.error,
            "dominant": first.name if first else None,
            "dom_imp": first.importance if first else None,
            "runner_up": self.runner_up.name if self.runner_up else None,
            "clear": self.clear,
            "diagnosis": self.diagnosis,
            "reliable": int(self.reason is None),
            "reason": self.reason,
            "direction": first.direction if first else None,
            "stands_out": self.stands_out.name if self.stands_out else None,
            "out_imp": self.stands_out.importance if self.stands_out else None,
            "elsewhere": self.elsewhere,
        }

    def with_features(self, features: Iterable[FeatureImportance]) -> RegionImportance:
        new = {feature.name: feature for feature in features}
        first, second = (f and new[f.name] for f in (self.dominant, self.runner_up))
        return replace(self, features=tuple(new.values()), dominant=first, runner_up=second)

    def doubted(self, cause: Cause, reason: str) -> RegionImportance:
        features = tuple(replace(f, reason=f.reason or reason) for f in self.features)
        return replace(self, features=features, reason=reason, cause=cause)


def unscored(name: str, n: int, groups: list[str], cause: Cause, reason: str) -> RegionImportance:
    return RegionImportance(name, n, tuple(map(FeatureImportance, groups))).doubted(cause, reason)


def summarise(
    name: str,
    groups: list[str],
    shuffled: Shuffled,
    constant: list[bool],
    clusters: np.ndarray,
    unranked: Collection[str] = (),
) -> RegionImportance:
    """Rank a region's features. ``constant`` marks those that take one value in it.

    ``clusters`` numbers the rows' independent units from 0.
    """
    rises, influences = shuffled.rises, shuffled.influences
    means = rises.mean(axis=1)
    order = [int(g) for g in np.argsort(-means, kind="stable") if np.isfinite(means[g])]
    order = [g for g in order if groups[g] not in unranked]
    features = []
    for g, group in enumerate(groups):
        if not np.isfinite(means[g]):
            reason = "the model gives no prediction for some shuffled samples"
            features.append(FeatureImportance(group, reason=reason))
            continue
        mean, margin = float(means[g]), _margin(rises[g], influences[g], clusters)
        features.append(
            FeatureImportance(
                group,
                mean,
                float(rises[g].std(ddof=1)),
                mean - margin,
                mean + margin,
                order.index(g) + 1 if g in order else None,
                "constant in this region, so shuffling cannot show its effect"
                if constant[g]
                else None,
                rises[g],
            )
        )
    region = RegionImportance(
        name, influences.shape[1], tuple(features), clear=False, clusters=int(clusters.max()) + 1
    )
    if not np.isfinite(means).all():
        region = replace(
            region, reason="some features could not be shuffled", cause=Cause.UNSHUFFLED
        )
    if not order or means[order[0]] <= 0:
        return region
    first, second = order[0], order[1] if len(order) > 1 else None
    if second is None or means[second] <= 0:
        return replace(region, dominant=features[first], clear=features[first].low > 0)
    lead = rises[first] - rises[second]
    clear = bool(lead.mean() > _margin(lead, influences[first] - influences[second], clusters))
    return replace(region, dominant=features[first], runner_up=features[second], clear=clear)


def _margin(rises: np.ndarray, influence: np.ndarray, clusters: np.ndarray) -> float:
    """Half a 95% interval of a mean rise in error."""
    return margin_of(influence, clusters, noise=rises.var(ddof=1) / len(rises))
