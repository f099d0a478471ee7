"""Where a second model does better than the one that is explained."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..runtime.errors import InputError
from ..validation.intervals import margin_of
from ..validation.skill import FEWEST_CLUSTERS
from .result import Importance
from .scoring import Regions, Scoring
from .summary import Gain


def with_gains(result: Importance, own: Scoring, rival: Scoring, regions: Regions) -> Importance:
    """Give each region, and all together, the rival's gain on the rows that both can score."""
    both = own.scored & rival.scored
    if not both.any():
        raise InputError(
            "No sample can be scored by both models, since each was left out by one; train the "
            "RIVAL with HOLDOUT=0, or give samples that neither has seen."
        )

    def gain(rows: np.ndarray) -> Gain | None:
        if own.too_thin(rows) or (units := own.units(rows)).max() + 1 < FEWEST_CLUSTERS:
            return None
        ours, theirs = (scoring.block("", rows) for scoring in (own, rival))
        estimate = ours.error - theirs.error
        margin = margin_of(ours.influence - theirs.influence, units)
        return Gain(estimate, estimate - margin, estimate + margin)

    gains = map(gain, regions.members(both))
    notes = result.notes
    if fewer := int(own.scored.sum() - both.sum()):
        notes = [*notes, f"The gains leave out {fewer:,} samples that the RIVAL cannot score."]
    return replace(
        result,
        regions=[replace(region, gain=found) for region, found in zip(result.regions, gains)],
        gain=gain(np.flatnonzero(both)),
        notes=notes,
    )
