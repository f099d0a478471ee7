"""The distribution of a prediction at each place by itself."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, roots_hermitenorm

from ..runtime.lazy import lazy
from .transforms import Transform

_FURTHEST = 8.0
"""Standard deviations, within which a threshold is looked for."""

_BISECTIONS = 22
"""They find it to a few millionths of one."""

_NODES = 12
"""Of Gauss–Hermite quadrature, which gives a standard error to about 1e-4."""


@dataclass(frozen=True)
class Marginals:
    """New measurements, which are normal on the ``transform``'s scale. Results are in own units.

    ``noise`` is the part of ``normal_variance`` that the surface does not have: the nugget.
    """

    transform: Transform
    normal_mean: np.ndarray
    normal_variance: np.ndarray
    noise: np.ndarray

    @lazy
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.transform.moments(self.normal_mean, self.normal_variance)

    @property
    def mean(self) -> np.ndarray:
        """The prediction."""
        return self._moments[0]

    @property
    def sd(self) -> np.ndarray:
        """Its standard error."""
        return self._moments[1]

    def quantile(self, probability: float) -> np.ndarray:
        """Return the value that is not passed with this ``probability``."""
        return self.at_score(ndtri(probability))

    def at_score(self, z: np.ndarray | float) -> np.ndarray:
        """Return the value that lies ``z`` standard deviations up, on the normal scale."""
        return self.transform.inverse(self.normal_mean + z * np.sqrt(self.normal_variance))

    def exceedance(self, threshold: float) -> np.ndarray:
        """Return the chance of a value above the ``threshold``."""
        sd = np.maximum(np.sqrt(self.normal_variance), 1e-150)
        return ndtr((self.normal_mean - self.transform.level(threshold)) / sd)

    def take(self, rows: np.ndarray) -> Marginals:
        """Keep some places."""
        return Marginals(
            self.transform, self.normal_mean[rows], self.normal_variance[rows], self.noise[rows]
        )

    def variance_of(self, *, noise: bool) -> np.ndarray:
        """Return the normal variance of a measurement, or without ``noise`` of the surface."""
        return self.normal_variance if noise else np.maximum(self.normal_variance - self.noise, 0)

    def surface_at(self, normal: np.ndarray) -> np.ndarray:
        """Return what many measurements would average, where the surface has a ``normal`` value."""
        mean, _ = self.transform.moments(normal, np.broadcast_to(self.noise, normal.shape))
        return mean

    def of_surface(self) -> Marginals:
        """Return those of the surface: of what many measurements at a place would average."""
        variance = self.variance_of(noise=False)
        if self.transform.linear:
            return Marginals(self.transform, self.normal_mean, variance, 0 * self.noise)
        return _OfSurface(self.transform, self.normal_mean, variance, self.noise)


class _OfSurface(Marginals):
    """Under a transform, the noise is averaged out in own units, so the mean stays as it was."""

    def of_surface(self) -> Marginals:
        return self

    def at_score(self, z: np.ndarray | float) -> np.ndarray:
        return self.surface_at(self.normal_mean + z * np.sqrt(self.normal_variance))

    @lazy
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, _ = self.transform.moments(self.normal_mean, self.normal_variance + self.noise)
        nodes, weights = roots_hermitenorm(_NODES)
        squares = sum(weight * (self.at_score(z) - mean) ** 2 for z, weight in zip(nodes, weights))
        return mean, np.sqrt(squares / weights.sum())

    def exceedance(self, threshold: float) -> np.ndarray:
        z = 0 * self.normal_mean
        step = _FURTHEST
        for _ in range(_BISECTIONS):
            step /= 2
            z += np.where(self.at_score(z) > threshold, -step, step)
        return ndtr(-z)
