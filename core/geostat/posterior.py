"""What a spatial model says about some places: their joint distribution."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.observations import Places
from ..runtime.task import Task
from .marginals import Marginals
from .resampling import draw_monitors, resampled_means
from .surfaces import Surfaces


@dataclass(frozen=True)
class Posterior(Marginals):
    """New measurements at ``places``, which are jointly normal on the ``transform``'s scale.

    Arrays are (places, surfaces), with NaN where a place lacks an input. Surfaces are independent.
    ``Surfaces.covariances`` relates the places.
    """

    surfaces: Surfaces
    places: Places

    def take(self, rows: np.ndarray) -> Posterior:
        arrays = (array[rows] for array in (self.normal_mean, self.normal_variance, self.noise))
        mean, variance, noise = arrays
        return Posterior(
            self.transform, mean, variance, noise, self.surfaces, self.places.take(rows)
        )

    def resampled(self, rngs: Sequence[np.random.Generator], task: Task) -> Iterator[np.ndarray]:
        """Yield :attr:`mean` as it would be from monitors drawn again, once for each generator."""
        draws = [draw_monitors(self.surfaces.system.network.sites, rng) for rng in rngs]
        for mean in resampled_means(self.surfaces, draws, self.places, task):
            yield replace(self, normal_mean=mean.T).mean
