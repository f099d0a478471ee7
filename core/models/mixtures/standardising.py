"""Put some monitors' pollutants on the scale on which mixtures are found."""

from __future__ import annotations

import numpy as np

from ...data.observations import Observations
from ...geostat.least_squares import group_means
from ...geostat.transforms import TRANSFORMS
from ...runtime.lazy import lazy
from .imputation import Imputation
from .pollutants import PollutantScale
from .settings import MixtureSettings


class Standardisation:
    """What the training ``monitors`` teach of transforming, filling in and scaling pollutants.

    Over time, each pollutant is also taken from its period's *level*, so that mixtures are about
    places and not about seasons.

    :ivar departures: (rows, pollutants): the monitors' own, standardised and without gaps.
    :ivar gaps: Marks those of them that were not measured, but filled in.
    """

    def __init__(self, monitors: Observations, settings: MixtureSettings) -> None:
        self._transform = TRANSFORMS[settings.transform]()
        transformed = self._transform.forward(monitors.measurements.values)
        self._levels = _period_levels(transformed, monitors)
        self._measured = transformed - self._levels[monitors.periods]
        self.gaps = np.isnan(self._measured)
        complete = self._completed(self._measured)
        scale = PollutantScale.learn(complete, self._transform, standardize=settings.standardize)
        self.scale = scale.bounded_by(monitors.measurements.values)
        self.departures = self.scale.standardise(complete)

    @lazy
    def _imputation(self) -> Imputation:
        return Imputation.learn(self._measured)

    @property
    def lost_variance(self) -> np.ndarray | float:
        """What filling in the gaps takes from each standardised pollutant's variance."""
        return self._imputation.lost_variance / self.scale.sd**2 if self.gaps.any() else 0.0

    def departures_of(self, monitors: Observations) -> np.ndarray:
        """Return other monitors' pollutants as :attr:`departures` has those of its own."""
        transformed = self._transform.forward(monitors.measurements.values)
        return self.scale.standardise(self._completed(transformed - self._levels[monitors.periods]))

    def levels_of(self, monitors: Observations) -> np.ndarray:
        """Return the standardised levels of each monitor's period. Without time, they are zero."""
        return self._closed(self._levels)[monitors.periods] / self.scale.sd

    def values_of(self, monitors: Observations) -> np.ndarray:
        """Return the departures with their levels, which is what a mixture's score is made of."""
        return self.departures_of(monitors) + self.levels_of(monitors)

    def _completed(self, transformed: np.ndarray) -> np.ndarray:
        if np.isnan(transformed).any():
            transformed = self._imputation.fill(transformed)
        return self._closed(transformed)

    def _closed(self, transformed: np.ndarray) -> np.ndarray:
        """Centre each row's logarithms, if they are those of the parts of a whole."""
        if not self._transform.compositional:
            return transformed
        return transformed - transformed.mean(axis=1, keepdims=True)


def _period_levels(values: np.ndarray, monitors: Observations) -> np.ndarray:
    """Return (periods, pollutants): how far each period's mean is from that of all rows."""
    if monitors.timeline is None:
        return np.zeros((1, values.shape[1]))
    means = group_means(values, monitors.periods, len(monitors.timeline))
    return means - means[monitors.periods].mean(axis=0)
