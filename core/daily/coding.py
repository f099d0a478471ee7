"""Hold a long column of few distinct cells as integer codes, chunk by chunk."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..values.categories import name_codes


class Coded:
    """``distinct`` lists the cells in the order met, and ``first_rows`` where, counting from 1."""

    def __init__(self) -> None:
        self._positions: dict[Any, int] = {}
        self._chunks = [np.empty(0, dtype=np.int32)]
        self._rows = 0
        self.first_rows: list[int] = []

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
        return list(self._positions)

    def spread(self, by_cell: Any) -> np.ndarray:
        """Turn a value per distinct cell into a value per row."""
        self._chunks = [np.concatenate(self._chunks)]
        return np.asarray(by_cell)[self._chunks[0]]

    def names(self) -> tuple[tuple[str, ...], np.ndarray]:
        """Read the cells as names. Return them, and each row's position among them or -1."""
        names, codes = name_codes(self.distinct)
        return names, self.spread(codes.astype(np.int32))
