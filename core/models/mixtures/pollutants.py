"""Put pollutants on the scale that the components are found on, and take them back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...geostat.transforms import TRANSFORMS, Transform
from ...runtime.record import Record


@dataclass(frozen=True)
class PollutantScale:
    """Standardised = (transformed - mean) / sd."""

    transform: Transform
    mean: np.ndarray
    sd: np.ndarray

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

    def restore(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Carry a standardised prediction back to the transformed scale."""
        return self.mean + self.sd * mean, self.sd**2 * variance

    def own_units(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and SD of a standardised prediction in own units; shares for ``clr``."""
        return self.transform.moments(*self.restore(mean, variance))

    def to_record(self) -> dict[str, Any]:
        return {"transform": self.transform.name, "mean": self.mean, "sd": self.sd}

    @classmethod
    def from_record(cls, record: Record, pollutants: int) -> PollutantScale:
        sd = record.array("sd", pollutants)
        if (sd <= 0).any():
            raise record.wrong("sd", "above zero")
        transform = TRANSFORMS[record.choice("transform", TRANSFORMS)]()
        return cls(transform, record.array("mean", pollutants), sd)
