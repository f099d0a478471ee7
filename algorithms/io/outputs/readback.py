"""Read a finished file back. QGIS reports neither a file cut short nor rows that a format drops."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsPointXY,
)

from ..datasets import checked, open_dataset, quietly
from ..layers.crs import is_known
from .destinations import WORKBOOKS

_COUNTED_BY_READING = ("CSV", "GeoJSON")


class NotWhole(OSError):
    """The file does not hold all that was written to it."""

    def __init__(self, cause: str) -> None:
        super().__init__(0, cause)


@dataclass(frozen=True)
class Written:
    """``first`` is the first geometry, if the format holds geometry and there is one."""

    rows: int
    fields: int
    crs: Any
    first: QgsGeometry | None


def check_layer(path: Path, name: str | None, written: Written, transform_context: Any) -> None:
    sheet = path.suffix.lower() in WORKBOOKS
    with quietly(**({"OGR_XLSX_HEADERS": "FORCE", "OGR_ODS_HEADERS": "FORCE"} if sheet else {})):
        options = () if sheet else ("HEADERS=YES", "SEPARATOR=COMMA")
        dataset = open_dataset(path, gdal.OF_VECTOR, options)
        if not written.rows and path.suffix.lower() not in (".gpkg", ".sqlite", ".shp"):
            return  # The other formats keep nothing of an empty layer to compare.
        layer = dataset and (dataset.GetLayerByName(name) if name else dataset.GetLayer(0))
        if layer is None:
            raise NotWhole("it cannot be opened again")
        driver = dataset.GetDriver().ShortName
        if (rows := _count(layer, driver)) != written.rows:
            raise NotWhole(f"it holds {max(rows, 0):,} of its {written.rows:,} rows")
        fields = layer.GetLayerDefn().GetFieldCount() + bool(layer.GetFIDColumn())
        if fields < written.fields:
            raise NotWhole(f"it holds {fields} of its {written.fields} fields")
        if written.first is not None:
            if driver == "GPKG" and not layer.TestCapability(ogr.OLCFastSpatialFilter):
                raise NotWhole("its spatial index is missing")
            _check_place(layer, written.first, written.crs, transform_context)


def _count(layer: Any, driver: str) -> int:
    """A header's count is believed only if the last row is there too."""
    rows = checked(layer.GetFeatureCount)
    if rows > 0 and driver not in _COUNTED_BY_READING:
        checked(layer.SetNextByIndex, rows - 1)
        if checked(layer.GetNextFeature) is None:
            raise NotWhole("its last rows are missing")
    return rows


def _check_place(layer: Any, first: QgsGeometry, crs: Any, transform_context: Any) -> None:
    """Formats reword a CRS or reproject, so what counts is that a shape is still where it was."""
    if not is_known(crs):
        return
    layer.ResetReading()
    stored = _crs_of(layer.GetSpatialRef())
    box = first.boundingBox()
    box.grow(0.01 if crs.isGeographic() else 1000)
    has_shapes = False
    # It is nearly always the first. But a GeoPackage sorts its rows by any field called fid.
    for feature in layer:
        if (shape := feature.GetGeometryRef()) and not shape.IsEmpty():
            has_shapes = True
            left, right, bottom, top = shape.GetEnvelope()
            centre = QgsPointXY((left + right) / 2, (bottom + top) / 2)
            if _lands_in(box, centre, stored, crs, transform_context):
                return
            if layer.GetFIDColumn() != "fid":
                break
    raise NotWhole(
        "this format cannot hold its CRS" if has_shapes else "its geometries are missing"
    )


def check_raster(path: Path, bands: int, crs: Any) -> None:
    with quietly():
        dataset = open_dataset(path, gdal.OF_RASTER)
        if dataset is None or dataset.RasterCount != bands:
            raise NotWhole("it cannot be opened again")
        corner = dataset.RasterXSize - 1, dataset.RasterYSize - 1
        checked(dataset.GetRasterBand(bands).ReadRaster, *corner, 1, 1)
        if is_known(crs) and dataset.GetSpatialRef() is None:
            raise NotWhole("its CRS is missing")


def _crs_of(reference: Any) -> Any:
    wkt = reference.ExportToWkt(["FORMAT=WKT2"]) if reference else ""
    return QgsCoordinateReferenceSystem.fromWkt(wkt)


def _lands_in(box: Any, point: QgsPointXY, source: Any, target: Any, context: Any) -> bool:
    if not is_known(source):
        return False
    transform = QgsCoordinateTransform(source, target, context)
    if not transform.isValid():
        # Only a local grid is rightly without a way to the globe.
        return not target.toProj() and box.contains(point)
    try:
        return box.contains(transform.transform(point))
    except QgsCsException:
        return False
