"""The one loop over folds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from ..data.observations import Observations
from ..runtime.task import SILENT, Task

Fitted = TypeVar("Fitted", covariant=True)
Result = TypeVar("Result")


class Estimator(Protocol[Fitted]):
    """Settings, from which ``fit`` learns a model with no rows but those that it is given."""

    def fit(self, observations: Observations, task: Task = SILENT) -> Fitted:
        """Return the model of these ``observations``."""


def cross_validate(
    estimator: Estimator[Fitted],
    observations: Observations,
    assess: Callable[[Fitted, np.ndarray], Result],
    task: Task = SILENT,
) -> list[Result]:
    """Fit without each of the observations' folds, and ``assess(model, mask of that fold)``.

    Return the results in the order of the folds' numbers.
    """
    labels, folds = np.unique(np.asarray(observations.folds), return_inverse=True)

    def hold_out(fold: int) -> Result:
        share = task.part(fold / len(labels), (fold + 1) / len(labels))
        # Folds that run side by side cannot each report their own progress.
        own = task.worker() if task.threads > 1 else share
        held = folds == fold
        return assess(estimator.fit(observations.take(~held), own), held)

    return task.map(hold_out, range(len(labels)))
