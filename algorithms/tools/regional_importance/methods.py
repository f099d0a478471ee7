"""The methods paragraph of ``regionalimportance``."""

from __future__ import annotations

from ....core.explain.groups import STRONG_CORRELATION
from ....core.explain.result import Importance
from ....core.explain.scoring import ImportanceSettings
from ....core.runtime.errors import counted
from .surface import MappedSurface


def methods(
    result: Importance,
    settings: ImportanceSettings,
    validation: str | None,
    surface: MappedSurface | None,
    *,
    made: bool,
) -> list[str]:
    """``validation`` names that of a model that the run trained."""
    regions = counted(len(result.regions), "region") + " made from the samples' locations" * made
    sentences = [
        f"Permutation importance (Breiman 2001) was measured within {regions}, as the "
        f"{result.metric.change} over {settings.repeats} shuffles, where there were at least "
        f"{settings.min_samples:,} samples.",
        "Its 95% intervals are by the infinitesimal jackknife over clusters of samples, with the "
        "model held fixed.",
    ]
    if validation:
        trained = f"Gradient-boosted trees (Friedman 2001) were trained and scored by {validation}."
        sentences.insert(0, trained)
    if result.groups:
        sentences.append(
            f"Predictors with rank correlations of {STRONG_CORRELATION} or more were shuffled "
            "together."
        )
    if any(feature.direction for region in result.regions for feature in region.features):
        sentences.append("Directions are from accumulated local effects (Apley and Zhu 2020).")
    if result.gain:
        sentences.append(
            "A second model was compared by the paired difference of its errors on the same "
            "held-out samples, with intervals of the same kind."
        )
    if surface:
        sentences.append(
            f"The surface repeats this in moving windows of at least {surface.surface.window:,} "
            "samples."
        )
    return sentences
