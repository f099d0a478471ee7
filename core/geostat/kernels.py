"""Covariance families and their parameters."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..runtime.record import Record

FAMILIES = ("exponential", "matern32", "matern52")

SMALLEST_NUGGET_SHARE = 1e-10
"""Keeps a matrix with no nugget invertible."""

_ROOT_TWO_NU = {"exponential": 1.0, "matern32": 3**0.5, "matern52": 5**0.5}


def correlation(family: str, distances: np.ndarray, range_: float) -> np.ndarray:
    """Return the correlation at these distances, as a new array."""
    scaled = distances * (-_ROOT_TWO_NU[family] / range_)
    # Beyond this the correlation is nil, and its products would be slow denormal numbers.
    np.maximum(scaled, -100.0, out=scaled)
    if family == "exponential":
        return np.exp(scaled, out=scaled)
    polynomial = 1 - scaled if family == "matern32" else 1 + scaled * (scaled / 3 - 1)
    polynomial *= np.exp(scaled, out=scaled)
    return polynomial


def with_nugget(correlations: np.ndarray, share: float) -> np.ndarray:
    """Mix in the nugget's share of the variance, in place. The last two axes are square."""
    share = max(share, SMALLEST_NUGGET_SHARE)
    correlations *= 1 - share
    np.einsum("...ii->...i", correlations)[...] = 1.0
    return correlations


@dataclass(frozen=True)
class Covariance:
    """nugget·1(i = j) + sill·ρ(d / range). ``sill`` is the partial sill; 0 means no structure."""

    family: str
    nugget: float
    sill: float
    range: float

    @property
    def total(self) -> float:
        return self.nugget + self.sill

    @property
    def share(self) -> float:
        """The nugget's share of the total variance."""
        return max(self.nugget / self.total, SMALLEST_NUGGET_SHARE)

    def among(self, distances: np.ndarray) -> np.ndarray:
        """Return the correlation matrix of a set of measurements."""
        return with_nugget(correlation(self.family, distances, self.range), self.share)

    def between(self, distances: np.ndarray) -> np.ndarray:
        """Return the correlation of different measurements, which never share a nugget."""
        correlations = correlation(self.family, distances, self.range)
        correlations *= 1 - self.share
        return correlations

    def semivariance(self, distances: np.ndarray) -> np.ndarray:
        return self.total * (1 - self.between(distances))

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: Record) -> Covariance:
        nugget, sill = record.number("nugget", 0), record.number("sill", 0)
        if nugget + sill == 0:
            raise record.wrong("sill", "above zero where the nugget is zero")
        return cls(record.choice("family", FAMILIES), nugget, sill, record.positive("range"))
