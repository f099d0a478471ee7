"""How well predictions match: R², coverage, and metrics with each row's influence on them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import InputError, listed

Z_95 = 1.959963984540054
"""Half the width of a normal 95% interval, in standard errors."""

FEWEST_TO_SCORE = 10

LEVELS = (np.arange(50) + 0.5) / 50
"""The quantiles from which a CRPS is worked out."""

Measured = tuple[np.ndarray, np.ndarray]
"""The error of each repeat, (repeats,), and each row's centred influence, (repeats, rows)."""

_SMALLEST_PROBABILITY = 1e-15
"""So that one confident mistake does not make the log loss infinite."""

_ROUNDING = 1e-14
"""Equal rows can get predictions that differ by this share, by their place in a batch."""


class Scored(NamedTuple):
    """Held-out predictions of one variable. ``observed`` is NaN in the rows that do not count.

    :param inside: Whether each value lay in its 95% interval; for a limit, the chance of that.
    :param losses: Each row's CRPS.
    :param below: Marks the values that are only a limit.
    """

    observed: np.ndarray
    predicted: np.ndarray
    inside: np.ndarray
    losses: np.ndarray
    below: np.ndarray

    @classmethod
    def of(
        cls,
        observed: np.ndarray,
        predicted: np.ndarray,
        quantile: Callable[[float], np.ndarray],
        below: np.ndarray,
    ) -> Scored:
        """Score distributions with a ``quantile`` function. Below a limit, all values are alike."""
        quantiles = np.array([quantile(level) for level in LEVELS])
        inside = share_inside(observed, quantile(0.025), quantile(0.975), below, quantiles, 0.95)
        losses = crps(observed, np.where(below, np.maximum(quantiles, observed), quantiles))
        return cls(observed, predicted, inside, losses, below)

    def of_chances(self, chances: np.ndarray) -> Scored:
        """Score ``chances`` of the same values, which are 0 or 1 and so have no interval."""
        squared = (self.observed - chances) ** 2
        return Scored(self.observed, chances, np.full(len(chances), np.nan), squared, self.below)

    def take(self, rows: np.ndarray) -> Scored:
        """Keep some rows."""
        return Scored(*(column[rows] for column in self))

    def without(self, rows: np.ndarray) -> Scored:
        """Let some marked ``rows`` no longer count."""
        return self._replace(observed=np.where(rows, np.nan, self.observed))

    @property
    def errors(self) -> np.ndarray:
        """Measured less predicted. A prediction below the limit of a non-detect has none."""
        return misses(self.observed, self.predicted, self.below)


