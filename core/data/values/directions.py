"""Notice directions in degrees, whose plain mean puts north in the south."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from ...runtime.errors import DataError
from ..names import has_words

_NAMED = re.compile(
    r"\b(w ?d|wdir|dir|direc(tion|cion|c?ao)|direzione|\w*richt(ung|ing)|winddir\w*"
    r"|aspect|azimuth?|bearing|heading|направление)\b|风向|風向"
)


def check_not_direction(name: str, values: np.ndarray, pairs: Callable[[], np.ndarray]) -> None:
    """``pairs()`` gives the rows of neighbours in space or time, shape (2, n)."""
    seen = values[~np.isnan(values)]
    if len(seen) < 10 or not (0 <= seen.min() < 60 and 300 < seen.max() <= 360):
        return
    if has_words(_NAMED, name) or _wraps(seen, np.diff(values[pairs()], axis=0)):
        raise DataError(
            f"'{name}' holds directions in degrees, which cannot be averaged: 359 and 1 would "
            f'give 180, not 0. Make two fields, sin(radians("{name}")) and '
            f'cos(radians("{name}")), and krige or average each. Turn the results back with '
            "degrees(atan2(sine, cosine)). If the values are not directions, list their field in "
            "POOL_FIELDS."
        )


def _wraps(seen: np.ndarray, steps: np.ndarray) -> bool:
    """Values crowd both ends of the scale, and neighbours are far closer round the circle."""
    steps = np.abs(steps[~np.isnan(steps)])
    at_ends = min(np.sum(seen >= 330), np.sum(seen <= 30)) >= max(3, 0.03 * len(seen))
    around = np.minimum(steps, 360 - steps)
    return bool(at_ends and seen.max() >= 345 and np.sum(around**2) < 0.3 * np.sum(steps**2))
