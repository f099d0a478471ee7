"""How well held-out predictions match what was measured."""

from __future__ import annotations

from dataclasses import dataclass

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
        return cls(name, kind, r_squared(observed, predicted), mse, coverage)


def r_squared(observed: np.ndarray, predicted: np.ndarray) -> float:
    """Return max(0, 1 - SSE/SST) over the cells that have both. Several columns are pooled."""
    observed = np.where(np.isnan(predicted), np.nan, observed)
    if np.isnan(observed).all():
        return float("nan")
    total = np.nansum((observed - np.nanmean(observed, axis=0)) ** 2)
    return max(0.0, float(1 - np.nansum((observed - predicted) ** 2) / total)) if total else 0.0
