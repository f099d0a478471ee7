"""Pseudo-random bits that are the same on every platform and in every NumPy release."""

from __future__ import annotations

import numpy as np


def scramble(state: np.ndarray) -> np.ndarray:
    """One step of SplitMix64, on unsigned 64-bit integers."""
    state = state + np.uint64(11400714819323198485)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(13787848793156543929)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(10723151780598845931)
    return state ^ (state >> np.uint64(31))


def fixed_permutation(count: int, variant: int = 0) -> np.ndarray:
    """Shuffle ``range(count)`` in a way that a saved model can rely on."""
    return np.argsort(scramble(np.arange(count, dtype=np.uint64) + np.uint64(variant << 40)))
