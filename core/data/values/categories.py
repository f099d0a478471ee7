"""Turn a column of cells into category codes."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..names import folded
from ..table import UNSEEN
from .rules import ValueRules
from .spelling import means_missing, read_number

_TRUTH = {"true": "1", "t": "1", "yes": "1", "y": "1", "false": "0", "f": "0", "no": "0", "n": "0"}


def label(cell: Any) -> str | None:
    """Write a cell as text, such as a region's name. Only an empty cell has none."""
    if cell is None or (isinstance(cell, float) and not math.isfinite(cell)):
        return None
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return " ".join(str(cell).replace("\0", "").split()) or None


def category_key(text: str) -> str:
    """Return the form in which ``Clay`` equals `` clay``, and ``1`` equals ``1.0``."""
    number = read_number(text)
    if number and not number.below_limit and abs(number.value) < 2**53 and "e" not in text.lower():
        return label(number.value) or text
    return folded(text).rstrip(".") or text


def _level_key(text: str) -> str:
    """Like :func:`category_key`, but the codes ``1.1`` and ``1.10`` are two levels."""
    key = category_key(text)
    return folded(text).replace(",", ".") if re.fullmatch(r"-?\d+\.\d+", key) else key


def _category(cell: Any) -> str | None:
    """Like :func:`label`, but a marker such as ``NA`` is missing. ``None`` can be a real class."""
    text = label(cell)
    return None if text is None or (means_missing(text) and text.lower() != "none") else text


def learn_levels(cells: Sequence[Any], *, names: bool = False) -> tuple[str, ...]:
    """Return the distinct categories, sorted, each in its commonest spelling.

    With ``names``, the cells are identifiers: ``NA`` counts, and ``01`` is not ``1``.
    """
    read, key = (label, folded) if names else (_category, _level_key)
    spellings: Counter[str] = Counter()
    for cell, count in Counter(cells).items():
        if (text := read(cell)) is not None:
            spellings[text] += count
    levels: dict[str, str] = {}
    for text in sorted(spellings, key=lambda text: (-spellings[text], text)):
        levels.setdefault(key(text), text)
    return tuple(sorted(levels.values(), key=natural_order))


def natural_order(level: str) -> tuple[float, str]:
    number = read_number(level)
    return (number.value if number and math.isfinite(number.value) else math.inf, folded(level))


def encode(cells: Sequence[Any], levels: Sequence[str], *, names: bool = False) -> np.ndarray:
    """Return each cell's position among ``levels``; NaN if missing, and UNSEEN if new."""
    read, key = (label, folded) if names else (_category, category_key)
    positions = {key(level): float(i) for i, level in enumerate(levels)}
    exact = {level: float(i) for i, level in enumerate(levels)}
    # One format stores a flag as true and false, another as Yes and No, or as 1 and 0.
    flags = {_TRUTH.get(level, level): i for level, i in positions.items()}
    if names or set(flags) != {"0", "1"} or len(levels) != 2:
        flags = {}

    def code(cell: Any) -> float:
        if label(cell) in exact:
            return exact[label(cell) or ""]
        if (text := read(cell)) is None:
            return math.nan
        text = key(text)
        return positions.get(text, flags.get(_TRUTH.get(text, text), UNSEEN))

    codes = {cell: code(cell) for cell in dict.fromkeys(cells)}
    return np.fromiter(map(codes.__getitem__, cells), float, len(cells))


def name_codes(cells: Sequence[Any]) -> tuple[tuple[str, ...], np.ndarray]:
    """Read cells as identifiers. Return the names, and each cell's position among them or -1."""
    names = learn_levels(cells, names=True)
    return names, np.nan_to_num(encode(cells, names, names=True), nan=-1).astype(np.intp)


def fold_numbers(cells: Sequence[Any]) -> np.ndarray:
    """Read a field of folds: its own whole numbers if it holds such, else numbers from 1."""
    levels = learn_levels(cells)
    keys = [category_key(level) for level in levels]
    whole = all(key.removeprefix("-").isdecimal() and len(key) < 10 for key in keys)
    numbers = [float(key) for key in keys] if whole else range(1, len(levels) + 1)
    codes = np.nan_to_num(encode(cells, levels), nan=-1).astype(int)
    return np.array([*numbers, np.nan])[codes]


def holds_words(cells: Sequence[Any], rules: ValueRules | None = None) -> bool:
    """Tell a column of categories from a column of numbers with a stray word in it."""
    words, numbers, parse = 0, 0, (rules or ValueRules()).parse
    for cell, count in Counter(cells[:: len(cells) // 20_000 + 1]).items():
        parsed = parse(cell)
        if parsed is None:
            words += count
        elif not math.isnan(parsed.value):
            numbers += count
    return words > numbers


def has_leading_zeros(cells: Sequence[Any]) -> bool:
    """Notice codes such as ``01077``, which would not survive being read as numbers."""
    return any(isinstance(c, str) and len(c) > 1 and c[0] == "0" and c.isdecimal() for c in cells)
