"""Krige again from resampled monitors, with the kernel held fixed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.observations import Places
from ..runtime.task import Task
from .solvers.exact import ExactKriging
from .surfaces import Surfaces
from .temporal.surfaces import TimeSurfaces
from .trends import independent_columns


def draw_monitors(sites: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw locations with replacement, and return the rows at them."""
    count = int(sites.max()) + 1
    return np.repeat(
        np.arange(len(sites)), np.bincount(rng.integers(count, size=count), minlength=count)[sites]
    )


def resampled_means(
    surfaces: Surfaces, draws: list[np.ndarray], places: Places, task: Task
) -> np.ndarray:
    """Return (draws, surfaces, places) on the modelled scale."""
    if isinstance(surfaces, TimeSurfaces):
        return np.array([surfaces.means_from(rows, places, task) for rows in draws])
    system, network = surfaces.system, surfaces.system.stretched
    xy, trend = places.xy, surfaces.trend(places.values, places.xy)
    means = np.zeros((len(draws), len(surfaces.solvers), len(xy)))
    for k, (whole, kernel) in enumerate(zip(surfaces.solvers, surfaces.kernels)):
        # Residuals are kriged, so that a category which a draw lacks keeps its first estimate.
        # A ridge needs no such help, and must shrink towards zero.
        first = whole.coefficients * (not system.shrinkage)
        residuals = surfaces.values[:, k] - system.trend @ first
        weights, slopes = (
            np.zeros((len(network), len(draws))),
            np.zeros((trend.shape[1], len(draws))),
        )
        for d, rows in enumerate(draws):
            task.check()
            kept = slice(None) if system.shrinkage else independent_columns(system.trend[rows])
            drawn = replace(system, network=network.take(rows), anisotropy=None)
            solver = replace(drawn, trend=system.trend[rows][:, kept]).solver(
                residuals[rows], kernel, 0
            )
            if isinstance(solver, ExactKriging) and isinstance(whole, ExactKriging):
                weights[:, d], slopes[kept, d] = (
                    np.bincount(rows, solver.weights, len(network)),
                    solver.coefficients,
                )
            else:
                means[d, k] = solver.predict(xy, trend[:, kept], task)[0]
        if isinstance(whole, ExactKriging):
            # All draws then share one pass over the correlations, which is most of the work.
            means[:, k] += (whole.spread(xy, weights, task) + trend @ slopes).T
        means[:, k] += trend @ first
    return means
