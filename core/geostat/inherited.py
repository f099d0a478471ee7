"""A posterior whose trend rests on other variables that were kriged themselves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..runtime.task import Task
from .draws import Draws
from .kernels.pairs import diagonal
from .posterior import Posterior


class Inherited(NamedTuple):
    """At each place, an error of one standard deviation in a ``secondary`` moves it ``by`` this."""

    secondary: Posterior
    by: np.ndarray

    def take(self, rows: np.ndarray) -> Inherited:
        """Keep some places."""
        return Inherited(self.secondary.take(rows), self.by[rows])

    def sd(self, *, noise: bool) -> np.ndarray:
        """Return ``by``, or without ``noise`` the part that is the secondary's surface."""
        variance = np.maximum(self.secondary.normal_variance, 1e-300)
        return self.by * np.sqrt(np.nan_to_num(self.secondary.variance_of(noise=noise) / variance))


@dataclass(frozen=True)
class InheritingPosterior(Posterior):
    """Its errors are those that it has with all covariates known, and some ``inherited`` ones."""

    own_variance: np.ndarray
    own_noise: np.ndarray
    inherited: tuple[Inherited, ...]

    @classmethod
    def adding(
        cls,
        own: Posterior,
        shift: np.ndarray,
        inherited: Sequence[Inherited],
        correlation: np.ndarray,
    ) -> InheritingPosterior:
        """Add errors that have this ``correlation`` with each other to an ``own`` posterior."""

        def variance(*, noise: bool) -> np.ndarray:
            sds = np.column_stack([part.sd(noise=noise) for part in inherited])
            return np.einsum("ij,ij->i", sds @ correlation, sds)

        added = variance(noise=True)
        return cls(
            transform=own.transform,
            normal_mean=own.normal_mean + shift,
            normal_variance=own.normal_variance + added,
            noise=own.noise + np.maximum(added - variance(noise=False), 0),
            source=own.source,
            places=own.places,
            own_variance=own.normal_variance,
            own_noise=own.noise,
            inherited=tuple(inherited),
        )

    def take(self, rows: np.ndarray) -> InheritingPosterior:
        return InheritingPosterior(
            transform=self.transform,
            normal_mean=self.normal_mean[rows],
            normal_variance=self.normal_variance[rows],
            noise=self.noise[rows],
            source=self.source,
            places=self.places.take(rows),
            own_variance=self.own_variance[rows],
            own_noise=self.own_noise[rows],
            inherited=tuple(part.take(rows) for part in self.inherited),
        )

    def resampled_shifts(self, seeds: Sequence[Sequence[int]], task: Task) -> np.ndarray:
        shifts = super().resampled_shifts(seeds, task)
        for secondary, by in self.inherited:
            rows = np.flatnonzero(by)
            if len(rows):
                slopes = by[rows] / np.sqrt(secondary.normal_variance[rows])
                shifts[:, rows] += slopes * secondary.take(rows).resampled_shifts(seeds, task)
        return shifts

    def _independent_sds(self, *, noise: bool) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the sizes of its own errors and of each inherited one, as if independent."""
        own_variance = np.maximum(self.own_variance - self.own_noise * (not noise), 0)
        sds = [part.sd(noise=noise) for part in self.inherited]
        # Errors that go together at one place are larger in sum. They share that alike.
        together = np.maximum(self.variance_of(noise=noise) - own_variance, 0)
        scale = np.sqrt(together / np.maximum(sum(sd**2 for sd in sds), 1e-300))
        return np.sqrt(own_variance), [sd * scale for sd in sds]

    def error_scores(self, draws: Draws, task: Task) -> np.ndarray:
        own_sd, sds = self._independent_sds(noise=False)
        errors = super().error_scores(draws, task) * own_sd[:, None]
        for part, sd in zip(self.inherited, sds):
            if sd.any():
                errors += part.secondary.error_scores(draws, task) * sd[:, None]
        return errors / np.sqrt(np.maximum(self.variance_of(noise=False), 1e-300))[:, None]

    def correlations(self, sets: np.ndarray, task: Task, *, noise: bool, rough: bool) -> np.ndarray:
        own_sd, sds = self.take(sets.ravel())._independent_sds(noise=noise)
        covariance = super().correlations(sets, task, noise=noise, rough=rough)
        covariance *= _outer(own_sd.reshape(sets.shape))
        for part, sd in zip(self.inherited, sds):
            if sd.any():
                own = part.secondary.correlations(sets, task, noise=noise, rough=rough)
                covariance += own * _outer(sd.reshape(sets.shape))
        covariance *= _outer(1 / np.sqrt(np.maximum(diagonal(covariance), 1e-300)))
        diagonal(covariance)[...] = 1
        return covariance


def _outer(sds: np.ndarray) -> np.ndarray:
    return sds[:, :, None] * sds[:, None, :]
