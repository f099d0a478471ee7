"""The one rule for what may be said of a cohort's cells, in a result, a note or a message.

A value is named only if at least ten subjects share it, and its field does not say who or where
they are. A field does so by its role, by its name, by how its values are written, or because the
subjects of each value all live at one place. "Yes", "died" and the like identify nobody.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.names import has_words, words_of
from ..data.table import row_groups
from ..data.values.coordinates import axis_named
from ..data.values.polarity import polarity

FEWEST_SHARING = 10

_PERSON = "subject|subj|person|patient|pat|participant|individual|child|member|study|proband"
_SUBJECT_NAME = re.compile(
    rf"({_PERSON}|p|e)?(id|identifier)|({_PERSON})(no|nr|num|number|code)?|id({_PERSON}|p|e)"
)
_PERSONAL_NAME = re.compile(r"^((full|first|last|patient) ?)?name$|\b(surname|mrn|ssn)\b")
_PLACE_NAME = re.compile(
    r"addr|adres|street|strasse|anschrift|direccion|domicil|indirizzo|endereco|post(al)? ?code"
    r"|zip|\bplz\b|coord(s|inates?)?\b|geocode|geohash|\bwkt\b"
)
_STREET = (
    r"\b(st|street|rd|road|ave?|avenue|ln|lane|dr|drive|way|blvd|boulevard|ct|court|close|pl|place"
    r"|terrace|square|crescent|hwy|highway|rue|calle|avenida|via|rua|ul)\b"
    r"|(strasse|straße|str|weg|gasse|platz|straat|laan|gatan?|vägen|vei(en)?|vej|gade)\b"
)
# Any number but a distance, as in "within 100 m of a road". "8 Mile Road" has a capital.
_HOUSE_NUMBER = r"\d(?![\d.,]*( ?(-|–|to) ?[\d.,]+)? ?(?-i:k?m|met(er|re)s?|ft|feet|miles?)\b)"
_IDENTIFYING_VALUE = re.compile(
    "|".join(
        (
            rf"^(?=.*{_HOUSE_NUMBER}).*({_STREET})",  # 12 Elm Road
            r"\b[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}\b|^[a-z]\d[a-z] ?\d[a-z]\d$",  # SW1A 1AA, K1A 0B1
            r"^[1-9]\d{3} ?(?-i:[A-Z]{2})$",  # 1012 AB, but not 1000 km
            r"\w@\w+\.\w|^point ?z? ?\(",  # An e-mail address, or a place as WKT
            r"\b[1-9]\d*\.\d{4}|\d ?° ?\d",  # 51.5034, 51°30'
            r"^\d{5,}(?<!00)(-\d{4})?$",  # 90210, but not an income of 25000
            r"^[a-z]+(?!_\d+00$)[-_]?(\d{5,}|0\d\d+)$",  # SUBJ70000, P001, but not pop_10000
        )
    ),
    re.IGNORECASE,
)
_TELLING_SHARE = 0.3  # Not every address looks like one, and a code of disease may by chance.
_LONGEST_CODE = 2  # A field of such codes holds no coordinates, even if it is called x.


def looks_identifying(text: str) -> bool:
    """Say whether a text is written like an address, a postcode, a coordinate or an id."""
    return _IDENTIFYING_VALUE.search(text) is not None


class Withheld(str):
    """What stands in the results for a value that may not be named."""


@dataclass(frozen=True)
class Privacy:
    """``keys`` are the fields that the run itself uses to tell subjects or places apart.

    ``xy`` is each input row's place, if there are any.
    """

    keys: Collection[str] = ()
    xy: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Privacy:
        return Privacy(self.keys, None if self.xy is None else self.xy[rows])

    def identifies(self, name: str, levels: Sequence[str], codes: np.ndarray) -> bool:
        """Say whether a field tells who or where. ``codes`` gives each row's level, or NaN."""
        if all(map(_is_flag, levels)):
            return False
        if name in self.keys or names_subject(name) or names_address(name):
            return True
        telling = sum(map(looks_identifying, levels))
        if has_words(_PERSONAL_NAME, name) or telling >= _TELLING_SHARE * len(levels):
            return True
        if max(map(len, levels)) <= _LONGEST_CODE:
            return False
        return axis_named(name) is not None or self._one_place_each(codes)

    def labels(
        self, name: str, levels: Sequence[str], codes: np.ndarray, subjects: np.ndarray
    ) -> tuple[str, ...]:
        """Return the levels as they may be shown: some, or all, by their position alone."""
        labels: list[str] = [Withheld(f"group {k + 1}") for k in range(len(levels))]
        if not self.identifies(name, levels, codes):
            known = ~np.isnan(codes)
            for code, size in zip(*level_sizes(codes[known], subjects[known])):
                common = size >= FEWEST_SHARING or _is_flag(levels[code])
                if common and not looks_identifying(levels[code]):
                    labels[code] = levels[code]
        return tuple(labels)

    def _one_place_each(self, codes: np.ndarray) -> bool:
        if self.xy is None:
            return False
        rows = np.column_stack([codes, self.xy])
        rows = rows[~np.isnan(rows).any(axis=1)]
        if not len(rows) or not np.ptp(rows[:, 1:], axis=0).any():
            return False
        first, _ = row_groups(rows)
        return len(first) == len(np.unique(rows[:, 0]))


def _is_flag(level: str) -> bool:
    return level in ("0", "1") or polarity(level) != 0


def level_sizes(column: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes that occur, and how many subjects have each."""
    count = subjects.max(initial=0) + 1
    pairs = np.unique(column.astype(np.int64) * count + subjects)
    return np.unique(pairs // count, return_counts=True)


def names_subject(name: str) -> bool:
    return bool(_SUBJECT_NAME.fullmatch("".join(words_of(name))))


def names_address(name: str) -> bool:
    return has_words(_PLACE_NAME, name)
