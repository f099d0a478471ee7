"""Monitors to learn from, and others on which any mixture can be tried."""

from __future__ import annotations

import numpy as np

from ...data.observations import Observations
from ...geostat.coordinates import Coordinates
from ...runtime.task import SILENT, Task
from .preparation import Preparation


class TrainTestSplit:
    """A ``preparation``, and some monitors that it has not seen.

    :ivar filled: Those monitors' standardised pollutants, less their period's level.
    :ivar observed: The same, with NaN where one was not measured.
    """

    def __init__(self, preparation: Preparation, unseen: Observations, task: Task = SILENT) -> None:
        self.preparation = preparation
        self.filled = preparation.standardisation.departures_of(unseen)
        self.observed = np.where(np.isnan(unseen.measurements.values), np.nan, self.filled)
        self._task = task
        kriging = preparation.kriging
        trend = kriging.design.matrix(unseen.covariates.select(kriging.design.features))
        self._places = Coordinates(unseen.xy, kriging.network.metric, trend).embedded()
        self._kriged_pollutants: dict[int, np.ndarray] = {}

    def krige_all(self, loadings: np.ndarray) -> np.ndarray:
        """Return the kriged scores of (pollutants, mixtures) ``loadings`` at the unseen monitors.

        Mixtures that are best at the same point of the likelihood grid share one solution.
        """
        covariances = self.preparation.kriging.search
        scores = []
        for loading, search in zip(loadings.T, covariances.searches(loadings)):
            point = search.best_point()
            if point not in self._kriged_pollutants:
                self._task.check()
                kriged = covariances.krige_pollutants(search.best(), self._places)
                self._kriged_pollutants[point] = kriged
            scores.append(self._kriged_pollutants[point] @ loading)
        return np.column_stack(scores)
