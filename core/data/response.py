"""What a model is scored against: numbers, or classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..runtime.errors import DataError, InputError, listed
from .table import UNSEEN
from .values.categories import encode, holds_words, learn_levels
from .values.numbers import NumberReader
from .values.polarity import positive_level
from .values.rules import ValueRules

MOST_CLASSES = 50


@dataclass(frozen=True)
class Response:
    """``values`` holds numbers, or positions in ``classes``; of two, the second is positive."""

    name: str
    values: np.ndarray
    classes: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


def read_response(
    name: str,
    cells: Sequence[Any],
    rules: ValueRules,
    *,
    categorical: bool | None = None,
    positive: str = "",
) -> Response:
    """Read a target. Unless ``categorical`` says, it is classes if it has words or two values."""
    reader = NumberReader(name, rules, measured=True)
    present = reader.without_codes(cells)
    if categorical or (
        categorical is None and (holds_words(present, rules) or _two_valued(present))
    ):
        if (count := len(learn_levels(present))) > MOST_CLASSES:
            raise DataError(
                f"field '{name}' has {count:,} classes, and the limit is {MOST_CLASSES}; "
                "choose another field, or list codes for unknown in MISSING_CODES."
            )
        return _read_classes(name, present, positive)
    if positive:
        raise InputError(f"POSITIVE_CLASS needs two classes, but field '{name}' holds numbers.")
    return Response(name, reader.read(cells), notes=reader.notes())


def response_for(
    classes: tuple[str, ...],
    numbered: bool,
    name: str,
    cells: Sequence[Any],
    rules: ValueRules,
    positive: str,
    metric: str,
) -> Response:
    """Read a target so that it lines up with a model's ``classes``, which may be ``numbered``."""
    if classes:
        present = NumberReader(name, rules).without_codes(cells)
        return _as_model_classes(classes, numbered, name, present, positive)
    numbers = metric in ("rmse", "mae", "r2") and not positive and not holds_words(cells)
    target = read_response(
        name, cells, rules, categorical=False if numbers else None, positive=positive
    )
    if len(target.classes) > 2:
        raise DataError(
            f"field '{name}' has {len(target.classes)} classes, but the model gives one number; "
            "choose a TARGET of numbers or of two classes."
        )
    return target


def _as_model_classes(
    classes: tuple[str, ...], numbered: bool, name: str, cells: Sequence[Any], positive: str
) -> Response:
    values = encode(cells, classes)
    all_known = not (values == UNSEEN).any()
    if numbered and len(classes) == 2 and (positive or not all_known):
        return _read_classes(name, cells, positive, expected=2)
    if numbered and not all_known:
        # Libraries number classes in sorted order, in which capitals come first.
        classes = _read_classes(name, cells, positive, expected=len(classes)).classes
        classes = tuple(sorted(classes)) if holds_words(cells) else classes
        note = f"The model's classes 0, 1, 2 and so on are taken to be {listed(classes)}."
        return Response(name, encode(cells, classes), classes, [note])
    if not (values >= 0).any():
        raise DataError(
            f"field '{name}' holds none of the model's classes, {listed(classes)}; choose the "
            "TARGET that the model was trained for, such as that of its HELD_OUT layer."
        )
    if positive:
        class_position(name, positive, classes)
    note = f"The positive class of '{name}' is '{classes[-1]}', against '{classes[0]}'."
    return Response(name, values, classes, [note] if len(classes) == 2 else [])


def _two_valued(cells: Sequence[Any]) -> bool:
    distinct = list(set(cells))
    return len(distinct) < MOST_CLASSES and len(learn_levels(distinct)) == 2


def _read_classes(
    name: str, cells: Sequence[Any], positive: str, expected: int | None = None
) -> Response:
    classes = learn_levels(cells)
    if expected not in (None, len(classes)):
        raise DataError(
            f"field '{name}' has {len(classes):,} different values ({listed(classes, 5)}), but the "
            f"model has {expected} classes; give a TARGET that holds its class numbers, from 0."
        )
    if len(classes) == 1:
        raise DataError(
            f"field '{name}' holds only {listed(classes)}; choose a field with at least two "
            "classes. If all samples are presences, train a model with BACKGROUND points."
        )
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise DataError(
            f"field '{name}' has {len(classes):,} different values ({listed(classes, 5)}), but a "
            f"target of classes needs from 2 to {MOST_CLASSES}; choose another field."
        )
    if len(classes) > 2:
        if positive:
            raise InputError(
                f"POSITIVE_CLASS needs two classes, but field '{name}' has {listed(classes)}."
            )
        note = f"Field '{name}' is read as {len(classes)} classes: {listed(classes)}."
        return Response(name, encode(cells, classes), classes, [note])
    position = class_position(name, positive, classes) if positive else positive_level(classes)
    classes = (classes[1 - position], classes[position])
    note = f"The positive class of '{name}' is '{classes[1]}', against '{classes[0]}'."
    return Response(name, encode(cells, classes), classes, [note])


def class_position(name: str, positive: str, classes: Sequence[str]) -> int:
    (position,) = encode([positive], classes)
    if np.isnan(position) or position == UNSEEN:
        raise InputError(
            f"POSITIVE_CLASS is '{positive}', but the classes of '{name}' are {listed(classes)}."
        )
    return int(position)
