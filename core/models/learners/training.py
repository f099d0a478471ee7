"""Train a model with rows held out, or cross-fit one so that every row is held out once."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.doubts import Doubts, any_doubt, tally
from ...data.observations import Observations
from ...data.response import Response
from ...data.space import Space
from ...data.table import UNSEEN, Feature, Table
from ...runtime import sizes
from ...runtime.errors import DataError, InputError, counted
from ...runtime.task import SILENT, Task
from ...validation.cross_validation import cross_validate
from ...validation.folds import make_folds
from ...validation.metrics import Metric, choose_metric
from ..glm import link_for
from ..protocol import Probe
from .boosting import train_boosting
from .fingerprints import TrainedRows
from .linear import train_linear
from .model import LearnedModel, Scorer

FEWEST_SAMPLES = 20
MOST_FEATURES = 1000
_SPATIAL_BLOCKS = 20


def labelled(table: Table, response: Response, xy: np.ndarray, space: Space) -> Observations:
    """Put features and their response together. In a layer with one location, rows stand alone."""
    column = Feature(response.name, response.classes or None), response.values
    samples = Observations(xy, space, Table.of([column], len(table)), table)
    one = len(np.unique(samples.sites[~np.isnan(xy).any(axis=1)])) < 2
    return replace(samples, known_sites=np.arange(len(xy)) if one else samples.sites)


def response_of(samples: Observations) -> Response:
    (feature,) = samples.measurements.features
    return Response(feature.name, samples.measurements.values[:, 0], feature.levels or ())


def sample_folds(samples: Observations, count: int, validation: str, seed: int) -> np.ndarray:
    points, unplaced = samples.points.copy(), np.isnan(samples.points).any(axis=1)
    if validation == "spatial" and (unplaced.all() or not np.ptp(points[~unplaced], axis=0).any()):
        raise InputError("VALIDATION=spatial needs samples at different locations; use random.")
    points[unplaced] = 0 if unplaced.all() else points[~unplaced].mean(axis=0)
    return make_folds(points, samples.sites, count, validation, seed)


@dataclass(frozen=True)
class Learner:
    """The estimator of ``boosting`` and ``linear`` models. It learns from rows with a response."""

    kind: str = "boosting"
    seed: int = 0

    def fit(self, observations: Observations, task: Task = SILENT) -> LearnedModel:
        if (unknown := np.isnan(observations.measurements.values[:, 0])).any():
            observations = observations.take(~unknown)
        table, sites = observations.covariates, observations.sites
        response = response_of(observations)
        values, classes = response.values, response.classes
        if not sites.any() or np.ptp(values) == 0:
            raise DataError(
                f"field '{response.name}' does not vary between the locations left to train on; "
                "hold out less, or choose another TARGET."
            )
        scorer: Scorer = (
            train_linear(table, values, len(classes), task)
            if self.kind == "linear"
            else train_boosting(table, values, len(classes), sites, seed=self.seed, task=task)
        )
        ranges = np.nan_to_num([np.fmin.reduce(table.values), np.fmax.reduce(table.values)]).T
        link = link_for(len(classes))
        return LearnedModel(response.name, table.features, scorer, link, classes, ranges=ranges)


@dataclass(frozen=True)
class LearnerFit:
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
    samples: Observations,
    *,
    learner: str = "boosting",
    holdout: float = 0.3,
    validation: str = "random",
    seed: int = 0,
    task: Task = SILENT,
) -> LearnerFit:
    """Hold out a share of the locations, at random or as whole clusters, and train on the rest."""
    if not 0 <= holdout < 1:
        raise InputError("HOLDOUT must be at least 0 and below 1.")
    usable, notes = _usable(samples, complete=learner == "linear")
    units = samples.sites
    if validation == "spatial":
        units = sample_folds(samples, _SPATIAL_BLOCKS, validation, seed)
    held = _hold_out(units, holdout, np.random.default_rng(seed))
    trained = usable & ~held
    table = _with_trained_levels(samples.covariates, trained)
    model = Learner(learner, seed).fit(replace(samples, covariates=table).take(trained), task)
    model = replace(
        model, trained_rows=TrainedRows.learn(table.values, samples.xy, samples.space, trained)
    )
    metric = choose_metric("auto", has_target=True, classes=len(model.classes))
    values, target = table.values[held & usable], response_of(samples).values[held & usable]
    predicted = model.estimate(values)
    known = np.isfinite(predicted if predicted.ndim == 1 else predicted.sum(axis=1))
    values, target, predicted = values[known], target[known], predicted[known]
    score = metric.score_of(target, predicted) if len(target) > 1 else np.nan
    if learner == "boosting" and trained.sum() > sizes.BOOSTING_ROWS:
        notes.append(
            f"The model learnt from a random {sizes.BOOSTING_ROWS:,} of the training rows."
        )
    return LearnerFit(model, trained, metric, score, values, target, predicted, notes)


def cross_fit(
    samples: Observations, folds: np.ndarray, *, seed: int = 0, task: Task = SILENT
) -> Probe:
    """Boost once per fold, and answer for each row with the model that did not see it."""
    usable, _ = _usable(samples, complete=False)
    folds = np.unique(folds, return_inverse=True)[1]
    # Growing trees holds Python's lock, so a second thread would only add memory.
    folded, alone = replace(samples, folds=folds), replace(task, threads=1)
    models = cross_validate(Learner(seed=seed), folded, lambda model, _: model, alone)
    count, classes = len(models), models[0].classes

    def predict(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        predicted = np.empty((len(rows), len(classes)) if len(classes) > 2 else len(rows))
        own = folds[rows]
        for fold in np.unique(own):
            predicted[own == fold] = models[fold].estimate(values[own == fold])
        return predicted

    notes = [f"Cross-fitted boosted trees in {count} folds, so every sample is scored held out."]
    if usable.sum() * (1 - 1 / count) > sizes.BOOSTING_ROWS:
        notes.append(f"Each fold's model learnt from a random {sizes.BOOSTING_ROWS:,} samples.")
    return Probe(
        samples.covariates.names, samples.covariates.values, predict, classes, notes=tuple(notes)
    )


def _usable(samples: Observations, *, complete: bool) -> tuple[np.ndarray, list[str]]:
    table, target = samples.covariates, response_of(samples)
    if not 1 <= len(table.features) <= MOST_FEATURES:
        raise InputError(f"FEATURES must list from 1 to {MOST_FEATURES:,} fields.")
    gaps: Doubts = {target.name: np.isnan(target.values)}
    if complete:
        gaps.update(zip(table.names, np.isnan(table.values.T)))
    usable = ~any_doubt(gaps, len(table))
    causes = tally({f"{name} is missing": rows for name, rows in gaps.items()})
    if usable.sum() < FEWEST_SAMPLES:
        raise DataError(
            f"too few samples: at least {FEWEST_SAMPLES} are needed to train on, but "
            f"{usable.sum()} can be used" + (f" ({causes})." if causes else ".")
        )
    note = f"Could not train on {counted(int((~usable).sum()), 'sample')} ({causes})."
    return usable, [note] if causes else []


def _hold_out(units: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Take whole units, in random order, until they come nearest to a share of the rows."""
    order = rng.permutation(units.max() + 1)[units]
    totals = np.concatenate([[0], np.cumsum(np.bincount(order))])
    return order < np.argmin(np.abs(totals[:-1] - share * len(units)))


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
