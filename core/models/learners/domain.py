"""Where a learned model applies: how far a row's combination of features is from the training rows.

After Meyer and Pebesma (2021), but with a summary in place of the rows. Each number counts by its
normal score. A row is unlike the rest if it is far from every centre of a cluster of them, in
importance-weighted distance, or if it breaks their correlations. Far is further than nearly all
rows are from a summary made without their fold.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...data.table import Feature, Table, indicators, row_groups
from ...runtime.blas import product
from ...runtime.record import Record
from ...runtime.task import Task, slices
from ...validation.units import deal, renumbered

_LEVELS = np.linspace(0.002, 0.998, 33)
_MOST_ROWS, _WEIGHING_ROWS, _FEWEST_ROWS = 6000, 1000, 50
_MOST_FEATURES, _MOST_CENTRES, _FEWEST_AT_A_CENTRE = 40, 128, 3
_NEGLIGIBLE, _LEADING = 0.02, 0.1  # Of the largest importance.
_USUAL, _FOLDS = 0.98, 5


@dataclass(frozen=True)
class Axis:
    """A feature's ``weight``, and for a number the ``scores`` at some ``knots``."""

    feature: int
    weight: float
    knots: np.ndarray
    scores: np.ndarray
    levels: int

    def columns(self, values: np.ndarray) -> np.ndarray:
        column = values[:, self.feature]
        if self.levels:
            return indicators(column, self.levels) * self.weight
        return (np.interp(column, self.knots, self.scores) * self.weight + 0 * column)[:, None]


def _axis(table: Table, feature: int, weight: float) -> Axis:
    if (levels := table.features[feature].levels) is not None:
        return Axis(feature, weight, np.zeros(1), np.zeros(1), len(levels))
    knots, tied = np.unique(np.nanquantile(table.values[:, feature], _LEVELS), return_inverse=True)
    return Axis(feature, weight, knots, ndtri(np.bincount(tied, _LEVELS) / np.bincount(tied)), 0)


@dataclass(frozen=True)
class Domain:
    """``whitening`` takes a row's columns, less their ``mean``, to ones that are uncorrelated."""

    axes: Sequence[Axis]
    centres: np.ndarray
    mean: np.ndarray
    whitening: np.ndarray
    limits: np.ndarray

    def distances(self, columns: np.ndarray) -> np.ndarray:
        """Return both, squared: (rows, 2). A missing value takes that of the nearest centre."""
        squares, gaps = _squared(columns, self.centres), np.isnan(columns)
        nearest = squares.argmin(axis=1)
        filled = np.where(gaps, self.centres[nearest], columns)
        broken = (product(filled - self.mean, self.whitening) ** 2).sum(axis=1)
        # A value that was filled in could break a correlation by itself.
        broken[gaps[:, self.whitening.any(axis=1)].any(axis=1)] = 0
        return np.column_stack([squares[np.arange(len(nearest)), nearest], broken])

    def unlike(self, values: np.ndarray) -> np.ndarray:
        found = np.zeros(len(values), dtype=bool)
        for rows in slices(len(values), 2048):
            found[rows] = (self.distances(_columns(self.axes, values[rows])) > self.limits).any(1)
        return found

    def to_record(self) -> dict[str, Any]:
        return {**vars(self), "axes": [vars(axis) for axis in self.axes]}

    @classmethod
    def from_record(cls, record: Record, features: Sequence[Feature]) -> Domain:
        axes = []
        for entry in record.records("axes"):
            feature, knots = (
                entry.integer("feature", 0, len(features) - 1),
                entry.array("knots", None),
            )
            if not len(knots):
                raise entry.wrong("knots", "a list of at least one")
            scores, levels = entry.array("scores", len(knots)), entry.integer("levels", 0, 1000)
            axes.append(Axis(feature, entry.number("weight"), knots, scores, levels))
        width = sum(axis.levels or 1 for axis in axes)
        if not width or not len(centres := record.array("centres", None, width)):
            raise record.wrong("centres", "a list of at least one, over at least one axis")
        whitening = record.array("whitening", width, None)
        return cls(axes, centres, record.array("mean", width), whitening, record.array("limits", 2))


