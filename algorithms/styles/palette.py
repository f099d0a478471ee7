"""Colours that stay distinct under the common kinds of colour blindness, for maps and reports."""

from __future__ import annotations

from collections.abc import Sequence

DIVERGING = ("#313695", "#4575b4", "#abd9e9", "#ffffbf", "#fdae61", "#d73027", "#a50026")
"""From ColorBrewer's RdYlBu, low to high. A white centre would pass for a hollow marker."""

SEQUENTIAL = ("#ffffcc", "#c7e9b4", "#7fcdbb", "#41b6c4", "#1d91c0", "#225ea8", "#0c2c84")
"""ColorBrewer's YlGnBu."""

ERRORS = ("#fff7ec", "#fee8c8", "#fdd49e", "#fdbb84", "#fc8d59", "#d7301f", "#7f0000")
"""From ColorBrewer's OrRd, so that a map of errors is not taken for one of values."""

UNDER_LIMIT = ("#f2f9d9", "#b5e2b8", "#5fc0c3")
OVER_LIMIT = ("#fdae61", "#e8553a", "#99000d")
"""From low to high. Cool colours meet warm ones at a threshold."""

HOT = "#ff2fb3"
"""Past the end of a ramp."""

BOUNDARY = "#5e3c99"

_OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#f0e442", "#56b4e9")
_TOL_MUTED = ("#332288", "#882255", "#999933", "#117733", "#aa4499", "#44aa99", "#ddcc77")
_CATEGORIES = _OKABE_ITO + _TOL_MUTED

DIAGNOSIS = {
    "healthy": ("#0072b2", "works, through an important feature"),
    "easy": ("#b5dcf2", "works, with no important feature"),
    "missing driver": ("#f0e442", "works poorly, with no important feature"),
    "over-reliant": ("#d55e00", "works poorly, through an important feature"),
    "no skill": ("#999999", "no better than the mean or chance anywhere"),
}
PROPOSED = "#d55e00"
"""A site that is not sampled yet. No ramp of values has this colour."""

OTHER = "#8c7b6b"
NEUTRAL = "#cccccc"
INK = "#333333"


def category_colours(names: Sequence[str]) -> dict[str, str]:
    """Colour names in order. Past fourteen, the colours come round again in a darker shade."""
    count = len(_CATEGORIES)
    return {
        name: _mixed(_CATEGORIES[i % count], "#000000", 1 - 0.6 ** (i // count))
        for i, name in enumerate(names)
    }


def paler(colour: str) -> str:
    return _mixed(colour, "#ffffff", 0.6)


def _mixed(colour: str, other: str, share: float) -> str:
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]))
    return "#" + bytes(round(a + share * (b - a)) for a, b in pairs).hex()


def spread(colours: Sequence[str], count: int) -> list[str]:
    """Return ``count`` colours at even steps along a ramp. One alone is its middle."""
    last = len(colours) - 1
    positions = [i * last / (count - 1) for i in range(count)] if count > 1 else [last / 2]
    return [_mixed(colours[int(at)], colours[min(int(at) + 1, last)], at % 1) for at in positions]
