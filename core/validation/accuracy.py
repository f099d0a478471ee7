"""How well held-out predictions match what was measured."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

FEWEST_TO_SCORE = 10


@dataclass(frozen=True)
class Accuracy:
    """``coverage`` is the share of measurements inside their 95% interval."""

    name: str
    kind: str
    r2: float
    mse: float
    coverage: float

    @classmethod
    def of(cls, name: str, kind: str, *columns: np.ndarray) -> Accuracy:
        """Score the columns observed, predicted, low and high. Too few observations give NaN."""
        observed, predicted, low, high = (column[~np.isnan(columns[0])] for column in columns)
        if len(observed) < FEWEST_TO_SCORE:
            return cls(name, kind, np.nan, np.nan, np.nan)
        mse = float(np.mean((observed - predicted) ** 2))
        coverage = float(np.mean((observed >= low) & (observed <= high)))
        return cls(name, kind, reported_r2(observed, predicted), mse, coverage)


def r_squared(errors: Any, totals: Any, constant: float = np.nan) -> Any:
    """Return 1 - SSE/SST, which can be below 0, or ``constant`` where nothing varies."""
    return np.where(totals > 0, 1 - errors / np.where(totals > 0, totals, 1), constant)


def reported_r2(observed: np.ndarray, predicted: np.ndarray) -> float:
    """Pool R² over the cells that have both, and show no skill as 0. Do not choose by this."""
    observed = np.where(np.isnan(predicted), np.nan, observed)
    if np.isnan(observed).all():
        return float("nan")
    total = np.nansum((observed - np.nanmean(observed, axis=0)) ** 2)
    return max(0.0, float(r_squared(np.nansum((observed - predicted) ** 2), total, 0.0)))
