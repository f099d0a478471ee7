"""How well held-out predictions match what was measured."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geostat.transforms import Z_95

FEWEST_TO_SCORE = 10


@dataclass(frozen=True)
class Accuracy:
    """``coverage`` is the share of measurements inside their 95% interval."""

    name: str
    kind: str
    r2: float
    mse: float
    coverage: float


def r_squared(observed: np.ndarray, predicted: np.ndarray) -> float:
    """Return max(0, 1 - SSE/SST) over the cells that have both. Several columns are pooled."""
    observed = np.where(np.isnan(predicted), np.nan, observed)
    if np.isnan(observed).all():
        return float("nan")
    total = np.nansum((observed - np.nanmean(observed, axis=0)) ** 2)
    return max(0.0, float(1 - np.nansum((observed - predicted) ** 2) / total)) if total else 0.0


def accuracy(
    name: str, kind: str, observed: np.ndarray, predicted: np.ndarray, variance: np.ndarray
) -> Accuracy:
    """Score one column whose intervals are normal. Too few observations give NaN."""
    seen = ~np.isnan(observed)
    if seen.sum() < FEWEST_TO_SCORE:
        return Accuracy(name, kind, np.nan, np.nan, np.nan)
    squared = (observed - predicted)[seen] ** 2
    coverage = float(np.mean(squared <= Z_95**2 * variance[seen]))
    return Accuracy(name, kind, r_squared(observed, predicted), float(squared.mean()), coverage)
