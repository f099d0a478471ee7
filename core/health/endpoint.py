"""Read a cohort's endpoint: a measurement, a count, or whether an event happened."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.names import has_words
from ..data.response import MOST_CLASSES, Response
from ..data.table import UNSEEN
from ..data.values.categories import encode, holds_words, learn_levels
from ..data.values.numbers import NumberReader
from ..data.values.polarity import event_level, polarity
from ..data.values.rules import ValueRules
from ..runtime.errors import DataError, counted, listed
from .privacy import Privacy, Withheld

# Names under which 1 or Yes may mean no event. CNSR is CDISC's. In R's "cens", 1 is the event.
_NO_EVENT_NAME = re.compile(
    r"(?<!not )(?<!non )\b(is)?(alive|living|survived|survivor|censor(ed|ing)?|cnsr)\b"
    r"|(event|disease|progression|relapse) ?free(?! ?surv)"
)


def read_endpoint(
    name: str,
    cells: Sequence[Any],
    rules: ValueRules,
    privacy: Privacy,
    subjects: np.ndarray,
    *,
    categorical: bool | None,
    positive: str,
    timed: bool,
) -> Response:
    """Unless ``categorical`` says, words or two values are an event, which is then 1.

    ``positive`` is the value that the user named as the event. If the event is ``timed``, as in a
    Cox model, it may be one among several causes.
    """
    reader = NumberReader(name, rules, measured=True)
    present = reader.without_codes(cells)
    words = holds_words(present, rules)
    distinct = list(dict.fromkeys(present))
    few = len(distinct) <= MOST_CLASSES
    levels = learn_levels(present) if few or words or categorical or positive else ()
    if categorical is None:
        categorical = len(levels) == 2 or (timed and bool(positive))
    if not (words or categorical):
        if positive:
            raise DataError(f"POSITIVE_CLASS needs two classes, but field '{name}' holds numbers.")
        return Response(name, reader.read(cells), notes=reader.notes())

    codes = encode(present, levels)
    if privacy.identifies(name, levels, codes):
        raise DataError(
            f"field '{name}' seems to hold addresses, coordinates or identifiers; choose another "
            "ENDPOINT. If it really is an outcome, code it as 0 and 1."
        )
    labels = privacy.labels(name, levels, codes, subjects)
    if len(levels) != 2 and not (timed and positive) and not _is_constant_flag(levels):
        cause = "name the event in POSITIVE_CLASS" if timed else "merge some"
        raise DataError(
            f"field '{name}' has {_described(labels)}, but an event has two (it happened or not); "
            f"{cause}, list codes for unknown in MISSING_CODES, or choose another ENDPOINT."
        )
    if positive:
        event = _named_event(name, positive, levels, labels)
    elif len(levels) == 1:
        return Response(name, np.where(np.isnan(codes), np.nan, _means_yes(levels[0])))
    else:
        event = _plain_event(name, levels, labels, timed)
    values = np.where(np.isnan(codes), np.nan, codes == event)
    return Response(name, values, notes=[_note(name, labels, event, positive)])


def _means_yes(level: str) -> bool:
    return level == "1" or polarity(level) > 0


def _is_constant_flag(levels: Sequence[str]) -> bool:
    return len(levels) == 1 and (levels[0] in ("0", "1") or polarity(levels[0]) != 0)


def _named_event(name: str, positive: str, levels: Sequence[str], labels: Sequence[str]) -> int:
    (position,) = encode([positive], levels)
    if np.isnan(position) or position == UNSEEN:
        raise DataError(
            f"POSITIVE_CLASS is none of the values of field '{name}', which has "
            f"{_described(labels)}; correct it."
        )
    return int(position)


def _plain_event(name: str, levels: Sequence[str], labels: Sequence[str], timed: bool) -> int:
    event = event_level(levels)
    if event is None:
        raise DataError(
            f"field '{name}' has {_described(labels)}, which do not plainly say which is the "
            "event; name it in POSITIVE_CLASS."
        )
    flag = encode(["1"], levels)[0] == event
    if timed and flag and has_words(_NO_EVENT_NAME, name):
        raise DataError(
            f"by its name, field '{name}' may mark those who did not have the event; name the "
            f"value of those who had it in POSITIVE_CLASS, such as {labels[1 - event]}."
        )
    return event


def _described(labels: Sequence[str]) -> str:
    shown = [label for label in labels if not isinstance(label, Withheld)]
    text = counted(len(labels), "different value")
    if not shown:
        return text
    return f"{text} ({'among them ' if len(shown) < len(labels) else ''}{listed(shown)})"


def _note(name: str, labels: Sequence[str], event: int, positive: str) -> str:
    if not isinstance(labels[event], Withheld):
        which = f"'{labels[event]}'"
    else:
        which = "the POSITIVE_CLASS" if positive else "its rare value"
    others = "; the other values end follow-up without it" if len(labels) > 2 else ""
    return f"The event in '{name}' is {which}{others}."
