"""Check numbers that say how much of something there is."""

from __future__ import annotations

import numpy as np

from ...runtime.errors import DataError


def check_not_negative(amounts: np.ndarray, what: str) -> None:
    """Refuse a negative weight, count or rate."""
    if (amounts < 0).any():
        raise DataError(
            f"{what} holds the negative number {amounts[amounts < 0][0]:.7g}; correct it, or list "
            "it in MISSING_CODES."
        )
