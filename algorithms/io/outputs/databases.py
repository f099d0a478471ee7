"""Replace our layers in a GeoPackage or SQLite file that holds other things, in one transaction.

Such a file is changed in place, because QGIS or another program may well have it open.
"""

from __future__ import annotations

import datetime
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr

from ....core.runtime.task import Task
from ..datasets import checked, open_dataset, query, quietly

_STYLES = "layer_styles"
_OURS = "Made by Mixatlas, and replaced by its next run"
_OTHER_STYLES = (
    "SELECT styleName FROM layer_styles WHERE styleName NOT LIKE 'Mixatlas %' "
    "AND coalesce(description, '') NOT LIKE 'Made by Mixatlas%'"
)
_STYLE_FIELDS = {
    **dict.fromkeys(
        ["f_table_catalog", "f_table_schema", "f_table_name", "f_geometry_column"], ogr.OFTString
    ),
    **dict.fromkeys(["styleName", "styleQML", "styleSLD"], ogr.OFTString),
    "useAsDefault": ogr.OFTInteger,
    **dict.fromkeys(["description", "owner", "ui"], ogr.OFTString),
    "update_time": ogr.OFTDateTime,
}
_TABLES = "SELECT lower(name) FROM sqlite_master WHERE type IN ('table', 'view')"
_VIEWS = "SELECT lower(name) FROM sqlite_master WHERE type = 'view'"
_RASTERS = "SELECT lower(table_name) FROM gpkg_tile_matrix_set"
_SRS_ID = "SELECT srs_id + 0 FROM gpkg_contents WHERE table_name = "
_COPY_EXTENT = (
    "UPDATE main.gpkg_contents SET (min_x, min_y, max_x, max_y) = (SELECT min_x, min_y, max_x, "
    "max_y FROM staged.gpkg_contents WHERE table_name = ?) WHERE table_name = ?"
)
_HOUSEKEEPING = ("gpkg_", "rtree_", "sqlite_", "geometry_columns", "spatial_ref_sys")


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _open_any(path: Path) -> Any:
    return (open_dataset(path, gdal.OF_VECTOR) or open_dataset(path)) if is_database(path) else None


def is_view(path: Path, name: str) -> bool:
    return (dataset := _open_any(path)) is not None and name.lower() in query(dataset, _VIEWS)


def is_raster(path: Path, name: str) -> bool:
    if (dataset := _open_any(path)) is None:
        return False
    tiled = "gpkg_tile_matrix_set" in query(dataset, _TABLES)
    return tiled and name.lower() in query(dataset, _RASTERS)


def is_shared(path: Path, ours: Collection[str]) -> bool:
    """Say whether a database holds anything but these layers, or is in use."""
    dataset = _open_any(path)
    if dataset is None or any(Path(f"{path}-{end}").exists() for end in ("wal", "journal")):
        return True
    tables = {name for name in query(dataset, _TABLES) if not name.startswith(_HOUSEKEEPING)}
    styles = query(dataset, _OTHER_STYLES) if _STYLES in tables else []
    others = tables - {_STYLES, *(name.lower() for name in ours)}
    return bool(others) or bool(styles)


def add_spatial_index(path: Path, name: str) -> None:
    """Index a layer of a GeoPackage that nothing else has open."""
    with quietly(OGR_SQLITE_SYNCHRONOUS="OFF"):
        dataset = open_dataset(path, gdal.OF_VECTOR | gdal.OF_UPDATE)
        if dataset is None:
            raise OSError(0, "it cannot be opened again")
        _index(dataset, name)


def _index(dataset: Any, name: str) -> None:
    column = dataset.GetLayerByName(name).GetGeometryColumn()
    if query(dataset, f"SELECT CreateSpatialIndex({_text(name)}, {_text(column)})") != [1]:
        raise OSError(0, "its spatial index could not be made")


def quoted(name: str) -> str:
    """Return the name of a table or a column, as SQL takes it."""
    return '"' + name.replace('"', '""') + '"'


