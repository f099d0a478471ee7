"""Samples as clustered as real ones, with and without something to find. The tests use them too."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...core.data.observations import Observations, Places
from ...core.data.response import Response
from ...core.data.space import Space
from ...core.explain.regional import measure_importance
from ...core.explain.result import Importance
from ...core.explain.scoring import ImportanceSettings, Regions
from ...core.models.kriging.fit import fit_kriging
from ...core.models.kriging.settings import KrigingSettings
from ...core.models.learners.samples import labelled, response_of
from ...core.models.learners.training import cross_fit
from ...core.runtime.blas import single_threaded
from ...core.validation.folds import make_folds
from .common import columns, exponential_root

SIDE = 100_000.0
FEATURES = 5


def polygons(seed: int, effect: float, count: int = 160, pixels: int = 12) -> Observations:
    """Pixels of training polygons. A polygon's class follows its first feature by ``effect``."""
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(count), pixels)
    xy = rng.random((count, 2))[owner] * SIDE + rng.random((len(owner), 2)) * 300
    features = rng.normal(size=(count, FEATURES))
    classes = effect * features[:, 0] + rng.logistic(size=count) > 0
    values = features[owner] + rng.normal(0, 0.05, (len(owner), FEATURES))
    return labelled(columns(values), Response("y", classes[owner] * 1.0, ("0", "1")), xy, Space())


@single_threaded()
def importance_by_half(samples: Observations, validation: str, seed: int = 0) -> Importance:
    """Cross-fit as ``regionalimportance`` does, and explain the west and the east."""
    folds = make_folds(samples, validation, 5, seed)
    regions = Regions(("west", "east"), (samples.xy[:, 0] > SIDE / 2).astype(np.intp))
    probe, target = cross_fit(samples, folds, seed=seed), response_of(samples).values
    settings = ImportanceSettings(seed=seed)
    return measure_importance(probe, target, regions, settings, clusters=folds.clusters)


def design(rng: np.random.Generator, kind: str) -> np.ndarray:
    """Return 300 places in the unit square."""
    if kind == "even":
        return rng.random((300, 2))
    if kind == "tracks":
        return np.column_stack(
            [np.repeat(np.linspace(0, 1, 5), 60), np.tile(np.arange(60) / 59, 5)]
        )
    plots = np.repeat(rng.random((30, 2)), 10, axis=0) + rng.normal(0, 0.005, (300, 2))
    return plots if kind == "plots" else np.vstack([plots[:200], rng.random((100, 2))])


def claimed_and_true(kind: str, skewed: bool, seed: int) -> tuple[float, float, float]:
    """Krige a field. Return the RMSE by ``auto`` folds, by random ones, and over the map."""
    rng = np.random.default_rng(seed)
    xy = np.vstack([design(rng, kind), rng.random((700, 2))])
    field = exponential_root(xy, 0.2) @ rng.normal(size=len(xy)) + rng.normal(0, 0.2, len(xy))
    values = np.exp(0.6 * field) if skewed else field
    rows = Observations(xy * SIDE, Space(), columns(values[:, None]), columns(xy[:, :0]))
    samples, settings = rows.take(np.arange(300)), KrigingSettings(seed=seed)
    fit = fit_kriging(samples, settings)
    random = fit_kriging(samples, replace(settings, validation="random"))
    mapped = fit.model.means(Places(xy[300:, :0], rows.xy[300:]))[:, 0]
    true = np.sqrt(np.mean((mapped - values[300:]) ** 2))
    return fit.accuracy.mse**0.5, random.accuracy.mse**0.5, float(true)
