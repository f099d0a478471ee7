"""Bind learned models to samples, so that each sample is answered by a model that never saw it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ...data.table import Feature, category_columns
from ..protocol import Probe
from .leaf_finding import Change


class Estimating(Protocol):
    """What a probe needs of a ``LearnedModel``."""

    @property
    def features(self) -> tuple[Feature, ...]: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def is_wide(self) -> bool: ...

    def estimate(self, values: np.ndarray) -> np.ndarray: ...

    def estimates_changed(
        self, values: np.ndarray, changes: Sequence[Change]
    ) -> list[np.ndarray]: ...


def probe_of(models: Sequence[Estimating], positions: np.ndarray, values: np.ndarray) -> Probe:
    """Each row of ``values`` is answered by the one of the ``models`` at its position."""
    first = models[0]
    of_classes = (len(first.classes),) if len(first.classes) > 2 else ()

    def by_model(rows: np.ndarray) -> list[tuple[Estimating, np.ndarray | slice]]:
        own = positions[rows]
        used = np.flatnonzero(np.bincount(own)).tolist()
        return [(models[k], own == k if len(used) > 1 else slice(None)) for k in used]

    def predict(shuffled: np.ndarray, rows: np.ndarray) -> np.ndarray:
        predicted = np.empty((len(rows), *of_classes))
        for model, own in by_model(rows):
            predicted[own] = model.estimate(shuffled[own])
        return predicted

    def shortcut(rows: np.ndarray, changes: Sequence[Change]) -> list[np.ndarray]:
        found = [np.empty(new.shape + of_classes) for _, new in changes]
        for model, own in by_model(rows):
            changed = model.estimates_changed(values[rows[own]], [(j, n[own]) for j, n in changes])
            for whole, predicted in zip(found, changed):
                whole[own] = predicted
        return found

    return Probe(
        names=tuple(feature.name for feature in first.features),
        values=values,
        predict=predict,
        classes=first.classes,
        unordered=category_columns(first.features),
        shortcut=shortcut if all(model.is_wide for model in models) else None,
    )
