"""Held-out predictions of one variable, with everything learnt again in each fold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ...data.observations import Observations
from ...geostat.marginals import Marginals
from ...runtime.task import Task
from ...validation.cross_validation import cross_validate
from ...validation.metrics import LEVELS, crps
from .estimator import KrigingEstimator
from .model import KrigingModel

_INTERVALS = len(LEVELS) // 2
"""Each of the lower ``LEVELS`` is one end of a central interval."""


@dataclass(frozen=True)
class HeldOutValues:
    """For each monitor: its value, and its prediction with a standard error and 95% interval.

    ``losses`` is each one's CRPS. ``calibration`` is as in ``KrigingFit``.
    """

    observed: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    low: np.ndarray
    high: np.ndarray
    losses: np.ndarray
    calibration: np.ndarray

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        """What a ``Study`` scores."""
        return self.observed, self.mean, self.low, self.high, self.losses


def validate_kriging(
    estimator: KrigingEstimator, monitors: Observations, task: Task
) -> HeldOutValues:
    """Predict each fold of the ``monitors`` by a model of the others."""
    observed = monitors.measurements.values[:, 0]
    mean, sd, low, high, losses = np.empty((5, len(monitors)))

    def assess(model: KrigingModel, held: np.ndarray) -> np.ndarray:
        """Fill in the ``held`` rows, and return how many of them each interval holds."""
        unseen = monitors.take(held)
        (posterior,) = model.at(unseen.places(model.features), task.worker())
        measurement = posterior if unseen.errors is None else _WithError(posterior, unseen.errors)
        quantiles = np.array([measurement.quantile(level) for level in LEVELS])
        mean[held] = posterior.mean
        sd[held] = measurement.sd
        low[held] = measurement.quantile(0.025)
        high[held] = measurement.quantile(0.975)
        losses[held] = crps(observed[held], quantiles)
        inside = (quantiles <= observed[held]) & (observed[held] <= quantiles[::-1])
        return inside[:_INTERVALS].sum(axis=1)

    counts = cross_validate(estimator, monitors, assess, task)
    widths = 1 - 2 * LEVELS[:_INTERVALS]
    calibration = np.array([widths, np.sum(counts, axis=0) / len(monitors)])
    return HeldOutValues(observed, mean, sd, low, high, losses, calibration)


@dataclass(frozen=True)
class _WithError:
    """A ``prediction`` of measurements that also have a normal ``error`` in their own units."""

    prediction: Marginals
    error: np.ndarray

    @property
    def sd(self) -> np.ndarray:
        return np.hypot(self.prediction.sd, self.error)

    def quantile(self, probability: float) -> np.ndarray:
        """The prediction's skew counts by its share of the variance (Cornish and Fisher)."""
        prediction = self.prediction
        z = ndtri(probability)
        skew = prediction.quantile(probability) - (prediction.mean + z * prediction.sd)
        share = (prediction.sd / np.maximum(self.sd, 1e-150)) ** 2
        return prediction.mean + z * self.sd + share * skew
