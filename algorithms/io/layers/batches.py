"""Have GDAL read a file by whole columns, which is many times faster than one feature at a time.

The cells are those that QGIS would give. Where they might not be, QGIS reads the layer.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from osgeo import gdal, ogr
from qgis.core import QgsGeometry

from ....core.runtime.errors import DataError
from ... import compat
from ..datasets import checked, open_dataset
from .cells import uri_parts
from .locations import location_of

_FORMATS = (".gpkg", ".csv", ".shp")
"""Not FlatGeobuf, whose columns GDAL garbles after a row without geometry."""

_WHOLE_FILE = {"path", "layerName", "layerId", "openOptions"}
"""The parts of a URI that leave out no rows."""

_PLAIN_TYPES = (ogr.OFTString, ogr.OFTInteger, ogr.OFTInteger64, ogr.OFTReal)
"""Not dates. In a column, GDAL turns one that it cannot read into 1970-01-01."""

_PLAIN_SUBTYPES = (ogr.OFSTNone, ogr.OFSTBoolean, ogr.OFSTInt16)

SOUND_COLUMNS = int(gdal.VersionInfo()) >= 3_090_000
"""Earlier releases can turn false into true, and give every text the room of the longest.

They are trusted only with some fields of a CSV that is all text.
"""

WKB_POINT = np.dtype([("little_endian", "u1"), ("type", "<u4"), ("xy", "<f8", 2)])


class Batch(NamedTuple):
    """Consecutive rows. ``points`` is NaN where a row has none, or they were not asked for."""

    ids: list[int]
    cells: dict[str, list[Any]]
    points: np.ndarray


@dataclass(frozen=True)
class ColumnFile:
    """A layer that is all of a file's. ``plain`` names the fields that can be read by column."""

    parts: dict[str, Any]
    plain: frozenset[str]
    has_shapes: bool

    @classmethod
    def behind(cls, layer: Any) -> ColumnFile | None:
        """Return ``None`` before GDAL 3.6, or if QGIS shows anything but what the file holds."""
        if layer.providerType() != "ogr" or not hasattr(ogr.Layer, "GetArrowStreamAsNumPy"):
            return None
        parts = uri_parts("ogr", layer.source())
        path = Path(parts.get("path", ""))
        if path.suffix.lower() not in _FORMATS or not path.is_file() or set(parts) - _WHOLE_FILE:
            return None
        if layer.isEditable() or layer.dataProvider().encoding().lower() != "utf-8":
            return None
        _dataset, table = _open(parts)
        if table is None:
            return None
        key = [table.GetFIDColumn()] if table.GetFIDColumn() else []
        if layer.fields().names() != [*key, *(field.GetName() for field in table.schema)]:
            return None
        all_text = all(field.GetType() == ogr.OFTString for field in table.schema)
        if not (SOUND_COLUMNS or (all_text and path.suffix.lower() == ".csv")):
            return None
        plain = [
            field.GetName()
            for field in table.schema
            if field.GetType() in _PLAIN_TYPES and field.GetSubType() in _PLAIN_SUBTYPES
        ]
        has_shapes = layer.wkbType() not in (compat.WKB_NONE, compat.WKB_POINT)
        return cls(parts, frozenset([*key, *plain]), has_shapes)

    @property
    def path(self) -> Path:
        return Path(self.parts["path"])

    def serves(self, names: Sequence[str], *, geometry: bool, whole: bool) -> bool:
        """Say whether it can give these fields, and any ``geometry``: only points in a plane."""
        if not SOUND_COLUMNS and (geometry or whole):
            return False
        return self.plain.issuperset(names) and not (geometry and self.has_shapes)

    def batches(self, names: Sequence[str], size: int, *, geometry: bool) -> Iterator[Batch]:
        """Yield the named fields, for at most ``size`` rows at a time."""
        _dataset, table = _open(self.parts)
        if table is None:
            raise DataError("its file cannot be opened any more; check that it is still there.")
        ignored = [field.GetName() for field in table.schema if field.GetName() not in names]
        table.SetIgnoredFields(ignored if geometry else [*ignored, "OGR_GEOMETRY"])
        key = table.GetFIDColumn() or "OGC_FID"
        shapes = table.GetGeometryColumn() or "wkb_geometry"
        with table.GetArrowStreamAsNumPy([f"MAX_FEATURES_IN_BATCH={size}"]) as stream:
            while batch := _next_batch(stream):
                ids = batch[key].tolist()
                points = _points(batch[shapes]) if geometry else np.full((len(ids), 2), np.nan)
                yield Batch(ids, {name: _cells(batch[name]) for name in names}, points)


def _open(parts: dict[str, Any]) -> tuple[Any, Any]:
    """Return a dataset and its layer, which lasts only as long as the dataset is kept."""
    options = tuple(parts.get("openOptions", ()))
    if parts["path"].lower().endswith(".shp"):
        options += ("ENCODING=",)  # As in QGIS, the text is taken as it is stored.
    dataset = open_dataset(parts["path"], gdal.OF_VECTOR, options)
    if dataset is None:
        return None, None
    return dataset, dataset.GetLayer(parts.get("layerName", parts.get("layerId", 0)))


def _next_batch(stream: Any) -> dict[str, np.ndarray] | None:
    try:
        return checked(stream.GetNextRecordBatch)
    except OSError as error:
        raise DataError(
            f"its file cannot be read to the end ({error.strerror}); repair it, or get a new copy."
        ) from None


def _cells(column: np.ndarray) -> list[Any]:
    """Return text or numbers, with ``None`` for NULL."""
    cells = _values(np.ma.getdata(column))
    for row in np.flatnonzero(np.ma.getmask(column)).tolist():
        cells[row] = None
    return cells


def _values(column: np.ndarray) -> list[Any]:
    if column.dtype.kind == "S":
        # One call decodes them all. No text holds a NUL, since GDAL would have ended it there.
        return b"\0".join(column.tolist()).decode(errors="replace").split("\0")
    return column.tolist()


def _points(column: np.ndarray) -> np.ndarray:
    """Return (rows, 2) from a column of well-known binary."""
    xy = np.full((len(column), 2), np.nan)
    given = np.flatnonzero(~np.ma.getmaskarray(column).reshape(len(column), -1)[:, 0])
    shapes = np.ma.getdata(column)[given]
    stored = shapes.tobytes() if shapes.dtype.kind == "V" else b"".join(shapes.tolist())
    if len(stored) == len(given) * WKB_POINT.itemsize:
        points = np.frombuffer(stored, WKB_POINT)
        if ((points["little_endian"] == 1) & (points["type"] == ogr.wkbPoint)).all():
            xy[given] = points["xy"]
            return xy
    # Another byte order, or a shape in a layer that claims to have only points.
    for row, shape in zip(given.tolist(), shapes.tolist()):
        geometry = QgsGeometry()
        geometry.fromWkb(shape)
        xy[row] = location_of(geometry)
    return xy