def misses(observed: np.ndarray, predicted: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Return how far each prediction is from its value, or from all that is ``below`` that."""
    errors = observed - predicted
    return np.where(below, np.minimum(errors, 0), errors)


def share_inside(
    observed: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    below: np.ndarray,
    quantiles: np.ndarray,
    width: float,
) -> np.ndarray:
    """Return 1 for each value in its central interval of this ``width``, and 0 for the others.

    A value ``below`` a limit gets the chance of that, from its ``quantiles`` at ``LEVELS``.
    """
    tail = (1 - width) / 2
    under_limit = np.maximum(np.mean(quantiles <= observed, axis=0), tail)
    chance = (np.minimum(under_limit, 1 - tail) - tail) / under_limit
    return np.where(below, chance, (low <= observed) & (observed <= high))


@dataclass(frozen=True)
class Accuracy:
    """How well one variable is predicted. ``coverage`` is the share inside their 95% interval."""

    name: str
    kind: str
    r2: float
    mse: float
    coverage: float
    crps: float

    @classmethod
    def of(
        cls,
        name: str,
        kind: str,
        scored: Scored,
        periods: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Accuracy:
        """Sum up the rows that count. Too few give NaN.

        With ``periods``, R² is against each period's own mean. All but the coverage follow any
        ``weights`` of the rows.
        """
        measured = ~np.isnan(scored.observed)
        if measured.sum() < FEWEST_TO_SCORE:
            return cls(name, kind, np.nan, np.nan, np.nan, np.nan)
        scored = scored.take(measured)
        periods = None if periods is None else periods[measured]
        weights = None if weights is None else weights[measured]
        return cls(
            name=name,
            kind=kind,
            r2=reported_r2(scored.observed, scored.predicted, periods, weights, scored.below),
            mse=float(np.average(scored.errors**2, weights=weights)),
            coverage=float(np.mean(scored.inside)),
            crps=float(np.average(scored.losses, weights=weights)),
        )


def crps(observed: np.ndarray, quantiles: np.ndarray, levels: np.ndarray = LEVELS) -> np.ndarray:
    """Return each row's continuous ranked probability score: twice its mean pinball loss."""
    errors = observed - quantiles
    return 2 * np.mean(errors * (levels[:, None] - (errors < 0)), axis=0)


def r_squared(errors: Any, totals: Any, constant: float = np.nan) -> Any:
    """Return 1 - SSE/SST, which can be below 0, or ``constant`` where nothing varies."""
    return np.where(totals > 0, 1 - errors / np.where(totals > 0, totals, 1), constant)


def centred(
    values: np.ndarray, periods: np.ndarray | None = None, weights: np.ndarray | None = None
) -> np.ndarray:
    """Take from each column its mean, or that of each period. NaN stays, and does not count."""
    periods = np.zeros(len(values), dtype=np.intp) if periods is None else periods
    weight = 1.0 if weights is None else weights
    columns = []
    for column in values[None] if values.ndim == 1 else values.T:
        counts = np.maximum(np.bincount(periods, weight * ~np.isnan(column)), 1e-300)
        means = np.bincount(periods, weight * np.nan_to_num(column)) / counts
        columns.append(column - means[periods])
    return np.array(columns).T.reshape(values.shape)


def squares(
    observed: np.ndarray,
    predicted: np.ndarray,
    periods: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    below: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's squared error, and that of its period's mean, times its row's weight.

    Neither has an error if it is ``below`` the limit of a non-detect.
    """
    errors = (observed - predicted) ** 2
    totals = centred(observed, periods, weights) ** 2
    if below is not None and below.any():
        misfits = misses(observed, predicted, below)
        nearest = np.where(below, predicted + misfits, observed)
        means = nearest - centred(nearest, periods, weights)
        errors = misfits**2
        totals = misses(observed, means, below) ** 2
    if weights is None:
        return errors, totals
    return (errors.T * weights).T, (totals.T * weights).T


def reported_r2(
    observed: np.ndarray,
    predicted: np.ndarray,
    periods: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    below: np.ndarray | None = None,
) -> float:
    """Pool R² over the cells that have both, and show no skill as 0. Do not choose by this."""
    observed = np.where(np.isnan(predicted), np.nan, observed)
    if np.isnan(observed).all():
        return float("nan")
    errors, totals = squares(observed, predicted, periods, weights, below)
    return max(0.0, float(r_squared(np.nansum(errors), np.nansum(totals), 0.0)))


@dataclass(frozen=True)
class Metric:
    """A METRIC. Its ``measure(target, predictions)`` takes (rows,) and (repeats, rows[, classes]).

    Two classes come as a 0/1 target and the probability of 1. The error always grows as
    predictions get worse; where ``complement`` is set, the score that users know is 1 - error.
    """

    name: str
    label: str
    change: str
    measure: Callable[[np.ndarray, np.ndarray], Measured]
    complement: bool = False

    def score(self, error: float) -> float:
        """Turn an ``error`` into the figure that users know."""
        return 1 - error if self.complement else error

    def score_of(self, target: np.ndarray, predictions: np.ndarray) -> float:
        """Return that figure for one set of ``predictions``."""
        (error,), _ = self.measure(target, predictions[None])
        return self.score(float(error))

    def at_threshold(self, threshold: float) -> Metric:
        """Return it for a model that predicts the second of two classes above a ``threshold``."""
        if self.measure is not _misclassified:
            return self
        return replace(self, measure=partial(_misclassified, threshold=threshold))


def _mean(losses: np.ndarray) -> Measured:
    error = losses.mean(axis=1)
    return error, losses - error[:, None]


def _rmse(target: np.ndarray, predictions: np.ndarray) -> Measured:
    squared = (predictions - target) ** 2
    if squared.ndim == 3:
        # What one class's probability gains, the others lose, so each change is there twice.
        squared = squared.sum(axis=2) / 2
    mse, influence = _mean(squared)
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


def _misclassified(target: np.ndarray, predictions: np.ndarray, threshold: float = 0.5) -> Measured:
    classes = predictions > threshold if predictions.ndim == 2 else predictions.argmax(axis=2)
    return _mean((classes != target).astype(float))


def _misordered(target: np.ndarray, predictions: np.ndarray) -> Measured:
    """1 - AUC; for several classes, the mean of each present class against the rest."""
    if predictions.ndim == 2:
        return _misordered_pairs(target == 1, predictions)
    present = np.unique(target).astype(int)
    by_class = [_misordered_pairs(target == k, predictions[:, :, k]) for k in present]
    errors, influences = zip(*by_class)
    return np.mean(errors, axis=0), np.mean(influences, axis=0)


def _misordered_pairs(positive: np.ndarray, predictions: np.ndarray) -> Measured:
    """Use DeLong's placement values: the share of the other class that a row is ordered above."""
    repeats, rows = predictions.shape
    positives = int(positive.sum())
    negatives = rows - positives
    if not positives or not negatives:
        return np.full(repeats, np.nan), np.zeros((repeats, rows))

    # All repeats are sorted, and then laid end to end.
    order = (np.argsort(predictions, axis=1) + rows * np.arange(repeats)[:, None]).ravel()
    ordered = predictions.ravel()[order]
    is_positive = np.tile(positive, repeats)[order]
    starts_a_tie = np.ones(len(order), dtype=bool)
    starts_a_tie[1:] = np.diff(ordered) > _ROUNDING * np.abs(ordered[1:])
    starts_a_tie[::rows] = True
    tie = np.cumsum(starts_a_tie) - 1
    repeat = np.arange(len(order)) // rows

    def share_below(members: np.ndarray, count: int) -> np.ndarray:
        tied = np.bincount(tie, members)
        return (np.cumsum(tied) - tied / 2)[tie] / count - repeat

    negatives_above = 1 - share_below(~is_positive, negatives)
    positives_below = share_below(is_positive, positives)
    wrong = np.empty(len(order))
    wrong[order] = np.where(is_positive, negatives_above, positives_below)
    placements = wrong.reshape(repeats, rows)
    # From exact half-counts, so that equal orderings give equal errors to the last bit.
    halves = np.round(placements[:, positive] * (2 * negatives)).sum(axis=1)
    error = halves / (2 * positives * negatives)
    weights = np.where(positive, rows / positives, rows / negatives)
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
    suitable, kind = _suitable_metrics(has_target=has_target, classes=classes)
    if name != "auto" and name not in suitable:
        raise InputError(f"METRIC={name} does not suit {kind}; use {listed(suitable)}.")
    return METRICS[suitable[0] if name == "auto" else name]


def _suitable_metrics(*, has_target: bool, classes: int) -> tuple[list[str], str]:
    """Return their names, the default first, and the kind of run in words."""
    if not has_target:
        return ["shift"], "a run without a TARGET"
    if classes == 0:
        return ["rmse", "mae", "r2", "shift"], "a numeric TARGET"
    if classes == 2:
        return list(METRICS), "two classes"
    return ["logloss", "accuracy", "auc", "shift"], f"a TARGET of {classes} classes"
