"""Take the errors that are known of some measurements to the scale on which those are normal."""

from __future__ import annotations

import numpy as np

from ...runtime.task import Task
from ..surface import Surface
from ..transforms import Transform

_FEWEST_FOR_POWER = 10
"""Rows with an error. Fewer do not show how it grows with the value."""


def noise_at_true_values(
    surface: Surface, transform: Transform, measured: np.ndarray, errors: np.ndarray, task: Task
) -> np.ndarray:
    """Return the variances of the ``errors`` on the normal scale, by a first ``surface``.

    Taken at the ``measured`` values, a row's weight would follow its own error. Under a logarithm,
    readings that happen to be high would count more than those that happen to be low, and the map
    would be too high. So each error is taken at what the value probably is in truth.
    """
    true = _probable_true_values(surface, transform, measured, task)
    positive = (measured > 0) & (true > 0)
    ratios = np.divide(true, measured, out=np.ones(len(true)), where=positive)
    return transform.error_variances(true, errors * ratios ** _power(measured, errors))


def _probable_true_values(
    surface: Surface, transform: Transform, measured: np.ndarray, task: Task
) -> np.ndarray:
    """Move each value towards what the others predict, by its own error's share of the doubt."""
    predicted, variance = surface.leave_one_out(task.worker())
    own_share = surface.process.noise.known / np.maximum(variance, 1e-300)
    true = transform.inverse(surface.values + own_share * (predicted - surface.values))
    return np.where(np.isnan(true), measured, true)


def _power(measured: np.ndarray, errors: np.ndarray) -> float:
    """Return how errors grow with the value: 0 if they are absolute, and 1 if they are relative."""
    usable = (measured > 0) & (errors > 0)
    if usable.sum() < _FEWEST_FOR_POWER or not np.ptp(measured[usable]):
        return 0.0
    slope, _ = np.polyfit(np.log(measured[usable]), np.log(errors[usable]), 1)
    return float(np.clip(slope, 0, 1))
