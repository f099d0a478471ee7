"""The fields that the user did not name, and what their names and cells suggest they are.

A suggestion alone stops a run only where it is beyond doubt, as with two units. Otherwise it
lowers the evidence that the values must give.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..names import words_of
from ..values.categories import label
from ..values.coded import Coded
from ..values.dates import loose_dates
from ..values.rules import spell_cell
from ..values.spelling import means_missing

MOST_LEVELS = 60

_UNIT = re.compile(
    r"([munpk]?g|[mun]?mol|[mk]?bq|meq|(micro|milli|nano)gramm?s?)/?(n?m3|cm3|k?g|m?l|m2|cubicmet\w+)"
    r"\W?.{0,8}|pp[mbt][vc]?|partsper\w+|°[cf]|deg[cf]|%|[hk]pa|mbar|mm|in|inch(es)?|m/s|km/h|mph"
)
_POLLUTANT = re.compile(r"pm ?(1|10|2[.,_ ]?5)|no[2x]?|o3|so[24]|co2?|nh[34]|no3|c6h6|h2s|bc|ec|oc")
_PERIOD_OR_DEPTH = re.compile(
    r"\b(year|yr|season\w*|month|quarter|period\w*|campaign|depth|horizon|jahr\w*|monat|saison"
    r"|\w*tiefe|annee|an|mois|profond\w*|profund\w*|ano|anno|mes|mese|estacao|temporada|stagione"
    r"|jaar|maand|seizoen|diepte|rok|год|месяц|сезон|глубина)\b|年|月|季|深"
)
_VALIDITY = re.compile(r"valid|gultig|geldig|giltig|有效|有効")
_FLAG = re.compile(r"flag|\b(q[ac]|qaqc|qf|status|statut|estado|qualifier|kennung)\b")
_INVALID = re.compile(r"(in|non? ?|not )valid\w*|ungultig|ongeldig|rejected|faulty|无效|無効")
_NO = ("0", "false", "f", "n", "no", "nein", "non", "nee")


@dataclass(frozen=True)
class Factor:
    """``codes`` gives each row's position in ``labels``. An empty cell is the label ``''``.

    A ``derived`` factor holds the years or months of a field of dates, or bands of its depths.
    """

    name: str
    labels: tuple[str, ...]
    codes: np.ndarray
    derived: bool = False

    def take(self, rows: np.ndarray) -> Factor:
        """Keep some rows, and the labels that they have."""
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.labels)) > 0
        labels = tuple(text for text, kept in zip(self.labels, present) if kept)
        return Factor(self.name, labels, (np.cumsum(present) - 1)[codes], self.derived)

    @cached_property
    def _words(self) -> str:
        return " ".join(words_of(self.name))

    @property
    def filled(self) -> list[str]:
        return [text for text in self.labels if text]

    @property
    def holds_units(self) -> bool:
        return holds_units(self.filled)

    @property
    def holds_pollutants(self) -> bool:
        known = sum(map(names_pollutant, self.filled))
        return known >= 2 and known >= len(self.filled) / 2

    @property
    def is_period_or_depth(self) -> bool:
        years = all(re.fullmatch(r"(19|20)\d\d", text) for text in self.filled)
        return self.derived or years or bool(_PERIOD_OR_DEPTH.search(self._words))

    @property
    def holds_many_numbers(self) -> bool:
        return len(self.labels) > 12 and all(map(spell_cell, self.filled))

    @property
    def is_flag(self) -> bool:
        return bool(_FLAG.search(self._words) or _VALIDITY.search(self._words))

    @property
    def invalid_labels(self) -> list[str]:
        """Return the labels that say in so many words that a row is not valid."""
        texts = {text: " ".join(words_of(text)) for text in self.filled}
        if len(self.labels) > 8:
            return []
        refused = [text for text in texts if text.lower() in _NO]
        if refused and len(texts) == 2 and _VALIDITY.search(self._words):
            return refused
        return [
            text
            for text, words in texts.items()
            if _INVALID.fullmatch(words) or (self.is_flag and re.fullmatch(r"-\d+", text))
        ]


def names_pollutant(text: str) -> bool:
    return _POLLUTANT.fullmatch(unicodedata.normalize("NFKC", text).lower()) is not None


def mentions_pollutant(name: str) -> bool:
    """Notice a field of one pollutant. A field that names the leading one is then innocent."""
    return re.search(rf"(?<![a-z])({_POLLUTANT.pattern})(?![a-z])", name.lower()) is not None


def unit_key(text: str) -> str:
    """Return the form in which ``µg/m³``, ``ug/m3`` and ``ug.m-3`` are equal."""
    text = unicodedata.normalize("NFKC", text).lower().replace("μ", "u").replace("−", "-")
    return re.sub(r"[\s^]", "", re.sub(r"[ .·*]([a-z]+)\^?-(?:1|(\d))", r"/\1\2", text))


def holds_units(labels: Sequence[str]) -> bool:
    return bool(labels) and all(_UNIT.fullmatch(unit_key(text)) for text in labels)


def could_separate(name: str, cells: Sequence[Any]) -> bool:
    """Judge from a field's first cells whether it is worth reading."""
    distinct = list(dict.fromkeys(cells))
    return (
        len(distinct) <= MOST_LEVELS
        or bool(_PERIOD_OR_DEPTH.search(" ".join(words_of(name))))
        or loose_dates(distinct[:MOST_LEVELS]) is not None
    )


def factors_of(name: str, column: Coded) -> Iterator[Factor]:
    """Yield the ways in which a field sorts the rows into a few groups."""
    distinct = column.distinct
    if len(distinct) < 2:
        return
    dates = loose_dates(distinct)
    if len(distinct) <= MOST_LEVELS:
        texts = [text if (text := label(c)) and not _is_empty(text) else "" for c in distinct]
        yield _factor(name, texts, column, derived=dates is not None)
    if dates is not None:
        for word, part in (("year", slice(0, 4)), ("month", slice(5, 7))):
            yield _factor(
                name, [f"{word} {str(date)[part]}" for date in dates], column, derived=True
            )
    elif len(distinct) > MOST_LEVELS and _PERIOD_OR_DEPTH.search(" ".join(words_of(name))):
        numbers = np.array([s.value if (s := spell_cell(c)) else np.nan for c in distinct])
        if np.isfinite(numbers).mean() > 0.9:
            edges = np.nanquantile(numbers, [0, 0.2, 0.4, 0.6, 0.8])
            bands = edges[np.searchsorted(edges, numbers, "right") - 1]
            yield _factor(name, [f"from {edge:.4g}" for edge in bands], column, derived=True)


def _is_empty(text: str) -> bool:
    return means_missing(text) and text.lower() != "na"  # Which is sodium.


def _factor(name: str, texts: list[str], column: Coded, *, derived: bool) -> Factor:
    labels, codes = np.unique(texts, return_inverse=True)
    return Factor(name, tuple(labels.tolist()), column.spread(codes.astype(np.int16)), derived)
