"""Held-out predictions of scores and pollutants, with everything learnt again in each fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtri

from ...data.observations import Places
from ...data.table import timeline_of
from ...runtime import sizes
from ...runtime.task import Task, slices
from ...validation.cross_validation import cross_validate
from ...validation.metrics import LEVELS, Z_95, Accuracy, centred, crps, reported_r2
from ...validation.verdict import Verdict
from ..study import Study
from .pollutants import PollutantScale
from .preparation import Preparation, Split
from .sparse_pca import Mixtures
from .tuning import MixtureEstimator, Tuner

_SAME_MIXTURE = 0.8
_MOST_DIFFERING_FOLDS = 0.15


@dataclass(frozen=True)
class Variant:
    """A method and rule to validate, with the final loadings and score SDs to match folds to."""

    method: str
    rule: str
    loadings: np.ndarray
    sd: np.ndarray
    rotated: bool

    @classmethod
    def of(cls, method: str, rule: str, mixtures: Mixtures, preparation: Preparation) -> Variant:
        sd = (preparation.pollutants @ mixtures.loadings).std(axis=0)
        return cls(method, rule, mixtures.loadings, sd, mixtures.rotated)


@dataclass(frozen=True)
class HeldOut:
    """Measurements (NaN where unobserved) beside their held-out predictions, (rows, columns)."""

    study: Study
    observed: np.ndarray
    predicted: np.ndarray
    variance: np.ndarray

    def fill(
        self, rows: np.ndarray, observed: np.ndarray, predicted: np.ndarray, variance: np.ndarray
    ) -> None:
        self.observed[rows] = observed
        self.predicted[rows] = predicted
        self.variance[rows] = variance

    def columns(self, j: int) -> tuple[np.ndarray, ...]:
        """Return one variable as observed, predicted, its 95% interval's ends, and its CRPS."""
        observed, mean, sd = self.observed[:, j], self.predicted[:, j], np.sqrt(self.variance[:, j])
        losses = crps(observed, mean + np.outer(ndtri(LEVELS), sd))
        return observed, mean, mean - Z_95 * sd, mean + Z_95 * sd, losses

    def accuracies(self, names: tuple[str, ...], kind: str) -> list[Accuracy]:
        return [self.study.accuracy(n, kind, *self.columns(j)) for j, n in enumerate(names)]

    def verdict(self, names: tuple[str, ...]) -> Verdict:
        return Verdict(tuple(self.study.judge(n, *self.columns(j)) for j, n in enumerate(names)))

    @property
    def r2(self) -> float:
        """R² pooled over the standardised columns."""
        sd = np.nanstd(centred(self.observed, self.study.period_codes), axis=0)
        sd = np.where(sd > 0, sd, 1)
        return reported_r2(self.observed / sd, self.predicted / sd, self.study.period_codes)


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

    def verdict(self, components: tuple[str, ...]) -> Verdict:
        judgements = zip(self.scores.verdict(components).judgements, self.unstable)
        return Verdict(tuple(replace(j, stable=not unstable) for j, unstable in judgements))


def validate_mixtures(
    study: Study,
    tuner: Tuner,
    scale: PollutantScale,
    variants: list[Variant],
    task: Task,
    inspect: Callable[[Split], Any] = lambda _: None,
) -> tuple[list[Validation], HeldOut, list[Any]]:
    """Validate several variants on the same folds.

    Also krige each pollutant alone: at a sample of many monitors, with NaN at the rest.
    ``inspect`` gets each fold's split on that sample, and returns a result for the fold.
    """
    rows = len(study.monitors)
    pollutants, components = variants[0].loadings.shape
    of_scores, of_all = (3, rows, components), (3, rows, pollutants)
    validations = [
        Validation(
            HeldOut(study, *np.empty(of_scores)),
            HeldOut(study, *np.empty(of_all)),
            np.empty(of_all[1:]),
        )
        for _ in variants
    ]
    alone = HeldOut(study, *np.full(of_all, np.nan))
    worker, step = task.worker(), rows // sizes.KRIGED_ALONE_ROWS + 1

    def assess(fitted: tuple[Preparation, list[Mixtures]], held: np.ndarray) -> Any:
        preparation, unseen = fitted[0], study.monitors.take(held)
        true, gaps = preparation.standardised(unseen), np.isnan(unseen.measurements.values)
        places = unseen.places(preparation.features)
        observed = np.where(gaps, np.nan, _rescaled(preparation.scale, scale, true))
        some = np.flatnonzero(held)[::step]
        split = Split(preparation, study.monitors.take(some), worker)
        alone.fill(
            some,
            observed[::step],
            *_alone(preparation, scale, places.take(slice(None, None, step)), worker),
        )
        for variant, validation, found in zip(variants, validations, fitted[1]):
            mixtures = _matched(found, variant)
            kriged = preparation.model(mixtures).surfaces.predict(places, worker)[:2]
            needed = (mixtures.loadings != 0) | scale.transform.compositional
            scores = np.where(gaps @ needed, np.nan, true @ mixtures.loadings)
            own, final = (preparation.pollutants @ v for v in (mixtures.loadings, variant.loadings))
            spread = np.maximum(own.std(axis=0), 1e-150)
            likeness = (own * final).mean(axis=0) / spread / np.maximum(final.std(axis=0), 1e-150)
            # A fold that finds another mixture must not bring its variance into the pooled R².
            ratio = np.where(likeness < _SAME_MIXTURE, variant.sd / spread, 1)
            validation.scores.fill(held, scores * ratio, kriged[0] * ratio, kriged[1] * ratio**2)
            validation.likeness.append(likeness)
            # Each period's own means stand for what the scores cannot hold of them.
            levels = preparation.levels(unseen)
            levels -= levels @ mixtures.loadings @ mixtures.regression
            represented = true @ mixtures.loadings @ mixtures.regression + levels
            validation.represented[held] = _rescaled(preparation.scale, scale, represented)
            mean, variance = mixtures.pollutants(*kriged)
            variance *= (preparation.scale.sd / scale.sd) ** 2
            validation.pollutants.fill(
                held, observed, _rescaled(preparation.scale, scale, mean + levels), variance
            )
        return inspect(split)

    estimator = MixtureEstimator(tuner, [(v.method, v.rule) for v in variants])
    return validations, alone, cross_validate(estimator, study.monitors, assess, task)


def _alone(
    preparation: Preparation, scale: PollutantScale, places: Places, task: Task
) -> tuple[np.ndarray, np.ndarray]:
    """Krige each pollutant on its own surface, a few at a time and by the quick system."""
    together = 1 if timeline_of(preparation.features) else sizes.SHARED_GRID
    parts = map(preparation.alone, slices(len(scale.sd), together))
    moments = [replace(s, system=s.system.for_tuning()).predict(places, task) for s in parts]
    mean, variance, _ = np.concatenate(moments, axis=2)
    return _rescaled(preparation.scale, scale, mean), variance * (
        preparation.scale.sd / scale.sd
    ) ** 2


def _rescaled(source: PollutantScale, target: PollutantScale, values: np.ndarray) -> np.ndarray:
    return target.standardise(source.mean + source.sd * values)


def _matched(mixtures: Mixtures, variant: Variant) -> Mixtures:
    """Return a fold's mixtures, in the order and with the signs of the final ones."""
    likeness = variant.loadings.T @ mixtures.loadings
    final, order = linear_sum_assignment(-np.abs(likeness))
    signs = np.where(likeness[final, order] < 0, -1.0, 1.0)
    regression = mixtures.regression[order] * signs[:, None]
    return Mixtures(mixtures.loadings[:, order] * signs, regression, mixtures.residual_variance)
