"""How far a row's combination of features is from those of the training rows.

After Meyer and Pebesma (2021): features are standardised and weighted by their importance, and far
is further than the training rows are from those of other folds. But the distance is to the centres
of small clusters of rows, so that a model file gives no row away. A row is also far if it breaks
the correlations between the features.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...data.table import Feature, Table, indicators, row_groups
from ...runtime.blas import product
from ...runtime.hashing import fixed_permutation
from ...runtime.lazy import lazy
from ...runtime.record import Record
from ...runtime.task import Task, slices

_MOST_ROWS = 6000
_WEIGHING_ROWS = 1000
_MOST_FEATURES = 40
_MOST_CENTRES = 192
_FEWEST_AT_A_CENTRE = 3

_NEGLIGIBLE = 0.02
_LEADING = 0.1
"""Of the largest importance. Only the leading features' correlations are checked."""

_USUAL = (0.985, 0.995)
"""At least these shares of held-out rows are within the limit of each distance."""

_ROWS_AT_ONCE = 1024
_FARTHEST = 1e6
"""Standard deviations. A wilder value would overflow single precision."""


@dataclass(frozen=True)
class Axis:
    """A feature's ``weight``, and for a number its ``scores`` at some ``knots``.

    Beyond those, the scores go on at their mean slope.
    """

    feature: int
    weight: float
    knots: np.ndarray
    scores: np.ndarray
    levels: int

    @classmethod
    def of(cls, table: Table, feature: int, weight: float) -> Axis:
        """Score a number in standard deviations from its mean."""
        if (levels := table.features[feature].levels) is not None:
            return cls(feature, weight, np.zeros(1), np.zeros(1), len(levels))
        column = table.values[:, feature]
        scores = np.array([-1.0, 1.0])
        return cls(feature, weight, np.nanmean(column) + np.nanstd(column) * scores, scores, 0)

    def columns(self, values: np.ndarray) -> np.ndarray:
        """Return its one column, or one for each level, from (rows, features)."""
        column = values[:, self.feature]
        if self.levels:
            return indicators(column, self.levels) * self.weight
        slope = np.ptp(self.scores) / (np.ptp(self.knots) or np.inf)
        scores = self.scores[0] + slope * (column - self.knots[0])
        if len(self.knots) > 2:
            line = self.scores[0] + slope * (self.knots - self.knots[0])
            scores += np.interp(column, self.knots, self.scores - line)
        return np.clip(scores, -_FARTHEST, _FARTHEST)[:, None] * self.weight


@dataclass(frozen=True)
class Domain:
    """``whitening`` takes a row's columns, less their ``mean``, to ones that are uncorrelated.

    ``limits`` are those of both :meth:`distances`.
    """

    axes: Sequence[Axis]
    centres: np.ndarray
    mean: np.ndarray
    whitening: np.ndarray
    limits: np.ndarray

    @lazy
    def _to_centres(self) -> np.ndarray:
        """Takes a row's columns and a 1 to its squared distances, less its own squared length."""
        return np.vstack([-2 * self.centres.T, np.sum(self.centres**2, axis=1)]).astype(np.float32)

    def distances(self, columns: np.ndarray) -> np.ndarray:
        """Return that to the nearest centre, and that off the correlations, squared: (rows, 2).

        A missing value takes that of the nearest centre.
        """
        gaps = np.isnan(columns)
        incomplete = gaps.any()
        if incomplete:
            nearest = self.centres[_squared(columns, self.centres).argmin(axis=1)]
            columns = np.where(gaps, nearest, columns)
        else:
            with_ones = np.ones((len(columns), columns.shape[1] + 1), dtype=np.float32)
            with_ones[:, :-1] = columns
            nearest = self.centres[product(with_ones, self._to_centres).argmin(axis=1)]
        offsets = columns - nearest
        broken = product(columns - self.mean, self.whitening)
        if incomplete:  # A value that was filled in could break a correlation by itself.
            broken[gaps[:, self.whitening.any(axis=1)].any(axis=1)] = 0
        return np.column_stack([np.einsum("ij,ij->i", part, part) for part in (offsets, broken)])

    def dissimilarity(self, values: np.ndarray) -> np.ndarray:
        """Return the larger of each row's two distances, as a multiple of its limit."""
        columns = _columns(self.axes, values)
        found = np.empty((len(values), 2))
        for rows in slices(len(values), _ROWS_AT_ONCE):
            found[rows] = self.distances(columns[rows])
        found /= self.limits
        return np.sqrt(np.maximum(found[:, 0], found[:, 1]))

    def to_record(self) -> dict[str, Any]:
        """Return its entry in a model file."""
        names = ("centres", "mean", "whitening", "limits")
        return {"axes": [vars(axis) for axis in self.axes], **{n: getattr(self, n) for n in names}}

    @classmethod
    def from_record(cls, record: Record, features: Sequence[Feature]) -> Domain:
        """Read and check what :meth:`to_record` wrote."""
        axes = []
        for entry in record.records("axes"):
            knots = entry.array("knots", None)
            if not len(knots):
                raise entry.wrong("knots", "a list of at least one")
            feature = entry.integer("feature", 0, len(features) - 1)
            scores = entry.array("scores", len(knots))
            levels = entry.integer("levels", 0, 1000)
            axes.append(Axis(feature, entry.number("weight"), knots, scores, levels))
        width = sum(axis.levels or 1 for axis in axes)
        if not width or not len(centres := record.array("centres", None, width)):
            raise record.wrong("centres", "a list of at least one, over at least one axis")
        limits = record.array("limits", 2)
        if (limits <= 0).any():
            raise record.wrong("limits", "two numbers above zero")
        whitening = record.array("whitening", width, None)
        return cls(axes, centres, record.array("mean", width), whitening, limits)


