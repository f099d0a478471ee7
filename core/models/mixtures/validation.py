"""Held-out predictions of scores and pollutants, with everything learnt again in each fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...runtime.task import Task
from ...validation.accuracy import Accuracy, accuracy, r_squared
from ..study import Study
from .pollutants import PollutantScale
from .preparation import Training, Trial
from .sparse_pca import Mixtures
from .tuning import Tuner

_MOST_KRIGED_ALONE = 20_000
_SAME_MIXTURE = 0.8
_MOST_DIFFERING_FOLDS = 0.15


@dataclass(frozen=True)
class Setting:
    """A method and rule to validate, with the final loadings and score SDs to match folds to."""

    method: str
    rule: str
    loadings: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, method: str, rule: str, loadings: np.ndarray, training: Training) -> Setting:
        return cls(method, rule, loadings, (training.pollutants @ loadings).std(axis=0))


@dataclass(frozen=True)
class HeldOut:
    """Measurements (NaN where unobserved) beside their held-out predictions, (rows, columns)."""

    observed: np.ndarray
    predicted: np.ndarray
    variance: np.ndarray

    @classmethod
    def empty(cls, rows: int, columns: int) -> HeldOut:
        return cls(*np.full((3, rows, columns), np.nan))

    def fill(
        self, rows: np.ndarray, observed: np.ndarray, predicted: np.ndarray, variance: np.ndarray
    ) -> None:
        self.observed[rows] = observed
        self.predicted[rows] = predicted
        self.variance[rows] = variance

    def accuracies(self, names: tuple[str, ...], kind: str) -> list[Accuracy]:
        columns = zip(names, self.observed.T, self.predicted.T, self.variance.T)
        return [accuracy(name, kind, *values) for name, *values in columns]

    @property
    def r2(self) -> float:
        """R² pooled over the standardised columns."""
        sd = np.nanstd(self.observed, axis=0)
        return r_squared(self.observed / sd, self.predicted / sd)


@dataclass(frozen=True)
class Validation:
    """A held-out row's true score is its pollutants times its own fold's loadings.

    It is unknown where a pollutant that it needs is missing.
    ``pollutants`` are standardised as in the final fit; ``represented`` is what the true scores
    make of them. ``likeness`` holds each fold's correlations of its scores with the final ones.
    """

    scores: HeldOut
    pollutants: HeldOut
    represented: np.ndarray
    likeness: list[np.ndarray] = field(default_factory=list)

    @property
    def unstable(self) -> np.ndarray:
        """Mark the components that the folds do not find again, whose R² is thus of other ones."""
        return np.mean(np.array(self.likeness) < _SAME_MIXTURE, axis=0) > _MOST_DIFFERING_FOLDS


def cross_validate(
    study: Study,
    tuner: Tuner,
    scale: PollutantScale,
    settings: list[Setting],
    task: Task,
    inspect: Callable[[int, Trial], None] | None = None,
) -> tuple[list[Validation], np.ndarray]:
    """Validate several settings on the same folds.

    Also krige each pollutant alone: at a sample of many monitors, with NaN at the rest.
    ``inspect`` gets each fold's trial on that sample.
    """
    rows = len(study.monitors)
    pollutants, components = settings[0].loadings.shape
    validations = [
        Validation(
            HeldOut.empty(rows, components),
            HeldOut.empty(rows, pollutants),
            np.empty((rows, pollutants)),
        )
        for _ in settings
    ]
    alone = np.full((rows, pollutants), np.nan)
    worker = task.worker()

    def hold_out(fold: int) -> None:
        held = study.folds == fold
        unseen = study.monitors.take(held)
        training = tuner.training(fold, worker)
        true, gaps = training.standardised(unseen), np.isnan(unseen.measurements.values)
        covariates = training.design.select(unseen.covariates)
        observed = np.where(gaps, np.nan, _rescaled(training.scale, scale, true))
        some = np.flatnonzero(held)[:: rows // _MOST_KRIGED_ALONE + 1]
        trial = Trial(training, study.monitors.take(some), worker)
        alone[some] = _rescaled(training.scale, scale, trial.krige_all(np.eye(pollutants)))
        if inspect:
            inspect(fold, trial)
        for setting, validation in zip(settings, validations):
            shares = tuner.shares(training, fold, setting.method, setting.rule, worker)
            mixtures = _matched(training, setting, shares)
            kriged = training.surfaces(mixtures.loadings).predict(covariates, unseen.xy, worker)
            needed = (mixtures.loadings != 0) | (scale.transform == "clr")
            scores = np.where(gaps @ needed, np.nan, true @ mixtures.loadings)
            own, final = (training.pollutants @ v for v in (mixtures.loadings, setting.loadings))
            spread = np.maximum(own.std(axis=0), 1e-150)
            likeness = (own * final).mean(axis=0) / spread / np.maximum(final.std(axis=0), 1e-150)
            # A fold that finds another mixture must not bring its variance into the pooled R².
            ratio = np.where(likeness < _SAME_MIXTURE, setting.sd / spread, 1)
            validation.scores.fill(held, scores * ratio, kriged[0] * ratio, kriged[1] * ratio**2)
            validation.likeness.append(likeness)
            represented = true @ mixtures.loadings @ mixtures.regression
            validation.represented[held] = _rescaled(training.scale, scale, represented)
            mean, variance = mixtures.pollutants(*kriged)
            variance *= (training.scale.sd / scale.sd) ** 2
            validation.pollutants.fill(
                held, observed, _rescaled(training.scale, scale, mean), variance
            )

    task.map(hold_out, np.unique(study.folds).tolist())
    return validations, alone


def _rescaled(source: PollutantScale, target: PollutantScale, values: np.ndarray) -> np.ndarray:
    return target.standardise(source.mean + source.sd * values)


def _matched(training: Training, setting: Setting, shares: np.ndarray) -> Mixtures:
    """Return a fold's mixtures, in the order and with the signs of the final ones."""
    (mixtures,) = training.mixtures(setting.method, shares[None])
    likeness = setting.loadings.T @ mixtures.loadings
    final, order = linear_sum_assignment(-np.abs(likeness))
    signs = np.where(likeness[final, order] < 0, -1.0, 1.0)
    return Mixtures(
        mixtures.loadings[:, order] * signs,
        mixtures.regression[order] * signs[:, None],
        mixtures.residual_variance,
    )
