"""Hold a long column of few distinct cells as integer codes, chunk by chunk."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


class Coded:
    """``distinct`` lists the cells in the order met, and ``first_rows`` where, counting from 1."""

    def __init__(self, cells: Sequence[Any] = ()) -> None:
        self._positions: dict[Any, int] = {}
        self._chunks = [np.empty(0, dtype=np.int32)]
        self._distinct: list[Any] = []
        self._rows = 0
        self.first_rows: list[int] = []
        self.add(cells)

    def add(self, cells: Sequence[Any]) -> None:
        known = len(self._positions)
        for cell in dict.fromkeys(cells):
            self._positions.setdefault(cell, len(self._positions))
        codes = np.fromiter(map(self._positions.__getitem__, cells), np.int32, len(cells))
        if len(self._positions) > known:
            found, first = np.unique(codes, return_index=True)
            self.first_rows += (first[found >= known] + self._rows + 1).tolist()
        self._chunks.append(codes)
        self._rows += len(cells)

    @property
    def distinct(self) -> list[Any]:
        if len(self._distinct) < len(self._positions):
            self._distinct = list(self._positions)
        return self._distinct

    @property
    def codes(self) -> np.ndarray:
        """Each row's position in ``distinct``."""
        if len(self._chunks) > 1:
            self._chunks = [np.concatenate(self._chunks)]
        return self._chunks[0]

    def spread(self, by_cell: Any) -> np.ndarray:
        """Turn a value per distinct cell into a value per row."""
        return np.asarray(by_cell)[self.codes]
