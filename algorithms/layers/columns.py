"""Turn a layer's cells into the tables that models learn from and predict with."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from ...core.errors import InputError
from ...core.table import Feature, Table
from ...core.task import SILENT, Task
from ...core.values.categories import encode, holds_words, learn_levels
from ...core.values.numbers import NumberReader, ValueRules
from .source import Rows, Source


def learn_table(
    source: Source,
    rows: Rows,
    names: Sequence[str],
    rules: ValueRules,
    *,
    categorical: Collection[str] = (),
    measured: bool = False,
    task: Task = SILENT,
) -> tuple[Table, list[str]]:
    """Read whole fields. One that holds words is a category, unless it must be ``measured``."""
    columns, notes = [], []
    for name in names:
        task.check()
        cells = rows.cells[name]
        if name in categorical or (not measured and holds_words(cells)):
            levels = learn_levels(cells)
            column = encode(cells, levels)
            columns.append((Feature(name, levels), column))
            missing = f", {np.isnan(column).sum():,} missing" if np.isnan(column).any() else ""
            notes.append(f"Field '{name}' is read as {len(levels):,} categories{missing}.")
        else:
            reader = NumberReader(name, rules, measured=measured)
            with source.blame():
                columns.append((Feature(name), reader.read(cells)))
            notes += reader.notes()
    return Table.of(columns, len(rows)), notes


def check_among(chosen: Sequence[str], parameter: str, among: Sequence[str], owner: str) -> None:
    for name in chosen:
        if name not in among:
            raise InputError(
                f"{parameter} lists '{name}', which is not in {owner}; add it there too."
            )


class FeatureReader:
    """Reads a model's features from a layer, matched by name, whole or in chunks."""

    def __init__(
        self, source: Source, features: Sequence[Feature], rules: ValueRules, task: Task = SILENT
    ) -> None:
        self._source, self._features = source, features
        self.fields = source.find([f.name for f in features], "the model needs it")
        self._readers = {
            field: NumberReader(
                field, rules, whole_column=partial(source.column, field, task.worker())
            )
            for field, feature in zip(self.fields, features)
            if feature.levels is None
        }

    def read(self, rows: Rows) -> np.ndarray:
        values = np.empty((len(rows), len(self.fields)))
        with self._source.blame():
            for j, (field, feature) in enumerate(zip(self.fields, self._features)):
                if feature.levels is None:
                    values[:, j] = self._readers[field].read(rows.cells[field])
                else:
                    values[:, j] = encode(rows.cells[field], feature.levels)
        return values

    def notes(self) -> list[str]:
        return [note for reader in self._readers.values() for note in reader.notes()]
