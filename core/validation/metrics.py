"""How well predictions match: R², coverage, and metrics with each row's influence on them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.errors import InputError, listed

Z_95 = 1.959963984540054  # Half the width of a normal 95% interval, in standard errors.
FEWEST_TO_SCORE = 10
LEVELS = (np.arange(50) + 0.5) / 50
Measured = tuple[np.ndarray, np.ndarray]
"""The error of each repeat, (repeats,), and each row's centred influence, (repeats, rows)."""

_SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Accuracy:
    """``coverage`` is the share of measurements inside their 95% interval."""

    name: str
    kind: str
    r2: float
    mse: float
    coverage: float
    crps: float

    @classmethod
    def of(
        cls, name: str, kind: str, *columns: np.ndarray, periods: np.ndarray | None = None
    ) -> Accuracy:
        """Score the columns observed, predicted, low, high and CRPS. Too few rows give NaN."""
        observed, predicted, low, high, losses = (
            column[~np.isnan(columns[0])] for column in columns
        )
        if len(observed) < FEWEST_TO_SCORE:
            return cls(name, kind, np.nan, np.nan, np.nan, np.nan)
        mse = float(np.mean((observed - predicted) ** 2))
        coverage = float(np.mean((observed >= low) & (observed <= high)))
        return cls(
            name,
            kind,
            reported_r2(columns[0], columns[1], periods),
            mse,
            coverage,
            float(losses.mean()),
        )


def crps(observed: np.ndarray, quantiles: np.ndarray, levels: np.ndarray = LEVELS) -> np.ndarray:
    """Return each row's continuous ranked probability score: twice its mean pinball loss."""
    errors = observed - quantiles
    return 2 * np.mean(errors * (levels[:, None] - (errors < 0)), axis=0)


def r_squared(errors: Any, totals: Any, constant: float = np.nan) -> Any:
    """Return 1 - SSE/SST, which can be below 0, or ``constant`` where nothing varies."""
    return np.where(totals > 0, 1 - errors / np.where(totals > 0, totals, 1), constant)


def centred(values: np.ndarray, periods: np.ndarray | None = None) -> np.ndarray:
    """Take from each column its mean, or that of each period. NaN stays, and does not count."""
    periods = np.zeros(len(values), dtype=np.intp) if periods is None else periods
    columns = []
    for column in values[None] if values.ndim == 1 else values.T:
        counts = np.maximum(np.bincount(periods, ~np.isnan(column)), 1)
        columns.append(column - (np.bincount(periods, np.nan_to_num(column)) / counts)[periods])
    return np.array(columns).T.reshape(values.shape)


def reported_r2(
    observed: np.ndarray, predicted: np.ndarray, periods: np.ndarray | None = None
) -> float:
    """Pool R² over the cells that have both, and show no skill as 0. Do not choose by this."""
    observed = np.where(np.isnan(predicted), np.nan, observed)
    if np.isnan(observed).all():
        return float("nan")
    total = np.nansum(centred(observed, periods) ** 2)
    return max(0.0, float(r_squared(np.nansum((observed - predicted) ** 2), total, 0.0)))


@dataclass(frozen=True)
class Metric:
    """``measure(target, predictions)`` takes (rows,) and (repeats, rows[, classes]).

    Two classes come as a 0/1 target and the probability of 1. The error always grows as
    predictions get worse; where ``complement`` is set, the score that users know is 1 - error.
    """

    name: str
    label: str
    change: str
    measure: Callable[[np.ndarray, np.ndarray], Measured]
    complement: bool = False

    def score(self, error: float) -> float:
        return 1 - error if self.complement else error

    def score_of(self, target: np.ndarray, predictions: np.ndarray) -> float:
        return self.score(float(self.measure(target, predictions[None])[0][0]))


def _mean(losses: np.ndarray) -> Measured:
    error = losses.mean(axis=1)
    return error, losses - error[:, None]


def _rmse(target: np.ndarray, predictions: np.ndarray) -> Measured:
    squares = (predictions - target) ** 2
    mse, influence = _mean(squares.sum(axis=2) / 2 if squares.ndim == 3 else squares)
    rmse = np.sqrt(mse)
    return rmse, influence / np.maximum(2 * rmse, 1e-300)[:, None]


def _mae(target: np.ndarray, predictions: np.ndarray) -> Measured:
    return _mean(np.abs(predictions - target))


