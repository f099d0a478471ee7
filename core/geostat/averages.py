"""The distribution of weighted means over places, in own units, under any transform.

The variance is a series in the places' correlations (Hermite polynomials). The shape is that of
the mean given its own best linear predictor, stretched to that variance. Both are exact without
a transform, and for a single place.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import eval_hermitenorm, factorial, ndtr, ndtri, roots_hermitenorm

from ..runtime.lazy import lazy
from ..runtime.task import slices
from .marginals import Marginals

_ORDERS = 4
"""Of the series. For a lognormal mean, these give the standard error to about 1e-4."""

_NODES = 12
"""Of the Gauss–Hermite quadrature that gives its terms."""

_NEWTON_STEPS = 8

_FURTHEST = 6.0
"""Standard deviations, within which a threshold is looked for."""

_BISECTIONS = 8
"""They find it to a twentieth of one, and a straight line does the rest."""

_PLACES_AT_ONCE = 4096
_PAIRS_AT_ONCE = 2**17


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

    @lazy
    def _correction(self) -> np.ndarray:
        """What the mean differs by, where the places are a sample of the group's."""
        return self.mean - self._sum(self.places.mean)

    def _at(self, z: np.ndarray) -> np.ndarray:
        """Return each group's mean where its standard normal value is ``z``."""
        places = self.places
        if places.transform.linear:
            return self.mean + z * self.sd
        centre = places.normal_mean + self.loadings * z[self.groups]
        unshared = np.maximum(places.normal_variance - self.loadings**2, 0)
        values, _ = places.transform.moments(centre, unshared)
        mean = self._sum(values)
        # The correction must not take a mean below zero, or past a bound.
        corrected = np.maximum(mean + self._correction, np.minimum(mean, 0))
        return np.clip(corrected, *places.transform.extent)

    def quantile(self, probability: float) -> np.ndarray:
        """Return the mean that is not passed with this ``probability``."""
        return self._at(np.full(len(self.mean), ndtri(probability)))

    def exceedance(self, threshold: float) -> np.ndarray:
        """Return the chance of a mean above the ``threshold``."""
        if self.places.transform.linear:
            return ndtr((self.mean - threshold) / np.maximum(self.sd, 1e-150))
        low = np.full(len(self.mean), -_FURTHEST)
        high = np.full(len(self.mean), _FURTHEST)
        excess_at_low = self._at(low) - threshold
        excess_at_high = self._at(high) - threshold
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            excess = self._at(middle) - threshold
            over = excess > 0
            low = np.where(over, low, middle)
            high = np.where(over, middle, high)
            excess_at_low = np.where(over, excess_at_low, excess)
            excess_at_high = np.where(over, excess, excess_at_high)
        share = np.clip(excess_at_low / np.minimum(excess_at_low - excess_at_high, -1e-150), 0, 1)
        chance = ndtr(-(low + share * (high - low)))
        return np.select([excess_at_high <= 0, excess_at_low > 0], [0.0, 1.0], chance)


