"""Recognise a model's training rows without storing them."""

from __future__ import annotations

import numpy as np

from ..hashing import scramble

BITS = 48
"""Enough that a chance match is negligible, and exact as a JSON number."""


def fingerprints(values: np.ndarray) -> np.ndarray:
    """Hash each row's features, at single precision so that a change of file format is harmless."""
    rounded = np.clip(np.nan_to_num(values, nan=np.inf, posinf=np.inf), -3e38, 3e38) + 0.0
    state = np.zeros(len(values), dtype=np.uint64)
    for column in rounded.astype(np.float32).view(np.uint32).T:
        state = scramble(state ^ column)
    return (state >> np.uint64(64 - BITS)).astype(np.int64)
