"""Put pollutants on the scale that the components are found on, and take them back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ...geostat.bounded import BOUNDABLE, Bounded
from ...geostat.marginals import Marginals
from ...geostat.transforms import TRANSFORMS, Transform
from ...runtime.record import Record


@dataclass(frozen=True)
class PollutantScale:
    """Standardised = (transformed - mean) / sd. What was never negative has ``bounds``."""

    transform: Transform
    mean: np.ndarray
    sd: np.ndarray
    bounds: tuple[Bounded | None, ...] = ()

    @classmethod
    def learn(
        cls, transformed: np.ndarray, transform: Transform, *, standardize: bool
    ) -> PollutantScale:
        sd = transformed.std(axis=0, ddof=1)
        varies = sd > 1e-12 * np.abs(transformed).max(axis=0)
        if not standardize:
            return cls(transform, transformed.mean(axis=0), np.ones(len(sd)))
        # A pollutant can be constant within one fold. Its column is then zero on any scale.
        return cls(transform, transformed.mean(axis=0), np.where(varies, sd, 1.0))

    def standardise(self, transformed: np.ndarray) -> np.ndarray:
        return (transformed - self.mean) / self.sd

    def bounded(self, measured: np.ndarray) -> PollutantScale:
        """Keep at or above zero each column of ``measured`` that never was below it."""
        if self.transform.name not in BOUNDABLE:
            return self
        sound = (np.nan_to_num(measured).min(axis=0) >= 0) & np.nan_to_num(measured).any(axis=0)
        bounds = (
            Bounded.around(self.transform, c) if s else None for c, s in zip(measured.T, sound)
        )
        return replace(self, bounds=tuple(bounds))

    def marginals(self, moments: Sequence[np.ndarray], columns: Sequence[int]) -> list[Marginals]:
        """Take standardised means, variances and nuggets of these pollutants to their own units.

        Shares depend on each other, so ``clr`` needs all the columns.
        """
        centre, sd = self.mean[list(columns)], self.sd[list(columns)]
        mean, variance, noise = centre + sd * moments[0], sd**2 * moments[1], sd**2 * moments[2]
        if self.transform.compositional:
            return _shares(self.transform, mean, variance, noise)
        transforms = ((self.bounds[j] if self.bounds else None) or self.transform for j in columns)
        return [Marginals(*parts) for parts in zip(transforms, mean.T, variance.T, noise.T)]

    def to_record(self) -> dict[str, Any]:
        bounds = [{"pollutant": j, **b.to_record()} for j, b in enumerate(self.bounds) if b]
        return {
            "transform": self.transform.name,
            "mean": self.mean,
            "sd": self.sd,
            "bounds": bounds,
        }

    @classmethod
    def from_record(cls, record: Record, pollutants: int) -> PollutantScale:
        sd = record.array("sd", pollutants)
        if (sd <= 0).any():
            raise record.wrong("sd", "above zero")
        transform = TRANSFORMS[record.choice("transform", TRANSFORMS)]()
        bounds = {
            entry.integer("pollutant", 0, pollutants - 1): Bounded.from_record(
                entry, transform.name
            )
            for entry in (record.records("bounds") if record.has("bounds") else ())
        }
        mean = record.array("mean", pollutants)
        return cls(transform, mean, sd, tuple(map(bounds.get, range(pollutants))))


class _Share(Transform):
    """A share's distribution is taken as normal in its log-odds, about the share itself."""

    name = "share"

    def forward(self, values: np.ndarray) -> np.ndarray:
        return logit(np.clip(values, 0, 1))

    def inverse(self, values: np.ndarray) -> np.ndarray:
        return expit(values)

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return expit(mean), expit(mean) * expit(-mean) * np.sqrt(variance)


def _shares(
    transform: Transform, mean: np.ndarray, variance: np.ndarray, noise: np.ndarray
) -> list[Marginals]:
    shares, sd = transform.moments(mean, variance)
    spread = (sd / np.maximum(shares * (1 - shares), 1e-300)) ** 2
    columns = logit(shares).T, spread.T, (spread * noise / np.maximum(variance, 1e-300)).T
    return [Marginals(_Share(), *parts) for parts in zip(*columns)]
