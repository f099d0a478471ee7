"""Write rows to a vector output without losing any."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qgis.core import QgsFeature

from ....core.runtime.errors import InputError
from ....core.runtime.task import Task
from ..layers.plain_rows import Originals, PlainRows, first_shape
from ..layers.source import Source
from .destinations import WORKBOOKS
from .layout import Column, Layout
from .row_writers import RowWriter
from .styling import Styles

_MOST_SHEET_ROWS = 1_048_575

RELIABILITY = (Column("reliable", "Reliable", int), Column("reason", "Why not reliable", str))


def check_sheet_rows(name: str, suffix: str, rows: int) -> None:
    if rows > _MOST_SHEET_ROWS and suffix in WORKBOOKS:
        raise InputError(
            f"{name} has more than the {_MOST_SHEET_ROWS:,} rows that a sheet can hold; "
            "choose a GeoPackage or a CSV."
        )


def _whole_numbers(column: Any) -> bool:
    return isinstance(column, list) and set(map(type, column)) <= {int, type(None)}


class Sink:
    """An open vector output. Set its ``style``, and any ``verdicts`` by the name of a style."""

    def __init__(self, name: str, writer: RowWriter, layout: Layout) -> None:
        self._name = name
        self._writer = writer
        self._layout = layout
        self.style: Styles | None = None
        self.verdicts: dict[str, str] = {}
        self.rows = 0
        self.first_geometry: Any = None

    def stored_name(self, name: str) -> str:
        """Return a new column's name in the file, where a shapefile has cut it."""
        return self._layout.stored[name]

    def add(self, rows: Sequence[Sequence[Any]], geometries: Iterable[Any] | None = None) -> None:
        """Write new rows."""
        features = [QgsFeature() for _ in rows]
        for feature, geometry in zip(features, geometries or ()):
            if geometry is not None:
                feature.setGeometry(geometry)
        self.extend(features, list(zip(*rows)))

    def add_columns(self, columns: Sequence[Any], points: np.ndarray | None = None) -> None:
        """Write new rows that are given by column, without geometry or with their ``points``."""
        nowhere = np.full((len(columns[0]), 2), np.nan)
        self.extend(PlainRows([], nowhere if points is None else points), columns)

    def extend(self, rows: Originals, columns: Sequence[Any]) -> None:
        """Write a source's rows, each with its cell of every new column."""
        self.rows += len(rows)
        check_sheet_rows(self._name, self._layout.suffix, self.rows)
        if self.first_geometry is None and self._layout.is_spatial:
            self.first_geometry = first_shape(rows)
        if len(rows):
            kinds = (column.kind for column in self._layout.columns)
            self._writer.write(rows, list(map(_plain_cells, kinds, columns)))

    def extend_all(
        self, source: Source, ids: list[int], columns: Sequence[Any], task: Task
    ) -> None:
        """Write the whole source again, with columns that follow the order of ``ids``."""
        arrays = [c if isinstance(c, np.ndarray) else np.array(c, dtype=object) for c in columns]
        positions: dict[int, int] = {}
        done = 0
        for chunk in source.chunks([], task, locate=False, whole=True):
            rows: Any = slice(done, done + len(chunk))
            if chunk.ids != ids[rows]:
                # A database need not return its rows in the same order twice.
                positions = positions or {id_: row for row, id_ in enumerate(ids)}
                rows = [positions[id_] for id_ in chunk.ids]
            self.extend(chunk.originals, [array[rows] for array in arrays])
            done += len(chunk)
        if done != len(ids):
            raise InputError(f"Layer '{source.name}' changed during the run; run it again.")


def _plain_cells(kind: type, column: Any) -> list[Any]:
    """QGIS drops a row that holds a NumPy scalar, and only some formats read NaN as NULL."""
    # An identifier may have more digits than a float holds.
    if kind is str or (kind is int and _whole_numbers(column)):
        return list(column)
    numbers = np.array(column, dtype=float)
    missing = ~np.isfinite(numbers)
    numbers[missing] = 0
    cells = numbers.astype(kind).tolist()
    for row in np.flatnonzero(missing).tolist():
        cells[row] = None
    return cells
