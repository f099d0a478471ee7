"""Radii, and field names that come out the same for monitors, addresses and cells."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...runtime.errors import InputError
from ..names import SHAPEFILE_NAME_LENGTH, short_name
from ..values.spelling import read_number

MOST_RADIUS = 200_000
MOST_RADII = 30


def parse_radii(items: Sequence[str]) -> list[int]:
    radii = set()
    for item in items:
        spelled = read_number(item)
        if (
            not spelled
            or spelled.mark == ","
            or spelled.value % 1
            or not 1 <= spelled.value <= MOST_RADIUS
        ):
            raise InputError(
                f"RADII holds '{item}'; give whole metres from 1 to {MOST_RADIUS}, separated by "
                "semicolons, such as 100;500;1000."
            )
        radii.add(int(spelled.value))
    if not 1 <= len(radii) <= MOST_RADII:
        raise InputError(f"RADII must list from 1 to {MOST_RADII} radii.")
    return sorted(radii)


def radius_suffix(radius: int) -> str:
    return f"_{radius}" if radius % 1000 else f"_{radius // 1000}k"


def field_names(wanted: Sequence[tuple[str, str]], reserved: Sequence[str]) -> list[str]:
    """Make a short name of each (source name, suffix). Only true clashes are numbered."""
    names: dict[tuple[str, str], str] = {}
    for source, suffix in sorted(wanted):
        stem = _abbreviated(source, max(SHAPEFILE_NAME_LENGTH - len(suffix), 1))
        names[source, suffix] = short_name(stem, [*reserved, *names.values()], suffix)
    return [names[pair] for pair in wanted]


def _abbreviated(source: str, room: int) -> str:
    """Keep what tells ``roads_a1`` from ``roads_a2``, and ``road_major`` from ``road_minor``."""
    words = re.findall(r"[^\W_]+", source) or ["x"]
    whole = "_".join(words)
    if len(whole.encode()) <= room:
        return whole
    ending = re.search(r"[^\W_]?\d$", whole)
    tail = ending[0] if ending else words[-1][:2] if len(words) > 1 else ""
    tail = tail if len(tail.encode()) < room else ""
    return whole.encode()[: room - len(tail.encode())].decode(errors="ignore").rstrip("_") + tail
