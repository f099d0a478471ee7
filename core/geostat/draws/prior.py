"""Surfaces as a process would make them, before any monitor is looked at."""

from __future__ import annotations

import numpy as np

from ...runtime.blas import product
from ...runtime.errors import InputError
from ..coordinates import Coordinates
from ..kernels import Autoregressive
from ..kernels.components import Pattern
from ..network import Network
from ..solvers.solver import KrigingSystem
from .series import Series
from .waves import Waves


class PriorDraws:
    """Some ``draws`` of a ``system``'s trend and surface.

    A coefficient that is estimated freely is zero in all, since kriging misses nothing of it. The
    effects of a site are there at the monitors only: anywhere else they are noise.
    """

    def __init__(self, system: KrigingSystem, draws: int, rng: np.random.Generator) -> None:
        network = system.network
        parts = system.process.components
        width = network.trend.shape[1]
        shrunk = np.where(np.isinf(system.trend_variances), 0, system.trend_variances)
        effects = shrunk + parts.persistent.effects(width)
        self._patterns = [_PatternDraws(parts.persistent, effects, None, network, draws, rng)]
        if network.timeline is not None:
            effects = parts.transient.effects(width)
            self._patterns.append(
                _PatternDraws(parts.transient, effects, parts.fading, network, draws, rng)
            )
        periods = network.coordinates.period_count
        self._levels = np.sqrt(parts.level) * rng.standard_normal((periods, draws))

    def at(self, places: Coordinates) -> np.ndarray:
        """Return (places, draws), for places as the system's solver takes them."""
        values = self._levels[places.periods]
        for pattern in self._patterns:
            pattern.add_to(values, places)
        return values


class _PatternDraws:
    """A pattern's fields, its sites' effects, and the trend's columns with these ``effects``.

    With a ``fading`` they change from period to period.
    """

    def __init__(
        self,
        pattern: Pattern,
        effects: np.ndarray,
        fading: Autoregressive | None,
        network: Network,
        draws: int,
        rng: np.random.Generator,
    ) -> None:
        if pattern.others:
            raise InputError(
                "The model's covariance has a term that cannot be simulated; fit it again with "
                "COVARIANCE=auto."
            )
        fields = [field for field in pattern.fields if field.variance]
        self._waves = Waves(fields, fading, network, draws, rng) if fields else None
        self._fading = fading
        self._columns = np.flatnonzero(effects)
        self._effect_sds = np.sqrt(effects[self._columns])
        self._coefficients = Series(fading, draws, rng)
        self._site_sd = np.sqrt(pattern.site_variance)
        self._of_sites = Series(fading, draws, rng)

    def add_to(self, values: np.ndarray, places: Coordinates) -> None:
        """Add the draws at some ``places`` to (places, draws) of ``values``."""
        if self._waves is not None:
            values += self._waves.at(places)
        if len(self._columns):
            self._add_trend(values, places)
        if self._site_sd:
            rows = np.flatnonzero(places.on_site)
            values[rows] += self._site_sd * self._of_sites.at(places.sites[rows], places.time[rows])

    def _add_trend(self, values: np.ndarray, places: Coordinates) -> None:
        columns = places.trend[:, self._columns] * self._effect_sds
        times = places.time if self._fading else np.zeros(len(places))
        for time in np.unique(times):
            rows = np.flatnonzero(times == time)
            coefficients = self._coefficients.at(self._columns, np.full(len(self._columns), time))
            values[rows] += product(columns[rows], coefficients)
