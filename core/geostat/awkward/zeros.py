"""Values that are often zero, such as rain, where a zero stands for "this or less"."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr

_OFTEN = 0.1
"""Of the rows. Fewer zeros do no harm as ordinary values."""

_FEWEST_POSITIVE = 8
"""Fewer cannot settle the three numbers of a line."""

_MOST_ROWS = 5000
"""A sample of this size settles them well enough."""

_BOUNDS = [(-30, 30), (-2, 3), (-6, 4)]
"""Of the offset, and the logarithms of the slope and the spread: no real line lies beyond."""


def often_zero(values: np.ndarray) -> bool:
    """Say whether values are never negative, often zero, and more than a yes or no."""
    enough = (values > 0).sum() >= _FEWEST_POSITIVE and len(np.unique(values)) > 2
    return bool(enough and values.min() == 0 and np.mean(values == 0) >= _OFTEN)


class Line(NamedTuple):
    """Values are normal about ``offset + slope * mean``, with ``spread`` times the error.

    ``density`` is their log-likelihood per row.
    """

    offset: float
    slope: float
    spread: float
    density: float


def censored_line(values: np.ndarray, mean: np.ndarray, error: np.ndarray) -> Line:
    """Regress ``values`` on their held-out ``mean``, whose standard ``error`` is known.

    The lowest value stands for "this or less", which makes it a Tobit regression. A weak prior
    keeps the slope near 1 where the means say little.
    """
    sample = np.lexsort((mean, values))[:: len(values) // _MOST_ROWS + 1]
    centre = values.mean()
    unit = values.std()
    typical_error = np.sqrt(np.mean(error**2))
    y = (values[sample] - centre) / unit
    x = (mean[sample] - mean.mean()) / unit
    relative_error = error[sample] / typical_error
    censored = y == y.min()

    def loss(parameters: np.ndarray) -> float:
        offset, log_slope, log_sd = parameters
        z = (y - offset - np.exp(log_slope) * x) / (relative_error * np.exp(log_sd))
        log_density = -(z**2) / 2 - np.log(relative_error * unit) - log_sd
        log_likelihood = np.where(censored, log_ndtr(z), log_density).sum()
        return float(log_slope**2 - log_likelihood) / len(y)

    best = minimize(loss, np.zeros(3), method="L-BFGS-B", bounds=_BOUNDS)
    offset, log_slope, log_sd = best.x
    slope = float(np.exp(log_slope))
    return Line(
        offset=float(centre + unit * offset - slope * mean.mean()),
        slope=slope,
        spread=float(np.exp(log_sd) * unit / typical_error),
        density=-float(best.fun),
    )
