"""The models that were trained without each fold, with which a model answers for its own rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.observations import Observations
from ...data.table import Feature, row_groups
from ...runtime.record import Record
from .fingerprints import Fingerprints, TrainedRows
from .forest import Forest
from .linear import Linear
from .prepared import SCORERS

_APART = 100.0
"""Wider than the squares in which places are hashed."""


@dataclass(frozen=True)
class FoldModels:
    """Each of the ``scorers`` never saw the rows that its entry in ``rows`` recognises.

    Its entry in ``places`` knows them by their place alone, in case their features were rounded.
    """

    scorers: Sequence[Forest | Linear] = ()
    rows: Sequence[TrainedRows] = ()
    places: Sequence[TrainedRows] = ()

    @classmethod
    def of(
        cls, scorers: Sequence[Forest | Linear], samples: Observations, folds: np.ndarray
    ) -> FoldModels:
        """``folds`` has the position of the scorer that did not see each of the ``samples``."""
        values = samples.covariates.values
        rows = Fingerprints(values, _with_stand_ins(values, samples.xy))
        places = Fingerprints(values[:, :0], samples.xy)
        own = [folds == fold for fold in range(len(scorers))]
        return cls(
            scorers,
            [TrainedRows.learn(rows, samples.space, marked) for marked in own],
            [TrainedRows.learn(places, samples.space, marked) for marked in own],
        )

    def positions(self, values: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Return the scorer that did not see each row. A new row gets one past the last.

        It does no harm if one is taken for a training row, since no scorer has seen it.
        """
        positions = np.full(len(values), len(self.scorers))
        if not self.scorers:
            return positions
        places = Fingerprints(values[:, :0], xy)
        for position, known in enumerate(self.places):
            positions[known.match(places)] = position
        rows = Fingerprints(values, _with_stand_ins(values, xy))
        for position, known in enumerate(self.rows):
            positions[known.may_match(rows)] = position
        return positions

    def to_record(self) -> list[dict[str, Any]]:
        """Return its entry in a model file."""
        return [
            {
                "scorer": {"kind": scorer.kind, **scorer.to_record()},
                "rows": rows.to_record(),
                "places": places.to_record(),
            }
            for scorer, rows, places in zip(self.scorers, self.rows, self.places)
        ]

    @classmethod
    def within(cls, model: Record, features: Sequence[Feature]) -> FoldModels:
        """Read and check those in the file of a ``model``."""
        entries = model.records("folds") if model.has("folds") else []
        scorers = [entry.record("scorer") for entry in entries]
        return cls(
            [SCORERS[own.choice("kind", SCORERS)].from_record(own, features) for own in scorers],
            [TrainedRows.from_record(entry.record("rows")) for entry in entries],
            [TrainedRows.from_record(entry.record("places")) for entry in entries],
        )


def _with_stand_ins(values: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Know a row that has no place by how many rows with its features come before it."""
    unplaced = np.isnan(xy).any(axis=1)
    if not unplaced.any():
        return xy
    _, alike = row_groups(values[unplaced].astype(np.float32))
    order = np.argsort(alike, kind="stable")
    before = np.empty(len(alike))
    before[order] = np.arange(len(alike)) - np.searchsorted(alike[order], alike[order])
    xy = xy.copy()
    xy[unplaced] = _APART * before[:, None]
    return xy
