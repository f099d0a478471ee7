"""Make sure that the model being explained is the one that the user has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.observations import Places
from ..data.table import UNSEEN
from ..data.values.categories import encode, holds_words
from ..data.values.numbers import NumberReader
from ..data.values.rules import ValueRules
from ..models.protocol import Model
from ..runtime.errors import DataError, InputError
from ..validation.metrics import METRICS

_TOLERANCE = 1e-4
_REVERSED_AUC = 0.4


def predictions_to_check(model: Model, places: Places) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a model's first output, or its probabilities, and its classes."""
    columns = model.predict(places).columns
    outputs = [output for output in model.outputs() if output.role in ("value", "score")]
    classes = getattr(model, "classes", ())
    if len(classes) > 2:
        return np.column_stack([columns[output.name] for output in outputs]), classes
    return columns[outputs[0].name], classes


def check_predictions(
    name: str,
    cells: Sequence[Any],
    ours: np.ndarray,
    classes: Sequence[str],
    rules: ValueRules,
    threshold: float = 0.5,
) -> str:
    """Compare the user's numbers, probabilities or classes with ours. Return a line for the log."""
    labels = encode(cells, classes) if classes else np.full(len(cells), UNSEEN)
    if classes and (ours.ndim == 2 or holds_words(cells) or not (labels == UNSEEN).any()):
        theirs, tolerance = labels, 0.0
        ours = (
            ours.argmax(axis=1)
            if ours.ndim == 2
            else np.where(np.isnan(ours), np.nan, ours > threshold)
        )
    else:
        theirs = NumberReader(name, rules, guarded=False).read(cells)
        spread = float(np.nanstd(ours)) if np.isfinite(ours).any() else 0.0
        tolerance = _TOLERANCE * spread + min(_rounding(theirs), spread / 20)
    given = ~np.isnan(theirs)
    if not given.any():
        raise DataError(f"field '{name}', the CHECK_FIELD, is empty; fill it or leave it out.")
    differs = np.flatnonzero(given & ~(np.abs(ours - theirs) <= tolerance + 1e-6 * np.abs(theirs)))
    if len(differs):
        row = differs[0]
        raise DataError(
            f"the model's predictions differ from CHECK_FIELD '{name}' in {len(differs):,} of "
            f"{given.sum():,} rows (row {row + 1}: {ours[row]:.6g} against {theirs[row]:.6g}); "
            "check that it is the same model, and that the features have the same units and codes."
        )
    return f"The predictions match '{name}' in all {given.sum():,} rows that have it."


def _rounding(values: np.ndarray) -> float:
    """Return half the last decimal place, if the values were rounded to a few of them."""
    for decimals in range(7):
        if np.allclose(values, np.round(values, decimals), rtol=1e-12, atol=0, equal_nan=True):
            return 0.5 * 10.0**-decimals
    return 0.0


def check_class_order(predicted: np.ndarray, target: np.ndarray, classes: Sequence[str]) -> None:
    """Refuse a guess at the positive class that makes the model clearly worse than chance."""
    known = np.isfinite(predicted) & (target >= 0)
    if known.any() and METRICS["auc"].score_of(target[known], predicted[known]) < _REVERSED_AUC:
        raise InputError(
            f"The model seems to give the probability of '{classes[0]}', not '{classes[1]}'; set "
            "POSITIVE_CLASS to the class that was coded 1 in training."
        )
