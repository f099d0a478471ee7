"""What a spatial model says about one variable at some places: their joint distribution."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.observations import Places
from ..runtime import sizes
from ..runtime.errors import InputError
from ..runtime.task import SILENT, Task
from .averages import Averager, Averages, equal_sets, sample_large_groups
from .draws import Draws
from .kernels.pairs import diagonal
from .marginals import Marginals
from .surfaces import Surfaces
from .transforms import Transform


@dataclass(frozen=True)
class Source:
    """A variable's error, on its normal scale, is that of some ``surfaces`` times their weights.

    ``weights`` has the position of each that counts.
    """

    surfaces: Surfaces
    weights: Mapping[int, float]


@dataclass(frozen=True)
class Posterior(Marginals):
    """New measurements at ``places``, which are jointly normal on the ``transform``'s scale.

    Results have NaN where a place lacks an input. Wherever a method takes ``noise``, it can be
    about the surface instead: what many measurements at a place would average.

    >>> (zinc,) = zinc_model.at(places)
    >>> maps = zinc.sample(Draws(100, seed=0), noise=False)
    """

    source: Source
    places: Places

    @classmethod
    def of(cls, marginals: Marginals, source: Source, places: Places) -> Posterior:
        """Return the posterior that has these ``marginals``."""
        return cls(
            marginals.transform,
            marginals.normal_mean,
            marginals.normal_variance,
            marginals.noise,
            source,
            places,
        )

    def take(self, rows: np.ndarray) -> Posterior:
        return Posterior.of(super().take(rows), self.source, self.places.take(rows))

    def covariance(self, *, noise: bool = True, task: Task = SILENT) -> np.ndarray:
        """Return the covariance of the errors between all places, on the normal scale.

        Its diagonal is ``normal_variance``, or without ``noise`` the surface's part of that.
        """
        if len(self.normal_mean) > sizes.JOINT_LIMIT:
            raise InputError(
                f"{len(self.normal_mean):,} places are past the limit of {sizes.JOINT_LIMIT:,} "
                "for one joint distribution; ask for fewer."
            )
        covariance = np.full((len(self.normal_mean), len(self.normal_mean)), np.nan)
        known = np.flatnonzero(~np.isnan(self.normal_mean))
        if len(known):
            sd = np.sqrt(self.variance_of(noise=noise)[known])
            (correlation,) = self.correlations(known[None], task, noise=noise, rough=False)
            covariance[np.ix_(known, known)] = correlation * np.outer(sd, sd)
        return covariance

    def sample(self, draws: Draws, *, noise: bool = True, task: Task = SILENT) -> np.ndarray:
        """Return equally likely sets of values, in own units: (draws, places)."""
        values = np.full((draws.count, len(self.normal_mean)), np.nan)
        known = np.flatnonzero(~np.isnan(self.normal_mean))
        own = self.take(known)
        normal = own.normal_mean + own.errors(draws, noise=noise, task=task).T
        values[:, known] = own.transform.inverse(normal) if noise else own.surface_at(normal)
        return values

    def errors(self, draws: Draws, *, noise: bool, task: Task = SILENT) -> np.ndarray:
        """Return (places, draws) of errors on the normal scale. No place may lack an input."""
        if not len(self.normal_mean):
            return np.empty((0, draws.count))
        errors = self.error_scores(draws, task)
        errors *= np.sqrt(self.variance_of(noise=False))[:, None]
        if noise:
            surfaces = self.source.surfaces
            first = draws.of(surfaces[next(iter(self.source.weights))], task)
            errors += (
                first.of_noise(surfaces.coordinates(self.places)) * np.sqrt(self.noise)[:, None]
            )
        return errors

    def error_scores(self, draws: Draws, task: Task) -> np.ndarray:
        """Return (places, draws) of the surface's errors, each in its own standard deviation."""
        surfaces = self.source.surfaces
        coordinates = surfaces.coordinates(self.places)
        errors = np.zeros((len(coordinates), draws.count))
        variance = np.zeros(len(coordinates))
        for position, weight in self.source.weights.items():
            own = draws.of(surfaces[position], task)
            own_errors, own_variance = own.of_surface(coordinates, task, dense=self.places.dense)
            errors += weight * own_errors
            variance += weight**2 * own_variance
        errors /= np.sqrt(variance)[:, None]
        return errors

    def average(
        self,
        groups: np.ndarray,
        weights: np.ndarray,
        count: int,
        *,
        noise: bool,
        task: Task = SILENT,
    ) -> Averages:
        """Return the distribution of the weighted mean in each of ``count`` groups of places.

        ``groups`` is in rising order, ``weights`` are above zero, and no place lacks an input.
        """
        totals = np.bincount(groups, weights, count)
        means = np.bincount(groups, weights * self.mean, count) / np.where(totals, totals, np.nan)
        rows, sample_weights = sample_large_groups(
            self.places.xy, groups, weights, sizes.JOINT_PLACES
        )
        sample = self.take(rows)
        shares = sample_weights / totals[groups[rows]]
        averager = Averager(sample, groups[rows], shares, noise=noise)

        def relate(sets: np.ndarray) -> None:
            averager.relate(sets, sample.correlations(sets, task.worker(), noise=noise, rough=True))

        task.map(relate, list(equal_sets(groups[rows])))
        return averager.averages(means)

    def resampled(
        self, seeds: Sequence[Sequence[int]], task: Task = SILENT
    ) -> Iterator[np.ndarray]:
        """Yield :attr:`mean` as it would be from monitors drawn again, once for each seed.

        No place may lack an input. A seed draws the same monitors for every variable of a model.
        """
        for shift in self.resampled_shifts(seeds, task):
            yield replace(self, normal_mean=self.normal_mean + shift).mean

    def resampled_shifts(self, seeds: Sequence[Sequence[int]], task: Task) -> np.ndarray:
        """Return (seeds, places): how far each of those draws moves the normal mean."""
        surfaces = self.source.surfaces
        repeats = [surfaces.draw_monitors(np.random.default_rng(seed)) for seed in seeds]
        each_once = np.ones(len(surfaces.network), dtype=np.intp)
        coordinates = surfaces.coordinates(self.places)
        shifts = np.zeros((len(seeds), len(self.normal_mean)))
        for position, weight in self.source.weights.items():
            drawn = surfaces[position].resampled_means(coordinates, [each_once, *repeats], task)
            shifts += weight * (drawn[1:] - drawn[0])
        return shifts

    def correlations(self, sets: np.ndarray, task: Task, *, noise: bool, rough: bool) -> np.ndarray:
        """For (sets, rows in each), return the correlations of the errors within each set."""
        surfaces = self.source.surfaces
        coordinates = surfaces.coordinates(self.places.take(sets.ravel()))
        parts = (
            (
                weight,
                surfaces[position].covariance(
                    coordinates, len(sets), task, noise=noise, rough=rough
                ),
            )
            for position, weight in self.source.weights.items()
        )
        first_weight, covariance = next(parts)
        for weight, other in parts:
            covariance += (weight / first_weight) ** 2 * other

        scale = 1 / np.sqrt(np.maximum(diagonal(covariance), 1e-300))
        covariance *= scale[:, :, None]
        covariance *= scale[:, None, :]
        np.clip(covariance, -1, 1, out=covariance)
        diagonal(covariance)[...] = 1
        return covariance


def posteriors(
    surfaces: Surfaces, transform: Transform, places: Places, task: Task = SILENT
) -> list[Posterior]:
    """Return the posterior of each of the ``surfaces``, which are on a ``transform``'s scale."""
    moments = surfaces.predict(places, task)
    found = []
    for position, surface in enumerate(surfaces):
        mean, variance, noise = (moment[:, position] for moment in moments)
        widening: np.ndarray | float = surface.widening
        if surface.lasting:
            network = surface.network
            factors = 1 + surface.lasting * network.beyond(
                np.nan_to_num(places.xy), network.same_place
            )
            variance = variance * factors
            widening = widening * factors
        mean = transform.recentred(mean, variance, widening)
        source = Source(surfaces, {position: 1.0})
        found.append(Posterior(transform, mean, variance, noise, source, places))
    return found
