"""Held-out predictions of scores and pollutants, with everything learnt again in each fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...data.observations import Observations, Places
from ...geostat.surface import Moments
from ...runtime import sizes
from ...runtime.task import Task, slices
from ...validation.cross_validation import cross_validate
from ...validation.metrics import LEVELS, Z_95, Accuracy, centred, crps, reported_r2
from ...validation.verdict import Verdict
from ..study import Study
from .pollutants import PollutantScale
from .preparation import Preparation
from .sparse_pca import Mixtures, pair_up
from .split import TrainTestSplit
from .tuning import MixtureEstimator, Tuner

_SAME_MIXTURE = 0.8
"""A fold has found a mixture again if their scores correlate this much."""

_MOST_DIFFERING_FOLDS = 0.15
"""One fold in ten may fail to, but not two."""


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
        """Return the variant that found these ``mixtures`` in the ``preparation`` of all rows."""
        sd = (preparation.pollutants @ mixtures.loadings).std(axis=0)
        return cls(method, rule, mixtures.loadings, sd, mixtures.rotated)


@dataclass(frozen=True)
class HeldOutValues:
    """Measurements (NaN where unobserved) beside their held-out predictions: (rows, columns)."""

    study: Study
    observed: np.ndarray
    predicted: np.ndarray
    variance: np.ndarray

    @classmethod
    def blank(cls, study: Study, columns: int) -> HeldOutValues:
        """Return so many ``columns`` of NaN, for the folds to :meth:`fill`."""
        return cls(study, *np.full((3, len(study.monitors), columns), np.nan))

    def fill(
        self, rows: np.ndarray, observed: np.ndarray, predicted: np.ndarray, variance: np.ndarray
    ) -> None:
        """Enter one fold's ``rows``."""
        self.observed[rows] = observed
        self.predicted[rows] = predicted
        self.variance[rows] = variance

    def columns(self, j: int) -> tuple[np.ndarray, ...]:
        """Return one variable as observed, predicted, its 95% interval's ends, and its CRPS."""
        observed = self.observed[:, j]
        mean = self.predicted[:, j]
        sd = np.sqrt(self.variance[:, j])
        losses = crps(observed, mean + np.outer(ndtri(LEVELS), sd))
        return observed, mean, mean - Z_95 * sd, mean + Z_95 * sd, losses

    def accuracies(self, names: tuple[str, ...], kind: str) -> list[Accuracy]:
        """Score each column, under its name."""
        return [self.study.accuracy(n, kind, *self.columns(j)) for j, n in enumerate(names)]

    def verdict(self, names: tuple[str, ...]) -> Verdict:
        """Judge each column's skill and intervals, under its name."""
        return Verdict(tuple(self.study.judge(n, *self.columns(j)) for j, n in enumerate(names)))

    @property
    def r2(self) -> float:
        """R² pooled over the standardised columns."""
        periods = self.study.period_codes
        sd = np.nanstd(centred(self.observed, periods), axis=0)
        sd = np.where(sd > 0, sd, 1)
        return reported_r2(self.observed / sd, self.predicted / sd, periods)


@dataclass(frozen=True)
class Validation:
    """How one variant did in the folds.

    :param scores: A row's true score is its pollutants times its own fold's loadings. It is
        unknown where a pollutant that it needs is missing.
    :param pollutants: As the kriged scores predict them, standardised as in the final fit.
    :param represented: What the true scores make of those.
    :param likeness: Each fold's correlations of its scores with the final ones.
    """

    scores: HeldOutValues
    pollutants: HeldOutValues
    represented: np.ndarray
    likeness: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def blank(cls, study: Study, variant: Variant) -> Validation:
        """Return one for the folds to fill."""
        pollutants, components = variant.loadings.shape
        return cls(
            scores=HeldOutValues.blank(study, components),
            pollutants=HeldOutValues.blank(study, pollutants),
            represented=np.empty((len(study.monitors), pollutants)),
        )

    @property
    def unstable(self) -> np.ndarray:
        """Mark the components that the folds do not find again, whose R² is thus of other ones."""
        return np.mean(np.array(self.likeness) < _SAME_MIXTURE, axis=0) > _MOST_DIFFERING_FOLDS

    def verdict(self, components: tuple[str, ...]) -> Verdict:
        """Judge each score, under the name that ``components`` gives it."""
        judgements = zip(self.scores.verdict(components).judgements, self.unstable)
        return Verdict(tuple(replace(j, stable=not unstable) for j, unstable in judgements))