class Transaction:
    """Nothing reaches the file before :meth:`commit`, and :meth:`close` gives the rest up."""

    def __init__(self, path: Path, staged: Path | None = None) -> None:
        self._staged = staged
        self._dataset = open_dataset(path, gdal.OF_VECTOR | gdal.OF_UPDATE)
        if self._dataset is None:
            raise OSError(0, "it is locked or damaged")
        # Held in memory, the changes leave the file as it is if the process is killed.
        query(self._dataset, "PRAGMA cache_spill = OFF")
        checked(self._dataset.StartTransaction)
        # GDAL's transaction locks only as it commits, when another file may be committed already.
        query(self._dataset, "END")
        query(self._dataset, "BEGIN EXCLUSIVE")
        if staged:
            query(self._dataset, f"ATTACH {_text(str(staged))} AS staged")

    def replace_layer(self, name: str, task: Task) -> None:
        """Copy a layer from the staged file."""
        source = open_dataset(str(self._staged), gdal.OF_VECTOR)
        rows = source.GetLayerByName(name)
        for position in reversed(range(self._dataset.GetLayerCount())):
            if self._dataset.GetLayer(position).GetName().lower() == name.lower():
                checked(self._dataset.DeleteLayer, position)
        options = [f"FID={rows.GetFIDColumn()}", f"GEOMETRY_NAME={rows.GetGeometryColumn()}"]
        options = [option for option in options if not option.endswith("=")]
        geopackage = self._dataset.GetDriver().ShortName == "GPKG"
        spatial = geopackage or "geometry_columns" in query(self._dataset, _TABLES)
        if rows.GetGeometryColumn() and not spatial:
            raise OSError(0, "it is a plain SQLite database, which cannot hold geometry")
        options.append("SPATIAL_INDEX=NO" if geopackage else "LAUNDER=NO")
        shape = rows.GetSpatialRef(), rows.GetGeomType()
        with quietly():
            if (layer := self._dataset.CreateLayer(name, *shape, options)) is None:
                raise OSError(0, gdal.GetLastErrorMsg())
            for field in rows.schema:
                checked(layer.CreateField, field)
            checked(layer.SyncToDisk)
            if geopackage and _srs_id(self._dataset, name) == _srs_id(source, name):
                self._copy_stored(name)
            else:
                checked(_copy, rows, layer, task)
            if geopackage and layer.GetGeometryColumn():
                task.check()
                _index(self._dataset, name)
            checked(layer.SyncToDisk)

    def _copy_stored(self, name: str) -> None:
        """Copy the rows as they are stored, which takes a tenth of the time."""
        table = quoted(name)
        copying = f"INSERT INTO main.{table} SELECT * FROM staged.{table}"  # nosec B608
        query(self._dataset, copying)
        query(self._dataset, _COPY_EXTENT.replace("?", _text(name)))

    def save_styles(self, name: str, named: dict[str, str]) -> None:
        """Replace our styles in the table that QGIS keeps them in. The first is the default."""
        styles = self._dataset.GetLayerByName(_STYLES)
        if styles is None:
            styles = checked(self._dataset.CreateLayer, _STYLES, None, ogr.wkbNone, ["FID=id"])
            for field, kind in _STYLE_FIELDS.items():
                definition = ogr.FieldDefn(field, kind)
                definition.SetSubType(ogr.OFSTBoolean if kind == ogr.OFTInteger else ogr.OFSTNone)
                checked(styles.CreateField, definition)
        for row in [row for row in styles if row["f_table_name"] == name]:
            if row["description"] == _OURS or row["styleName"] == f"Mixatlas {name}":
                checked(styles.DeleteFeature, row.GetFID())
            else:
                row["useAsDefault"] = 0
                checked(styles.SetFeature, row)
        column = self._dataset.GetLayerByName(name).GetGeometryColumn()
        now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        for k, (title, qml) in enumerate(named.items()):
            row = ogr.Feature(styles.GetLayerDefn())
            cells = "", "", name, column, title, qml, "", int(not k), _OURS, "", "", now
            for field, cell in zip(_STYLE_FIELDS, cells):
                row[field] = cell
            checked(styles.CreateFeature, row)
        checked(styles.SyncToDisk)

    def commit(self) -> None:
        checked(self._dataset.CommitTransaction)

    def close(self) -> None:
        if self._dataset is None:
            return
        # After a failure, GDAL would still write its counts and extents as it closes.
        with quietly():
            with suppress(OSError):
                query(self._dataset, "PRAGMA query_only = ON")
            with suppress(RuntimeError):
                getattr(self._dataset, "Close", lambda: None)()
            self._dataset = None


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _srs_id(dataset: Any, name: str) -> list[int]:
    """Every stored geometry holds this number, which each GeoPackage gives out for itself."""
    return query(dataset, _SRS_ID + _text(name))


def _copy(rows: Any, layer: Any, task: Task) -> None:
    """Row by row, because GDAL's own copying ends the transaction in some releases."""
    copy = ogr.Feature(layer.GetLayerDefn())
    fields = list(range(copy.GetFieldCount()))
    for done, row in enumerate(rows):
        copy.SetFromWithMap(row, 1, fields)
        copy.SetFID(row.GetFID())
        if layer.CreateFeature(copy):
            raise OSError(0, gdal.GetLastErrorMsg())
        if not done % 1000:
            task.check()
