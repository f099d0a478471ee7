"""Train a model with rows held out, or cross-fit one so that every row is held out once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.doubts import Doubts, any_doubt, tally
from ...data.response import Target
from ...data.space import Space, site_ids
from ...data.table import UNSEEN, Feature, Table
from ...runtime.errors import InputError, counted
from ...runtime.task import SILENT, Task
from ...validation.folds import make_folds
from ...validation.metrics import Metric, choose_metric
from ..links import link_for
from ..protocol import Probe
from .boosting import MOST_TRAINING_ROWS, train_boosting
from .fingerprints import TrainedRows
from .linear import train_linear
from .model import LearnedModel, Scorer

FEWEST_SAMPLES = 20
MOST_FEATURES = 1000
_SPATIAL_BLOCKS = 20


@dataclass(frozen=True)
class Samples:
    """Features and a target. ``xy`` is in ``space``, and NaN for a row without a place."""

    table: Table
    target: Target
    xy: np.ndarray
    space: Space

    @cached_property
    def points(self) -> np.ndarray:
        return self.space.embed(self.xy)

    def sites(self) -> np.ndarray:
        """Number the locations. A row without one, or in a layer with only one, stands alone."""
        sites = np.arange(len(self.table))
        placed = np.flatnonzero(~np.isnan(self.points).any(axis=1))
        if len(placed) and (ids := site_ids(self.points[placed])).max() > 0:
            sites[placed] = len(sites) + ids
        return np.unique(sites, return_inverse=True)[1]

    def folds(self, count: int, validation: str, seed: int) -> np.ndarray:
        unplaced = np.isnan(self.points).any(axis=1)
        if validation == "spatial" and (
            unplaced.all() or not np.ptp(self.points[~unplaced], axis=0).any()
        ):
            raise InputError("VALIDATION=spatial needs samples at different locations; use random.")
        points = self.points.copy()
        points[unplaced] = 0 if unplaced.all() else points[~unplaced].mean(axis=0)
        return make_folds(points, self.sites(), count, validation=validation, seed=seed)


@dataclass(frozen=True)
class Trained:
    """``trained`` marks the rows that the model saw.

    ``values``, ``target`` and ``predicted`` are those of the held-out rows behind ``score``.
    """

    model: LearnedModel
    trained: np.ndarray
    metric: Metric
    score: float
    values: np.ndarray
    target: np.ndarray
    predicted: np.ndarray
    notes: list[str]


def train_model(
    samples: Samples,
    *,
    learner: str = "boosting",
    holdout: float = 0.3,
    validation: str = "random",
    seed: int = 0,
    task: Task = SILENT,
) -> Trained:
    """Hold out a share of the locations, at random or as whole clusters, and train on the rest."""
    if not 0 <= holdout < 1:
        raise InputError("HOLDOUT must be at least 0 and below 1.")
    usable, notes = _usable(samples, complete=learner == "linear")
    sites = samples.sites()
    units = samples.folds(_SPATIAL_BLOCKS, validation, seed) if validation == "spatial" else sites
    held = _hold_out(units, holdout, np.random.default_rng(seed))
    trained = usable & ~held
    table = _with_trained_levels(samples.table, trained)
    model = _fit(table, samples.target, trained, sites, learner, seed, task)

    model = replace(
        model, trained_rows=TrainedRows.learn(table.values, samples.xy, samples.space, trained)
    )
    metric = choose_metric("auto", has_target=True, classes=len(model.classes))
    values, target = table.values[held & usable], samples.target.values[held & usable]
    predicted = model.estimate(values)
    known = np.isfinite(predicted if predicted.ndim == 1 else predicted.sum(axis=1))
    values, target, predicted = values[known], target[known], predicted[known]
    score = metric.score_of(target, predicted) if len(target) > 1 else np.nan
    if learner == "boosting" and trained.sum() > MOST_TRAINING_ROWS:
        notes.append(f"The model learnt from a random {MOST_TRAINING_ROWS:,} of the training rows.")
    return Trained(model, trained, metric, score, values, target, predicted, notes)


def cross_fit(samples: Samples, folds: np.ndarray, *, seed: int = 0, task: Task = SILENT) -> Probe:
    """Boost once per fold, and answer for each row with the model that did not see it."""
    usable, _ = _usable(samples, complete=False)
    sites = samples.sites()
    labels, folds = np.unique(folds, return_inverse=True)
    count = len(labels)
    models = []
    for fold in range(count):
        part = task.part(fold / count, (fold + 1) / count)
        rows = usable & (folds != fold)
        models.append(_fit(samples.table, samples.target, rows, sites, "boosting", seed, part))
    classes = samples.target.classes

    def predict(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        predicted = np.empty((len(rows), len(classes)) if len(classes) > 2 else len(rows))
        own = folds[rows]
        for fold in np.unique(own):
            predicted[own == fold] = models[fold].estimate(values[own == fold])
        return predicted

    notes = [f"Cross-fitted boosted trees in {count} folds, so every sample is scored held out."]
    if usable.sum() * (1 - 1 / count) > MOST_TRAINING_ROWS:
        notes.append(f"Each fold's model learnt from a random {MOST_TRAINING_ROWS:,} samples.")
    return Probe(samples.table.names, samples.table.values, predict, classes, notes=tuple(notes))


def _usable(samples: Samples, *, complete: bool) -> tuple[np.ndarray, list[str]]:
    table, target = samples.table, samples.target
    if not 1 <= len(table.features) <= MOST_FEATURES:
        raise InputError(f"FEATURES must list from 1 to {MOST_FEATURES:,} fields.")
    gaps: Doubts = {target.name: np.isnan(target.values)}
    if complete:
        gaps.update(zip(table.names, np.isnan(table.values.T)))
    usable = ~any_doubt(gaps, len(table))
    causes = tally({f"{name} is missing": rows for name, rows in gaps.items()})
    if usable.sum() < FEWEST_SAMPLES:
        raise InputError(
            f"too few samples: at least {FEWEST_SAMPLES} are needed to train on, but "
            f"{usable.sum()} can be used" + (f" ({causes})." if causes else ".")
        )
    note = f"Could not train on {counted(int((~usable).sum()), 'sample')} ({causes})."
    return usable, [note] if causes else []


def _hold_out(units: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Take whole units, in random order, until they come nearest to a share of the rows."""
    order = rng.permutation(units.max() + 1)[units]
    sizes = np.concatenate([[0], np.cumsum(np.bincount(order))])
    return order < np.argmin(np.abs(sizes[:-1] - share * len(units)))


