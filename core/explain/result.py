"""The importances of all regions, and what can be read from them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..validation.metrics import Metric
from ..validation.skill import Skill
from .summary import Cause, Gain, RegionImportance


@dataclass(frozen=True)
class Importance:
    """``score`` and ``skill`` are over all scored samples. ``why_unreliable`` is a want of skill.

    ``features`` ends with the automatic ``groups``, which compete in place of their members.
    ``groups_hint`` would join the ``correlated`` sets that are still shuffled apart. With
    ``order``, the features are ranked and coloured as in another result. ``gain`` is any rival's.
    """

    metric: Metric
    features: list[str]
    regions: list[RegionImportance]
    overall: RegionImportance | None
    score: float
    skill: Skill | None
    why_unreliable: str | None
    groups: dict[str, list[str]]
    unassigned: int
    correlated: list[list[str]]
    groups_hint: str
    notes: list[str]
    order: list[str] | None = None
    gain: Gain | None = None

    @property
    def matrix(self) -> np.ndarray:
        """Importances, (regions, features), with NaN where there is none."""
        return np.array([[f.importance for f in region.features] for region in self.regions])

    @property
    def causes(self) -> dict[Cause, int]:
        """How many regions are hatched for each cause, commonest first."""
        return dict(Counter(r.cause for r in self.regions if r.cause).most_common())

    @property
    def group_of(self) -> dict[str, str]:
        return {member: group for group, members in self.groups.items() for member in members}

    @property
    def ranking(self) -> list[str]:
        """Strongest first, by row-weighted mean importance; members of groups after the rest."""
        if self.order is not None:
            return self.order
        totals = np.array([region.n for region in self.regions]) @ np.nan_to_num(self.matrix)
        ranked = [self.features[j] for j in np.argsort(-totals, kind="stable")]
        return sorted(ranked, key=self.group_of.__contains__)

    @property
    def colour_order(self) -> list[str]:
        """All maps give a feature one colour, and the best colours to those that regions show."""
        shown = {f.name for r in self.regions for f in (r.dominant, r.stands_out) if f}
        return self.order or sorted(self.ranking, key=lambda feature: feature not in shown)

    @property
    def leaders(self) -> list[str]:
        """The features that dominate somewhere, in the order of :attr:`ranking`."""
        dominant = {region.dominant.name for region in self.regions if region.dominant}
        return [feature for feature in self.ranking if feature in dominant]
