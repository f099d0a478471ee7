"""What each covariate does to a kriging model's predictions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data.observations import Observations
from ...data.table import Feature
from ...runtime.hashing import fixed_permutation
from .model import KrigingModel

_STEPS = np.linspace(0.05, 0.95, 13)
_MOST_ROWS, _FEWEST_ROWS, _CELLS = 300, 20, 10_000
_MOST_LEVELS = 15


@dataclass(frozen=True)
class Effect:
    """The change in own units when every monitor is given each of ``values``: a partial dependence.

    ``low`` and ``high`` span the middle four fifths of the monitors' own changes.
    """

    feature: Feature
    values: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def covariate_effects(model: KrigingModel, monitors: Observations) -> list[Effect]:
    """Return the strongest first."""
    count = int(np.clip(_CELLS / max(len(model.features), 1), _FEWEST_ROWS, _MOST_ROWS))
    sample, surfaces = monitors.take(fixed_permutation(len(monitors))[:count]), model.surfaces
    places, everywhere = sample.places(model.features), monitors.places(model.features).values

    def trend(values: np.ndarray) -> np.ndarray:
        return surfaces.trend(values, places.xy) @ surfaces.solvers[0].coefficients

    residuals = model.transform.forward(sample.measurements.values[:, 0]) - trend(places.values)
    effects = []
    for j, (feature, column) in enumerate(zip(surfaces.design.features, everywhere.T)):
        steps = np.quantile(column, _STEPS)
        if feature.levels is not None:
            codes, counts = np.unique(column, return_counts=True)
            steps = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        changed, curves = places.values.copy(), []
        for changed[:, j] in steps:
            curves.append(model.transform.inverse(residuals + trend(changed)))
        changes = np.array(curves) - np.mean(curves, axis=0)
        band = np.quantile(changes, [0.1, 0.9], axis=1)
        effects.append(Effect(feature, steps, changes.mean(axis=1), *band))
    return sorted(effects, key=lambda effect: -np.ptp([effect.low, effect.high]))
