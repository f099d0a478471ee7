"""Turn a layer's cells into the tables that models learn from and predict with."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.table import Feature, Table
from ...core.task import SILENT, Task
from ...core.values.columns import learn_table, read_column
from ...core.values.numbers import NumberReader, ValueRules
from .source import Rows, Source


def read_table(
    source: Source, rows: Rows, names: Sequence[str], rules: ValueRules, **options: Any
) -> tuple[Table, list[str]]:
    """Apply :func:`learn_table` to some of a layer's fields."""
    with source.blame():
        return learn_table({name: rows.cells[name] for name in names}, len(rows), rules, **options)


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
        self._readers = [
            NumberReader(field, rules, whole_column=partial(source.column, field, task.worker()))
            for field in self.fields
        ]

    def read(self, rows: Rows) -> np.ndarray:
        with self._source.blame():
            columns = [
                (feature, read_column(feature, rows.cells[reader.name], reader))
                for feature, reader in zip(self._features, self._readers)
            ]
        return Table.of(columns, len(rows)).values

    def notes(self) -> list[str]:
        return [note for reader in self._readers for note in reader.notes()]
