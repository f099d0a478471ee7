"""Standard normal values that some rows share, wholly or less and less as time goes on."""

from __future__ import annotations

import numpy as np

from ..kernels import Autoregressive


def normal_series(
    owners: np.ndarray,
    times: np.ndarray,
    fading: Autoregressive | None,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (rows, draws). Rows of one owner have one value, or with a ``fading`` similar ones."""
    if fading is None:
        return rng.standard_normal((owners.max(initial=0) + 1, draws), np.float32)[owners]
    order = np.lexsort((times, owners))
    earlier_rows = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    values = rng.standard_normal((len(order), draws), np.float32)
    for step in range(1, earlier_rows.max(initial=0) + 1):
        positions = np.flatnonzero(earlier_rows == step)
        rows = order[positions]
        before = order[positions - 1]
        kept = fading.correlation(times[rows] - times[before])[:, None]
        values[rows] = kept * values[before] + np.sqrt(1 - kept**2) * values[rows]
    return values