def _unexplained(target: np.ndarray, predictions: np.ndarray) -> Measured:
    mse, influence = _mean((predictions - target) ** 2)
    variance = target.var() or np.nan
    spread = (target - target.mean()) ** 2 - variance
    error = 1 - r_squared(mse, variance)
    return error, (influence - np.outer(error, spread)) / variance


def _log_loss(target: np.ndarray, predictions: np.ndarray) -> Measured:
    if predictions.ndim == 2:
        likelihood = np.where(target == 1, predictions, 1 - predictions)
    else:
        likelihood = predictions[:, np.arange(len(target)), target.astype(int)]
    return _mean(-np.log(np.maximum(likelihood, _SMALLEST_PROBABILITY)))


def _misclassified(target: np.ndarray, predictions: np.ndarray) -> Measured:
    classes = predictions > 0.5 if predictions.ndim == 2 else predictions.argmax(axis=2)
    return _mean((classes != target).astype(float))


def _misordered(target: np.ndarray, predictions: np.ndarray) -> Measured:
    """1 - AUC; for several classes, the mean of each present class against the rest."""
    if predictions.ndim == 2:
        return _misordered_pairs(target == 1, predictions)
    present = np.unique(target).astype(int)
    parts = [_misordered_pairs(target == k, predictions[:, :, k]) for k in present]
    return np.mean([p[0] for p in parts], axis=0), np.mean([p[1] for p in parts], axis=0)


def _misordered_pairs(positive: np.ndarray, predictions: np.ndarray) -> Measured:
    """Use DeLong's placement values: the share of the other class that a row is ordered above."""
    repeats, rows = predictions.shape
    positives = int(positive.sum())
    if positives in (0, rows):
        return np.full(repeats, np.nan), np.zeros((repeats, rows))
    order = (np.argsort(predictions, axis=1) + rows * np.arange(repeats)[:, None]).ravel()
    ordered, is_positive = predictions.ravel()[order], np.tile(positive, repeats)[order]
    starts = np.ones(len(order), dtype=bool)
    # Equal rows can get predictions that differ in the last bits, by their place in a batch.
    starts[1:] = np.diff(ordered) > 1e-14 * np.abs(ordered[1:])
    starts[::rows] = True
    tie = np.cumsum(starts) - 1
    repeat = np.arange(len(order)) // rows

    def share_below(members: np.ndarray, count: int) -> np.ndarray:
        tied = np.bincount(tie, members)
        return (np.cumsum(tied) - tied / 2)[tie] / count - repeat

    wrong = np.empty(len(order))
    wrong[order] = np.where(
        is_positive,
        1 - share_below(~is_positive, rows - positives),
        share_below(is_positive, positives),
    )
    placements = wrong.reshape(repeats, rows)
    # From exact half-counts, so that equal orderings give equal errors to the last bit.
    halves = np.round(placements[:, positive] * (2 * (rows - positives))).sum(axis=1)
    error = halves / (2 * positives * (rows - positives))
    weights = np.where(positive, rows / positives, rows / (rows - positives))
    return error, (placements - error[:, None]) * weights


METRICS = {
    metric.name: metric
    for metric in (
        Metric("auc", "AUC", "drop in AUC", _misordered, complement=True),
        Metric("logloss", "log loss", "rise in log loss", _log_loss),
        Metric("accuracy", "accuracy", "drop in accuracy", _misclassified, complement=True),
        Metric("rmse", "RMSE", "rise in RMSE", _rmse),
        Metric("mae", "MAE", "rise in MAE", _mae),
        Metric("r2", "R²", "drop in R²", _unexplained, complement=True),
        Metric("shift", "shift", "RMS shift of the prediction", _rmse),
    )
}


def choose_metric(name: str, *, has_target: bool, classes: int) -> Metric:
    """Resolve ``auto``, and refuse a metric that does not suit the target (0 classes: numbers)."""
    if not has_target:
        suitable, kind = ["shift"], "a run without a TARGET"
    elif classes == 0:
        suitable, kind = ["rmse", "mae", "r2", "shift"], "a numeric TARGET"
    elif classes == 2:
        suitable, kind = list(METRICS), "two classes"
    else:
        suitable, kind = ["logloss", "accuracy", "auc", "shift"], f"a TARGET of {classes} classes"
    if name != "auto" and name not in suitable:
        raise InputError(f"METRIC={name} does not suit {kind}; use {listed(suitable)}.")
    return METRICS[suitable[0] if name == "auto" else name]
