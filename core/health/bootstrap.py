"""Standard errors from drawing both the monitors' locations and the subjects again."""

from __future__ import annotations

import numpy as np

from ..geostat.posterior import Posterior
from ..runtime.task import Task, slices
from .regression import Regression, regress

_CELLS_PER_BATCH = 5_000_000
_MOST_PER_BATCH = 50


def bootstrap_errors(
    exposure: Posterior,
    design: np.ndarray,
    kept: np.ndarray,
    outcome: np.ndarray,
    fit: Regression,
    replicates: int,
    seed: int,
    task: Task,
) -> np.ndarray:
    """Return the SD of each ``kept`` column's coefficient; NaN unless nine draws in ten gave one.

    The exposures follow the intercept in ``design``.
    """
    subjects, count = exposure.normal_mean.shape
    start = fit.coefficients if fit.settled.all() else None

    def replicate(batch: slice) -> list[np.ndarray]:
        rngs = [np.random.default_rng([seed, number]) for number in range(batch.start, batch.stop)]
        results, again = [], design.copy()
        for rng, mean in zip(rngs, exposure.resampled(rngs, task.worker())):
            task.check()
            again[:, 1 : 1 + count] = mean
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

    batches = slices(replicates, min(_CELLS_PER_BATCH // (subjects * count), _MOST_PER_BATCH))
    drawn = np.reshape(
        [row for rows in task.map(replicate, batches) for row in rows], (-1, len(kept))
    )
    known = [column[np.isfinite(column)] for column in drawn.T]
    return np.array([c.std(ddof=1) if len(c) > 0.9 * replicates else np.nan for c in known])
