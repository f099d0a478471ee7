"""Settle what a model file leaves open, by the user's word or by their own predictions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ...data.table import UNSEEN
from ...runtime.errors import InputError, listed
from ..learners.model import LearnedModel
from ..learners.questions import CellsOf, Question

WORDS = ("best", "all", "dense", "sparse", "codes")
FEW_UNSEEN = 0.1


def answered(model: Any, words: str | Sequence[str]) -> Any:
    """Apply READ_AS."""
    words = [w.strip().lower() for w in (words.split(";") if isinstance(words, str) else words)]
    if unknown := [word for word in words if word not in WORDS]:
        raise InputError(f"READ_AS holds {listed(unknown)}, but knows only {listed(WORDS)}.")
    for question in getattr(model, "questions", ()):
        for word in (word for word in question.answers if word in words):
            model = _without(question.answers[word](model, lambda _: ()), [question])
    return model


def settled(
    model: Any,
    cells_of: CellsOf,
    values_of: Callable[[LearnedModel], np.ndarray],
    check: Callable[[np.ndarray], object] | None,
) -> Any:
    """Return the reading of the file that ``check`` accepts the predictions of.

    Without one, only questions that the cells themselves can settle are tried. ``check`` and
    ``values_of`` raise :class:`InputError` against a reading.
    """
    questions = [q for q in getattr(model, "questions", ()) if check or q.cells_settle]
    if not questions:
        return model
    accepted, errors = [], []
    for reading in _readings(model, questions, cells_of):
        try:
            values = values_of(reading)
            estimate = reading.estimate(values)
            if check:
                check(estimate)
            accepted.append((0.0 if check else unseen_share(reading, values), reading, estimate))
        except InputError as error:
            errors.append(error)
    if not accepted:
        raise errors[0]
    least, best, estimate = min(accepted, key=lambda entry: entry[0])
    rivals = (other for share, _, other in accepted if share <= least + FEW_UNSEEN)
    if all(np.allclose(other, estimate, equal_nan=True) for other in rivals):
        return best
    raise InputError(questions[0].message + " Its rows must tell the readings apart." * bool(check))


def unseen_share(model: LearnedModel, values: np.ndarray) -> float:
    """Return the largest share of a feature's rows whose category the model does not have."""
    columns = (c for feature, c in zip(model.features, values.T) if feature.levels is not None)
    return max((np.sum(c == UNSEEN) / max(np.sum(c == c), 1) for c in columns), default=0.0)


def _readings(model: LearnedModel, questions: list[Question], cells_of: CellsOf) -> Iterator[Any]:
    for answers in product(*(question.answers.values() for question in questions)):
        reading = _without(model, questions)
        for answer in answers:
            reading = answer(reading, cells_of)
        yield reading


def _without(model: LearnedModel, questions: list[Question]) -> LearnedModel:
    return replace(model, questions=tuple(q for q in model.questions if q not in questions))