def _columns(axes: Sequence[Axis], values: np.ndarray) -> np.ndarray:
    return np.vstack([axis.columns(values).T for axis in axes]).T


def _squared(columns: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return (rows, centres), over the columns that each row has."""
    filled = np.nan_to_num(columns)
    left = np.column_stack([filled, ~np.isnan(columns), (filled**2).sum(axis=1)])
    return product(left, np.vstack([-2 * centres.T, centres.T**2, np.ones(len(centres))]))


def _centres(columns: np.ndarray) -> np.ndarray:
    """k-means, from rows that are in random order. No centre gives one or two rows away."""
    columns = columns[np.sort(row_groups(columns)[0])]
    known = ~np.isnan(columns)
    filled = np.nan_to_num(columns)
    fewest = min(_FEWEST_AT_A_CENTRE, len(columns))
    centres = filled[: min(len(columns) // 4, _MOST_CENTRES) or 1]
    for _ in range(8):
        nearest = _squared(columns, centres).argmin(axis=1)
        kept = np.flatnonzero(np.bincount(nearest) >= fewest)
        members = 1.0 * (nearest == kept[:, None])
        counts = product(members, 1.0 * known)
        centres = product(members, filled) / np.where(counts < fewest, np.inf, counts)
    return centres


def _summary(axes: Sequence[Axis], columns: np.ndarray) -> Domain:
    weights = np.concatenate([[0.0] * axis.levels or [axis.weight] for axis in axes])
    leading = np.flatnonzero((weights >= _LEADING) & (np.isnan(columns).mean(axis=0) < 0.2))
    complete = columns[~np.isnan(columns[:, leading]).any(axis=1)][:, leading] / weights[leading]
    mean = np.zeros(len(weights))
    whitening = np.zeros((len(weights), max(len(leading), 1)))
    if 1 < len(leading) < len(complete) / 5:
        variances, vectors = np.linalg.eigh(np.cov(complete.T))
        mean[leading] = complete.mean(axis=0) * weights[leading]
        whitening[leading] = vectors / np.sqrt(variances + 0.01) / weights[leading, None]
    return Domain(axes, _centres(columns), mean, whitening, np.ones(2))


def _importances(
    estimate: Callable[[np.ndarray], np.ndarray], values: np.ndarray, task: Task
) -> np.ndarray:
    """Measure how far predictions move when each feature is taken from the next row."""
    before = estimate(values)
    moves = []
    for j in range(values.shape[1]):
        task.check()
        shuffled = values.copy()
        shuffled[:, j] = np.roll(values[:, j], 1)
        moves.append(np.sqrt(np.mean(np.nan_to_num(estimate(shuffled) - before) ** 2)))
    return np.array(moves) / max(*moves, 1e-300)


def learn_domains(
    estimate: Callable[[np.ndarray], np.ndarray], table: Table, folds: np.ndarray, task: Task
) -> tuple[Domain | None, list[Domain | None]]:
    """Return that of all rows, and that without each fold. A constant model has none."""
    count = int(folds.max()) + 1
    rows = fixed_permutation(len(table))[:_MOST_ROWS]
    table = table.take(rows)
    folds = folds[rows]
    weights = _importances(estimate, table.values[:_WEIGHING_ROWS], task)
    used = [j for j in np.argsort(-weights)[:_MOST_FEATURES].tolist() if weights[j] > _NEGLIGIBLE]
    if not used or not np.ptp(folds):
        return None, [None] * count
    axes = [Axis.of(table, j, float(weights[j])) for j in used]
    columns = _columns(axes, table.values)
    without = []
    distances = np.empty((len(rows), 2))
    for fold in range(count):
        task.check()
        without.append(_summary(axes, columns[folds != fold]))
        distances[folds == fold] = without[-1].distances(columns[folds == fold])
    limits = np.array([_limit(np.sqrt(own), usual) for own, usual in zip(distances.T, _USUAL)]) ** 2
    return replace(_summary(axes, columns), limits=limits), [
        replace(d, limits=limits) for d in without
    ]


def _limit(distances: np.ndarray, usual: float) -> float:
    """Return a box plot's upper whisker, as published, unless too many rows are past that."""
    lower, upper, nearly_all, most = np.quantile(distances, [0.25, 0.75, usual, 1])
    return float(max(min(upper + 1.5 * (upper - lower), most), nearly_all) + 1e-3)
