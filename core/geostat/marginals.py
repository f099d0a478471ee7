"""The distribution of a prediction at each place by itself."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, roots_hermitenorm

from .transforms import Identity, Transform

_BISECTIONS, _FURTHEST = 22, 8.0
_NODES = 12


@dataclass(frozen=True)
class Marginals:
    """New measurements, which are normal on the ``transform``'s scale. Results are in own units.

    ``noise`` is the part of ``normal_variance`` that the surface does not have: the nugget.
    """

    transform: Transform
    normal_mean: np.ndarray
    normal_variance: np.ndarray
    noise: np.ndarray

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
        """Return the chance of a value above the threshold."""
        sd = np.maximum(np.sqrt(self.normal_variance), 1e-150)
        return ndtr((self.normal_mean - self.transform.level(threshold)) / sd)

    def column(self, k: int) -> Marginals:
        arrays = self.normal_mean, self.normal_variance, self.noise
        return Marginals(self.transform, *(array[:, k] for array in arrays))

    def take(self, rows: np.ndarray) -> Marginals:
        arrays = self.normal_mean, self.normal_variance, self.noise
        return Marginals(self.transform, *(array[rows] for array in arrays))

    def of_surface(self) -> Marginals:
        """Return that of the surface: what many measurements at a place would average."""
        variance = np.maximum(self.normal_variance - self.noise, 0)
        if isinstance(self.transform, Identity):
            return Marginals(self.transform, self.normal_mean, variance, 0 * self.noise)
        return _Surface(self.transform, self.normal_mean, variance, self.noise)


class _Surface(Marginals):
    """Under a transform, the noise is averaged out in own units, so the mean stays as it was."""

    def _at(self, z: np.ndarray | float) -> np.ndarray:
        field = self.normal_mean + z * np.sqrt(self.normal_variance)
        return self.transform.moments(field, self.noise)[0]

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.transform.moments(self.normal_mean, self.normal_variance + self.noise)[0]
        nodes, weights = roots_hermitenorm(_NODES)
        squares = sum(w * (self._at(z) - mean) ** 2 for z, w in zip(nodes, weights))
        return mean, np.sqrt(squares / weights.sum())

    def quantile(self, probability: float) -> np.ndarray:
        return self._at(ndtri(probability))

    def exceedance(self, threshold: float) -> np.ndarray:
        z, step = 0 * self.normal_mean, _FURTHEST
        for _ in range(_BISECTIONS):
            step /= 2
            z += np.where(self._at(z) > threshold, -step, step)
        return ndtr(-z)
