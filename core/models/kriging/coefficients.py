"""The trend of a kriging model, as one slope for each covariate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data.observations import Observations
from ...data.table import Feature
from ...geostat.design import Scaling
from ...runtime.hashing import fixed_permutation
from ...validation.metrics import Z_95
from .model import KrigingModel

_MOST_ROWS = 300
_MOST_LEVELS = 15


@dataclass(frozen=True)
class Coefficient:
    """What the trend gains as a ``feature`` goes from ``start`` to ``stop``, and the rest stay.

    For a linear trend, ``slope`` is the usual coefficient. For one that curves or varies over the
    map, it is the mean slope between the two values, over the samples.

    :param start: The lower quartile, or the position of the commonest class.
    :param stop: The upper quartile, or the position of another class.
    :param slope: On the modelled scale. It is per unit of the feature, or of its logarithm if it
        has a ``log_offset``. For classes, it is the whole difference.
    :param error: The standard error of the slope.
    :param change: In the variable's own units, at a sample of the mean level.
    :param interval: The 95% interval of that change.
    """

    feature: Feature
    log_offset: float | None
    start: float
    stop: float
    slope: float
    error: float
    change: float
    interval: tuple[float, float]


def trend_coefficients(model: KrigingModel, samples: Observations) -> list[Coefficient]:
    """Return one for each covariate of numbers, and for each class beside the commonest."""
    design = model.surfaces.design
    everywhere = model.completed(samples.places(model.features))
    places = everywhere.take(fixed_permutation(len(samples))[:_MOST_ROWS])

    def mean_columns(column: int, value: float) -> np.ndarray:
        values = places.values.copy()
        values[:, column] = value
        return model.surfaces.trend(0, values, places.xy).mean(axis=0)

    steps = [
        (column, start, stop)
        for column, feature in enumerate(design.features)
        for start, stop in _steps(feature, everywhere.values[:, column])
    ]
    if not steps:
        return []
    contrasts = np.array(
        [mean_columns(j, stop) - mean_columns(j, start) for j, start, stop in steps]
    )
    gains = contrasts @ model.surface.coefficients
    errors = model.surface.contrast_errors(contrasts)

    found = []
    for (column, start, stop), gain, error in zip(steps, gains, errors):
        scaling = design.scalings[column]
        length = _length(scaling, start, stop)
        if not length:
            continue
        change, low, high = _in_own_units(model, gain + Z_95 * error * np.array([0, -1, 1]))
        found.append(
            Coefficient(
                feature=design.features[column],
                log_offset=scaling.log_offset if scaling else None,
                start=start,
                stop=stop,
                slope=gain / length,
                error=error / length,
                change=change,
                interval=(low, high),
            )
        )
    return found


def _steps(feature: Feature, values: np.ndarray) -> list[tuple[float, float]]:
    """Return the pairs of values to compare. Where the quartiles are equal, the extremes serve."""
    if feature.levels is None:
        least, lower, upper, most = np.quantile(values, [0, 0.25, 0.75, 1])
        return [(lower, upper) if lower < upper else (least, most)]
    codes, counts = np.unique(values, return_counts=True)
    commonest, *others = codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
    return [(commonest, code) for code in sorted(others)]


def _length(scaling: Scaling | None, start: float, stop: float) -> float:
    """Measure a step in the units that the slope is per."""
    if scaling is None:
        return 1.0
    first, second = scaling.standardise(np.array([start, stop]))
    return float((second - first) * scaling.sd)


def _in_own_units(model: KrigingModel, gains: np.ndarray) -> np.ndarray:
    middle = model.surface.values.mean()
    return model.transform.inverse(middle + gains / 2) - model.transform.inverse(middle - gains / 2)
