"""Write rows to a vector output without losing any."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from qgis.core import QgsFeature, QgsFeatureSink, QgsField, QgsFieldConstraints, QgsFields

from ...core.errors import InputError
from ...core.model import Doubts, reasons
from ...core.names import SHAPEFILE_NAME_LENGTH, folded, short_name
from ...core.task import Task
from ...core.values.spelling import read_number
from .. import compat
from .source import Source

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Column(NamedTuple):
    """A new field. ``kind`` is ``float``, ``int`` or ``str``; the label becomes its alias."""

    name: str
    label: str
    kind: type = float


RELIABILITY = (Column("reliable", "Reliable", int), Column("reason", "Why not reliable", str))


def reliability(doubts: Doubts, rows: int) -> list[list[Any]]:
    """Return the ``reliable`` and ``reason`` columns."""
    texts = reasons(doubts, rows)
    return [[int(text is None) for text in texts], texts]


def merged_fields(
    source: Source | None, columns: Sequence[Column], suffix: str
) -> tuple[QgsFields, list[str]]:
    """Append new columns to a source's fields, renaming those of the source that clash."""
    length = SHAPEFILE_NAME_LENGTH if suffix == ".shp" else None
    new = [column.name for column in columns]
    for i, name in enumerate(new):
        if length and len(name.encode()) > length:
            new[i] = short_name(name, new)
    reserved = {folded(name) for name in new}
    fields, notes = QgsFields(), []
    if source is not None:
        taken = [*new, *source.fields.names()]
        for original in source.fields:
            field, key = QgsField(original), folded(original.name())
            if key[:length] in reserved or (
                suffix == ".gpkg" and _upsets_geopackage(source, field)
            ):
                field.setName(short_name(original.name(), taken, "_in"))
                field.setAlias("")
                taken.append(field.name())
                notes.append(f"Renamed the input's field '{original.name()}' to '{field.name()}'.")
            reserved.add(key)
            fields.append(field)
    for name, column in zip(new, columns):
        fields.append(compat.make_field(name, column.kind))
    return fields, notes


def _upsets_geopackage(source: Source, field: QgsField) -> bool:
    """A GeoPackage takes ``fid`` for its key, and drops rows that repeat a value."""
    if field.name().lower() != "fid":
        return field.name().lower() == "geom"
    if field.constraints().constraints() & QgsFieldConstraints.Constraint.ConstraintUnique:
        return False
    whole_numbers = "int" in field.displayType().lower()
    return not (whole_numbers and source.is_key(field.name()))


class Sink:
    """An open vector output. Set ``style`` to a function that styles the finished layer."""

    def __init__(
        self,
        name: str,
        writer: Any,
        fields: QgsFields,
        columns: Sequence[Column],
        *,
        spreadsheet: bool,
    ) -> None:
        self._name, self._writer, self._fields = name, writer, fields
        self._kinds = [column.kind for column in columns]
        self._stored = dict(zip((c.name for c in columns), fields.names()[-len(columns) :]))
        self._spreadsheet = spreadsheet
        self.style: Callable[[Any], None] | None = None

    def stored_name(self, name: str) -> str:
        """Return a new column's name in the file, where a shapefile has cut it."""
        return self._stored[name]

    def add(self, rows: Sequence[Sequence[Any]], geometries: Iterable[Any] | None = None) -> None:
        """Write new rows."""
        features = [QgsFeature(self._fields) for _ in rows]
        for feature, cells in zip(features, self._cells(list(zip(*rows)))):
            feature.setAttributes(list(cells))
        for feature, geometry in zip(features, geometries or ()):
            if geometry is not None:
                feature.setGeometry(geometry)
        self._write(features)

    def extend(self, features: list[Any], columns: Sequence[Any]) -> None:
        """Write a source's features, each with its cell of every new column."""
        for feature, cells in zip(features, self._cells(columns)):
            attributes = feature.attributes()
            attributes += cells
            feature.setFields(self._fields, False)
            feature.setAttributes(attributes)
        self._write(features)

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
            self.extend(chunk.features, [array[rows] for array in arrays])
            done += len(chunk)
        if done != len(ids):
            raise InputError(f"Layer '{source.name}' changed during the run; run it again.")

    def _cells(self, columns: Sequence[Any]) -> Iterable[tuple[Any, ...]]:
        """QGIS drops a row that holds a NumPy scalar, and only some formats read NaN as NULL."""
        plain = []
        for kind, column in zip(self._kinds, columns):
            if kind is str:
                plain.append(
                    [self._as_text(cell) for cell in column] if self._spreadsheet else column
                )
                continue
            numbers = np.array(column, dtype=float)
            missing = ~np.isfinite(numbers)
            numbers[missing] = 0
            cells = numbers.astype(kind).tolist()
            for row in np.flatnonzero(missing).tolist():
                cells[row] = None
            plain.append(cells)
        return zip(*plain)

    @staticmethod
    def _as_text(cell: str | None) -> str | None:
        """Keep a spreadsheet from running a name such as ``=1+1``."""
        risky = (
            isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) and read_number(cell) is None
        )
        return f"'{cell}" if risky else cell

    def _write(self, features: list[Any]) -> None:
        if features and not self._writer.addFeatures(features, QgsFeatureSink.Flag.FastInsert):
            raise self._failure()

    def flush(self) -> None:
        if not self._writer.flushBuffer():
            raise self._failure()

    def _failure(self) -> InputError:
        cause = " ".join(self._writer.lastError().split()) or "no cause given"
        return InputError(
            f"{self._name} could not be written ({cause}); check the free disk space, or choose "
            "another file or format."
        )

    def close(self) -> None:
        """Dropping the writer is what commits and closes its file."""
        self._writer = None
