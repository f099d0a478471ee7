"""What a spatial model says about some places: their joint distribution."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtr, ndtri

from ..data.observations import Places
from ..runtime.task import SILENT, Task
from .resampling import draw_monitors, resampled_means
from .surfaces import Surfaces
from .transforms import Transform


@dataclass(frozen=True)
class Posterior:
    """New measurements at ``places``, which are jointly normal on the ``transform``'s scale.

    Arrays are (places, surfaces), with NaN where a place lacks an input. Surfaces are independent.
    All but ``normal_mean``, ``normal_variance`` and :meth:`covariance` are in own units.
    """

    surfaces: Surfaces
    places: Places
    transform: Transform
    normal_mean: np.ndarray
    normal_variance: np.ndarray

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.transform.moments(self.normal_mean, self.normal_variance)

    @property
    def mean(self) -> np.ndarray:
        return self._moments[0]

    @property
    def sd(self) -> np.ndarray:
        return self._moments[1]

    def quantile(self, probability: float) -> np.ndarray:
        offset = ndtri(probability) * np.sqrt(self.normal_variance)
        return self.transform.inverse(self.normal_mean + offset)

    def exceedance(self, threshold: float) -> np.ndarray:
        """Return the chance that a measurement is above the threshold."""
        level = np.array(max(threshold, 1e-300) if self.transform.positive else threshold)
        sd = np.maximum(np.sqrt(self.normal_variance), 1e-150)
        return ndtr((self.normal_mean - self.transform.forward(level)) / sd)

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
        if self.transform.name == "none":
            return weights @ part.mean, np.sqrt(np.abs(part.covariance(task) @ weights @ weights))
        return weights @ part.mean, (weights @ part.sample(draws, seed, task)).std(axis=0, ddof=1)

    def take(self, rows: np.ndarray) -> Posterior:
        mean, variance = self.normal_mean[rows], self.normal_variance[rows]
        return Posterior(self.surfaces, self.places.take(rows), self.transform, mean, variance)

    def resampled(self, rngs: Sequence[np.random.Generator], task: Task) -> Iterator[np.ndarray]:
        """Yield :attr:`mean` as it would be from monitors drawn again, once for each generator."""
        draws = [draw_monitors(self.surfaces.system.network.sites, rng) for rng in rngs]
        for mean in resampled_means(self.surfaces, draws, self.places, task):
            yield replace(self, normal_mean=mean.T).mean
