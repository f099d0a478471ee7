"""The sampling error of a score, from each row's influence on it."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtrit


def margin_of(influence: np.ndarray, clusters: np.ndarray, noise: float = 0.0) -> float:
    """Half a 95% interval, by the infinitesimal jackknife: resampling clusters in closed form.

    ``noise`` is a variance that the influences hold twice, as they do that of shuffled pairs.
    """
    rows = len(influence)
    sizes = np.bincount(clusters)
    if len(sizes) < 2:
        return np.nan
    # A large cluster pulls the mean towards itself, and so understates its own influence.
    sums = np.bincount(clusters, influence - influence.mean()) / np.sqrt(1 - sizes / rows)
    variance = max(float(sums @ sums) / rows**2 - noise, noise)
    # A few large losses can carry a variance, which then has few degrees of freedom.
    kurtosis = np.mean((sums / (np.sqrt(np.mean(sums**2)) or 1)) ** 4)
    freedom = float(np.clip(2 * len(sums) / max(kurtosis - 1, 1e-9), 1, len(sums) - 1))
    return float(stdtrit(freedom, 0.975) * np.sqrt(variance))
