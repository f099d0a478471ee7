"""Percentages that add up."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


def whole_percentages(parts: Sequence[float]) -> list[int]:
    """Share 100 out among some ``parts``. Those nearest to the next whole number are rounded up."""
    exact = 100 * np.array(parts) / sum(parts)
    whole = np.floor(exact).astype(int)
    nearest_first = np.argsort(whole - exact, kind="stable")
    whole[nearest_first[: 100 - whole.sum()]] += 1
    return whole.tolist()
