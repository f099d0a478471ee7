"""Match the names a model knows to the names a layer has, and make new ones that fit."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Sequence
from itertools import count

from .errors import InputError, listed

SHAPEFILE_NAME_LENGTH = 10


def folded(name: str) -> str:
    """Return the form in which texts that differ only in case or spacing are equal."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def find_name(name: str, available: Sequence[str], rivals: Collection[str] = ()) -> int | None:
    """Return the position of ``name``: exact, else in any case, else cut by a shapefile.

    ``rivals`` are the other names being looked for. A cut name that one of them could claim
    too is no match.
    """
    if name in available:
        return available.index(name)
    keys = [_key(candidate) for candidate in available]
    wanted = [_key(name)]
    if all(_cut(rival) != _cut(name) for rival in rivals if rival != name):
        wanted.append(_cut(name))
    for key in wanted:
        found = [position for position, candidate in enumerate(keys) if candidate == key]
        if len(found) > 1:
            raise InputError(
                f"'{name}' could be any of {listed(available[i] for i in found)}; "
                "rename all but one of them."
            )
        if found:
            return found[0]
    return None


def _key(name: str) -> str:
    """LightGBM stores the spaces in a name as underscores."""
    return folded(name).replace(" ", "_")


def _cut(name: str) -> str:
    return _key(name.encode()[:SHAPEFILE_NAME_LENGTH].decode(errors="ignore"))


def unique_name(name: str, taken: Collection[str]) -> str:
    """Keep a name of the user's whole, numbering it only if it is taken."""
    used = {folded(other) for other in taken}
    candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if folded(candidate) not in used)


def short_name(name: str, taken: Collection[str], suffix: str = "") -> str:
    """Return ``name + suffix``, cut to fit a shapefile and unlike any in ``taken``."""
    used = {folded(other) for other in taken}
    tail, attempt = suffix, 1
    while True:
        room = SHAPEFILE_NAME_LENGTH - len(tail)
        candidate = name.encode()[:room].decode(errors="ignore") + tail
        if folded(candidate) not in used:
            return candidate
        attempt += 1
        tail = f"{attempt}{suffix}"
