"""The columns with which the daily files of EPA's AirData describe one site-day several times.

A sampler (POC) can have a row for each sample duration, for each pollutant standard, and with
exceptional events both included and excluded. People breathe the events too, so those rows win.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..values.categories import label
from ..values.coded import Coded
from ..values.rules import parse_cell

EVENT, DURATION, PERCENT, SAMPLER = "Event Type", "Sample Duration", "Observation Percent", "POC"
COLUMNS = (EVENT, DURATION, PERCENT, SAMPLER)
UNUSABLE = 99
FEWEST_HOURS_PERCENT = 75
_OF_HOURS = 1


def spellings(column: str) -> tuple[str, ...]:
    """A shapefile cuts Observation Count to Observatio, and so gives the percent another name."""
    return ("Observat_1", PERCENT, "Percent Complete") if column == PERCENT else (column,)


def preferences(columns: Mapping[str, Coded], rows: int) -> np.ndarray:
    """Rank each row among those of its sampler and day: lowest wins, and UNUSABLE never does."""
    rank = np.zeros(rows, dtype=np.int8)
    if EVENT in columns:
        rank += (
            columns[EVENT]
            .spread([4 * ("exclu" in t) for t in _texts(columns[EVENT])])
            .astype(np.int8)
        )
    duration = np.full(rows, _OF_HOURS, dtype=np.int8)
    if DURATION in columns:
        orders = [
            0 if t.startswith("24") else _OF_HOURS if t.startswith("1 h") else 2
            for t in _texts(columns[DURATION])
        ]
        duration = columns[DURATION].spread(orders).astype(np.int8)
        rank += duration
    if PERCENT in columns:
        readings = [parse_cell(cell) for cell in columns[PERCENT].distinct]
        short = [bool(r and r.value < FEWEST_HOURS_PERCENT) for r in readings]
        # A field of shares, from 0 to 1, is not EPA's.
        if any(r and r.value > 1 for r in readings):
            rank[columns[PERCENT].spread(short).astype(bool) & (duration > 0)] = UNUSABLE
    return rank


def _texts(column: Coded) -> list[str]:
    return [(label(cell) or "").lower() for cell in column.distinct]


def notes(rank: np.ndarray) -> list[str]:
    """Say how the rows were chosen."""
    found = [
        "Read as an EPA daily file: a sampler's day is its 24-hour value with exceptional events "
        "included, and the samplers at a site are averaged."
    ]
    if short := int((rank == UNUSABLE).sum()):
        found.append(
            f"Left out {short:,} rows that cover under {FEWEST_HOURS_PERCENT}% of their day."
        )
    return found
