"""What a model is scored against: numbers, or classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .errors import InputError, listed
from .table import UNSEEN
from .values.categories import encode, holds_words, learn_levels, positive_level
from .values.numbers import NumberReader, ValueRules

MOST_CLASSES = 50


@dataclass(frozen=True)
class Target:
    """``values`` holds numbers, or positions in ``classes``; of two, the second is positive."""

    name: str
    values: np.ndarray
    classes: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


def read_target(
    name: str,
    cells: Sequence[Any],
    rules: ValueRules,
    *,
    categorical: bool | None = None,
    positive: str = "",
) -> Target:
    """Read a target. Unless ``categorical`` says, it is classes if it has words or two values."""
    if categorical or (categorical is None and (holds_words(cells) or _two_valued(cells, rules))):
        return _read_classes(name, _without_codes(cells, rules), positive)
    if positive:
        raise InputError(f"POSITIVE_CLASS needs two classes, but field '{name}' holds numbers.")
    reader = NumberReader(name, rules, measured=True)
    return Target(name, reader.read(cells), notes=reader.notes())


def _two_valued(cells: Sequence[Any], rules: ValueRules) -> bool:
    distinct = list(set(cells))
    return len(distinct) < 50 and len(learn_levels(_without_codes(distinct, rules))) == 2


def _without_codes(cells: Sequence[Any], rules: ValueRules) -> Sequence[Any]:
    if not rules.missing_codes:
        return cells
    coded = encode(cells, [str(code) for code in rules.missing_codes]) >= 0
    return [None if missing else cell for cell, missing in zip(cells, coded)]


def _read_classes(name: str, cells: Sequence[Any], positive: str) -> Target:
    classes = learn_levels(cells)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"field '{name}' has {len(classes):,} different values ({listed(classes, 5)}), but a "
            f"target of classes needs from 2 to {MOST_CLASSES}; choose another field."
        )
    if len(classes) > 2:
        if positive:
            raise InputError(
                f"POSITIVE_CLASS needs two classes, but field '{name}' has {listed(classes)}."
            )
        note = f"Field '{name}' is read as {len(classes)} classes: {listed(classes)}."
        return Target(name, encode(cells, classes), classes, [note])
    position = class_position(name, positive, classes) if positive else positive_level(classes)
    classes = (classes[1 - position], classes[position])
    note = f"The positive class of '{name}' is '{classes[1]}', against '{classes[0]}'."
    return Target(name, encode(cells, classes), classes, [note])


def class_position(name: str, positive: str, classes: Sequence[str]) -> int:
    (position,) = encode([positive], classes)
    if np.isnan(position) or position == UNSEEN:
        raise InputError(
            f"POSITIVE_CLASS is '{positive}', but the classes of '{name}' are {listed(classes)}."
        )
    return int(position)
