"""What the exposures' error adds to a standard error, from drawing the monitors again."""

from __future__ import annotations

import numpy as np

from ..geostat.posterior import Posterior
from ..runtime.task import Task, slices
from .regression import Regression, regress

_CELLS_PER_BATCH = 5_000_000
_MOST_PER_BATCH = 50


def monitor_errors(
    exposure: Posterior,
    design: np.ndarray,
    kept: np.ndarray,
    fit: Regression,
    replicates: int,
    seed: int,
    task: Task,
) -> np.ndarray:
    """Return the SD of each ``kept`` column's coefficient; NaN unless nine draws in ten gave one.

    The exposures follow the intercept in ``design``. Each draw is fitted to the expected outcomes,
    because the subjects' own noise is counted elsewhere.
    """
    subjects, count = exposure.normal_mean.shape
    start = fit.coefficients if fit.settled.all() else None

    def replicate(batch: slice) -> list[np.ndarray]:
        rngs = [np.random.default_rng([seed, number]) for number in range(batch.start, batch.stop)]
        results, again = [], design.copy()
        for mean in exposure.resampled(rngs, task.worker()):
            task.check()
            again[:, 1 : 1 + count] = mean
            result = regress(again[:, kept], fit.fitted, logistic=fit.logistic, start=start)
            results.append(np.where(result.settled, result.coefficients, np.nan))
        return results

    batches = slices(replicates, min(_CELLS_PER_BATCH // (subjects * count), _MOST_PER_BATCH))
    drawn = np.reshape(
        [row for rows in task.map(replicate, batches) for row in rows], (-1, len(kept))
    )
    known = [column[np.isfinite(column)] for column in drawn.T]
    return np.array([c.std(ddof=1) if len(c) > 0.9 * replicates else np.nan for c in known])