def validate_mixtures(
    study: Study,
    tuner: Tuner,
    scale: PollutantScale,
    variants: list[Variant],
    task: Task,
    inspect: Callable[[TrainTestSplit], Any] = lambda _: None,
) -> tuple[list[Validation], HeldOutValues, list[Any]]:
    """Validate several ``variants`` on the same folds, in the final fit's ``scale``.

    Also validate the pollutants' own surfaces: at a sample of many monitors, with NaN at the rest.
    ``inspect`` gets each fold's split on that sample, and its results are returned last.
    """
    validations = [Validation.blank(study, variant) for variant in variants]
    own_surfaces = HeldOutValues.blank(study, len(scale.sd))
    worker = task.worker()
    sample = slice(None, None, len(study.monitors) // sizes.POLLUTANT_VALIDATION_ROWS + 1)

    def assess(fitted: tuple[Preparation, list[Mixtures]], held: np.ndarray) -> Any:
        preparation, found = fitted
        fold = _Fold(preparation, study.monitors, np.flatnonzero(held), scale, worker)
        fold.krige_pollutants(sample, own_surfaces)
        for variant, mixtures, validation in zip(variants, found, validations):
            fold.krige_mixtures(_matched(mixtures, variant), variant, validation)
        return inspect(TrainTestSplit(preparation, study.monitors.take(fold.rows[sample]), worker))

    estimator = MixtureEstimator(tuner, [(variant.method, variant.rule) for variant in variants])
    return validations, own_surfaces, cross_validate(estimator, study.monitors, assess, task)


class _Fold:
    """The held-out ``rows`` of the ``monitors``, and the ``preparation`` that was made without."""

    def __init__(
        self,
        preparation: Preparation,
        monitors: Observations,
        rows: np.ndarray,
        final_scale: PollutantScale,
        task: Task,
    ) -> None:
        self.rows = rows
        self._preparation = preparation
        self._final_scale = final_scale
        self._task = task
        unseen = monitors.take(rows)
        self._places = unseen.places(preparation.kriging.no_surfaces.features)
        self._gaps = np.isnan(unseen.measurements.values)
        self._true = preparation.standardisation.values_of(unseen)
        self._levels = preparation.standardisation.levels_of(unseen)
        self._observed = np.where(self._gaps, np.nan, self._on_final_scale(self._true))

    def _on_final_scale(self, values: np.ndarray) -> np.ndarray:
        return self._final_scale.converted(values, self._preparation.scale)

    def _enter(
        self, held_out: HeldOutValues, sample: slice, mean: np.ndarray, variance: np.ndarray
    ) -> None:
        """Enter predictions of the pollutants that are on the fold's own scale."""
        variance = self._final_scale.converted_variances(variance, self._preparation.scale)
        held_out.fill(
            self.rows[sample], self._observed[sample], self._on_final_scale(mean), variance
        )

    def krige_pollutants(self, sample: slice, held_out: HeldOutValues) -> None:
        """Predict a ``sample`` of the rows from each pollutant's own surface."""
        places = self._places.take(sample)
        # A surface over time takes much memory, so only one is held at once.
        timed = self._preparation.kriging.network.timeline is not None
        batches = slices(self._true.shape[1], 1 if timed else sizes.SHARED_GRID)
        mean, variance, _ = np.concatenate([self._quickly(b, places) for b in batches], axis=2)
        self._enter(held_out, sample, mean, variance)

    def _quickly(self, pollutants: slice, places: Places) -> Moments:
        surfaces = self._preparation.kriging.pollutants(pollutants)
        quick = (replace(s, solving=s.solving.for_tuning(surfaces.network)) for s in surfaces)
        return surfaces.holding(quick).predict(places, self._task)

    def krige_mixtures(self, mixtures: Mixtures, variant: Variant, validation: Validation) -> None:
        """Predict the rows' scores of the fold's ``mixtures``, and their pollutants from those."""
        surfaces = self._preparation.kriging.scores(mixtures.loadings, final=False)
        kriged = surfaces.predict(self._places, self._task)
        true_scores = self._true @ mixtures.loadings
        needed = (mixtures.loadings != 0) | self._final_scale.transform.compositional
        observed = np.where(self._gaps @ needed, np.nan, true_scores)

        likeness, spread = self._likeness(mixtures, variant)
        validation.likeness.append(likeness)
        # A fold that finds another mixture must not bring its variance into the pooled R².
        ratio = np.where(likeness < _SAME_MIXTURE, variant.sd / spread, 1)
        validation.scores.fill(
            self.rows, observed * ratio, kriged.mean * ratio, kriged.variance * ratio**2
        )

        # Each period's own means stand for what the scores cannot hold of them.
        levels = self._levels - self._levels @ mixtures.loadings @ mixtures.regression
        represented = true_scores @ mixtures.regression + levels
        validation.represented[self.rows] = self._on_final_scale(represented)
        mean, variance = mixtures.pollutants(kriged.mean, kriged.variance)
        self._enter(validation.pollutants, slice(None), mean + levels, variance)

    def _likeness(self, mixtures: Mixtures, variant: Variant) -> tuple[np.ndarray, np.ndarray]:
        """Return how the fold's scores correlate with the final ones, and their own SDs."""
        own = self._preparation.pollutants @ mixtures.loadings
        final = self._preparation.pollutants @ variant.loadings
        own_sd = np.maximum(own.std(axis=0), 1e-150)
        final_sd = np.maximum(final.std(axis=0), 1e-150)
        return (own * final).mean(axis=0) / own_sd / final_sd, own_sd


def _matched(mixtures: Mixtures, variant: Variant) -> Mixtures:
    """Return a fold's mixtures, in the order and with the signs of the final ones."""
    order, signs = pair_up(variant.loadings.T @ mixtures.loadings)
    return Mixtures(
        loadings=mixtures.loadings[:, order] * signs,
        regression=mixtures.regression[order] * signs[:, None],
        residual_variance=mixtures.residual_variance,
    )
