"""The distribution of weighted means over places, in own units, under any transform.

The variance is a series in the places' correlations (Hermite polynomials). The shape is that of
the mean given its own best linear predictor, stretched to that variance. Both are exact without
a transform, and for a single place.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import eval_hermitenorm, factorial, ndtr, ndtri, roots_hermitenorm

from .marginals import Marginals
from .transforms import Identity

_ORDERS, _NODES = 4, 12
_STRETCH_STEPS, _BISECTIONS, _FURTHEST = 8, 8, 6.0


@dataclass(frozen=True)
class Averages:
    """A mean for each group of ``places``, whose ``weights`` sum to 1; NaN for one without any.

    A group's uncertainty is one standard normal value, which moves each of its places by
    ``loadings`` on the normal scale.
    """

    mean: np.ndarray
    sd: np.ndarray
    places: Marginals
    groups: np.ndarray
    weights: np.ndarray
    loadings: np.ndarray

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.groups, self.weights * values, len(self.mean))

    @cached_property
    def _correction(self) -> np.ndarray:
        """What the mean differs by, where the places are a sample of the group's."""
        return self.mean - self._sum(self.places.mean)

    def _at(self, z: np.ndarray) -> np.ndarray:
        places = self.places
        if isinstance(places.transform, Identity):
            return self.mean + z * self.sd
        centre = places.normal_mean + self.loadings * z[self.groups]
        rest = np.maximum(places.normal_variance - self.loadings**2, 0)
        found = self._sum(places.transform.moments(centre, rest)[0])
        return np.maximum(found + self._correction, np.minimum(found, 0))

    def quantile(self, probability: float) -> np.ndarray:
        return self._at(np.full(len(self.mean), ndtri(probability)))

    def exceedance(self, threshold: float) -> np.ndarray:
        if isinstance(self.places.transform, Identity):
            return ndtr((self.mean - threshold) / np.maximum(self.sd, 1e-150))
        low, high = np.full(len(self.mean), -_FURTHEST), np.full(len(self.mean), _FURTHEST)
        below, above = self._at(low) - threshold, self._at(high) - threshold
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            gap = self._at(middle) - threshold
            over = gap > 0
            low, below = np.where(over, low, middle), np.where(over, below, gap)
            high, above = np.where(over, middle, high), np.where(over, gap, above)
        share = np.clip(below / np.minimum(below - above, -1e-150), 0, 1)
        return ndtr(-(low + share * (high - low)))


class Averager:
    """Call :meth:`relate` once for each group of ``places``, and then :meth:`averages`.

    With ``noise``, the means are of new measurements, and else of the surface.
    """

    def __init__(
        self, places: Marginals, groups: np.ndarray, weights: np.ndarray, *, noise: bool
    ) -> None:
        self._places, self._groups, self._weights = places, groups, weights
        rest = 0 * places.noise if noise else np.minimum(places.noise, places.normal_variance)
        self._spread = np.sqrt(places.normal_variance - rest)
        self._terms = self._series(rest, places.sd**2 if noise else None) * weights
        self._variance, self._shared = np.zeros((2, len(groups)))

    def _series(self, rest: np.ndarray, variance: np.ndarray | None) -> np.ndarray:
        """Return (orders, places): each value in orthonormal polynomials of its normal score."""
        places = self._places
        if isinstance(places.transform, Identity):
            return self._spread[None]
        nodes, weights = roots_hermitenorm(_NODES)
        orders, weights = np.arange(1, _ORDERS + 1), weights / weights.sum()
        terms, squares = np.zeros((_ORDERS, len(rest))), np.zeros(len(rest))
        for z, weight in zip(nodes, weights):
            value = places.transform.moments(places.normal_mean + z * self._spread, rest)[0]
            value -= places.mean
            terms += np.outer(
                weight * eval_hermitenorm(orders, z) / factorial(orders) ** 0.5, value
            )
            squares += weight * value**2
        variance = squares if variance is None else variance
        # The last order also stands for all higher ones.
        terms[-1] = np.sqrt(np.maximum(variance - (terms[:-1] ** 2).sum(axis=0), 0))
        return terms * np.sqrt(variance / np.maximum((terms**2).sum(axis=0), 1e-300))

    def relate(self, rows: np.ndarray, covariance: np.ndarray) -> None:
        """``rows`` is (groups, places). Only the correlations in ``covariance`` count."""
        scale = 1 / np.sqrt(np.maximum(np.einsum("gii->gi", covariance), 1e-300))
        correlation = covariance * scale[:, :, None]
        correlation *= scale[:, None, :]
        np.einsum("gii->gi", np.clip(correlation, -1, 1, out=correlation))[...] = 1
        power = correlation
        for order, terms in enumerate(self._terms[:, rows]):
            power = power * correlation if order else power
            pull = np.einsum("gij,gj->gi", power, terms)
            self._variance[rows] += pull * terms
            if not order:
                linear = np.maximum((pull * terms).sum(axis=1, keepdims=True), 1e-300)
                self._shared[rows] = np.clip(pull / np.sqrt(linear), -1, 1)

    def averages(self, mean: np.ndarray) -> Averages:
        groups, count = self._groups, len(mean)
        variance = np.maximum(np.bincount(groups, self._variance, count), 0)
        orders = np.arange(1, len(self._terms) + 1)[:, None]
        squares = np.square(
            [np.bincount(groups, t, count) for t in self._terms * self._shared**orders]
        )
        # Newton's method on a log scale, for the square of the stretch.
        stretch, wanted = np.ones(count), variance + 1e-300
        for _ in range(_STRETCH_STEPS):
            parts = squares * stretch**orders + 1e-300
            slope = (orders * parts).sum(axis=0) / parts.sum(axis=0)
            stretch = np.clip(stretch * (wanted / parts.sum(axis=0)) ** (1 / slope), 1, 100)
        loadings = np.clip(self._shared * np.sqrt(stretch)[groups], -1, 1) * self._spread
        sd = np.sqrt(variance) + 0 * mean
        return Averages(mean, sd, self._places, groups, self._weights, loadings)
