"""What a regression explains: measurements, cases, counts or times to an event."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Outcome:
    """``values`` by row; 1 for a case or an event. ``size`` is what a count is out of.

    A row of a Cox model is at risk after its ``entry`` and up to its ``exit``, beside the rows of
    the same number in ``strata``.
    """

    family: str
    name: str
    values: np.ndarray
    size: np.ndarray | None = None
    entry: np.ndarray | None = None
    exit: np.ndarray | None = None
    strata: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def durations(self) -> np.ndarray:
        """Each row's time at risk in a Cox model, and else 1."""
        if self.exit is None:
            return np.ones(len(self))
        return self.exit if self.entry is None else self.exit - self.entry

    def take(self, rows: np.ndarray) -> Outcome:
        size, entry, exit_, strata = (
            None if column is None else column[rows]
            for column in (self.size, self.entry, self.exit, self.strata)
        )
        return Outcome(self.family, self.name, self.values[rows], size, entry, exit_, strata)