def _with_trained_levels(table: Table, trained: np.ndarray) -> Table:
    """Forget the categories that no training row has, so that they are known to be new."""
    columns = []
    for feature, column in zip(table.features, table.values.T):
        if feature.levels is not None:
            seen = np.unique(column[trained & ~np.isnan(column)])
            feature = Feature(feature.name, tuple(feature.levels[int(code)] for code in seen))
            recoded = np.where(np.isin(column, seen), np.searchsorted(seen, column), UNSEEN)
            column = np.where(np.isnan(column), np.nan, recoded)
        columns.append((feature, column))
    return Table.of(columns, len(table))


def _fit(
    table: Table,
    target: Target,
    rows: np.ndarray,
    sites: np.ndarray,
    learner: str,
    seed: int,
    task: Task,
) -> LearnedModel:
    table, values, classes = table.take(rows), target.values[rows], len(target.classes)
    if len(np.unique(sites[rows])) < 2 or np.ptp(values) == 0:
        raise InputError(
            f"field '{target.name}' does not vary between the locations left to train on; hold "
            "out less, or choose another TARGET."
        )
    scorer: Scorer = (
        train_linear(table, values, classes, task)
        if learner == "linear"
        else train_boosting(table, values, classes, sites[rows], seed=seed, task=task)
    )
    ranges = np.nan_to_num([np.fmin.reduce(table.values), np.fmax.reduce(table.values)]).T
    return LearnedModel(
        target.name, table.features, scorer, link_for(classes), target.classes, ranges=ranges
    )
