"""Train and test a model, or cross-fit one so that every row is held out once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ...data.doubts import Doubts
from ...data.observations import Observations, Places, located
from ...data.space import Space
from ...data.table import Table
from ...runtime import sizes
from ...runtime.errors import DataError, InputError
from ...runtime.lazy import lazy
from ...runtime.task import SILENT, Task
from ...validation.folds import Folds, make_folds
from ...validation.metrics import Metric, choose_metric
from ...validation.verdict import THE_MODEL, Verdict, judge_classes, judge_numbers
from ..protocol import Prediction, Probe
from .applicability import learn_applicability
from .boosting import boost
from .fingerprints import Fingerprints, TrainedRows
from .fold_models import FoldModels
from .forest import Forest
from .learning import Learner, as_model, folds_of
from .linear import Linear
from .model import LearnedModel
from .prevalence import check_prevalence
from .probing import probe_of
from .samples import (
    FEWEST_SAMPLES,
    check_learnable,
    hold_out,
    response_of,
    usable_rows,
    with_trained_levels,
)

MOST_FOLDS = 20
"""A model file holds a model for each."""

_AREAS_IN_A_FOLD = 4

_FEWEST_TO_TEST = 30
"""Clusters. A smaller hold-out would miss a fair model's skill."""

_NONE = -1
_BOOSTING = Learner()


@dataclass(frozen=True)
class Unseen:
    """Predicts ``samples`` by the one of some ``models`` at each one's position, if it has one."""

    samples: Observations
    models: list[LearnedModel]
    positions: np.ndarray

    def prediction(self, rows: np.ndarray) -> Prediction:
        """Return all outputs and doubts for some rows."""
        columns = {output.name: np.full(len(rows), np.nan) for output in self.models[0].outputs()}
        doubts: Doubts = {"it could not be held out": self.positions[rows] == _NONE}
        for position, model in enumerate(self.models):
            own = np.flatnonzero(self.positions[rows] == position)
            found = model.predict(Places(self.samples.covariates.values[rows[own]], np.empty(0)))
            for name, column in found.columns.items():
                columns[name][own] = column
            for reason, marked in found.doubts.items():
                doubts.setdefault(reason, np.zeros(len(rows), dtype=bool))[own] = marked
        return Prediction(columns, doubts)

    def tested(self, marked: np.ndarray) -> Tested:
        """Return the ``marked`` rows that have a prediction."""
        rows = np.flatnonzero(marked & (self.positions != _NONE))
        columns = self.prediction(rows).columns
        known = np.isfinite(columns["pred"])
        return Tested(self, rows[known], {name: column[known] for name, column in columns.items()})


@dataclass(frozen=True)
class Tested:
    """Some ``rows`` of the samples, with the ``columns`` that a model which never saw them gave."""

    unseen: Unseen
    rows: np.ndarray
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.rows)

    @lazy
    def samples(self) -> Observations:
        """The rows themselves."""
        return self.unseen.samples.take(self.rows)

    @property
    def target(self) -> np.ndarray:
        """Their true values, or the positions of their classes."""
        return response_of(self.samples).values

    @property
    def predicted(self) -> np.ndarray:
        """Numbers, the chance of the second of two classes, or (rows, classes) of chances."""
        model = self.unseen.models[0]
        if len(model.classes) <= 2:
            return self.columns["pred"]
        return np.column_stack([self.columns[o.name] for o in model.outputs() if o.role == "value"])

    @property
    def classes(self) -> np.ndarray:
        """The position of the class that each was given."""
        return self.columns.get("pred_class", self.columns["pred"]).astype(int)

    def score(self, metric: Metric) -> float:
        """Return NaN if there are too few."""
        return metric.score_of(self.target, self.predicted) if len(self) > 1 else np.nan

    def probe(self, rows: np.ndarray) -> Probe:
        """Return one of some of its rows, by their positions."""
        own = self.rows[rows]
        unseen = self.unseen
        return probe_of(unseen.models, unseen.positions[own], unseen.samples.covariates.values[own])

    def verdict(self) -> Verdict:
        """Judge the predictions' skill, and any intervals."""
        target = self.target
        if self.unseen.models[0].classes:
            return Verdict((judge_classes(self.samples, target, self.predicted),))
        inside = (self.columns["pred_lo"] <= target) & (target <= self.columns["pred_hi"])
        return Verdict((judge_numbers(THE_MODEL, self.samples, target, self.predicted, inside),))


@dataclass(frozen=True)
class LearnerFit:
    """``trained`` marks the rows that the model saw, and ``folds`` how they were kept apart.

    :param tested: The rows behind the verdict: the hold-out or, ``by_folds``, the training rows.
    :param score: Of the hold-out, if there is one, and else of the folds.
    :param held_out: Marks the rows of HELD_OUT: the hold-out, or without one all.
    """

    model: LearnedModel
    learner: Learner
    trained: np.ndarray
    folds: Folds
    by_folds: bool
    metric: Metric
    score: float
    tested: Tested
    held_out: np.ndarray
    unseen: Unseen
    notes: list[str]


