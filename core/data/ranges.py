"""How far outside the values that a model has seen is not yet extrapolation."""

from __future__ import annotations

import math

_MARGIN = 0.05
"""Of the range."""

_ROUNDING = 1e-6
"""Of the largest value. Single precision moves one by less."""


def widened(low: float, high: float, typical: float) -> tuple[float, float]:
    """Return the ends of a range with their margins.

    The short side of a skewed range gets less. Rain from 150 to 4,000 mm says nothing of a desert,
    although 0 is only a twenty-fifth of that range away.
    """
    below = _MARGIN * min(high - low, 2 * max(typical - low, 0))
    above = _MARGIN * min(high - low, 2 * max(high - typical, 0))
    if low > 0:
        below = min(below, -low * math.expm1(_MARGIN * math.log(low / high)))
    elif low == 0:
        below = 0.0
    least = _ROUNDING * max(abs(low), abs(high))
    return low - max(below, least), high + max(above, least)
