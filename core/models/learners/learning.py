"""Learn a model from all of some rows, and one without each of their folds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from ...data.observations import Observations
from ...runtime.errors import DataError
from ...runtime.task import SILENT, Task
from ...validation.classes import choose_threshold
from ..glm import apply_link, link_for
from ..units import checked_units
from .applicability import learn_applicability
from .boosting import boost
from .errors import learn_errors
from .forest import Forest
from .linear import Linear, train_linear
from .model import LearnedModel
from .prevalence import shift_to, shifted
from .samples import check_learnable, response_of


class Models(NamedTuple):
    """The model of the ``whole``, and those ``without`` each fold.

    The latter are left out if some fold leaves too few rows for a linear model.
    """

    whole: LearnedModel
    without: list[LearnedModel]


def held_out(models: list[LearnedModel], values: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return each row's margins by the one of the ``models`` that is without its fold."""
    margins = np.empty((len(values), models[0].scorer.width))
    for fold, model in enumerate(models):
        margins[folds == fold] = model.scorer.margins(values[folds == fold])
    return margins


@dataclass(frozen=True)
class Learner:
    """``kind`` is ``boosting`` or ``linear``.

    :param prevalence: The true share of the second of two classes.
    :param background: Whether the first stands for all places, and not for absences.
    :param units: Those of a target of numbers.
    """

    kind: str = "boosting"
    seed: int = 0
    prevalence: float | None = None
    background: bool = False
    units: str = ""

    def learn(self, samples: Observations, task: Task = SILENT) -> Models:
        """All ``samples`` must be usable, and their folds numbered from 0."""
        check_learnable(samples)
        response = response_of(samples)
        units = "" if response.classes else checked_units(self.units)
        with_errors = self.kind == "boosting" and not response.classes
        whole, without = self._scorers(samples, task.part(0, 0.7 if with_errors else 0.95))
        models = Models(as_model(samples, whole), [as_model(samples, own) for own in without])
        if len(response.classes) == 2:
            models = self._for_two_classes(models, samples)
        if with_errors:
            models = self._with_errors(models, samples, task.part(0.7, 0.95))
        table = samples.covariates
        own, others = learn_applicability(models.whole.estimate, table, folds_of(samples), task)
        return Models(
            replace(models.whole, applicability=own, units=units),
            [replace(model, applicability=a) for model, a in zip(models.without, others)],
        )

    def _scorers(
        self, samples: Observations, task: Task
    ) -> tuple[Forest | Linear, list[Forest] | list[Linear]]:
        table = samples.covariates
        response = response_of(samples)
        classes = len(response.classes)
        folds = folds_of(samples)
        if self.kind == "boosting":
            boosted = boost(
                table, response.values, classes, samples.clusters, folds, self.seed, task
            )
            return boosted.whole(), boosted.without
        whole = train_linear(table, response.values, classes, task)
        others = (folds != fold for fold in range(folds.max() + 1))
        try:
            return whole, [
                train_linear(table.take(r), response.values[r], classes, task) for r in others
            ]
        except DataError:
            return whole, []

    def _for_two_classes(self, models: Models, samples: Observations) -> Models:
        """Apply any prevalence, and give each model a threshold from the rows of other folds."""
        truth = response_of(samples).values
        folds = folds_of(samples)
        values = samples.covariates.values
        whole = models.whole
        log_odds = held_out(models.without or [whole] * (folds.max() + 1), values, folds)[:, 0]
        shift = 0.0
        if self.prevalence is not None:
            shift = shift_to(self.prevalence, log_odds, truth, background=self.background)
        chances = apply_link("logistic", log_odds + shift)

        def finished(model: LearnedModel, rows: np.ndarray | slice) -> LearnedModel:
            return replace(
                model,
                scorer=shifted(cast("Forest | Linear", model.scorer), shift),
                threshold=choose_threshold(truth[rows] == 1, chances[rows]),
                prevalence=self.prevalence or float(truth.mean()),
            )

        without = [finished(model, folds != k) for k, model in enumerate(models.without)]
        return Models(finished(whole, slice(None)), without)

    def _with_errors(self, models: Models, samples: Observations, task: Task) -> Models:
        folds = folds_of(samples)
        table = samples.covariates
        target = response_of(samples).values

        def predicted(rows: np.ndarray) -> np.ndarray:
            return held_out(models.without, table.values[rows], folds[rows])[:, 0]

        own, others = learn_errors(
            table, target, predicted, samples.clusters, folds, self.seed, task
        )
        without = [replace(model, errors=errors) for model, errors in zip(models.without, others)]
        return Models(replace(models.whole, errors=own), without)


def as_model(samples: Observations, scorer: Forest | Linear) -> LearnedModel:
    """Return the bare model of a ``scorer`` that was trained on some ``samples``."""
    response = response_of(samples)
    link = link_for(len(response.classes))
    return LearnedModel(response.name, samples.covariates.features, scorer, link, response.classes)


def folds_of(samples: Observations) -> np.ndarray:
    """Number the ``samples``' folds from 0."""
    return np.unique(np.asarray(samples.folds), return_inverse=True)[1]
