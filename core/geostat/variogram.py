"""The empirical variograms that reports draw behind the fitted covariance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from .anisotropy import Anisotropy
from .summary import Summary
from .surface import Surface

_MOST_ROWS = 2500
"""They make three million pairs, which is plenty for a plot."""

_BINS = 15

_FEWEST_PAIRS = 3
"""A bin with fewer is not drawn."""

_SECTOR = 45
"""Degrees."""


@dataclass(frozen=True)
class Variogram:
    """The mean distance, semivariance and number of ``pairs`` in each bin.

    In its direction, a distance counts ``stretch`` times as much as along the longest range.
    """

    distances: np.ndarray
    semivariances: np.ndarray
    pairs: np.ndarray
    fitted: Summary
    stretch: float = 1.0

    def model(self, distances: np.ndarray) -> np.ndarray:
        """Return the fitted curve."""
        return self.fitted.semivariance(distances * self.stretch)


def residual_variogram(surface: Surface) -> Variogram:
    """Bin a surface's residuals from its trend, out to a third of the network's extent."""
    rows = _sample(surface)
    return _binned(surface, _Cloud.of(surface, rows))


def directional_variograms(surface: Surface) -> dict[float, Variogram]:
    """Return one for each of four directions, by angle, starting along any anisotropy."""
    network = surface.network
    anisotropy = surface.summary.anisotropy or Anisotropy(angle=0, ratio=1)
    rows = _sample(surface)
    cloud = _Cloud.of(surface, rows)
    east, north = (network.points[rows] @ network.compass).T[:2]
    first, second = np.triu_indices(len(rows), 1)
    angles = np.degrees(np.arctan2(east[first] - east[second], north[first] - north[second]))
    sectors = np.round((angles - anisotropy.angle) / _SECTOR) % 4

    variograms = {}
    for sector in range(4):
        turn = np.radians(_SECTOR * sector)
        stretch = np.hypot(np.cos(turn), np.sin(turn) / anisotropy.ratio)
        own = sectors == sector
        angle = (anisotropy.angle + _SECTOR * sector) % 180
        variograms[angle] = _binned(surface, cloud.take(own), stretch)
    return variograms


class VariogramRow(NamedTuple):
    """One bin. Its ``direction`` is in degrees clockwise from north, or ``None`` for all."""

    lag: float
    direction: float | None
    pairs: int
    empirical: float
    fitted: float


def variogram_table(surface: Surface) -> list[VariogramRow]:
    """List the bins of all directions together, and then those of each direction."""
    by_angle = directional_variograms(surface)
    rows = overall_rows(surface, by_angle)
    for angle, variogram in by_angle.items():
        rows += _rows(variogram, float(angle), variogram.model(variogram.distances))
    return rows


def overall_rows(surface: Surface, by_angle: dict[float, Variogram]) -> list[VariogramRow]:
    """List the bins of all directions together. The model is the mean of those ``by_angle``."""
    overall = residual_variogram(surface)
    fitted = np.mean([own.model(overall.distances) for own in by_angle.values()], axis=0)
    return _rows(overall, None, fitted)


def _rows(variogram: Variogram, angle: float | None, fitted: np.ndarray) -> list[VariogramRow]:
    bins = zip(variogram.distances, variogram.pairs, variogram.semivariances, fitted)
    return [
        VariogramRow(float(lag), angle, int(pairs), float(empirical), float(model))
        for lag, pairs, empirical, model in bins
    ]


def _sample(surface: Surface) -> np.ndarray:
    """Only pairs within a period count, so whole periods are taken."""
    rng = np.random.default_rng(0)
    periods = surface.network.periods
    rows = rng.permutation(len(periods))
    turn_of_period = rng.permutation(periods.max() + 1)
    order = np.argsort(turn_of_period[periods[rows]], kind="stable")
    return rows[order[:_MOST_ROWS]]


class _Cloud(NamedTuple):
    """Each pair of rows, with half the squared difference of their residuals.

    Known errors are taken off that, and lower the pair's weight. Across periods, it has none.
    """

    distances: np.ndarray
    half_squares: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, surface: Surface, rows: np.ndarray) -> _Cloud:
        half_squares = pdist(surface.residuals[rows, None], "sqeuclidean") / 2
        weights = 1.0 * (pdist(surface.network.periods[rows, None]) == 0)
        known = surface.process.noise.known
        if known is not None:
            first, second = np.triu_indices(len(rows), 1)
            of_errors = (known[rows][first] + known[rows][second]) / 2
            half_squares -= of_errors
            weights /= (1 + of_errors / max(surface.summary.total, 1e-100)) ** 2
        return cls(pdist(surface.network.points[rows]), half_squares, weights)

    def take(self, pairs: np.ndarray) -> _Cloud:
        return _Cloud(self.distances[pairs], self.half_squares[pairs], self.weights[pairs])


def _binned(surface: Surface, cloud: _Cloud, stretch: float = 1.0) -> Variogram:
    distances, half_squares, weights = cloud.take(cloud.weights > 0)
    # Bins widen with distance, since the short lags are the ones that shape a prediction.
    share_of_reach = distances / (surface.network.diameter / 3)
    bins = np.minimum(np.sqrt(share_of_reach) * _BINS, _BINS).astype(int)
    pairs = np.bincount(bins, minlength=_BINS)[:_BINS]
    drawn = np.flatnonzero(pairs >= _FEWEST_PAIRS)

    def means(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(bins, weights * values, _BINS)
        return sums[drawn] / np.bincount(bins, weights, _BINS)[drawn]

    semivariances = np.maximum(means(half_squares), 0)
    return Variogram(means(distances), semivariances, pairs[drawn], surface.summary, stretch)