def train_model(
    samples: Observations,
    learner: Learner = _BOOSTING,
    *,
    holdout: float = 0.0,
    validation: str = "auto",
    folds: int = 5,
    task: Task = SILENT,
) -> LearnerFit:
    """Learn from all rows, and test by folds. Or first hold out a share of the clusters."""
    if not 0 <= holdout < 1:
        raise InputError("HOLDOUT must be at least 0 and below 1.")
    classes = len(response_of(samples).classes)
    check_prevalence(learner.prevalence, classes)
    usable, notes = usable_rows(samples, complete=learner.kind == "linear")
    made, units = _folds(samples, validation, folds, learner.seed)
    held = hold_out(units, holdout, np.random.default_rng(learner.seed))
    trained = usable & ~held
    samples = made.applied(samples)
    samples = replace(samples, covariates=with_trained_levels(samples.covariates, trained))
    training = samples.take(trained)
    model, without = learner.learn(training, task)

    positions = np.full(len(samples), len(without))
    positions[trained] = folds_of(training) if without else _NONE
    unseen = Unseen(samples, [*without, model], positions)
    metric = choose_metric("auto", has_target=True, classes=classes)
    tested = unseen.tested(usable & held)
    score = tested.score(metric)
    by_folds = len(np.unique(samples.clusters[usable & held])) < _FEWEST_TO_TEST
    if by_folds:
        tested = unseen.tested(trained)
        score = tested.score(metric) if np.isnan(score) else score

    verdict = tested.verdict()
    unseen = replace(unseen, models=[replace(own, verdict=verdict) for own in unseen.models])
    model = unseen.models[-1]
    if holdout or not without:
        rows = Fingerprints(samples.covariates.values, samples.xy)
        model = replace(model, trained_rows=TrainedRows.learn(rows, samples.space, trained))
    else:
        scorers = [cast("Forest | Linear", own.scorer) for own in without]
        model = replace(model, folds=FoldModels.of(scorers, samples, positions))
    if learner.kind == "boosting" and trained.sum() > sizes.BOOSTING_ROWS:
        notes.append(
            f"The model learnt from a random {sizes.BOOSTING_ROWS:,} of the training rows."
        )
    held_out = ~trained if holdout else np.ones(len(samples), dtype=bool)
    notes = [*made.notes, *notes]
    return LearnerFit(
        model, learner, trained, made, by_folds, metric, score, tested, held_out, unseen, notes
    )


def _folds(
    samples: Observations, validation: str, count: int, seed: int
) -> tuple[Folds, np.ndarray]:
    """Return the folds, and the units that a hold-out takes whole."""
    if validation == "spatial" and samples.folds is None:
        areas = make_folds(samples, validation, count * _AREAS_IN_A_FOLD, seed)
        folds = replace(areas, numbers=areas.numbers % count + 1)
        units = areas.numbers - 1
    else:
        folds = make_folds(samples, validation, count, seed)
        units = folds.clusters.labels
    if (made := len(np.unique(folds.numbers))) > MOST_FOLDS:
        raise InputError(
            f"There are {made:,} folds, but a model is trained with at most {MOST_FOLDS}; lower "
            "FOLDS, or give the values of a FOLD_FIELD as the GROUP_FIELD instead."
        )
    return folds, units


def cross_fit(samples: Observations, folds: Folds, *, seed: int = 0, task: Task = SILENT) -> Probe:
    """Boost once per fold, and answer for each row with the model that did not see it."""
    usable, _ = usable_rows(samples, complete=False)
    samples = folds.applied(samples)
    training = samples.take(usable)
    check_learnable(training)
    response = response_of(training)
    positions = folds_of(samples)
    classes = len(response.classes)
    boosted = boost(
        training.covariates,
        response.values,
        classes,
        training.clusters,
        positions[usable],
        seed,
        task,
    )
    models = [as_model(samples, scorer) for scorer in boosted.without]
    # A fold without a usable row has no model of its own, and no need of one.
    probe = probe_of(models, np.minimum(positions, len(models) - 1), samples.covariates.values)
    notes = [
        f"Cross-fitted boosted trees in {len(models)} folds, so every sample is scored held out."
    ]
    if len(training) > sizes.BOOSTING_ROWS:
        notes.append(f"The models learnt from a random {sizes.BOOSTING_ROWS:,} samples.")
    return replace(probe, notes=tuple(notes))


def with_training(
    model: LearnedModel, values: np.ndarray, xy: np.ndarray, space: Space, task: Task = SILENT
) -> LearnedModel:
    """Tell a model of another library what it was trained on: rows with these features."""
    table = Table(model.features, values)
    rows = ~np.isnan(values).all(axis=1)
    if rows.sum() < FEWEST_SAMPLES:
        raise DataError(
            f"it has {rows.sum()} rows with any of the model's features, but TRAINING needs at "
            f"least {FEWEST_SAMPLES}; give the rows that the model was trained on."
        )
    table = table.take(rows)
    estimate = model.estimate(table.values)
    samples = located(xy[rows], space, None, estimate.reshape(len(table), -1)[:, 0], table)
    folds = make_folds(samples, count=5).numbers - 1
    applicability, _ = learn_applicability(model.estimate, table, folds, task)
    prints = Fingerprints(table.values, samples.xy)
    trained = TrainedRows.learn(prints, space, np.ones(len(table), dtype=bool))
    return replace(model, applicability=applicability, trained_rows=trained)
