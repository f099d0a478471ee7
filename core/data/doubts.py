"""Reasons not to use or trust some rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

RELIABILITY_FIELDS = ("reliable", "reason")

Doubts = dict[str, np.ndarray]
"""A reason in plain words, and the rows that it applies to as a boolean mask."""


def tally(doubts: Doubts) -> str:
    """List the reasons that apply to any row, each with its number of rows."""
    return "; ".join(f"{reason}: {rows.sum():,}" for reason, rows in doubts.items() if rows.any())


def any_doubt(doubts: Mapping[str, np.ndarray], rows: int) -> np.ndarray:
    """Mark the rows that have at least one doubt."""
    marked = np.zeros(rows, dtype=bool)
    for mask in doubts.values():
        marked |= mask
    return marked


def reliability(doubts: Doubts, rows: int, unchecked: str | None = None) -> list[list[Any]]:
    """Return the ``reliable`` and ``reason`` columns. What is ``unchecked`` is neither 0 nor 1."""
    texts = reasons(doubts, rows)
    if unchecked:
        return [[0 if text else None for text in texts], [text or unchecked for text in texts]]
    return [[int(text is None) for text in texts], texts]


def reasons(doubts: Mapping[str, np.ndarray], rows: int) -> list[str | None]:
    """Join each row's doubts into one text; ``None`` where it has none."""
    texts: list[str | None] = [None] * rows
    for reason, mask in doubts.items():
        for row in np.flatnonzero(mask).tolist():
            texts[row] = reason if texts[row] is None else f"{texts[row]}; {reason}"
    return texts
