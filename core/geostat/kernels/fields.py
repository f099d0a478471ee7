"""Covariance families: surfaces whose values are less alike the further apart they are."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...runtime.registry import Deferred, Registry
from .kernel import Gradient, Term

if TYPE_CHECKING:
    import numpy as np
    from scipy import special

    from .pairs import Pairs
else:
    np = Deferred("numpy")
    special = Deferred("scipy.special")

KERNELS: Registry[Field] = Registry("COVARIANCE")
"""The families that a user can choose."""

_LOWEST_EXPONENT = -100.0
"""A correlation is nil long before this, and products of smaller ones are slow to compute."""


@dataclass(frozen=True)
class Field(Term):
    """variance · ρ(distance / range). The variance is what gstat calls the partial sill.

    A new family is a subclass under ``@KERNELS.add``, with a ``name``, a :meth:`correlation` and,
    to be drawn from, a :meth:`spectrum`. Any further parameter needs a default: a number, or a
    prior to have it estimated.
    """

    of_place = True

    range: float

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        """Return ρ at each distance, as a new array. It is 1 at a distance of 0."""
        raise NotImplementedError

    def spectrum(self, frequency: np.ndarray) -> np.ndarray:
        """Return any multiple of ρ's Fourier transform in three dimensions, by radians per unit."""
        raise NotImplementedError

    def elasticity(self, distance: np.ndarray) -> np.ndarray | None:
        """Return the slope of log ρ in the logarithm of the range, if it has a closed form."""
        return None

    def covariance(self, pairs: Pairs) -> np.ndarray:
        covariance = self.correlation(pairs.distance)
        covariance *= self.variance
        return covariance

    def derivative(self, parameter: str, pairs: Pairs, covariance: np.ndarray) -> np.ndarray:
        elasticity = self.elasticity(pairs.distance) if parameter == "range" else None
        if elasticity is None:
            return super().derivative(parameter, pairs, covariance)
        elasticity *= covariance
        return elasticity

    def gradient(self, pairs: Pairs, covariance: np.ndarray, weights: np.ndarray) -> Gradient:
        by_pair = self.derivative("range", pairs, covariance)
        by_pair *= weights

        def slope(parameter: str) -> float:
            if parameter == "range":
                return float(by_pair.sum())
            return float(np.vdot(weights, self.derivative(parameter, pairs, covariance)))

        return Gradient([slope(parameter) for parameter in self.estimated()], by_pair)

    def stretched(self, factor: float) -> Field:
        return replace(self, range=self.range * factor)


def exponent(lags: np.ndarray, rate: float) -> np.ndarray:
    """Return −rate · lags as a new array, cut off where its exponential is nil."""
    scaled = lags * -rate
    return np.maximum(scaled, _LOWEST_EXPONENT, out=scaled)


@KERNELS.add
class Exponential(Field):
    """A rough surface: Matérn's family with a smoothness of 1/2."""

    name = "exponential"
    smooth_in_distance = True

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        x = exponent(distance, 1 / self.range)
        return np.exp(x, out=x)

    def spectrum(self, frequency: np.ndarray) -> np.ndarray:
        return (1 + (frequency * self.range) ** 2) ** -2

    def elasticity(self, distance: np.ndarray) -> np.ndarray:
        return distance * (1 / self.range)


@KERNELS.add
class Matern32(Field):
    """A surface that has a slope everywhere: a smoothness of 3/2."""

    name = "matern32"
    smooth_in_distance = True

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        x = exponent(distance, math.sqrt(3) / self.range)
        correlation = 1 - x
        correlation *= np.exp(x, out=x)
        return correlation

    def spectrum(self, frequency: np.ndarray) -> np.ndarray:
        return (3 + (frequency * self.range) ** 2) ** -3

    def elasticity(self, distance: np.ndarray) -> np.ndarray:
        x = distance * (math.sqrt(3) / self.range)
        elasticity = x * x
        x += 1
        elasticity /= x
        return elasticity


@KERNELS.add
class Matern52(Field):
    """A surface that also has a curvature: a smoothness of 5/2."""

    name = "matern52"
    smooth_in_distance = True

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        x = exponent(distance, math.sqrt(5) / self.range)
        correlation = 1 + x * (x / 3 - 1)
        correlation *= np.exp(x, out=x)
        return correlation

    def spectrum(self, frequency: np.ndarray) -> np.ndarray:
        return (5 + (frequency * self.range) ** 2) ** -4

    def elasticity(self, distance: np.ndarray) -> np.ndarray:
        x = distance * (math.sqrt(5) / self.range)
        return x * x * (1 + x) / (3 + x * (3 + x))


@KERNELS.add
class Spherical(Field):
    """A rough surface whose correlation ends at the range."""

    name = "spherical"

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        x = np.minimum(distance / self.range, 1)
        return 1 - x * (1.5 - 0.5 * x * x)

    def spectrum(self, frequency: np.ndarray) -> np.ndarray:
        x = frequency * self.range / 2
        return (special.jv(1.5, x) / x**1.5) ** 2


@KERNELS.add
class Gaussian(Field):
    """A perfectly smooth surface. It falls too steeply for the far-field tiles."""

    name = "gaussian"

    def correlation(self, distance: np.ndarray) -> np.ndarray:
        x = exponent(distance * distance, self.range**-2)
        return np.exp(x, out=x)

    def spectrum(self, frequency: np.ndarray) -> np.ndarray:
        return np.exp(-((frequency * self.range / 2) ** 2))

    def elasticity(self, distance: np.ndarray) -> np.ndarray:
        return 2 * (distance / self.range) ** 2