class Averager:
    """Call :meth:`relate` once for each group of ``places``, and then :meth:`averages`.

    Each group's ``weights`` sum to 1. With ``noise``, the means are of new measurements, and
    else of the surface.
    """

    def __init__(
        self, places: Marginals, groups: np.ndarray, weights: np.ndarray, *, noise: bool
    ) -> None:
        self._places = places
        self._groups = groups
        self._weights = weights
        variance = places.variance_of(noise=noise)
        self._normal_sd = np.sqrt(variance)
        self._terms = weights * self._series(places.normal_variance - variance, noise=noise)
        # Each place's part of its group's variance, and its correlation with the group's mean.
        self._variance = np.zeros(len(groups))
        self._with_mean = np.zeros(len(groups))

    def _series(self, averaged_out: np.ndarray, *, noise: bool) -> np.ndarray:
        """Return (orders, places): each value in orthonormal polynomials of its normal score."""
        places = self._places
        if places.transform.linear:
            return self._normal_sd[None]
        nodes, weights = roots_hermitenorm(_NODES)
        orders = np.arange(1, _ORDERS + 1)
        terms = np.zeros((_ORDERS, len(averaged_out)))
        by_quadrature = np.zeros(len(averaged_out))
        for z, weight in zip(nodes, weights / weights.sum()):
            value, _ = places.transform.moments(
                places.normal_mean + z * self._normal_sd, averaged_out
            )
            error = value - places.mean
            polynomials = eval_hermitenorm(orders, z) / np.sqrt(factorial(orders))
            terms += np.outer(weight * polynomials, error)
            by_quadrature += weight * error**2
        variance = places.sd**2 if noise else by_quadrature
        # The last order also stands for all higher ones.
        terms[-1] = np.sqrt(np.maximum(variance - np.sum(terms[:-1] ** 2, axis=0), 0))
        return terms * np.sqrt(variance / np.maximum(np.sum(terms**2, axis=0), 1e-300))

    def relate(self, rows: np.ndarray, correlation: np.ndarray) -> None:
        """Take in some groups: their ``rows`` as (groups, places), and each one's correlations."""
        power = correlation
        for order, terms in enumerate(self._terms[:, rows], 1):
            if order > 1:
                power = power * correlation
            with_mean = np.einsum("gij,gj->gi", power, terms)
            self._variance[rows] += with_mean * terms
            if order == 1:
                variance = np.maximum(np.sum(with_mean * terms, axis=1, keepdims=True), 1e-300)
                self._with_mean[rows] = np.clip(with_mean / np.sqrt(variance), -1, 1)

    def averages(self, mean: np.ndarray) -> Averages:
        """Return the distributions about each group's ``mean``."""
        variance = np.maximum(np.bincount(self._groups, self._variance, len(mean)), 0)
        stretch = self._stretch_to(variance)[self._groups]
        loadings = np.clip(self._with_mean * stretch, -1, 1) * self._normal_sd
        sd = np.where(np.isnan(mean), np.nan, np.sqrt(variance))
        return Averages(mean, sd, self._places, self._groups, self._weights, loadings)

    def _stretch_to(self, variance: np.ndarray) -> np.ndarray:
        """Return the factor on each group's correlations with its mean that gives this variance.

        It takes Newton's method, on a log scale, for the factor's square.
        """
        orders = np.arange(1, len(self._terms) + 1)[:, None]
        shared = self._terms * self._with_mean**orders
        squares = np.square([np.bincount(self._groups, terms, len(variance)) for terms in shared])
        squared_factor = np.ones(len(variance))
        for _ in range(_NEWTON_STEPS):
            parts = squares * squared_factor**orders + 1e-300
            reached = parts.sum(axis=0)
            slope = np.sum(orders * parts, axis=0) / reached
            squared_factor *= ((variance + 1e-300) / reached) ** (1 / slope)
            squared_factor = np.clip(squared_factor, 1, 100)
        return np.sqrt(squared_factor)


def thinned(weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw at most ``count`` places at equal steps of weight. Return them with new weights."""
    ends = np.cumsum(weights)
    step = ends[-1] / count
    hit = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
    rows, hits = np.unique(hit, return_counts=True)
    return rows, hits * step


def in_strips(xy: np.ndarray, strips: int) -> np.ndarray:
    """Return an order in which each place is near the one before it."""
    x, y = xy.T
    strip = np.argsort(np.lexsort((y, x))) * strips // max(len(x), 1)
    return np.lexsort((x, y, strip))


def spread_sample(xy: np.ndarray, weights: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of at most so many places, spread over the area, and their new weights."""
    rows = np.flatnonzero(weights)
    if len(rows) <= most:
        return rows, weights[rows]
    rows = rows[in_strips(xy[rows], int(most**0.5))]
    drawn, new_weights = thinned(weights[rows], most)
    return rows[drawn], new_weights


def sample_large_groups(
    xy: np.ndarray, groups: np.ndarray, weights: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return all rows and their weights, but only a sample of a group with over ``most``."""
    counts = np.bincount(groups)
    ends = counts.cumsum()
    weights = weights.copy()
    for group in np.flatnonzero(counts > most):
        own = slice(ends[group] - counts[group], ends[group])
        drawn, new_weights = spread_sample(xy[own], weights[own], most)
        weights[own] = np.bincount(drawn, new_weights, counts[group])
    return np.flatnonzero(weights), weights[weights > 0]


def equal_sets(groups: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rows of groups of one size together, as (groups, places), the largest first."""
    counts = np.bincount(groups)
    starts = np.cumsum(counts) - counts
    for size in np.unique(counts[counts > 0])[::-1].tolist():
        own = starts[counts == size]
        for piece in slices(len(own), min(_PLACES_AT_ONCE // size, _PAIRS_AT_ONCE // size**2)):
            yield own[piece, None] + np.arange(size)
