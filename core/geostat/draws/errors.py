"""Draws of what kriging misses of a surface, and of the noise of new measurements."""

from __future__ import annotations

import threading
import zlib
from dataclasses import replace

import numpy as np

from ...runtime import sizes
from ...runtime.errors import InputError
from ...runtime.task import Task, slices
from ..coordinates import Coordinates
from ..noise import LEAST_SHARE
from ..surface import Surface
from .prior import PriorDraws
from .series import Series, location_numbers

_SHARING_WAVES = 100
"""Draws. The next so many get new waves, so that what one set of waves lacks averages out."""

_ROWS_AT_ONCE = 4096


class Draws:
    """So many possible worlds. Pass the same one to every call, and they join into whole maps.

    >>> draws = Draws(100, seed=0)
    >>> north_maps = north.sample(draws)
    >>> south_maps = south.sample(draws)
    """

    def __init__(self, count: int, seed: int) -> None:
        self.count = count
        self._seed = seed
        self._made: dict[Surface, ErrorDraws] = {}
        self._lock = threading.Lock()

    def of(self, surface: Surface, task: Task) -> ErrorDraws:
        """Return the errors of one surface. Those of another are independent of them."""
        with self._lock:
            if surface not in self._made:
                seeds = [self._seed, _fingerprint(surface.values)]
                self._made[surface] = ErrorDraws(surface, self.count, seeds, task)
            return self._made[surface]


class ErrorDraws:
    """Draws ``count`` errors of a ``surface``, with the covariance that its own method gives."""

    def __init__(self, surface: Surface, count: int, seeds: list[int], task: Task) -> None:
        system = surface.system
        monitors = system.network.coordinates
        if len(monitors) * count > sizes.DRAWN_CELLS:
            raise InputError(
                f"The model has {len(monitors):,} rows, so at most "
                f"{sizes.DRAWN_CELLS // len(monitors):,} draws fit in memory, not {count:,}; ask "
                "for fewer DRAWS, or fit the model to fewer rows."
            )
        self._surface = surface
        self._count = count
        self._seeds = seeds
        rng = np.random.default_rng(seeds)
        self._priors = [
            (draws, PriorDraws(system, draws.stop - draws.start, rng))
            for draws in slices(count, _SHARING_WAVES)
        ]
        self._lasting = Series(None, count, rng)
        self._persistent_noise = Series(None, count, rng)
        self._transient_noise = Series(surface.process.components.fading, count, rng)
        measured = rng.standard_normal((len(monitors), count))
        measured *= np.sqrt(system.noise)[:, None]
        self._add_prior(measured, monitors, task)
        self._solver = surface.solving.solve(replace(system, values=measured), task)

    def _add_prior(self, values: np.ndarray, places: Coordinates, task: Task) -> None:
        for rows in slices(len(places), _ROWS_AT_ONCE):
            own = places.take(rows).embedded()
            for draws, prior in self._priors:
                task.check()
                values[rows, draws] += prior.at(own)

    def of_surface(
        self, places: Coordinates, task: Task, *, dense: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (places, draws) of the surface's errors, and their variance at each place."""
        surface = self._surface
        places = surface.for_solver(places)
        errors, variance = self._solver.predict(places, task, dense=dense)
        np.negative(errors, out=errors)
        self._add_prior(errors, places, task)
        if surface.lasting:
            lasting = surface.lasting_variance(variance, places)
            by_place = self._lasting.at(location_numbers(places.xy), places.time)
            errors += np.sqrt(lasting)[:, None] * by_place
            variance += lasting
        variance -= surface.process.components.site_variance * ~places.on_site
        return errors, np.maximum(variance, LEAST_SHARE * surface.process.total_variance)

    def of_noise(self, places: Coordinates) -> np.ndarray:
        """Return (places, draws) of the noise of new measurements, in standard deviations."""
        surface = self._surface
        parts = surface.process.components
        # Seeded by the places, it does not matter which thread asks first.
        rng = np.random.default_rng(
            [*self._seeds, _fingerprint(places.xy), _fingerprint(places.time)]
        )
        noise = rng.standard_normal((len(places), self._count), np.float32)
        if not parts.site_variance:
            return noise
        # Away from the monitors, a site's effects are noise that lasts from period to period.
        rows = np.flatnonzero(~surface.for_solver(places).on_site)
        new = places.take(rows)
        total = np.sqrt(surface.nugget) * noise[rows]
        owners = location_numbers(new.xy)
        total += np.sqrt(parts.persistent.site_variance) * self._persistent_noise.at(
            owners, new.time
        )
        total += np.sqrt(parts.transient.site_variance) * self._transient_noise.at(owners, new.time)
        noise[rows] = total / np.sqrt(surface.nugget + parts.site_variance)
        return noise


def _fingerprint(values: np.ndarray) -> int:
    return zlib.crc32(values.tobytes())
