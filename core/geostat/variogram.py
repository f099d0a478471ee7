"""The empirical variograms that reports draw behind the fitted covariance."""

from __future__ import annotations

from dataclasses import dataclass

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
    return _binned(surface, pdist(surface.network.points[rows]), _half_squares(surface, rows))


def directional_variograms(surface: Surface) -> dict[float, Variogram]:
    """Return one for each of four directions, by angle, starting along any anisotropy."""
    network = surface.network
    anisotropy = surface.summary.anisotropy or Anisotropy(angle=0, ratio=1)
    rows = _sample(surface)
    distances = pdist(network.points[rows])
    half_squares = _half_squares(surface, rows)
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
        variograms[angle] = _binned(surface, distances[own], half_squares[own], stretch)
    return variograms


def _sample(surface: Surface) -> np.ndarray:
    """Only pairs within a period count, so whole periods are taken."""
    rng = np.random.default_rng(0)
    periods = surface.network.periods
    rows = rng.permutation(len(periods))
    turn_of_period = rng.permutation(periods.max() + 1)
    order = np.argsort(turn_of_period[periods[rows]], kind="stable")
    return rows[order[:_MOST_ROWS]]


def _half_squares(surface: Surface, rows: np.ndarray) -> np.ndarray:
    """Return half the squared difference of each pair of residuals; NaN across periods."""
    half_squares = pdist(surface.residuals[rows, None], "sqeuclidean") / 2
    same_period = pdist(surface.network.periods[rows, None]) == 0
    return np.where(same_period, half_squares, np.nan)


def _binned(
    surface: Surface, distances: np.ndarray, half_squares: np.ndarray, stretch: float = 1.0
) -> Variogram:
    counted = ~np.isnan(half_squares)
    distances = distances[counted]
    # Bins widen with distance, since the short lags are the ones that shape a prediction.
    share_of_reach = distances / (surface.network.diameter / 3)
    bins = np.minimum(np.sqrt(share_of_reach) * _BINS, _BINS).astype(int)
    pairs = np.bincount(bins, minlength=_BINS)[:_BINS]
    drawn = np.flatnonzero(pairs >= _FEWEST_PAIRS)
    return Variogram(
        distances=np.bincount(bins, distances, _BINS)[drawn] / pairs[drawn],
        semivariances=np.bincount(bins, half_squares[counted], _BINS)[drawn] / pairs[drawn],
        pairs=pairs[drawn],
        fitted=surface.summary,
        stretch=stretch,
    )
