"""Cut a map's values into classes with round breaks, for layers, rasters and contours alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.models.protocol import Output
from . import palette

_BREAKS = 6
"""About so many. More classes than eight or nine cannot be told apart on paper."""

_STEPS = (1, 2, 2.5, 5)
_LADDERS = ((1,), (1, 3), (1, 2, 5), (1, 2, 3, 5), (1, 1.5, 2, 3, 5, 7.5))
"""Round values within each power of ten, for values that span several times their smallest."""

_CHANCES = [0.05, 0.2, 0.5, 0.8, 0.95]
_DISTANCES = [0.25, 0.5, 0.75, 1, 1.5, 2]


class Classes(NamedTuple):
    """A class runs from one of the ``breaks`` up to and including the next. The ends are open."""

    breaks: Sequence[float]
    colours: Sequence[str]
    threshold: float | None = None
    percent: bool = False

    @classmethod
    def along(cls, ramp: Sequence[str], breaks: Sequence[float]) -> Classes:
        """Spread the colours of a ``ramp`` over the classes."""
        return cls(breaks, palette.spread(ramp, len(breaks) + 1))

    @property
    def labels(self) -> list[str]:
        """What a legend says of each."""
        if not self.breaks:
            return ["all values"]
        ends = [f"{end:.0%}" if self.percent else number_label(end) for end in self.breaks]
        if self.threshold is not None:
            ends[list(self.breaks).index(self.threshold)] += " (limit)"
        between = [f"{low} to {high}" for low, high in zip(ends, ends[1:])]
        return [f"up to {ends[0]}", *between, f"over {ends[-1]}"]


def number_label(value: float) -> str:
    """Write a break as a legend does."""
    return f"{value:,.0f}" if abs(value) >= 1e9 else f"{value + 0.0:,.10g}"


def level_colours(output: Output, levels: Sequence[str]) -> dict[str, str]:
    """Colour some ``levels`` of an ``output`` of classes, where possible as the samples were."""
    own = dict(zip(output.levels, output.colours))
    return {
        name: own.get(name) or usual for name, usual in palette.category_colours(levels).items()
    }


def classes_for(output: Output, values: np.ndarray) -> Classes:
    """Return the classes of an ``output`` of numbers, from some of its ``values``."""
    values = values[np.isfinite(values)].astype(float)
    # The probability of something rare needs finer classes than these.
    likely = output.is_probability and values.max(initial=0) > _CHANCES[-2]
    if output.role == "chance" or (likely and output.threshold is None):
        return Classes.along(palette.SEQUENTIAL, _CHANCES)._replace(percent=True)
    if output.role == "distance":
        return Classes.along(palette.ERRORS, _DISTANCES)
    if output.role == "score" and output.threshold is None:
        return Classes.along(palette.DIVERGING, _about_zero(values))
    breaks = round_breaks(values, _BREAKS - (output.threshold is not None))
    hot = _hot_break(values, breaks)
    if output.threshold is not None:
        classes = _about_threshold([*breaks, *hot], output.threshold)
        if hot and hot[0] == classes.breaks[-1] > output.threshold:
            return classes._replace(colours=[*classes.colours[:-1], palette.HOT])
        return classes
    plain = Classes.along(palette.ERRORS if output.role == "error" else palette.SEQUENTIAL, breaks)
    return Classes([*breaks, *hot], [*plain.colours, *[palette.HOT] * len(hot)])


def round_breaks(values: np.ndarray, wanted: int = _BREAKS) -> list[float]:
    """Return equal steps such as 10, 20, 30, or for skewed values such steps as 10, 20, 50."""
    if not len(values):
        return []
    low, high = np.quantile(values, [0.02, 0.98]).tolist()
    if _is_flat(low, high):
        low, high = float(values.min()), float(values.max())
    if _is_flat(low, high):
        return []
    median = float(np.median(values))
    if median > 0 and high > 4 * low and median - low < (high - low) / 3:
        low = max(low, median / 10)
        choices = [_rungs(ladder, low, high) for ladder in _LADDERS]
    else:
        steps = _rungs(_STEPS, (high - low) / 20, high - low)
        choices = [_multiples(step, low, high) for step in steps]
    return min(choices, key=lambda breaks: (abs(len(breaks) - wanted), len(breaks)))


def _is_flat(low: float, high: float) -> bool:
    """What differs by less is only rounding, in a raster's single precision."""
    return high - low <= 1e-6 * max(abs(low), abs(high), 1e-30)


def _rungs(ladder: Sequence[float], low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    rungs = (float(f"{rung}e{power}") for power in powers for rung in ladder)
    return [rung for rung in rungs if low < rung < high]


def _multiples(step: float, low: float, high: float) -> list[float]:
    counts = range(math.floor(low / step) + 1, math.ceil(high / step))
    return [float(f"{count * step:.12g}") for count in counts]


def _hot_break(values: np.ndarray, breaks: list[float]) -> list[float]:
    """Return where values begin that lie far above nearly all others, if there are any."""
    if len(breaks) < 2:
        return []
    low, high = np.quantile(values, [0.02, 0.98]).tolist()
    start = max(high + (high - low), breaks[-1])
    step = breaks[-1] - breaks[-2]
    hot = _multiples(step, start, start + 2 * step)[0]
    return [hot] if hot < values.max() else []


def _about_zero(values: np.ndarray) -> list[float]:
    """Return equal steps about zero, wide enough for nine values in ten."""
    size = float(np.quantile(np.abs(values), 0.9)) if len(values) else 0.0
    step = _rungs(_STEPS, size / 7, size)[0] if size else 1.0
    return [float(f"{count * step:.12g}") for count in (-5, -3, -1, 1, 3, 5)]


def _about_threshold(breaks: list[float], threshold: float) -> Classes:
    """Add a break at the ``threshold``, in place of any close one. Above it, colours are warm."""
    if len(breaks) > 1:
        nearest = int(np.argmin(np.abs(np.subtract(breaks, threshold))))
        if abs(breaks[nearest] - threshold) <= np.gradient(breaks)[nearest] / 3:
            breaks = [*breaks[:nearest], *breaks[nearest + 1 :]]
    below = [end for end in breaks if end < threshold]
    above = [end for end in breaks if end > threshold]
    cool = palette.spread(palette.UNDER_LIMIT, len(below) + 1)
    warm = palette.spread(palette.OVER_LIMIT, len(above) + 1)
    return Classes([*below, threshold, *above], [*cool, *warm], threshold)
