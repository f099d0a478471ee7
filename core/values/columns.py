"""Decide whether a column holds numbers or categories, and read it as such."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..table import Feature, Table
from ..task import SILENT, Task
from .categories import encode, holds_words, learn_levels
from .numbers import NumberReader, ValueRules


def learn_table(
    cells: Mapping[str, Sequence[Any]],
    rows: int,
    rules: ValueRules,
    *,
    categorical: Collection[str] = (),
    measured: bool = False,
    task: Task = SILENT,
) -> tuple[Table, list[str]]:
    """Read whole columns. One that holds words is a category, unless it must be ``measured``."""
    columns, notes = [], []
    for name, column in cells.items():
        task.check()
        reader = NumberReader(name, rules, measured=measured)
        if name in categorical or (not measured and holds_words(column)):
            feature = Feature(name, learn_levels(reader.without_codes(column)))
            notes.append(f"Field '{name}' is read as {len(feature.levels or ()):,} categories.")
        else:
            feature = Feature(name)
        columns.append((feature, read_column(feature, column, reader)))
        notes += reader.notes()
    return Table.of(columns, rows), notes


def read_column(feature: Feature, cells: Sequence[Any], reader: NumberReader) -> np.ndarray:
    """Return a feature's numbers or category codes. ``reader`` keeps the count of missing ones."""
    if feature.levels is None:
        return reader.read(cells)
    return reader.tally(encode(reader.without_codes(cells), feature.levels))
