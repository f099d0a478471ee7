"""Keep a few values that lie far outside the rest from deciding the whole model."""

from __future__ import annotations

import numpy as np

from ..network import Network
from ..ridge import plain_trend
from ..transforms import Bounds
from .skew import FEW_VALUES, NEAR_ZERO, nearly_positive

_FEWEST_ROWS = 20
"""Among fewer, no value can be said to lie outside the rest."""

_TAIL = 0.01
"""Of the rows, at each end. The others are the bulk, and are never outliers."""

_FENCE = 0.6
"""Of the bulk's width, beyond its ends. Even very skewed samples seldom reach so far."""


def clip_outliers(values: np.ndarray, network: Network) -> np.ndarray:
    """Bring in to the nearest other value the few that lie far outside the rest, even as logs.

    One slipped decimal point would otherwise decide the transform and the kernel, and throw
    waves across the map. A peak that its neighbour or its covariates support is left alone.
    """
    tail = max(2, int(_TAIL * len(values)))
    bulk = np.sort(values)[tail:-tail]
    if len(values) < _FEWEST_ROWS or len(np.unique(bulk)) <= FEW_VALUES:
        return values
    low, high = _fences(bulk)
    outlying = (values < low) | (values > high)
    if bulk[0] < NEAR_ZERO * bulk[-1]:
        # A zero among values that come close to it is a measurement like any other.
        outlying &= values != 0
    if outlying.any():
        outlying[outlying] = ~_supported(values, outlying, network, tail)
    others = values[~outlying]
    return np.clip(values, others.min(), others.max())


def _fences(bulk: np.ndarray) -> tuple[float, float]:
    """Return the values beyond which outliers lie. The ``bulk`` is in rising order."""
    low, high = _widened(bulk[0], bulk[-1])
    if not nearly_positive(bulk):
        return low, high
    shift = Bounds.around(bulk, shifted=True).shift
    log_low, log_high = _widened(np.log(bulk[0] + shift), np.log(bulk[-1] + shift))
    return (low if shift else np.exp(log_low)), np.exp(log_high) - shift


def _widened(low: float, high: float) -> tuple[float, float]:
    margin = _FENCE * (high - low)
    return low - margin, high + margin


def _supported(values: np.ndarray, outlying: np.ndarray, network: Network, tail: int) -> np.ndarray:
    """Mark the outliers whose nearest site, or whose trend, is also extreme in their direction."""
    is_high = values[outlying] > np.median(values)

    def extreme(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
        ordered = np.sort(column)
        return np.where(
            is_high, column[rows] > ordered[-tail - 2], column[rows] < ordered[tail + 1]
        )

    trend = plain_trend(network.trend)
    coefficients = np.linalg.lstsq(trend[~outlying], values[~outlying], rcond=None)[0]
    _, nearest_sites = network.site_tree.query(network.points[outlying], k=2)
    neighbours = network.first_rows[nearest_sites[:, 1]]
    return extreme(values, neighbours) | extreme(trend @ coefficients, outlying)
