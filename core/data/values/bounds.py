"""The bounds that a variable has by its nature, as a percentage has."""

from __future__ import annotations

import re

import numpy as np

from ...runtime.errors import DataError, counted
from ..names import has_words
from ..table import Table

_PERCENTAGE = re.compile(r"\b(pct|perc|p(er|our|or|ro)[cz]ent\w*)\b|процент|百分")
SHARE_WORDS = re.compile(
    r"\b(share|frac|fraction|prop|proportion|prob|probability|prevalence|anteil)\b"
)
_USUALLY_PERCENT = re.compile(r"\b(humidity|rh|sand|silt|clay)\b")
_OTHER_QUANTITY = re.compile(r"\b([cm]?m|[kmun]?g|pp[mb]|depth|thick\w*|fine|coarse)\b")

_ROUNDED_UP = 102
"""A percentage that was added up from rounded parts can pass 100. Its highest is then the bound."""

_FEWEST_ON_A_CEILING = 3
_NEIGHBOURING_VALUES = 3
"""A heap at the highest value is taller than that at each of so many below it."""


def names_percentage(name: str) -> bool:
    """Notice a field such as ``cover_pct``."""
    return "%" in name or has_words(_PERCENTAGE, name)


def evident_ceiling(measurement: Table) -> float | None:
    """Return 1 or 100, if a field's name says so or its values heap up there."""
    (name,) = measurement.names
    highest = float(measurement.values.max())
    if measurement.values.min() >= 0 and names_percentage(name) and highest <= _ROUNDED_UP:
        return max(highest, 100.0)
    if measurement.values.min() < 0 or highest > 100:
        return None
    if not has_words(_OTHER_QUANTITY, name):
        if has_words(SHARE_WORDS, name):
            return 1.0 if highest <= 1 else 100.0
        if has_words(_USUALLY_PERCENT, name):
            return 100.0
    detected = measurement.values[np.isnan(measurement.limits)]
    if highest not in (1, 100) or highest not in detected:
        return None
    *lower, heap = np.unique(detected, return_counts=True)[1][-_NEIGHBOURING_VALUES - 1 :]
    is_heap = heap >= _FEWEST_ON_A_CEILING and heap > max(lower, default=0)
    return highest if is_heap or len(lower) == 1 else None


def check_within(measurements: Table, lower: float | None, upper: float | None) -> None:
    """Refuse a measurement that is below LOWER or above UPPER."""
    (name,) = measurements.names
    values = measurements.values[:, 0]
    for parameter, side, sign, end in (("LOWER", "below", -1, lower), ("UPPER", "above", 1, upper)):
        if end is None:
            continue
        rows = np.flatnonzero(sign * values > sign * end)
        if len(rows):
            raise DataError(
                f"field '{name}' is {side} {parameter}={end:g} in {counted(len(rows), 'row')}, "
                f"such as {values[rows[0]]:g} in row {rows[0] + 1}; correct those, or change "
                f"{parameter}."
            )
