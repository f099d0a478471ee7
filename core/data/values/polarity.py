"""Which of two classes says that something happened, such as ``died`` against ``survived``."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..names import folded, words_of
from .spelling import read_number


def _phrases(text: str) -> frozenset[str]:
    return frozenset(" ".join(words_of(phrase)) for phrase in text.split(","))


_YES = _phrases(
    "yes, y, true, t, ja, oui, sí, sim, wahr, vrai, present, presence, positive, pos, case, event, "
    "died, dead, death, deceased, fatal, failed, failure, ill, sick, unwell, diseased, affected"
)
# Beside one of these, the other class is the event whatever its name, as asthma is beside control.
_NO_EVENT = _phrases("censored, control, none, no event, event free, healthy, background")
# Beside one of these, an unfamiliar word may as well be another way of not having the event.
_NO = _NO_EVENT | _phrases(
    "no, n, false, f, nein, nee, nej, non, não, falsch, faux, absent, absence, negative, neg, "
    "alive, living, survived, survivor, surviving, survival, stable"
)
_UNDECIDED = re.compile(r"unknown|unclear|unsure|lost|withdr|refused|other")
_NEGATION = re.compile(r"(?:did not |not |no |never |without |non ?|un)(.+)")


def polarity(level: str) -> int:
    """Return 1 for a word that plainly means an event, -1 for one that means none, and else 0."""
    words = _words(level)
    if words in _YES:
        return 1
    if words in _NO:
        return -1
    negated = _NEGATION.fullmatch(words)
    if negated:
        return -polarity(negated[1])
    return -1 if words.endswith(" free") else 0


def event_level(levels: Sequence[str]) -> int | None:
    """Return which of two levels is the event, or ``None`` if they do not plainly say.

    Of two numbers, zero means no. 1 and 2 do not say: the event is 2 in R, and 1 in most surveys.
    """
    numbers = [number.value for level in levels if (number := read_number(level))]
    if 0 in numbers and len(numbers) == 2:
        return 1 - numbers.index(0)
    if set(numbers) == {-1, 1}:
        return numbers.index(1)
    for position, level in enumerate(levels):
        if _is_event_beside(level, levels[1 - position]):
            return position
    return None


def positive_level(levels: Sequence[str]) -> int:
    """Pick the class whose probability a model gives: the one that means yes, else the last.

    Unlike an event, either will do: it is the same model, and its outputs name the class.
    """
    if (position := event_level(levels)) is not None:
        return position
    return 0 if polarity(levels[0]) > polarity(levels[1]) else 1


def _is_event_beside(level: str, other: str) -> bool:
    if polarity(level) != 0:
        return polarity(level) > 0 > polarity(other)
    if polarity(other) > 0 or _UNDECIDED.search(_words(level)):
        return False
    if _words(other) == f"{_words(level)} free":
        return True
    negated = _NEGATION.fullmatch(_words(other))
    return _words(other) in _NO_EVENT or (negated is not None and negated[1] == _words(level))


def _words(level: str) -> str:
    """Leave out the code in a label such as ``1:DECEASED``."""
    return " ".join(word for word in words_of(folded(level)) if not word.isdecimal())
