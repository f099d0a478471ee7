"""Coordinates in a table's fields: which fields they are, how they are written, what they mean."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime.errors import DataError, listed
from ..names import words_of
from .numbers import NumberReader, plain_numbers
from .rules import ValueRules
from .spelling import tidy

_LONGITUDE = (
    "lon long lng longitude longitud longitudine lange langengrad laenge laengengrad "
    "lengtegraad долгота 经度 経度 경도 boylam"
)
_LATITUDE = (
    "lat latitude latitud latitudine breite breitengrad breedtegraad широта 纬度 緯度 위도 enlem"
)
_EASTING = "x easting eastings rechtswert ostwert"
_NORTHING = "y northing northings hochwert nordwert"
_AXES = {
    word: (geographic, axis)
    for geographic, names in ((True, (_LONGITUDE, _LATITUDE)), (False, (_EASTING, _NORTHING)))
    for axis, words in enumerate(names)
    for word in words_of(words)
}
_JOINED = re.compile(
    r"(coord|utm|point|pos|decimal)?([xy]|longitude|latitude)(coord\w*|loc|utm|pos)?"
)
# What may stand beside an x or a y, which by themselves name many other things too.
_BESIDE = re.compile(
    r"coord\w*|koord\w*|utm|point|pos|loc|site|station|centroid|map|m|km|wgs|epsg|\d+"
)
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"([nsewo])?\s*([+-])?\s*{_NUMBER}\s*(?:(?:[°º˚d:]|deg|\s)\s*"
    rf"(?:{_NUMBER}\s*(?:['′‘´m:]|\s|(?=[nsewo]$)|$)\s*"
    rf"(?:{_NUMBER}\s*(?:\"|″|”|''|′′)?)?)?)?\s*([nsewo])?"
)


class Pair(NamedTuple):
    x: str
    y: str
    geographic: bool


def axis_named(name: str) -> tuple[bool, int, tuple[str, ...]] | None:
    """Return whether a name is geographic, its axis and its other words; ``None`` if it is none."""
    words: list[str] = []
    for word in words_of(name):
        joined = _JOINED.fullmatch(word)
        words += filter(None, joined.groups()) if joined else [word]
    found = [word for word in words if word in _AXES]
    if len(found) != 1:
        return None
    geographic, axis = _AXES[found[0]]
    rest = tuple(word for word in words if word != found[0])
    plausible = len(found[0]) > 1 or all(map(_BESIDE.fullmatch, rest))
    return (geographic, axis, rest) if plausible else None


def names_degrees(name: str) -> bool:
    """Say whether a field is named as a longitude or a latitude."""
    axis = axis_named(name)
    return axis is not None and axis[0]


def coordinate_pairs(names: Sequence[str], *, projected: bool = False) -> list[Pair]:
    """Return the likeliest pairs of fields: those with the plainest names, of the kind wanted."""
    axes = {name: axis for name in names if (axis := axis_named(name))}
    ranked = [
        (
            (geographic == projected, len(rest), (len(x) == 1) != (len(y) == 1)),
            Pair(x, y, geographic),
        )
        for x, (geographic, axis, rest) in axes.items()
        for y, other in axes.items()
        if axis == 0 and other == (geographic, 1, rest)
    ]
    best = min((rank for rank, _ in ranked), default=None)
    return [pair for rank, pair in ranked if rank == best]


def find_coordinates(names: Sequence[str], *, projected: bool = False) -> Pair | None:
    pairs = coordinate_pairs(names, projected=projected)
    if len(pairs) > 1:
        raise DataError(
            f"it has several pairs of coordinates ({listed(f'{p.x}, {p.y}' for p in pairs)}); "
            "choose one with X_FIELD and Y_FIELD."
        )
    return pairs[0] if pairs else None


class CoordinateReader:
    """Reads one axis, as numbers or as degrees, minutes and seconds. See ``NumberReader``."""

    def __init__(self, name: str, axis: int, rules: ValueRules, **options: Any) -> None:
        self.name, self._hemispheres = name, ("ew", "ns")[axis]
        self._degrees = names_degrees(name)
        plain = ValueRules(rules.missing_codes, negatives="values", words=rules.words)
        self._reader = NumberReader(name, plain, guarded=False, **options)

    def read(self, cells: Sequence[Any], rows: np.ndarray | None = None) -> np.ndarray:
        if str not in set(map(type, cells)):
            return self._reader.read(cells, rows)
        if (numbers := plain_numbers(cells)) is not None:
            return self._reader.read(numbers.tolist() if self._degrees else cells, rows)
        texts = {c for c in dict.fromkeys(cells) if isinstance(c, str) and not _is_plain(c)}
        angles = {text: angle for text in texts if (angle := self._angle(text)) is not None}
        if self._degrees or angles:
            # No angle has thousands, so each mark in one is a decimal mark.
            plain = (c for c in set(cells) if isinstance(c, str) and _is_plain(c))
            angles.update((text, float(text)) for text in plain)
        return self._reader.read([angles.get(cell, cell) for cell in cells], rows)

    def _angle(self, text: str) -> float | None:
        """Return ``None`` for what the rules on numbers must read, or refuse."""
        match = _ANGLE.fullmatch(tidy(text).removeprefix("'"))
        if match is None:
            return None
        before, sign, *numbers, after = match.groups()
        # In 12d30m18s, the s is for seconds.
        letter = before or ("" if after == "s" and numbers[2] and "m" in text else after) or ""
        degrees, minutes, seconds = (float((n or "0").replace(",", ".")) for n in numbers)
        marked = letter or re.search("[°º˚:]", text) or numbers[2] or self._degrees
        if not marked or degrees > 360 or max(minutes, seconds) >= 60 or (before and after):
            return None
        if letter == "o":
            raise DataError(
                f"field '{self.name}' holds an angle marked 'O', which is east in some languages "
                "and west in others; replace it by E or W."
            )
        if letter not in self._hemispheres:
            raise DataError(
                f"field '{self.name}' holds an angle marked '{letter.upper()}', which belongs to "
                "the other axis; swap X_FIELD and Y_FIELD."
            )
        negative = sign == "-" or letter in ("s", "w")
        return (-1 if negative else 1) * (degrees + minutes / 60 + seconds / 3600)


def _is_plain(text: str) -> bool:
    try:
        return math.isfinite(float(text)) and "_" not in text
    except ValueError:
        return False


def fit_the_globe(xy: np.ndarray) -> bool:
    placed = xy[~np.isnan(xy).any(axis=1)]
    return bool(len(placed)) and (np.abs(placed) <= [360, 90]).all(axis=1).mean() >= 0.8


def fit_either_way(xy: np.ndarray) -> bool:
    """Say whether the numbers are longitudes and latitudes, if rows are swapped as needed."""
    return fit_the_globe(np.sort(np.abs(xy), axis=1)[:, ::-1])


def look_like_degrees(xy: np.ndarray) -> bool:
    """Tell longitudes and latitudes from a small local grid, which starts at its origin."""
    xy = xy[(np.abs(xy) <= [360, 90]).all(axis=1) & xy.any(axis=1)] if fit_the_globe(xy) else xy[:0]
    if not len(xy) or np.mean(xy % 0.5 != 0) < 0.5:
        return False
    low, high = xy.min(axis=0), xy.max(axis=0)
    away = np.maximum(np.maximum(low, -high), 0).max() > max(0.25 * (high - low).max(), 1)
    worldwide = low[0] < -90 and high[0] > 90 and (high - low)[0] > 1.5 * (high - low)[1]
    return bool(away or worldwide)


def is_stray(origin: np.ndarray, others: np.ndarray, *, local: bool) -> bool:
    """Say whether (0, 0), where a failed geocoder puts its rows, is far from the other rows.

    A ``local`` grid may well have a sample there, so it must be further still.
    """
    others = others[~np.isnan(others[:, 0] + others[:, 1])]
    if not len(others):
        return False
    extent = float(np.ptp(_bulk(others), axis=0).max())
    nearest = float(np.linalg.norm(others - origin, axis=1).min())
    places = len(np.unique(others[:, 0] + math.pi * others[:, 1]))
    return nearest > extent * (1 if local else min(3 / math.sqrt(places), 1))


def _bulk(xy: np.ndarray) -> np.ndarray:
    """Leave out the few rows far from all others, as those with swapped coordinates are."""
    distances = np.linalg.norm(xy - np.median(xy, axis=0), axis=1)
    return xy[distances <= 10 * np.quantile(distances, 0.8)] if len(xy) >= 10 else xy


def without_strays(xy: np.ndarray, *, local: bool) -> np.ndarray:
    zero = (xy == 0).all(axis=1)
    stray = zero.any() and is_stray(np.zeros(2), xy[~zero], local=local)
    return np.where(zero[:, None], np.nan, xy) if stray else xy
