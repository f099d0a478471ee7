"""Transforms of measurements, and the way back to their own units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..data.table import Table
from ..runtime.errors import InputError, counted

Z_95 = 1.959963984540054
"""Half the width of a normal 95% interval, in standard errors."""


class InOwnUnits(NamedTuple):
    """The mean (not the median), standard deviation and 95% interval of a new measurement."""

    mean: np.ndarray
    sd: np.ndarray
    low: np.ndarray
    high: np.ndarray


def check_domain(transform: str, measurements: Table) -> None:
    """Refuse values that have no logarithm."""
    if transform not in ("log", "clr"):
        return
    for name, column in zip(measurements.names, measurements.values.T):
        bad = np.flatnonzero(column <= 0)
        if len(bad):
            raise InputError(
                f"field '{name}' holds {column[bad[0]]:g} in row {bad[0] + 1} (zero or less in "
                f"{counted(len(bad), 'row')}), which TRANSFORM={transform} cannot take; use "
                "TRANSFORM=sqrt, or list the value in MISSING_CODES if it means no measurement."
            )


def forward(transform: str, values: np.ndarray) -> np.ndarray:
    """Transform cell by cell. ``clr`` takes logarithms here; centring needs complete rows."""
    if transform == "sqrt":
        return np.sign(values) * np.sqrt(np.abs(values))
    return values if transform == "none" else np.log(values)


def to_own_units(transform: str, mean: np.ndarray, variance: np.ndarray) -> InOwnUnits:
    """Carry a normal prediction back through ``none``, ``sqrt`` or ``log``."""
    sd = np.sqrt(variance)
    low, high = mean - Z_95 * sd, mean + Z_95 * sd
    if transform == "none":
        return InOwnUnits(mean, sd, low, high)
    if transform == "log":
        with np.errstate(over="ignore"):
            own = np.exp(mean + variance / 2)
            return InOwnUnits(own, own * np.sqrt(np.expm1(variance)), np.exp(low), np.exp(high))
    ratio = np.clip(mean / np.maximum(sd, 1e-150), -40, 40)
    density = np.exp(-(ratio**2) / 2) / np.sqrt(2 * np.pi)
    square = mean**2 + variance
    own = square * (2 * ndtr(ratio) - 1) + 2 * mean * sd * density
    # E[x⁴] - own², arranged so that a small variance is not lost to rounding.
    spread = 4 * mean**2 * variance + 2 * variance**2 + (square - own) * (square + own)
    return InOwnUnits(own, np.sqrt(np.maximum(spread, 0)), low * np.abs(low), high * np.abs(high))


def to_shares(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Carry centred log-ratios (rows, parts) back to shares that sum to 1, with their SDs.

    The parts' lognormal means are closed to 1. The SD is by the delta method, with the parts'
    errors taken as independent.
    """
    exponent = mean + variance / 2
    parts = np.exp(exponent - exponent.max(axis=1, keepdims=True))
    shares = parts / parts.sum(axis=1, keepdims=True)
    weighted = (shares**2 * variance).sum(axis=1, keepdims=True)
    return shares, shares * np.sqrt(np.maximum((1 - 2 * shares) * variance + weighted, 0))
