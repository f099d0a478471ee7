"""The empirical variograms that reports draw behind the fitted covariance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist

from .anisotropy import Anisotropy, compass_axes
from .kernels import Kernel
from .surfaces import Surfaces

_MOST_POINTS = 2500
_BINS = 15


@dataclass(frozen=True)
class Variogram:
    distances: np.ndarray
    semivariances: np.ndarray
    pairs: np.ndarray
    kernel: Kernel
    stretch: float = 1.0

    def model(self, distances: np.ndarray) -> np.ndarray:
        return self.kernel.total * (1 - self.kernel.at(distances * self.stretch))


def residual_variograms(surfaces: Surfaces) -> list[Variogram]:
    """Bin each surface's residuals from its trend, out to a third of the network's extent."""
    rows = _sample(surfaces)
    distances = pdist(surfaces.system.network.points[rows])
    return [
        _binned(surfaces, k, distances, _halves(surfaces, k, rows))
        for k in range(len(surfaces.kernels))
    ]


def directional_variograms(surfaces: Surfaces) -> dict[float, Variogram]:
    """Bin the first surface's pairs in four sectors, by angle, starting along any anisotropy."""
    rows, points = _sample(surfaces), surfaces.system.network.points
    anisotropy = surfaces.system.anisotropy or Anisotropy(0, 1)
    first, second = np.triu_indices(len(rows), 1)
    east, north = (
        axis[first] - axis[second] for axis in (points[rows] @ compass_axes(points)).T[:2]
    )
    sectors = np.round((np.degrees(np.arctan2(east, north)) - anisotropy.angle) / 45) % 4
    distances, halves, found = pdist(points[rows]), _halves(surfaces, 0, rows), {}
    for sector in range(4):
        own, turn = sectors == sector, np.radians(45 * sector)
        stretch = np.hypot(np.cos(turn), np.sin(turn) / anisotropy.ratio)
        variogram = _binned(surfaces, 0, distances[own], halves[own])
        found[(anisotropy.angle + 45 * sector) % 180] = replace(variogram, stretch=stretch)
    return found


def _sample(surfaces: Surfaces) -> np.ndarray:
    """Only pairs within a period count, so whole periods are taken."""
    rng, periods = np.random.default_rng(0), surfaces.periods
    rows = rng.permutation(len(periods))
    order = np.argsort(rng.permutation(periods.max() + 1)[periods[rows]], kind="stable")
    return rows[order[:_MOST_POINTS]]


def _halves(surfaces: Surfaces, k: int, rows: np.ndarray) -> np.ndarray:
    trend = surfaces.system.trend[rows] @ surfaces.solvers[k].coefficients
    halves = pdist((surfaces.values[rows, k] - trend)[:, None], "sqeuclidean") / 2
    return np.where(pdist(surfaces.periods[rows, None]) == 0, halves, np.nan)


def _binned(surfaces: Surfaces, k: int, distances: np.ndarray, halves: np.ndarray) -> Variogram:
    distances, halves = distances[~np.isnan(halves)], halves[~np.isnan(halves)]
    # Bins widen with distance, since the short lags are the ones that shape a prediction.
    shares = distances / (surfaces.system.network.diameter / 3)
    bins = np.minimum(np.sqrt(shares) * _BINS, _BINS).astype(int)
    pairs = np.bincount(bins, minlength=_BINS)[:_BINS]
    filled = np.flatnonzero(pairs >= 3)
    lags, values = (
        np.bincount(bins, v, _BINS)[filled] / pairs[filled] for v in (distances, halves)
    )
    return Variogram(lags, values, pairs[filled], surfaces.kernels[k])
