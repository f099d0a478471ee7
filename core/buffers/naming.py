"""Radii, and field names that come out the same for monitors, addresses and cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ..errors import InputError
from ..names import SHAPEFILE_NAME_LENGTH, folded, short_name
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
    """Make a short name of each (source name, suffix), whatever the order in which they come.

    Sources whose names begin alike, such as ``roads_a1`` and ``roads_a2``, keep their endings.
    """

    def cut(source: str, suffix: str, ending: int) -> str:
        stem = re.sub(r"\W+", "_", source).strip("_").encode() or b"x"
        room = max(SHAPEFILE_NAME_LENGTH - len(suffix), 1)
        if len(stem) > room:
            ending = min(ending, room - 1)
            stem = stem[: room - ending] + stem[len(stem) - ending :]
        return stem.decode(errors="ignore").rstrip("_")

    plain = Counter(folded(cut(*pair, 0) + pair[1]) for pair in wanted)
    names: dict[tuple[str, str], str] = {}
    for source, suffix in sorted(wanted):
        stem = cut(source, suffix, 0 if plain[folded(cut(source, suffix, 0) + suffix)] == 1 else 2)
        names[source, suffix] = short_name(stem, [*reserved, *names.values()], suffix)
    return [names[pair] for pair in wanted]
