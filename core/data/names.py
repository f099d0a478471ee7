"""Match the names a model knows to the names a layer has, and make new ones that fit."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import count

from ..runtime.errors import DataError, InputError, listed

SHAPEFILE_NAME_LENGTH = 10
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def folded(name: str) -> str:
    """Return the form in which texts that differ only in case or spacing are equal."""
    if name.startswith("'") and name.startswith(FORMULA_STARTS, 1):
        name = name[1:]  # As a CSV of ours has it.
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def spelling_key(text: str) -> str:
    """Return the form in which a name equals what typing or a spreadsheet has made of it.

    That is so for ``Zn`` and ``zn.``, or ``08``, ``8`` and ``8.0``, but not ``1.1`` and ``1.10``.
    """
    key = folded(text).rstrip(".")
    number = key.removesuffix(".0")
    return str(int(number)) if number.isdecimal() and len(number) < 100 else key


def find_name(name: str, available: Sequence[str], rivals: Collection[str] = ()) -> int | None:
    """Return the position of ``name``: exact, else in any case, else cut by a shapefile.

    ``rivals`` are the other names being looked for.
    """
    position = find_whole_name(name, available)
    if position is None and _cut_is_safe(name, available, rivals):
        return find_whole_name(_cut(name), available)
    return position


def check_among(chosen: Sequence[str], parameter: str, among: Sequence[str], owner: str) -> None:
    """Refuse a name in one ``parameter`` that the parameter ``owner`` must list too."""
    for name in chosen:
        if name not in among:
            raise InputError(
                f"{parameter} lists '{name}', which is not in {owner}; add it there too."
            )


def words_of(name: str) -> list[str]:
    """Split ``SiteLat``, ``site_lat`` or ``Site.Lat`` into words, in lower case without accents."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    letters = unicodedata.normalize("NFKD", spaced.casefold())
    return re.findall(r"[^\W\d_]+|\d+", "".join(c for c in letters if not unicodedata.combining(c)))


def has_words(pattern: re.Pattern[str], name: str) -> bool:
    """Search a name's :func:`words_of`, joined by spaces."""
    return pattern.search(" ".join(words_of(name))) is not None


def first_like(names: Iterable[str], available: Sequence[str]) -> str | None:
    """Return the first of ``names`` that is available under any punctuation, as spelled there."""
    keys = ["".join(words_of(other)) for other in available]
    for name in names:
        if (key := "".join(words_of(name))) in keys:
            return available[keys.index(key)]
        if (position := find_name(name, available)) is not None:
            return available[position]
    return None


def find_whole_name(name: str, available: Sequence[str]) -> int | None:
    if name in available:
        return available.index(name)
    found = [position for position, other in enumerate(available) if _key(other) == _key(name)]
    if len(found) > 1:
        raise DataError(
            f"'{name}' could be any of {listed(available[i] for i in found)}; "
            "rename all but one of them."
        )
    return found[0] if found else None


def _cut_is_safe(name: str, available: Sequence[str], rivals: Collection[str]) -> bool:
    """The names must look like a shapefile's, and show no sign that two were cut alike."""
    cut = _cut(name)
    renamed = re.compile(rf"{re.escape(cut[:7])}.?(_\d+|\d*_in)")
    return (
        all(len(other.encode()) <= SHAPEFILE_NAME_LENGTH for other in available)
        and all(_cut(rival) != cut for rival in rivals if rival != name)
        and not any(renamed.fullmatch(_key(other)) for other in available if _key(other) != cut)
    )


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
