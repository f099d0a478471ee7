"""Notice numbers that are codes rather than measurements, before they are averaged or kriged."""

from __future__ import annotations

import numpy as np

_SENTINELS = (-99.0, -99.9, -99.99, -999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99)
_LARGE_SENTINELS = (-32767.0, -32768.0, -99999.0, -999999.0, -9999999.0)
_FEWEST_REPEATS = 3


def find_sentinel(values: np.ndarray) -> float | None:
    """Return a customary missing-value code that lies far below the other values."""
    suspects = values[values <= -98]
    if not len(suspects):
        return None
    # Single precision, because -999.9 in a float field is no longer -999.9.
    known = np.array(_SENTINELS + _LARGE_SENTINELS, dtype=np.float32)
    coded = (suspects < -1e30) | np.isin(np.maximum(suspects, -1e31).astype(np.float32), known)
    codes = np.unique(suspects[coded])
    others = values[~np.isin(values, codes) & ~np.isnan(values)]
    if len(codes) and len(others) and codes[0] < min(4 * others.min(), 0):
        return float(codes[0])
    return None


def find_negative_limit(values: np.ndarray) -> float | None:
    """Return a negative value that seems to mean "below this detection limit".

    Real negative values, such as blank-corrected means or temperatures, are scattered and run
    on through zero. Coded limits repeat, and a gap parts them from the values above.
    """
    negatives, counts = np.unique(values[values < 0], return_counts=True)
    rest = np.unique(values[values >= 0])
    if not len(negatives) or len(rest) < 3 or counts.max() < _FEWEST_REPEATS:
        return None
    commonest = int(np.argmax(counts))
    step = float(np.median(np.diff(rest[:10])))
    repeating = counts[counts >= _FEWEST_REPEATS].sum() >= counts.sum() / 2
    apart = rest[0] > 0 and rest[0] - negatives[-1] > 1.5 * step and -negatives[-1] >= rest[0] / 100
    # Among zeros or real negatives, a code shows only as a tall spike that stands by itself.
    above = np.append(negatives, rest[0])[commonest + 1]
    tall = counts[commonest] >= max(0.02 * len(values), 0.8 * counts.sum())
    spike = tall and above - negatives[commonest] > 3.5 * step
    return float(negatives[commonest]) if (repeating and apart) or spike else None
