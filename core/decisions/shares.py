"""The share of an area, or of its people, that is over a threshold."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from ..geostat.averages import sample_large_groups
from ..geostat.posterior import Posterior
from ..models.averaging import Weighted
from ..runtime.task import SILENT, Task, slices
from .scenarios import Interval, Scenarios

PAIRS = 200
"""Of scenarios. They give an interval's width to about 6%."""

_MOST_PLACES = 20_000
"""Of one group. Past this, its interval is that of a sample of them."""

_PLACES_AT_ONCE = 2048


def share_over(
    threshold: float,
    posterior: Posterior,
    weighted: Weighted,
    scenarios: Scenarios,
    task: Task = SILENT,
    *,
    noise: bool = False,
) -> Interval:
    """Return each group's share of weight where a new measurement would be over the ``threshold``.

    Places without a prediction are left out. With ``noise``, each place is one spot that has a
    nugget of its own. Else it stands for many spots around it, whose nugget averages out.
    """
    known = np.flatnonzero(~np.isnan(posterior.normal_mean))
    usable = weighted.take(known)
    expected = usable.means(posterior.exceedance(threshold)[known])

    rows, weights = sample_large_groups(
        usable.places.xy, usable.groups, usable.weights, _MOST_PLACES
    )
    sample = posterior.take(known[rows])
    groups = usable.groups[rows]
    shares = weights / usable.sums()[groups]
    level = posterior.transform.level(threshold)

    def departures_in(piece: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return some groups, and what these places add to their share in each scenario."""
        own = sample.take(np.arange(piece.start, piece.stop))
        excess = scenarios.errors(own, task.worker(), noise=noise)
        excess += (own.normal_mean - level)[:, None]
        undrawn = np.zeros(len(excess)) if noise else np.sqrt(own.noise)
        chances = ndtr(excess / np.maximum(undrawn, 1e-100)[:, None])
        chances -= own.exceedance(threshold)[:, None]
        touched, starts = np.unique(groups[piece], return_index=True)
        return touched, np.add.reduceat(chances * shares[piece, None], starts)

    outcomes = np.tile(expected[:, None], scenarios.count)
    pieces = slices(len(rows), _PLACES_AT_ONCE)
    for touched, departures in task.stream(departures_in, pieces, len(pieces)):
        outcomes[touched] += departures
    return Interval.around(expected, np.clip(outcomes, 0, 1))
