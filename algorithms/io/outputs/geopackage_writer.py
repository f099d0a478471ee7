"""Fill an empty layer of a staged GeoPackage by columns, through SQLite itself."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import ogr

from ... import compat
from ..layers.batches import WKB_POINT
from ..layers.plain_rows import Originals, as_plain
from .databases import add_spatial_index, quoted
from .layout import Layout
from .row_writers import RowWriter

_STORED_POINT = np.dtype(
    [
        ("magic", "S2"),
        ("version", "u1"),
        ("flags", "u1"),
        ("srs", "<i4"),
        ("wkb", WKB_POINT),
    ]
)
"""The standard's header, and then the point."""

_LITTLE_ENDIAN = 1
_EMPTY = 16

_CELLS_IN_A_STATEMENT = 999
"""The most that every release of SQLite takes. One statement for each row is twice as slow."""

_GEOMETRY = "SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
_SET_EXTENT = "UPDATE gpkg_contents SET min_x=?, min_y=?, max_x=?, max_y=? WHERE table_name = ?"


class GeoPackageWriter(RowWriter):
    """The layer must be without a spatial index, which it gets at the end."""

    @staticmethod
    def takes(layout: Layout) -> bool:
        """Say whether it can write this layer: a table or points, with plain fields."""
        return (
            layout.suffix == ".gpkg"
            and layout.wkb_type in (compat.WKB_NONE, compat.WKB_POINT)
            and len(layout.fields) < _CELLS_IN_A_STATEMENT
            and all(compat.field_kind(field) for field in layout.fields)
        )

    def __init__(self, path: Path, layer: str, layout: Layout) -> None:
        self._path = path
        self._layer = layer
        self._layout = layout
        self._low = np.full(2, np.inf)
        self._high = np.full(2, -np.inf)
        with _as_os_error():
            self._database = sqlite3.connect(path)
            # A staged file is thrown away after any failure, and is synced before its delivery.
            self._database.execute("PRAGMA journal_mode = OFF")
            self._database.execute("PRAGMA synchronous = OFF")
            geometry = self._database.execute(_GEOMETRY, [layer]).fetchone()
        self._geometry: str | None = geometry and geometry[0]
        self._srs: int | None = geometry and geometry[1]

    def write(self, rows: Originals, columns: list[list[Any]]) -> None:
        plain = as_plain(rows)
        names = self._layout.fields.names()
        columns = [*plain.columns, *columns]
        if self._geometry:
            names.append(self._geometry)
            columns.append(self._stored(plain.points))
        cells = list(chain.from_iterable(zip(*columns)))
        step = _CELLS_IN_A_STATEMENT // len(names) * len(names)
        table = f"{quoted(self._layer)} ({','.join(map(quoted, names))})"
        start = f"INSERT INTO {table} VALUES "  # nosec B608
        one_row = f"({','.join('?' * len(names))})"
        with _as_os_error():
            for first in range(0, len(cells), step):
                some = cells[first : first + step]
                values = ",".join([one_row] * (len(some) // len(names)))
                self._database.execute(start + values, some)

    def _stored(self, xy: np.ndarray) -> list[Any]:
        """Return each point as a GeoPackage holds it, and widen the extent to take them in."""
        points = np.zeros(len(xy), _STORED_POINT)
        points["magic"] = b"GP"
        points["flags"] = _LITTLE_ENDIAN + _EMPTY * np.isnan(xy[:, 0])
        points["srs"] = self._srs
        points["wkb"]["little_endian"] = 1
        points["wkb"]["type"] = ogr.wkbPoint
        points["wkb"]["xy"] = xy
        self._low = np.fmin(self._low, np.fmin.reduce(xy, initial=np.inf))
        self._high = np.fmax(self._high, np.fmax.reduce(xy, initial=-np.inf))
        # SQLite's module takes a bytearray as it is, but looks for an adapter for bytes.
        return list(map(bytearray, points.view(f"V{points.itemsize}").tolist()))

    def finish(self) -> None:
        with _as_os_error():
            if (self._low <= self._high).all():
                extent = [*self._low.tolist(), *self._high.tolist()]
                self._database.execute(_SET_EXTENT, [*extent, self._layer])
            self._database.commit()
        self.close()
        if self._geometry:
            add_spatial_index(self._path, self._layer)

    def close(self) -> None:
        self._database.close()


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise OSError(0, str(error)) from None
