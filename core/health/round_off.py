"""Times that differ only by round-off are one time, as in R's ``coxph``.

An age plus a duration need not give the same last bits as another sum that equals it, and would
otherwise break a tie, or leave a subject at risk for an instant too long.
"""

from __future__ import annotations

import numpy as np

_TOLERANCE = float(np.sqrt(np.finfo(float).eps))  # That of R's survival::aeqSurv.


def merged_times(times: np.ndarray) -> np.ndarray:
    """Replace each run of all but equal times by its first. The array may have any shape."""
    known = np.isfinite(times)
    distinct, positions = np.unique(times[known], return_inverse=True)
    if len(distinct) < 2:
        return times
    apart = np.diff(distinct) > _TOLERANCE * max(1.0, np.abs(distinct).mean())
    firsts = distinct[np.append(True, apart)]
    runs = np.append(0, np.cumsum(apart))
    merged = times.copy()
    merged[known] = firsts[runs[positions]]
    return merged
