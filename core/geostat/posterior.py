"""What a spatial model says about some places: their joint distribution."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from ..data.observations import Places
from ..runtime.task import SILENT, Task
from .marginals import Marginals
from .resampling import draw_monitors, resampled_means
from .surfaces import Surfaces
from .transforms import Identity


@dataclass(frozen=True)
class Posterior(Marginals):
    """New measurements at ``places``, which are jointly normal on the ``transform``'s scale.

    Arrays are (places, surfaces), with NaN where a place lacks an input. Surfaces are independent.
    All but ``normal_mean``, ``normal_variance`` and :meth:`covariance` are in own units.
    """

    surfaces: Surfaces
    places: Places

    def covariance(self, task: Task = SILENT) -> np.ndarray:
        """Return (surfaces, places, places), whose diagonals are ``normal_variance``."""
        return self.surfaces.covariance(self.places, task)

    def sample(self, count: int, seed: int = 0, task: Task = SILENT) -> np.ndarray:
        """Return joint draws, (count, places, surfaces)."""
        rng, draws = np.random.default_rng(seed), np.tile(self.normal_mean, (count, 1, 1))
        for k, covariance in enumerate(self.covariance(task)):
            # Not Cholesky: without a nugget, a place on a monitor has no variance.
            variances, axes = eigh(np.nan_to_num(covariance))
            root = axes * np.sqrt(np.maximum(variances, 0))
            draws[:, :, k] += rng.normal(size=(count, len(root))) @ root.T
        return self.transform.inverse(draws)

    def average(
        self, weights: np.ndarray, draws: int = 2000, seed: int = 0, task: Task = SILENT
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each surface's weighted mean, and its SD: from ``draws`` under a transform."""
        if not (weights := np.asarray(weights, dtype=float)).sum() > 0:
            return (nothing := np.full(len(self.surfaces.kernels), np.nan)), nothing
        part, weights = self.take(weights != 0), weights[weights != 0] / weights.sum()
        if isinstance(self.transform, Identity):
            return weights @ part.mean, np.sqrt(np.abs(part.covariance(task) @ weights @ weights))
        return weights @ part.mean, (weights @ part.sample(draws, seed, task)).std(axis=0, ddof=1)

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