def _columns(axes: Sequence[Axis], values: np.ndarray) -> np.ndarray:
    return np.hstack([axis.columns(values) for axis in axes])


def _squared(columns: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return (rows, centres), over the columns that each row has."""
    known, filled = ~np.isnan(columns), np.nan_to_num(columns)
    left = np.column_stack([filled, known, (filled**2).sum(axis=1)])
    return product(left, np.vstack([-2 * centres.T, centres.T**2, np.ones(len(centres))]))


def _centres(columns: np.ndarray) -> np.ndarray:
    """k-means, from rows that are in random order. No centre gives one or two rows away."""
    columns = columns[np.sort(row_groups(columns)[0])]
    known, filled = ~np.isnan(columns), np.nan_to_num(columns)
    centres = filled[: min(len(columns) // 5, _MOST_CENTRES) or 1]
    for _ in range(8):
        nearest = _squared(columns, centres).argmin(axis=1)
        kept = np.flatnonzero(np.bincount(nearest) >= min(_FEWEST_AT_A_CENTRE, len(columns)))
        members = 1.0 * (nearest == kept[:, None])
        counts = product(members, 1.0 * known)
        centres = product(members, filled) / np.where(counts < _FEWEST_AT_A_CENTRE, np.inf, counts)
    return centres


def _summary(axes: Sequence[Axis], columns: np.ndarray) -> Domain:
    weights = np.concatenate([[0.0] * axis.levels or [axis.weight] for axis in axes])
    leading = np.flatnonzero((weights >= _LEADING) & (np.isnan(columns).mean(axis=0) < 0.2))
    complete = columns[~np.isnan(columns[:, leading]).any(axis=1)][:, leading] / weights[leading]
    mean, whitening = np.zeros(len(weights)), np.zeros((len(weights), max(len(leading), 1)))
    if 1 < len(leading) < len(complete) / 5:
        variances, vectors = np.linalg.eigh(np.cov(complete.T))
        mean[leading] = complete.mean(axis=0) * weights[leading]
        whitening[leading] = vectors / np.sqrt(variances + 0.01) / weights[leading, None]
    return Domain(axes, _centres(columns), mean, whitening, np.zeros(2))


def _importances(
    estimate: Callable[[np.ndarray], np.ndarray], values: np.ndarray, task: Task
) -> np.ndarray:
    """Measure how far predictions move when each feature is taken from the next row."""
    before, moves = estimate(values), []
    for j in range(values.shape[1]):
        task.check()
        shuffled = values.copy()
        shuffled[:, j] = np.roll(values[:, j], 1)
        moves.append(np.sqrt(np.mean(np.nan_to_num(estimate(shuffled) - before) ** 2)))
    return np.array(moves) / max(*moves, 1e-300)


def learn_domain(
    estimate: Callable[[np.ndarray], np.ndarray],
    table: Table,
    clusters: np.ndarray,
    seed: int,
    task: Task,
) -> Domain | None:
    """A model of one feature, or of very few rows, has only its ranges."""
    rows = np.random.default_rng(seed).permutation(len(table))[:_MOST_ROWS]
    table, clusters = table.take(rows), renumbered(clusters[rows])
    weights = _importances(estimate, table.values[:_WEIGHING_ROWS], task)
    used = [j for j in np.argsort(-weights)[:_MOST_FEATURES].tolist() if weights[j] > _NEGLIGIBLE]
    if len(used) < 2 or len(rows) < _FEWEST_ROWS or not clusters.any():
        return None
    axes = [_axis(table, j, float(weights[j])) for j in used]
    columns, folds = _columns(axes, table.values), deal(clusters, None, _FOLDS, seed)
    distances = []
    for fold in np.unique(folds):
        task.check()
        distances.append(_summary(axes, columns[folds != fold]).distances(columns[folds == fold]))
    limits = np.quantile(np.vstack(distances), _USUAL, axis=0) + 1e-6
    return replace(_summary(axes, columns), limits=limits)
