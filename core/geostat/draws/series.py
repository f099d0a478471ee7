"""Standard normal values that belong to a site, or to anything else that has a number.

They are worked out from that number and a seed, so separate calls agree on them.
"""

from __future__ import annotations

import numpy as np

from ...runtime.hashing import scramble
from ..kernels import Autoregressive

_BITS = 21
"""Of each of the three uniform values that one hash gives."""

_SHORTEST_MEMORY = 1e-3
"""Periods. Less is no different from none, but would cost an angle its digits."""


class Series:
    """Some ``draws`` for each owner. They stay as they are, or change with a ``fading``."""

    def __init__(self, fading: Autoregressive | None, draws: int, rng: np.random.Generator) -> None:
        self._fading = fading
        self._seeds = rng.integers(2**63, size=draws, dtype=np.uint64)

    def at(self, owners: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return (rows, draws), by Box and Muller's way from uniform values to normal ones."""
        bits = scramble(scramble(owners.astype(np.uint64))[:, None] ^ self._seeds)

        def uniform(part: int) -> np.ndarray:
            own = (bits >> np.uint64(part * _BITS)) & np.uint64(2**_BITS - 1)
            return (own + 0.5) / 2**_BITS

        angles = 2 * np.pi * uniform(0)
        if self._fading is not None:
            angles += times[:, None] * frequencies_in_time(self._fading, uniform(1))
        return np.sqrt(-2 * np.log(uniform(2))) * np.cos(angles)


def frequencies_in_time(fading: Autoregressive, chances: np.ndarray) -> np.ndarray:
    """Return quantiles of a ``fading``'s spectrum, which is Cauchy's distribution."""
    return np.tan(np.pi * (chances - 0.5)) / max(fading.memory, _SHORTEST_MEMORY)


def location_numbers(xy: np.ndarray) -> np.ndarray:
    """Give each location a number of its own."""
    x, y = (np.ascontiguousarray(axis, dtype=float).view(np.uint64) for axis in xy.T)
    return scramble(x) ^ y
