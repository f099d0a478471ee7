"""Decide whether a column holds numbers or categories, and read it as such."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...runtime.errors import DataError, counted
from ...runtime.task import SILENT, Task
from ..table import Feature, Table
from .categories import encode, holds_words, learn_levels, name_codes
from .codes import is_total, read_each
from .numbers import NumberReader
from .rules import ValueRules

MOST_BY_VALUES = 1000


def learn_table(
    cells: Mapping[str, Sequence[Any]],
    rows: int,
    rules: ValueRules,
    *,
    categorical: Collection[str] = (),
    measured: bool = False,
    limits: np.ndarray | None = None,
    task: Task = SILENT,
) -> tuple[Table, list[str]]:
    """Read whole columns. One that holds words is a category, unless it must be ``measured``.

    See ``NumberReader`` on ``limits``.
    """
    readers = {name: NumberReader(name, rules, measured=measured, limits=limits) for name in cells}
    notes = []

    def learn(name: str) -> tuple[Feature, np.ndarray]:
        task.check()
        column, reader, feature = cells[name], readers[name], Feature(name)
        if name in categorical or (not measured and holds_words(column, rules)):
            feature = Feature(name, learn_levels(reader.without_codes(column)))
            notes.append(f"Field '{name}' is read as {len(feature.levels or ()):,} categories.")
        values = read_column(feature, column, reader)
        if feature.levels is None and is_total(values):
            raise DataError(
                f"row {np.flatnonzero(~np.isnan(values))[-1] + 1} of field '{name}' is the total "
                "of the rows above it; delete that row."
            )
        notes.extend(reader.notes())
        return feature, values

    table = Table.of(read_each(partial(learn, name) for name in cells), rows)
    if not measured or all(np.isnan(reader.nondetects).all() for reader in readers.values()):
        return table, notes
    nondetects = np.column_stack([reader.nondetects for reader in readers.values()])
    return replace(table, nondetects=nondetects, censored=rules.nondetects == "censored"), notes


def read_column(feature: Feature, cells: Sequence[Any], reader: NumberReader) -> np.ndarray:
    """Return a feature's numbers or category codes. ``reader`` keeps the count of missing ones."""
    if feature.levels is None:
        return reader.read(cells)
    return reader.tally(encode(reader.without_codes(cells), feature.levels))


def by_table(name: str, cells: Sequence[Any]) -> Table:
    """Read BY_FIELD, whose cells are labels whatever their type."""
    labels = learn_levels(cells, names=True)
    if not labels:
        raise DataError(f"field '{name}', the BY_FIELD, is empty; fill it or leave it out.")
    if len(labels) > MOST_BY_VALUES:
        raise DataError(
            f"field '{name}', the BY_FIELD, has {len(labels):,} values and the limit is "
            f"{MOST_BY_VALUES:,}; choose a coarser field."
        )
    return Table.of([(Feature(name, labels), encode(cells, labels, names=True))], len(cells))


def read_groups(name: str, cells: Sequence[Any], parameter: str) -> tuple[np.ndarray, list[str]]:
    """Number the values of the field that a ``parameter`` names, with -1 where a cell is empty."""
    numbers = name_codes(cells)[1]
    empty = int((numbers < 0).sum())
    if empty == len(numbers):
        raise DataError(f"field '{name}', the {parameter}, is empty; fill it or leave it out.")
    note = f"Field '{name}' is empty in {counted(empty, 'row')}; each is a group of its own."
    return numbers, [note] if empty else []
