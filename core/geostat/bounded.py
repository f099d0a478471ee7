"""Transforms whose way back cannot give an impossible or an absurd value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..runtime.record import Record
from .transforms import TRANSFORMS, Transform

BOUNDABLE = ("none", "sqrt", "log")
_OUT_OF_REACH = 5.5  # Standard deviations.
_SHIFT = 0.1


@dataclass(frozen=True)
class Bounded(Transform):
    """The ``base`` transform of a value plus ``shift``. Nothing comes back below ``floor``.

    Above the value ``top``, a logarithm goes on as a straight line, so that a wide error cannot
    blow up the mean.
    """

    base: Transform
    shift: float
    floor: float
    top: float

    @classmethod
    def around(cls, base: Transform, values: np.ndarray, *, shifted: bool = False) -> Bounded:
        """Bound what was never negative at zero. With ``shifted``, make room for zeros and less."""
        low, shift = float(np.nanmin(values)), 0.0
        if shifted and low <= 0 and base.name != "none":
            shift = _SHIFT * float(np.median(values[values > low] - low)) - low
        return cls(base, shift, 0.0 if low >= 0 else -shift, float(np.nanmax(values)))

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.base.name

    @property
    def _ends(self) -> tuple[float, float]:
        """The floor and the top on the normal scale."""
        with np.errstate(divide="ignore"):
            low, high = self.base.forward(np.array([self.floor, self.top]) + self.shift)
        return low, high if self.base.positive else np.inf

    def forward(self, values: np.ndarray) -> np.ndarray:
        if not self.base.positive:
            return self.base.forward(values + self.shift)
        beyond = np.maximum(values - self.top, 0) / (self.top + self.shift)
        return self.base.forward(np.minimum(values, self.top) + self.shift) + beyond

    def inverse(self, values: np.ndarray) -> np.ndarray:
        high = self._ends[1]
        own = self.base.inverse(np.minimum(values, high))
        if self.base.positive:
            own = own * (1 + np.maximum(values - high, 0))
        return np.maximum(own - self.shift, self.floor)

    def level(self, threshold: float) -> float:
        if threshold < self.floor or (self.base.positive and threshold <= -self.shift):
            return -np.inf
        return float(self.forward(np.array(threshold)))

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        return self.base.log_slopes(values + self.shift)

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In closed form, from the partial moments of a normal value."""
        (low, high), sd = self._ends, np.sqrt(variance)
        near = (mean - _OUT_OF_REACH * sd < low) | (mean + 2 * variance + _OUT_OF_REACH * sd > high)
        own, spread = np.empty((2, *mean.shape))
        own[~near], spread[~near] = self.base.moments(mean[~near], variance[~near])
        mean, sd = mean[near], np.maximum(sd[near], 1e-150)
        if self.base.positive:
            first, second = _logarithm(mean, sd, low, high)
        else:
            first, second = _power(mean, sd, low, squared=self.name == "sqrt")
        own[near], spread[near] = first, np.sqrt(np.maximum(second - first**2, 0))
        own[near] += 0 if self.base.positive else self.floor + self.shift
        return np.maximum(own - self.shift, self.floor), spread

    def to_record(self) -> dict[str, Any]:
        return {"shift": self.shift, "floor": self.floor, "top": self.top}

    @classmethod
    def from_record(cls, record: Record, name: str) -> Bounded:
        shift = record.number("shift", 0)
        floor = record.number("floor", -shift)
        if name not in BOUNDABLE or record.number("top") <= floor:
            raise record.wrong("top", "above the floor, under none, sqrt or log")
        return cls(TRANSFORMS[name](), shift, floor, record.number("top"))


def _partial_moments(mean: np.ndarray, sd: np.ndarray, count: int) -> list[np.ndarray]:
    """Return E[Uᵏ; U > 0] of a normal U, for k from 0 to ``count``."""
    ratio = np.clip(mean / sd, -38, 38)
    found = [ndtr(ratio)]
    found.append(mean * found[0] + sd * np.exp(-(ratio**2) / 2) / np.sqrt(2 * np.pi))
    for k in range(2, count + 1):
        found.append(mean * found[-1] + (k - 1) * sd**2 * found[-2])
    return found


def _power(
    mean: np.ndarray, sd: np.ndarray, low: float, *, squared: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first two moments of what lies above the floor."""
    m = _partial_moments(mean - low, sd, 4 if squared else 2)
    if not squared:
        return m[1], m[2]
    return m[2] + 2 * low * m[1], m[4] + 4 * low * (m[3] + low * m[2])


def _logarithm(
    mean: np.ndarray, sd: np.ndarray, low: float, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first two moments of the shifted value."""

    def below(end: float, k: int) -> np.ndarray:
        shifted = k * sd**2
        return np.exp(np.minimum(k * (mean + shifted / 2), 700)) * ndtr((end - mean - shifted) / sd)

    m, top = _partial_moments(mean - high, sd, 2), np.exp(high)
    first = below(high, 1) + top * (m[0] + m[1])
    second = below(high, 2) + top**2 * (m[0] + 2 * m[1] + m[2])
    if np.isfinite(low):
        floored = ndtr((low - mean) / sd)
        first += np.exp(low) * floored - below(low, 1)
        second += np.exp(2 * low) * floored - below(low, 2)
    return first, second
