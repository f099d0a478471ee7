"""Choose the transform under which values are likeliest."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..transforms import Identity, Log, SignedRoot, Transform
from .zeros import censored_line, often_zero

FEW_VALUES = 5
"""With so few distinct values, their ties would decide the transform, and not their shape."""

NEAR_ZERO = 0.1
"""Of the values' range. Blank-corrected means dip about so far below zero."""

_MOST_NEGATIVE = 0.1
"""Of the rows. With more below zero, the variable is not one that is positive by nature."""

Densities = Callable[[np.ndarray, np.ndarray], Sequence[float]]
"""Takes a column of values for each transform, and one of the terms of its log Jacobian.

It returns their log-likelihoods per row, in the values' own units.
"""


def nearly_positive(values: np.ndarray) -> bool:
    """Say whether values vary, and at most dip just below zero: so can take a root or a log."""
    shallow = -values.min() <= NEAR_ZERO * np.ptp(values)
    return bool(np.ptp(values) and shallow and np.mean(values < 0) <= _MOST_NEGATIVE)


def choose_transform(values: np.ndarray, densities: Densities) -> Transform:
    """Return the likeliest of none, the square root and the logarithm, within their bounds."""
    if not nearly_positive(values):
        return Identity()
    candidates = [
        Identity() if values.min() < 0 else Identity().bounded_by(values),
        SignedRoot().bounded_by(values, shifted=True),
        Log().bounded_by(values, shifted=True),
    ]
    if len(np.unique(values)) <= FEW_VALUES:
        return candidates[0]
    if often_zero(values):
        return max(candidates, key=lambda transform: _censored_density(transform, values))
    columns = np.column_stack([transform.forward(values) for transform in candidates])
    slopes = np.column_stack([transform.log_slopes(values) for transform in candidates])
    return candidates[int(np.argmax(densities(columns, slopes)))]


def _censored_density(transform: Transform, values: np.ndarray) -> float:
    """A zero has a chance and not a density, so it adds nothing to the Jacobian."""
    count = len(values)
    line = censored_line(transform.forward(values), mean=np.zeros(count), error=np.ones(count))
    return line.density + float(np.mean(transform.log_slopes(values) * (values > 0)))
