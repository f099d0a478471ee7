"""Standard errors from drawing both the monitors' locations and the subjects again."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geostat.resampling import draw_monitors, resampled_means
from ..geostat.transforms import to_own_units
from ..models.kriging.model import KrigingModel
from ..models.mixtures.model import MixtureModel
from ..runtime.task import Task, slices
from .regression import Regression, regress

_CELLS_PER_BATCH = 5_000_000
_MOST_PER_BATCH = 50


@dataclass(frozen=True)
class Exposure:
    """A model at the subjects. ``variances`` is (surfaces, subjects), on the modelled scale."""

    model: KrigingModel | MixtureModel
    trend: np.ndarray
    xy: np.ndarray
    variances: np.ndarray

    def of(self, means: np.ndarray) -> np.ndarray:
        """Turn kriged means into the regression's columns: scores, or a variable in own units."""
        if isinstance(self.model, KrigingModel):
            return to_own_units(self.model.transform, means, self.variances).mean.T
        return means.T


def bootstrap_errors(
    exposure: Exposure,
    design: np.ndarray,
    kept: np.ndarray,
    outcome: np.ndarray,
    fit: Regression,
    *,
    replicates: int,
    seed: int,
    task: Task,
) -> np.ndarray:
    """Return the SD of each ``kept`` column's coefficient; NaN unless nine draws in ten gave one.

    The exposures follow the intercept in ``design``.
    """
    surfaces, subjects = exposure.model.surfaces, len(outcome)
    start = fit.coefficients if fit.settled.all() else None

    def replicate(batch: slice) -> list[np.ndarray]:
        rngs = [np.random.default_rng([seed, number]) for number in range(batch.start, batch.stop)]
        draws = [draw_monitors(surfaces.engine.network.sites, rng) for rng in rngs]
        means = resampled_means(surfaces, draws, exposure.xy, exposure.trend, task.worker())
        results, again = [], design.copy()
        for rng, mean in zip(rngs, means):
            task.check()
            again[:, 1 : 1 + len(mean)] = exposure.of(mean)
            times = np.bincount(rng.integers(subjects, size=subjects), minlength=subjects)
            rows = np.flatnonzero(times)
            columns = again[rows][:, kept]
            result = regress(
                columns, outcome[rows], logistic=fit.logistic, weights=times[rows], start=start
            )
            results.append(
                np.where(result.settled & columns.any(axis=0), result.coefficients, np.nan)
            )
        return results

    batches = slices(replicates, min(_CELLS_PER_BATCH // exposure.variances.size, _MOST_PER_BATCH))
    drawn = np.reshape(
        [row for rows in task.map(replicate, batches) for row in rows], (-1, len(kept))
    )
    known = [column[np.isfinite(column)] for column in drawn.T]
    return np.array([c.std(ddof=1) if len(c) > 0.9 * replicates else np.nan for c in known])
