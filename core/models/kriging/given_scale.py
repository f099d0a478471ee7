"""Find the scale on which a NUGGET and SILL were meant, if TRANSFORM does not say."""

from __future__ import annotations

import numpy as np

from ...geostat.automatic.scale import choose_transform
from ...geostat.estimation import FixedParameters
from ...geostat.kernels import Kernel
from ...geostat.system import KrigingSystem
from ...geostat.transforms import Transform
from ...runtime.task import Task

# In log-likelihood per row. It is what a variance loses by being about 1.5 times too small.
_CLEARLY_BETTER = 0.05
# The automatic model's variances suit a plain one only roughly, so the scale that they fit best
# need not be theirs. This is what a variance loses by being four to five times too small.
_ROUGHLY = 1.0


def transform_of_given(
    measured: np.ndarray,
    system: KrigingSystem,
    family: type[Kernel],
    given: FixedParameters,
    task: Task,
) -> Transform:
    """Keep the values' own scale, unless the given variances clearly belong to another.

    A report of zinc gives a sill of 0.6 for its logarithm. Taken for zinc itself, whose variance
    is 130,000, that would make every standard error hundreds of times too small.
    """

    def densities(columns: np.ndarray, slopes: np.ndarray) -> list[float]:
        as_given = system.grid(columns, family, given, task)
        estimated = system.grid(columns, family, task=task)
        each = np.eye(columns.shape[1])
        fits = np.array([as_given.score(one)[0].max() for one in each]) / as_given.terms
        best = np.array([estimated.score(one)[0].max() for one in each]) / estimated.terms
        misfits = best - fits
        possible = misfits < misfits[0] - _CLEARLY_BETTER
        possible &= misfits < misfits.min() + _ROUGHLY
        possible[0] = not possible.any()  # The first column is the values themselves.
        return np.where(possible, best + slopes.mean(axis=0), -np.inf).tolist()

    return choose_transform(measured, densities)
