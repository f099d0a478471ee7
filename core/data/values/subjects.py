"""Read the field that says whose each row is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .categories import label
from .coded import Coded
from .rules import ValueRules
from .spelling import means_missing

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_NEGATIVE_CODE = re.compile(r"-(1|9+[5-8]?|8{2,}|7{2,})(\.[09]+)?")
_POSITIVE_CODE = re.compile(r"9{3,}(\.[09]+)?")


def subject_numbers(column: Coded, rules: ValueRules) -> tuple[list[Any], np.ndarray]:
    """Return the identifiers, and each row's position among them. ``None`` stands for nobody.

    Identifiers differ by letter case and leading zeros, but not by the spaces around them.
    """
    texts = Coded(identifiers(column.distinct, rules))
    names = []
    for text, row in zip(texts.distinct, texts.first_rows):
        cell = column.distinct[row - 1]
        names.append(text if text is None or isinstance(cell, str) else cell)
    return names, column.spread(texts.codes).astype(np.intp)


def identifiers(cells: Sequence[Any], rules: ValueRules) -> list[str | None]:
    """Write each cell as text, but as ``None`` if it is a word or a code for "not known"."""
    texts = [label(cell) for cell in cells]
    distinct = set(filter(None, texts))
    unknown = {text for text in distinct if means_missing(text) or text.lower() == "unknown"}
    if rules.missing_codes or rules.words:
        unknown |= set(filter(rules.means_missing, distinct))
    codes = _customary_codes(list(filter(_NUMBER.fullmatch, distinct - unknown)))
    unknown |= {code for code in codes if float(code) not in rules.numbers}
    return [None if text in unknown else text for text in texts]


def _customary_codes(numbers: Sequence[str]) -> list[str]:
    """-999 and 999 are somebody's number only if the other numbers run as far."""
    negative = set(filter(_NEGATIVE_CODE.fullmatch, numbers))
    positive = set(filter(_POSITIVE_CODE.fullmatch, numbers))
    others = [float(text) for text in numbers if text not in negative and text not in positive]
    highest = max(others, default=0)
    codes = [text for text in positive if float(text) > 2 * highest]
    return [*codes, *negative] if min(others, default=0) >= 0 else codes
