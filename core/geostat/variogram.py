"""The empirical variogram that reports draw behind the fitted covariance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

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


def residual_variograms(surfaces: Surfaces) -> list[Variogram]:
    """Bin each surface's residuals from its trend, out to a third of the network's extent."""
    network = surfaces.system.network
    rows = np.random.default_rng(0).permutation(len(network))[:_MOST_POINTS]
    distances = pdist(network.points[rows])
    # Bins widen with distance, since the short lags are the ones that shape a prediction.
    bins = np.minimum(np.sqrt(distances / (network.diameter / 3)) * _BINS, _BINS).astype(int)
    pairs = np.bincount(bins, minlength=_BINS)[:_BINS]
    filled = np.flatnonzero(pairs >= 3)

    def average(values: np.ndarray) -> np.ndarray:
        return np.bincount(bins, values, minlength=_BINS)[filled] / pairs[filled]

    variograms = []
    for values, solver, kernel in zip(surfaces.values.T, surfaces.solvers, surfaces.kernels):
        residuals = values[rows] - surfaces.system.trend[rows] @ solver.coefficients
        halves = pdist(residuals[:, None], "sqeuclidean") / 2
        variograms.append(Variogram(average(distances), average(halves), pairs[filled], kernel))
    return variograms
