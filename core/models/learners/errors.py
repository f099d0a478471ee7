"""The errors of boosted trees: a scale learnt from held-out residuals, and their own quantiles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ...data.table import Feature, Table
from ...geostat.marginals import Marginals
from ...geostat.transforms import Identity
from ...runtime.errors import InputError
from ...runtime.record import Record
from ...runtime.task import Task
from .boosting import boost
from .forest import Forest

_NORMAL = np.linspace(-4, 4, 41)
_MOST_ROWS = 20_000
_FEWEST_TO_SCALE = 100
_TREES = 15


@dataclass(frozen=True)
class _Spread(Marginals):
    """An error is its SD times the entry of ``shape`` that goes with a normal one."""

    shape: np.ndarray
    floor: np.ndarray

    def quantile(self, probability: float) -> np.ndarray:
        offset = np.interp(ndtri(probability), _NORMAL, self.shape)
        return np.maximum(self.mean + offset * self.sd, self.floor)

    def exceedance(self, threshold: float) -> np.ndarray:
        chance = ndtr(-np.interp((threshold - self.mean) / self.sd, self.shape, _NORMAL))
        return np.where(threshold < self.floor, 1.0, chance)

    def of_surface(self) -> Marginals:
        raise InputError("Trees cannot tell noise from their own error; leave out ERRORS.")


@dataclass(frozen=True)
class Errors:
    """``scale`` gives the logarithm of the SD, from the features and then the prediction.

    ``shape`` has the scaled errors' quantiles. A target that is never negative is ``positive``.
    """

    scale: Forest
    shape: np.ndarray
    positive: bool

    def marginals(self, values: np.ndarray, predicted: np.ndarray) -> Marginals:
        variance = np.exp(2 * self.scale.margins(np.column_stack([values, predicted]))[:, 0])
        floor = np.minimum(predicted, 0 if self.positive else -np.inf)
        return _Spread(Identity(), predicted, variance + 0 * predicted, variance, self.shape, floor)

    def to_record(self) -> dict[str, Any]:
        return {"scale": self.scale.to_record(), "shape": self.shape, "positive": self.positive}

    @classmethod
    def from_record(cls, record: Record, features: Sequence[Feature]) -> Errors:
        scale = Forest.from_record(record.record("scale"), [*features, Feature("")])
        shape = record.array("shape", len(_NORMAL))
        if (np.diff(shape) < 0).any() or scale.width != 1:
            raise record.wrong("shape", "a rising list, beside a scale with one output")
        return cls(scale, shape, record.flag("positive"))


def learn_errors(
    table: Table,
    target: np.ndarray,
    held_out: Callable[[np.ndarray], np.ndarray],
    clusters: np.ndarray,
    folds: np.ndarray,
    seed: int,
    task: Task,
) -> tuple[Errors, list[Errors]]:
    """Return those of a model, and those that are learnt without each of its ``folds``.

    ``held_out`` predicts some rows by the folds' models. The quantiles are conformal: of
    residuals over scales that are both held out.
    """
    count = int(folds.max()) + 1
    rows = np.random.default_rng(seed).permutation(len(target))[:_MOST_ROWS]
    predicted = held_out(rows)
    residuals = target[rows] - predicted
    folds = folds[rows]
    wider = Table((*table.features, Feature("")), np.column_stack([table.values[rows], predicted]))
    # Without the offset, residuals near 0 would have all the say in a logarithm.
    logs = np.log(np.abs(residuals) + max(np.abs(residuals).mean() / 5, 1e-150))
    whole = Forest([], logs.mean(keepdims=True), len(wider.features))
    without = [whole] * count
    if len(rows) >= _FEWEST_TO_SCALE and len(np.unique(folds)) == count:
        without, grow = boost(
            wider, logs, 0, clusters[rows], folds, seed, task, forest_trees=_TREES
        )
        whole = grow()
    scores = np.empty(len(rows))
    for fold, scale in enumerate(without):
        own = folds == fold
        scores[own] = residuals[own] / np.exp(scale.margins(wider.values[own])[:, 0])
    positive = bool(target.min() >= 0)
    others = [
        _errors(scale, scores[folds != k], positive=positive) for k, scale in enumerate(without)
    ]
    return _errors(whole, scores, positive=positive), others


def _errors(scale: Forest, scores: np.ndarray, *, positive: bool) -> Errors:
    """``scores`` are held-out residuals over their scales."""
    scores = np.sort(scores) if len(scores) else np.zeros(1)
    sd = max(float(np.sqrt(np.mean(scores**2))), 1e-9)
    normal = ndtri(np.arange(1, len(scores) + 1) / (len(scores) + 1))
    shape = np.interp(_NORMAL, normal, scores / sd) + _NORMAL - np.clip(_NORMAL, *normal[[0, -1]])
    return Errors(replace(scale, base=scale.base + np.log(sd)), shape + 1e-9 * _NORMAL, positive)
