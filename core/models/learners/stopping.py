"""How much of each tree to keep, judged by held-out losses.

The one best place to stop jumps about from seed to seed. So the held-out rows are resampled, and a
tree counts by the share of the resamples that would keep it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

FOREST_STEPS = 10
"""The way from a constant to the whole forest is judged in so many steps."""

_RESAMPLES = 200

_PRIOR_CLUSTERS = 40
"""The forest as it is counts as much as the losses of so many clusters, which can mislead."""

_NEGLIGIBLE = 0.02


class Shares(NamedTuple):
    """What counts of the forest's trees, and of those of each round of boosting."""

    of_forest: float
    of_rounds: np.ndarray


def shares_of_trees(losses: np.ndarray, clusters: int) -> Shares:
    """``losses`` is (steps, blocks of ``clusters``): of a constant, each step, and each round."""
    weights = np.random.default_rng(0).exponential(size=(losses.shape[1], _RESAMPLES))
    stops = np.argmin(losses @ weights, axis=0)
    kept = np.mean(stops >= np.arange(1, len(losses))[:, None], axis=1)
    trust = clusters / (clusters + _PRIOR_CLUSTERS)
    of_rounds = trust * kept[FOREST_STEPS:]
    of_forest = 1 - trust * (1 - kept[:FOREST_STEPS].mean())
    return Shares(float(of_forest), of_rounds[of_rounds > _NEGLIGIBLE])
